//! A member's committed offsets.

use carril_wire::Offset;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{OffsetCommitRequest, OffsetFetchRequest};

use super::{Member, Offsets};
use crate::Error;
use crate::client::REQUEST_WAIT;

impl Member {
    /// Of those partitions that have one.
    pub async fn committed(&mut self, partitions: &[i32]) -> Result<Offsets, Error> {
        const DEED: &str = "read the group's offsets";
        let topic = OffsetFetchRequestTopic::default().with_name(self.topic.clone());
        let request = OffsetFetchRequest::default()
            .with_group_id(self.group.clone())
            .with_topics(Some(vec![topic.with_partition_indexes(partitions.into())]));
        let (reply, mut found) = (self.call(&request, REQUEST_WAIT).await?, Offsets::new());
        self.check(reply.error_code, DEED)?;
        for answer in reply.topics.iter().flat_map(|topic| &topic.partitions) {
            self.check(answer.error_code, DEED)?;
            let offset = Offset::from_wire(answer.committed_offset);
            found.extend(offset.map(|offset| (answer.partition_index, offset)));
        }
        self.committed.extend(&found);
        Ok(found)
    }

    /// Sends what is ours and has changed.
    pub async fn commit(&mut self, done: &Offsets) -> Result<(), Error> {
        let mut news = done.clone();
        news.retain(|it, offset| self.owned.contains(it) && self.committed.get(it) != Some(offset));
        if news.is_empty() {
            return Ok(());
        }
        let entry = |(partition, offset): (&i32, &Offset)| {
            let entry = OffsetCommitRequestPartition::default().with_partition_index(*partition);
            entry.with_committed_offset(offset.0)
        };
        let topic = OffsetCommitRequestTopic::default().with_name(self.topic.clone());
        let request = OffsetCommitRequest::default()
            .with_group_id(self.group.clone())
            .with_generation_id_or_member_epoch(self.generation)
            .with_member_id(self.id.clone())
            .with_topics(vec![topic.with_partitions(news.iter().map(entry).collect())]);
        let reply = self.call(&request, REQUEST_WAIT).await?;
        for answer in reply.topics.iter().flat_map(|topic| &topic.partitions) {
            self.check(answer.error_code, "commit the group's offsets")?;
        }
        self.committed.extend(news);
        Ok(())
    }
}
