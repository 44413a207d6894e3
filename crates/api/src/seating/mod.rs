//! Holds connections to `max.connections` and `max.connections.per.ip`.
//!
//! A connection that has yet to authenticate is a stranger. When all seats are taken, a newcomer
//! displaces the oldest stranger of the address that has the most, so strangers lock nobody out.

mod chart;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use carril_metadata::settings::Settings;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use chart::Chart;

#[derive(Default)]
pub(crate) struct Seating {
    pub refused: AtomicU64,
    pub refused_by_address: AtomicU64,
    pub displaced: AtomicU64,
    descriptors: usize,
    chart: Mutex<Chart>,
    vacated: Notify,
}

/// One connection's place.
pub(crate) struct Seat {
    pub number: usize,
    /// Resolves when the door closes, or a stranger is displaced.
    pub dismissal: oneshot::Receiver<()>,
    is_stranger: bool,
    host: IpAddr,
    seating: Arc<Seating>,
}

enum Offer {
    Seat(usize, oneshot::Receiver<()>),
    /// The seat of this stranger, once it has left.
    After(usize, IpAddr),
    AddressFull,
    Full,
}

impl Seating {
    pub fn new(descriptors: usize) -> Self {
        Self { descriptors, ..Self::default() }
    }

    pub async fn seat(self: &Arc<Self>, host: IpAddr, settings: &Settings) -> Option<Seat> {
        let limit = settings.max_connections.min(self.descriptors);
        let own_limit = settings.max_connections_per_ip_overrides.get(&host);
        let own_limit = *own_limit.unwrap_or(&settings.max_connections_per_ip);
        loop {
            match self.offer(host, own_limit, limit) {
                Offer::Seat(number, dismissal) => {
                    let seating = self.clone();
                    return Some(Seat { number, dismissal, is_stranger: false, host, seating });
                }
                Offer::After(number, peer) => {
                    if let Some(displaced) = count(&self.displaced) {
                        tracing::warn!(%peer, displaced, "closing connections that have not authenticated, to make room: max.connections and the limit on open files allow {limit}");
                    }
                    self.until(|chart| !chart.is_taken(number)).await;
                }
                Offer::AddressFull => {
                    let refused = count(&self.refused_by_address)?;
                    tracing::warn!(peer = %host, refused, "refusing connections: max.connections.per.ip allows {own_limit} from this address");
                    return None;
                }
                Offer::Full => {
                    let refused = count(&self.refused)?;
                    tracing::warn!(peer = %host, refused, "refusing connections: max.connections and the limit on open files allow {limit}");
                    return None;
                }
            }
        }
    }

    pub fn taken(&self) -> usize {
        self.chart.lock().len()
    }

    pub fn dismiss_all(&self) {
        self.chart.lock().dismiss_all();
    }

    pub async fn emptied(&self) {
        self.until(|chart| chart.len() == 0).await;
    }

    fn offer(&self, host: IpAddr, own_limit: usize, limit: usize) -> Offer {
        let mut chart = self.chart.lock();
        if chart.taken_by(host) >= own_limit {
            Offer::AddressFull
        } else if chart.len() < limit {
            let (number, dismissal) = chart.take(host);
            Offer::Seat(number, dismissal)
        } else {
            chart.displace().map_or(Offer::Full, |(number, host)| Offer::After(number, host))
        }
    }

    async fn until(&self, holds: impl Fn(&Chart) -> bool) {
        loop {
            let vacated = self.vacated.notified();
            if holds(&self.chart.lock()) {
                return;
            }
            vacated.await;
        }
    }
}

impl Seat {
    pub fn is_stranger(&self) -> bool {
        self.is_stranger
    }

    pub fn mark_stranger(&mut self) {
        self.is_stranger = true;
        self.seating.chart.lock().mark_stranger(self.number, self.host);
    }

    pub fn mark_known(&mut self) {
        if std::mem::take(&mut self.is_stranger) {
            self.seating.chart.lock().mark_known(self.number, self.host);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seating.chart.lock().leave(self.number, self.host);
        self.seating.vacated.notify_waiters();
    }
}

/// Adds one, and gives the sum if it is worth a line in the log.
fn count(counter: &AtomicU64) -> Option<u64> {
    Some(counter.fetch_add(1, Relaxed) + 1).filter(|sum| sum.is_power_of_two())
}
