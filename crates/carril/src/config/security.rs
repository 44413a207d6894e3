//! Security settings that cannot work together, or would protect less than they seem to.

use carril_metadata::Listener;
use carril_metadata::settings::{
    ClientAuth, Endpoint, HTTP_LISTENER, PEER_LISTENER, PeerProof, SaslMechanism, Settings,
    Startup, TlsSettings,
};

use super::consistency::{Checked, LISTENERS, refuse};

const ADMIN_USER: &str = "carril.admin.user";
const ADMIN_PASSWORD: &str = "carril.admin.password";
const HTTP_TLS: &str = "carril.http.tls";
const PEER_TLS: &str = "carril.peer.tls";
const PEER_PRINCIPALS: &str = "carril.peer.principals";
const JWKS: &str = "sasl.oauthbearer.jwks.endpoint.url";
const MECHANISMS: &str = "sasl.enabled.mechanisms";
const TRUSTSTORE: &str = "ssl.truststore.location";

pub(super) fn check(settings: &Settings) -> Checked {
    [names, endpoints, tokens, http, admin, peers].iter().try_for_each(|rule| rule(settings))
}

/// A setting for a listener that does not exist is most likely misspelt, and its protection lost.
pub(super) fn check_prefix(settings: &Settings, name: &str) -> Checked {
    let Some((listener, setting)) = Startup::split_listener(name) else { return Ok(()) };
    let is_ours = [HTTP_LISTENER, PEER_LISTENER].contains(&&*listener);
    let problem = if !is_ours && !settings.listeners.iter().any(|known| known.name == listener) {
        format!("there is no listener {listener}: use {}, http or peer", listed(settings))
    } else if is_ours && setting == MECHANISMS {
        "that port has no SASL: remove it".to_owned()
    } else {
        return Ok(());
    };
    refuse(&[name], format!("{name} is set, but {problem}"))
}

fn names(settings: &Settings) -> Checked {
    for Listener { name, .. } in &settings.listeners {
        if [HTTP_LISTENER, PEER_LISTENER].contains(&&**name) {
            return refuse(&[LISTENERS], format!("the name {name} is taken: choose another"));
        }
        if settings.protocol_of(name).is_none() {
            let problem = format!(
                "listener {name} has no protocol: call it PLAINTEXT, SSL, SASL_PLAINTEXT or \
                 SASL_SSL, or add {name}:PROTOCOL to listener.security.protocol.map"
            );
            return refuse(&[LISTENERS], problem);
        }
    }
    let is_bound = |name| settings.listeners.iter().any(|listener| listener.name == name);
    match settings.advertised_listeners.iter().find(|listener| !is_bound(listener.name.clone())) {
        Some(Listener { name, .. }) => refuse(
            &["advertised.listeners"],
            format!(
                "there is no listener {name} to advertise: write NAME://HOST:PORT, where NAME \
                 is {}",
                listed(settings)
            ),
        ),
        None => Ok(()),
    }
}

fn listed(settings: &Settings) -> String {
    settings.listeners.iter().map(|listener| &*listener.name).collect::<Vec<_>>().join(" or ")
}

fn endpoints(settings: &Settings) -> Checked {
    settings.endpoints().iter().try_for_each(|endpoint| {
        endpoint.tls.iter().try_for_each(|own| tls(&endpoint.name, own, LISTENERS))?;
        mechanisms(settings, endpoint)
    })
}

/// `reason` is the setting that asks for TLS.
fn tls(listener: &str, tls: &TlsSettings, reason: &str) -> Checked {
    let problem = if tls.keystore.is_none() {
        "has no certificate: set ssl.keystore.location to a PEM file with it and its key"
    } else if tls.client_auth != ClientAuth::None && tls.truststore.is_none() {
        "checks certificates: set ssl.truststore.location to a PEM file with their authorities"
    } else if tls.versions.is_empty() {
        "has no version of TLS: set ssl.enabled.protocols to TLSv1.3"
    } else {
        return Ok(());
    };
    refuse(&[reason], format!("listener {listener} {problem}"))
}

fn mechanisms(settings: &Settings, endpoint: &Endpoint) -> Checked {
    let name = &endpoint.name;
    let blamed = [&*Startup::for_listener(name, MECHANISMS), MECHANISMS];
    if endpoint.protocol.has_sasl() && endpoint.mechanisms.is_empty() {
        return refuse(&blamed, format!("listener {name} has no mechanism: add SCRAM-SHA-256"));
    }
    let missing = missing_for_tokens(settings);
    if endpoint.mechanisms.contains(&SaslMechanism::OAuthBearer) && !missing.is_empty() {
        return refuse(
            &blamed,
            format!("OAUTHBEARER cannot check tokens: set {}", missing.join(" and ")),
        );
    }
    Ok(())
}

/// The HTTP port takes tokens once there is a JWKS, whatever the listeners' mechanisms are.
fn tokens(settings: &Settings) -> Checked {
    let missing = missing_for_tokens(settings);
    if missing.is_empty() || missing.contains(&JWKS) {
        return Ok(());
    }
    refuse(&[JWKS], format!("no token can be checked yet: set {}", missing.join(" and ")))
}

fn missing_for_tokens(Settings { security, .. }: &Settings) -> Vec<&'static str> {
    let needed = [
        (JWKS, security.jwks_endpoint_url.is_some()),
        ("sasl.oauthbearer.expected.issuer", security.expected_issuer.is_some()),
        ("sasl.oauthbearer.expected.audience", security.expected_audience.is_some()),
    ];
    needed.iter().filter(|(_, is_set)| !is_set).map(|(name, _)| *name).collect()
}

fn http(settings: &Settings) -> Checked {
    settings.http_tls().map_or(Ok(()), |own| tls(HTTP_LISTENER, &own, HTTP_TLS))
}

fn admin(settings: &Settings) -> Checked {
    match (settings.security.admin_user.as_deref(), &settings.security.admin_password) {
        (Some("ANONYMOUS"), _) => {
            refuse(&[ADMIN_USER], "ANONYMOUS is whoever gives no name: choose another")
        }
        (Some(_), None) => {
            refuse(&[ADMIN_USER], format!("the admin has no password: set {ADMIN_PASSWORD}.file"))
        }
        (None, Some(_)) => {
            refuse(&[ADMIN_PASSWORD], format!("the password is nobody's: set {ADMIN_USER}"))
        }
        _ => Ok(()),
    }
}

fn peers(settings: &Settings) -> Checked {
    let security = &settings.security;
    let is_lacking = |proof: &PeerProof| match proof {
        PeerProof::Secret => security.peer_secrets.0.is_empty(),
        PeerProof::Tls => !security.peer_tls,
    };
    if security.peer_optional.iter().any(is_lacking) {
        let problem = "only what is turned on can be optional: set carril.peer.secret for secret, \
                       and carril.peer.tls for tls";
        return refuse(&["carril.peer.optional"], problem);
    }
    let has_principals = !security.peer_principals.0.is_empty();
    match settings.peer_tls() {
        None if has_principals => {
            refuse(&[PEER_PRINCIPALS], format!("peers show no certificates: set {PEER_TLS}=true"))
        }
        None => Ok(()),
        Some(_) if !has_principals && !settings.peers_have_own_truststore() => refuse(
            &[PEER_TLS],
            format!(
                "a client's certificate could pass as a node's: list the nodes in \
                 {PEER_PRINCIPALS}, or give them an authority of their own in {}",
                Startup::for_listener(PEER_LISTENER, TRUSTSTORE)
            ),
        ),
        Some(own) => tls(PEER_LISTENER, &own, PEER_TLS),
    }
}
