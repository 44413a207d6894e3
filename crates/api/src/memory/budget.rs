//! Shares `queued.max.request.bytes` among connections.
//!
//! Half-read requests could spend it all and then wait for each other. So one connection at a time,
//! in the order of asking, may overdraw until it holds nothing again. That line moves slowly when
//! it is full of stalled giants, so part of the budget is kept for requests of ordinary size.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// A request up to this size may use all of the budget.
const ORDINARY_BYTES: usize = 2 * 1024 * 1024;
/// Larger ones leave one in so many bytes alone.
const RESERVED_SHARE: usize = 4;

pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
    waiters: AtomicUsize,
    freed: Notify,
    overdraft: Arc<Semaphore>,
}

/// What one connection has drawn.
pub(crate) struct Account {
    budget: Arc<Budget>,
    held: AtomicUsize,
    is_waiting: AtomicBool,
    overdraft: Mutex<Option<OwnedSemaphorePermit>>,
}

/// Drawn bytes, which return when it is dropped.
pub(crate) struct Charge {
    account: Arc<Account>,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        let (used, waiters, freed) = Default::default();
        Self { limit, used, waiters, freed, overdraft: Arc::new(Semaphore::new(1)) }
    }

    pub fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    /// Whether any connection waits for memory.
    pub fn is_short(&self) -> bool {
        self.waiters.load(SeqCst) > 0
    }

    /// Takes `bytes` towards something that will need `total`.
    fn take(&self, bytes: usize, total: usize) -> bool {
        let reserved = if total > ORDINARY_BYTES { self.limit / RESERVED_SHARE } else { 0 };
        let limit = self.limit - reserved;
        let within_limit = |used: usize| Some(used + bytes).filter(|used| *used <= limit);
        self.used.fetch_update(SeqCst, SeqCst, within_limit).is_ok()
    }
}

impl Account {
    pub fn new(budget: Arc<Budget>) -> Arc<Self> {
        let (held, is_waiting, overdraft) = Default::default();
        Arc::new(Self { budget, held, is_waiting, overdraft })
    }

    pub fn holds_memory(&self) -> bool {
        self.held.load(SeqCst) > 0
    }

    pub fn is_waiting(&self) -> bool {
        self.is_waiting.load(SeqCst)
    }

    /// An overdrawn connection has to finish its request before it begins another.
    pub fn is_overdrawn(&self) -> bool {
        self.overdraft.lock().is_some()
    }

    /// Draws memory that is nice to have, if nobody needs it.
    pub fn draw_spare(self: &Arc<Self>, bytes: usize) -> Option<Charge> {
        let is_spare =
            !self.budget.is_short() && !self.is_overdrawn() && self.budget.take(bytes, bytes);
        is_spare.then(|| self.charge(bytes))
    }

    /// Accounts for bytes that are there already.
    pub fn draw_now(self: &Arc<Self>, bytes: usize) -> Charge {
        self.budget.used.fetch_add(bytes, SeqCst);
        self.charge(bytes)
    }

    /// Waits for the bytes, of a request that needs `total`, or for the turn to overdraw.
    pub async fn draw(self: Arc<Self>, bytes: usize, total: usize) -> Charge {
        if self.is_overdrawn() {
            return self.draw_now(bytes);
        }
        if self.budget.take(bytes, total) {
            self.charge(bytes)
        } else {
            self.queue_for(bytes, total).await
        }
    }

    async fn queue_for(self: &Arc<Self>, bytes: usize, total: usize) -> Charge {
        let _waiting = Waiting::new(self);
        let mut turn = pin!(self.budget.overdraft.clone().acquire_owned());
        loop {
            let freed = self.budget.freed.notified();
            if self.budget.take(bytes, total) {
                return self.charge(bytes);
            }
            tokio::select! {
                biased;
                permit = &mut turn => {
                    let charge = self.draw_now(bytes);
                    *self.overdraft.lock() = permit.ok();
                    return charge;
                }
                () = freed => {}
            }
        }
    }

    fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        self.held.fetch_add(bytes, SeqCst);
        Charge { account: self.clone(), bytes }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let Account { budget, held, overdraft, .. } = &*self.account;
        budget.used.fetch_sub(self.bytes, SeqCst);
        if held.fetch_sub(self.bytes, SeqCst) == self.bytes {
            *overdraft.lock() = None;
        }
        if budget.is_short() {
            budget.freed.notify_waiters();
        }
    }
}

struct Waiting<'a>(&'a Account);

impl<'a> Waiting<'a> {
    fn new(account: &'a Account) -> Self {
        account.is_waiting.store(true, SeqCst);
        account.budget.waiters.fetch_add(1, SeqCst);
        Self(account)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.is_waiting.store(false, SeqCst);
        self.0.budget.waiters.fetch_sub(1, SeqCst);
    }
}
