//! SaslHandshake: choosing a mechanism.

use kafka_protocol::messages::{SaslHandshakeRequest, SaslHandshakeResponse};

use super::rebuffed;
use crate::access::Rule;
use crate::call::{Answer, Call, Handler};
use crate::login::{Framing, Login, Rebuff};

impl Handler for SaslHandshakeRequest {
    const NAME: &str = "SaslHandshake";
    const ACCESS: Rule<Self> = Rule::Open;

    async fn serve(self, call: Call) -> Answer<Self> {
        let framing = if call.version == 0 { Framing::Bare } else { Framing::Requests };
        let login = call.client.login.as_ref();
        let begun = match login {
            Some(login) => login.begin(&call.client, &self.mechanism, framing).await,
            None => Err(Rebuff::OutOfTurn),
        };
        let offering = login.filter(|_| !matches!(begun, Err(Rebuff::OutOfTurn)));
        let names =
            offering.into_iter().flat_map(Login::mechanisms).map(|it| it.to_string().into());
        let response = SaslHandshakeResponse::default().with_mechanisms(names.collect());
        match begun {
            Ok(()) => Answer::Now(response),
            Err(rebuff) => rebuffed(rebuff, |code, _| response.with_error_code(code)),
        }
    }

    fn codes(response: &SaslHandshakeResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}
