//! The TLS of each port, kept up with its files.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use carril_metadata::settings::{ClientAuth, HTTP_LISTENER, PEER_LISTENER, Settings, TlsSettings};
use carril_tls::{Acceptor, share_an_authority};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use super::ServeError;

/// A look costs one `stat` for each file.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// Of the ports that have TLS, by their listeners' names.
#[derive(Clone)]
pub(super) struct Acceptors(BTreeMap<String, Acceptor>);

impl Acceptors {
    pub fn open(settings: &Settings) -> Result<Self, ServeError> {
        let open = |(listener, tls): (String, TlsSettings)| match Acceptor::open(&listener, &tls) {
            Ok(acceptor) => Ok((listener, acceptor)),
            Err(cause) => Err(ServeError::Tls { listener, cause }),
        };
        let peer = settings.peer_tls().map(|tls| (PEER_LISTENER.to_owned(), tls));
        let acceptors = for_clients(settings).chain(peer).map(open).collect::<Result<_, _>>()?;
        check_peers_stand_apart(settings)?;
        Ok(Self(acceptors))
    }

    pub fn of(&self, listener: &str) -> Option<Acceptor> {
        self.0.get(listener).cloned()
    }

    /// Reloads files as they change, and all of them on SIGHUP.
    pub fn keep_fresh(&self, thread: &Handle) -> io::Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (acceptors, mut hang_ups) = (self.clone(), signal(SignalKind::hangup())?);
        thread.spawn(async move {
            loop {
                let is_asked = timeout(LOOK_INTERVAL, hang_ups.recv()).await.is_ok();
                let look = if is_asked { Acceptor::reload } else { Acceptor::refresh };
                let acceptors = acceptors.clone();
                _ = tokio::task::spawn_blocking(move || acceptors.0.values().for_each(look)).await;
            }
        });
        Ok(())
    }
}

fn for_clients(settings: &Settings) -> impl Iterator<Item = (String, TlsSettings)> {
    let kafka = settings.endpoints().into_iter().filter_map(|own| Some((own.name, own.tls?)));
    kafka.chain(settings.http_tls().map(|tls| (HTTP_LISTENER.to_owned(), tls)))
}

/// Unless the nodes are listed, their authority is all that tells them from clients.
fn check_peers_stand_apart(settings: &Settings) -> Result<(), ServeError> {
    let unlisted = settings.peer_tls().filter(|_| settings.security.peer_principals.0.is_empty());
    let Some(peers) = unlisted.and_then(|tls| tls.truststore) else { return Ok(()) };
    for (listener, tls) in for_clients(settings) {
        let clients = tls.truststore.filter(|_| tls.client_auth != ClientAuth::None);
        match clients.map(|clients| share_an_authority(&peers, &clients)).transpose() {
            Ok(Some(true)) => return Err(ServeError::SharedAuthority(listener)),
            Ok(_) => {}
            Err(cause) => return Err(ServeError::Tls { listener, cause }),
        }
    }
    Ok(())
}
