//! Where the balancer stands: its settings, the load that it sees and the moves in flight.

use axum::Json;
use axum::extract::State;
use carril_broker::{Broker, GroupOutlook, MemberLoad, Rates};
use carril_metadata::settings::GroupSettings;
use carril_metadata::{Duty, Image, Node, NodeState};
use carril_wire::{NodeId, PartitionId};
use serde::{Deserialize, Serialize};

use super::Decision;
use crate::Site;
use crate::failure::Failure;

#[derive(Debug, Serialize, Deserialize)]
pub struct BalanceStatus {
    pub mode: String,
    pub paused: bool,
    pub nodes: Vec<NodeStatus>,
    /// What it makes of the nodes now. `None` if no controller answered.
    pub decision: Option<Decision>,
    pub moving: Vec<Moving>,
    pub groups: Vec<GroupStatus>,
    /// The nodes whose groups are missing.
    pub silent_nodes: Vec<NodeId>,
}

/// One node. Its traffic, that of the partitions that it leads, is `None` if it did not answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct NodeStatus {
    pub node_id: NodeId,
    /// `active`, `stopping` or `fenced`.
    pub state: String,
    /// `fill` or `drain`.
    pub duty: Option<String>,
    pub rack: Option<String>,
    pub leaders: usize,
    pub replicas: usize,
    pub bytes_in_per_s: Option<f32>,
    pub bytes_out_per_s: Option<f32>,
}

/// A partition whose replicas the balancer is moving.
#[derive(Debug, Serialize, Deserialize)]
pub struct Moving {
    pub topic: String,
    pub partition: i32,
    pub adding: Vec<NodeId>,
    pub removing: Vec<NodeId>,
    /// The number of the decision in the history.
    pub decision: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GroupStatus {
    pub group: String,
    /// Its `carril.assignment`.
    pub assignment: String,
    /// Whether it gets moves, and not only advice.
    pub covered: bool,
    pub lag_records: u64,
    pub members: Vec<MemberStatus>,
    pub decision: Decision,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MemberStatus {
    pub member_id: String,
    pub client_id: String,
    pub partitions: usize,
    pub arrivals_per_s: f32,
    pub consumed_per_s: f32,
    pub lag_records: u64,
}

pub(crate) async fn describe(State(site): State<Site>) -> Result<Json<BalanceStatus>, Failure> {
    let _turn = site.turn_to_scrape().await?;
    let broker = &site.broker;
    let (outlook, traffic) = tokio::join!(broker.outlook(), broker.led_traffic());
    let led_by = |node: &Node| traffic.get(&node.id).copied().flatten();
    let view = broker.view();
    let image = &view.image;
    Ok(Json(BalanceStatus {
        mode: view.settings.balance_mode.to_string(),
        paused: view.settings.balance_paused,
        nodes: image.nodes().map(|each| node(image, each, led_by(each))).collect(),
        decision: outlook.nodes.map(|decision| Decision::of(None, &decision)),
        moving: image.moving().filter_map(|(id, decision)| moving(image, id, decision)).collect(),
        groups: outlook.groups.into_iter().map(|each| group(broker, image, each)).collect(),
        silent_nodes: outlook.silent,
    }))
}

pub(super) fn node(image: &Image, node: &Node, led: Option<Rates>) -> NodeStatus {
    let held = || image.partitions().filter(|(_, partition)| partition.replicas.contains(&node.id));
    let state = match node.state {
        NodeState::Active => "active",
        NodeState::Stopping => "stopping",
        NodeState::Fenced => "fenced",
    };
    let duty = image.duty(node.id).map(|duty| match duty {
        Duty::Fill => "fill",
        Duty::Drain => "drain",
    });
    NodeStatus {
        node_id: node.id,
        state: state.to_owned(),
        duty: duty.map(str::to_owned),
        rack: node.rack.clone(),
        leaders: held().filter(|(_, partition)| partition.leader == Some(node.id)).count(),
        replicas: held().count(),
        bytes_in_per_s: led.map(|led| led.written.bytes),
        bytes_out_per_s: led.map(|led| led.read.bytes),
    }
}

fn moving(image: &Image, id: PartitionId, decision: u64) -> Option<Moving> {
    let (topic, partition) = (image.topic(id.topic)?, image.partition(id)?);
    Some(Moving {
        topic: topic.name.to_string(),
        partition: id.index,
        adding: partition.adding.clone(),
        removing: partition.removing.clone(),
        decision,
    })
}

fn group(broker: &Broker, image: &Image, group: GroupOutlook) -> GroupStatus {
    let overrides = image.group_overrides(&group.group_id);
    GroupStatus {
        assignment: GroupSettings::resolve(broker.startup(), image, overrides)
            .assignment
            .to_string(),
        covered: group.is_covered,
        lag_records: group.lag(),
        decision: Decision::of(None, &group.decision),
        members: group.members.into_iter().map(member).collect(),
        group: group.group_id,
    }
}

fn member(member: MemberLoad) -> MemberStatus {
    MemberStatus {
        member_id: member.member_id,
        client_id: member.client_id,
        partitions: member.partitions,
        arrivals_per_s: member.arrivals,
        consumed_per_s: member.consumed,
        lag_records: member.lag,
    }
}
