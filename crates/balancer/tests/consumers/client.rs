//! A consumer as the real ones behave: it polls in lumps, starves partitions and commits late.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::world::{Partition, TICK_MS};

const MAX_POLL_RECORDS: i64 = 500;

/// When a client commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commits {
    /// At the first poll after so many milliseconds, for every partition: Java and kafka-python.
    InPoll(i64),
    /// From a thread, for the partitions that moved, records in hand included: librdkafka.
    InBackground(i64),
    EveryPoll,
    EveryRecord,
}

pub const STYLES: [Commits; 4] =
    [Commits::InPoll(5000), Commits::InBackground(5000), Commits::EveryPoll, Commits::EveryRecord];

pub struct Client {
    pub id: String,
    pub topics: BTreeSet<String>,
    /// Records a second.
    pub capacity: f64,
    pub commits: Commits,
    /// The records of the last poll that are not handled yet.
    in_hand: f64,
    /// The partition that it works on, and the offset to which that is fetched.
    fetched: (usize, i64),
    fetch_records: i64,
    committed_at: i64,
}

impl Client {
    pub fn new(id: String, topics: BTreeSet<String>, commits: Commits, rng: &mut Rng) -> Self {
        Self {
            id,
            topics,
            capacity: 400.0,
            commits,
            in_hand: 0.0,
            fetched: (0, 0),
            fetch_records: [500, 2000, 10_000][rng.usize(..3)],
            committed_at: -rng.i64(0..5000),
        }
    }

    /// Works for one tick on the partitions that it owns.
    pub fn tick(&mut self, now: i64, owned: &mut [&mut Partition], rng: &mut Rng) {
        let mut budget = self.capacity * (0.95 + 0.1 * rng.f64()) * TICK_MS as f64 / 1000.0;
        for _ in 0..=owned.len() {
            let handled = budget.min(self.in_hand);
            (budget, self.in_hand) = (budget - handled, self.in_hand - handled);
            if budget > 0.0 {
                self.poll(now, owned, budget);
            }
        }
        if matches!(self.commits, Commits::InBackground(every) if now - self.committed_at >= every)
        {
            self.commit(now, owned);
        }
    }

    fn poll(&mut self, now: i64, owned: &mut [&mut Partition], budget: f64) {
        match self.commits {
            Commits::InPoll(every) if now - self.committed_at < every => {}
            Commits::InBackground(_) => {}
            _ => self.commit(now, owned),
        }
        let (current, end) = self.fetched;
        if owned.get(current).is_none_or(|each| each.position >= end.min(each.watermark())) {
            let mut turn = (1..=owned.len()).map(|step| (current + step) % owned.len());
            let Some(next) = turn.find(|next| owned[*next].lag() > 0) else { return };
            self.fetched = (next, owned[next].position + owned[next].lag().min(self.fetch_records));
        }
        let (partition, end) = (&mut owned[self.fetched.0], self.fetched.1);
        let most = match self.commits {
            Commits::EveryRecord => budget.ceil() as i64,
            _ => MAX_POLL_RECORDS,
        };
        let count = (end - partition.position).min(partition.lag()).min(most);
        partition.deliver(now, count, self.capacity);
        self.in_hand = count as f64;
    }

    fn commit(&mut self, now: i64, owned: &mut [&mut Partition]) {
        self.committed_at = now;
        for partition in owned {
            let has_moved = partition.commit.is_none_or(|(at, _)| at.0 != partition.position);
            if has_moved || matches!(self.commits, Commits::InPoll(_)) {
                partition.commit_position(now);
            }
        }
    }
}
