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
    /// When the allowance for complaints will be full again.
    replenished_at: Timestamp,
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
        Self {
            broker,
            pending: Arc::new(Semaphore::new(MAX_PENDING)),
            replenished_at: Timestamp(0),
        }
    }

    /// Notes advice or an abstention, unless there have been too many. Says whether it did.
    pub fn complain(&mut self, now: Timestamp, decision: &Decision) -> bool {
        let is_allowed = self.replenished_at - now < COMPLAINT_BURST * COMPLAINT_SPACING;
        if is_allowed {
            self.replenished_at = self.replenished_at.max(now) + COMPLAINT_SPACING;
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
