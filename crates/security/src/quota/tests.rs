//! Kafka's rules of precedence and sharing, and seeded crowds of clients held to their quotas.

use std::sync::Arc;
use std::time::{Duration, Instant};

use carril_metadata::access::QuotaKind::{Fetch, Produce, Request};
use carril_metadata::access::{EntityName, QuotaEntity, QuotaKind};
use carril_metadata::{Image, Record};
use fastrand::Rng;

use super::table::{FAIR_SHARE, MAX_BUCKETS};
use super::{Allowance, Ledger, Turn};
use crate::Principal;

const SECOND: Duration = Duration::from_secs(1);
const ANY: &str = "<default>";
const NONE: &str = "";

struct Node {
    image: Image,
    ledger: Arc<Ledger>,
    now: Instant,
}

impl Node {
    fn new() -> Self {
        Self { image: Image::default(), ledger: Arc::default(), now: Instant::now() }
    }

    fn with(user: &str, client_id: &str, kind: QuotaKind, limit: f64) -> Self {
        let mut node = Self::new();
        node.set(user, client_id, &[(kind, limit)]);
        node
    }

    fn set(&mut self, user: &str, client_id: &str, limits: &[(QuotaKind, f64)]) {
        let name = |name: &str| match name {
            NONE => None,
            ANY => Some(EntityName::Default),
            _ => Some(EntityName::Named(name.to_owned())),
        };
        let entity = QuotaEntity { user: name(user), client_id: name(client_id) };
        self.image.apply(Record::Quota(entity, limits.iter().copied().collect()));
        self.ledger.follow(&Arc::new(self.image.clone()), SECOND);
    }

    fn connect(&self, user: &str, client_id: &str) -> Allowance {
        Allowance::new(self.ledger.clone(), Principal::user(user), client_id, self.now)
    }

    /// The seconds for which a new connection must pause after so many bytes.
    fn pause_after(&self, user: &str, client_id: &str, kind: QuotaKind, bytes: usize) -> f64 {
        let mut allowance = self.connect(user, client_id);
        allowance.spend(kind, bytes, self.now);
        allowance.settle(&[kind], self.now).map_or(0.0, |pause| pause.length.as_secs_f64())
    }
}

/// Each level, and whether alice's `app` shares its quota with her `other` and with bob's `app`.
const LEVELS: [(&str, &str, [bool; 2]); 8] = [
    ("alice", "app", [false, false]),
    ("alice", ANY, [false, false]),
    ("alice", NONE, [true, false]),
    (ANY, "app", [false, false]),
    (ANY, ANY, [false, false]),
    (ANY, NONE, [true, false]),
    (NONE, "app", [false, true]),
    (NONE, ANY, [false, true]),
];

#[test]
fn of_any_set_of_levels_the_most_specific_applies() {
    for chosen in 1..=u8::MAX {
        let mut node = Node::new();
        for (at, (user, client_id, _)) in LEVELS.into_iter().enumerate() {
            if chosen & (1 << at) != 0 {
                node.set(user, client_id, &[(Fetch, 4000.0 * (at + 1) as f64)]);
            }
        }
        let room = node.connect("alice", "app").fetch_room(node.now);
        assert_eq!(room, 1000 * (chosen.trailing_zeros() as usize + 1), "{chosen:08b}");
    }
}

#[test]
fn a_quota_is_shared_across_the_half_that_its_entity_lacks() {
    for (user, client_id, shared) in LEVELS {
        let node = Node::with(user, client_id, Produce, 100.0);
        assert_eq!(node.pause_after("alice", "app", Produce, 300), 2.0);
        let paused = [("alice", "other"), ("bob", "app"), ("alice", "app"), ("bob", "other")]
            .map(|(user, client_id)| node.pause_after(user, client_id, Produce, 0) > 0.0);
        assert_eq!(paused, [shared[0], shared[1], true, false], "{user:?} {client_id:?}");
    }
}

#[test]
fn each_kind_finds_its_own_level() {
    let mut node = Node::with("alice", "app", Produce, 100.0);
    node.set(NONE, ANY, &[(Produce, 1.0), (Fetch, 10.0)]);
    assert_eq!(node.pause_after("alice", "app", Produce, 200), 1.0);
    assert_eq!(node.pause_after("alice", "app", Fetch, 200), 19.0);
    assert!(!node.connect("alice", "app").has(Request));
}

#[test]
fn a_change_reaches_a_connection_that_waits() {
    let mut node = Node::with("alice", NONE, Produce, 100.0);
    let mut allowance = node.connect("alice", "app");
    allowance.spend(Produce, 1100, node.now);
    allowance.settle(&[Produce], node.now);
    let mut turn = allowance.book(Produce, 1, node.now).unwrap();
    let mut waits = |now| (allowance.muted_for(now), allowance.wait_for(&mut turn, now));
    assert_eq!(waits(node.now), (10 * SECOND, 10 * SECOND));
    node.set("alice", NONE, &[(Produce, 500.0)]);
    assert_eq!(waits(node.now), (2 * SECOND, 2 * SECOND));
    node.set("alice", NONE, &[]);
    assert_eq!(waits(node.now), Default::default());
    assert_eq!((node.ledger.edition(), node.ledger.stats().buckets), (0, 0));
}

#[test]
fn lowering_a_quota_takes_away_what_was_saved_under_the_old_one() {
    let mut node = Node::with("alice", NONE, Produce, 9e18);
    assert_eq!(node.pause_after("alice", "app", Produce, 1 << 30), 0.0);
    node.set("alice", NONE, &[(Produce, 100.0)]);
    assert_eq!(node.pause_after("alice", "app", Produce, 300), 2.0);
}

#[test]
fn only_a_turn_that_never_came_is_refunded() {
    let node = Node::with("alice", NONE, Produce, 100.0);
    let mut allowance = node.connect("alice", "app");
    let mut turns = [300, 5000].map(|bytes| allowance.book(Produce, bytes, node.now).unwrap());
    let waits = turns.each_mut().map(|turn| allowance.wait_for(turn, node.now));
    assert_eq!(waits, [Duration::ZERO, 2 * SECOND]);
    drop(turns);
    assert_eq!(node.pause_after("alice", "app", Produce, 0), 2.0);
}

#[test]
fn a_tiny_request_quota_still_passes_a_request_in_each_window() {
    let mut node = Node::with(ANY, NONE, Request, 1e-9);
    let mut allowance = node.connect("admin", "tool");
    for _ in 0..10 {
        allowance.spend_time(SECOND / 200, node.now);
        let pause = allowance.settle(&[Request], node.now).map(|pause| pause.length);
        assert!(pause < Some(SECOND.mul_f64(1.001)), "{pause:?}");
        node.now += pause.unwrap_or_default();
    }
    assert!(node.ledger.stats().kinds[Request as usize].paused > 8 * SECOND);
}

#[test]
fn a_long_request_is_paid_for_in_full() {
    let node = Node::with(ANY, NONE, Request, 1.0);
    let mut allowance = node.connect("alice", "app");
    allowance.spend_time(SECOND, node.now);
    let pause = allowance.settle(&[Request], node.now).unwrap();
    assert_eq!(pause.length.as_secs_f64().round(), 99.0);
}

#[test]
fn invented_client_ids_are_no_way_round_a_users_quota() {
    let node = Node::with("alice", NONE, Produce, 100.0);
    let pauses = (0..1001).map(|id| node.pause_after("alice", &id.to_string(), Produce, 100));
    assert_eq!((pauses.fold(0.0, f64::max), node.ledger.stats().buckets), (1000.0, 1));
}

#[test]
fn invented_client_ids_take_bounded_room_and_leave_some_to_other_users() {
    let mut node = Node::with(ANY, ANY, Produce, 100.0);
    let flood = |user: &str, ids: usize| {
        (0..ids).map(|id| node.pause_after(user, &id.to_string(), Produce, 200)).fold(0.0, f64::max)
    };
    assert_eq!(flood("noisy", MAX_BUCKETS / 2 + 50), 99.0, "the last 50 share a bucket");
    assert_eq!(flood("quiet", FAIR_SHARE), 1.0);
    let users = MAX_BUCKETS / 2 / FAIR_SHARE + 3;
    (0..users).for_each(|user| _ = flood(&user.to_string(), FAIR_SHARE));
    assert!(node.ledger.stats().buckets <= MAX_BUCKETS + users);

    node.now += 10 * SECOND;
    assert_eq!(node.pause_after("late", "app", Produce, 0), 0.0);
    assert!(node.ledger.stats().buckets < 10, "full buckets are forgotten");
    assert_eq!(node.pause_after("noisy", "one more", Produce, 0), 0.0);
}

#[test]
fn a_debt_outlives_its_connection_and_every_sweep() {
    let mut node = Node::with(ANY, ANY, Produce, 100.0);
    assert_eq!(node.pause_after("alice", "app", Produce, 10_100), 100.0);
    for id in 0..10 {
        node.now += 5 * SECOND;
        node.connect("bob", &id.to_string());
    }
    assert_eq!(node.pause_after("alice", "app", Produce, 0), 50.0);
}

/// A connection that always has another request, with the habits of some client.
struct Sender {
    allowance: Allowance,
    turn: Option<Turn>,
    bytes: usize,
    obeys: bool,
    /// The chance of a new connection after each request, and of giving up at each wait.
    flightiness: f64,
    due: Instant,
    sent: usize,
}

impl Sender {
    fn new(node: &Node, rng: &mut Rng, largest: usize) -> Self {
        Self {
            allowance: node.connect("alice", &rng.u8(..).to_string()),
            turn: None,
            bytes: rng.usize(largest / 10..=largest),
            obeys: rng.bool(),
            flightiness: *rng.choice(&[0.0, 0.0, 0.1, 0.5]).unwrap(),
            due: node.now,
            sent: 0,
        }
    }

    /// Goes as far as it can, and returns when to go on.
    fn act(&mut self, node: &Node, rng: &mut Rng) -> Duration {
        let now = node.now;
        let mut wait = self.allowance.muted_for(now);
        if wait.is_zero() {
            let book = || self.allowance.book(Produce, self.bytes, now).unwrap();
            let turn = self.turn.get_or_insert_with(book);
            wait = self.allowance.wait_for(turn, now);
        }
        if wait.is_zero() {
            (self.turn, self.sent) = (None, self.sent + self.bytes);
            let pause = self.allowance.settle(&[Produce], now).filter(|_| self.obeys);
            wait = pause.map_or(Duration::ZERO, |pause| pause.length);
        }
        if rng.f64() < self.flightiness {
            (self.allowance, self.turn) = (node.connect("alice", &rng.u32(..).to_string()), None);
            wait = wait.min(SECOND / 10);
        }
        wait + Duration::from_micros(rng.u64(100..2000))
    }
}

#[test]
fn any_crowd_gets_its_quota_and_no_more_and_none_who_stays_is_starved() {
    const SPAN: u32 = 120;
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let rate = 10usize.pow(rng.u32(3..9));
        let mut node = Node::with("alice", NONE, Produce, rate as f64);
        let crowd = *rng.choice(&[1, 2, 10, 40]).unwrap();
        // Up to five seconds' worth in one request, as long as each can have its turn.
        let largest = (rate / 4 * rng.usize(1..=20)).min(rate * 20 / crowd);
        let mut senders: Vec<_> =
            (0..crowd).map(|_| Sender::new(&node, &mut rng, largest)).collect();
        let (start, mut total) = (node.now, 0);
        while node.now < start + SPAN * SECOND {
            let sender = senders.iter_mut().min_by_key(|sender| sender.due).unwrap();
            let before = sender.sent;
            node.now = sender.due;
            sender.due = node.now + sender.act(&node, &mut rng);
            total += sender.sent - before;
            let earned = rate as f64 * (node.now - start + SECOND).as_secs_f64();
            assert!(total as f64 <= earned + largest as f64 + 1.0, "seed {seed}: ran ahead");
        }
        let share = total as f64 / rate as f64 / (node.now - start).as_secs_f64();
        assert!((0.9..=1.1).contains(&share), "seed {seed}: {share} of the quota");
        let is_served = |sender: &Sender| sender.flightiness > 0.0 || sender.sent > sender.bytes;
        assert!(senders.iter().all(is_served), "seed {seed}: one was starved");
    }
}

#[test]
fn time_is_held_to_its_percentage_over_any_number_of_connections() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let percent = f64::from(rng.u8(2..50));
        let mut node = Node::with("alice", NONE, Request, percent);
        let connect = |_| (node.connect("alice", "app"), node.now);
        let mut connections: Vec<_> = (0..rng.usize(1..20)).map(connect).collect();
        let (start, mut used) = (node.now, Duration::ZERO);
        while node.now < start + 60 * SECOND {
            let (allowance, due) = connections.iter_mut().min_by_key(|(_, due)| *due).unwrap();
            let cost = Duration::from_micros(rng.u64(1000..10_000));
            (node.now, used) = (node.now.max(*due) + cost, used + cost);
            allowance.spend_time(cost, node.now);
            allowance.settle(&[Request], node.now);
            *due = node.now + allowance.muted_for(node.now);
        }
        let share = 100.0 * used.div_duration_f64(node.now - start) / percent;
        assert!((0.9..=1.1).contains(&share), "seed {seed}: {share} of the quota");
    }
}
