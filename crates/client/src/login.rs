//! The client's side of SASL. When a session lapses the node hangs up, and a retry logs in anew.

use bytes::Bytes;
use carril_metadata::access::ScramMechanism;
use carril_metadata::settings::SaslMechanism;
use carril_security::sasl::ScramClient;
use carril_wire::ErrorCode;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};

use crate::connection::Connection;
use crate::{Fault, text};

#[derive(Clone)]
pub struct Login {
    pub mechanism: SaslMechanism,
    /// A token names its own.
    pub user: String,
    /// A password, or a token.
    pub secret: String,
}

impl Login {
    pub(crate) async fn perform(&self, connection: &mut Connection) -> Result<(), Fault> {
        let Self { mechanism, user, secret } = self;
        self.propose(connection).await?;
        match mechanism {
            SaslMechanism::Plain => say(connection, format!("\0{user}\0{secret}")).await.map(drop),
            SaslMechanism::ScramSha256 => self.scram(ScramMechanism::Sha256, connection).await,
            SaslMechanism::ScramSha512 => self.scram(ScramMechanism::Sha512, connection).await,
            SaslMechanism::OAuthBearer => self.bear(connection).await,
        }
    }

    async fn propose(&self, connection: &mut Connection) -> Result<(), Fault> {
        let request =
            SaslHandshakeRequest::default().with_mechanism(text(&self.mechanism.to_string()));
        let reply = connection.call(&request).await?;
        let offered = Vec::from_iter(reply.mechanisms.iter().take(8).map(|name| name.as_str()));
        match ErrorCode::try_from_code(reply.error_code) {
            None => Ok(()),
            Some(ErrorCode::IllegalSaslState) => Err(Fault::WantsNoLogin),
            Some(ErrorCode::UnsupportedSaslMechanism) => Err(Fault::Mechanisms(offered.join(", "))),
            Some(code) => Err(Fault::Denied(code.to_string())),
        }
    }

    async fn scram(&self, hash: ScramMechanism, connection: &mut Connection) -> Result<(), Fault> {
        let client = ScramClient::new(hash, &self.user);
        let challenge = say(connection, client.opening()).await?;
        let proof = client.prove(&challenge, &self.secret).ok_or(Fault::Impostor)?;
        let answer = say(connection, proof.message.clone()).await?;
        if proof.is_confirmed_by(&answer) { Ok(()) } else { Err(Fault::Impostor) }
    }

    /// A refusal comes as a challenge, and its reason only once that is acknowledged.
    async fn bear(&self, connection: &mut Connection) -> Result<(), Fault> {
        let message = format!("n,,\x01auth=Bearer {}\x01\x01", self.secret);
        if say(connection, message).await?.is_empty() {
            return Ok(());
        }
        say(connection, "\x01".into()).await?;
        Err(Fault::Denied("the token is not valid".into()))
    }
}

async fn say(connection: &mut Connection, message: String) -> Result<Bytes, Fault> {
    let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
    let reply = connection.call(&request).await?;
    match (ErrorCode::try_from_code(reply.error_code), reply.error_message) {
        (None, _) => Ok(reply.auth_bytes),
        (_, Some(message)) if !message.is_empty() => Err(Fault::Denied(message.to_string())),
        (Some(code), _) => Err(Fault::Denied(code.to_string())),
    }
}
