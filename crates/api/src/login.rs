//! Where a connection stands in SASL, and so which requests it may make.

use std::time::Duration;

use carril_broker::Exchange;
use carril_metadata::settings::SaslMechanism;
use carril_security::sasl::{Denial, Identity, Step};
use kafka_protocol::messages::SaslHandshakeRequest;
use kafka_protocol::protocol::Request;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::apis::Api;
use crate::call::Client;
use crate::fault::Fault;
use crate::stats::Outcome;

pub(crate) struct Login {
    mechanisms: Vec<SaslMechanism>,
    state: Mutex<State>,
}

/// `Greeting` leads to `Exchanging`, and each message from there through `Checking`, back or on to
/// `Known`. A session that expires can return to `Exchanging`. Any can end in `Failed`.
enum State {
    Greeting { deadline: Instant },
    Exchanging(Attempt, Box<Exchange>),
    Checking(Attempt),
    Known { mechanism: SaslMechanism, expiry: Option<Instant> },
    Failed,
}

#[derive(Clone, Copy)]
struct Attempt {
    mechanism: SaslMechanism,
    /// That of the session which this is to renew.
    earlier: Option<SaslMechanism>,
    framing: Framing,
    deadline: Instant,
}

/// How the messages of a mechanism travel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    /// In SaslAuthenticate requests.
    Requests,
    /// With a length and no header.
    Bare,
}

/// What the connection must know of its login between requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Pending {
        deadline: Instant,
        framing: Framing,
    },
    Admitted,
    /// The cause has been logged.
    Failed,
}

/// What a message that was in order gets for an answer.
pub(crate) struct Turn {
    pub bytes: Vec<u8>,
    /// Of the session that has begun, if one has and will expire.
    pub lifetime: Option<Duration>,
}

/// Why a step of the login was not taken.
pub(crate) enum Rebuff {
    /// It makes no sense now. That ends a login, but not a session.
    OutOfTurn,
    UnsupportedMechanism,
    /// With all that the client is to be told.
    Refused(String),
    /// An error code would make the client give up, so it only loses this connection.
    Unavailable,
}

impl Login {
    pub fn new(mechanisms: Vec<SaslMechanism>, deadline: Instant) -> Self {
        Self { mechanisms, state: Mutex::new(State::Greeting { deadline }) }
    }

    pub fn mechanisms(&self) -> &[SaslMechanism] {
        &self.mechanisms
    }

    pub fn standing(&self) -> Standing {
        match *self.state.lock() {
            State::Greeting { deadline } => {
                Standing::Pending { deadline, framing: Framing::Requests }
            }
            State::Exchanging(Attempt { deadline, framing, .. }, _)
            | State::Checking(Attempt { deadline, framing, .. }) => {
                Standing::Pending { deadline, framing }
            }
            State::Known { .. } => Standing::Admitted,
            State::Failed => Standing::Failed,
        }
    }

    /// Every request passes here before anything else is made of it.
    pub fn admit(&self, api: &Api, now: Instant) -> Result<(), Fault> {
        match *self.state.lock() {
            State::Known { expiry, .. } if expiry.is_none_or(|expiry| now < expiry) => Ok(()),
            State::Known { .. } if api.key == SaslHandshakeRequest::KEY => Ok(()),
            State::Known { .. } => Err(Fault::Expired(api.name)),
            State::Greeting { .. } | State::Exchanging(..) if api.is_open => Ok(()),
            _ => Err(Fault::Unauthenticated(api.name)),
        }
    }

    /// Begins to authenticate, for the first time or again.
    pub async fn begin(&self, client: &Client, name: &str, framing: Framing) -> Result<(), Rebuff> {
        let start = match *self.state.lock() {
            State::Greeting { deadline } => Some((None, deadline)),
            State::Known { expiry: None, .. } => return Err(Rebuff::OutOfTurn),
            State::Known { mechanism, .. } => {
                Some((Some(mechanism), Instant::now() + client.shared.authentication_timeout))
            }
            _ => None,
        };
        let Some((earlier, deadline)) = start else {
            return self.fail(client, Fault::OutOfTurn("SaslHandshake"), Rebuff::OutOfTurn).await;
        };
        let enabled = SaslMechanism::named(name).filter(|asked| self.mechanisms.contains(asked));
        let Some(mechanism) = enabled else {
            let fault = Fault::Mechanism(name.into());
            return self.fail(client, fault, Rebuff::UnsupportedMechanism).await;
        };
        let exchange = client.shared.broker.authenticator().begin(mechanism, client.caller().host);
        let attempt = Attempt { mechanism, earlier, framing, deadline };
        *self.state.lock() = State::Exchanging(attempt, Box::new(exchange));
        Ok(())
    }

    /// Takes the client's next message.
    pub async fn step(&self, client: &Client, message: &[u8]) -> Result<Turn, Rebuff> {
        let Some((attempt, mut exchange)) = self.take_exchange() else {
            if self.standing() == Standing::Admitted {
                return Err(Rebuff::OutOfTurn);
            }
            let fault = Fault::OutOfTurn("SaslAuthenticate");
            return self.fail(client, fault, Rebuff::OutOfTurn).await;
        };
        let mechanism = attempt.mechanism;
        if let Some(earlier) = attempt.earlier.filter(|earlier| *earlier != mechanism) {
            return self.refuse(client, Fault::OtherMechanism { earlier, mechanism }).await;
        }
        match exchange.step(message).await {
            Ok(Step::Challenge(bytes)) => {
                *self.state.lock() = State::Exchanging(attempt, exchange);
                Ok(Turn { bytes, lifetime: None })
            }
            Ok(Step::Success(identity, bytes)) => {
                Ok(Turn { bytes, lifetime: self.open_session(client, attempt, identity).await? })
            }
            Err(Denial::Refused(cause)) => {
                let rebuff = Rebuff::Refused(cause.message(mechanism));
                self.fail(client, Fault::Refused { mechanism, cause }, rebuff).await
            }
            Err(Denial::Unavailable(outage)) => {
                self.fail(client, Fault::Unavailable(outage), Rebuff::Unavailable).await
            }
        }
    }

    /// The refusal that a client has been given and has not stayed to acknowledge.
    pub fn unacknowledged_refusal(&self) -> Option<Fault> {
        let (Attempt { mechanism, .. }, exchange) = self.take_exchange()?;
        Some(Fault::Refused { mechanism, cause: exchange.abandoned()? })
    }

    fn take_exchange(&self) -> Option<(Attempt, Box<Exchange>)> {
        let mut state = self.state.lock();
        let State::Exchanging(attempt, _) = *state else { return None };
        match std::mem::replace(&mut *state, State::Checking(attempt)) {
            State::Exchanging(_, exchange) => Some((attempt, exchange)),
            _ => None,
        }
    }

    async fn open_session(
        &self,
        client: &Client,
        Attempt { mechanism, earlier, .. }: Attempt,
        identity: Identity,
    ) -> Result<Option<Duration>, Rebuff> {
        let lifetime = lifetime(client, &identity);
        let first = &client.identify(identity.principal.clone()).principal;
        if *first != identity.principal {
            let fault = Fault::OtherPrincipal { earlier: first.clone(), now: identity.principal };
            return self.refuse(client, fault).await;
        }
        let expiry = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime));
        *self.state.lock() = State::Known { mechanism, expiry };
        client.count(earlier.map_or(Outcome::Succeeded, |_| Outcome::Renewed));
        tracing::debug!(peer = %client.peer, principal = %first, %mechanism, "authenticated");
        Ok(lifetime)
    }

    /// For a fault that the client may hear in full.
    async fn refuse<T>(&self, client: &Client, fault: Fault) -> Result<T, Rebuff> {
        let rebuff = Rebuff::Refused(format!("Authentication failed: {fault}"));
        self.fail(client, fault, rebuff).await
    }

    async fn fail<T>(&self, client: &Client, fault: Fault, rebuff: Rebuff) -> Result<T, Rebuff> {
        *self.state.lock() = State::Failed;
        client.report(&fault);
        let delay =
            client.shared.broker.view().settings.security.connection_failed_authentication_delay;
        tokio::time::sleep(delay).await;
        Err(rebuff)
    }
}

fn lifetime(client: &Client, identity: &Identity) -> Option<Duration> {
    let broker = &client.shared.broker;
    let most = broker.view().settings.security.connections_max_reauth;
    // On the wire, zero would mean for ever.
    let left = identity.expires.map(|end| end.0.saturating_sub(broker.time_of_day().0).max(1));
    let left = left.map(|millis| Duration::from_millis(millis.unsigned_abs()));
    left.into_iter().chain((!most.is_zero()).then_some(most)).min()
}
