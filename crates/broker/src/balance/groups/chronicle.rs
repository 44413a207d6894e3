//! Writes decisions about groups to the history, and reads them back. Nothing waits for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_controller::{Measure, Note};
use carril_metadata::{Decision, Image, Measurement, Subject, Verdict};
use carril_wire::Timestamp;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::Broker;

/// Writes that wait for the controller. Further ones are dropped.
const MAX_PENDING: usize = 256;
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_ATTEMPTS: usize = 5;
/// Long enough for a note whose answer was lost to show in the image.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// Advice and abstentions of all groups together: one in this time, after a burst.
const COMPLAINT_SPACING: Duration = Duration::from_secs(5);
const COMPLAINT_BURST: u32 = 20;

pub(super) struct Chronicle {
    broker: Arc<Broker>,
    pending: Arc<Semaphore>,
    complaints: Allowance,
}

/// Spaces out complaints. It holds the time at which a whole burst is allowed again.
#[derive(Default)]
struct Allowance(Timestamp);

impl Allowance {
    fn take(&mut self, now: Timestamp) -> bool {
        let is_allowed = self.0 - now < COMPLAINT_BURST * COMPLAINT_SPACING;
        if is_allowed {
            self.0 = self.0.max(now) + COMPLAINT_SPACING;
        }
        is_allowed
    }
}

/// What the history holds of one group.
#[derive(Default)]
pub(super) struct Past<'a> {
    /// The oldest first.
    pub moves: Vec<&'a Decision>,
    pub unmeasured: Vec<(u64, Timestamp)>,
}

pub(super) fn pasts(image: &Image) -> BTreeMap<&str, Past<'_>> {
    let mut pasts = BTreeMap::<_, Past>::new();
    for (id, decision) in image.history().iter() {
        let Subject::Group(group) = &decision.subject else { continue };
        let past = pasts.entry(group.as_str()).or_default();
        past.moves.extend((decision.verdict == Verdict::Move).then_some(decision));
        past.unmeasured.extend(decision.measured.is_none().then_some((id, decision.at)));
    }
    pasts
}

impl Chronicle {
    pub fn new(broker: Arc<Broker>) -> Self {
        let pending = Arc::new(Semaphore::new(MAX_PENDING));
        Self { broker, pending, complaints: Allowance::default() }
    }

    /// Notes advice or an abstention, unless there have been too many. Says whether it did.
    pub fn complain(&mut self, now: Timestamp, decision: &Decision) -> bool {
        let is_allowed = self.complaints.take(now);
        if is_allowed {
            self.note(decision);
        }
        is_allowed
    }

    pub fn note(&self, decision: &Decision) {
        let (broker, decision) = (self.broker.clone(), decision.clone().abridged());
        self.in_background(async move {
            for _ in 0..MAX_ATTEMPTS {
                let note = Note(Box::new(decision.clone()));
                if broker.forwarder.submit(note, PATIENCE).await.is_ok() {
                    return;
                }
                sleep(PAUSE_AFTER_FAILURE).await;
                if is_noted(&broker.image(), &decision) {
                    return;
                }
            }
            tracing::warn!(cause = decision.cause, "a decision is missing from the history");
        });
    }

    /// It is tried once: a decision that stays unmeasured comes up again.
    pub fn measure(&self, decision: u64, lag: f64) {
        let broker = self.broker.clone();
        let measurement = Measurement { at: broker.time_of_day(), value: lag.round().into() };
        self.in_background(async move {
            _ = broker.forwarder.submit(Measure { decision, measurement }, PATIENCE).await;
        });
    }

    fn in_background(&self, write: impl Future<Output = ()> + Send + 'static) {
        if let Ok(permit) = self.pending.clone().try_acquire_owned() {
            self.broker.tasks.on_control(async move {
                write.await;
                drop(permit);
            });
        }
    }
}

fn is_noted(image: &Image, decision: &Decision) -> bool {
    let mut known = image.history().iter();
    known.any(|(_, known)| known.at == decision.at && known.subject == decision.subject)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_of_troubled_groups_gets_a_burst_of_notes_and_then_a_trickle() {
        let mut allowance = Allowance::default();
        let mut taken = |now| (0..1000).filter(|_| allowance.take(Timestamp(now))).count();
        assert_eq!([taken(1_000_000), taken(1_010_000), taken(9_000_000)], [20, 2, 20]);
    }
}
