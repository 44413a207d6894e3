//! The state that the routes share, and the router that is built from their table.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use carril_broker::audit::Complaints;
use carril_broker::{Broker, ClientStats};
use carril_tls::Acceptor;
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::failure::Failure;
use crate::session::Sessions;
use crate::slots::Slots;
use crate::{Endpoint, OPENAPI_PATH, access, endpoints, listener, origin};

const MAX_SCRAPES: usize = 4;
const MAX_INSPECTIONS: usize = 8;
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
    inspections: Arc<Semaphore>,
    connections: Arc<Slots>,
}

impl Site {
    pub fn new(broker: Arc<Broker>, client_stats: ClientStatsSource) -> Self {
        let is_guarded = broker.view().authorizer.is_enforcing();
        let connections =
            Arc::new(if is_guarded { Slots::rationed() } else { Slots::first_come() });
        let [scrapes, inspections] =
            [MAX_SCRAPES, MAX_INSPECTIONS].map(Semaphore::new).map(Arc::new);
        let (sessions, failed_logins) = Default::default();
        Self { broker, client_stats, sessions, failed_logins, scrapes, inspections, connections }
    }

    /// Serves `listener` on the current runtime. It never ends by itself; dropping it closes the
    /// listener and its connections.
    pub async fn serve(self, listener: TcpListener, tls: Option<Acceptor>) {
        listener::serve(listener, tls, self.connections.clone(), self.routes()).await;
    }

    /// Bounds the memory of the requests that gather figures of every partition.
    pub(crate) async fn turn_to_scrape(&self) -> Result<OwnedSemaphorePermit, Failure> {
        turn(&self.scrapes, "scrapes").await
    }

    /// The same for consoles, which must not crowd out a scrape while they wait for a silent node.
    pub(crate) async fn turn_to_inspect(&self) -> Result<OwnedSemaphorePermit, Failure> {
        turn(&self.inspections, "requests for figures").await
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

async fn turn(slots: &Arc<Semaphore>, what: &str) -> Result<OwnedSemaphorePermit, Failure> {
    let turn = timeout(MAX_QUEUE_TIME, slots.clone().acquire_owned()).await;
    let busy = || Failure::unavailable(format!("too many {what} are under way; try again"));
    turn.ok().and_then(Result::ok).ok_or_else(busy)
}

async fn unknown_route() -> Failure {
    let message = format!("no such route: try /, /metrics, /healthz, /readyz or {OPENAPI_PATH}");
    Failure::new(StatusCode::NOT_FOUND, "not_found", message)
}

async fn wrong_method() -> Failure {
    let message = "this route takes only the methods in the Allow header";
    Failure::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}
