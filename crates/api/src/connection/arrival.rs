//! What comes before a connection's first request: the TLS handshake, and the name that it gives.

use std::sync::Arc;

use carril_security::Principal;
use carril_tls::Acceptor;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use super::Connection;
use super::tls::TlsStream;
use super::transport::Transport;
use crate::call::Client;
use crate::fault::Fault;
use crate::memory::Pool;
use crate::seating::Seat;
use crate::stats::Outcome;

/// Serves a new connection to its end. By `deadline` it must have authenticated, if it has to.
pub(crate) async fn attend(
    socket: TcpStream,
    client: Arc<Client>,
    mut seat: Seat,
    pool: Arc<Pool>,
    deadline: Instant,
) {
    let transport = match &client.listener.tls {
        None => Transport::Plain(socket),
        Some(acceptor) => {
            let secured = Box::pin(timeout_at(deadline, secure(socket, acceptor, &client)));
            let secured = tokio::select! {
                secured = secured => secured,
                _ = &mut seat.dismissal => return,
            };
            match secured.unwrap_or(Err(Fault::Overdue(client.shared.authentication_timeout))) {
                Ok(Some(stream)) => Transport::Tls(stream),
                Ok(None) => return,
                Err(fault) => return client.report(&fault),
            }
        }
    };
    Box::new(Connection::new(transport, client, seat, pool)).run().await;
}

/// `None` if the client left without a word, as a health check does.
async fn secure(
    socket: TcpStream,
    acceptor: &Acceptor,
    client: &Client,
) -> Result<Option<Box<TlsStream>>, Fault> {
    if !matches!(socket.peek(&mut [0]).await, Ok(1..)) {
        return Ok(None);
    }
    let stream = TlsStream::accept(socket, acceptor.config()).await;
    let stream = stream.map_err(|error| Fault::Handshake(error.into()))?;
    if client.login.is_none() {
        if let Some(name) =
            acceptor.user(stream.session().peer_certificates()).map_err(Fault::Handshake)?
        {
            client.identify(Principal::user(&name));
        }
        client.count(Outcome::Succeeded);
    }
    Ok(Some(stream))
}
