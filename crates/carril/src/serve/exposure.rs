//! Warnings about ports that others can reach, and that protect less than they could.

use carril_metadata::settings::{Endpoint, HTTP_LISTENER, PEER_LISTENER, SaslMechanism, Settings};

use super::peers::Gate;
use super::ports::{Port, Ports};

const OPEN: &str = "this port is bound beyond loopback and needs no authentication";
const READABLE: &str = "this port is bound beyond loopback and takes passwords without TLS";

pub(super) fn warn(settings: &Settings, ports: &Ports, gate: &Gate) {
    for (endpoint, port) in &ports.kafka {
        if endpoint.admits_anonymous() {
            about(&endpoint.name, port, OPEN, "use a SASL_SSL listener");
        } else if endpoint.tls.is_none() && endpoint.mechanisms.iter().any(sends_its_secret) {
            about(&endpoint.name, port, READABLE, "use a SASL_SSL listener, or only SCRAM");
        }
    }
    if ports.kafka.iter().map(|(endpoint, _)| endpoint).any(Endpoint::admits_anonymous) {
        about(HTTP_LISTENER, &ports.http, OPEN, "make every Kafka listener authenticate");
    } else if !settings.security.http_tls {
        about(HTTP_LISTENER, &ports.http, READABLE, "set carril.http.tls=true");
    }
    if let Some(port) = ports.peer.as_ref().filter(|_| gate.admits_anyone()) {
        let fix = "set carril.peer.tls or carril.peer.secret, and no carril.peer.optional";
        about(PEER_LISTENER, port, OPEN, fix);
    }
    warn_of_roles(settings);
}

fn sends_its_secret(mechanism: &SaslMechanism) -> bool {
    matches!(mechanism, SaslMechanism::Plain | SaslMechanism::OAuthBearer)
}

fn about(listener: &str, port: &Port, problem: &str, fix: &str) {
    if port.is_beyond_loopback() {
        tracing::warn!(listener, address = %port.address, fix, "{problem}");
    }
}

fn warn_of_roles(settings: &Settings) {
    let security = &settings.security;
    let has_super_user = security.admin_user.is_some() || !security.super_users.0.is_empty();
    if !settings.enforces_acls() && has_super_user {
        let fix = "use a SASL listener, or set authorizer.class.name";
        tracing::warn!(fix, "a super user is set, but ACLs are off and everyone may do everything");
    } else if settings.enforces_acls()
        && !has_super_user
        && !security.allow_everyone_if_no_acl_found
    {
        let fix = "set carril.admin.user or super.users";
        tracing::warn!(fix, "ACLs are on, and there is no super user to create the first");
    }
}
