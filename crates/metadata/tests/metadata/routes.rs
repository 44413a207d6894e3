//! Routes in the image: their stored bytes, and the rules that a feed keeps.

use carril_metadata::{
    Change, Checkpoint, Feed, Image, Pause, Record, Route, RouteEnd, RouteMode, RouteStart, Rule,
};
use carril_wire::{LeaderEpoch, Offset, TopicId};
use uuid::Uuid;

use crate::encoding::hex;

const TARGET: TopicId = TopicId(Uuid::from_bytes([0xbb; 16]));
const ROUTE: &str = "\
    0e0172\
    10aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa0173\
    10bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb0174\
    0100020301";
const FEED: &str = "1010bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb0202040308010a01060e08011201";

fn route(pause: Pause) -> Record {
    Record::Route(Box::new(Route {
        name: "r".into(),
        source: RouteEnd { id: TopicId(Uuid::from_bytes([0xaa; 16])), name: "s".into() },
        target: RouteEnd { id: TARGET, name: "t".into() },
        mode: RouteMode::Spread,
        start: RouteStart::Earliest,
        lanes: 2,
        hot_rate: 3,
        pause: Some(pause),
    }))
}

fn feed() -> Record {
    let feed = Feed {
        revision: 2,
        start: Offset(2),
        floor: Checkpoint { era: 3, offset: Offset(4), marks: vec![Offset(5)] },
        rules: rules(&[(6, 7, 8)]),
        doubted: Some(LeaderEpoch(9)),
        may_skip: true,
    };
    Record::Feed(TARGET, 1, Box::new(feed))
}

fn rules(all: &[(u64, i64, u16)]) -> Vec<Rule> {
    all.iter().map(|&(key, from, width)| Rule { key, from: Offset(from), width }).collect()
}

#[track_caller]
fn check(record: Record, golden: &str) {
    let change = Change { based_on: 0, records: vec![record] };
    assert_eq!(hex(&change.encode()), format!("030001{golden}"));
    assert_eq!(Change::decode(&change.encode()).unwrap(), change);
}

#[test]
fn the_records_of_routes_keep_their_bytes() {
    let (partition, low, high) = (1, Offset(2), Offset(3));
    for (pause, golden) in [
        (Pause::Operator, "00"),
        (Pause::UncleanSource { partition }, "0102"),
        (Pause::UncleanTarget { partition }, "0202"),
        (Pause::Overtaken { partition, next: low, start: high }, "03020406"),
        (Pause::SourceLost { partition, end: low, routed: high }, "04020406"),
        (Pause::TargetLost { partition }, "0502"),
        (Pause::SourceDeleted, "06"),
        (Pause::TargetDeleted, "07"),
    ] {
        check(route(pause), &format!("{ROUTE}{golden}"));
    }
    check(Record::RouteDeleted(TARGET), "0f10bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb");
    check(feed(), FEED);
}

#[test]
fn a_snapshot_has_a_route_and_its_feeds_until_it_is_deleted() {
    let mut image = Image::default();
    [route(Pause::Operator), feed()].into_iter().for_each(|record| image.apply(record));
    assert!(hex(&image.encode()).ends_with(&format!("02{ROUTE}00{FEED}")));
    assert_eq!(Image::decode(&image.encode()).unwrap(), image);
    image.apply(Record::RouteDeleted(TARGET));
    assert_eq!(image.encode(), Image::default().encode());
}

#[test]
fn a_rule_displaces_those_of_its_key_that_start_no_earlier() {
    let mut feed = Feed::default();
    let added = rules(&[(2, 10, 2), (2, 30, 3), (1, 30, 4), (2, 20, 5), (2, 20, 1)]);
    added.into_iter().for_each(|rule| feed.add_rule(rule));
    assert_eq!(feed.rules, rules(&[(1, 30, 4), (2, 10, 2), (2, 20, 1)]));
    assert_eq!(feed.spread().copied().collect::<Vec<_>>(), rules(&[(1, 30, 4)]));
}

#[test]
fn the_floor_takes_only_the_rules_that_have_ended_before_it() {
    let all = [(1, 5, 2), (1, 10, 3), (1, 11, 1), (2, 5, 2), (2, 10, 1), (3, 11, 2)];
    let mut feed = Feed { rules: rules(&all), ..Feed::default() };
    feed.set_floor(Checkpoint { offset: Offset(10), ..Checkpoint::default() });
    assert_eq!(feed.rules, rules(&[(1, 10, 3), (1, 11, 1), (3, 11, 2)]));
}
