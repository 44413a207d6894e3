//! The settings that decide who a caller is and what they may do. None changes at run time, so no
//! client can widen its own rights through them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::listener::FILE;
use crate::settings::definition::Definition;
use crate::settings::form::Form;
use crate::settings::form::Unit::{Bytes, Millis, Seconds};
use crate::settings::values::Keyword;
use crate::settings::{PeerProof, PeerSecrets, Principals, Secret, SecurityProtocol, ValueType};

const AUTHORIZERS: Form = Form::one_of(&[
    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "kafka.security.authorizer.AclAuthorizer",
    "",
]);
const NAME: Form = Form::Text(ValueType::String, "a name");
const NAMES: Form = Form::Text(ValueType::List, "a list of names");
const PASSWORD: Form = Form::Secret("one line of text");
const PEER_SECRETS: Form =
    Form::Secret("a secret of at least 16 characters, or two with a comma between");
const PRINCIPALS: Form = Form::Text(ValueType::String, "User:NAME;User:NAME...");
const PROTOCOLS: Form = Form::Text(
    ValueType::String,
    "NAME:PROTOCOL,... with PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
);
const URL: Form = Form::Text(ValueType::String, "an https:, http: or file: URL");

settings! {
    /// Authentication and authorization.
    pub struct SecuritySettings in ROWS {
        /// The protocol of each listener that is not named after its protocol.
        listener_protocols: BTreeMap<String, SecurityProtocol> =
            ("listener.security.protocol.map", PROTOCOLS).default("").read_only();
        /// How long a new connection may take to finish TLS and SASL.
        authentication_timeout: Duration =
            ("carril.authentication.timeout.ms", Form::int(Millis, 1)).default("10000").read_only();
        /// How long the answer to a failed authentication is held back.
        connection_failed_authentication_delay: Duration =
            ("connection.failed.authentication.delay.ms", Form::int(Millis, 0))
            .default("100").read_only();
        /// How long a SASL session lasts before its client must log in again. 0 sets no limit.
        connections_max_reauth: Duration =
            ("connections.max.reauth.ms", Form::long(Millis, 0)).default("0").read_only();
        /// The largest request of a client that has yet to authenticate.
        sasl_server_max_receive_size: usize =
            ("sasl.server.max.receive.size", Form::int(Bytes, 1024)).default("65536").read_only();
        /// Where the keys that sign OAUTHBEARER tokens are published.
        jwks_endpoint_url: Option<String> = ("sasl.oauthbearer.jwks.endpoint.url", URL).read_only();
        /// How often those keys are read again.
        jwks_endpoint_refresh: Duration =
            ("sasl.oauthbearer.jwks.endpoint.refresh.ms", Form::long(Millis, 100))
            .default("3600000").read_only();
        /// A PEM file with the authorities that may vouch for an https: JWKS URL, in place of the
        /// system's.
        jwks_truststore: Option<PathBuf> =
            ("carril.oauthbearer.jwks.truststore.location", FILE).read_only();
        /// A token's `aud` must hold one of these.
        expected_audience: Option<Vec<String>> =
            ("sasl.oauthbearer.expected.audience", NAMES).read_only();
        /// A token's `iss` must be this.
        expected_issuer: Option<String> = ("sasl.oauthbearer.expected.issuer", NAME).read_only();
        /// The claim that holds the user's name.
        sub_claim_name: String =
            ("sasl.oauthbearer.sub.claim.name", NAME).default("sub").read_only();
        /// How far the issuer's clock may differ from this node's.
        clock_skew: Duration =
            ("sasl.oauthbearer.clock.skew.seconds", Form::int(Seconds, 0))
            .default("30").read_only();

        /// A super user whose password comes from this configuration, to create the others with.
        admin_user: Option<String> = ("carril.admin.user", NAME).read_only();
        /// That user's password.
        admin_password: Option<Secret> = ("carril.admin.password", PASSWORD).read_only();
        /// A file that holds `carril.admin.password`.
        admin_password_file: Option<PathBuf> = ("carril.admin.password.file", FILE).read_only();
        /// Either of Kafka's authorizers turns ACLs on. So does any listener that authenticates.
        authorizer_class_name: Option<String> = ("authorizer.class.name", AUTHORIZERS).read_only();
        /// The principals that may do everything.
        super_users: Principals = ("super.users", PRINCIPALS).read_only();
        /// Whether a resource that no ACL speaks of is open to all, or only to super users.
        allow_everyone_if_no_acl_found: bool =
            ("allow.everyone.if.no.acl.found", Form::Boolean).default("false").read_only();

        /// Nodes must prove to each other that they know this. With two, either will do.
        peer_secrets: PeerSecrets = ("carril.peer.secret", PEER_SECRETS).read_only();
        /// A file that holds `carril.peer.secret`, one secret a line.
        peer_secret_file: Option<PathBuf> = ("carril.peer.secret.file", FILE).read_only();
        /// Whether nodes talk over mutual TLS, with the settings of the listener named `peer`.
        peer_tls: bool = ("carril.peer.tls", Form::Boolean).default("false").read_only();
        /// The certificates that count as nodes', by their principals. Without it, the peers need a
        /// trust store of their own.
        peer_principals: Principals = ("carril.peer.principals", PRINCIPALS).read_only();
        /// What this node uses with the peers that have it, and does not demand of the others. It
        /// is for turning either on or off in a running cluster.
        peer_optional: Vec<PeerProof> = ("carril.peer.optional", PeerProof::LIST).read_only();

        /// Whether the HTTP port speaks TLS, with the settings of the listener named `http`.
        http_tls: bool = ("carril.http.tls", Form::Boolean).default("false").read_only();
        /// Whether `/metrics` needs no authentication while ACLs are enforced.
        http_metrics_public: bool =
            ("carril.http.metrics.public", Form::Boolean).default("false").read_only();
        /// Further host names under which the HTTP port answers.
        http_hosts: Option<Vec<String>> = ("carril.http.hosts", NAMES).read_only();
    }
}
