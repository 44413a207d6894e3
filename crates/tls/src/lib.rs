//! Certificates, keys and their reloading, for every port.
//!
//! An [`Acceptor`] serves one port and a [`Connector`] dials out. Neither sets a deadline.

mod acceptor;
mod connector;
mod date;
mod der;
mod files;
mod handshake;
mod rules;
mod subject;
mod suites;

pub use acceptor::{Accepted, Acceptor};
pub use connector::Connector;
pub use files::{SetupError, share_an_authority};
pub use handshake::HandshakeError;
pub use tokio_rustls::TlsStream as EitherStream;
pub use tokio_rustls::client::TlsStream as ClientStream;
pub use tokio_rustls::server::TlsStream as ServerStream;
