//! Accepts connections, and bounds their number, memory and time.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use carril_broker::audit::Complaints;
use carril_tls::{Accepted, Acceptor};
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::slots::{Slot, Slots};

/// The same again for a TLS handshake.
const MAX_HEADER_TIME: Duration = Duration::from_secs(5);
/// A connection carries one request, so this also bounds a slow body and a slow reader.
const MAX_CONNECTION_TIME: Duration = Duration::from_secs(30);
const MAX_BUFFER_BYTES: usize = 32 << 10;
/// How long accepting rests after an error such as running out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What the connection says of a request's caller. Each request has one among its extensions.
#[derive(Clone)]
pub(crate) struct Arrival {
    pub from: IpAddr,
    /// The node's address that was called.
    pub at: IpAddr,
    /// The user that the client's certificate names.
    pub certified: Option<String>,
}

struct Port {
    routes: Router,
    tls: Option<Acceptor>,
    failed_handshakes: Complaints,
}

/// While every slot is taken, newcomers wait in the kernel's backlog.
pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<Acceptor>,
    slots: Arc<Slots>,
    routes: Router,
) {
    let port = Arc::new(Port { routes, tls, failed_handshakes: Complaints::default() });
    let (mut connections, crowding) = (JoinSet::new(), Complaints::default());
    loop {
        let (stream, from) = accept(&listener).await;
        let Some(slot) = slots.take(from).await else {
            crowding.make((), from, "", |unlogged| {
                tracing::warn!(host = %from, unlogged, "an address has too many HTTP connections")
            });
            continue;
        };
        while connections.try_join_next().is_some() {}
        connections.spawn(answer(stream, from, port.clone(), slot));
    }
}

async fn accept(listener: &TcpListener) -> (TcpStream, IpAddr) {
    let mut has_warned = false;
    loop {
        match listener.accept().await {
            Ok((stream, from)) => return (stream, from.ip().to_canonical()),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "cannot accept HTTP connections for now");
                }
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn answer(stream: TcpStream, from: IpAddr, port: Arc<Port>, _slot: Slot) {
    let Ok(at) = stream.local_addr().map(|at| at.ip().to_canonical()) else { return };
    let Some(tls) = &port.tls else {
        return converse(stream, &port.routes, Arrival { from, at, certified: None }).await;
    };
    match timeout(MAX_HEADER_TIME, tls.accept(stream)).await {
        Ok(Ok(Accepted { stream, user })) => {
            converse(stream, &port.routes, Arrival { from, at, certified: user }).await
        }
        Ok(Err(cause)) if !cause.is_hang_up() => {
            let cause = cause.to_string();
            port.failed_handshakes.make((), from, &cause, |unlogged| {
                tracing::warn!(host = %from, %cause, unlogged, "a TLS handshake failed on the HTTP port")
            });
        }
        _ => tracing::debug!(host = %from, "a TLS handshake on the HTTP port was not finished"),
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: &Router, arrival: Arrival) {
    let routes = TowerToHyperService::new(routes.clone());
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(arrival.clone());
        routes.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(MAX_HEADER_TIME)
        .max_buf_size(MAX_BUFFER_BYTES)
        .keep_alive(false)
        // A change that has begun is not dropped halfway because its client hung up.
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    match timeout(MAX_CONNECTION_TIME, connection).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::debug!(%error, "an HTTP connection failed"),
        Err(_) => tracing::debug!("closed an HTTP connection after {MAX_CONNECTION_TIME:?}"),
    }
}
