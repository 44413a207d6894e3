//! Logs the changes that the controller has no part in, even if the caller hangs up or times out.

use carril_broker::audit;
use carril_wire::{ErrorCode, Refusal};

use crate::call::Call;

/// Runs a change to its end, and logs it in the words `asked`.
pub(super) async fn witnessed(
    call: &Call,
    asked: String,
    change: impl Future<Output = Result<(), Refusal>> + Send + 'static,
) -> Result<(), Refusal> {
    witnessed_as(call, asked.clone(), change, |()| vec![asked]).await
}

/// The same for a change whose success tells more exactly what was `done`.
pub(super) async fn witnessed_as<T: Send + 'static>(
    call: &Call,
    asked: String,
    change: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    done: impl FnOnce(&T) -> Vec<String> + Send + 'static,
) -> Result<T, Refusal> {
    let caller = call.caller().clone();
    let outcome = tokio::spawn(async move {
        let outcome = change.await;
        match &outcome {
            Ok(answer) => done(answer).iter().for_each(|deed| audit::changed(&caller, deed)),
            Err(refusal) if audit::leaves_doubt(refusal.code) => audit::attempted(&caller, asked),
            Err(_) => {}
        }
        outcome
    });
    outcome.await.unwrap_or_else(|_| Err(ErrorCode::UnknownServerError.into()))
}
