//! SaslAuthenticate: the messages of the chosen mechanism. Older clients send them bare.

use std::sync::Arc;

use bytes::Bytes;
use carril_wire::{Outgoing, Unencodable};
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslAuthenticateResponse};

use super::rebuffed;
use crate::access::Rule;
use crate::call::{Answer, Call, Client, Effect, Handler, Reply, Serving};
use crate::login::{Rebuff, Turn};
use crate::stats::Meter;

impl Handler for SaslAuthenticateRequest {
    const NAME: &str = "SaslAuthenticate";
    const ACCESS: Rule<Self> = Rule::Open;

    async fn serve(self, call: Call) -> Answer<Self> {
        let response = SaslAuthenticateResponse::default().with_error_message(None);
        match step(&call.client, &self.auth_bytes).await {
            Ok(Turn { bytes, lifetime }) => {
                let millis = lifetime.filter(|_| call.version >= 1).unwrap_or_default().as_millis();
                let millis = millis.try_into().unwrap_or(i64::MAX);
                Answer::Now(response.with_auth_bytes(bytes.into()).with_session_lifetime_ms(millis))
            }
            Err(rebuff) => rebuffed(rebuff, |code, message| {
                response.with_error_code(code).with_error_message(Some(message.into()))
            }),
        }
    }

    fn codes(response: &SaslAuthenticateResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

/// A bare frame has no room for an error, so a failure only closes the connection.
pub(crate) fn serve_bare(client: Arc<Client>, message: Bytes) -> Serving {
    Box::pin(async move {
        let turn = step(&client, &message).await;
        Ok(turn.map_or(Effect::Silent, |turn| Effect::Answered(Box::new(turn))))
    })
}

async fn step(client: &Client, message: &[u8]) -> Result<Turn, Rebuff> {
    client.login.as_ref().ok_or(Rebuff::OutOfTurn)?.step(client, message).await
}

impl Reply for Turn {
    fn queue(&self, out: &mut Outgoing, _: &Meter) -> Result<(), Unencodable> {
        out.push_bare(&self.bytes)
    }
}
