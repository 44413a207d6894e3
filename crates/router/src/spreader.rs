//! Decides which keys of one source partition to spread, how wide, and when to send them home.
//!
//! It widens soon and narrows late, with a band between in which nothing changes. The rules say
//! what is spread, so a change that was not made is simply asked for again.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Census;

/// For each partition of a source.
pub const MAX_SPREAD_KEYS: usize = 32;
const HEATING: Duration = Duration::from_secs(3);
const COOLING: Duration = Duration::from_secs(60);
/// The least time between two changes of the rules.
const REST: Duration = Duration::from_secs(3);
/// How far above the hot rate a spread key's lanes must be for it to get more.
const TOLERANCE: f64 = 1.1;

/// What arrived in one stretch of time, and what held then.
#[derive(Debug)]
pub struct Window<'a> {
    pub span: Duration,
    pub census: &'a Census,
    pub hot_rate: u32,
    pub lanes: u16,
    /// The keys that are spread, by their hashes.
    pub widths: &'a BTreeMap<u64, u16>,
}

/// Follows at most [`MAX_SPREAD_KEYS`] keys: those that are spread, and the hottest others.
#[derive(Debug, Default)]
pub struct Spreader {
    keys: BTreeMap<u64, Trend>,
    rest: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
struct Trend {
    width: u16,
    rate: f64,
    /// Too much for its lanes.
    hot: Run,
    /// Half of them would do.
    slack: Run,
    /// Below half the hot rate.
    cool: Run,
}

/// The latest windows in a row of which something was true.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    span: Duration,
    records: f64,
    peak: f64,
}

impl Spreader {
    /// The keys that should change, each with its new width.
    pub fn observe(&mut self, window: &Window<'_>) -> Vec<(u64, u16)> {
        let follow = |(key, width): (u64, u16)| {
            let known = self.keys.get(&key).copied().unwrap_or_default();
            (key, known.after(width, window.census.records(key), window))
        };
        let spread = window.widths.iter().map(|(key, width)| (*key, *width));
        self.keys = spread.chain(window.newcomers().map(|key| (key, 1))).map(follow).collect();
        self.rest = self.rest.saturating_sub(window.span);
        let wanted = self.keys.iter().map(|(key, trend)| (*key, trend.wanted(window), trend.width));
        let due = wanted.filter(|(_, wanted, width)| wanted != width && self.rest.is_zero());
        let changes: Vec<_> = due.map(|(key, wanted, _)| (key, wanted)).collect();
        if !changes.is_empty() {
            self.rest = REST;
        }
        changes
    }

    /// The records a second of a key that it follows.
    pub fn rate(&self, key: u64) -> Option<f64> {
        self.keys.get(&key).map(|trend| trend.rate)
    }
}

impl Window<'_> {
    /// The hottest keys that are not spread, as far as there is room for them.
    fn newcomers(&self) -> impl Iterator<Item = u64> {
        let threshold = f64::from(self.hot_rate) * self.span.as_secs_f64();
        let unspread = self.census.sure().filter(|(key, _)| !self.widths.contains_key(key));
        let mut hot: Vec<_> = unspread.filter(|(_, records)| *records > threshold).collect();
        hot.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        hot.truncate(MAX_SPREAD_KEYS.saturating_sub(self.widths.len()));
        hot.into_iter().map(|(key, _)| key)
    }

    fn width_for(&self, rate: f64) -> u16 {
        ((rate / f64::from(self.hot_rate)).ceil() as u16).max(2).min(self.lanes)
    }
}

impl Trend {
    fn after(mut self, width: u16, records: f64, window: &Window<'_>) -> Self {
        if width != self.width {
            self = Self { width, cool: self.cool, ..Self::default() };
        }
        let (hot_rate, span) = (f64::from(window.hot_rate), window.span);
        let (rate, room) = (records / span.as_secs_f64(), hot_rate * f64::from(width));
        let limit = if width == 1 { room } else { room * TOLERANCE };
        let run =
            |run: Run, holds: bool| if holds { run.longer(span, rate) } else { Run::default() };
        let (hot, slack) = (run(self.hot, rate > limit), run(self.slack, rate < room / 2.0));
        Self { width, rate, hot, slack, cool: run(self.cool, rate < hot_rate / 2.0) }
    }

    fn wanted(&self, window: &Window<'_>) -> u16 {
        if self.hot.span >= HEATING {
            window.width_for(self.hot.records / self.hot.span.as_secs_f64())
        } else if self.cool.span >= COOLING {
            1
        } else if self.slack.span >= COOLING {
            window.width_for(self.slack.peak)
        } else {
            self.width
        }
    }
}

impl Run {
    fn longer(self, span: Duration, rate: f64) -> Self {
        let records = self.records + rate * span.as_secs_f64();
        Self { span: self.span + span, records, peak: self.peak.max(rate) }
    }
}
