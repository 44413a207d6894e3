//! Keeps clients from flooding the log, and one kind of fault from hiding the others.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::fault::Fault;

/// How many lines of a kind may come at once.
const BURST: u32 = 100;
/// After that, one in so long.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Complaints(Mutex<HashMap<Discriminant<Fault>, Ration>>);

struct Ration {
    /// When the lines so far would have ended, had they come an interval apart.
    paid_until: Instant,
    left_out: u64,
}

impl Complaints {
    /// If this fault is to be logged, how many of its kind were left out since the last.
    pub fn allow(&self, fault: &Fault, now: Instant) -> Option<u64> {
        let mut rations = self.0.lock();
        let ration =
            rations.entry(discriminant(fault)).or_insert(Ration { paid_until: now, left_out: 0 });
        let paid_until = ration.paid_until.max(now) + INTERVAL;
        if paid_until > now + INTERVAL * BURST {
            ration.left_out += 1;
            return None;
        }
        ration.paid_until = paid_until;
        Some(std::mem::take(&mut ration.left_out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_a_trickle_that_counts_the_rest() {
        let (complaints, now) = (Complaints::default(), Instant::now());
        let logged = (0..BURST + 7).filter_map(|_| complaints.allow(&Fault::Http, now)).count();
        assert_eq!(logged, BURST as usize);
        assert_eq!(complaints.allow(&Fault::Tls, now), Some(0));
        assert_eq!(complaints.allow(&Fault::Http, now + INTERVAL), Some(7));
        assert_eq!(complaints.allow(&Fault::Http, now + INTERVAL), None);
    }
}
