//! The settings that can differ by listener, as `listener.name.NAME.SETTING`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::settings::definition::Definition;
use crate::settings::endpoint::listener_name;
use crate::settings::form::Form;
use crate::settings::layers::Layers;
use crate::settings::values::Keyword;
use crate::settings::{ClientAuth, SaslMechanism, Startup, TlsVersion, ValueType};

const PREFIX: &str = "listener.name.";

pub(super) const FILE: Form = Form::Text(ValueType::String, "a file, with no comma in its path");
const PEM: Form = Form::one_of(&["PEM"]);
const RULES: Form = Form::Text(ValueType::String, "a list of RULE:PATTERN/NAME/ and DEFAULT");

settings! {
    /// How one port encrypts, and whom it trusts.
    pub struct TlsSettings in TLS_ROWS {
        /// A PEM file with the node's certificate, then those of its issuers, and its unencrypted
        /// key. Changed files are taken up without a restart.
        keystore: Option<PathBuf> = ("ssl.keystore.location", FILE).read_only();
        /// A PEM file with the key, where that is not in `ssl.keystore.location`.
        key: Option<PathBuf> = ("carril.ssl.key.location", FILE).read_only();
        /// A PEM file with the authorities whose certificates are accepted.
        truststore: Option<PathBuf> = ("ssl.truststore.location", FILE).read_only();
        /// The format of the key store. JKS and PKCS12 stores must be converted.
        keystore_type: String = ("ssl.keystore.type", PEM).default("PEM").read_only();
        /// The format of the trust store.
        truststore_type: String = ("ssl.truststore.type", PEM).default("PEM").read_only();
        /// Whether clients must or may show a certificate. For a SASL_SSL listener it counts only
        /// with the listener's prefix. The HTTP port takes a certificate but never demands one.
        client_auth: ClientAuth = ("ssl.client.auth", ClientAuth::FORM).default("none").read_only();
        /// The versions of TLS that are spoken.
        versions: Vec<TlsVersion> = ("ssl.enabled.protocols", TlsVersion::LIST)
            .default("TLSv1.2,TLSv1.3").read_only();
        /// How a certificate's subject becomes a user name. The first rule that matches counts, and
        /// DEFAULT takes the whole subject.
        principal_mapping_rules: String =
            ("ssl.principal.mapping.rules", RULES).default("DEFAULT").read_only();
    }
}

settings! {
    /// What a listener uses if its protocol calls for it.
    pub struct ListenerSettings in SASL_ROWS {
        /// The mechanisms that a SASL listener offers.
        mechanisms: Vec<SaslMechanism> = ("sasl.enabled.mechanisms", SaslMechanism::LIST)
            .default("SCRAM-SHA-256,SCRAM-SHA-512,PLAIN").read_only();
    }
    with { tls: TlsSettings }
}

/// The settings of all listeners.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listening {
    pub(in crate::settings) common: ListenerSettings,
    /// Of each listener that a setting names, with the `ssl.client.auth` that it was given by name.
    named: BTreeMap<String, (ListenerSettings, Option<ClientAuth>)>,
}

impl Listening {
    pub(super) fn read(layers: &Layers<'_>) -> Self {
        let of_one = |(name, values): (&String, &BTreeMap<String, String>)| {
            let own = ListenerSettings::read(&layers.of_listener(values));
            let client_auth = values.contains_key("ssl.client.auth").then_some(own.tls.client_auth);
            (name.clone(), (own, client_auth))
        };
        let named = layers.startup.by_listener.iter().map(of_one).collect();
        Self { common: ListenerSettings::read(layers), named }
    }

    pub(in crate::settings) fn of(&self, listener: &str) -> &ListenerSettings {
        self.named.get(listener).map_or(&self.common, |(own, _)| own)
    }

    /// As in Kafka, a port whose clients have passwords asks for certificates only if told by name.
    pub(in crate::settings) fn tls_beside_passwords(&self, listener: &str) -> TlsSettings {
        let by_name = self.named.get(listener).and_then(|(_, client_auth)| *client_auth);
        let client_auth = by_name.unwrap_or(ClientAuth::None);
        TlsSettings { client_auth, ..self.of(listener).tls.clone() }
    }
}

impl Default for TlsSettings {
    fn default() -> Self {
        Startup::default().settings().listening.common.tls
    }
}

pub(in crate::settings) fn rows() -> impl Iterator<Item = &'static Definition> {
    TLS_ROWS.iter().chain(&*SASL_ROWS)
}

/// The listener, in upper case, and what follows it in `listener.name.NAME.SETTING`.
pub(in crate::settings) fn split(name: &str) -> Option<(String, &str)> {
    let (listener, setting) = name.strip_prefix(PREFIX)?.split_once('.')?;
    Some((listener_name(listener)?, setting))
}

pub(in crate::settings) fn join(listener: &str, setting: &str) -> String {
    format!("{PREFIX}{}.{setting}", listener.to_ascii_lowercase())
}
