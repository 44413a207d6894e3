//! One client's way through one SASL mechanism.

use std::mem;
use std::net::IpAddr;
use std::sync::Arc;

use carril_metadata::access::ScramMechanism;
use carril_metadata::settings::SaslMechanism;
use carril_security::sasl::{
    Bearer, Cause, Denial, INVALID_TOKEN, Identity, Plain, ScramChallenge, ScramOpening, Step,
};

use super::Authenticator;

pub struct Exchange {
    authenticator: Arc<Authenticator>,
    from: IpAddr,
    state: State,
}

/// `Fresh` leads to any of the others, and each of those to `Over`.
enum State {
    Fresh(SaslMechanism),
    Challenged(Box<ScramChallenge>),
    /// The client has been sent OAUTHBEARER's error, and owes an answer that changes nothing.
    Rejected(Cause),
    Over,
}

impl Authenticator {
    pub fn begin(self: &Arc<Self>, mechanism: SaslMechanism, from: IpAddr) -> Exchange {
        Exchange { authenticator: self.clone(), from, state: State::Fresh(mechanism) }
    }
}

impl Exchange {
    /// Takes the client's next message. Anything but a challenge ends the exchange, and so does
    /// dropping the future.
    pub async fn step(&mut self, message: &[u8]) -> Result<Step, Denial> {
        match mem::replace(&mut self.state, State::Over) {
            State::Fresh(SaslMechanism::Plain) => self.plain(message).await,
            State::Fresh(SaslMechanism::ScramSha256) => {
                self.challenge(ScramMechanism::Sha256, message).await
            }
            State::Fresh(SaslMechanism::ScramSha512) => {
                self.challenge(ScramMechanism::Sha512, message).await
            }
            State::Fresh(SaslMechanism::OAuthBearer) => self.bearer(message).await,
            State::Challenged(challenge) => self.prove(&challenge, message).await,
            State::Rejected(cause) => Err(cause.into()),
            State::Over => Err(Cause::Malformed("the exchange is over").into()),
        }
    }

    /// The refusal that a client has not stayed to hear.
    pub fn abandoned(&self) -> Option<Cause> {
        match &self.state {
            State::Rejected(cause) => Some(cause.clone()),
            _ => None,
        }
    }

    async fn plain(&self, message: &[u8]) -> Result<Step, Denial> {
        let Plain { user, password } = Plain::parse(message)?;
        let identity = self.authenticator.check_password(user, password, self.from).await?;
        Ok(Step::Success(identity, Vec::new()))
    }

    async fn challenge(&mut self, hash: ScramMechanism, message: &[u8]) -> Result<Step, Denial> {
        let opening = ScramOpening::parse(hash, message)?;
        let account = self.authenticator.account(opening.user(), hash).await?;
        let challenge = opening.challenge(account, &ScramChallenge::nonce());
        let step = Step::Challenge(challenge.message().to_vec());
        self.state = State::Challenged(Box::new(challenge));
        Ok(step)
    }

    async fn prove(&self, challenge: &ScramChallenge, message: &[u8]) -> Result<Step, Denial> {
        let (user, hash) = (challenge.opening().user(), challenge.opening().mechanism());
        let account = self.authenticator.account(user, hash).await?;
        Ok(Step::Success(Identity::user(user), challenge.finish(message, account)?))
    }

    async fn bearer(&mut self, message: &[u8]) -> Result<Step, Denial> {
        let bearer = Bearer::parse(message)?;
        match self.authenticator.check_token(bearer.token).await {
            Ok(holder) => Ok(Step::Success(bearer.admit(holder)?, Vec::new())),
            Err(Denial::Refused(cause)) => {
                self.state = State::Rejected(cause);
                Ok(Step::Challenge(INVALID_TOKEN.into()))
            }
            Err(outage) => Err(outage),
        }
    }
}
