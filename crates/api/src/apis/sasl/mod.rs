//! The APIs by which a client says who it is. [`crate::login`] keeps their order.

mod sasl_authenticate;
mod sasl_handshake;

use carril_wire::ErrorCode;

use crate::call::{Answer, Handler};
use crate::login::Rebuff;
pub(crate) use sasl_authenticate::serve_bare;

/// Answers with the code and the message that a rebuff has, if it has any.
fn rebuffed<R: Handler>(
    rebuff: Rebuff,
    respond: impl FnOnce(i16, String) -> R::Response,
) -> Answer<R> {
    let (code, message) = match rebuff {
        Rebuff::OutOfTurn => (
            ErrorCode::IllegalSaslState,
            format!("{} is not valid in this connection's SASL state", R::NAME),
        ),
        Rebuff::UnsupportedMechanism => (ErrorCode::UnsupportedSaslMechanism, String::new()),
        Rebuff::Refused(message) => (ErrorCode::SaslAuthenticationFailed, message),
        Rebuff::Unavailable => return Answer::Never(Ok(())),
    };
    Answer::Now(respond(code.code(), message))
}
