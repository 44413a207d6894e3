//! Follows one member through a generation, and says whether it keeps up.
//!
//! Between commits the lag only seems to grow, so it is sampled at the instant of each commit.
//! The member is judged as a whole: a client may starve one partition while it works on another.

use std::time::Duration;

use carril_wire::{Offset, Timestamp};

use super::curve::{Curve, rate_between};
use super::observation::records_between;
use super::{Gauge, Member, Reading, Tuning};

/// A member that will catch up within this time is left to it.
const MAX_DRAIN: Duration = Duration::from_secs(300);
/// A member has stalled when records have waited this long, and longer than it takes to commit.
const STALL: Duration = Duration::from_secs(30);
/// The longest that a member may take to commit, until it has shown its own interval.
const MAX_FIRST_INTERVAL: Duration = Duration::from_secs(150);
/// A smaller step back is a client retrying a poll.
const JUMP_RECORDS: f64 = 1000.0;
/// A member at full stretch that goes this many times faster has skipped records.
const JUMP_FACTOR: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    KeepsUp,
    /// Records wait, and no recent commit says how it fares.
    Unknown,
    /// It has stopped committing although records wait.
    Stalled,
    /// It has not been behind for long, or it is catching up.
    Behind,
    /// It has been behind for a while, and will stay so.
    Overloaded,
}

impl Standing {
    pub fn is_behind(self) -> bool {
        matches!(self, Self::Stalled | Self::Behind | Self::Overloaded)
    }
}

/// An offset went back, or leapt ahead.
pub(super) struct Jump;

#[derive(Debug)]
pub(super) struct Track {
    member_id: String,
    began: Timestamp,
    now: Timestamp,
    partitions: Vec<PartitionTrack>,
    /// Records since the track began: at each observation, and at each commit that made progress.
    arrived: Curve<32>,
    consumed: Curve<32>,
    last_commit: Option<Sample>,
    spell: Option<Spell>,
    /// Since when records have waited without any progress.
    waiting_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
struct Sample {
    at: Timestamp,
    lag: f64,
    /// The lag beyond what is allowed.
    excess: f64,
}

/// A run of commits that were all behind. The member was busy from the first to the last.
#[derive(Clone, Copy, Debug)]
struct Spell {
    /// When it fell behind, or was last seen to be catching up.
    since: Timestamp,
    first: Sample,
    commits: usize,
}

#[derive(Debug)]
pub(super) struct PartitionTrack {
    pub topic: String,
    pub index: i32,
    pub top_key_share: f64,
    /// Whether a new owner would resume where this one is, and not reset its position.
    pub is_resumable: bool,
    committed: Option<Offset>,
    /// Where the lag is counted from: the commit, or without one the watermark that was first seen.
    position: Offset,
    watermark: (Timestamp, Offset),
    marks: Curve<3>,
}

impl Track {
    pub fn new(now: Timestamp, member: &Member) -> Self {
        let mut arrived = Curve::default();
        arrived.push(now, 0.0);
        Self {
            member_id: member.id.into(),
            began: now,
            now,
            partitions: member.partitions.iter().map(|p| PartitionTrack::new(now, p)).collect(),
            arrived,
            consumed: Curve::default(),
            last_commit: None,
            spell: None,
            waiting_since: None,
        }
    }

    pub fn is_of(&self, member: &Member) -> bool {
        let followed = self.partitions.iter().map(|each| (each.topic.as_str(), each.index));
        self.member_id == member.id
            && followed.eq(member.partitions.iter().map(|each| (each.topic, each.index)))
    }

    pub fn advance(&mut self, now: Timestamp, member: &Member, tuning: Tuning) -> Result<(), Jump> {
        let (mut arrived, mut consumed, mut committed_at) = (0.0, 0.0, None);
        for (track, reading) in self.partitions.iter_mut().zip(&member.partitions) {
            let progress = track.take_commit(reading)?;
            if progress > 0.0 {
                consumed += progress;
                committed_at = committed_at.max(reading.commit.map(|(_, at)| at));
            }
            arrived += track.take_backlog(now, reading, tuning)?;
        }
        self.now = now;
        self.arrived.push(now, self.arrived.last().map_or(0.0, |(_, sum)| sum) + arrived);
        if let Some(at) = committed_at {
            self.commit(at.max(self.began).min(now), consumed, tuning)?;
        }
        if self.uncommitted() <= self.slack() {
            (self.waiting_since, self.spell) = (None, None);
        } else {
            self.waiting_since.get_or_insert(now);
        }
        // A new rush on a member that was catching up must last as long as a first one.
        if self.catches_up(self.arrived.rate(tuning.window()), tuning) {
            self.spell = self.spell.map(|spell| Spell { since: now, ..spell });
        }
        Ok(())
    }

    pub fn standing(&self, tuning: Tuning) -> Standing {
        if self.uncommitted() <= self.slack() {
            return Standing::KeepsUp;
        }
        let waited = self.waiting_since.map_or(Duration::ZERO, |since| self.now - since);
        let interval = self.consumed.longest_gap().unwrap_or(MAX_FIRST_INTERVAL);
        let overdue = 2 * interval + tuning.window() / 4;
        match self.spell {
            _ if waited > overdue.max(STALL) => Standing::Stalled,
            _ if waited > overdue || self.last_commit.is_none() => Standing::Unknown,
            Some(spell) if self.is_overloaded(spell, tuning) => Standing::Overloaded,
            Some(_) => Standing::Behind,
            None => Standing::KeepsUp,
        }
    }

    pub fn gauge(&self, tuning: Tuning) -> Gauge {
        let arrivals = self.arrived.rate(tuning.window());
        let consumed = self.pace(tuning).unwrap_or_else(|| self.consumed.rate(tuning.window()));
        match self.last_commit {
            _ if self.uncommitted() <= self.slack() => {
                Gauge { arrivals, consumed: arrivals, lag: self.uncommitted() }
            }
            Some(commit) if self.standing(tuning) != Standing::Stalled => {
                Gauge { arrivals, consumed, lag: commit.lag }
            }
            _ => Gauge { arrivals, consumed: 0.0, lag: self.uncommitted() },
        }
    }

    /// Records a second at full stretch, which shows only while the member is behind.
    pub fn pace(&self, tuning: Tuning) -> Option<f64> {
        let busy = self.last_commit?.at - self.spell?.first.at;
        (busy >= tuning.window() / 3).then(|| self.consumed.rate(busy.min(2 * tuning.window())))
    }

    /// The rate of arrivals that it keeps up with, if it does.
    pub fn carried(&self, tuning: Tuning) -> Option<f64> {
        let window = tuning.window();
        let shows = self.age() >= window / 2 && self.standing(tuning) == Standing::KeepsUp;
        shows.then(|| self.arrived.rate(window).min(self.consumed.rate(window)))
    }

    pub fn age(&self) -> Duration {
        self.now - self.began
    }

    pub fn behind_for(&self) -> Duration {
        self.spell.map_or(Duration::ZERO, |spell| self.now - spell.since)
    }

    pub fn partitions(&self) -> &[PartitionTrack] {
        &self.partitions
    }

    /// A partition's lag as it was at the member's last commit.
    pub fn lag_of(&self, partition: &PartitionTrack) -> f64 {
        let since = self.now - self.last_commit.map_or(self.began, |commit| commit.at);
        (partition.uncommitted() - partition.arrivals() * since.as_secs_f64()).max(0.0)
    }

    fn commit(&mut self, at: Timestamp, progress: f64, tuning: Tuning) -> Result<(), Jump> {
        let (earlier, sum) = self.consumed.last().unwrap_or((at, 0.0));
        let expected = self.pace(tuning).map(|pace| pace * (at - earlier).as_secs_f64());
        if expected.is_some_and(|expected| progress > JUMP_FACTOR * expected + JUMP_RECORDS) {
            return Err(Jump);
        }
        self.consumed.push(at, sum + progress);
        let lag = (self.uncommitted() - self.arrived.rise(self.now, self.now - at)).max(0.0);
        // Just after a lump of records, nothing may have arrived lately.
        let usual = self.arrived.rate(tuning.window()) * tuning.min_lag.as_secs_f64();
        let allowed = self.arrived.rise(at, tuning.min_lag).max(usual).max(self.slack());
        let sample = Sample { at, lag, excess: lag - allowed };
        self.spell = (sample.excess > 0.0).then(|| match self.spell {
            Some(spell) => Spell { commits: spell.commits + 1, ..spell },
            None => Spell { since: self.onset(sample), first: sample, commits: 1 },
        });
        (self.last_commit, self.waiting_since) = (Some(sample), None);
        Ok(())
    }

    /// When the lag crossed the line, so that the phase of the commits does not delay a move.
    fn onset(&self, behind: Sample) -> Timestamp {
        let Some(before) = self.last_commit.filter(|last| last.excess <= 0.0) else {
            return behind.at;
        };
        let part = before.excess / (before.excess - behind.excess);
        let crossed = before.at + (behind.at - before.at).mul_f64(part.abs());
        crossed.max(self.waiting_since.unwrap_or(behind.at))
    }

    fn is_overloaded(&self, spell: Spell, tuning: Tuning) -> bool {
        let window = tuning.window();
        let Some((_, commit)) = self.pace(tuning).zip(self.last_commit) else { return false };
        // Two commits that are far apart may each have met a burst.
        let is_steady = spell.commits > 2 || commit.at - spell.first.at <= window;
        // Commits in step with a producer's lumps see a small lag that never changes.
        let arrivals = self.arrived.rate(window);
        let has_grown = commit.lag - spell.first.lag > arrivals * (window / 12).as_secs_f64();
        let is_deep = commit.lag > arrivals * (window / 2).as_secs_f64();
        // A burst that has just ended is still in the longer rate.
        let has_eased = self.catches_up(self.arrived.rate(window / 6), tuning);
        is_steady && (has_grown || is_deep) && self.behind_for() >= window && !has_eased
    }

    /// Whether its pace is known, and would soon clear its lag beside these arrivals.
    fn catches_up(&self, arrivals: f64, tuning: Tuning) -> bool {
        let known = self.pace(tuning).zip(self.last_commit);
        known.is_some_and(|(pace, last)| last.lag <= (pace - arrivals) * MAX_DRAIN.as_secs_f64())
    }

    fn uncommitted(&self) -> f64 {
        self.partitions.iter().map(PartitionTrack::uncommitted).sum()
    }

    /// A lag that means nothing: some clients commit the last offset that they read, not the next.
    fn slack(&self) -> f64 {
        (10 + 2 * self.partitions.len()) as f64
    }
}

impl PartitionTrack {
    fn new(now: Timestamp, reading: &Reading) -> Self {
        let (start, watermark) =
            reading.backlog.map(|each| (each.start, each.watermark)).unwrap_or_default();
        let committed = reading.commit.map(|(offset, _)| offset);
        let mut marks = Curve::default();
        marks.push(now, watermark.0 as f64);
        Self {
            topic: reading.topic.into(),
            index: reading.index,
            top_key_share: 0.0,
            is_resumable: false,
            committed,
            position: committed.unwrap_or(watermark).max(start),
            watermark: (now, watermark),
            marks,
        }
    }

    /// Records a second. Taken from the watermarks, it is the same under any leader.
    pub fn arrivals(&self) -> f64 {
        let (now, watermark) = self.watermark;
        let rate = |first| rate_between(first, (now, watermark.0 as f64));
        self.marks.first().map_or(0.0, rate).max(0.0)
    }

    fn uncommitted(&self) -> f64 {
        records_between(self.position, self.watermark.1)
    }

    /// Answers the records consumed since the last reading.
    fn take_commit(&mut self, reading: &Reading) -> Result<f64, Jump> {
        let Some((offset, _)) = reading.commit else { return Ok(0.0) };
        let earlier = self.committed.replace(offset);
        if earlier.is_some_and(|earlier| records_between(offset, earlier) > JUMP_RECORDS) {
            return Err(Jump);
        }
        let from = earlier.unwrap_or(self.position);
        self.position = offset;
        Ok(records_between(from, offset))
    }

    /// Answers the records that arrived since the last reading.
    fn take_backlog(
        &mut self,
        now: Timestamp,
        reading: &Reading,
        tuning: Tuning,
    ) -> Result<f64, Jump> {
        let Some(backlog) = reading.backlog else { return Ok(0.0) };
        let (_, earlier) = self.watermark;
        if records_between(backlog.watermark, earlier) > JUMP_RECORDS {
            return Err(Jump);
        }
        self.watermark = (now, backlog.watermark);
        if self.marks.last().is_none_or(|(at, _)| now - at >= tuning.window() / 3) {
            self.marks.push(now, backlog.watermark.0 as f64);
        }
        let kept = backlog.start..=backlog.watermark;
        self.is_resumable = reading.commit.is_some_and(|(offset, _)| kept.contains(&offset));
        self.position = self.position.max(backlog.start);
        self.top_key_share = backlog.top_key_share.into();
        Ok(records_between(earlier, backlog.watermark))
    }
}
