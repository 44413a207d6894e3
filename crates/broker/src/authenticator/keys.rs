//! The issuer's signing keys, and when to load them again. Where they come from is the caller's.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use carril_security::sasl::{Cause, Denial, Identity, KeySet, Outage, TokenFault};
use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::latest::Latest;

/// However many tokens name unknown keys, the issuer is left alone this long after each load.
const REST: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(10);
const MAX_LOAD: Duration = Duration::from_secs(10);
/// How long a token waits for newer keys.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct SigningKeys {
    loaded: Latest<Loaded>,
    begun: AtomicU64,
    wanted: Notify,
}

#[derive(Default)]
struct Loaded {
    /// The number of the last load that has ended.
    serial: u64,
    /// From the last that succeeded.
    keys: Option<Arc<KeySet>>,
    failure: Option<String>,
}

impl SigningKeys {
    /// Calls `load` for the JWKS document now, every `period`, and when a token needs it. A failure
    /// keeps the old keys. `source` is for the log.
    pub async fn keep_fresh<F: Future<Output = Result<Vec<u8>, String>>>(
        &self,
        source: &str,
        period: Duration,
        load: impl Fn() -> F,
    ) -> Infallible {
        loop {
            // This load serves whoever has asked so far.
            _ = self.wanted.notified().now_or_never();
            let serial = self.begun.fetch_add(1, SeqCst) + 1;
            let late = || Err(format!("no answer within {} s", MAX_LOAD.as_secs()));
            let document = timeout(MAX_LOAD, load()).await.unwrap_or_else(|_| late());
            let keys = document.and_then(|bytes| KeySet::parse(&bytes).map_err(|e| e.to_string()));
            let pause = if keys.is_ok() { period } else { period.min(RETRY) };
            self.publish(source, serial, keys);
            sleep(REST.min(pause)).await;
            _ = timeout(pause.saturating_sub(REST), self.wanted.notified()).await;
        }
    }

    /// A token is called untrusted only by keys that were loaded after it came.
    pub(super) async fn check(
        &self,
        check: impl Fn(&KeySet) -> Result<Identity, TokenFault>,
    ) -> Result<Identity, Denial> {
        match self.loaded.get().keys.as_deref().map(&check) {
            Some(Ok(identity)) => return Ok(identity),
            Some(Err(fault)) if !fault.wants_keys() => return Err(Cause::from(fault).into()),
            _ => {}
        }
        let begun = self.begun.load(SeqCst);
        self.wanted.notify_one();
        _ = timeout(PATIENCE, self.loaded.wait_for(|loaded| loaded.serial > begun)).await;

        let loaded = self.loaded.get();
        let is_fresh = loaded.serial > begun && loaded.failure.is_none();
        let why = || loaded.failure.clone().unwrap_or_else(|| "the issuer is slow".to_owned());
        match check(loaded.keys.as_deref().ok_or_else(|| Outage::NoKeys(why()))?) {
            Err(fault) if fault.wants_keys() && !is_fresh => Err(Outage::StaleKeys(why()).into()),
            outcome => Ok(outcome.map_err(Cause::from)?),
        }
    }

    /// Only a change is logged.
    fn publish(&self, source: &str, serial: u64, outcome: Result<KeySet, String>) {
        let before = self.loaded.get();
        let (keys, failure) = match outcome {
            Ok(keys) => {
                if before.failure.is_some() || before.keys.as_deref() != Some(&keys) {
                    announce(source, &keys);
                }
                (Some(Arc::new(keys)), None)
            }
            Err(cause) => {
                if before.failure.as_ref() != Some(&cause) {
                    let effect = if before.keys.is_some() {
                        "the old keys stay"
                    } else {
                        "no token is taken"
                    };
                    tracing::warn!(source, %cause, "cannot load the JWKS; {effect}");
                }
                (before.keys.clone(), Some(cause))
            }
        };
        self.loaded.set(Loaded { serial, keys, failure });
    }
}

fn announce(source: &str, keys: &KeySet) {
    let skipped = keys.skipped().iter().take(10).cloned().collect::<Vec<_>>().join("; ");
    let skipped = Some(skipped).filter(|skipped| !skipped.is_empty());
    match keys.usable() {
        0 => tracing::warn!(source, skipped, "the JWKS has no usable key; no token is taken"),
        keys => tracing::info!(source, keys, skipped, "loaded the JWKS"),
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);
    const NONE: &str = r#"{"keys":[]}"#;
    const ONE: &str = r#"{"keys":[{"kty":"OKP","crv":"Ed25519","x":"AQ"}]}"#;

    /// The keys, and what their issuer answers. With `None` it hangs.
    fn start(answer: Option<&'static str>) -> (Arc<SigningKeys>, Arc<Mutex<Option<&'static str>>>) {
        let (keys, answer) = (Arc::<SigningKeys>::default(), Arc::new(Mutex::new(answer)));
        let (kept, given) = (keys.clone(), answer.clone());
        tokio::spawn(async move {
            let load = || async {
                let Some(answer) = *given.lock() else { return std::future::pending().await };
                Ok(answer.into())
            };
            kept.keep_fresh("test", HOUR, load).await
        });
        (keys, answer)
    }

    fn needing(count: usize) -> impl Fn(&KeySet) -> Result<Identity, TokenFault> {
        move |keys| match keys.usable() >= count {
            true => Ok(Identity::user("alice")),
            false => Err(TokenFault::NoMatchingKey),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_of_unknown_keys_costs_one_load_and_hides_no_new_key() {
        let (keys, answer) = start(Some(NONE));
        assert!(keys.check(needing(0)).await.is_ok());
        let flood = futures_util::future::join_all((0..100).map(|_| keys.check(needing(1)))).await;
        assert!(flood.iter().all(|outcome| matches!(outcome, Err(Denial::Refused(_)))));
        assert_eq!(keys.begun.load(SeqCst), 2);
        *answer.lock() = Some(ONE);
        assert!(keys.check(needing(1)).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_load_keeps_the_old_keys_and_condemns_no_token() {
        let (keys, answer) = start(Some(ONE));
        assert!(keys.check(needing(1)).await.is_ok());
        for broken in [Some("<html>"), None] {
            *answer.lock() = broken;
            let outcome = keys.check(needing(2)).await;
            assert!(matches!(outcome, Err(Denial::Unavailable(Outage::StaleKeys(_)))));
            assert!(keys.check(needing(1)).await.is_ok());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_timer_brings_the_first_keys_and_takes_them_away() {
        let (keys, answer) = start(Some("{}"));
        let outage = Outage::NoKeys("it has no list named keys".into());
        assert_eq!(keys.check(needing(0)).await, Err(outage.into()));
        for (document, wait, usable) in [(ONE, RETRY, 1), (NONE, HOUR, 0)] {
            *answer.lock() = Some(document);
            sleep(wait + REST).await;
            assert_eq!(keys.loaded.get().keys.as_ref().map(|keys| keys.usable()), Some(usable));
        }
    }
}
