//! The cluster at a glance, and its nodes.

mod attention;
pub(crate) mod nodes;

use axum::Json;
use axum::extract::State;
use carril_broker::Broker;
use carril_metadata::is_internal;
use carril_wire::NodeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Visitor;
use crate::lookup::Answer;
use crate::topics::{Inspector, PartitionCounts};
use crate::{Site, Traffic};
use attention::Scene;
pub use attention::{Attention, Severity};
pub use nodes::{Listener, Node, Nodes};

/// GET answers with a [`Cluster`].
pub const CLUSTER_PATH: &str = "/api/v1/cluster";
/// GET answers with [`Nodes`].
pub const NODES_PATH: &str = "/api/v1/nodes";
/// GET answers with a [`Node`].
pub const NODE_PATH: &str = "/api/v1/nodes/{id}";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub cluster_id: Option<String>,
    /// The node that answered.
    pub node_id: i32,
    /// By that node's clock.
    pub time_ms: i64,
    /// `None` if that node reaches none.
    pub controller: Option<i32>,
    pub health: Health,
    /// The most severe first, and only so many of each kind.
    pub attention: Vec<Attention>,
    pub nodes: Vec<Node>,
    /// Without the broker's own.
    pub topics: usize,
    /// With those of the broker's own topics.
    pub partitions: PartitionCounts,
    pub groups: usize,
    pub traffic: Traffic,
    /// The highest `load_ratio` of a node. `None` while one is silent.
    pub imbalance: Option<f32>,
    /// The nodes whose figures or groups are missing.
    pub silent_nodes: Vec<i32>,
}

/// `critical` if an item of `attention` is, and `degraded` if one is a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Healthy,
    Degraded,
    Critical,
}

pub(crate) async fn describe(State(site): State<Site>, visitor: Visitor) -> Answer<Cluster> {
    let (broker, _turn) = (&site.broker, site.turn_to_inspect().await?);
    let (figures, groups, advice) =
        tokio::join!(broker.node_figures(), broker.group_figures(), broker.route_advice());
    let image = broker.image();
    let inspector = Inspector::new(broker, &image);
    let Nodes { nodes, silent_nodes } = Nodes::of(broker, &image, &figures);
    let ratios = nodes.iter().filter_map(|node| node.load_ratio);
    let mut cluster = Cluster {
        cluster_id: image.cluster_id().map(|id| id.to_string()),
        node_id: broker.me().id.0,
        time_ms: broker.time_of_day().0,
        controller: controller(broker).map(|node| node.0),
        health: Health::Healthy,
        attention: Vec::new(),
        topics: image.topics().filter(|topic| !is_internal(&topic.name)).count(),
        partitions: image.topics().flat_map(|topic| inspector.healths(topic)).collect(),
        groups: groups.found.len(),
        traffic: Traffic::total(figures.values().flatten().map(|it| it.rates)),
        imbalance: ratios.reduce(f32::max).filter(|_| silent_nodes.is_empty()),
        nodes,
        silent_nodes,
    };
    cluster.silent_nodes.extend(groups.silent.iter().map(|node| node.0));
    cluster.silent_nodes.sort_unstable();
    cluster.silent_nodes.dedup();
    let scene = Scene { cluster: &cluster, image: &image, inspector, visitor: &visitor };
    cluster.attention = scene.attention(groups.found, advice);
    cluster.health = match cluster.attention.first().map(|worst| worst.severity) {
        Some(Severity::Critical) => Health::Critical,
        Some(Severity::Warning) => Health::Degraded,
        Some(Severity::Notice) | None => Health::Healthy,
    };
    Ok(Json(cluster))
}

fn controller(broker: &Broker) -> Option<NodeId> {
    broker.controller().filter(|_| broker.reaches_controller())
}
