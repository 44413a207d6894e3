//! Consumer groups and their offsets.

use bytes::Bytes;
use carril_wire::ErrorCode::{self, *};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use crate::client::{Client, error, text, versions};
use crate::node::{Node, eventually};
use crate::requests::Topic;

crate::scenarios! {
    groups_and_transactions_have_coordinators,
    a_member_joins_syncs_beats_and_leaves,
    groups_are_described_and_listed,
    committed_offsets_come_back,
    offsets_and_empty_groups_can_be_deleted,
}

fn groups_and_transactions_have_coordinators(client: &mut Client) {
    for version in versions::<FindCoordinatorRequest>() {
        assert_eq!(find(client, version, 0), (None, 1));
        if version >= 1 {
            assert_eq!(find(client, version, 1), (None, 1));
            assert_eq!(find(client, version, 9), (Some(InvalidRequest), -1));
        }
    }
}

fn a_member_joins_syncs_beats_and_leaves(client: &mut Client) {
    await_coordinators(client);
    for version in versions::<JoinGroupRequest>() {
        let group = format!("life-{version}");
        let hasty = join_request(&group).with_session_timeout_ms(1);
        assert_eq!(error(client.call(version, &hasty).error_code), Some(InvalidSessionTimeout));
        let member = join(client, version, &group);
        for (id, expected) in [(text("stranger"), Some(UnknownMemberId)), (member, None)] {
            let synced = client.call(version.min(5), &sync(&group, &id));
            assert_eq!(
                (error(synced.error_code), synced.assignment.is_empty()),
                (expected, expected.is_some())
            );
            assert_eq!(
                error(client.call(version.min(4), &heartbeat(&group, &id)).error_code),
                expected
            );
            assert_eq!(leave(client, version.min(5), &group, id), expected);
        }
    }
}

fn groups_are_described_and_listed(client: &mut Client) {
    await_coordinators(client);
    let member = join(client, 9, "shown");
    client.ask(&sync("shown", &member));
    for version in versions::<DescribeGroupsRequest>() {
        let request = DescribeGroupsRequest::default()
            .with_groups(["shown", "shown", "unknown"].map(text).into());
        let groups =
            client.call(version, &request.with_include_authorized_operations(version >= 3)).groups;
        let states: Vec<_> =
            groups.iter().map(|group| (error(group.error_code), &*group.group_state)).collect();
        assert_eq!(states, [(None, "Stable"), ((version >= 6).then_some(GroupIdNotFound), "Dead")]);
        let member = &groups[0].members[0];
        assert_eq!((&*member.client_id, &*member.client_host), ("tester", "/127.0.0.1"));
    }
    let mut lists = |version, request: ListGroupsRequest| {
        client.call(version, &request).groups.iter().any(|group| group.group_id.as_str() == "shown")
    };
    assert!(
        versions::<ListGroupsRequest>().all(|version| lists(version, ListGroupsRequest::default()))
    );
    assert!(lists(5, ListGroupsRequest::default().with_states_filter(vec![text("STABLE")])));
    assert!(!lists(5, ListGroupsRequest::default().with_states_filter(vec![text("Empty")])));
    assert!(!lists(5, ListGroupsRequest::default().with_types_filter(vec![text("consumer")])));
}

fn committed_offsets_come_back(client: &mut Client) {
    await_coordinators(client);
    let topic = Topic::create(client, "committed", 2);
    for version in versions::<OffsetFetchRequest>() {
        let (offset, committing) = (i64::from(version), version.max(2));
        assert_eq!(committed(client.call(committing, &commit("kept", &topic, offset))), None);
        let unknown = client.call(committing, &commit("kept", &Topic::missing(), 1));
        assert_eq!(committed(unknown), Some(UnknownTopicOrPartition));
        let expected = [(None, offset, text("note")), (None, -1, text(""))];
        assert_eq!(positions(client, version, "kept", &topic), expected);
    }
    let all = OffsetFetchRequest::default().with_group_id(text("kept")).with_topics(None);
    assert_eq!(client.call(7, &all).topics[0].partitions.len(), 1);
}

fn offsets_and_empty_groups_can_be_deleted(client: &mut Client) {
    await_coordinators(client);
    let topic = Topic::create(client, "forgotten", 1);
    for version in versions::<DeleteGroupsRequest>() {
        client.ask(&commit("deleted", &topic, 1));
        let request = DeleteGroupsRequest::default()
            .with_groups_names(["deleted", "unknown"].map(text).into());
        let results = client.call(version, &request).results;
        assert_eq!(
            [0, 1].map(|place| error(results[place].error_code)),
            [None, Some(GroupIdNotFound)]
        );
    }
    let named = OffsetDeleteRequestTopic::default().with_name(topic.name.clone());
    let named = named.with_partitions(vec![OffsetDeleteRequestPartition::default()]);
    let request =
        OffsetDeleteRequest::default().with_group_id(text("deleted")).with_topics(vec![named]);
    assert_eq!(error(client.ask(&request).error_code), Some(GroupIdNotFound));
    client.ask(&commit("deleted", &topic, 1));
    assert_eq!(client.ask(&request).topics[0].partitions[0].error_code, 0);
    assert_eq!(positions(client, 9, "deleted", &topic)[0].1, -1);
}

#[test]
fn a_node_that_is_not_the_coordinator_says_so_at_every_version() {
    let node = Node::start(&[]);
    let client = &mut node.client();
    let topic = Topic::create(client, "t", 2);
    for version in versions::<OffsetFetchRequest>() {
        assert_eq!(positions(client, version, "g", &topic)[0].0, Some(NotCoordinator));
        assert_eq!(
            committed(client.call(version.max(2), &commit("g", &topic, 1))),
            Some(NotCoordinator)
        );
    }
    for version in versions::<DescribeGroupsRequest>() {
        let reply =
            client.call(version, &DescribeGroupsRequest::default().with_groups(vec![text("g")]));
        assert_eq!(error(reply.groups[0].error_code), Some(NotCoordinator));
        assert_eq!(leave(client, version.min(5), "g", text("m")), Some(NotCoordinator));
    }
}

#[test]
fn pipelined_commits_take_effect_in_order() {
    let node = Node::start(&[]);
    let client = &mut node.client();
    await_coordinators(client);
    let topic = Topic::create(client, "t", 1);
    let frames: Vec<_> =
        (1..=300).flat_map(|offset| client.frame(9, &commit("g", &topic, offset))).collect();
    client.write(&frames);
    assert!((0..300).all(|_| committed(client.receive::<OffsetCommitRequest>(9)).is_none()));
    assert_eq!(positions(client, 9, "g", &topic)[0].1, 300);
}

#[test]
fn a_parked_join_ends_with_its_socket() {
    let node = Node::start(&[]);
    let first = &mut node.client();
    await_coordinators(first);
    let member = join(first, 3, "g");
    let mut second = first.another();
    second.send(3, &join_request("g"));
    eventually(|| {
        error(first.ask(&heartbeat("g", &member)).error_code) == Some(RebalanceInProgress)
    });
    second.send(0, &ApiVersionsRequest::default());
    drop(second);
    node.until(|stats| stats.open_connections == 1);
}

pub fn await_coordinators(client: &mut Client) {
    eventually(|| {
        find(client, 0, 0).0.is_none() && client.ask(&ListGroupsRequest::default()).error_code == 0
    });
}

pub fn find(client: &mut Client, version: i16, kind: i8) -> (Option<ErrorCode>, i32) {
    let request = FindCoordinatorRequest::default().with_key_type(kind);
    if version < 4 {
        let reply = client.call(version, &request.with_key(text("g")));
        return (error(reply.error_code), reply.node_id.0);
    }
    let reply = client.call(version, &request.with_coordinator_keys(vec![text("g"), text("g")]));
    assert_eq!(reply.coordinators.len(), 1);
    (error(reply.coordinators[0].error_code), reply.coordinators[0].node_id.0)
}

pub fn join_request(group: &str) -> JoinGroupRequest {
    let protocol = JoinGroupRequestProtocol::default().with_name(text("range"));
    JoinGroupRequest::default()
        .with_group_id(text(group))
        .with_session_timeout_ms(300_000)
        .with_rebalance_timeout_ms(300_000)
        .with_protocol_type(text("test"))
        .with_protocols(vec![protocol.with_metadata(Bytes::from_static(b"subscription"))])
}

pub fn join(client: &mut Client, version: i16, group: &str) -> StrBytes {
    let mut reply = client.call(version, &join_request(group));
    if version >= 4 {
        assert_eq!(error(reply.error_code), Some(MemberIdRequired));
        reply = client.call(version, &join_request(group).with_member_id(reply.member_id));
    }
    assert_eq!(
        (error(reply.error_code), reply.generation_id, &reply.leader),
        (None, 1, &reply.member_id)
    );
    assert_eq!(reply.members[0].metadata, "subscription");
    reply.member_id
}

pub fn sync(group: &str, member: &StrBytes) -> SyncGroupRequest {
    let assignment = SyncGroupRequestAssignment::default().with_member_id(member.clone());
    let request =
        SyncGroupRequest::default().with_group_id(text(group)).with_member_id(member.clone());
    request
        .with_generation_id(1)
        .with_protocol_type(Some(text("test")))
        .with_protocol_name(Some(text("range")))
        .with_assignments(vec![assignment.with_assignment(Bytes::from_static(b"all"))])
}

fn heartbeat(group: &str, member: &StrBytes) -> HeartbeatRequest {
    HeartbeatRequest::default()
        .with_group_id(text(group))
        .with_member_id(member.clone())
        .with_generation_id(1)
}

fn leave(client: &mut Client, version: i16, group: &str, member: StrBytes) -> Option<ErrorCode> {
    let request = LeaveGroupRequest::default().with_group_id(text(group));
    let request = match version {
        3.. => request.with_members(vec![MemberIdentity::default().with_member_id(member)]),
        _ => request.with_member_id(member),
    };
    let reply = client.call(version, &request);
    error(reply.members.first().map_or(reply.error_code, |member| member.error_code))
}

pub fn commit(group: &str, topic: &Topic, offset: i64) -> OffsetCommitRequest {
    let position = OffsetCommitRequestPartition::default().with_committed_offset(offset);
    let position =
        position.with_committed_metadata(Some(text("note"))).with_committed_leader_epoch(0);
    let topic = OffsetCommitRequestTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(vec![position]);
    OffsetCommitRequest::default().with_group_id(text(group)).with_topics(vec![topic])
}

pub fn committed(response: OffsetCommitResponse) -> Option<ErrorCode> {
    error(response.topics[0].partitions[0].error_code)
}

/// The error, offset and metadata of partitions 0 and 1, or only the group's error.
fn positions(
    client: &mut Client,
    version: i16,
    group: &str,
    topic: &Topic,
) -> Vec<(Option<ErrorCode>, i64, StrBytes)> {
    let (name, indexes) = (topic.name.clone(), vec![0, 1, 0]);
    let (code, found): (_, Vec<_>) = if version < 8 {
        let topic =
            OffsetFetchRequestTopic::default().with_name(name).with_partition_indexes(indexes);
        let request =
            OffsetFetchRequest::default().with_group_id(text(group)).with_topics(Some(vec![topic]));
        let reply = client.call(version, &request);
        let all = reply.topics.into_iter().flat_map(|topic| topic.partitions);
        (
            reply.error_code,
            all.map(|each| (error(each.error_code), each.committed_offset, each.metadata.unwrap()))
                .collect(),
        )
    } else {
        let topic =
            OffsetFetchRequestTopics::default().with_name(name).with_partition_indexes(indexes);
        let group = OffsetFetchRequestGroup::default()
            .with_group_id(text(group))
            .with_topics(Some(vec![topic]));
        let reply = client
            .call(version, &OffsetFetchRequest::default().with_groups(vec![group]))
            .groups
            .remove(0);
        let all = reply.topics.into_iter().flat_map(|topic| topic.partitions);
        (
            reply.error_code,
            all.map(|each| (error(each.error_code), each.committed_offset, each.metadata.unwrap()))
                .collect(),
        )
    };
    if code == 0 { found } else { vec![(error(code), -1, text(""))] }
}
