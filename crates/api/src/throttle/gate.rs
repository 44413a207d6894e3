//! Holds a connection's next request back until its quotas allow it.
//!
//! It goes by the frame's first bytes. The rest stays in the socket, so however many of a tenant's
//! requests wait, they take none of the memory that other clients need.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Context;
use std::time::{Duration, Instant};

use carril_metadata::access::QuotaKind;
use carril_security::quota::{Allowance, Ledger, Turn};
use tokio::time::{Sleep, sleep};

use super::head::Head;
use super::{LONGEST_NAP, Tab};
use crate::call::Client;
use crate::fault::Fault;

/// Clients give up on a reply after 30 s and send the request again on a new connection. If the old
/// one kept its place, the queue would only grow, and serve nobody who still listens.
const LONGEST_QUEUEING: Duration = Duration::from_secs(25);

pub(crate) struct Gate {
    client: Arc<Client>,
    ledger: Arc<Ledger>,
    stage: Stage,
    timer: Option<Pin<Box<Sleep>>>,
}

/// While there are quotas, each request goes from `Unseen` to `Admitted`.
enum Stage {
    /// The cluster has no quota, or the client is logging in.
    Unused,
    /// Too little of the request has arrived to tell.
    Unseen,
    /// The pause after the previous request is not over.
    Muted,
    Queued(QuotaKind, Turn, Instant),
    Admitted,
    /// The node is stopping, and holds nothing back.
    Lifted,
}

impl Gate {
    pub fn new(client: Arc<Client>) -> Self {
        let ledger = client.shared.broker.quotas().clone();
        Self { client, ledger, stage: Stage::Unused, timer: None }
    }

    /// Whether [`Self::review`] has anything to do.
    pub fn is_needed(&self) -> bool {
        match self.stage {
            Stage::Unused => self.ledger.edition() != 0,
            Stage::Admitted | Stage::Lifted => false,
            Stage::Unseen | Stage::Muted | Stage::Queued(..) => true,
        }
    }

    /// Whether the next request may start.
    pub fn admits(&self) -> bool {
        matches!(self.stage, Stage::Unused | Stage::Admitted | Stage::Lifted)
    }

    /// Whether a request is waiting here.
    pub fn is_holding(&self) -> bool {
        matches!(self.stage, Stage::Muted | Stage::Queued(..))
    }

    /// Whether no more than the next frame's head may be read.
    pub fn bars_body(&self) -> bool {
        self.is_holding() || !self.admits() && self.client.throttle.is_limited()
    }

    /// The admitted request has started.
    pub fn pass(&mut self) {
        if matches!(self.stage, Stage::Admitted) {
            self.stage = Stage::Unseen;
        }
    }

    /// Lets the next request by unseen.
    pub fn stand_aside(&mut self) {
        self.stage = Stage::Unused;
    }

    pub fn lift(&mut self) {
        self.stage = Stage::Lifted;
    }

    /// The connection has been given the thread.
    pub fn start_clock(&self) {
        if self.client.throttle.is_limited() {
            self.client.throttle.with(Tab::start_clock);
        }
    }

    pub fn stop_clock(&self) {
        if self.client.throttle.is_limited() {
            self.client.throttle.with(Tab::stop_clock);
        }
    }

    /// Moves the request that `next` begins as far on as it may go, and arranges to be woken.
    pub fn review(&mut self, cx: &mut Context, next: &[u8]) -> Result<(), Fault> {
        if self.ledger.edition() == 0 {
            self.client.throttle.is_limited.store(false, Relaxed);
            (self.stage, self.timer, *self.client.throttle.tab.lock()) =
                (Stage::Unused, None, None);
            return Ok(());
        }
        let Some(head) = Head::parse(next) else {
            // Until its first request tells, a quota may well apply.
            if matches!(std::mem::replace(&mut self.stage, Stage::Unseen), Stage::Unused) {
                self.client.throttle.is_limited.store(true, Relaxed);
            }
            return Ok(());
        };
        while let Some(wait) = self.advance(&head)? {
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(wait)));
            timer.as_mut().reset(tokio::time::Instant::now() + wait.min(LONGEST_NAP));
            if timer.as_mut().poll(cx).is_pending() {
                break;
            }
        }
        Ok(())
    }

    /// How long the request must still wait, unless it is admitted.
    fn advance(&mut self, head: &Head) -> Result<Option<Duration>, Fault> {
        let (throttle, now) = (&self.client.throttle, Instant::now());
        let mut tab = throttle.tab.lock();
        let tab = tab.get_or_insert_with(|| {
            let user = self.client.caller().principal.clone();
            Tab::new(Allowance::new(self.ledger.clone(), user, &head.client_id, now))
        });
        let wait = self.stage.advance(tab, head, &self.ledger, now);
        throttle.is_limited.store(tab.allowance.is_limited(), Relaxed);
        tab.running_since.take_if(|_| !tab.allowance.is_limited());
        tab.start_clock(now);
        match self.stage {
            Stage::Queued(kind, _, since)
                if head.awaits_reply && now - since >= LONGEST_QUEUEING =>
            {
                self.stage = Stage::Unseen;
                Err(Fault::OverQuota { quota: kind.name(), waited: LONGEST_QUEUEING })
            }
            _ => Ok(wait),
        }
    }
}

impl Stage {
    fn advance(
        &mut self,
        tab: &mut Tab,
        head: &Head,
        ledger: &Ledger,
        now: Instant,
    ) -> Option<Duration> {
        loop {
            let wait = match self {
                Self::Unused | Self::Unseen => Duration::ZERO,
                Self::Muted => tab.allowance.muted_for(now),
                Self::Queued(_, turn, _) => tab.allowance.wait_for(turn, now),
                Self::Admitted | Self::Lifted => return None,
            };
            if !wait.is_zero() {
                return Some(wait);
            }
            if let Self::Queued(kind, _, since) = *self
                && since < now
            {
                ledger.count_hold(kind, now - since);
            }
            *self = self.next(tab, head, now);
        }
    }

    fn next(&self, tab: &mut Tab, head: &Head, now: Instant) -> Self {
        let queue = |tab: &mut Tab, kind, bytes| {
            tab.allowance.book(kind, bytes, now).map(|turn| Self::Queued(kind, turn, now))
        };
        let for_bytes = |tab: &mut Tab| queue(tab, QuotaKind::Produce, head.produced?);
        let queued = match self {
            Self::Unused | Self::Unseen => {
                // A request that never reached a handler has had no bill.
                if !tab.is_billed {
                    tab.bill(now);
                }
                tab.is_billed = false;
                Some(Self::Muted)
            }
            Self::Muted => {
                tab.allowance.set_client_id(&head.client_id, now);
                queue(tab, QuotaKind::Request, 0).or_else(|| for_bytes(tab))
            }
            Self::Queued(QuotaKind::Request, ..) => for_bytes(tab),
            Self::Queued(..) | Self::Admitted | Self::Lifted => None,
        };
        queued.unwrap_or(Self::Admitted)
    }
}
