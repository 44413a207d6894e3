//! The APIs that describe, create, widen and delete topics.

mod create_partitions;
mod create_topics;
mod delete_topics;
mod describe_topic_partitions;
mod metadata;

use carril_broker::View;
use carril_controller::check_topic_name;
use carril_metadata::Partition;
use carril_wire::{ErrorCode, NodeId};
use kafka_protocol::messages::BrokerId;

use super::lookup::{self, Found};

/// Like [`lookup::topic`], but tells a name that no topic can have from one that none has.
fn described_topic<'a>(view: &'a View, name: &str) -> Found<'a> {
    lookup::topic(view, name)
        .map_err(|code| check_topic_name(name).map_or_else(|bad| bad.code, |()| code))
}

fn leader(view: &View, partition: &Partition) -> Result<NodeId, ErrorCode> {
    partition.leader.filter(|id| lookup::is_live(view, *id)).ok_or(ErrorCode::LeaderNotAvailable)
}

fn offline_replicas(view: &View, partition: &Partition) -> Vec<BrokerId> {
    let offline = partition.replicas.iter().filter(|id| !lookup::is_live(view, **id));
    offline.map(|id| BrokerId(id.0)).collect()
}
