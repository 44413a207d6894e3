//! Finds the node to ask, and makes one request of it. No proxy is ever used.

use std::error::Error;
use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use carril_http::ErrorBody;
use carril_metadata::Address;
use carril_metadata::settings::Startup;
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::RemoteError;
use crate::cli::RemoteArgs;

const MAX_ANSWER_BYTES: usize = 16 << 20;
/// The two that `carril serve` reads, so that a command beside a node finds it.
const VARIABLES: [&str; 2] = ["CARRIL_HTTP", "CARRIL_HTTP_LISTENER"];

type Answer = (StatusCode, Bytes);

pub(super) struct Node {
    address: Address,
    patience: Duration,
}

impl Node {
    pub fn locate(args: &RemoteArgs, patience: Duration) -> Result<Self, RemoteError> {
        let set = |name| Some((name, std::env::var(name).ok().filter(|text| !text.is_empty())?));
        let flag = args.http.clone().map(|text| ("--http", text));
        let address = match flag.or_else(|| VARIABLES.into_iter().find_map(set)) {
            Some((origin, text)) => {
                text.parse().map_err(|_| RemoteError::BadAddress { origin, text })?
            }
            None => Startup::default().settings().http_listener,
        };
        Ok(Self { address: reachable(address), patience })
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

    /// Calls the JSON API.
    pub fn call<T: DeserializeOwned>(&self, request: Request<String>) -> Result<T, RemoteError> {
        let (status, body) = self.exchange(request)?;
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|error| self.garbled(error));
        }
        let ErrorBody { error } =
            serde_json::from_slice(&body).map_err(|_| self.garbled(status))?;
        Err(RemoteError::Refused(match error.code.as_str() {
            "not_a_voter" | "already_a_voter" => {
                format!("{}; see `carril voter list`", error.message)
            }
            _ => error.message,
        }))
    }

    pub fn exchange(&self, request: Request<String>) -> Result<Answer, RemoteError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(RemoteError::Setup)?;
        let answer = runtime.block_on(async { timeout(self.patience, self.send(request)).await });
        // A name lookup that hangs must not hold the process.
        runtime.shutdown_background();
        answer.map_err(|_| RemoteError::Silent(self.address.clone(), self.patience))?
    }

    pub fn garbled(&self, cause: impl Display) -> RemoteError {
        RemoteError::Garbled(self.address.clone(), cause.to_string())
    }

    fn request(&self, method: Method, path: &str, body: String) -> Request<String> {
        let request = Request::builder().method(method).uri(path);
        let request = request.header(HOST, self.address.to_string());
        request.header(CONTENT_TYPE, "application/json").body(body).expect("an address is ASCII")
    }

    async fn send(&self, request: Request<String>) -> Result<Answer, RemoteError> {
        let stream = TcpStream::connect((self.address.host.as_str(), self.address.port)).await;
        let stream =
            stream.map_err(|cause| RemoteError::Unreachable(self.address.clone(), cause))?;
        converse(stream, request).await.map_err(|error| self.garbled(error))
    }
}

async fn converse(
    stream: TcpStream,
    request: Request<String>,
) -> Result<Answer, Box<dyn Error + Send + Sync>> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok((head.status, Limited::new(body, MAX_ANSWER_BYTES).collect().await?.to_bytes()))
}

/// A node that listens on every interface is reached over loopback.
fn reachable(address: Address) -> Address {
    let host = match address.host.parse() {
        Ok(IpAddr::V6(ip)) if ip.is_unspecified() => "::1",
        Ok(IpAddr::V4(ip)) if ip.is_unspecified() => "127.0.0.1",
        _ if address.host.is_empty() => "127.0.0.1",
        _ => return address,
    };
    Address { host: host.to_owned(), ..address }
}
