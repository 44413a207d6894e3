//! How long bulk work rests after each piece, so that all of it together keeps to its share.

use std::time::{Duration, Instant};

/// Live traffic is measured over this long.
const WINDOW: Duration = Duration::from_millis(250);
/// The mean over a longer span says little about the present.
const LONGEST_WINDOW: Duration = Duration::from_secs(1);
/// What a live byte adds to the share. It is several times the cost of copying or compacting one, so
/// bulk work gains on producers however fast they write.
const SECONDS_PER_LIVE_BYTE: f64 = 4e-9;
/// A longer piece counts as this much, so that no rest comes near a timeout.
const LONGEST_PIECE: Duration = Duration::from_millis(2);

pub(crate) struct Budget {
    /// In cores.
    share: Option<f64>,
    /// When the window began, and the count of live bytes then.
    window: Option<(Instant, u64)>,
    /// In bytes a second, over the last whole window.
    live_rate: f64,
    /// When all that has been booked is paid for.
    paid_at: Option<Instant>,
}

impl Budget {
    pub const UNLIMITED: Self = Self { share: None, window: None, live_rate: 0.0, paid_at: None };

    pub fn set_share(&mut self, cores: Option<f64>) {
        if self.share != cores {
            (self.share, self.paid_at) = (cores, None);
        }
    }

    /// The rest after `worked` of CPU time, or `None` while bulk work runs freely. `live_bytes` is a
    /// running total.
    pub fn book(&mut self, now: Instant, worked: Duration, live_bytes: u64) -> Option<Duration> {
        self.measure(now, live_bytes);
        let share = self.share.filter(|_| self.live_rate > 0.0)?;
        let worked = worked.min(LONGEST_PIECE);
        // Time that went unused is not saved up: it would come back as a burst.
        let from = self.paid_at.map_or(now - worked, |paid_at| paid_at.max(now - worked));
        let paid_at = from + worked.div_f64(share + self.live_rate * SECONDS_PER_LIVE_BYTE);
        Some(self.paid_at.insert(paid_at).saturating_duration_since(now))
    }

    fn measure(&mut self, now: Instant, live_bytes: u64) {
        let (span, bytes) = match self.window {
            Some((began, _)) if now - began < WINDOW => return,
            Some((began, before)) => (now - began, live_bytes - before),
            None => (Duration::MAX, live_bytes),
        };
        let bytes = if span <= LONGEST_WINDOW { bytes } else { bytes.min(1) };
        self.live_rate = bytes as f64 / span.as_secs_f64();
        self.window = Some((now, live_bytes));
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const SPAN: Duration = Duration::from_secs(10);

    fn with_share(cores: f64) -> Budget {
        Budget { share: Some(cores), ..Budget::UNLIMITED }
    }

    /// How many cores so many threads use in all, each with a core to itself and always with work.
    fn cores_used(mut budget: Budget, threads: usize, live_rate: f64, rng: &mut Rng) -> f64 {
        let start = Instant::now();
        let mut piece_from = |begin: Instant| {
            let worked = Duration::from_micros(rng.u64(50..1000));
            (begin + worked, worked)
        };
        let mut pieces: Vec<_> = (0..threads).map(|_| piece_from(start)).collect();
        let mut total = Duration::ZERO;
        while let Some(piece) = pieces.iter_mut().filter(|(end, _)| *end < start + SPAN).min() {
            let (now, worked) = *piece;
            let live_bytes = ((now - start).as_secs_f64() * live_rate).ceil() as u64;
            *piece = piece_from(now + budget.book(now, worked, live_bytes).unwrap_or_default());
            total += worked;
        }
        total.div_duration_f64(SPAN)
    }

    #[test]
    fn any_number_of_threads_beside_live_traffic_use_the_share_between_them() {
        for seed in 0..30 {
            let mut rng = Rng::with_seed(seed);
            let (share, threads) = (0.02 + rng.f64() * 0.8, rng.usize(1..10));
            let used = cores_used(with_share(share), threads, 1000.0, &mut rng);
            assert!((used / share - 1.0).abs() < 0.06, "seed {seed}: {used} of {share}");
        }
    }

    #[test]
    fn nothing_rests_without_live_traffic_or_without_a_limit() {
        let rng = &mut Rng::with_seed(1);
        assert!(cores_used(with_share(0.1), 3, 0.0, rng) > 2.99);
        assert!(cores_used(Budget::UNLIMITED, 3, 1000.0, rng) > 2.99);
    }

    #[test]
    fn bulk_work_at_a_second_for_a_gigabyte_outruns_any_producer() {
        for live_rate in [1e7, 1e8, 1e9] {
            let used = cores_used(with_share(0.01), 8, live_rate, &mut Rng::with_seed(1));
            assert!(used * 1e9 > 3.0 * live_rate, "{used} cores at {live_rate}");
        }
    }

    #[test]
    fn rests_end_after_a_quiet_window_and_return_with_the_traffic() {
        let (mut budget, start) = (with_share(0.25), Instant::now());
        let mut rest = |windows, live_bytes| {
            let rest = budget.book(start + WINDOW * windows, Duration::from_millis(1), live_bytes);
            rest.map(|rest| (rest.as_secs_f64() * 1e3).round())
        };
        assert_eq!([rest(0, 5), rest(1, 5), rest(2, 6)], [Some(3.0), None, Some(3.0)]);
    }

    #[test]
    fn a_flood_before_a_long_pause_earns_nothing() {
        let (mut budget, start) = (with_share(0.25), Instant::now());
        let piece = Duration::from_millis(1);
        budget.book(start, piece, 0);
        let rest = budget.book(start + 2 * LONGEST_WINDOW, piece, 1 << 40);
        assert!(rest.is_some_and(|rest| rest > 2 * piece), "{rest:?}");
    }

    #[test]
    fn neither_a_long_piece_nor_an_earlier_share_makes_a_long_rest() {
        let (mut budget, now) = (with_share(0.01), Instant::now());
        let (long, cpu) = (Duration::from_millis(200), Duration::from_secs(1));
        assert!(budget.book(now, cpu, 1).is_some_and(|rest| long / 2 < rest && rest < long));
        budget.set_share(Some(0.5));
        assert!(budget.book(now, cpu, 1).is_some_and(|rest| rest <= LONGEST_PIECE));
    }
}
