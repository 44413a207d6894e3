//! The route that empties a node.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use carril_metadata::Duty;
use carril_wire::NodeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status;
use crate::Site;
use crate::failure::Failure;
use crate::lookup::Id;

/// POST begins a drain and DELETE calls it off. They and GET answer with a [`Drain`].
pub const DRAIN_PATH: &str = "/api/v1/nodes/{id}/drain";

/// What is left on a node.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Drain {
    #[schemars(with = "i32")]
    pub node_id: NodeId,
    pub draining: bool,
    pub leaders: usize,
    pub replicas: usize,
}

pub(crate) async fn progress(State(site): State<Site>, id: Id) -> Result<Json<Drain>, Failure> {
    look(&site, id?.0).map(Json)
}

pub(crate) async fn begin(State(site): State<Site>, id: Id) -> Result<Json<Drain>, Failure> {
    let node = look(&site, id?.0)?.node_id;
    site.broker.set_duty(node, Duty::Drain).await?;
    look(&site, node).map(Json)
}

/// The node gets its share back.
pub(crate) async fn cancel(State(site): State<Site>, id: Id) -> Result<Json<Drain>, Failure> {
    let drain = look(&site, id?.0)?;
    if drain.draining {
        site.broker.set_duty(drain.node_id, Duty::Fill).await?;
    }
    look(&site, drain.node_id).map(Json)
}

fn look(site: &Site, node_id: NodeId) -> Result<Drain, Failure> {
    let image = site.broker.image();
    let Some(node) = image.node(node_id) else {
        let message = format!("the cluster has no node {node_id}; see `carril balance status`");
        return Err(Failure::new(StatusCode::NOT_FOUND, "unknown_node", message));
    };
    let status::NodeStatus { leaders, replicas, .. } = status::node(&image, node, None);
    Ok(Drain { node_id, draining: image.duty(node_id) == Some(Duty::Drain), leaders, replicas })
}
