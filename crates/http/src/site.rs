//! The table of routes, and the state that they share.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use carril_broker::{Broker, ClientStats};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::balance::{self, drain};
use crate::failure::Failure;
use crate::routes::{self, handover};
use crate::{HOT_PATH, QUORUM_PATH, VOTERS_PATH, health, hot, listener, metrics, origin, quorum};

const MAX_CONNECTIONS: usize = 256;
const MAX_SCRAPES: usize = 4;
const MAX_QUEUE_TIME: Duration = Duration::from_secs(2);
const MAX_BODY_BYTES: usize = 64 << 10;

/// Reads the Kafka listener's figures for a scrape.
pub type ClientStatsSource = Arc<dyn Fn() -> ClientStats + Send + Sync>;

/// A node's HTTP side. Clones share their limits.
#[derive(Clone)]
pub struct Site {
    pub(crate) broker: Arc<Broker>,
    pub(crate) client_stats: ClientStatsSource,
    scrapes: Arc<Semaphore>,
    connections: Arc<Semaphore>,
}

impl Site {
    pub fn new(broker: Arc<Broker>, client_stats: ClientStatsSource) -> Self {
        let slots = |count| Arc::new(Semaphore::new(count));
        let (scrapes, connections) = (slots(MAX_SCRAPES), slots(MAX_CONNECTIONS));
        Self { broker, client_stats, scrapes, connections }
    }

    /// Serves `listener` on the current runtime. It never ends by itself; dropping it closes the
    /// listener and its connections.
    pub async fn serve(self, listener: TcpListener) {
        listener::serve(listener, self.connections.clone(), self.routes()).await;
    }

    /// Bounds the memory of the requests that gather figures of every partition.
    pub(crate) async fn turn_to_scrape(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let turn = timeout(MAX_QUEUE_TIME, self.scrapes.clone().acquire_owned()).await;
        let busy = || Failure::unavailable("too many scrapes are under way; try again");
        turn.ok().and_then(Result::ok).ok_or_else(busy)
    }

    fn routes(self) -> Router {
        Router::new()
            .route("/healthz", get(health::live))
            .route("/readyz", get(health::ready))
            .route("/metrics", get(metrics::scrape))
            .route(HOT_PATH, get(hot::describe))
            .route(QUORUM_PATH, get(quorum::describe))
            .route(VOTERS_PATH, post(quorum::change_voters))
            .route(balance::BALANCE_PATH, get(balance::status::describe))
            .route(balance::PLAN_PATH, get(balance::plan))
            .route(balance::HISTORY_PATH, get(balance::history))
            .route(balance::PAUSE_PATH, post(balance::pause))
            .route(balance::RESUME_PATH, post(balance::resume))
            .route(
                balance::DRAIN_PATH,
                get(drain::progress).post(drain::begin).delete(drain::cancel),
            )
            .route(routes::ROUTES_PATH, get(routes::list).post(routes::create))
            .route(
                routes::ROUTE_PATH,
                get(routes::describe).patch(routes::edit).delete(routes::delete),
            )
            .route(routes::PAUSE_PATH, post(routes::pause))
            .route(routes::RESUME_PATH, post(routes::resume))
            .route(routes::MOVE_GROUP_PATH, post(handover::move_group))
            .fallback(unknown_route)
            .method_not_allowed_fallback(wrong_method)
            .layer(from_fn_with_state(self.clone(), origin::guard))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .with_state(self)
    }
}

async fn unknown_route() -> Failure {
    let message = format!("no such route: try /metrics, /healthz, /readyz or {QUORUM_PATH}");
    Failure::new(StatusCode::NOT_FOUND, "not_found", message)
}

async fn wrong_method() -> Failure {
    let message = "this route takes only the methods in the Allow header";
    Failure::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}
