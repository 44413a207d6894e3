//! Runs the SASL mechanisms against this node's users, signing keys and clock, for both doors.
//!
//! It starts no task and draws no random number until a client logs in.

mod exchange;
mod gate;
mod keys;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use carril_metadata::access::{Credential, ScramMechanism};
use carril_metadata::settings::Secret;
use carril_security::sasl::{
    Account, Accounts, Cause, Denial, Identity, Outage, PasswordCheck, Remembered, TokenRules,
    credential_from_password, same_secret, stretch,
};
use parking_lot::Mutex;

pub use exchange::Exchange;
use gate::Gate;
pub use keys::SigningKeys;

use crate::View;
use crate::latest::Latest;
use crate::replica::Services;
use crate::tasks::Tasks;

/// Logs no denial. That is left to the door, which knows the connection.
pub struct Authenticator {
    views: Arc<Latest<View>>,
    services: Arc<Services>,
    gate: Gate,
    admin: Option<Admin>,
    remembered: Mutex<Option<Remembered>>,
    /// Absent unless a JWKS is configured.
    token_rules: Option<TokenRules>,
    keys: SigningKeys,
}

struct Admin {
    name: String,
    password: Secret,
    /// Made with the salt of this name's decoy, so that the admin looks like any other name.
    credentials: Mutex<BTreeMap<ScramMechanism, Credential>>,
}

impl Authenticator {
    pub(crate) fn new(views: Arc<Latest<View>>, services: Arc<Services>, tasks: &Tasks) -> Self {
        let settings = views.get().settings.clone();
        let security = &settings.security;
        let admin = security.admin_user.clone().zip(security.admin_password.clone());
        let token_rules = security.jwks_endpoint_url.as_ref().map(|_| TokenRules {
            issuer: security.expected_issuer.clone().unwrap_or_default(),
            audiences: security.expected_audience.clone().unwrap_or_default(),
            subject_claim: security.sub_claim_name.clone(),
            skew: security.clock_skew,
        });
        Self {
            gate: Gate::new(services.disk.clone(), tasks.network_threads().div_ceil(2)),
            admin: admin.map(|(name, password)| Admin {
                name,
                password,
                credentials: Mutex::default(),
            }),
            remembered: Mutex::default(),
            token_rules,
            keys: SigningKeys::default(),
            views,
            services,
        }
    }

    /// Whether this is the name of the admin in this node's configuration.
    pub fn is_admin(&self, name: &str) -> bool {
        self.admin.as_ref().is_some_and(|admin| admin.name == name)
    }

    pub fn takes_tokens(&self) -> bool {
        self.token_rules.is_some()
    }

    pub fn signing_keys(&self) -> &SigningKeys {
        &self.keys
    }

    /// A password that was right lately is not stretched again. The configured admin gets in even
    /// while the node is cut off from its cluster.
    pub async fn check_password(
        &self,
        user: &str,
        password: &str,
        from: IpAddr,
    ) -> Result<Identity, Denial> {
        let is_admins =
            |admin: &Admin| same_secret(admin.password.expose().as_bytes(), password.as_bytes());
        if self.admin.as_ref().is_some_and(is_admins) && self.is_admin(user) {
            return Ok(Identity::user(user));
        }
        let latest = || self.with_accounts(|accounts| accounts.password_check(user, password));
        while !self.recalls(&latest()?) {
            // Clients that restart together wait here with one password, which one of them stretches.
            let (turn, check) = (self.gate.enter(from).await?, latest()?);
            if !self.recalls(&check) {
                let check = turn.run(move || check.run().map(|()| check)).await?;
                // If the credential has changed meanwhile, this is of no use, and we go round again.
                self.remembered.lock().get_or_insert_default().keep(&check);
            }
        }
        Ok(Identity::user(user))
    }

    /// A token that no known key has signed waits for the keys to be loaded again.
    pub async fn check_token(&self, token: &str) -> Result<Identity, Denial> {
        let rules = self.token_rules.as_ref().ok_or(Cause::Unsupported("tokens"))?;
        self.keys.check(|keys| rules.check(token, keys, self.services.clock.wall())).await
    }

    /// A credential with a new salt, stretched in its turn among the logins.
    pub async fn make_credential(
        &self,
        mechanism: ScramMechanism,
        password: &str,
        iterations: u32,
        from: IpAddr,
    ) -> Result<Credential, Denial> {
        let (turn, password) = (self.gate.enter(from).await?, password.to_owned());
        Ok(turn.run(move || credential_from_password(mechanism, &password, iterations)).await)
    }

    /// The admin's credential is brought up to date whoever asks, so the wait betrays no name.
    async fn account(&self, user: &str, mechanism: ScramMechanism) -> Result<Account, Outage> {
        let look_up = |name| self.with_accounts(|accounts| accounts.account(name, mechanism));
        let Some(admin) = &self.admin else { return look_up(user) };
        let decoy = look_up(&admin.name)?.credential;
        let credential = admin.credential(mechanism, decoy, &self.gate).await?;
        let account = look_up(user)?;
        Ok(if user == admin.name { Account { credential, absence: None } } else { account })
    }

    fn with_accounts<T>(&self, read: impl FnOnce(Accounts<'_>) -> T) -> Result<T, Outage> {
        let (view, admin) = (self.views.get(), self.admin.as_ref().map(|admin| &*admin.name));
        view.is_current.then(|| read(Accounts { image: &view.image, admin })).ok_or(Outage::Behind)
    }

    fn recalls(&self, check: &PasswordCheck) -> bool {
        self.remembered.lock().get_or_insert_default().recalls(check)
    }
}

impl Admin {
    async fn credential(
        &self,
        mechanism: ScramMechanism,
        decoy: Credential,
        gate: &Gate,
    ) -> Result<Credential, Outage> {
        if let Some(made) = self.made_like(mechanism, &decoy) {
            return Ok(made);
        }
        let (turn, password) = (gate.enter_as_node().await?, self.password.clone());
        if let Some(made) = self.made_like(mechanism, &decoy) {
            return Ok(made);
        }
        let made = turn
            .run(move || stretch(mechanism, password.expose(), &decoy.salt, decoy.iterations))
            .await;
        self.credentials.lock().insert(mechanism, made.clone());
        Ok(made)
    }

    fn made_like(&self, mechanism: ScramMechanism, decoy: &Credential) -> Option<Credential> {
        let made = self.credentials.lock().get(&mechanism).cloned();
        made.filter(|made| (&made.salt, made.iterations) == (&decoy.salt, decoy.iterations))
    }
}
