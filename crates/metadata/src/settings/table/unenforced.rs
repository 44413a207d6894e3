//! Kafka's security settings that Carril lacks. Each is refused, with what to do instead.

use super::{NODE, listener};
use crate::settings::SettingError;
use crate::settings::error::very_close;

/// Names in which Kafka configures encryption, authentication and authorization.
const SECURITY_WORDS: &[&str] =
    &["acl", "authorizer", "delegation", "principal", "sasl", "security", "ssl", "super"];

const PEM: &str = "remove it, and give unencrypted PEM files in ssl.keystore.location and \
                   ssl.truststore.location";
const USERS: &str = "remove it, set carril.admin.user, and add others with `carril user`";
const PEERS: &str = "remove it, and set carril.peer.tls or carril.peer.secret";

/// By a part of the name.
const INSTEAD: &[(&str, &str)] =
    &[("ssl.key", PEM), ("ssl.truststore", PEM), ("jaas", USERS), ("inter.broker", PEERS)];

/// Why `name`, which no table has, is refused, if it is a security setting.
pub(super) fn refusal(name: &str) -> Option<SettingError> {
    let prefixed = listener::split(name);
    let bare = prefixed.as_ref().map_or(name, |(_, setting)| setting);
    if prefixed.is_some() && NODE.contains_key(bare) {
        let advice = format!("set {bare} for all listeners");
        return Some(SettingError::Unenforced { name: name.to_owned(), advice });
    }
    if !bare.split('.').any(|word| SECURITY_WORDS.contains(&word)) {
        return None;
    }
    let name = name.to_owned();
    if let suggestion @ Some(_) = very_close(bare, NODE.keys().copied()) {
        return Some(SettingError::Unknown { name, suggestion });
    }
    let instead = INSTEAD.iter().find(|(part, _)| bare.contains(part));
    let advice = instead.map_or("remove it", |(_, advice)| advice).to_owned();
    Some(SettingError::Unenforced { name, advice })
}
