//! A credential for every name: the stored one, or a decoy that an outsider cannot tell from it.

use std::collections::BTreeMap;

use carril_metadata::Image;
use carril_metadata::access::{Credential, ScramMechanism};
use ring::hmac;

use super::Cause;
use super::credential::{is_numeral, numeral, same_secret, sign_parts, stretch};

/// Decoys take the form that is most common among this many credentials.
const USERS_SAMPLED: usize = 64;

/// The users of one image.
pub struct Accounts<'a> {
    pub image: &'a Image,
    /// The configured admin, whose stored credentials count for nothing.
    pub admin: Option<&'a str>,
}

#[derive(Clone, Debug)]
pub struct Account {
    pub credential: Credential,
    /// Set for a decoy: why every attempt on it fails.
    pub absence: Option<Cause>,
}

/// A password, and all that it must be stretched against.
pub struct PasswordCheck {
    user: String,
    password: String,
    accounts: [(ScramMechanism, Account); 2],
}

/// What a challenge shows of how a credential was made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    iterations: u32,
    /// The length of a salt of raw bytes, or none for a numeral.
    salt_bytes: Option<usize>,
}

impl Accounts<'_> {
    /// The decoy is made even if it is not needed, so that the time taken shows nothing.
    pub fn account(&self, user: &str, mechanism: ScramMechanism) -> Account {
        let decoy = self.decoy(user, mechanism);
        let absence = match (self.image.user(user), self.image.credential(user, mechanism)) {
            _ if self.admin == Some(user) => Cause::WrongPassword(user.into()),
            (_, Some(stored)) => return Account { credential: stored.clone(), absence: None },
            (Some(_), None) => Cause::NoCredential(user.into(), mechanism),
            (None, None) => Cause::UnknownUser(user.into()),
        };
        Account { credential: decoy, absence: Some(absence) }
    }

    /// As under SCRAM, the password of either of a user's credentials is right.
    pub fn password_check(&self, user: &str, password: &str) -> PasswordCheck {
        let mut accounts = [ScramMechanism::Sha256, ScramMechanism::Sha512]
            .map(|mechanism| (mechanism, self.account(user, mechanism)));
        accounts.sort_by_key(|(_, account)| account.absence.is_some());
        PasswordCheck { user: user.to_owned(), password: password.to_owned(), accounts }
    }

    /// The same on every node and after a restart. The salt key is stored with the first user.
    /// Until then every name has a decoy's salt, so there is nothing to hide.
    fn decoy(&self, user: &str, mechanism: ScramMechanism) -> Credential {
        let secret = self.image.salt_key().map_or(&[][..], |key| key);
        let key = hmac::Key::new(hmac::HMAC_SHA512, secret);
        let cluster = self.image.cluster_id().map(|id| id.0.into_bytes()).unwrap_or_default();
        let block = |index: usize| {
            let (name, index) = (mechanism.name().as_bytes(), (index as u64).to_be_bytes());
            sign_parts(&key, &[&cluster, name, user.as_bytes(), &index]).as_ref().to_vec()
        };
        let Form { iterations, salt_bytes } = self.usual_form(mechanism);
        let salt = match salt_bytes {
            Some(length) => (0..).flat_map(block).take(length).collect(),
            None => numeral(&block(0)),
        };
        let zeros = vec![0; mechanism.key_len()];
        Credential { salt, iterations, stored_key: zeros.clone(), server_key: zeros }
    }

    fn usual_form(&self, mechanism: ScramMechanism) -> Form {
        let mut counts = BTreeMap::<Form, usize>::new();
        let sample = self.image.users().take(USERS_SAMPLED);
        for Credential { salt, iterations, .. } in sample.filter_map(|(_, all)| all.get(&mechanism))
        {
            let salt_bytes = (!is_numeral(salt)).then_some(salt.len());
            *counts.entry(Form { iterations: *iterations, salt_bytes }).or_default() += 1;
        }
        let usual = counts.into_iter().max_by_key(|(_, count)| *count).map(|(form, _)| form);
        usual.unwrap_or(Form { iterations: *Credential::ITERATIONS.start(), salt_bytes: None })
    }
}

impl PasswordCheck {
    /// Takes milliseconds. Every failure stretches once with each hash, whoever the user is.
    pub fn run(&self) -> Result<(), Cause> {
        for (mechanism, Account { credential, absence }) in &self.accounts {
            let made = stretch(*mechanism, &self.password, &credential.salt, credential.iterations);
            if same_secret(&made.stored_key, &credential.stored_key) && absence.is_none() {
                return Ok(());
            }
        }
        let absence = self.accounts[0].1.absence.clone();
        Err(absence.unwrap_or_else(|| Cause::WrongPassword(self.user.as_str().into())))
    }

    pub(super) fn fingerprint(&self, key: &hmac::Key) -> Vec<u8> {
        let [first, second] = self.accounts.each_ref().map(|(_, it)| &it.credential.stored_key[..]);
        let parts = [self.user.as_bytes(), self.password.as_bytes(), first, second];
        sign_parts(key, &parts).as_ref().to_vec()
    }
}
