//! Takes the place of the `base2histogram` crate, for openraft's internal statistics.
//!
//! That crate builds lookup tables for sixteen precisions on first use, which cost every node 25 MiB
//! and most of its start-up time, and openraft cannot be told not to use it. Carril reads none of
//! those statistics. Drop the patch in the root manifest once the tables are built on demand.

use std::fmt;
use std::marker::PhantomData;

/// Counts values by their number of significant bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram<T = ()> {
    counts: Vec<u64>,
    tag: PhantomData<T>,
}

/// Each percentile is rounded down to a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PercentileStats {
    pub samples: u64,
    pub p0_1: u64,
    pub p1: u64,
    pub p5: u64,
    pub p10: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p99_9: u64,
}

/// Named histograms, shown one to a line.
#[derive(Clone, Debug, Default)]
pub struct AsciiChart(Vec<(String, PercentileStats)>);

impl<T> Histogram<T> {
    pub fn new() -> Self {
        Self { counts: Vec::new(), tag: PhantomData }
    }

    pub fn record(&mut self, value: u64) {
        self.record_n(value, 1);
    }

    pub fn record_n(&mut self, value: u64, count: u64) {
        let bits = (u64::BITS - value.leading_zeros()) as usize;
        self.counts.resize(self.counts.len().max(bits + 1), 0);
        self.counts[bits] += count;
    }

    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn percentile_stats(&self) -> PercentileStats {
        let [p0_1, p1, p5, p10, p50, p90, p99, p99_9] =
            [1, 10, 50, 100, 500, 900, 990, 999].map(|permille| self.at(permille));
        PercentileStats { samples: self.total(), p0_1, p1, p5, p10, p50, p90, p99, p99_9 }
    }

    fn at(&self, permille: u64) -> u64 {
        let (rank, mut seen) = ((self.total() * permille).div_ceil(1000), 0);
        let bits = self.counts.iter().position(|count| {
            seen += count;
            seen >= rank
        });
        bits.and_then(|bits| bits.checked_sub(1)).map_or(0, |shift| 1 << shift)
    }
}

impl AsciiChart {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn add(mut self, name: &str, histogram: Histogram) -> Self {
        self.0.push((name.to_owned(), histogram.percentile_stats()));
        self
    }

    pub fn detailed(&self) -> impl fmt::Display {
        fmt::from_fn(|f| self.0.iter().try_for_each(|(name, stats)| writeln!(f, "{name}: {stats}")))
    }
}

impl fmt::Display for PercentileStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} samples, median {}, p99 {}", self.samples, self.p50, self.p99)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_rounded_down_to_a_power_of_two() {
        let mut histogram = Histogram::<()>::new();
        assert_eq!(histogram.percentile_stats().p50, 0);
        histogram.record(0);
        histogram.record_n(100, 98);
        histogram.record(u64::MAX);
        let stats = histogram.percentile_stats();
        assert_eq!((stats.samples, stats.p1, stats.p50, stats.p99_9), (100, 0, 64, 1 << 63));
    }
}
