//! Finds out who is calling, or turns the request away.

use std::fmt::Display;
use std::net::IpAddr;

use axum::http::request::Parts;
use carril_broker::View;
use carril_metadata::settings::Settings;
use carril_security::sasl::{Denial, Identity};
use carril_security::{Caller, Principal};
use tokio::time::sleep;

use super::credentials::{self, Credentials};
use super::{Visitor, broken};
use crate::Site;
use crate::failure::Failure;
use crate::listener::Arrival;
use crate::session::TOKEN_PREFIX;

/// What a caller has shown.
pub(crate) enum Proof {
    None,
    Password,
    Token,
    Session(String),
    Certificate,
}

struct Admission<'a> {
    site: &'a Site,
    view: &'a View,
    arrival: &'a Arrival,
}

/// Where no ACLs are enforced, credentials are ignored: they may be meant for a proxy.
pub(super) async fn admit(site: &Site, parts: &Parts) -> Result<Visitor, Failure> {
    let arrival = parts.extensions.get().ok_or_else(|| broken("the caller has no address"))?;
    let view = site.broker.view();
    let (principal, proof) = if view.authorizer.is_enforcing() {
        Admission { site, view: &view, arrival }.decide(parts).await?
    } else {
        (Principal::anonymous(), Proof::None)
    };
    let caller = Caller::new(principal, arrival.from);
    let request = format!("{} {}", parts.method, parts.uri.path());
    Ok(Visitor::new(site.broker.clone(), view, caller, proof, request))
}

impl Admission<'_> {
    /// Only the configured admin owes nothing to the metadata, and so may look into a node that is
    /// behind with it.
    async fn decide(&self, parts: &Parts) -> Result<(Principal, Proof), Failure> {
        let (principal, proof) = self.identify(parts).await?;
        if self.view.is_current || self.site.broker.authenticator().is_admin(principal.name()) {
            return Ok((principal, proof));
        }
        Err(Failure::unavailable(
            "this node has not caught up with the cluster's users and ACLs; see /readyz",
        ))
    }

    async fn identify(&self, parts: &Parts) -> Result<(Principal, Proof), Failure> {
        match credentials::read(&parts.headers) {
            Ok(Some(Credentials::Basic { user, password })) => {
                self.password(&user, &password).await
            }
            Ok(Some(Credentials::Bearer(token))) if token.starts_with(TOKEN_PREFIX) => {
                self.session(token).await
            }
            Ok(Some(Credentials::Bearer(token))) => self.token(token).await,
            Ok(None) => self.without_header(),
            Err(fault) => Err(self.refuse(fault, fault).await),
        }
    }

    async fn password(&self, user: &str, password: &str) -> Result<(Principal, Proof), Failure> {
        let authenticator = self.site.broker.authenticator();
        let verdict = authenticator.check_password(user, password, self.arrival.from).await;
        Ok((self.settle(verdict, "the user name or the password is wrong").await?, Proof::Password))
    }

    async fn token(&self, token: &str) -> Result<(Principal, Proof), Failure> {
        let authenticator = self.site.broker.authenticator();
        if !authenticator.takes_tokens() {
            let fault = "this node takes no tokens: it has no sasl.oauthbearer.jwks.endpoint.url";
            return Err(self.refuse(fault, fault).await);
        }
        let verdict = authenticator.check_token(token).await;
        let message = "the token is not valid; the node's log says why";
        Ok((self.settle(verdict, message).await?, Proof::Token))
    }

    async fn session(&self, token: &str) -> Result<(Principal, Proof), Failure> {
        let fault = "the session has ended, or is another node's; log in again";
        match self.site.sessions.user(token, &self.view.image) {
            Some(principal) => Ok((principal, Proof::Session(token.to_owned()))),
            None => Err(self.refuse(fault, fault).await),
        }
    }

    fn without_header(&self) -> Result<(Principal, Proof), Failure> {
        match &self.arrival.certified {
            Some(user) => Ok((Principal::user(user), Proof::Certificate)),
            None if admits_anonymous(&self.view.settings, self.arrival) => {
                Ok((Principal::anonymous(), Proof::None))
            }
            None => Err(Failure::unauthenticated(
                "this node needs a user name and password, a token or a client certificate",
            )),
        }
    }

    async fn settle(
        &self,
        verdict: Result<Identity, Denial>,
        message: &str,
    ) -> Result<Principal, Failure> {
        match verdict {
            Ok(identity) => Ok(identity.principal),
            Err(Denial::Refused(cause)) => Err(self.refuse(message, cause).await),
            Err(Denial::Unavailable(outage)) => {
                self.complain("cannot authenticate an HTTP request for now", outage);
                Err(Failure::unavailable("this node cannot check credentials for now; try again"))
            }
        }
    }

    /// The caller gets `message`, and only the log gets `cause`.
    async fn refuse(&self, message: &str, cause: impl Display) -> Failure {
        self.complain("an HTTP request failed to authenticate", cause);
        sleep(self.view.settings.security.connection_failed_authentication_delay).await;
        Failure::unauthenticated(message)
    }

    fn complain(&self, what: &str, cause: impl Display) {
        let (host, cause) = (self.arrival.from, cause.to_string());
        let log = |unlogged: Option<u64>| tracing::warn!(%host, %cause, unlogged, "{what}");
        self.site.failed_logins.make((), host, &cause, log);
    }
}

/// Only where the caller could be anonymous on a Kafka listener too. So a plaintext listener on
/// loopback, beside secured ones, does not open this port to the network.
fn admits_anonymous(settings: &Settings, arrival: &Arrival) -> bool {
    let is_in_reach = |host: &str| {
        let is_here = |ip: IpAddr| ip.is_unspecified() || ip.to_canonical() == arrival.at;
        arrival.from.is_loopback()
            || host.is_empty()
            || host.parse().map_or(host == settings.http_listener.host, is_here)
    };
    let endpoints = settings.endpoints();
    !endpoints.iter().any(|each| each.authenticates())
        || endpoints.iter().any(|each| each.admits_anonymous() && is_in_reach(&each.address.host))
}

#[cfg(test)]
mod tests {
    use carril_metadata::settings::Startup;

    use super::*;

    #[test]
    fn a_caller_is_anonymous_only_where_a_kafka_listener_would_let_it_be() {
        for (listeners, from, is_admitted) in [
            ("PLAINTEXT://localhost:1", "192.0.2.9", true),
            ("SASL_PLAINTEXT://:1", "127.0.0.1", false),
            ("SASL_PLAINTEXT://:1,PLAINTEXT://:2", "192.0.2.9", true),
            ("SASL_PLAINTEXT://:1,PLAINTEXT://[::]:2", "192.0.2.9", true),
            ("SASL_PLAINTEXT://:1,PLAINTEXT://192.0.2.1:2", "192.0.2.9", true),
            ("SASL_PLAINTEXT://:1,PLAINTEXT://198.51.100.1:2", "192.0.2.9", false),
            ("SASL_PLAINTEXT://:1,PLAINTEXT://localhost:2", "192.0.2.9", false),
            ("SASL_PLAINTEXT://:1,PLAINTEXT://localhost:2", "127.0.0.1", true),
        ] {
            let given = [("listeners", listeners), ("carril.http.listener", ":3")];
            let given = given.map(|(name, value)| (name.to_owned(), value.to_owned()));
            let settings = Startup::new(given.into()).unwrap().settings();
            let (from, at) = (from.parse().unwrap(), [192, 0, 2, 1].into());
            let arrival = Arrival { from, at, certified: None };
            assert_eq!(admits_anonymous(&settings, &arrival), is_admitted, "{listeners} {from}");
        }
    }
}
