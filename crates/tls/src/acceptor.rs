//! The listening side of TLS, which follows its files as they change.

use std::ops::Range;
use std::sync::Arc;

use arc_swap::ArcSwap;
use carril_metadata::settings::{ClientAuth, TlsSettings};
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{CertificateError, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use crate::date::Date;
use crate::der::Certificate;
use crate::files::{self, Fingerprint, Identity};
use crate::rules::Rules;
use crate::{Connector, HandshakeError, ServerStream, SetupError, subject, suites};

/// Serves one port with the latest files that were good. A clone is cheap, and follows them too.
#[derive(Clone)]
pub struct Acceptor(Arc<Shared>);

/// A connection whose handshake is done.
pub struct Accepted<IO> {
    pub stream: ServerStream<IO>,
    /// From the client's certificate, if it showed one.
    pub user: Option<String>,
}

struct Shared {
    listener: String,
    settings: TlsSettings,
    rules: Rules,
    loaded: ArcSwap<Loaded>,
    /// The files that were last tried, and what was last said of the certificate's age.
    seen: Mutex<(Fingerprint, Age)>,
}

struct Loaded {
    config: Arc<ServerConfig>,
    connector: Option<Connector>,
    validity: Range<Date>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Age {
    Early,
    Fine,
    /// In the last tenth of its life.
    Old,
    Expired,
}

impl Acceptor {
    /// `listener` names it in logs.
    pub fn open(listener: &str, settings: &TlsSettings) -> Result<Self, SetupError> {
        let rules = Rules::parse(&settings.principal_mapping_rules).map_err(SetupError::Rules)?;
        let seen = Mutex::new((Fingerprint::of(settings), Age::Fine));
        let loaded = ArcSwap::from_pointee(Loaded::read(settings)?);
        let (listener, settings) = (listener.to_owned(), settings.clone());
        let shared = Shared { listener, settings, rules, loaded, seen };
        shared.report_age(&mut shared.seen.lock().1);
        Ok(Self(Arc::new(shared)))
    }

    pub async fn accept<IO: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: IO,
    ) -> Result<Accepted<IO>, HandshakeError> {
        let stream = TlsAcceptor::from(self.config()).accept(stream).await?;
        let user = self.user(stream.get_ref().1.peer_certificates())?;
        Ok(Accepted { stream, user })
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        self.0.loaded.load().config.clone()
    }

    /// Dials with the same certificate and trust store, if this port asks for certificates.
    pub fn connector(&self) -> Option<Connector> {
        self.0.loaded.load().connector.clone()
    }

    /// The user behind the certificates that a handshake has verified.
    pub fn user(
        &self,
        chain: Option<&[CertificateDer<'_>]>,
    ) -> Result<Option<String>, HandshakeError> {
        let Some([own, ..]) = chain else { return Ok(None) };
        let subject = Certificate::parse(own).and_then(|own| subject::spell(own.subject));
        let subject = subject.ok_or(rustls::Error::from(CertificateError::BadEncoding))?;
        self.0.rules.user(&subject).map(Some).ok_or(HandshakeError::Nameless(subject))
    }

    /// When the port's certificate expires, in seconds since 1970.
    pub fn expires(&self) -> i64 {
        self.0.loaded.load().validity.end.0
    }

    /// Reloads if a file has changed, and logs once as the certificate grows old. It blocks.
    pub fn refresh(&self) {
        let mut seen = self.0.seen.lock();
        if seen.0 != Fingerprint::of(&self.0.settings) {
            self.0.reload(&mut seen);
        }
        self.0.report_age(&mut seen.1);
    }

    /// Reloads in any case. Open connections go on as they are. It blocks.
    pub fn reload(&self) {
        let mut seen = self.0.seen.lock();
        self.0.reload(&mut seen);
        self.0.report_age(&mut seen.1);
    }
}

impl Shared {
    fn reload(&self, (files, age): &mut (Fingerprint, Age)) {
        *files = Fingerprint::of(&self.settings);
        let listener = &self.listener;
        match Loaded::read(&self.settings) {
            Ok(new) if new.age() != Age::Expired || self.loaded.load().age() == Age::Expired => {
                let expires = new.validity.end;
                self.loaded.store(Arc::new(new));
                *age = Age::Fine;
                tracing::info!(listener, %expires, "reloaded the TLS files");
            }
            Ok(new) => self.keep(&format!("the new certificate expired on {}", new.validity.end)),
            Err(error) => self.keep(&error.to_string()),
        }
    }

    fn keep(&self, error: &str) {
        let listener = &self.listener;
        tracing::error!(listener, error, "cannot reload the TLS files, so the old ones stay");
    }

    fn report_age(&self, reported: &mut Age) {
        let (loaded, listener) = (self.loaded.load(), &self.listener);
        let (age, Range { start: from, end: expires }) = (loaded.age(), &loaded.validity);
        if std::mem::replace(reported, age) == age {
            return;
        }
        match age {
            Age::Fine => {}
            Age::Early => {
                tracing::error!(listener, %from, "this node's certificate is not valid yet")
            }
            Age::Old => tracing::warn!(listener, %expires, "this node's certificate expires soon"),
            Age::Expired => {
                tracing::error!(listener, %expires, "this node's certificate has expired")
            }
        }
    }
}

impl Loaded {
    fn read(settings: &TlsSettings) -> Result<Self, SetupError> {
        let keystore = settings.keystore.as_ref().ok_or(SetupError::Unset("ssl.keystore.location"));
        let identity = Identity::read(keystore?, settings.key.as_deref())?;
        let roots = match (settings.client_auth, &settings.truststore) {
            (ClientAuth::None, _) => None,
            (_, Some(truststore)) => Some(files::roots(truststore)?),
            (_, None) => return Err(SetupError::Unset("ssl.truststore.location")),
        };
        let mut config = ServerConfig::builder_with_provider(suites::provider())
            .with_protocol_versions(&suites::versions(&settings.versions))
            .map_err(|_| SetupError::NoVersion)?
            .with_client_cert_verifier(verifier(settings.client_auth, roots.clone()))
            .with_cert_resolver(identity.resolver.clone());
        config.ignore_client_order = true;
        // A resumed session would let a certificate in after it has expired.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        let connector = roots.map(|roots| Connector::new(settings, roots, Some(&identity)));
        Ok(Self {
            config: Arc::new(config),
            connector: connector.transpose()?,
            validity: identity.validity,
        })
    }

    fn age(&self) -> Age {
        let (Range { start, end }, now) = (&self.validity, Date::now());
        match now {
            _ if now > *end => Age::Expired,
            _ if now < *start => Age::Early,
            _ if (end.0 - now.0) * 10 < end.0 - start.0 => Age::Old,
            _ => Age::Fine,
        }
    }
}

fn verifier(auth: ClientAuth, roots: Option<Arc<RootCertStore>>) -> Arc<dyn ClientCertVerifier> {
    let Some(roots) = roots else { return WebPkiClientVerifier::no_client_auth() };
    let strict = WebPkiClientVerifier::builder_with_provider(roots, suites::provider());
    let builder =
        if auth == ClientAuth::Required { strict } else { strict.allow_unauthenticated() };
    builder.build().expect("a trust store has an authority, and there is no revocation list")
}
