//! DescribeLogDirs: the data directory, and the size of each replica in it.

use std::collections::BTreeMap;

use carril_broker::{Replica, View};
use carril_wire::ErrorCode;
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};

use crate::access::{Operation, Rule};
use crate::apis::fields::{size, text};
use crate::apis::walk::Selection;
use crate::call::{Answer, Call, Handler};

impl Handler for DescribeLogDirsRequest {
    const NAME: &str = "DescribeLogDirs";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Describe, |_, code, _| {
        DescribeLogDirsResponse::default().with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let wanted = Selection::new(
            self.topics.map(|all| all.into_iter().map(|topic| (topic.topic, topic.partitions))),
        );
        let path = call.broker().data_dir();
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let folder = DescribeLogDirsResult::default().with_log_dir(text(path.to_string_lossy()));
        let folder = match call.broker().space().await {
            Ok(space) => folder
                .with_total_bytes(size(space.total))
                .with_usable_bytes(size(space.usable))
                .with_topics(topics(&call.view(), &wanted)),
            Err(_) => folder.with_error_code(ErrorCode::KafkaStorageError.code()),
        };
        Answer::Now(DescribeLogDirsResponse::default().with_results(vec![folder]))
    }

    fn codes(response: &DescribeLogDirsResponse) -> impl Iterator<Item = i16> {
        response.results.iter().map(|folder| folder.error_code).chain([response.error_code])
    }
}

/// Partitions that this node does not hold are left out.
fn topics(view: &View, wanted: &Selection) -> Vec<DescribeLogDirsTopic> {
    let mut held = BTreeMap::<&str, Vec<_>>::new();
    for replica in view.replicas().filter(|each| wanted.contains(each.topic(), each.id().index)) {
        held.entry(replica.topic()).or_default().push(partition(replica));
    }
    let topic =
        |(name, all)| DescribeLogDirsTopic::default().with_name(text(name)).with_partitions(all);
    held.into_iter().map(topic).collect()
}

fn partition(replica: &Replica) -> DescribeLogDirsPartition {
    DescribeLogDirsPartition::default()
        .with_partition_index(replica.id().index)
        .with_partition_size(size(replica.stats().size))
}
