//! What has begun under a right does not go on without it.

use carril_metadata::access::{Operation, ResourceKind};
use carril_wire::ErrorCode::{FetchSessionIdNotFound, TopicAuthorizationFailed};
use kafka_protocol::messages::*;

use super::requests::{enrol, fetch, produce};
use super::stage::{Reply, Right, Stage};
use crate::client::text;
use crate::requests::values;

const READ: Right = (Operation::Read, ResourceKind::Topic);
const WRITE: Right = (Operation::Write, ResourceKind::Topic);
const JOIN: Right = (Operation::Read, ResourceKind::Group);

#[test]
fn a_fetch_session_follows_the_acls_and_serves_no_other_connection() {
    let mut on = Stage::on_carril("session");
    on.grant(&[READ], &[]);
    let id = on.guest.ask(&on.scene.own.fetch(&[(0, 1)]).with_session_epoch(0)).session_id;
    let next = |epoch| FetchRequest::default().with_session_id(id).with_session_epoch(epoch);
    assert_eq!(Reply::of(&on.guest.another().ask(&next(1))).errors(), [FetchSessionIdNotFound]);
    assert_eq!(on.guest.ask(&next(1)).responses, []);

    on.grant(&[], &[]);
    assert_eq!(Reply::of(&on.guest.ask(&next(2))).errors(), [TopicAuthorizationFailed]);
    on.scene.own.append(&mut on.admin, 0, b"secret");
    assert_eq!(values(&on.guest.ask(&next(3))), [(0, vec![])]);
    on.grant(&[READ], &[]);
    assert_eq!(values(&on.guest.ask(&next(4))), [(0, vec![b"secret".to_vec()])]);
}

#[test]
fn a_right_to_write_covers_no_other_topic_and_ends_with_its_acl() {
    let mut on = Stage::on_carril("writing");
    let (own, other) = (produce(&[&on.scene.own]), produce(&[&on.scene.other]));
    for version in [12, 13] {
        on.grant(&[WRITE], &[]);
        for (request, errors) in [(&own, 0), (&own, 0), (&other, 1), (&other, 1), (&own, 0)] {
            let reply = Reply::of(&on.guest.call(version, request));
            assert_eq!(reply.errors(), vec![TopicAuthorizationFailed; errors]);
        }
        on.grant(&[], &[]);
        assert_eq!(Reply::of(&on.guest.call(version, &own)).errors(), [TopicAuthorizationFailed]);
    }
}

#[test]
fn a_parked_fetch_ends_without_what_it_had_read() {
    let mut on = Stage::on_carril("parked");
    on.grant(&[READ], &[]);
    let parked = fetch(&[&on.scene.own]).with_min_bytes(1 << 20).with_max_wait_ms(500_000);
    // They leave in one write, and the first is answered only once the second has parked.
    let frames = [on.guest.frame(3, &ApiVersionsRequest::default()), on.guest.frame(12, &parked)];
    on.guest.write(&frames.concat());
    on.guest.receive::<ApiVersionsRequest>(3);
    on.grant(&[], &[]);
    let ended = on.guest.receive::<FetchRequest>(12);
    assert_eq!(Reply::of(&ended).errors(), [TopicAuthorizationFailed]);
    assert_eq!(values(&ended), [(0, vec![])]);
}

#[test]
fn a_replicas_right_is_not_left_to_a_consumer_in_the_same_session() {
    let mut on = Stage::on_carril("replica");
    on.grant(&[(Operation::ClusterAction, ResourceKind::Cluster)], &[]);
    let opening = fetch(&[&on.scene.other]).with_replica_id(2.into()).with_session_epoch(0);
    let opened = on.guest.call(12, &opening);
    assert_eq!(values(&opened), [(0, vec![b"first".to_vec()])]);
    let next = FetchRequest::default().with_session_id(opened.session_id).with_session_epoch(1);
    assert_eq!(Reply::of(&on.guest.call(12, &next)).errors(), [TopicAuthorizationFailed]);
}

#[test]
fn a_member_loses_the_topics_that_it_may_no_longer_describe() {
    let mut on = Stage::on_carril("member");
    on.grant(&[JOIN, READ], &[]);
    let beat = enrol("member-own-g", &[]).with_subscribed_topic_regex(Some(text(".*")));
    let joined = on.guest.ask(&beat);
    assert_eq!(joined.assignment.unwrap().topic_partitions.len(), 2);
    on.grant(&[JOIN], &[]);
    let told = on.guest.ask(&beat.with_member_epoch(joined.member_epoch));
    assert_eq!(told.assignment.unwrap().topic_partitions, []);
}

#[test]
fn a_denied_write_that_expects_no_reply_costs_the_connection() {
    let mut on = Stage::on_carril("silent");
    on.guest.send(9, &produce(&[&on.scene.own]).with_acks(0));
    assert_eq!((on.guest.rest(), on.scene.own.end(&mut on.admin, 0)), (vec![], 1));
}
