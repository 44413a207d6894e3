//! Passwords that were right a moment ago, so that they need not be stretched again.

use std::collections::BTreeSet;
use std::mem;

use ring::hmac;

use super::{PasswordCheck, random_key};

/// Of each of the two generations.
const MAX_ENTRIES: usize = 2048;

/// It holds keyed hashes of a name, a password and the stored keys together. A changed credential
/// therefore matches nothing, and the time of a lookup shows nothing.
pub struct Remembered {
    key: hmac::Key,
    young: BTreeSet<Vec<u8>>,
    old: BTreeSet<Vec<u8>>,
}

impl Default for Remembered {
    fn default() -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &random_key());
        Self { key, young: BTreeSet::new(), old: BTreeSet::new() }
    }
}

impl Remembered {
    pub fn recalls(&mut self, check: &PasswordCheck) -> bool {
        let print = check.fingerprint(&self.key);
        if self.old.remove(&print) {
            self.insert(print);
            return true;
        }
        self.young.contains(&print)
    }

    /// Call it only for a check that has passed.
    pub fn keep(&mut self, check: &PasswordCheck) {
        self.insert(check.fingerprint(&self.key));
    }

    fn insert(&mut self, print: Vec<u8>) {
        if self.young.len() >= MAX_ENTRIES {
            self.old = mem::take(&mut self.young);
        }
        self.young.insert(print);
    }
}
