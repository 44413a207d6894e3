//! Bounds the connections of a site, in all and from one address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_CONNECTIONS: usize = 256;
/// So that one stranger cannot keep the health checks waiting.
const MAX_PER_ADDRESS: usize = 64;

pub(crate) struct Slots {
    free: Arc<Semaphore>,
    per_address: usize,
    held: Mutex<HashMap<IpAddr, usize>>,
}

pub(crate) struct Slot {
    slots: Arc<Slots>,
    holder: IpAddr,
    _permit: OwnedSemaphorePermit,
}

impl Slots {
    /// For a port that trusts whoever reaches it.
    pub fn first_come() -> Self {
        Self::new(usize::MAX)
    }

    pub fn rationed() -> Self {
        Self::new(MAX_PER_ADDRESS)
    }

    fn new(per_address: usize) -> Self {
        Self {
            free: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            per_address,
            held: Mutex::default(),
        }
    }

    /// Waits for a free slot. `None` if `holder` has its share already.
    pub async fn take(self: &Arc<Self>, holder: IpAddr) -> Option<Slot> {
        let permit = self.free.clone().acquire_owned().await.expect("it is never closed");
        let mut held = self.held.lock();
        let count = held.entry(holder).or_default();
        if *count >= self.per_address {
            return None;
        }
        *count += 1;
        Some(Slot { slots: self.clone(), holder, _permit: permit })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut held = self.slots.held.lock();
        if let Some(count @ 2..) = held.remove(&self.holder) {
            held.insert(self.holder, count - 1);
        }
    }
}
