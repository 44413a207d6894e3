//! The state that the routes share, and the router that is built from their table.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use carril_broker::{Broker, ClientStats};
use carril_tls::Acceptor;
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::complaints::Complaints;
use crate::failure::Failure;
use crate::session::Sessions;
use crate::{Endpoint, QUORUM_PATH, access, endpoints, listener, origin};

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
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) failed_logins: Arc<Complaints>,
    scrapes: Arc<Semaphore>,
    connections: Arc<Semaphore>,
}

impl Site {
    pub fn new(broker: Arc<Broker>, client_stats: ClientStatsSource) -> Self {
        let slots = |count| Arc::new(Semaphore::new(count));
        let (scrapes, connections) = (slots(MAX_SCRAPES), slots(MAX_CONNECTIONS));
        let (sessions, failed_logins) = Default::default();
        Self { broker, client_stats, sessions, failed_logins, scrapes, connections }
    }

    /// Serves `listener` on the current runtime. It never ends by itself; dropping it closes the
    /// listener and its connections.
    pub async fn serve(self, listener: TcpListener, tls: Option<Acceptor>) {
        listener::serve(listener, tls, self.connections.clone(), self.routes()).await;
    }

    /// Bounds the memory of the requests that gather figures of every partition.
    pub(crate) async fn turn_to_scrape(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let turn = timeout(MAX_QUEUE_TIME, self.scrapes.clone().acquire_owned()).await;
        let busy = || Failure::unavailable("too many scrapes are under way; try again");
        turn.ok().and_then(Result::ok).ok_or_else(busy)
    }

    fn routes(self) -> Router {
        let add = |router: Router<Self>, Endpoint { path, access, handler, .. }| {
            let gate = from_fn_with_state((self.clone(), access), access::gate);
            router.route(path, handler.route_layer(gate))
        };
        endpoints()
            .into_iter()
            .fold(Router::new(), add)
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
