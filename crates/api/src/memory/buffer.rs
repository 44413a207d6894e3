//! Read buffers, and the pool that keeps some of them warm.
//!
//! A fresh large allocation costs a page fault for every 4 KiB, which is more than reading into it.

use std::sync::Arc;

use bytes::buf::{BufMut, Limit};
use parking_lot::Mutex;

use super::{Account, Charge, SMALL_BYTES, huge};

/// The most that one thread's pool owns, lent or idle.
const MAX_POOL_BYTES: usize = 32 * 1024 * 1024;
/// Pools are filled on a client's word, so they may take only one in so many bytes of the budget.
const POOL_SHARE: usize = 4;
/// A buffer up to this size is lent for any read, since the request may turn out to need it.
const ALL_PURPOSE_BYTES: usize = 2 * 1024 * 1024;

/// One network thread's reusable buffers.
pub(crate) struct Pool {
    limit: usize,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    /// The most recently used last.
    idle: Vec<Vec<u8>>,
    idle_bytes: usize,
    lent_bytes: usize,
}

/// Bytes from a socket. Dropping it returns its memory to the budget and the pool.
#[derive(Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    charge: Option<Charge>,
    lender: Option<Arc<Pool>>,
}

impl Pool {
    /// A pool for a thread with this share of the budget.
    pub fn within(budget: usize) -> Arc<Self> {
        Arc::new(Self { limit: (budget / POOL_SHARE).min(MAX_POOL_BYTES), stock: Mutex::default() })
    }

    /// An empty buffer for at least `size` bytes, if the pool and the budget can spare one.
    pub fn lend(self: &Arc<Self>, size: usize, account: &Arc<Account>) -> Option<Buffer> {
        let bytes = self.stock.lock().take(size.next_power_of_two(), self.limit)?;
        let charge = account.draw_spare(bytes.capacity());
        let buffer = Buffer { bytes, charge, lender: Some(self.clone()) };
        buffer.charge.is_some().then_some(buffer)
    }
}

impl Stock {
    fn take(&mut self, size: usize, limit: usize) -> Option<Vec<u8>> {
        let suitable = size..=(2 * size).max(ALL_PURPOSE_BYTES);
        let bytes = match self.idle.iter().rposition(|idle| suitable.contains(&idle.capacity())) {
            Some(index) => self.remove(index),
            None => self.allocate(size, limit)?,
        };
        self.lent_bytes += bytes.capacity();
        Some(bytes)
    }

    fn allocate(&mut self, size: usize, limit: usize) -> Option<Vec<u8>> {
        let room = limit.checked_sub(self.lent_bytes + size)?;
        while self.idle_bytes > room {
            self.remove(0);
        }
        Some(huge::with_capacity(size))
    }

    fn remove(&mut self, index: usize) -> Vec<u8> {
        let bytes = self.idle.remove(index);
        self.idle_bytes -= bytes.capacity();
        bytes
    }

    fn put_back(&mut self, mut bytes: Vec<u8>) {
        bytes.clear();
        self.lent_bytes -= bytes.capacity();
        self.idle_bytes += bytes.capacity();
        self.idle.push(bytes);
    }
}

impl Buffer {
    /// A buffer of just these bytes, outside the pool.
    pub fn copy_of(bytes: &[u8], account: &Arc<Account>) -> Self {
        let charge = (bytes.len() > SMALL_BYTES).then(|| account.draw_now(bytes.len()));
        Self { bytes: bytes.to_vec(), charge, lender: None }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn is_charged(&self) -> bool {
        self.charge.is_some()
    }

    /// The room for appending, until the buffer is full or holds `end` bytes.
    pub fn room_until(&mut self, end: usize) -> Limit<&mut Vec<u8>> {
        let room = end.min(self.capacity()).saturating_sub(self.len());
        (&mut self.bytes).limit(room)
    }

    /// Appends bytes for which there is room.
    pub fn with(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// Makes room for `capacity` bytes outside the pool. `charge` pays for all of them.
    pub fn grow(&mut self, capacity: usize, charge: Option<Charge>) {
        if self.lender.is_some() {
            *self = Self { bytes: Vec::with_capacity(capacity), charge, lender: None }
                .with(&self.bytes);
        } else {
            self.bytes.reserve_exact(capacity - self.len());
            self.charge = charge;
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(pool) = &self.lender {
            pool.stock.lock().put_back(std::mem::take(&mut self.bytes));
        }
    }
}
