//! Text that must not be shown.

use std::fmt;
use std::sync::Arc;

use super::form::{Unit, items};
use super::values::Value;

/// A password or a key. It has no `Display`, and its `Debug` shows nothing of it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<str>);

/// What nodes prove to each other that they know: one secret, or two while it is being replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PeerSecrets(pub Vec<Secret>);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl PeerSecrets {
    pub const MAX: usize = 2;
    /// Whoever overhears a proof can try guesses against it at leisure.
    const MIN_BYTES: usize = 16;
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

impl Value for Secret {
    fn read(text: &str, _: Unit) -> Option<Self> {
        Some(Self::new(text))
    }
}

impl Value for PeerSecrets {
    fn read(text: &str, _: Unit) -> Option<Self> {
        let secret = |item: &str| (item.len() >= Self::MIN_BYTES).then(|| Secret::new(item));
        let secrets: Vec<_> = items(text).map(secret).collect::<Option<_>>()?;
        (secrets.len() <= Self::MAX).then_some(Self(secrets))
    }
}

/// The part of a mistyped `NAME=VALUE` that a message may repeat: where the name is that of a
/// secret, what follows it may be the secret.
pub fn without_secret(typed: &str) -> &str {
    let lower = typed.to_ascii_lowercase();
    let words = ["password", "secret", "jaas"];
    let Some(word) = words.iter().filter_map(|word| lower.find(word)).min() else { return typed };
    let in_name = |c: char| c.is_ascii_alphabetic() || "._".contains(c);
    typed[word..].find(|c| !in_name(c)).map_or(typed, |length| &typed[..word + length])
}
