//! Routes: what is refused, what pauses them, and who may change their feeds.

use carril_controller::*;
use carril_metadata::{Checkpoint, Feed, OFFSETS_TOPIC, Pause, Route, RouteMode, RouteStart, Rule};
use carril_wire::ErrorCode::{self, *};
use carril_wire::{NodeId, Offset};

use crate::cluster::*;

const NAME: &str = "wide";
const TARGET: &str = "lanes";
const GAP: Pause = Pause::Overtaken { partition: 0, next: Offset(7), start: Offset(9) };

fn alter(change: RouteChange) -> AlterRoute {
    AlterRoute { name: NAME.into(), change }
}

fn rules(from: i64, width: u16) -> Amendment {
    Amendment::Rules(vec![Rule { key: 1, from: Offset(from), width }])
}

fn at(offset: i64) -> Checkpoint {
    Checkpoint { offset: Offset(offset), ..Checkpoint::default() }
}

impl Cluster {
    /// A route from [`TOPIC`], whose one partition has these replicas.
    fn routing(replicas: &[i32]) -> Self {
        let mut cluster = Self::with_partition(replicas, 2);
        cluster.accept(cluster.new_route(NAME, TOPIC, TARGET));
        cluster
    }

    fn new_route(&self, name: &str, source: &str, target: &str) -> CreateRoute {
        CreateRoute {
            name: name.into(),
            source: source.into(),
            target: target.into(),
            mode: RouteMode::Spread,
            partitions: 4,
            hot_rate: 100,
            start: RouteStart::Latest,
            starts: self.image.topic_named(source).map(|topic| (topic.id, vec![Offset(5)])),
        }
    }

    fn route(&self) -> &Route {
        self.image.route_named(NAME).unwrap()
    }

    fn feed(&self) -> &Feed {
        self.image.feed(self.route().target.id, 0)
    }

    fn amendment(&self, amendment: Amendment) -> AmendFeed {
        let (target, revision) = (self.route().target.id, self.feed().revision);
        let leader_epoch = self.partition().leader_epoch;
        AmendFeed { target, index: 0, leader_epoch, revision, amendment }
    }

    fn amend(&mut self, amendment: Amendment) {
        self.accept(self.amendment(amendment));
    }

    #[track_caller]
    fn refuse_for(&mut self, call: impl Call, code: ErrorCode, cause: &str) {
        let message = self.refuse(call, code);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_target_takes_after_its_source() {
    let mut cluster = Cluster::with_partition(&[1, 2], 2);
    cluster.configure("retention.ms", "5000");
    cluster.configure("max.message.bytes", "1000");
    cluster.configure("carril.balance.pinned", "true");
    let id = cluster.accept(cluster.new_route(NAME, TOPIC, TARGET));
    let target = cluster.image.topic(id).unwrap();
    let inherited = [("min.insync.replicas", "2"), ("retention.ms", "5000")];
    let own = [("cleanup.policy", "delete"), ("max.message.bytes", "1128")];
    assert_eq!(target.overrides, overrides(&[inherited, own].concat()));
    assert_eq!((target.partitions.len(), target.partitions[0].replicas.len()), (4, 2));
    assert_eq!(*cluster.feed(), Feed::starting_at(Offset(5)));
    assert!(cluster.image.route_into(id).is_some() && cluster.image.has_upgraded_logs());
}

#[test]
fn a_bad_route_is_refused_with_its_cause() {
    let mut cluster = Cluster::routing(&[1]);
    let compacted = overrides(&[("cleanup.policy", "compact,delete")]);
    cluster.accept(CreateTopic { overrides: compacted, ..CreateTopic::named("table") });
    for ([name, source, target], code, cause) in [
        ([NAME, TOPIC, "new"], DuplicateResource, "already exists"),
        (["a\nb", TOPIC, "new"], InvalidRequest, r#"named "a\nb""#),
        (["..", TOPIC, "new"], InvalidRequest, "cannot be named"),
        (["", TOPIC, "new"], InvalidRequest, "cannot be named"),
        (["r", "none", "new"], UnknownTopicOrPartition, "does not exist"),
        (["r", OFFSETS_TOPIC, "new"], InvalidRequest, "internal"),
        (["r", "table", "new"], InvalidRequest, "compacted"),
        (["r", TOPIC, "table"], TopicAlreadyExists, "already exists"),
        (["r", TOPIC, OFFSETS_TOPIC], InvalidRequest, "internal"),
        (["r", TOPIC, "a b"], InvalidTopicException, "cannot contain"),
        (["r", TOPIC, TOPIC], InvalidRequest, "cycle"),
        (["r", TARGET, TOPIC], InvalidRequest, "cycle"),
    ] {
        cluster.refuse_for(cluster.new_route(name, source, target), code, cause);
    }
    let good = cluster.new_route("r", TOPIC, "new");
    for partitions in [-1, 1, 1025, 65_540] {
        cluster.refuse_for(CreateRoute { partitions, ..good.clone() }, InvalidPartitions, "2 to");
    }
    cluster.refuse_for(CreateRoute { hot_rate: 0, ..good.clone() }, InvalidRequest, "hot rate");
    let starts = Some((cluster.route().target.id, Vec::new()));
    cluster.refuse_for(CreateRoute { starts, ..good }, LeaderNotAvailable, "where to start");
}

#[test]
fn routes_are_bounded_in_number() {
    let mut cluster = Cluster::routing(&[1]);
    for name in (1..256).map(|n| format!("r{n}")) {
        cluster.accept(cluster.new_route(&name, TOPIC, &name));
    }
    cluster.refuse_for(cluster.new_route("r", TOPIC, "new"), PolicyViolation, "256 routes");
}

#[test]
fn a_route_guards_its_topics_until_it_is_deleted() {
    let mut cluster = Cluster::routing(&[1]);
    let compact =
        |topic: &str| set(ConfigResource::Topic(topic.into()), "cleanup.policy", "compact");
    let widen = |topic: &str| AddPartitions {
        topic: topic.into(),
        count: 9,
        assignment: None,
        validate_only: false,
    };
    cluster.refuse_for(widen(TARGET), InvalidRequest, "target of route 'wide'");
    cluster.refuse_for(compact(TARGET), InvalidConfig, "target of route 'wide'");
    cluster.refuse_for(compact(TOPIC), InvalidConfig, "source of route 'wide'");
    let by_default = set(ConfigResource::Cluster, "log.cleanup.policy", "compact");
    cluster.refuse_for(by_default, InvalidConfig, "source of route 'wide'");
    cluster.accept(widen(TOPIC));
    cluster.accept(DeleteRoute(NAME.into()));
    cluster.accept(widen(TARGET));
    cluster.accept(compact(TARGET));
    cluster.refuse_for(alter(RouteChange::Pause), ResourceNotFound, "does not exist");
}

#[test]
fn a_deleted_topic_pauses_the_route_for_good() {
    for (topic, pause) in [(TOPIC, Pause::SourceDeleted), (TARGET, Pause::TargetDeleted)] {
        let mut cluster = Cluster::routing(&[1]);
        cluster.accept(DeleteTopic::Name(topic.into()));
        cluster.ignore(alter(RouteChange::Pause));
        assert_eq!(cluster.route().pause, Some(pause));
        cluster.refuse_for(alter(RouteChange::SkipGap), InvalidRequest, "was deleted.");
        cluster.accept(CreateTopic::named(topic));
        cluster.refuse_for(alter(RouteChange::Resume), InvalidRequest, "re-created");
    }
}

#[test]
fn a_gap_is_skipped_only_when_asked_and_only_once() {
    let mut cluster = Cluster::routing(&[1]);
    let late = cluster.amendment(Amendment::Pause(GAP));
    cluster.accept(late.clone());
    cluster.refuse_for(alter(RouteChange::Resume), InvalidRequest, "offsets 7 to 8");
    cluster.accept(alter(RouteChange::SkipGap));
    cluster.ignore(late);
    assert!(cluster.route().pause.is_none() && cluster.feed().may_skip);
    cluster.amend(Amendment::Skip(at(9)));
    assert_eq!((cluster.feed().may_skip, cluster.feed().start), (false, Offset(9)));
}

#[test]
fn the_hot_rate_changes_while_it_runs() {
    let mut cluster = Cluster::routing(&[1]);
    cluster.accept(alter(RouteChange::HotRate(7)));
    cluster.refuse_for(alter(RouteChange::HotRate(-7)), InvalidRequest, "hot rate");
    assert_eq!((cluster.route().hot_rate, cluster.route().pause), (7, None));
}

#[test]
fn a_deposed_leaders_rule_takes_no_effect() {
    let mut cluster = Cluster::routing(&[1, 2, 3]);
    let late = cluster.amendment(rules(10, 3));
    cluster.fence(&[1]);
    cluster.ignore(late);
    assert_eq!((cluster.route().pause, cluster.feed().doubted), (None, None));
}

#[test]
fn a_copy_of_an_answered_rule_takes_no_effect() {
    let mut cluster = Cluster::routing(&[1]);
    let first = cluster.amendment(rules(10, 3));
    cluster.accept(first.clone());
    cluster.amend(rules(20, 1));
    cluster.ignore(first);
    assert_eq!(cluster.feed().rules.len(), 2);
}

#[test]
fn a_rule_without_room_stays_out_even_when_room_is_made() {
    let mut cluster = Cluster::routing(&[1]);
    (0..Feed::MAX_RULES as i64).for_each(|from| cluster.amend(rules(from, 2)));
    let surplus = cluster.amendment(rules(1000, 3));
    cluster.accept(surplus.clone());
    cluster.amend(Amendment::Advance(at(900)));
    cluster.ignore(surplus);
    assert_eq!(cluster.feed().rules, [Rule { key: 1, from: Offset(255), width: 2 }]);
    cluster.amend(Amendment::Advance(at(800)));
    assert_eq!(cluster.feed().floor, at(900));
}

#[test]
fn an_unclean_election_in_the_source_pauses_the_route() {
    let mut cluster = Cluster::routing(&[1, 2, 3]);
    cluster.propose(&[1, 2]);
    cluster.fence(&[1, 2]);
    cluster.accept(elect(Election::Unclean));
    assert_eq!(cluster.route().pause, Some(Pause::UncleanSource { partition: 0 }));
    cluster.accept(alter(RouteChange::Resume));
    assert_eq!(cluster.feed().doubted, Some(cluster.partition().leader_epoch));
}

#[test]
fn an_unclean_election_in_the_target_pauses_the_route() {
    let mut cluster = Cluster::routing(&[1, 2, 3]);
    let (id, lane) = cluster.image.topic_named(TARGET).unwrap().each_partition().last().unwrap();
    let in_sync = lane.replicas[..2].to_vec();
    cluster.accept(cluster.proposal_for(id, &in_sync));
    cluster.fence(&in_sync.iter().map(|NodeId(id)| *id).collect::<Vec<_>>());
    cluster.accept(ElectLeader { topic: TARGET.into(), index: 3, election: Election::Unclean });
    assert_eq!(cluster.route().pause, Some(Pause::UncleanTarget { partition: 3 }));
}

#[test]
fn a_lone_replicas_crash_casts_doubt_on_its_first_epoch_after_and_pauses_nothing() {
    let mut cluster = Cluster::routing(&[1]);
    cluster.restart_cleanly(1);
    assert_eq!(cluster.feed().doubted, None);
    cluster.restart_after_crash(1);
    let epoch = cluster.partition().leader_epoch;
    cluster.restart_after_crash(1);
    assert_eq!((cluster.route().pause, cluster.feed().doubted), (None, Some(epoch)));
    cluster.amend(Amendment::Restart(at(5)));
    assert_eq!(cluster.feed().doubted, None);
}
