//! The dialing side of TLS.

use std::path::Path;
use std::sync::Arc;

use carril_metadata::settings::TlsSettings;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;

use crate::files::{self, Identity};
use crate::{ClientStream, HandshakeError, SetupError, suites};

/// Holds its files as they were when it was made. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Connector(Arc<ClientConfig>);

impl Connector {
    /// Trusts the system's authorities unless there is a trust store, and shows a certificate if
    /// there is a key store.
    pub fn open(settings: &TlsSettings) -> Result<Self, SetupError> {
        let roots =
            settings.truststore.as_deref().map_or_else(files::system_roots, files::roots)?;
        let identity = |keystore| Identity::read(keystore, settings.key.as_deref());
        Self::new(settings, roots, settings.keystore.as_deref().map(identity).transpose()?.as_ref())
    }

    /// One without a certificate of its own.
    pub fn trusting(truststore: Option<&Path>) -> Result<Self, SetupError> {
        Self::open(&TlsSettings { truststore: truststore.map(Into::into), ..Default::default() })
    }

    pub(crate) fn new(
        settings: &TlsSettings,
        roots: Arc<RootCertStore>,
        identity: Option<&Identity>,
    ) -> Result<Self, SetupError> {
        let builder = ClientConfig::builder_with_provider(suites::provider())
            .with_protocol_versions(&suites::versions(&settings.versions))
            .map_err(|_| SetupError::NoVersion)?
            .with_root_certificates(roots);
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(identity.resolver.clone()),
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        Ok(Self(Arc::new(config)))
    }

    /// The server's certificate must name `host`. Under TLS 1.3 a server's refusal of our own
    /// certificate arrives only with the first read.
    pub async fn connect<IO: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &str,
        stream: IO,
    ) -> Result<ClientStream<IO>, HandshakeError> {
        let name = ServerName::try_from(host.to_owned());
        let name = name.map_err(|_| HandshakeError::BadHost(host.to_owned()))?;
        Ok(TlsConnector::from(self.0.clone()).connect(name, stream).await?)
    }
}
