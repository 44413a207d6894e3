//! Groups with the consumer protocol.

use carril_wire::ErrorCode::*;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::*;

use crate::client::{Client, error, text, versions};
use crate::groups::{await_coordinators, commit, committed, join_request};
use crate::node::{Node, eventually};
use crate::requests::Topic;

const GROUP_RESOURCE: i8 = 32;

crate::scenarios! {
    a_consumer_joins_is_assigned_and_leaves,
    consumer_groups_are_described_and_listed_as_such,
    offsets_need_the_member_s_epoch,
    a_group_s_own_interval_is_handed_out,
    a_member_that_goes_on_after_leaving_is_sent_to_join_again,
    a_revocation_waits_for_a_burst_of_subscriptions_to_end,
}

fn a_consumer_joins_is_assigned_and_leaves(client: &mut Client) {
    await_coordinators(client);
    let topic = Topic::create(client, "assigned", 2);
    for version in versions::<ConsumerGroupHeartbeatRequest>() {
        let nameless = join("nameless", &topic).with_member_id(text(""));
        let answer = client.call(version, &nameless);
        assert_eq!(error(answer.error_code), (version >= 1).then_some(InvalidRequest));
        assert_eq!(answer.member_id.map(|id| id.len()), (version == 0).then_some(22));

        let joined = client.call(version, &join("whole", &topic));
        let assigned = &joined.assignment.unwrap().topic_partitions[0];
        assert_eq!((assigned.topic_id, &assigned.partitions[..]), (topic.id, &[0, 1][..]));
        let fenced = client.call(version, &beat("whole", 99));
        assert_eq!(error(fenced.error_code), Some(FencedMemberEpoch));
        assert!(fenced.error_message.unwrap().contains("epoch 99"));
        assert_eq!(client.call(version, &beat("whole", -1)).member_epoch, -1);
    }
}

fn consumer_groups_are_described_and_listed_as_such(client: &mut Client) {
    await_coordinators(client);
    let topic = Topic::create(client, "matched", 1);
    let by_pattern = join("modern", &topic).with_subscribed_topic_names(None);
    client.ask(&by_pattern.with_subscribed_topic_regex(Some(text("mat.*d"))));
    client.ask(&commit("plain", &topic, 1));
    for version in versions::<ConsumerGroupDescribeRequest>() {
        let ids = ["modern", "plain", "absent", ""].map(text).into();
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(ids);
        let groups = client.call(version, &request.with_include_authorized_operations(true)).groups;
        let errors: Vec<_> = groups.iter().map(|group| error(group.error_code)).collect();
        assert_eq!(
            errors,
            [None, Some(GroupIdNotFound), Some(GroupIdNotFound), Some(InvalidGroupId)]
        );
        let (group, member) = (&groups[0], &groups[0].members[0]);
        assert_eq!((&*group.group_state, &*group.assignor_name), ("Stable", "uniform"));
        assert_eq!(member.target_assignment.topic_partitions[0].topic_name, topic.name);
        assert_eq!(member.member_type, if version >= 1 { 1 } else { -1 });
    }
    for version in versions::<DescribeGroupsRequest>() {
        let request = DescribeGroupsRequest::default().with_groups(vec![text("modern")]);
        let group = client.call(version, &request).groups.remove(0);
        let expected = ((version >= 6).then_some(GroupIdNotFound), "Dead");
        assert_eq!((error(group.error_code), &*group.group_state), expected);
    }
    let request = ListGroupsRequest::default().with_types_filter(vec![text("Consumer")]);
    let listed = client.ask(&request).groups;
    let lists = |id| listed.iter().any(|group| group.group_id.as_str() == id);
    assert!(lists("modern") && !lists("plain"));
}

fn offsets_need_the_member_s_epoch(client: &mut Client) {
    await_coordinators(client);
    let topic = Topic::create(client, "guarded", 1);
    let epoch = client.ask(&join("guarding", &topic)).member_epoch;
    let own = commit("guarding", &topic, 1).with_member_id(text("a"));
    for (sent, expected) in [(epoch, None), (epoch + 1, Some(StaleMemberEpoch))] {
        let own = own.clone().with_generation_id_or_member_epoch(sent);
        assert_eq!(committed(client.call(9, &own)), expected);
        assert_eq!(committed(client.call(8, &own)), Some(UnsupportedVersion));
        let group = OffsetFetchRequestGroup::default().with_group_id(text("guarding"));
        let group = group.with_member_id(Some(text("a"))).with_member_epoch(sent);
        let fetched = client.call(9, &OffsetFetchRequest::default().with_groups(vec![group]));
        assert_eq!(error(fetched.groups[0].error_code), expected);
    }
}

fn a_group_s_own_interval_is_handed_out(client: &mut Client) {
    await_coordinators(client);
    let joined = client.ask(&join("unhurried", &Topic::missing()));
    assert_eq!(joined.heartbeat_interval_ms, 5000);
    let setting = AlterableConfig::default().with_name(text("consumer.heartbeat.interval.ms"));
    let group = AlterConfigsResource::default()
        .with_resource_type(GROUP_RESOURCE)
        .with_resource_name(text("unhurried"))
        .with_configs(vec![setting.with_value(Some(text("7000")))]);
    client.ask(&IncrementalAlterConfigsRequest::default().with_resources(vec![group]));
    eventually(|| {
        client.ask(&beat("unhurried", joined.member_epoch)).heartbeat_interval_ms == 7000
    });
}

fn a_member_that_goes_on_after_leaving_is_sent_to_join_again(client: &mut Client) {
    await_coordinators(client);
    let topic = Topic::create(client, "rejoined", 1);
    client.ask(&join("hasty", &topic));
    client.ask(&beat("hasty", -1));
    let partial = beat("hasty", 0).with_subscribed_topic_names(Some(vec![topic.name.clone()]));
    assert_eq!(error(client.ask(&partial).error_code), Some(UnknownMemberId));
    let lacking = join("hasty", &topic).with_topic_partitions(None);
    assert_eq!(error(client.ask(&lacking).error_code), Some(InvalidRequest));
    assert_eq!(client.ask(&join("hasty", &topic)).assignment.unwrap().topic_partitions.len(), 1);
}

fn a_revocation_waits_for_a_burst_of_subscriptions_to_end(client: &mut Client) {
    await_coordinators(client);
    let topic = Topic::create(client, "dropped", 1);
    let epoch = client.ask(&join("fickle", &topic)).member_epoch;
    let change = beat("fickle", epoch).with_subscribed_topic_names(Some(vec![text("another")]));
    let asked = std::time::Instant::now();
    assert_eq!(client.ask(&change).assignment.unwrap().topic_partitions, []);
    assert!(asked.elapsed().as_millis() >= 25);
}

#[test]
fn the_node_s_settings_reach_its_groups() {
    let node = Node::start(&[
        ("group.consumer.assignors", "range"),
        ("group.consumer.max.size", "1"),
        ("group.consumer.migration.policy", "disabled"),
        ("group.consumer.session.timeout.ms", "45000"),
        ("group.consumer.heartbeat.interval.ms", "60000"),
    ]);
    let client = &mut node.client();
    await_coordinators(client);
    let first = join("g", &Topic::missing());
    let uniform = first.clone().with_server_assignor(Some(text("uniform")));
    assert_eq!(error(client.ask(&uniform).error_code), Some(UnsupportedAssignor));
    assert_eq!(client.ask(&first).heartbeat_interval_ms, 15_000, "kept below the session");
    let second = first.with_member_id(text("b"));
    assert_eq!(error(client.ask(&second).error_code), Some(GroupMaxSizeReached));
    assert_eq!(error(client.ask(&join_request("g")).error_code), Some(InconsistentGroupProtocol));
}

/// From member `a`.
pub fn beat(group: &str, epoch: i32) -> ConsumerGroupHeartbeatRequest {
    let request = ConsumerGroupHeartbeatRequest::default().with_group_id(text(group));
    request.with_member_id(text("a")).with_member_epoch(epoch)
}

pub fn join(group: &str, topic: &Topic) -> ConsumerGroupHeartbeatRequest {
    beat(group, 0)
        .with_rebalance_timeout_ms(60_000)
        .with_subscribed_topic_names(Some(vec![topic.name.clone()]))
        .with_topic_partitions(Some(Vec::new()))
}
