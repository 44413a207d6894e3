//! Keeps strangers from flooding the log, and one's flood from hiding why another fails.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::IpAddr;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How many lines of a kind may come at once.
const BURST: u32 = 100;
/// After that, one in so long.
const INTERVAL: Duration = Duration::from_secs(1);
/// Beyond those, an address gets one line for each cause in this time.
const WINDOW: Duration = Duration::from_secs(10);
const MAX_NEWS: usize = 100;
const MAX_NEWS_PER_HOST: usize = 10;

/// Rations the lines of each kind `K` by themselves.
pub struct Complaints<K = ()>(Mutex<Books<K>>);

struct Books<K> {
    rations: HashMap<K, Ration>,
    /// The lines that have exceeded their rations in this window.
    news: Vec<(IpAddr, String)>,
    window_ends: Option<Instant>,
}

struct Ration {
    /// When the lines so far would have ended, had they come an interval apart.
    paid_until: Instant,
    left_out: u64,
}

impl<K: Eq + Hash> Complaints<K> {
    /// Calls `log` unless there have been too many lines. It gets the number of this kind that were
    /// left out since the last.
    pub fn make(&self, kind: K, host: IpAddr, cause: &str, log: impl FnOnce(Option<u64>)) {
        let left_out = self.0.lock().admit(kind, host, cause, Instant::now());
        if let Some(count) = left_out {
            log((count > 0).then_some(count));
        }
    }
}

impl<K> Default for Complaints<K> {
    fn default() -> Self {
        Self(Mutex::new(Books { rations: HashMap::new(), news: Vec::new(), window_ends: None }))
    }
}

impl<K: Eq + Hash> Books<K> {
    fn admit(&mut self, kind: K, host: IpAddr, cause: &str, now: Instant) -> Option<u64> {
        if self.window_ends.is_none_or(|end| end <= now) {
            self.window_ends = Some(now + WINDOW);
            self.news.clear();
        }
        let ration = self.rations.entry(kind).or_insert(Ration { paid_until: now, left_out: 0 });
        let paid_until = ration.paid_until.max(now) + INTERVAL;
        if paid_until <= now + INTERVAL * BURST {
            ration.paid_until = paid_until;
        } else if is_news(&self.news, host, cause) {
            self.news.push((host, cause.to_owned()));
        } else {
            ration.left_out += 1;
            return None;
        }
        Some(std::mem::take(&mut ration.left_out))
    }
}

fn is_news(news: &[(IpAddr, String)], host: IpAddr, cause: &str) -> bool {
    let own = || news.iter().filter(|(from, _)| *from == host);
    news.len() < MAX_NEWS
        && own().count() < MAX_NEWS_PER_HOST
        && own().all(|(_, told)| told != cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(number: u32) -> IpAddr {
        IpAddr::V4(number.into())
    }

    fn books() -> (Books<&'static str>, Instant) {
        (Complaints::default().0.into_inner(), Instant::now())
    }

    #[test]
    fn a_flood_is_cut_to_a_trickle_that_counts_the_rest() {
        let (mut books, now) = books();
        let logged = (0..BURST + 8).filter_map(|_| books.admit("login", host(1), "wrong", now));
        assert_eq!(logged.count(), BURST as usize + 1);
        assert_eq!(books.admit("tls", host(1), "wrong", now), Some(0));
        assert_eq!(books.admit("login", host(1), "wrong", now + INTERVAL), Some(7));
        assert_eq!(books.admit("login", host(1), "wrong", now + INTERVAL), None);
    }

    #[test]
    fn a_flood_hides_neither_another_cause_nor_another_address() {
        let (mut books, now) = books();
        (0..1000).for_each(|_| _ = books.admit("login", host(1), "wrong", now));
        assert!(books.admit("login", host(1), "expired", now).is_some());
        (0..1000).for_each(|n| _ = books.admit("login", host(1), &format!("unknown {n}"), now));
        assert!(books.admit("login", host(2), "wrong", now).is_some());
    }

    #[test]
    fn many_addresses_cannot_flood_the_log() {
        let (mut books, now) = books();
        let logged = (0..1000).filter_map(|n| books.admit("login", host(n), "wrong", now));
        assert_eq!(logged.count(), BURST as usize + MAX_NEWS);
    }
}
