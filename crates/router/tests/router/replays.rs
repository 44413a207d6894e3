//! Workers that fail, are deposed and start over, while rules come and go and lanes lose their ends.

use std::collections::BTreeMap;

use carril_metadata::{Checkpoint, Feed, Pause};
use carril_router::{Cut, Findings, Limits, Verdict};
use carril_wire::Offset;
use carril_wire::batch::CheckedBatch;
use fastrand::Rng;

use crate::source::*;

const LANES: u16 = 5;
const KEYS: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Default)]
struct World {
    source: Source,
    feed: Feed,
    /// The same, with no rule ever dropped.
    history: Feed,
    lanes: [Vec<CheckedBatch>; LANES as usize],
    checkpoints: Vec<Checkpoint>,
    workers: Vec<Worker>,
}

/// It knows the rules, and may read the source, as they were when it started.
struct Worker {
    at: Checkpoint,
    feed: Feed,
    end: Offset,
}

impl World {
    fn step(&mut self, rng: &mut Rng) {
        match rng.u8(0..10) {
            0 | 1 => {
                let keys: Vec<_> = (0..rng.u8(1..20)).map(|_| KEYS.get(rng.usize(..5))).collect();
                self.source.write(keys);
            }
            2 => {
                let rule = rule(KEYS[rng.usize(..3)], self.source.end.0, rng.u16(1..=LANES));
                self.feed.add_rule(rule);
                self.history.add_rule(rule);
            }
            3 => {
                let known = rng.choice(&self.checkpoints).filter(|_| rng.bool()).cloned();
                _ = self.start_worker(known.as_ref());
            }
            4 => {
                let floor =
                    rng.choice(&self.checkpoints).filter(|to| to.supersedes(&self.feed.floor));
                floor.into_iter().for_each(|to| self.feed.set_floor(to.clone()));
            }
            _ if self.workers.is_empty() => {}
            _ => {
                let worker = self.workers.swap_remove(rng.usize(..self.workers.len()));
                self.work(worker, rng.usize(1..3000), || rng.u8(..10) > 0);
            }
        }
    }

    fn marks(&self) -> Vec<Offset> {
        let mark = |last: &CheckedBatch| last.header().routed().unwrap().next;
        self.lanes.iter().map(|lane| lane.last().map_or(Offset(0), mark)).collect()
    }

    fn start_worker(&mut self, checkpoint: Option<&Checkpoint>) -> Result<(), Pause> {
        let (feed, marks, end) = (&self.feed, &self.marks(), self.source.end);
        let findings = Findings {
            source: SOURCE,
            feed,
            checkpoint,
            marks,
            log_start: Offset(0),
            intact_end: end,
        };
        match findings.verdict() {
            Verdict::Go(at) => self.workers.push(Worker { at, feed: feed.clone(), end }),
            Verdict::Pause(pause) => return Err(pause),
            Verdict::Skip(_) => panic!("nobody agreed to skip"),
        }
        Ok(())
    }

    /// One round. The worker goes on only if every batch of it was appended.
    fn work(&mut self, mut worker: Worker, round_bytes: usize, mut arrives: impl FnMut() -> bool) {
        let (marks, offsets) = (worker.at.marks.clone(), worker.at.offset..worker.end);
        let cut = Cut {
            marks,
            offsets,
            max_batch_bytes: 400,
            ..self.source.cut(LANES, &worker.feed.rules)
        };
        let limits = Limits { round_bytes, ..AMPLE };
        let round = cut.round(&self.source.read(&cut.offsets), |_| false, limits).unwrap();
        let mut is_whole = true;
        for (lane, batches) in round.lanes {
            let lane = usize::from(lane);
            for batch in batches {
                let next = batch.header().routed().unwrap().next;
                let expected = std::mem::replace(&mut worker.at.marks[lane], next);
                let is_taken = arrives() && self.marks()[lane] == expected;
                self.lanes[lane].extend(is_taken.then_some(batch));
                is_whole &= is_taken;
            }
        }
        if is_whole {
            worker.at.offset = round.next;
            self.checkpoints.push(worker.at.clone());
            self.workers.push(worker);
        }
    }

    fn finish(&mut self) -> Result<(), Pause> {
        let latest = self.checkpoints.iter().max_by_key(|known| known.offset).cloned();
        self.start_worker(latest.as_ref())?;
        let worker = self.workers.pop().unwrap();
        self.work(worker, usize::MAX, || true);
        Ok(())
    }

    /// Every lane holds, in order, what one pass over the whole source would have given it.
    fn check(&self, seed: u64) {
        let cut = self.source.cut(LANES, &self.history.rules);
        let once = cut.round(&self.source.read(&cut.offsets), |_| false, AMPLE).unwrap();
        assert_eq!(once.records as i64, self.source.end.0);
        let expected: BTreeMap<_, _> =
            once.lanes.iter().map(|(at, all)| (*at, copies(all))).collect();
        let held = (0..).zip(&self.lanes).filter(|(_, lane)| !lane.is_empty());
        let held: BTreeMap<_, _> = held.map(|(at, lane)| (at, copies(lane))).collect();
        assert_eq!(held, expected, "seed {seed}");
    }
}

fn worlds() -> impl Iterator<Item = (u64, World, Rng)> {
    (0..150).map(|seed| {
        let (mut world, mut rng) = (World::default(), Rng::with_seed(seed));
        (0..150).for_each(|_| world.step(&mut rng));
        (seed, world, rng)
    })
}

#[test]
fn any_replay_from_any_checkpoint_leaves_each_record_once_in_the_same_lane() {
    for (seed, mut world, _) in worlds() {
        assert_eq!(world.finish(), Ok(()), "seed {seed}");
        world.check(seed);
    }
}

#[test]
fn a_lane_that_lost_its_end_gets_it_back_or_the_route_pauses() {
    let (mut refilled, mut paused) = (0, 0);
    for (seed, mut world, mut rng) in worlds() {
        let lane = &mut world.lanes[2];
        lane.truncate(lane.len().saturating_sub(rng.usize(1..6)));
        match world.finish() {
            Ok(()) => {
                world.check(seed);
                refilled += 1;
            }
            Err(pause) => {
                assert_eq!(pause, Pause::TargetLost { partition: 2 });
                paused += 1;
            }
        }
    }
    assert!(refilled > 10 && paused > 10, "{refilled} refilled, {paused} paused");
}
