//! Metadata: the nodes, and who leads each partition. It creates topics on first use.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_controller::CreateTopic;
use carril_metadata::{Partition, Topic, is_internal};
use carril_wire::ErrorCode;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};

use super::{check_creation, described_topic, leader, offline_replicas, visible_topics};
use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::decisions::decide;
use crate::apis::fields::{broker_id, broker_ids, code, text};
use crate::apis::lookup::{self, Endpoint};
use crate::apis::walk::distinct;
use crate::call::{Answer, Call, Handler};

const LISTENER_ERROR_SINCE: i16 = 6;
const TOPIC_IDS_SINCE: i16 = 12;
/// The most topics that one request creates. The client asks again for the rest.
const MAX_CREATIONS: usize = 1000;
/// The connection's other requests wait meanwhile, and the client asks again anyway.
const CREATION_TIMEOUT: Duration = Duration::from_secs(2);

/// For each topic that was to be created on first use, the code to give if it is still missing.
type Creations = BTreeMap<TopicName, ErrorCode>;

impl Handler for MetadataRequest {
    const NAME: &str = "Metadata";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let named = self.topics.filter(|topics| call.version > 0 || !topics.is_empty());
        let named = named.map(|topics| distinct(topics, |topic| identity(topic, call.version)));
        let creations = match &named {
            Some(named) if self.allow_auto_topic_creation => create_missing(&call, named).await,
            _ => Creations::new(),
        };
        let access = call.access();
        let mut response = cluster(&access).with_topics(match named {
            Some(named) => named.into_iter().map(|each| asked(&access, each, &creations)).collect(),
            None => visible_topics(&access).map(|each| topic(&access, each)).collect(),
        });
        if self.include_topic_authorized_operations {
            response.topics.iter_mut().for_each(|each| add_operations(&access, each));
        }
        if self.include_cluster_authorized_operations {
            response.cluster_authorized_operations = access.cluster_operations();
        }
        Answer::Now(response)
    }

    fn codes(response: &MetadataResponse) -> impl Iterator<Item = i16> {
        let partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
        let topics = response.topics.iter().map(|topic| topic.error_code);
        partitions.map(|partition| partition.error_code).chain(topics)
    }
}

/// How a request names a topic. An id counts before a name, since clients send an empty one with it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Id(uuid::Uuid),
    Name(TopicName),
    Missing,
}

fn identity(topic: &MetadataRequestTopic, version: i16) -> Identity {
    match &topic.name {
        _ if version >= TOPIC_IDS_SINCE && !topic.topic_id.is_nil() => Identity::Id(topic.topic_id),
        Some(name) => Identity::Name(name.clone()),
        None => Identity::Missing,
    }
}

async fn create_missing(call: &Call, named: &[MetadataRequestTopic]) -> Creations {
    let access = call.access();
    let missing = creatable(&access, named);
    let verdicts = missing.into_iter().map(|name| (check_creation(&access, &name), name));
    let (missing, denied): (Vec<_>, Vec<_>) = verdicts.partition(|(verdict, _)| verdict.is_ok());
    let commands =
        missing.iter().take(MAX_CREATIONS).map(|(_, name)| Ok(CreateTopic::named(name.as_str())));
    let commands = commands.collect();
    let mut outcomes = decide(call, CREATION_TIMEOUT, commands).await.into_iter();
    let verdict = |(_, name): (_, TopicName)| {
        let code = outcomes.next().and_then(Result::err).map(|refusal| refusal.code);
        let is_final =
            |code: &ErrorCode| !code.is_retriable() && *code != ErrorCode::TopicAlreadyExists;
        (name, code.filter(is_final).unwrap_or(ErrorCode::LeaderNotAvailable))
    };
    let denied = denied.into_iter().map(|(_, name)| (name, ErrorCode::TopicAuthorizationFailed));
    missing.into_iter().map(verdict).chain(denied).collect()
}

fn creatable(access: &Access, named: &[MetadataRequestTopic]) -> Vec<TopicName> {
    let Access { call, view } = access;
    let is_missing = |name: &TopicName| {
        described_topic(view, name).err() == Some(ErrorCode::UnknownTopicOrPartition)
            && access.allows(Operation::Describe, Resource::Topic(name))
    };
    let missing = named.iter().filter_map(|topic| match identity(topic, call.version) {
        Identity::Name(name) if view.settings.auto_create_topics && is_missing(&name) => Some(name),
        _ => None,
    });
    missing.collect()
}

fn cluster(Access { call, view }: &Access) -> MetadataResponse {
    let broker = |Endpoint { id, host, port, rack }| {
        let broker = MetadataResponseBroker::default().with_node_id(id);
        broker.with_host(host).with_port(port).with_rack(rack)
    };
    let nodes = lookup::live_nodes(call.broker(), view).into_iter();
    let endpoints = nodes.filter_map(|node| lookup::endpoint(node, call.listener()));
    MetadataResponse::default()
        .with_brokers(endpoints.map(broker).collect())
        .with_cluster_id(view.image.cluster_id().map(|id| text(id.to_string())))
        .with_controller_id(lookup::controller(call.broker(), view, call.listener()))
}

fn asked(
    access: &Access,
    asked: MetadataRequestTopic,
    creations: &Creations,
) -> MetadataResponseTopic {
    let reply = MetadataResponseTopic::default();
    let (found, reply) = match identity(&asked, access.call.version) {
        Identity::Id(id) => {
            let found = lookup::topic_by_id(access, Operation::Describe, id);
            (found, reply.with_topic_id(id).with_name(None))
        }
        Identity::Name(name) => {
            let found = access.require(Operation::Describe, Resource::Topic(&name));
            let found = found.and_then(|()| described_topic(&access.view, &name));
            let found = found.map_err(|code| creations.get(&name).copied().unwrap_or(code));
            let is_denied = matches!(found, Err(ErrorCode::TopicAuthorizationFailed));
            (found, reply.with_is_internal(is_internal(&name) && !is_denied).with_name(Some(name)))
        }
        Identity::Missing => (Err(ErrorCode::InvalidRequest), reply),
    };
    found.map_or_else(|code| reply.with_error_code(code.code()), |found| topic(access, found))
}

fn add_operations(access: &Access, topic: &mut MetadataResponseTopic) {
    let is_denied = topic.error_code == ErrorCode::TopicAuthorizationFailed.code();
    if let Some(name) = topic.name.as_ref().filter(|_| !is_denied) {
        topic.topic_authorized_operations = access.operations(Resource::Topic(name));
    }
}

fn topic(access: &Access, topic: &Topic) -> MetadataResponseTopic {
    let reply = MetadataResponseTopic::default()
        .with_name(Some(text(&*topic.name)))
        .with_topic_id(topic.id.0)
        .with_is_internal(is_internal(&topic.name));
    if !access.view.is_current {
        return reply.with_error_code(ErrorCode::LeaderNotAvailable.code());
    }
    reply.with_partitions(
        topic.each_partition().map(|(id, each)| partition(access, id.index, each)).collect(),
    )
}

fn partition(access: &Access, index: i32, partition: &Partition) -> MetadataResponsePartition {
    let mut leader = leader(access, partition);
    if access.call.version < LISTENER_ERROR_SINCE {
        leader = leader.or(Err(ErrorCode::LeaderNotAvailable));
    }
    MetadataResponsePartition::default()
        .with_partition_index(index)
        .with_error_code(code(&leader))
        .with_leader_id(broker_id(leader.ok()))
        .with_leader_epoch(partition.leader_epoch.0)
        .with_replica_nodes(broker_ids(&partition.replicas))
        .with_isr_nodes(broker_ids(&partition.isr))
        .with_offline_replicas(offline_replicas(access, partition))
}
