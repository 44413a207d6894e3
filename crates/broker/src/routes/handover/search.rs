//! Finds the first record of a lane that a group has not read, and counts the read ones after it.
//!
//! A lane interleaves the source's partitions and keeps the order of each. So a record that was read
//! vouches for all earlier ones of its partition, and a lane can be bisected: each probe goes on
//! until it meets an unread record, or until every partition in doubt has vouched.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use carril_wire::Offset;
use carril_wire::batch::Routed;

/// One batch of a lane.
#[derive(Clone, Debug)]
pub(super) struct Stretch {
    pub routed: Routed,
    pub offsets: Range<Offset>,
    /// The group has read the records before this offset, and none from it on.
    pub unread: Offset,
}

/// Goes through a lane batch by batch, and says where.
pub(super) trait Scan {
    /// An offset in the batch that it wants next, or `None` at its end.
    fn wanted(&self) -> Option<Offset>;

    /// Breaks unless it wants the batch that follows.
    fn take(&mut self, stretch: &Stretch) -> ControlFlow<()>;
}

/// Looks at no batch twice.
pub(super) struct Search {
    start: Offset,
    /// What is left to search. All is read below it, and between its end and `first`.
    left: Range<Offset>,
    first: Offset,
    /// The source partitions that may have an unread record before the end of `left`.
    doubted: BTreeSet<i32>,
    probe: Range<Offset>,
    /// Those that have not vouched in this probe.
    unseen: BTreeSet<i32>,
}

impl Search {
    pub fn new(lane: Range<Offset>, doubted: BTreeSet<i32>) -> Self {
        let (start, first) = (lane.start, lane.end);
        let unseen = BTreeSet::new();
        let mut search = Self { start, left: lane.clone(), first, doubted, probe: lane, unseen };
        search.bisect();
        search
    }

    /// `None` if the first unread record may be among those that the lane has deleted.
    pub fn first_unread(&self) -> Option<Offset> {
        let is_vouched_for = self.doubted.is_empty() || self.left.start > self.start;
        let is_whole = self.start == Offset(0);
        (is_whole || is_vouched_for && self.first >= self.start).then_some(self.first)
    }

    fn bisect(&mut self) {
        let Range { start, end } = self.left;
        let middle = Offset(start.0 + (end.0 - start.0) / 2);
        (self.probe, self.unseen) = (middle..middle, self.doubted.clone());
    }
}

impl Scan for Search {
    fn wanted(&self) -> Option<Offset> {
        (!self.left.is_empty() && !self.doubted.is_empty()).then_some(self.probe.end)
    }

    fn take(&mut self, Stretch { routed, offsets, unread }: &Stretch) -> ControlFlow<()> {
        self.probe = self.probe.start.min(offsets.start)..offsets.end;
        if *unread > offsets.start {
            self.unseen.remove(&routed.source);
        }
        if *unread < offsets.end {
            self.first = *unread;
        }
        if *unread < offsets.end || offsets.end >= self.left.end {
            self.left.end = self.probe.start;
            self.doubted = std::mem::take(&mut self.unseen);
        } else if self.unseen.is_empty() {
            self.left.start = offsets.end;
        } else {
            return ControlFlow::Continue(());
        }
        self.bisect();
        ControlFlow::Break(())
    }
}

/// Counts the records that a group would read again.
pub(super) struct Count {
    left: Range<Offset>,
    /// The source partitions that may have a read record in `left`, each with the lane's mark.
    doubted: BTreeMap<i32, Offset>,
    found: u64,
}

impl Count {
    pub fn new(from_first_unread: Range<Offset>, marks: BTreeMap<i32, Offset>) -> Self {
        Self { left: from_first_unread, doubted: marks, found: 0 }
    }

    /// Exact at the scan's end. Until then it includes all that has not been looked at.
    pub fn at_most(&self) -> u64 {
        self.found + self.wanted().map_or(0, |next| records(next..self.left.end))
    }
}

impl Scan for Count {
    fn wanted(&self) -> Option<Offset> {
        (!self.left.is_empty() && !self.doubted.is_empty()).then_some(self.left.start)
    }

    fn take(&mut self, Stretch { routed, offsets, unread }: &Stretch) -> ControlFlow<()> {
        self.found += records(self.left.start..*unread);
        self.left.start = offsets.end;
        let is_last = self.doubted.get(&routed.source).is_some_and(|mark| routed.next >= *mark);
        if is_last || *unread < offsets.end {
            self.doubted.remove(&routed.source);
        }
        self.wanted().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
    }
}

fn records(offsets: Range<Offset>) -> u64 {
    (offsets.end.0 - offsets.start.0).try_into().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each source partition has a record at every offset below its mark.
    struct Lane {
        stretches: Vec<Stretch>,
        marks: BTreeMap<i32, Offset>,
        positions: Vec<i64>,
    }

    impl Lane {
        fn of(batches: impl Iterator<Item = (i32, i64)>, positions: Vec<i64>) -> Self {
            let mut lane = Self { stretches: Vec::new(), marks: BTreeMap::new(), positions };
            for (source, count) in batches {
                let (base, mark) = (lane.end(), lane.marks.entry(source).or_insert(Offset(0)));
                let read = (lane.positions[source as usize] - mark.0).clamp(0, count);
                mark.0 += count;
                lane.stretches.push(Stretch {
                    routed: Routed { source, next: *mark },
                    offsets: base..Offset(base.0 + count),
                    unread: Offset(base.0 + read),
                });
            }
            lane
        }

        /// Some of its source partitions are rare.
        fn random(rng: &mut fastrand::Rng) -> Self {
            let positions = (0..6).map(|n| rng.i64(0..200 >> n)).collect();
            let batches = 0..rng.usize(0..80);
            let source = |bits: u32| bits.trailing_zeros().min(5) as i32;
            Self::of(batches.map(|_| (source(rng.u32(..)), rng.i64(1..5))), positions)
        }

        fn end(&self) -> Offset {
            self.stretches.last().map_or(Offset(0), |last| last.offsets.end)
        }

        fn search(&self, start: Offset) -> Search {
            let marks = self.marks.iter();
            let ahead = marks.filter(|(source, mark)| mark.0 > self.positions[**source as usize]);
            Search::new(start..self.end(), ahead.map(|(source, _)| *source).collect())
        }

        fn first_unread(&self) -> Offset {
            let unread = self.stretches.iter().find(|each| each.unread < each.offsets.end);
            unread.map_or(self.end(), |each| each.unread)
        }

        /// Shows `scan` at most `limit` batches, and returns how many.
        fn run(&self, scan: &mut impl Scan, limit: usize) -> usize {
            let mut shown = 0;
            while let Some(wanted) = scan.wanted().filter(|_| shown < limit) {
                let at = self.stretches.partition_point(|each| each.offsets.end <= wanted);
                _ = scan.take(&self.stretches[at]);
                shown += 1;
            }
            shown
        }
    }

    fn each_lane(check: impl Fn(&Lane, &mut fastrand::Rng)) {
        for seed in 0..3000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            check(&Lane::random(rng), rng);
        }
    }

    #[test]
    fn the_first_unread_record_is_found_however_the_partitions_interleave() {
        each_lane(|lane, _| {
            let mut search = lane.search(Offset(0));
            assert!(lane.run(&mut search, usize::MAX) <= lane.stretches.len());
            assert_eq!(search.first_unread(), Some(lane.first_unread()));
        });
    }

    #[test]
    fn a_lane_that_has_deleted_an_unread_record_gives_no_offset() {
        each_lane(|lane, rng| {
            let start = Offset(rng.i64(0..=lane.end().0));
            let mut search = lane.search(start);
            lane.run(&mut search, usize::MAX);
            let found = search.first_unread();
            assert!(found.is_none_or(|found| found == lane.first_unread() && found >= start));
        });
    }

    #[test]
    fn repeats_are_counted_exactly_or_else_from_above() {
        each_lane(|lane, rng| {
            let first = lane.first_unread();
            let read = |each: &Stretch| records(each.offsets.start.max(first)..each.unread);
            let repeats: u64 = lane.stretches.iter().map(read).sum();
            let mut count = Count::new(first..lane.end(), lane.marks.clone());
            lane.run(&mut count, rng.usize(0..10));
            assert!(count.at_most() >= repeats);
            lane.run(&mut count, usize::MAX);
            assert_eq!(count.at_most(), repeats);
        });
    }

    #[test]
    fn a_long_lane_whose_start_is_deleted_takes_few_batches() {
        let lane = Lane::of((0..400_000).map(|n| (n % 4, 10)), vec![700_005; 4]);
        let mut search = lane.search(Offset(1000));
        assert!(lane.run(&mut search, usize::MAX) < 100);
        assert_eq!(search.first_unread(), Some(Offset(2_800_005)));
    }
}
