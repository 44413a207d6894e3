//! Mixed requests, hidden things, and the rights that only some requests need.

use std::fmt::Debug;

use carril_wire::ErrorCode::{self, *};
use carril_wire::Timestamp;
use carril_wire::batch::BatchBuilder;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;

use crate::access::manual::rights;
use crate::access::requests::*;
use crate::access::stage::{Reply, Scene, Stage, insist};
use crate::client::text;
use crate::node::eventually;
use crate::requests::{TIME, Topic, metadata};

const NO_TOPIC: ErrorCode = TopicAuthorizationFailed;
const NO_GROUP: ErrorCode = GroupAuthorizationFailed;
const NO_CLUSTER: ErrorCode = ClusterAuthorizationFailed;
const NO_ID: ErrorCode = TransactionalIdAuthorizationFailed;

impl Stage {
    /// With these rights on `own`, the request in its latest version gets these errors.
    #[track_caller]
    fn row<R>(
        &mut self,
        given: &str,
        make: impl Fn(&Scene) -> R,
        errors: &[ErrorCode],
    ) -> R::Response
    where
        R: Request<Response: Debug>,
    {
        self.row_in(R::VERSIONS.max, given, make, errors)
    }

    #[track_caller]
    fn row_in<R>(
        &mut self,
        version: i16,
        given: &str,
        make: impl Fn(&Scene) -> R,
        errors: &[ErrorCode],
    ) -> R::Response
    where
        R: Request<Response: Debug>,
    {
        self.grant(&rights(given).concat(), &[]);
        let response = self.guest.call(version, &make(&self.scene));
        let (api, reply) = (ApiKey::try_from(R::KEY).unwrap(), Reply::of(&response));
        println!("> {api:?} v{version} with {given}: {:?}", reply.errors());
        assert_eq!(reply.errors(), errors, "{reply:?}");
        response
    }

    /// The request succeeds, and tells of `own` but not of `other`.
    #[track_caller]
    fn lists_own<R: Request<Response: Debug>>(&mut self, given: &str, make: impl Fn(&Scene) -> R) {
        let reply = Reply::of(&self.row(given, make, &[]));
        let Scene { own, other, .. } = &self.scene;
        assert!(reply.mentions(&own.name) && !reply.mentions(&other.name), "{reply:?}");
    }
}

#[test]
fn records() {
    let mut on = Stage::on_either("records");
    for version in [9, 13] {
        on.row_in(version, "Write on topic", |s| produce(&[&s.own, &s.other]), &[NO_TOPIC]);
    }
    let ends = [&on.scene.own, &on.scene.other].map(|topic| topic.end(&mut on.admin, 0));
    assert_eq!(ends, [3, 1]);
    for version in [12, 17] {
        let read = on.row_in(version, "Read on topic", |s| fetch(&[&s.other, &s.own]), &[NO_TOPIC]);
        let served = read.responses.iter().map(|topic| &topic.partitions[0]);
        let mut served = served.filter(|each| each.records.iter().any(|all| !all.is_empty()));
        assert_eq!((served.next().unwrap().high_watermark, served.next()), (3, None));
    }
    on.row_in(9, "Write on topic", |_| produce(&[&Topic::missing()]), &[NO_TOPIC]);
    on.row_in(13, "nothing", |_| produce(&[&Topic::missing()]), &[UnknownTopicId]);
    on.row_in(12, "Read on topic", |_| fetch(&[&Topic::missing()]), &[NO_TOPIC]);
    on.row_in(13, "nothing", |_| fetch(&[&Topic::missing()]), &[UnknownTopicId]);
    on.row_in(12, "Read on topic", |s| fetch(&[&s.own]).with_replica_id(1.into()), &[NO_TOPIC]);
    let follower = fetch_request::ReplicaState::default().with_replica_id(1.into());
    on.row("Read on topic", |s| fetch(&[&s.own]).with_replica_state(follower.clone()), &[NO_TOPIC]);
}

#[test]
fn what_metadata_shows() {
    let mut on = Stage::on_either("shown");
    let existing = |names: &[&str]| metadata(names).with_allow_auto_topic_creation(false);
    on.lists_own("Read on topic", |_| MetadataRequest::default().with_topics(None));
    on.lists_own("Write on topic", |_| describe_topics(&[]));
    on.row("Describe on topic", |s| describe_topics(&[&s.other.name, &s.own.name]), &[NO_TOPIC]);
    on.row("Describe on topic", |s| existing(&[&s.other.name, "missing"]), &[NO_TOPIC, NO_TOPIC]);
    on.row("Describe on topic", |_| existing(&["shown-own-new"]), &[UnknownTopicOrPartition]);
    on.row("Describe on topic", |_| metadata(&["shown-own-new"]), &[NO_TOPIC]);
    on.row("Create on cluster", |_| metadata(&["shown-own-new"]), &[NO_TOPIC]);
    assert_eq!(
        Reply::of(&on.admin.ask(&existing(&["shown-own-new"]))).errors(),
        [UnknownTopicOrPartition]
    );
    on.grant(&rights("Describe on topic, Create on cluster").concat(), &[]);
    insist(&mut on.guest, 12, &metadata(&["shown-own-new"]));

    let by_id = |s: &Scene| {
        let topic = metadata_request::MetadataRequestTopic::default().with_name(None);
        MetadataRequest::default().with_topics(Some(vec![topic.with_topic_id(s.other.id)]))
    };
    assert_eq!(on.row("Describe on topic", by_id, &[NO_TOPIC]).topics[0].name, None);
}

#[test]
fn authorized_operations() {
    const READ_AND_DESCRIBE: i32 = 1 << 3 | 1 << 8;
    let mut on = Stage::on_either("operations");
    let topic = |s: &Scene| metadata(&[&s.own.name]).with_include_topic_authorized_operations(true);
    let of_topic = on.row("Read on topic", topic, &[]).topics[0].topic_authorized_operations;
    let paged = on.row("Read on topic", |s| describe_topics(&[&s.own.name]), &[]);
    let group = |s: &Scene| {
        let request = DescribeGroupsRequest::default().with_groups(vec![text(&s.own.name)]);
        request.with_include_authorized_operations(true)
    };
    let of_group = on.row("Read on group", group, &[]).groups[0].authorized_operations;
    assert_eq!(
        [of_topic, paged.topics[0].topic_authorized_operations, of_group],
        [READ_AND_DESCRIBE; 3]
    );
    for (given, bits) in [("Create on cluster", 0), ("Alter on cluster", 1 << 7 | 1 << 8)] {
        let newer =
            DescribeClusterRequest::default().with_include_cluster_authorized_operations(true);
        let older = metadata(&[]).with_include_cluster_authorized_operations(true);
        assert_eq!(on.row(given, |_| newer.clone(), &[]).cluster_authorized_operations, bits);
        assert_eq!(
            on.row_in(10, given, |_| older.clone(), &[]).cluster_authorized_operations,
            bits
        );
    }
}

#[test]
fn creating_and_deleting_topics() {
    let mut on = Stage::on_either("topics");
    let made = on.row("Create on topic", |_| create(&["topics-own-a", "topics-a"]), &[NO_TOPIC; 2]);
    let made = made.topics.into_iter().find(|topic| topic.error_code == 0).unwrap();
    assert_eq!((made.topic_config_error_code, made.num_partitions), (NO_TOPIC.code(), -1));
    assert_eq!(made.configs.unwrap_or_default(), []);
    let made = on.row("Create on topic, AlterConfigs on topic", |_| create(&["topics-own-b"]), &[]);
    assert!(Reply::of(&made).mentions("cleanup.policy"));
    on.row("nothing", |s| create(&[&s.own.name]), &[NO_TOPIC]);

    on.row("Delete on topic", |_| delete("missing", 6), &[NO_TOPIC]);
    on.row("Describe on topic", |_| delete("topics-own-none", 6), &[UnknownTopicOrPartition]);
    on.row("Describe on topic", |s| delete(&s.own.name, 6), &[NO_TOPIC]);
    let by_id = |topic: &Topic| {
        let named = delete_topics_request::DeleteTopicState::default().with_topic_id(topic.id);
        delete("", 6).with_topics(vec![named])
    };
    assert_eq!(on.row("Delete on topic", |s| by_id(&s.other), &[NO_TOPIC]).responses[0].name, None);
    on.row("nothing", |_| by_id(&Topic::missing()), &[UnknownTopicId]);
    on.row("Delete on topic", |s| by_id(&s.doomed), &[]);
}

#[test]
fn settings() {
    let mut on = Stage::on_either("settings");
    let both = |kind| [(kind, "settings-own"), (kind, "settings-other")];
    on.row("DescribeConfigs on topic", |_| describe_configs(&both(TOPIC)), &[NO_TOPIC]);
    on.row("DescribeConfigs on group", |_| describe_configs(&both(GROUP)), &[NO_GROUP]);
    on.row("All on cluster", |_| describe_configs(&[(TOPIC, "missing")]), &[NO_TOPIC]);
    on.row(
        "Alter on cluster",
        |_| describe_configs(&[(BROKER, ""), (BROKER, "1")]),
        &[NO_CLUSTER; 2],
    );
    on.row("DescribeConfigs on cluster", |_| describe_configs(&[(BROKER, "1")]), &[]);
    on.row("AlterConfigs on topic", |_| edit_configs(&both(TOPIC)), &[NO_TOPIC]);
    on.row("AlterConfigs on group", |_| edit_configs(&both(GROUP)), &[NO_GROUP]);
    on.row("Alter on cluster", |_| edit_configs(&[(BROKER, "")]), &[NO_CLUSTER]);
    on.row("Alter on cluster", |_| edit_configs(&[(BROKER, "1")]), &[NO_CLUSTER]);
    on.row("AlterConfigs on cluster", |_| edit_configs(&[(BROKER, "")]), &[]);
}

#[test]
fn groups_and_offsets() {
    let mut on = Stage::on_either("groups");
    let reader = "Read on group, Read on topic";
    on.row(reader, |s| commit(&s.own.name, &[&s.own, &s.other], 1), &[NO_TOPIC]);
    let stored = [&on.scene.own, &on.scene.other].map(|topic| {
        let found = on.admin.call(7, &offsets("groups-own", Some(&[topic]), 7));
        found.topics[0].partitions[0].committed_offset
    });
    assert_eq!(stored, [1, 0]);
    on.row(reader, |s| commit(&s.own.name, &[&Topic::missing()], 1), &[NO_TOPIC]);
    on.row(reader, |s| offsets(&s.own.name, Some(&[&s.own, &s.other]), 9), &[NO_TOPIC]);
    on.lists_own(reader, |s| offsets(&s.own.name, None, 9));
    on.lists_own("Read on group", |_| ListGroupsRequest::default());
    let both = |s: &Scene| vec![text(&s.own.name), text(&s.other.name)];
    on.row("Read on group", |s| DescribeGroupsRequest::default().with_groups(both(s)), &[NO_GROUP]);
    on.row(
        "Delete on group, Read on topic",
        |s| delete_offsets(&s.own.name, &[&s.own, &s.other]),
        &[NO_TOPIC],
    );
    on.row(
        "Delete on group",
        |s| DeleteGroupsRequest::default().with_groups_names(both(s)),
        &[NO_GROUP],
    );
}

#[test]
fn the_consumer_protocol() {
    let mut on = Stage::on_either("modern");
    let reader = "Read on group, Read on topic";
    on.row(reader, |s| enrol("modern-own-a", &[&s.own, &s.other]), &[NO_TOPIC]);
    insist(&mut on.admin, 1, &enrol("modern-own-a", &[&on.scene.other]));
    let described =
        ConsumerGroupDescribeRequest::default().with_group_ids(vec![text("modern-own-a")]);
    eventually(|| Reply::of(&on.admin.ask(&described)).mentions(&on.scene.other.id.to_string()));
    assert_eq!(on.row(reader, |_| described.clone(), &[NO_TOPIC]).groups[0].members, []);

    let mut beat = enrol("modern-own-b", &[]).with_subscribed_topic_regex(Some(text("modern-.*")));
    let mut assigned = Vec::new();
    eventually(|| {
        let orders = insist(&mut on.guest, 1, &beat);
        beat.member_epoch = orders.member_epoch;
        let topics = orders.assignment.into_iter().flat_map(|it| it.topic_partitions);
        assigned = topics.map(|topic| topic.topic_id).collect();
        !assigned.is_empty()
    });
    assert!(assigned.contains(&on.scene.own.id) && !assigned.contains(&on.scene.other.id));
}

#[test]
fn producers_and_transactions() {
    let mut on = Stage::on_either("writers");
    on.row("Read on topic, Write on transactional id", |_| init(None), &[NO_CLUSTER]);
    on.row("Write on topic", |_| init(None), &[]);
    on.row("IdempotentWrite on cluster", |_| init(None), &[]);
    on.row("All on group", |s| find(&s.own.name, 1, 4), &[NO_ID]);
    on.row("Write on transactional id", |s| find(&s.own.name, 1, 4), &[]);

    let writer = "Write on transactional id, Write on topic";
    let mixed = |s: &Scene| add_partitions(s, &[&s.own, &s.other]);
    on.row_in(3, writer, mixed, &[NO_TOPIC, OperationNotAttempted]);
    on.row("Write on topic", in_transaction, &[NO_ID]);
    on.row("Write on topic", |s| produce(&[&s.own]).with_transactional_id(Some(text("any"))), &[]);
    on.row(writer, in_transaction, &[]);
    let offsets = |s: &Scene| commit_in_transaction(s, &[&s.own, &s.other]);
    on.row("Write on transactional id, Read on group, Read on topic", offsets, &[NO_TOPIC]);

    insist(&mut on.admin, 3, &mixed(&on.scene));
    let described =
        DescribeTransactionsRequest::default().with_transactional_ids(vec![text("writers-own")]);
    on.lists_own(writer, |_| described.clone());
    on.lists_own(writer, |_| ListTransactionsRequest::default());
}

fn in_transaction(scene: &Scene) -> ProduceRequest {
    let mut builder = BatchBuilder::new();
    builder.producer(carril_wire::ProducerId(scene.producer.0.0), scene.producer.1, 0);
    builder.transactional();
    builder.push(Timestamp(*TIME), None, Some(b"t"));
    let request = scene.own.produce(0, builder.finish().to_bytes());
    request.with_transactional_id(Some(text(&scene.own.name)))
}
