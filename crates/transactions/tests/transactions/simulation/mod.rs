//! Producers that replace one another, lose answers and stall, and coordinators that fail over to
//! any log that has all that was committed.

mod partitions;
mod producers;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use carril_transactions::{Coordinator, Decided, Outbox, Record, Replay, Reply};
use carril_wire::Timestamp;
use fastrand::Rng;

use crate::stage::{CONFIG, TIMEOUT, Topics, replay};
use partitions::Partitions;
use producers::{Producers, Ticket};

const SEEDS: u64 = 100;
const STEPS: usize = 2000;

struct World {
    rng: Rng,
    now: Timestamp,
    topics: Topics,
    core: Coordinator<Ticket>,
    committed: Vec<Record>,
    /// A batch each.
    uncommitted: VecDeque<Outbox<Ticket>>,
    /// With the partitions that still lack their marker.
    deliveries: Vec<Decided>,
    partitions: Partitions,
    producers: Producers,
}

#[test]
fn transactions_are_whole_and_all_end_whatever_fails() {
    let mut outcomes = [0, 0];
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.act());
        world.heal();
        for ending in world.producers.check(&world.partitions) {
            outcomes[ending as usize] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > SEEDS * 5), "too few of {outcomes:?}");
}

impl World {
    fn new(seed: u64) -> Self {
        let (rng, now) = (Rng::with_seed(seed), Timestamp(0));
        let core = Coordinator::load(Replay::default(), CONFIG, now, &mut Outbox::default());
        let (topics, committed, uncommitted, deliveries, partitions, producers) =
            Default::default();
        Self { rng, now, topics, core, committed, uncommitted, deliveries, partitions, producers }
    }

    fn act(&mut self) {
        match self.rng.u32(..200) {
            0..2 => self.fail_over(),
            2..5 => self.producers.start(&mut self.rng),
            5 => self.pass(TIMEOUT),
            6..12 => self.pass(Duration::from_millis(300)),
            12..50 => self.write_marker(),
            50..110 => self.commit(),
            _ => self.send(),
        }
    }

    fn heal(&mut self) {
        self.pass(TIMEOUT);
        while !self.uncommitted.is_empty() || !self.deliveries.is_empty() {
            self.commit();
            self.write_marker();
            if self.uncommitted.is_empty() {
                self.pass(TIMEOUT);
            }
        }
    }

    fn send(&mut self) {
        let mut out = Outbox::default();
        for _ in 0..self.rng.u8(1..3) {
            if let Some((ticket, request)) = self.producers.ask(&mut self.rng) {
                self.core.handle(self.now, ticket, request, &self.topics, &mut out);
            }
        }
        self.append(out);
    }

    fn pass(&mut self, time: Duration) {
        let mut out = Outbox::default();
        self.now = self.now + time;
        self.core.tick(self.now, &self.topics, &mut out);
        self.append(out);
    }

    fn append(&mut self, out: Outbox<Ticket>) {
        if !out.records.is_empty() || !out.replies.is_empty() || !out.decided.is_empty() {
            self.uncommitted.push_back(out);
        }
    }

    fn commit(&mut self) {
        let Some(out) = self.uncommitted.pop_front() else { return };
        self.committed.extend(out.records);
        self.deliveries.extend(out.decided);
        for (ticket, reply) in out.replies {
            let heard: Option<Reply> = Some(reply).filter(|_| self.rng.u8(..10) > 0);
            self.producers.hear(ticket, heard, &mut self.partitions);
        }
    }

    fn write_marker(&mut self) {
        let Some(index) = self.rng.choice(0..self.deliveries.len()) else { return };
        let decided = &mut self.deliveries[index];
        if let Some(partition) = decided.partitions.pop() {
            return self.partitions.mark(partition, decided.producer, decided.ending);
        }
        let (id, mut out) =
            (self.deliveries.swap_remove(index).transactional_id, Outbox::default());
        self.core.marked(self.now, &id, &self.topics, &mut out);
        self.append(out);
    }

    fn fail_over(&mut self) {
        let survived = self.rng.usize(..=self.uncommitted.len());
        self.committed.extend(self.uncommitted.drain(..).take(survived).flat_map(|it| it.records));
        if self.rng.bool() {
            let latest = self.committed.drain(..).map(|record| (record.key.clone(), record));
            self.committed = latest.collect::<BTreeMap<_, _>>().into_values().collect();
        }
        self.deliveries.clear();
        self.producers.disconnect();
        let (replay, mut out) = (replay(&self.committed, &self.topics), Outbox::default());
        self.core = Coordinator::load(replay, CONFIG, self.now, &mut out);
        self.append(out);
    }
}
