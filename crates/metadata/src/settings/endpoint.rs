//! Listeners, each with the protocol and the settings that hold for it.

use std::collections::BTreeMap;

use super::form::{Unit, items};
use super::values::{Keyword, Value, keywords};
use super::{Settings, TlsSettings};
use crate::{Address, Listener};

/// The name under which `listener.name.NAME.` settings reach the HTTP port.
pub const HTTP_LISTENER: &str = "HTTP";
/// The same for the peer port.
pub const PEER_LISTENER: &str = "PEER";

const MAX_LISTENERS: usize = 16;
const MAX_NAME_BYTES: usize = 64;

/// A port for Kafka clients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// In upper case.
    pub name: String,
    pub address: Address,
    pub protocol: SecurityProtocol,
    /// Present exactly if the protocol has TLS.
    pub tls: Option<TlsSettings>,
    /// Empty unless the protocol has SASL.
    pub mechanisms: Vec<SaslMechanism>,
}

/// Whether a listener encrypts, and whether it asks for SASL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecurityProtocol {
    Plaintext,
    Ssl,
    SaslPlaintext,
    SaslSsl,
}

/// A way for a client to say who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SaslMechanism {
    Plain,
    ScramSha256,
    ScramSha512,
    OAuthBearer,
}

/// Whether a client must show a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    Requested,
    Required,
}

/// A version of TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsVersion {
    V1_2,
    V1_3,
}

/// A way for nodes to know each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerProof {
    Secret,
    Tls,
}

keywords! {
    SecurityProtocol: Display {
        Plaintext = "PLAINTEXT", Ssl = "SSL", SaslPlaintext = "SASL_PLAINTEXT", SaslSsl = "SASL_SSL"
    }
}
keywords! {
    SaslMechanism: Display {
        Plain = "PLAIN", ScramSha256 = "SCRAM-SHA-256", ScramSha512 = "SCRAM-SHA-512",
        OAuthBearer = "OAUTHBEARER"
    }
}
keywords! { ClientAuth { None = "none", Requested = "requested", Required = "required" } }
keywords! { TlsVersion { V1_2 = "TLSv1.2", V1_3 = "TLSv1.3" } }
keywords! { PeerProof { Secret = "secret", Tls = "tls" } }

impl SecurityProtocol {
    pub fn has_tls(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    pub fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }
}

impl SaslMechanism {
    /// The mechanism that a client asks for by this exact name.
    pub fn named(name: &str) -> Option<Self> {
        Self::read(name, Unit::Count)
    }
}

impl Endpoint {
    /// Whether any of its clients can have a name.
    pub fn authenticates(&self) -> bool {
        self.protocol.has_sasl() || self.client_auth() != ClientAuth::None
    }

    pub fn admits_anonymous(&self) -> bool {
        !self.protocol.has_sasl() && self.client_auth() != ClientAuth::Required
    }

    fn client_auth(&self) -> ClientAuth {
        self.tls.as_ref().map_or(ClientAuth::None, |tls| tls.client_auth)
    }
}

impl Settings {
    /// In the order of `listeners`. One without a protocol is left out; no node starts with such.
    pub fn endpoints(&self) -> Vec<Endpoint> {
        self.listeners.iter().filter_map(|listener| self.endpoint(listener)).collect()
    }

    /// Whether callers need permission for what they do.
    pub fn enforces_acls(&self) -> bool {
        self.security.authorizer_class_name.is_some()
            || self.endpoints().iter().any(Endpoint::authenticates)
    }

    pub fn protocol_of(&self, listener: &str) -> Option<SecurityProtocol> {
        let mapped = self.security.listener_protocols.get(listener).copied();
        mapped.or_else(|| SecurityProtocol::read(listener, Unit::Count))
    }

    /// The TLS of the HTTP port, if it has any. It never demands a certificate, because health
    /// checks have none.
    pub fn http_tls(&self) -> Option<TlsSettings> {
        let mut tls = self.listening.of(HTTP_LISTENER).tls.clone();
        if tls.client_auth == ClientAuth::Required {
            tls.client_auth = ClientAuth::Requested;
        }
        self.security.http_tls.then_some(tls)
    }

    /// The TLS between nodes, if there is any. It is always mutual.
    pub fn peer_tls(&self) -> Option<TlsSettings> {
        let tls = self.listening.of(PEER_LISTENER).tls.clone();
        self.security.peer_tls.then_some(TlsSettings { client_auth: ClientAuth::Required, ..tls })
    }

    pub fn peers_have_own_truststore(&self) -> bool {
        self.listening.of(PEER_LISTENER).tls.truststore != self.listening.common.tls.truststore
    }

    fn endpoint(&self, Listener { name, address }: &Listener) -> Option<Endpoint> {
        let (protocol, own) = (self.protocol_of(name)?, self.listening.of(name));
        let tls = match protocol {
            SecurityProtocol::Ssl => Some(own.tls.clone()),
            SecurityProtocol::SaslSsl => Some(self.listening.tls_beside_passwords(name)),
            SecurityProtocol::Plaintext | SecurityProtocol::SaslPlaintext => None,
        };
        let mechanisms = if protocol.has_sasl() { own.mechanisms.clone() } else { Vec::new() };
        Some(Endpoint { name: name.clone(), address: address.clone(), protocol, tls, mechanisms })
    }
}

/// Each listener needs a name of its own. A bare address is the one named `PLAINTEXT`.
impl Value for Vec<Listener> {
    fn read(text: &str, _: Unit) -> Option<Self> {
        let all: Self = items(text).map(listener).collect::<Option<_>>()?;
        let is_repeated = |at: usize| all[..at].iter().any(|other| other.name == all[at].name);
        (all.len() <= MAX_LISTENERS && !(0..all.len()).any(is_repeated)).then_some(all)
    }
}

impl Value for BTreeMap<String, SecurityProtocol> {
    fn read(text: &str, unit: Unit) -> Option<Self> {
        let entry = |item: &str| {
            let (name, protocol) = item.split_once(':')?;
            let protocol = SecurityProtocol::read(&protocol.trim().to_ascii_uppercase(), unit)?;
            Some((listener_name(name.trim())?, protocol))
        };
        let map: Self = items(text).map(entry).collect::<Option<_>>()?;
        (map.len() == items(text).count()).then_some(map)
    }
}

fn listener(text: &str) -> Option<Listener> {
    let (name, address) = text.split_once("://").unwrap_or(("PLAINTEXT", text));
    Some(Listener { name: listener_name(name)?, address: address.parse().ok()? })
}

pub(super) fn listener_name(text: &str) -> Option<String> {
    let fits = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    (fits && (1..=MAX_NAME_BYTES).contains(&text.len())).then(|| text.to_ascii_uppercase())
}
