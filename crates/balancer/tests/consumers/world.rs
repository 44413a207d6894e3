//! A group, its traffic and its coordinator, with the planner looking on once a second.

use std::collections::BTreeSet;
use std::time::Duration;

use carril_balancer::consumers::{
    Coupling, Health, Judgement, Member, Observation, Planner, Reading, Tuning,
};
use carril_load::Backlog;
use carril_metadata::{Decision, Move, Verdict};
use carril_wire::{Offset, Timestamp};
use fastrand::Rng;

use crate::client::{Client, STYLES};

pub const TICK_MS: i64 = 200;
pub const DEFAULTS: Tuning =
    Tuning { min_lag: Duration::from_secs(2), cooldown: Duration::from_secs(120) };

pub struct Partition {
    pub topic: &'static str,
    pub index: i32,
    /// Records a second.
    pub rate: f64,
    pub top_key_share: f32,
    pub owner: Option<usize>,
    pub start: i64,
    pub position: i64,
    pub commit: Option<(Offset, Timestamp)>,
    pub takes_commits: bool,
    pub has_leader: bool,
    /// The records written, at each tick.
    written: Vec<f64>,
    /// The longest that a record has waited to be handled, in milliseconds.
    delay: i64,
}

impl Partition {
    fn new(topic: &'static str, index: i32, owner: usize, rate: f64) -> Self {
        Self {
            topic,
            index,
            rate,
            top_key_share: 0.01,
            owner: Some(owner),
            start: 0,
            position: 0,
            commit: None,
            takes_commits: true,
            has_leader: true,
            written: vec![0.0],
            delay: 0,
        }
    }

    pub fn watermark(&self) -> i64 {
        self.written[self.written.len() - 1] as i64
    }

    pub fn lag(&self) -> i64 {
        self.watermark() - self.position
    }

    pub fn deliver(&mut self, now: i64, count: i64, pace: f64) {
        let tick = self.written.partition_point(|written| *written as i64 <= self.position);
        let waited = now - tick as i64 * TICK_MS + (1000.0 * count as f64 / pace) as i64;
        self.delay = self.delay.max(waited);
        self.position += count;
    }

    pub fn commit_position(&mut self, now: i64) {
        if self.takes_commits {
            self.commit = Some((Offset(self.position), Timestamp(now)));
        }
    }

    fn write(&mut self, rng: &mut Rng) {
        let mean = self.rate * TICK_MS as f64 / 1000.0;
        let noise = (2.0 * rng.f64() - 1.0) * (3.0 * mean).sqrt().min(mean);
        self.written.push(self.written[self.written.len() - 1] + mean + noise);
    }

    fn reading(&self) -> Reading<'_> {
        let backlog = Backlog {
            start: Offset(self.start),
            watermark: Offset(self.watermark()),
            arrivals: Some(self.rate as f32),
            age: Duration::ZERO,
            top_key_share: self.top_key_share,
        };
        let backlog = self.has_leader.then_some(backlog);
        Reading { topic: self.topic, index: self.index, commit: self.commit, backlog }
    }
}

/// Moves under way: their partitions are given up at one time, and taken at a later one.
struct Handover {
    moves: Vec<Move>,
    revoked_at: i64,
    assigned_at: i64,
}

pub struct World {
    pub partitions: Vec<Partition>,
    pub clients: Vec<Client>,
    pub planner: Planner,
    pub tuning: Tuning,
    pub coupling: Coupling,
    pub generation: i32,
    pub is_rebalancing: bool,
    /// Whether plans are carried out, or are only advice.
    pub obeys: bool,
    pub plans: Vec<Decision>,
    /// The causes of the decisions that came with bad health.
    pub complaints: BTreeSet<String>,
    pub last: Option<Judgement>,
    pub rng: Rng,
    seed: u64,
    now: i64,
    handover: Option<Handover>,
}

/// Runs `test` on four members of 400 records/s that keep up with 1,000 over 12 partitions.
pub fn each_world(seeds: u64, test: impl Fn(&mut World)) {
    for seed in 0..seeds {
        let mut world = World::new(seed, &["orders"], 12, 4);
        world.warm_up();
        test(&mut world);
    }
}

impl World {
    /// Member N owns the Nth run of each topic's partitions. The seed also picks the commit style.
    pub fn new(seed: u64, topics: &[&'static str], each: usize, members: usize) -> Self {
        let (mut rng, style) = (Rng::with_seed(seed), STYLES[seed as usize % STYLES.len()]);
        let names: BTreeSet<_> = topics.iter().map(|topic| topic.to_string()).collect();
        let client = |n| Client::new(format!("m{n}"), names.clone(), style, &mut rng);
        let rate = 250.0 * members as f64 / (each * topics.len()) as f64;
        let partitions = topics.iter().flat_map(|topic| {
            (0..each).map(move |n| Partition::new(topic, n as i32, n * members / each, rate))
        });
        Self {
            partitions: partitions.collect(),
            clients: (0..members).map(client).collect(),
            planner: Planner::default(),
            tuning: DEFAULTS,
            coupling: Coupling::None,
            generation: 1,
            is_rebalancing: false,
            obeys: true,
            plans: Vec::new(),
            complaints: BTreeSet::new(),
            last: None,
            rng,
            seed,
            now: 0,
            handover: None,
        }
    }

    pub fn warm_up(&mut self) {
        let seconds = self.rng.i64(20..26);
        self.run(seconds);
    }

    pub fn now(&self) -> Timestamp {
        Timestamp(self.now)
    }

    pub fn set_rates(&mut self, rate: impl Fn(usize) -> f64) {
        self.partitions.iter_mut().enumerate().for_each(|(n, each)| each.rate = rate(n));
    }

    /// Puts 75% of 1,000 records/s on the three partitions that `member` had at first.
    pub fn heat(&mut self, member: usize) {
        self.set_rates(|n| if n / 3 == member { 250.0 } else { 250.0 / 9.0 });
    }

    pub fn run(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.run_unobserved(1);
            self.observe();
        }
    }

    pub fn run_unobserved(&mut self, seconds: i64) {
        (0..seconds * 1000 / TICK_MS).for_each(|_| self.tick());
    }

    /// Runs on, and answers the longest that any record waited meanwhile.
    pub fn delay_over(&mut self, seconds: i64) -> Duration {
        self.partitions.iter_mut().for_each(|each| each.delay = 0);
        self.run(seconds);
        Duration::from_millis(self.partitions.iter().map(|p| p.delay).max().unwrap() as u64)
    }

    pub fn moves(&self) -> Vec<&Move> {
        self.plans.iter().flat_map(|plan| &plan.moves).collect()
    }

    pub fn decision(&self) -> &Decision {
        &self.last.as_ref().unwrap().decision
    }

    /// The highest arrivals over capacity of any member.
    pub fn peak_load(&self) -> f64 {
        let load = |(n, client): (usize, &Client)| {
            let owned = self.partitions.iter().filter(|each| each.owner == Some(n));
            owned.map(|each| each.rate).sum::<f64>() / client.capacity
        };
        self.clients.iter().enumerate().map(load).fold(0.0, f64::max)
    }

    #[track_caller]
    pub fn check(&self, holds: bool, what: &str) {
        let Self { seed, plans, complaints, .. } = self;
        let (load, last) = (self.peak_load(), self.decision());
        assert!(holds, "seed {seed}: {what}\nload {load} {complaints:?}\n{plans:#?}\n{last:#?}");
    }

    pub fn observation(&self) -> Observation<'_> {
        let mut members: Vec<Member> = Vec::new();
        for client in &self.clients {
            members.push(Member { id: &client.id, topics: &client.topics, partitions: Vec::new() });
        }
        for partition in &self.partitions {
            if let Some(owner) = partition.owner {
                members[owner].partitions.push(partition.reading());
            }
        }
        Observation {
            group_id: "billing",
            now: self.now(),
            generation: self.generation,
            is_settled: self.handover.is_none() && !self.is_rebalancing,
            coupling: self.coupling,
            members,
        }
    }

    fn tick(&mut self) {
        self.now += TICK_MS;
        let mut owned: Vec<Vec<_>> = self.clients.iter().map(|_| Vec::new()).collect();
        for partition in &mut self.partitions {
            partition.write(&mut self.rng);
            if let Some(owner) = partition.owner {
                owned[owner].push(partition);
            }
        }
        for (client, owned) in self.clients.iter_mut().zip(&mut owned) {
            client.tick(self.now, owned, &mut self.rng);
        }
        self.hand_over();
    }

    fn hand_over(&mut self) {
        let Some(handover) = &self.handover else { return };
        for each in &handover.moves {
            let is_it = |p: &&mut Partition| p.topic == each.topic && p.index == each.partition;
            let partition = self.partitions.iter_mut().find(is_it).unwrap();
            if self.now == handover.revoked_at {
                partition.commit_position(self.now);
                partition.owner = None;
            } else if self.now == handover.assigned_at {
                partition.owner = self.clients.iter().position(|client| client.id == each.to);
            }
        }
        if self.handover.take_if(|handover| handover.assigned_at == self.now).is_some() {
            self.generation += 2;
        }
    }

    fn observe(&mut self) {
        let mut planner = std::mem::take(&mut self.planner);
        let judgement = planner.observe(&self.observation(), self.tuning);
        let decision = &judgement.decision;
        if judgement.health == Health::Bad {
            self.complaints.insert(decision.cause.clone());
        }
        if decision.verdict == Verdict::Move && self.obeys {
            planner.carried_out(decision, self.tuning);
            self.plans.push(decision.clone());
            let revoked_at = self.now + TICK_MS * self.rng.i64(3..23);
            let assigned_at = revoked_at + TICK_MS * self.rng.i64(3..23);
            let moves = decision.moves.clone();
            self.handover = Some(Handover { moves, revoked_at, assigned_at });
        }
        (self.planner, self.last) = (planner, Some(judgement));
    }
}
