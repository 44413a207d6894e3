//! Charges for a request that has taken effect, and puts the client's pause into its reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use carril_metadata::access::QuotaKind;
use carril_security::quota::{Allowance, Pause};
use kafka_protocol::messages::{FetchRequest, ProduceRequest};
use kafka_protocol::protocol::{Encodable, Request};
use tokio::time::sleep;

use super::{LONGEST_NAP, Throttled};
use crate::call::{Answer, Call, Client, Handler};

const MAX_LOGGED_CHARS: usize = 100;

pub(crate) struct Pacer {
    client: Arc<Client>,
    version: i16,
}

impl Pacer {
    /// `None` for a call to which no quota applies.
    pub fn of(call: &Call) -> Option<Self> {
        let pacer = || Self { client: call.client.clone(), version: call.version };
        call.client.throttle.is_limited().then(pacer)
    }

    pub async fn pace<R: Handler>(self, answer: Answer<R>) -> Answer<R> {
        if R::KEY == FetchRequest::KEY
            && let Answer::Now(response) = &answer
        {
            let bytes = response.compute_size(self.version).unwrap_or(0);
            self.send(bytes, R::payloads(response).len()).await;
        }
        let Some(pause) = self.settle(R::KEY) else { return answer };
        let began = Instant::now();
        match answer {
            Answer::Now(response) => Answer::Now(self.stamp(response, pause, Duration::ZERO).await),
            Answer::Later(response) => Answer::Later(Box::pin(async move {
                let response = response.await;
                self.stamp(response, pause, began.elapsed()).await
            })),
            never @ Answer::Never(_) => never,
        }
    }

    /// Records wait for their turn, so consumers that share a quota are served in order, and each
    /// makes progress. A reply without any has no reason to wait.
    async fn send(&self, bytes: usize, payloads: usize) {
        let (throttle, kind, began) = (&self.client.throttle, QuotaKind::Fetch, Instant::now());
        if payloads == 0 {
            throttle.with(|tab, now| tab.allowance.spend(kind, bytes, now));
        } else if let Some(Some(mut turn)) =
            throttle.with(|tab, now| tab.allowance.book(kind, bytes, now))
            && self.wait(|allowance, now| allowance.wait_for(&mut turn, now)).await
        {
            self.client.shared.broker.quotas().count_hold(kind, began.elapsed());
        }
    }

    fn settle(&self, key: i16) -> Option<Duration> {
        let kinds: &[_] = match key {
            ProduceRequest::KEY => &[QuotaKind::Request, QuotaKind::Produce],
            FetchRequest::KEY => &[QuotaKind::Request, QuotaKind::Fetch],
            _ => &[QuotaKind::Request],
        };
        self.client.throttle.with(|tab, now| {
            tab.bill(now);
            let pause = tab.allowance.settle(kinds, now)?;
            if self.client.shared.broker.quotas().may_report(now) {
                self.report(pause, tab.allowance.client_id());
            }
            Some(pause.length)
        })?
    }

    /// Since KIP-219 a client is told at once and pauses by itself. An older one is made to wait.
    async fn stamp<T: Throttled>(&self, mut response: T, pause: Duration, spent: Duration) -> T {
        let left = pause.saturating_sub(spent);
        if self.version >= T::PAUSES_SINCE {
            response.set_throttle_time(left);
            return response;
        }
        let (began, end) = (Instant::now(), Instant::now() + left);
        let muted_for = |allowance: &mut Allowance, now| allowance.muted_for(now).min(end - now);
        tokio::select! {
            _ = self.wait(muted_for) => {}
            () = self.client.hurried() => {}
        }
        response.set_throttle_time(pause.min(spent + began.elapsed()));
        response
    }

    /// Sleeps until nothing is `left`, and tells whether it slept at all.
    async fn wait(&self, mut left: impl FnMut(&mut Allowance, Instant) -> Duration) -> bool {
        let mut has_slept = false;
        while let Some(wait) = self.client.throttle.with(|tab, now| left(&mut tab.allowance, now))
            && !wait.is_zero()
        {
            sleep(wait.min(LONGEST_NAP)).await;
            has_slept = true;
        }
        has_slept
    }

    fn report(&self, pause: Pause, client_id: &str) {
        let client_id: String = client_id.chars().take(MAX_LOGGED_CHARS).collect();
        tracing::info!(
            principal = %self.client.caller().principal,
            client_id,
            quota = pause.kind.name(),
            pause = ?pause.length,
            "throttling a client"
        );
    }
}
