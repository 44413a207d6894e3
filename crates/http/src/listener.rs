//! Accepts connections, and bounds their number, memory and time.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const MAX_HEADER_TIME: Duration = Duration::from_secs(5);
/// A connection carries one request, so this also bounds a slow body and a slow reader.
const MAX_CONNECTION_TIME: Duration = Duration::from_secs(30);
const MAX_BUFFER_BYTES: usize = 32 << 10;
/// How long accepting rests after an error such as running out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// While every slot is taken, newcomers wait in the kernel's backlog.
pub(crate) async fn serve(listener: TcpListener, slots: Arc<Semaphore>, routes: Router) {
    let mut connections = JoinSet::new();
    loop {
        let stream = accept(&listener).await;
        let slot = slots.clone().acquire_owned().await.expect("the semaphore is never closed");
        while connections.try_join_next().is_some() {}
        connections.spawn(answer(stream, routes.clone(), slot));
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    let mut has_warned = false;
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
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

async fn answer(stream: TcpStream, routes: Router, _slot: OwnedSemaphorePermit) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(MAX_HEADER_TIME)
        .max_buf_size(MAX_BUFFER_BYTES)
        .keep_alive(false)
        // A change that has begun is not dropped halfway because its client hung up.
        .half_close(true)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    match timeout(MAX_CONNECTION_TIME, connection).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::debug!(%error, "an HTTP connection failed"),
        Err(_) => tracing::debug!("closed an HTTP connection after {MAX_CONNECTION_TIME:?}"),
    }
}
