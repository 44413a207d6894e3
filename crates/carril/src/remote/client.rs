//! Makes requests of one node. No proxy is ever used, and no redirect is followed.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use carril_http::{ErrorBody, ErrorDetail};
use carril_metadata::Address;
use carril_tls::HandshakeError;
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::args::{Target, Tls};
use super::units::span;
use super::{RemoteArgs, RemoteError};
use crate::exit::Status;
use crate::hosts::is_loopback;
use crate::printing::warn;
use crate::progress::Progress;

/// Longer than a node waits for its controller, so that the node's own reason arrives.
const PATIENCE: Duration = Duration::from_secs(20);
const GLANCE: Duration = Duration::from_millis(250);
/// Room for the most ACLs that a cluster can have.
const MAX_ANSWER_BYTES: usize = 64 << 20;

type Answer = (StatusCode, Bytes);
type Fault = Box<dyn Error + Send + Sync>;

pub struct Client {
    address: Address,
    tls: Option<Tls>,
    authorization: Option<HeaderValue>,
    patience: Duration,
}

impl Client {
    /// May prompt for a password.
    pub fn new(args: &RemoteArgs) -> Result<Self, RemoteError> {
        let (Target { address, tls }, authorization) = (args.target()?, args.authorization()?);
        if authorization.is_some() && tls.is_none() && !is_loopback(&address.host) {
            warn(format_args!("your login goes to {address} unencrypted"));
        }
        Ok(Self { address, tls, authorization, patience: PATIENCE })
    }

    /// For a node of this very process.
    pub fn local(address: Address) -> Self {
        Self { address, tls: None, authorization: None, patience: PATIENCE }
    }

    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn is_local(&self) -> bool {
        is_loopback(&self.address.host)
    }

    pub fn get(&self, path: &str) -> Request<String> {
        self.request(Method::GET, path, String::new())
    }

    pub fn query(&self, path: &str, query: impl Serialize) -> Request<String> {
        self.get(&Self::with_query(path, query))
    }

    pub fn with_query(path: &str, query: impl Serialize) -> String {
        let query = serde_urlencoded::to_string(query).expect("a query's fields are plain values");
        format!("{path}?{query}")
    }

    pub fn delete(&self, path: &str) -> Request<String> {
        self.request(Method::DELETE, path, String::new())
    }

    pub fn post(&self, path: &str, body: impl Serialize) -> Request<String> {
        self.request(Method::POST, path, serde_json::json!(body).to_string())
    }

    pub fn patch(&self, path: &str, body: impl Serialize) -> Request<String> {
        self.request(Method::PATCH, path, serde_json::json!(body).to_string())
    }

    pub fn put(&self, path: &str, body: impl Serialize) -> Request<String> {
        self.request(Method::PUT, path, serde_json::json!(body).to_string())
    }

    /// Calls the JSON API.
    pub fn call<T: DeserializeOwned>(&self, request: Request<String>) -> Result<T, RemoteError> {
        let (status, body) = self.exchange(request)?;
        if !status.is_success() {
            return Err(self.refusal(status, &body));
        }
        serde_json::from_slice(&body).map_err(|error| self.garbled(error))
    }

    pub fn refusal(&self, status: StatusCode, body: &[u8]) -> RemoteError {
        let Ok(ErrorBody { error: ErrorDetail { code, message } }) = serde_json::from_slice(body)
        else {
            return self.garbled(status);
        };
        let advice = match code.as_str() {
            "not_a_voter" | "already_a_voter" => "; see `carril voter list`",
            "unauthenticated" if self.authorization.is_none() => {
                " (pass --user, --token-file or --cert-file)"
            }
            "forbidden" => "; an admin can grant that with `carril acl add`",
            _ => "",
        };
        let status = match status {
            StatusCode::NOT_FOUND if code.starts_with("unknown_") => Status::NotFound,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Status::Denied,
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => Status::Unavailable,
            _ => Status::Failed,
        };
        RemoteError::Answered { status, message: format!("{message}{advice}"), code }
    }

    pub fn exchange(&self, request: Request<String>) -> Result<Answer, RemoteError> {
        let answer = block_on(async { timeout(self.patience, self.attend(request)).await })?;
        answer.map_err(|_| RemoteError::Silent(self.address.clone(), self.patience))?
    }

    pub fn garbled(&self, cause: impl Display) -> RemoteError {
        RemoteError::Garbled(self.address.clone(), cause.to_string())
    }

    fn request(&self, method: Method, path: &str, body: String) -> Request<String> {
        let mut request = Request::builder().method(method).uri(path);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.header(HOST, self.address.to_string());
        request.header(CONTENT_TYPE, "application/json").body(body).expect("an address is ASCII")
    }

    /// Says what it is waiting for, if that takes long.
    async fn attend(&self, request: Request<String>) -> Result<Answer, RemoteError> {
        let (mut answer, began) = (pin!(self.send(request)), Instant::now());
        let Some(mut progress) = Progress::on_terminal() else { return answer.await };
        loop {
            if let Ok(answer) = timeout(GLANCE, &mut answer).await {
                return answer;
            }
            progress.show(|| format!("Waiting for {} ({})", self.address, span(began.elapsed())));
        }
    }

    async fn send(&self, request: Request<String>) -> Result<Answer, RemoteError> {
        let stream = TcpStream::connect((self.address.host.as_str(), self.address.port)).await;
        let stream =
            stream.map_err(|cause| RemoteError::Unreachable(self.address.clone(), cause))?;
        let Some(Tls { connector, server_name }) = &self.tls else {
            return converse(stream, request).await.map_err(|error| self.garbled(error));
        };
        let insecure = |cause| RemoteError::Handshake(self.address.clone(), cause);
        let stream = connector.connect(server_name, stream).await.map_err(insecure)?;
        converse(stream, request).await.map_err(|fault| match late_refusal(&*fault) {
            Some(cause) => insecure(cause),
            None => self.garbled(fault),
        })
    }
}

pub(super) fn block_on<T>(work: impl Future<Output = T>) -> Result<T, RemoteError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(RemoteError::Setup)?;
    let outcome = runtime.block_on(work);
    // A name lookup that hangs must not hold the process.
    runtime.shutdown_background();
    Ok(outcome)
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<String>,
) -> Result<Answer, Fault> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok((head.status, Limited::new(body, MAX_ANSWER_BYTES).collect().await?.to_bytes()))
}

/// Under TLS 1.3, a node's refusal of the client's certificate comes in place of the answer.
fn late_refusal(fault: &(dyn Error + 'static)) -> Option<HandshakeError> {
    let inner = fault.source()?.downcast_ref::<io::Error>()?.get_ref()?;
    Some(inner.downcast_ref::<rustls::Error>()?.clone().into())
}
