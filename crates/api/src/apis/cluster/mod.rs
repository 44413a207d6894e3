//! The APIs about nodes, the quorum, and where partitions lie.

mod add_raft_voter;
mod alter_partition_reassignments;
mod describe_cluster;
mod describe_log_dirs;
mod describe_quorum;
mod elect_leaders;
mod list_partition_reassignments;
mod remove_raft_voter;
mod unregister_broker;

use std::time::Duration;

use carril_broker::{View, VoterChange};
use carril_wire::{ErrorCode, NodeId, Refusal};
use kafka_protocol::protocol::StrBytes;

use super::deeds::witnessed;
use super::fields::invalid_request;
use super::lookup::{self, Found};
use super::walk::Walk;
use crate::call::Call;

/// A command for each partition that exists and is named once. The others never reach the
/// controller, so a request cannot make more commands than there are partitions.
fn commands<T, C>(
    view: &View,
    asked: Walk<T>,
    command: impl Fn(String, i32, T) -> C,
) -> Walk<Result<C, Refusal>> {
    let checked = |topic: &Found, index, value: Result<T, ErrorCode>| {
        lookup::partition(*topic, index)?;
        Ok(command((*topic)?.name.to_string(), index, value?))
    };
    asked.refuse_repeats().map(|name| lookup::cleared_topic(view, name), checked)
}

fn voter(id: i32) -> Result<NodeId, Refusal> {
    NodeId::from_wire(id).ok_or_else(|| invalid_request(format!("{id} is not a node's id.")))
}

fn check_cluster(call: &Call, cluster_id: Option<&StrBytes>) -> Result<(), Refusal> {
    if let (Some(given), Some(own)) = (cluster_id, call.view().image.cluster_id())
        && given.as_str() != own.to_string()
    {
        let message = format!("The request is for another cluster than this one, {own}.");
        return Err(Refusal::new(ErrorCode::InconsistentClusterId, message));
    }
    Ok(())
}

async fn change_voters(call: &Call, change: VoterChange, timeout: Duration) -> Result<(), Refusal> {
    let broker = call.broker().clone();
    let added = change.add.map(|id| format!("gave node {id} a vote"));
    let removed = change.remove.map(|id| format!("took the vote of node {id}"));
    let deed = Vec::from_iter(added.into_iter().chain(removed)).join(" and ");
    let changed = witnessed(call, deed, async move { broker.change_voters(change).await });
    tokio::time::timeout(timeout, changed).await.unwrap_or(Err(ErrorCode::RequestTimedOut.into()))
}
