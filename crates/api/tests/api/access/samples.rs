//! A request for each API, which would have an effect or show something if it were let through.

use std::fmt::Debug;

use bytes::Bytes;
use carril_metadata::access::{Operation, Permission, ResourceKind};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;
use uuid::Uuid;

use super::requests::*;
use super::stage::{Reply, Scene, acl, acls_of, describe_acls};
use crate::client::{Client, text};
use crate::requests::metadata;

/// What a client may send before it has authenticated.
pub const OPEN: [ApiKey; 3] =
    [ApiKey::ApiVersions, ApiKey::SaslHandshake, ApiKey::SaslAuthenticate];

/// No node has this id.
const ABSENT: i32 = 77;

type Sender = Box<dyn Fn(&Scene, &mut Client, i16)>;

pub struct Sample {
    key: i16,
    send: Sender,
    receive: fn(&mut Client, i16) -> Reply,
}

/// Each advertised API that is not open, with its sample and its versions.
pub fn advertised(client: &mut Client) -> Vec<(ApiKey, Sample, Vec<i16>)> {
    let mut samples: Vec<_> =
        [records(), topics(), groups(), transactions(), cluster(), security()]
            .into_iter()
            .flatten()
            .collect();
    let apis = client.ask(&ApiVersionsRequest::default()).api_keys.into_iter();
    let apis = apis.map(|api| (ApiKey::try_from(api.api_key).unwrap(), api));
    let with_sample = |(key, api): (ApiKey, api_versions_response::ApiVersion)| {
        let place = samples.iter().position(|sample| sample.key == api.api_key);
        let sample = samples.remove(place.unwrap_or_else(|| panic!("{key:?} needs a sample")));
        // The first three versions of Produce are advertised only for librdkafka's sake.
        let first = if key == ApiKey::Produce { 3 } else { api.min_version };
        (key, sample, (first..=api.max_version).collect())
    };
    apis.filter(|(key, _)| !OPEN.contains(key)).map(with_sample).collect()
}

impl Sample {
    pub fn send(&self, scene: &Scene, client: &mut Client, version: i16) {
        (self.send)(scene, client, version);
    }

    pub fn call(&self, scene: &Scene, client: &mut Client, version: i16) -> Reply {
        self.send(scene, client, version);
        (self.receive)(client, version)
    }
}

fn sample<R: Request<Response: Debug> + 'static>(make: fn(&Scene, i16) -> R) -> Sample {
    Sample {
        key: R::KEY,
        send: Box::new(move |scene, client, version| client.send(version, &make(scene, version))),
        receive: |client, version| Reply::of(&client.receive::<R>(version)),
    }
}

fn records() -> Vec<Sample> {
    vec![
        sample(|s, _| produce(&[&s.own])),
        sample(|s, _| fetch(&[&s.own])),
        sample(|s, _| s.own.list_offsets(&[(0, -1)]).with_replica_id((-1).into())),
        sample(|s, _| {
            let topic = offset_for_leader_epoch_request::OffsetForLeaderTopic::default();
            let topic = topic.with_topic(s.own.name.clone()).with_partitions(one());
            OffsetForLeaderEpochRequest::default().with_topics(vec![topic])
        }),
        sample(|s, _| {
            use delete_records_request::*;
            let topic = DeleteRecordsTopic::default().with_name(s.own.name.clone());
            let topic =
                topic.with_partitions(vec![DeleteRecordsPartition::default().with_offset(1)]);
            DeleteRecordsRequest::default().with_topics(vec![topic])
        }),
        sample(|s, _| {
            let topic = describe_producers_request::TopicRequest::default();
            let topic = topic.with_name(s.own.name.clone()).with_partition_indexes(vec![0]);
            DescribeProducersRequest::default().with_topics(vec![topic])
        }),
    ]
}

fn topics() -> Vec<Sample> {
    vec![
        sample(|s, _| metadata(&[&format!("{}-used", s.own.name.as_str())])),
        sample(|s, _| describe_topics(&[&s.own.name])),
        sample(|s, _| create(&[&format!("{}-new", s.own.name.as_str())])),
        sample(|s, version| delete(&s.doomed.name, version)),
        sample(|s, _| {
            let topic = create_partitions_request::CreatePartitionsTopic::default();
            let topic = topic.with_name(s.own.name.clone()).with_count(2).with_assignments(None);
            CreatePartitionsRequest::default().with_topics(vec![topic]).with_timeout_ms(30_000)
        }),
        sample(|s, _| describe_configs(&[(TOPIC, &s.own.name)])),
        sample(|s, _| edit_configs(&[(TOPIC, &s.own.name)])),
        sample(|s, _| {
            use alter_configs_request::*;
            let config = AlterableConfig::default().with_name(text("max.message.bytes"));
            let resource = AlterConfigsResource::default()
                .with_resource_type(TOPIC)
                .with_resource_name(text(&s.own.name))
                .with_configs(vec![config.with_value(Some(text("60000")))]);
            AlterConfigsRequest::default().with_resources(vec![resource])
        }),
        sample(|_, _| ListConfigResourcesRequest::default()),
    ]
}

fn groups() -> Vec<Sample> {
    vec![
        sample(|s, version| find(&s.own.name, 0, version)),
        sample(|s, version| {
            crate::groups::join_request(&format!("{}-{version}", s.own.name.as_str()))
        }),
        sample(|s, _| {
            let request = SyncGroupRequest::default().with_group_id(text(&s.own.name));
            request.with_protocol_type(Some(text("test"))).with_protocol_name(Some(text("range")))
        }),
        sample(|s, _| HeartbeatRequest::default().with_group_id(text(&s.own.name))),
        sample(|s, version| {
            let request = LeaveGroupRequest::default().with_group_id(text(&s.own.name));
            if version < 3 { request } else { request.with_members(one()) }
        }),
        sample(|s, _| enrol(&format!("{}-modern", s.own.name.as_str()), &[&s.own])),
        sample(|s, _| commit(&s.own.name, &[&s.own], 1)),
        sample(|s, version| offsets(&s.own.name, Some(&[&s.own]), version)),
        sample(|s, _| delete_offsets(&s.own.name, &[&s.own])),
        sample(|s, _| DescribeGroupsRequest::default().with_groups(vec![text(&s.own.name)])),
        sample(|s, _| {
            ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(&s.own.name)])
        }),
        sample(|_, _| ListGroupsRequest::default()),
        sample(|s, _| DeleteGroupsRequest::default().with_groups_names(vec![text(&s.doomed.name)])),
    ]
}

fn transactions() -> Vec<Sample> {
    vec![
        sample(|s, _| init(Some(&s.doomed.name))),
        sample(|s, _| add_partitions(s, &[&s.own])),
        sample(|s, _| commit_in_transaction(s, &[&s.own])),
        sample(|s, _| {
            AddOffsetsToTxnRequest::default()
                .with_transactional_id(text(&s.own.name))
                .with_producer_id(s.producer.0)
                .with_producer_epoch(s.producer.1)
                .with_group_id(text(&s.own.name))
        }),
        sample(|s, _| {
            let request = EndTxnRequest::default().with_transactional_id(text(&s.own.name));
            request.with_producer_id(s.producer.0).with_producer_epoch(s.producer.1)
        }),
        sample(|s, _| {
            DescribeTransactionsRequest::default().with_transactional_ids(vec![text(&s.own.name)])
        }),
        sample(|_, _| ListTransactionsRequest::default()),
        sample(|s, _| {
            use write_txn_markers_request::*;
            let topic = WritableTxnMarkerTopic::default().with_name(s.own.name.clone());
            let marker = WritableTxnMarker::default().with_producer_id(s.producer.0);
            let marker = marker.with_topics(vec![topic.with_partition_indexes(vec![0])]);
            WriteTxnMarkersRequest::default().with_markers(vec![marker])
        }),
    ]
}

fn cluster() -> Vec<Sample> {
    vec![
        sample(|_, _| DescribeClusterRequest::default()),
        sample(|_, _| DescribeLogDirsRequest::default().with_topics(None)),
        sample(|_, _| ListPartitionReassignmentsRequest::default()),
        sample(|_, _| {
            let topic = describe_quorum_request::TopicData::default().with_partitions(one());
            let topic = topic.with_topic_name(text("__cluster_metadata"));
            DescribeQuorumRequest::default().with_topics(vec![topic])
        }),
        sample(|s, _| {
            let topic = elect_leaders_request::TopicPartitions::default();
            let topic = topic.with_topic(s.own.name.clone()).with_partitions(vec![0]);
            ElectLeadersRequest::default().with_topic_partitions(Some(vec![topic]))
        }),
        sample(|s, _| {
            let topic = alter_partition_reassignments_request::ReassignableTopic::default();
            let topic = topic.with_name(s.own.name.clone()).with_partitions(one());
            AlterPartitionReassignmentsRequest::default().with_topics(vec![topic])
        }),
        sample(|_, _| UnregisterBrokerRequest::default().with_broker_id(ABSENT.into())),
        sample(|_, _| {
            let request = AddRaftVoterRequest::default().with_cluster_id(None);
            request.with_voter_id(ABSENT).with_timeout_ms(1000)
        }),
        sample(|_, _| {
            let request = RemoveRaftVoterRequest::default().with_cluster_id(None);
            request.with_voter_id(ABSENT).with_voter_directory_id(Uuid::from_u128(7))
        }),
    ]
}

fn security() -> Vec<Sample> {
    vec![
        sample(|_, _| describe_acls("User:bob")),
        sample(|_, _| {
            let right = (Operation::Read, ResourceKind::Topic);
            let creations = vec![acl("User:bob", "any", right, Permission::Allow)];
            CreateAclsRequest::default().with_creations(creations)
        }),
        sample(|_, _| DeleteAclsRequest::default().with_filters(vec![acls_of("User:bob")])),
        sample(|_, _| {
            // Kafka never answers a denied request for all users.
            let user = describe_user_scram_credentials_request::UserName::default();
            let users = vec![user.with_name(text("bob"))];
            DescribeUserScramCredentialsRequest::default().with_users(Some(users))
        }),
        sample(|_, _| {
            let user = alter_user_scram_credentials_request::ScramCredentialUpsertion::default()
                .with_name(text("bob"))
                .with_mechanism(1)
                .with_iterations(4096)
                .with_salt(Bytes::from_static(&[1; 16]))
                .with_salted_password(Bytes::from_static(&[2; 32]));
            AlterUserScramCredentialsRequest::default().with_upsertions(vec![user])
        }),
        sample(|_, _| DescribeClientQuotasRequest::default()),
        sample(|_, _| {
            use alter_client_quotas_request::*;
            let user = EntityData::default().with_entity_type(text("user"));
            let limit = OpData::default().with_key(text("producer_byte_rate")).with_value(1e6);
            let entry =
                EntryData::default().with_entity(vec![user.with_entity_name(Some(text("bob")))]);
            AlterClientQuotasRequest::default().with_entries(vec![entry.with_ops(vec![limit])])
        }),
    ]
}

/// A list of one blank entry, such as partition 0.
fn one<T: Default>() -> Vec<T> {
    vec![T::default()]
}
