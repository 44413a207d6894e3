//! One connection's standing with its quotas.

use std::sync::Arc;
use std::time::{Duration, Instant};

use carril_metadata::access::QuotaKind;

use super::bucket::{Bucket, Turn};
use super::ledger::Ledger;
use crate::Principal;

/// A fetch takes at most one in so many parts of a burst, so that consumers take turns often.
const FETCHES_PER_BURST: f64 = 4.0;
/// One percent of the shortest window.
const TIME_STEP: Duration = Duration::from_millis(10);

/// Every method first catches up with the ledger, so a change of quota reaches whatever waits.
pub struct Allowance {
    ledger: Arc<Ledger>,
    user: Principal,
    client_id: String,
    edition: u64,
    /// By kind of quota, here and below.
    shares: [Option<Share>; 3],
    /// The connection is muted until these have come.
    pauses: [Option<Turn>; 3],
}

pub(super) struct Share {
    pub bucket: Arc<Bucket>,
    pub burst: f64,
}

/// How long a client should send nothing, and for which quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub kind: QuotaKind,
    pub length: Duration,
}

impl Allowance {
    pub fn new(ledger: Arc<Ledger>, user: Principal, client_id: &str, now: Instant) -> Self {
        let (shares, edition) = ledger.shares(&user, client_id, now);
        let (client_id, pauses) = (client_id.to_owned(), Default::default());
        Self { ledger, user, client_id, edition, shares, pauses }
    }

    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    /// Each request names its own client id.
    pub fn set_client_id(&mut self, client_id: &str, now: Instant) {
        if client_id != self.client_id {
            client_id.clone_into(&mut self.client_id);
            self.look_up(now);
        }
    }

    /// Whether any quota applied at the last look.
    pub fn is_limited(&self) -> bool {
        self.shares.iter().any(Option::is_some)
    }

    /// Whether a quota of this kind applied at the last look.
    pub fn has(&self, kind: QuotaKind) -> bool {
        self.shares[kind as usize].is_some()
    }

    /// How many bytes of records one fetch should take, at most.
    pub fn fetch_room(&mut self, now: Instant) -> usize {
        let room = |share: &Share| (share.burst / FETCHES_PER_BURST) as usize;
        self.share(QuotaKind::Fetch, now).map_or(usize::MAX, room)
    }

    /// Queues for `bytes` of a quota. `None` if there is no such quota.
    pub fn book(&mut self, kind: QuotaKind, bytes: usize, now: Instant) -> Option<Turn> {
        Some(self.share(kind, now)?.bucket.book(bytes as f64, now))
    }

    /// How long until a turn comes. Once that is zero, it counts as taken.
    pub fn wait_for(&mut self, turn: &mut Turn, now: Instant) -> Duration {
        self.catch_up(now);
        wait_for(&self.shares, turn, now)
    }

    /// Charges for bytes that do not wait.
    pub fn spend(&mut self, kind: QuotaKind, bytes: usize, now: Instant) {
        if let Some(share) = self.share(kind, now) {
            share.bucket.spend(bytes as f64, now);
        }
    }

    /// Charges for one request's time, but no more than a burst for each [`TIME_STEP`]. That spares
    /// only quotas under 1%: however small they are, whoever set one can still get in to undo it.
    pub fn spend_time(&mut self, time: Duration, now: Instant) {
        if let Some(share) = self.share(QuotaKind::Request, now) {
            let most = share.burst * time.div_duration_f64(TIME_STEP).ceil();
            share.bucket.spend(time.as_secs_f64().min(most), now);
        }
    }

    /// Ends a request that drew on these quotas: the connection is muted until their present debts
    /// are paid.
    pub fn settle(&mut self, kinds: &[QuotaKind], now: Instant) -> Option<Pause> {
        let pauses = kinds.iter().filter_map(|&kind| {
            let mut turn = self.book(kind, 0, now)?;
            let length = turn.wait(now);
            self.pauses[kind as usize] = (!length.is_zero()).then_some(turn);
            (!length.is_zero()).then_some(Pause { kind, length })
        });
        let longest = pauses.max_by_key(|pause| pause.length)?;
        self.ledger.count_pause(longest.kind, longest.length);
        Some(longest)
    }

    /// How long until the connection's next request may queue.
    pub fn muted_for(&mut self, now: Instant) -> Duration {
        self.catch_up(now);
        let waits = self.pauses.iter_mut().filter_map(|pause| {
            let wait = wait_for(&self.shares, pause.as_mut()?, now);
            pause.take_if(|_| wait.is_zero());
            Some(wait)
        });
        waits.max().unwrap_or_default()
    }

    fn share(&mut self, kind: QuotaKind, now: Instant) -> Option<&Share> {
        self.catch_up(now);
        self.shares[kind as usize].as_ref()
    }

    fn catch_up(&mut self, now: Instant) {
        if self.edition != self.ledger.edition() {
            self.look_up(now);
        }
    }

    fn look_up(&mut self, now: Instant) {
        (self.shares, self.edition) = self.ledger.shares(&self.user, &self.client_id, now);
    }
}

/// A turn in a quota that no longer applies has come.
fn wait_for(shares: &[Option<Share>; 3], turn: &mut Turn, now: Instant) -> Duration {
    let applies = shares.iter().flatten().any(|share| turn.is_in(&share.bucket));
    if applies { turn.wait(now) } else { Duration::ZERO }
}
