//! A blocking client that sends exactly what it is told to.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::ops::RangeInclusive;

use bytes::Bytes;
use carril_wire::ErrorCode;
use kafka_protocol::messages::{
    RequestHeader, ResponseHeader, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

use crate::node::PATIENCE;

pub struct Client {
    pub stream: TcpStream,
    /// Every frame that [`Client::call`] has sent.
    pub history: Vec<Vec<u8>>,
    framed: i32,
    answered: i32,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self { stream, history: Vec::new(), framed: 0, answered: 0 }
    }

    pub fn another(&self) -> Self {
        Self::connect(self.stream.peer_addr().unwrap())
    }

    /// By PLAIN.
    pub fn log_in(mut self, user: &str, password: &str) -> Self {
        assert_eq!(error(self.ask(&handshake("PLAIN")).error_code), None);
        assert_eq!(error(self.ask(&plain(user, password)).error_code), None);
        self
    }

    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        let frame = self.frame(version, request);
        self.write(&frame);
        self.history.push(frame);
        let response = self.receive::<R>(version);
        assert_eq!(self.answered, self.framed);
        response
    }

    pub fn ask<R: Request>(&mut self, request: &R) -> R::Response {
        self.call(R::VERSIONS.max, request)
    }

    pub fn send<R: Request>(&mut self, version: i16, request: &R) {
        let frame = self.frame(version, request);
        self.write(&frame);
    }

    pub fn frame<R: Request>(&mut self, version: i16, request: &R) -> Vec<u8> {
        self.framed += 1;
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.framed)
            .with_client_id(Some("tester".into()));
        let mut body = Vec::new();
        header.encode(&mut body, R::header_version(version)).unwrap();
        request.encode(&mut body, version).unwrap();
        framed(&body)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    /// The next reply, which must be to a later request than the last one, and decode exactly.
    pub fn receive<R: Request>(&mut self, version: i16) -> R::Response {
        let mut frame = self.receive_frame();
        let header =
            ResponseHeader::decode(&mut frame, R::Response::header_version(version)).unwrap();
        assert!(header.correlation_id > self.answered, "replies are out of order");
        self.answered = header.correlation_id;
        let response = R::Response::decode(&mut frame, version).unwrap();
        assert!(frame.is_empty(), "the reply has bytes left over");
        response
    }

    pub fn receive_frame(&mut self) -> Bytes {
        let mut size = [0; 4];
        self.stream.read_exact(&mut size).unwrap();
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        self.stream.read_exact(&mut frame).unwrap();
        frame.into()
    }

    /// Waits until the broker closes the connection, and returns what it sent before.
    pub fn rest(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        if let Err(error) = self.stream.read_to_end(&mut rest) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset, "the connection stays open");
        }
        rest
    }
}

pub fn handshake(mechanism: &str) -> SaslHandshakeRequest {
    SaslHandshakeRequest::default().with_mechanism(text(mechanism))
}

pub fn plain(user: &str, password: &str) -> SaslAuthenticateRequest {
    SaslAuthenticateRequest::default().with_auth_bytes(format!("\0{user}\0{password}").into())
}

pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

pub fn versions<R: Request>() -> RangeInclusive<i16> {
    R::VERSIONS.min..=R::VERSIONS.max
}

pub fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}

pub fn error(code: i16) -> Option<ErrorCode> {
    ErrorCode::try_from_code(code)
}
