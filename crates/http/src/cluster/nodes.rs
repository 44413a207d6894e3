//! The cluster's nodes, with what each holds and carries.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use carril_broker::Broker;
use carril_broker::inspect::NodeFigures;
use carril_metadata::{self as stored, Duty, Image, NodeState};
use carril_wire::NodeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::lookup::{self, Answer, Id};
use crate::{Site, Traffic};

/// By id.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Nodes {
    pub nodes: Vec<Node>,
    /// The nodes that are not fenced and did not answer.
    pub silent_nodes: Vec<i32>,
}

/// From `version` on, its figures are `None` if it is fenced or did not answer.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub node_id: i32,
    /// `active`, `stopping` or `fenced`.
    pub state: String,
    /// `fill` or `drain`.
    pub duty: Option<String>,
    pub rack: Option<String>,
    pub controller: bool,
    pub voter: bool,
    /// As it advertises them.
    pub listeners: Vec<Listener>,
    pub peer_address: Option<String>,
    pub leaders: usize,
    pub replicas: usize,
    pub version: Option<String>,
    /// Of the partitions that it leads.
    pub traffic: Option<Traffic>,
    /// Its bytes in and out over the mean of the nodes that answered. 1 is an even share.
    pub load_ratio: Option<f32>,
    /// Of all its replicas.
    pub size_bytes: Option<u64>,
    pub disk_total_bytes: Option<u64>,
    pub disk_free_bytes: Option<u64>,
    /// Those in which it has found damage since it started.
    pub damaged_replicas: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Listener {
    pub name: String,
    pub address: String,
}

pub(super) type Figures = BTreeMap<NodeId, Option<NodeFigures>>;

pub(crate) async fn list(State(site): State<Site>) -> Answer<Nodes> {
    let _turn = site.turn_to_inspect().await?;
    let figures = site.broker.node_figures().await;
    Ok(Json(Nodes::of(&site.broker, &site.broker.image(), &figures)))
}

pub(crate) async fn describe(State(site): State<Site>, id: Id) -> Answer<Node> {
    let image = site.broker.image();
    let node = lookup::node(&image, id?.0)?;
    let _turn = site.turn_to_inspect().await?;
    let figures = site.broker.node_figures().await;
    Ok(Json(Roll::call(&site.broker, &image, &figures).node(node)))
}

impl Nodes {
    pub(super) fn of(broker: &Broker, image: &Image, figures: &Figures) -> Self {
        let (roll, silent) =
            (Roll::call(broker, image, figures), figures.iter().filter(|(_, it)| it.is_none()));
        Self {
            nodes: image.nodes().map(|node| roll.node(node)).collect(),
            silent_nodes: silent.map(|(node, _)| node.0).collect(),
        }
    }
}

/// What is worked out once for all nodes.
struct Roll<'a> {
    image: &'a Image,
    figures: &'a Figures,
    controller: Option<NodeId>,
    voters: Vec<NodeId>,
    /// Leaders and replicas.
    held: BTreeMap<NodeId, (usize, usize)>,
    mean_bytes_per_s: f32,
}

impl<'a> Roll<'a> {
    fn call(broker: &Broker, image: &'a Image, figures: &'a Figures) -> Self {
        let mut held = BTreeMap::<_, (usize, usize)>::new();
        for (_, partition) in image.partitions() {
            for node in &partition.replicas {
                let (leaders, replicas) = held.entry(*node).or_default();
                *leaders += usize::from(partition.leader == Some(*node));
                *replicas += 1;
            }
        }
        let answered = || figures.values().flatten();
        let total = Traffic::total(answered().map(|it| it.rates)).bytes_per_s();
        Self {
            image,
            figures,
            controller: super::controller(broker),
            voters: broker.stats().quorum.voters.iter().map(|voter| voter.node).collect(),
            held,
            mean_bytes_per_s: total / answered().count().max(1) as f32,
        }
    }

    fn node(&self, node: &stored::Node) -> Node {
        let figures = self.figures.get(&node.id).and_then(Option::as_ref);
        let (leaders, replicas) = self.held.get(&node.id).copied().unwrap_or_default();
        let (traffic, mean) = (figures.map(|it| Traffic::from(it.rates)), self.mean_bytes_per_s);
        let (disk_total_bytes, disk_free_bytes) = figures.and_then(|it| it.disk).unzip();
        Node {
            node_id: node.id.0,
            state: state_word(node.state).to_owned(),
            duty: self.image.duty(node.id).map(|duty| duty_word(duty).to_owned()),
            rack: node.rack.clone(),
            controller: self.controller == Some(node.id),
            voter: self.voters.contains(&node.id),
            listeners: node.listeners.iter().map(Listener::from).collect(),
            peer_address: node.peer.as_ref().map(ToString::to_string),
            leaders,
            replicas,
            version: figures.map(|it| it.version.clone()),
            traffic,
            load_ratio: traffic.map(|it| if mean > 0.0 { it.bytes_per_s() / mean } else { 1.0 }),
            size_bytes: figures.map(|it| it.size),
            disk_total_bytes,
            disk_free_bytes,
            damaged_replicas: figures.map(|it| it.damaged_replicas),
        }
    }
}

pub(crate) fn state_word(state: NodeState) -> &'static str {
    match state {
        NodeState::Active => "active",
        NodeState::Stopping => "stopping",
        NodeState::Fenced => "fenced",
    }
}

pub(crate) fn duty_word(duty: Duty) -> &'static str {
    match duty {
        Duty::Fill => "fill",
        Duty::Drain => "drain",
    }
}

impl From<&stored::Listener> for Listener {
    fn from(listener: &stored::Listener) -> Self {
        Self { name: listener.name.clone(), address: listener.address.to_string() }
    }
}
