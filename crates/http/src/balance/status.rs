//! Where the balancer stands: its settings, the load that it sees and the moves in flight.

use axum::Json;
use axum::extract::State;
use carril_broker::{Broker, GroupOutlook, MemberLoad, Rates};
use carril_metadata::settings::GroupSettings;
use carril_metadata::{Image, Node};
use carril_wire::{NodeId, PartitionId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Decision;
use super::discretion::shown;
use crate::Site;
use crate::access::Visitor;
use crate::cluster::nodes::{duty_word, state_word};
use crate::failure::Failure;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BalanceStatus {
    pub mode: String,
    pub paused: bool,
    pub nodes: Vec<NodeStatus>,
    /// What it makes of the nodes now. `None` if no controller answered.
    pub decision: Option<Decision>,
    pub moving: Vec<Moving>,
    pub groups: Vec<GroupStatus>,
    /// The nodes whose groups are missing.
    #[schemars(with = "Vec<i32>")]
    pub silent_nodes: Vec<NodeId>,
}

/// One node. Its traffic, that of the partitions that it leads, is `None` if it did not answer.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeStatus {
    #[schemars(with = "i32")]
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
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moving {
    pub topic: String,
    pub partition: i32,
    #[schemars(with = "Vec<i32>")]
    pub adding: Vec<NodeId>,
    #[schemars(with = "Vec<i32>")]
    pub removing: Vec<NodeId>,
    /// The number of the decision in the history.
    pub decision: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MemberStatus {
    pub member_id: String,
    pub client_id: String,
    pub partitions: usize,
    pub arrivals_per_s: f32,
    pub consumed_per_s: f32,
    pub lag_records: u64,
}

pub(crate) async fn describe(
    State(site): State<Site>,
    visitor: Visitor,
) -> Result<Json<BalanceStatus>, Failure> {
    let _turn = site.turn_to_scrape().await?;
    let broker = &site.broker;
    let (outlook, traffic) = tokio::join!(broker.outlook(), broker.led_traffic());
    let led_by = |node: &Node| traffic.get(&node.id).copied().flatten();
    let view = broker.view();
    let image = &view.image;
    let moving = image.moving().filter_map(|(id, decision)| moving(image, id, decision));
    let groups = outlook.groups.into_iter().filter(|each| visitor.sees_group(&each.group_id));
    Ok(Json(BalanceStatus {
        mode: view.settings.balance_mode.to_string(),
        paused: view.settings.balance_paused,
        nodes: image.nodes().map(|each| node(image, each, led_by(each))).collect(),
        decision: outlook.nodes.map(|decision| shown(&visitor, None, &decision)),
        moving: moving.filter(|each| visitor.sees_topic(&each.topic)).collect(),
        groups: groups.map(|each| group(broker, image, &visitor, each)).collect(),
        silent_nodes: outlook.silent,
    }))
}

pub(super) fn node(image: &Image, node: &Node, led: Option<Rates>) -> NodeStatus {
    let held = || image.partitions().filter(|(_, partition)| partition.replicas.contains(&node.id));
    NodeStatus {
        node_id: node.id,
        state: state_word(node.state).to_owned(),
        duty: image.duty(node.id).map(|duty| duty_word(duty).to_owned()),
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

fn group(broker: &Broker, image: &Image, visitor: &Visitor, group: GroupOutlook) -> GroupStatus {
    let overrides = image.group_overrides(&group.group_id);
    GroupStatus {
        assignment: GroupSettings::resolve(broker.startup(), image, overrides)
            .assignment
            .to_string(),
        covered: group.is_covered,
        lag_records: group.lag(),
        decision: shown(visitor, None, &group.decision),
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
