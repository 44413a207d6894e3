//! The answers to liveness and readiness probes.

use axum::extract::State;
use axum::http::StatusCode;
use carril_broker::Broker;
use carril_metadata::NodeState;

use crate::Site;

pub(crate) const LIVE_PATH: &str = "/healthz";
pub(crate) const READY_PATH: &str = "/readyz";

pub(crate) async fn live() -> &'static str {
    "alive\n"
}

pub(crate) async fn ready(State(site): State<Site>) -> (StatusCode, String) {
    if site.broker.is_ready() {
        return (StatusCode::OK, "ready\n".to_owned());
    }
    (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", obstacle(&site.broker)))
}

fn obstacle(broker: &Broker) -> &'static str {
    let view = broker.view();
    let state = view.image.node(broker.me().id).filter(|_| view.is_current).map(|node| node.state);
    match (state, broker.reaches_controller()) {
        (Some(NodeState::Stopping), _) => "the node is stopping",
        (_, false) => "no controller answers; check that a majority of the voters is running",
        (Some(NodeState::Fenced), _) => "the node is fenced; check that it reaches the controller",
        _ => "the node is still recovering its logs or joining its cluster",
    }
}
