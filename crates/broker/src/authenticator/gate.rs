//! Lets a few passwords be stretched at a time, off the network threads.
//!
//! Addresses take turns, so a flood from one delays the others by one job. The jobs share the
//! disk's pool of threads, of which they hold too few to keep a sync waiting.

use std::net::IpAddr;
use std::sync::Arc;

use carril_disk::{Disk, blocking};
use carril_security::sasl::Outage;
use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore, SemaphorePermit};

/// Addresses share this many queues.
const QUEUES: usize = 61;
const MAX_WAITING_PER_QUEUE: usize = 256;

pub(super) struct Gate {
    disk: Arc<dyn Disk>,
    threads: Arc<Semaphore>,
    queues: Vec<Queue>,
    own: Queue,
}

struct Queue {
    places: Semaphore,
    head: Mutex<()>,
}

/// The right to run jobs. The next caller from the same address waits until it is dropped.
pub(super) struct Turn<'a> {
    disk: &'a dyn Disk,
    thread: Arc<OwnedSemaphorePermit>,
    _place: (MutexGuard<'a, ()>, SemaphorePermit<'a>),
}

impl Gate {
    pub fn new(disk: Arc<dyn Disk>, threads: usize) -> Self {
        let queue =
            || Queue { places: Semaphore::new(MAX_WAITING_PER_QUEUE), head: Mutex::new(()) };
        let queues = (0..QUEUES).map(|_| queue()).collect();
        Self { disk, threads: Arc::new(Semaphore::new(threads)), queues, own: queue() }
    }

    pub async fn enter(&self, from: IpAddr) -> Result<Turn<'_>, Outage> {
        self.wait_in(&self.queues[queue_of(from)]).await
    }

    /// For the node's own rare jobs, which no flood may shut out.
    pub async fn enter_as_node(&self) -> Result<Turn<'_>, Outage> {
        self.wait_in(&self.own).await
    }

    async fn wait_in<'a>(&'a self, queue: &'a Queue) -> Result<Turn<'a>, Outage> {
        let place = queue.places.try_acquire().map_err(|_| Outage::Busy)?;
        let head = queue.head.lock().await;
        let thread = self.threads.clone().acquire_owned().await.expect("it is never closed");
        Ok(Turn { disk: &*self.disk, thread: Arc::new(thread), _place: (head, place) })
    }
}

impl Turn<'_> {
    /// The job keeps its thread's permit, so a client that hangs up frees nothing early.
    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let thread = self.thread.clone();
        blocking(self.disk, move || (job(), drop(thread)).0).await
    }
}

/// An IPv6 host has a whole /64 to choose from.
fn queue_of(address: IpAddr) -> usize {
    let network = match address.to_canonical() {
        IpAddr::V4(address) => u64::from(address.to_bits()),
        IpAddr::V6(address) => (address.to_bits() >> 64) as u64,
    };
    (network % QUEUES as u64) as usize
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const FLOOD: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(127, 0, 0, 1));
    const OTHER: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(127, 0, 0, 2));

    fn gate() -> Gate {
        Gate::new(Arc::new(carril_disk::OsDisk::new(tokio::runtime::Handle::current())), 1)
    }

    #[tokio::test]
    async fn a_flood_is_bounded_and_delays_another_address_by_one_turn() {
        let gate = gate();
        let first = gate.enter(FLOOD).await.unwrap();
        let mut flood: Vec<_> =
            (1..MAX_WAITING_PER_QUEUE).map(|_| Box::pin(gate.enter(FLOOD))).collect();
        assert!(flood.iter_mut().all(|waiting| waiting.now_or_never().is_none()));
        assert!(matches!(gate.enter(FLOOD).await, Err(Outage::Busy)));
        assert!(gate.enter_as_node().now_or_never().is_none(), "it waits, and is not refused");

        let mut other = Box::pin(gate.enter(OTHER));
        assert!((&mut other).now_or_never().is_none());
        drop(first);
        assert!((&mut flood[0]).now_or_never().is_none());
        assert!(other.await.is_ok());
    }

    #[tokio::test]
    async fn a_job_whose_caller_has_left_still_holds_its_thread() {
        let (gate, (finish, finished)) = (gate(), std::sync::mpsc::channel::<()>());
        let turn = gate.enter(FLOOD).await.unwrap();
        assert!(turn.run(move || finished.recv()).now_or_never().is_none());
        drop(turn);
        assert!(gate.enter(OTHER).now_or_never().is_none());
        drop(finish);
        assert!(gate.enter(OTHER).await.is_ok());
    }
}
