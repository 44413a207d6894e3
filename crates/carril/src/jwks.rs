//! Fetches the keys that sign tokens, from a file or a URL. No proxy is used, and no redirect is
//! followed.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use carril_broker::Broker;
use carril_metadata::settings::Settings;
use carril_tls::Connector;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{ACCEPT, HOST, USER_AGENT};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Handle;

use crate::config::encoding;
use crate::hosts::is_loopback;

const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const TOO_LARGE: &str = "it is larger than 1 MiB";
/// A file is cheap to read, and whoever removes a key from it expects that to count soon.
const MAX_FILE_PERIOD: Duration = Duration::from_secs(2);

type Failure = Box<dyn Error + Send + Sync>;

enum Source {
    File(PathBuf),
    Web(Uri, Option<Connector>),
}

/// Starts the loading on `thread`, if a JWKS is configured. An issuer that is down does not keep
/// the node from starting.
pub fn keep_fresh(broker: &Arc<Broker>, thread: &Handle) -> Result<(), String> {
    let settings = broker.view().settings.clone();
    let Some(source) = Source::of(&settings)? else { return Ok(()) };
    let (name, period) = (source.name(), source.period(settings.security.jwks_endpoint_refresh));
    if matches!(&source, Source::Web(uri, None) if !is_loopback(host_of(uri))) {
        tracing::warn!(
            source = name,
            "whoever can alter the JWKS on its way can log in; use https"
        );
    }
    let authenticator = broker.authenticator().clone();
    thread.spawn(async move {
        let load = || async { source.load().await.map_err(explain) };
        authenticator.signing_keys().keep_fresh(&name, period, load).await
    });
    Ok(())
}

/// Fails where [`keep_fresh`] would, and fetches nothing.
pub fn check(settings: &Settings) -> Result<(), String> {
    Source::of(settings).map(drop)
}

impl Source {
    fn of(Settings { security, .. }: &Settings) -> Result<Option<Self>, String> {
        let Some(url) = &security.jwks_endpoint_url else { return Ok(None) };
        Self::parse(url, security.jwks_truststore.as_deref())
            .map(Some)
            .map_err(|cause| format!("cannot use sasl.oauthbearer.jwks.endpoint.url: {cause}"))
    }

    fn parse(url: &str, roots: Option<&Path>) -> Result<Self, Failure> {
        if let Some(path) = url.strip_prefix("file:") {
            let path = path.strip_prefix("//").unwrap_or(path);
            return Ok(Self::File(percent_decode_str(path).decode_utf8()?.as_ref().into()));
        }
        if url.starts_with('/') {
            return Ok(Self::File(url.into()));
        }
        let uri: Uri = url.parse()?;
        match (uri.scheme_str(), uri.authority()) {
            (_, Some(authority)) if authority.as_str().contains('@') => {
                Err("a user and password in it are not supported".into())
            }
            (_, Some(authority)) if authority != authority.host() && uri.port().is_none() => {
                Err("its port is not a number below 65536".into())
            }
            (Some("http"), Some(_)) => Ok(Self::Web(uri, None)),
            (Some("https"), Some(_)) => Ok(Self::Web(uri, Some(Connector::trusting(roots)?))),
            _ => Err("it must start with file:, http:// or https://".into()),
        }
    }

    /// For the log, so without a query, which may hold a secret.
    fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Web(uri, _) => uri.to_string().split('?').take(1).collect(),
        }
    }

    fn period(&self, configured: Duration) -> Duration {
        match self {
            Self::File(_) => configured.min(MAX_FILE_PERIOD),
            Self::Web(..) => configured,
        }
    }

    async fn load(&self) -> Result<Vec<u8>, Failure> {
        let (uri, tls) = match self {
            Self::Web(uri, tls) => (uri, tls),
            Self::File(path) => {
                let path = path.clone();
                return Ok(tokio::task::spawn_blocking(move || read(&path)).await??);
            }
        };
        let port = uri.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 });
        let stream = TcpStream::connect((host_of(uri), port)).await?;
        match tls {
            Some(tls) => get(tls.connect(host_of(uri), stream).await?, uri).await,
            None => get(stream, uri).await,
        }
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe could hold the thread for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut document = Vec::new();
    File::open(path)?.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut document)?;
    if document.len() > MAX_DOCUMENT_BYTES {
        return Err(io::Error::other(TOO_LARGE));
    }
    Ok(encoding::decode(&document).map_or(document, String::into_bytes))
}

/// The connection is driven here, so that it ends when the load is given up.
async fn get(stream: impl AsyncRead + AsyncWrite + Unpin, uri: &Uri) -> Result<Vec<u8>, Failure> {
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let request = Request::get(format!("{}{query}", uri.path()))
        .header(HOST, uri.authority().map_or("", |authority| authority.as_str()))
        .header(ACCEPT, "application/jwk-set+json, application/json")
        .header(USER_AGENT, concat!("carril/", env!("CARGO_PKG_VERSION")))
        .body(String::new())?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let answer = async {
        let (head, body) = sender.send_request(request).await?.into_parts();
        if head.status != StatusCode::OK {
            return Err(format!("the server answered {}", head.status).into());
        }
        collect(body).await
    };
    tokio::select! {
        biased;
        answer = answer => answer,
        Err(error) = connection => Err(error.into()),
    }
}

/// Some servers end a body by hanging up without TLS's goodbye. JSON shows whether it is whole.
async fn collect(mut body: Incoming) -> Result<Vec<u8>, Failure> {
    let mut document = Vec::new();
    while let Some(frame) = body.frame().await {
        match frame {
            Ok(frame) => document.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Err(error) if is_hang_up(&error) => break,
            Err(error) => return Err(error.into()),
        }
        if document.len() > MAX_DOCUMENT_BYTES {
            return Err(TOO_LARGE.into());
        }
    }
    Ok(document)
}

fn is_hang_up(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
}

/// hyper keeps the telling part of an error in its source.
fn explain(failure: Failure) -> String {
    match failure.source().filter(|_| failure.is::<hyper::Error>()) {
        Some(source) => format!("{failure}: {source}"),
        None => failure.to_string(),
    }
}

/// An IPv6 address without its brackets.
fn host_of(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_named_without_its_query() {
        for (url, name) in [
            ("file:/etc/a%20b.json", "/etc/a b.json"),
            ("file:///etc/keys.json", "/etc/keys.json"),
            ("http://[::1]:8080/keys?token=secret", "http://[::1]:8080/keys"),
        ] {
            assert_eq!(Source::parse(url, None).unwrap().name(), name);
        }
    }

    #[test]
    fn a_url_that_cannot_work_is_refused() {
        for url in
            ["ftp://localhost/", "http://me:secret@localhost/", "http://localhost:65536/", "x"]
        {
            let error = Source::parse(url, None).err().expect(url).to_string();
            assert!(!error.contains("secret"));
        }
    }
}
