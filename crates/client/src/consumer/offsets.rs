//! Asks the leaders where partitions begin and end, and where a time falls.

use std::collections::BTreeMap;
use std::ops::Range;

use carril_metadata::Address;
use carril_wire::Offset;
use kafka_protocol::messages::ListOffsetsRequest;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};

use super::{Isolation, Start};
use crate::client::{Layout, REQUEST_WAIT};
use crate::{Client, Error};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;

/// Where the reading of a partition is to begin.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Committed(Offset),
    Given(Start),
}

pub(super) struct Lookup<'a> {
    pub client: &'a Client,
    pub layout: &'a Layout,
    pub isolation: Isolation,
}

impl Lookup<'_> {
    /// For each partition, from its origin to its present end.
    pub async fn spans(
        &self,
        origins: BTreeMap<i32, Origin>,
    ) -> Result<Vec<(i32, Range<Offset>)>, Error> {
        let time = |(&partition, origin): (&i32, &Origin)| match origin {
            Origin::Given(Start::Since(time)) => Some((partition, time.0)),
            _ => None,
        };
        // The end comes first, so that no record that arrives meanwhile is passed over.
        let bounds = self.bounds(&Vec::from_iter(origins.keys().copied())).await?;
        let timed = self.list(origins.iter().filter_map(time).collect()).await?;
        let span = |(partition, origin)| {
            let Range { start: first, end } = bounds[&partition];
            let start = match origin {
                Origin::Committed(offset) => offset.0,
                Origin::Given(Start::At(offset)) if offset.0 < first => {
                    return Err(Error::NoOffset { partition, offset, range: first..=end });
                }
                Origin::Given(Start::At(offset)) => offset.0,
                Origin::Given(Start::Earliest) => first,
                Origin::Given(Start::Latest) => end,
                Origin::Given(Start::Last(count)) => first.max(end.saturating_sub(count.into())),
                Origin::Given(Start::Since(_)) if timed[&partition] < 0 => end,
                Origin::Given(Start::Since(_)) => timed[&partition],
            };
            Ok((partition, Offset(start)..Offset(end)))
        };
        let spans: Vec<_> = origins.into_iter().map(span).collect::<Result<_, _>>()?;
        self.check_beyond(&spans).await.map(|()| spans)
    }

    /// The first offset and the end of each.
    pub async fn bounds(&self, partitions: &[i32]) -> Result<BTreeMap<i32, Range<i64>>, Error> {
        let each = |time| partitions.iter().map(|partition| (*partition, time)).collect();
        let (firsts, ends) = (self.list(each(EARLIEST)).await?, self.list(each(LATEST)).await?);
        Ok(partitions.iter().map(|it| (*it, firsts[it]..ends[it])).collect())
    }

    /// A start may lie behind an open transaction, but not beyond the log.
    async fn check_beyond(&self, spans: &[(i32, Range<Offset>)]) -> Result<(), Error> {
        let beyond = || spans.iter().filter(|(_, span)| span.start > span.end);
        let whole = Lookup { isolation: Isolation::Uncommitted, ..*self };
        let bounds = whole.bounds(&Vec::from_iter(beyond().map(|(it, _)| *it))).await?;
        beyond().try_for_each(|&(partition, Range { start: offset, .. })| {
            let Range { start: first, end } = bounds[&partition];
            let range = first..=end;
            if offset.0 <= end { Ok(()) } else { Err(Error::NoOffset { partition, offset, range }) }
        })
    }

    /// Has an offset for each partition asked about.
    async fn list(&self, times: Vec<(i32, i64)>) -> Result<BTreeMap<i32, i64>, Error> {
        let mut questions = BTreeMap::<&Address, Vec<_>>::new();
        for &(partition, time) in &times {
            let leader = self.layout.leader(partition)?;
            let question = ListOffsetsPartition::default()
                .with_partition_index(partition)
                .with_current_leader_epoch(leader.epoch)
                .with_timestamp(time);
            questions.entry(&leader.address).or_default().push(question);
        }
        let mut offsets = BTreeMap::new();
        for (address, partitions) in questions {
            let reply = self.client.call(address, &self.request(partitions), REQUEST_WAIT).await?;
            for answer in reply.topics.iter().flat_map(|topic| &topic.partitions) {
                Error::check(answer.error_code, "look up the topic's offsets")?;
                offsets.insert(answer.partition_index, answer.offset);
            }
        }
        match times.iter().all(|(partition, _)| offsets.contains_key(partition)) {
            true => Ok(offsets),
            false => Err(Error::Nonsense("lacks an offset that was asked for")),
        }
    }

    fn request(&self, partitions: Vec<ListOffsetsPartition>) -> ListOffsetsRequest {
        let topic = ListOffsetsTopic::default().with_name(self.layout.topic.clone());
        ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_isolation_level(self.isolation as i8)
            .with_topics(vec![topic.with_partitions(partitions)])
    }
}
