//! Times one round of the placement planner, from the image and the reports to the plan, for 100
//! nodes and 100,000 partitions.
//!
//! `cargo bench -p carril-balancer --bench placement`

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use carril_balancer::placement::{Planner, Round};
use carril_load::{LoadReport, PartitionLoad, Rate};
use carril_metadata::settings::Startup;
use carril_metadata::{Duty, Image, Node, NodeState, Partition, Record};
use carril_wire::{DirectoryId, Incarnation, NodeId, PartitionId, Timestamp, TopicId};
use fastrand::Rng;

const NODES: i32 = 100;
const RACKS: i32 = 4;
const TOPICS: usize = 1000;
const PARTITIONS_PER_TOPIC: i32 = 100;
/// Enough for an imbalance to have persisted.
const ROUNDS: i64 = 5;
const TARGET: Duration = Duration::from_secs(1);

fn node(id: i32, rng: &mut Rng) -> Record {
    Record::Node(Node {
        id: NodeId(id),
        incarnation: Incarnation::random(rng),
        directory: DirectoryId::random(rng),
        listeners: Vec::new(),
        peer: None,
        rack: Some(format!("rack-{}", id % RACKS)),
        state: NodeState::Active,
    })
}

/// Each replica is in another rack.
fn partition(factor: i32, rng: &mut Rng) -> Partition {
    let first = rng.i32(0..RACKS);
    let in_rack = |rank| NodeId(rng.i32(0..NODES / RACKS) * RACKS + (first + rank) % RACKS);
    let replicas: Vec<_> = (0..factor).map(in_rack).collect();
    Partition { isr: replicas.clone(), leader: Some(replicas[0]), replicas, ..Partition::default() }
}

fn cluster(factor: i32, rng: &mut Rng) -> Image {
    let mut image = Image::default();
    (0..NODES).for_each(|id| image.apply(node(id, rng)));
    for number in 0..TOPICS {
        let topic = TopicId::random(rng);
        image.apply(Record::TopicCreated(topic, format!("topic-{number}")));
        for index in 0..PARTITIONS_PER_TOPIC {
            image.apply(Record::Partition(PartitionId { topic, index }, partition(factor, rng)));
        }
    }
    image
}

/// Rates have a long tail, and those on a tenth of the nodes are five times as high.
fn reports(image: &Image, rng: &mut Rng) -> BTreeMap<NodeId, LoadReport> {
    let empty = LoadReport { partitions: Vec::new(), disk_total: 1 << 44, disk_free: 1 << 43 };
    let mut reports: BTreeMap<_, _> = image.nodes().map(|node| (node.id, empty.clone())).collect();
    for (id, partition) in image.partitions() {
        let leader = partition.replicas[0];
        let bytes = 4000.0 / (rng.f32() + 0.002) * if leader.0 < NODES / 10 { 5.0 } else { 1.0 };
        let (rate, size) = (Rate { records: 0.0, bytes, requests: 10.0 }, rng.u64(..1 << 30));
        let load = PartitionLoad { id, written: rate, read: rate, size, is_measured: true };
        reports.entry(leader).or_default().partitions.push(load);
    }
    reports
}

/// Prints the last round's plan, and returns the time of the slowest round.
fn time(case: &str, image: &Image, rng: &mut Rng) -> Duration {
    let (startup, reports) = (&Startup::default(), &reports(image, rng));
    let (settings, mut planner) = (&startup.settings(), Planner::default());
    let mut timed = |second| {
        let (now, began) = (Timestamp(second * 1000), Instant::now());
        planner = planner.clone();
        let plan =
            planner.round(Round { image, startup, settings, reports, now, time_of_day: now });
        (began.elapsed(), plan)
    };
    let earlier = (1..ROUNDS).map(|second| timed(second).0).max().unwrap_or_default();
    let (last, plan) = timed(ROUNDS);
    let (slowest, effect) = (last.max(earlier), plan.decision.effect);
    println!(
        "{case:<24} {:>5} ms  {:>3} moves  {}: {} to {}",
        slowest.as_millis(),
        plan.steps.len(),
        effect.measure,
        f64::from(effect.before),
        f64::from(effect.predicted),
    );
    assert!(!plan.steps.is_empty(), "{}", plan.decision.reason);
    slowest
}

fn main() {
    let rng = &mut Rng::with_seed(1);
    let (replicated, single) = (cluster(3, rng), cluster(1, rng));
    let (mut draining, mut growing) = (replicated.clone(), replicated.clone());
    draining.apply(Record::Duty(NodeId(0), Some(Duty::Drain)));
    growing.apply(node(NODES, rng));
    growing.apply(Record::Duty(NodeId(NODES), Some(Duty::Fill)));
    let cases = [
        ("skewed, three replicas", replicated),
        ("skewed, one replica", single),
        ("a node drains", draining),
        ("a node is new", growing),
    ];
    println!("{NODES} nodes, {} partitions", cases[0].1.partition_count());
    let slowest = cases.iter().map(|(case, image)| time(case, image, rng)).max();
    assert!(cfg!(debug_assertions) || slowest < Some(TARGET), "a round took {slowest:?}");
}
