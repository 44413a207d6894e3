//! The table of APIs, from which dispatch, ApiVersions and the metrics all come.

mod api_versions;
mod cluster;
mod configs;
mod decisions;
mod deeds;
mod fields;
mod groups;
mod lookup;
mod records;
mod sasl;
mod security;
mod topics;
mod transactions;
mod walk;

use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Request, VersionRange};

use crate::call::{self, Client, Handler, Serving};
use crate::fault::Fault;
pub(crate) use records::{Gaps, SessionQuota, Sessions};
pub(crate) use sasl::serve_bare;

/// The busiest come first, because a request's API is searched for in order.
pub(crate) static APIS: &[Api] = &[
    // Versions below 3 are refused, but older librdkafka compresses only if it sees version 0.
    Api::of::<ProduceRequest>().advertised_from(0),
    Api::of::<FetchRequest>(),
    Api::of::<ListOffsetsRequest>(),
    Api::of::<MetadataRequest>(),
    Api::of::<OffsetCommitRequest>(),
    Api::of::<OffsetFetchRequest>(),
    Api::of::<FindCoordinatorRequest>(),
    Api::of::<JoinGroupRequest>(),
    Api::of::<HeartbeatRequest>(),
    Api::of::<LeaveGroupRequest>(),
    Api::of::<SyncGroupRequest>(),
    Api::of::<DescribeGroupsRequest>(),
    Api::of::<ListGroupsRequest>(),
    Api::of::<SaslHandshakeRequest>(),
    Api::of::<ApiVersionsRequest>(),
    Api::of::<CreateTopicsRequest>(),
    Api::of::<DeleteTopicsRequest>(),
    Api::of::<DeleteRecordsRequest>(),
    Api::of::<InitProducerIdRequest>(),
    Api::of::<OffsetForLeaderEpochRequest>(),
    Api::of::<AddPartitionsToTxnRequest>().advertised_to(transactions::LAST_ADD_PARTITIONS_VERSION),
    Api::of::<AddOffsetsToTxnRequest>(),
    Api::of::<EndTxnRequest>(),
    Api::of::<WriteTxnMarkersRequest>(),
    Api::of::<TxnOffsetCommitRequest>(),
    Api::of::<DescribeAclsRequest>(),
    Api::of::<CreateAclsRequest>(),
    Api::of::<DeleteAclsRequest>(),
    Api::of::<DescribeConfigsRequest>(),
    Api::of::<AlterConfigsRequest>(),
    Api::of::<DescribeLogDirsRequest>(),
    Api::of::<SaslAuthenticateRequest>(),
    Api::of::<CreatePartitionsRequest>(),
    Api::of::<DeleteGroupsRequest>(),
    Api::of::<ElectLeadersRequest>(),
    Api::of::<IncrementalAlterConfigsRequest>(),
    Api::of::<AlterPartitionReassignmentsRequest>(),
    Api::of::<ListPartitionReassignmentsRequest>(),
    Api::of::<OffsetDeleteRequest>(),
    Api::of::<DescribeClientQuotasRequest>(),
    Api::of::<AlterClientQuotasRequest>(),
    Api::of::<DescribeUserScramCredentialsRequest>(),
    Api::of::<AlterUserScramCredentialsRequest>(),
    Api::of::<DescribeQuorumRequest>(),
    Api::of::<DescribeClusterRequest>(),
    Api::of::<DescribeProducersRequest>(),
    Api::of::<UnregisterBrokerRequest>(),
    Api::of::<DescribeTransactionsRequest>(),
    Api::of::<ListTransactionsRequest>(),
    Api::of::<ConsumerGroupHeartbeatRequest>(),
    Api::of::<ConsumerGroupDescribeRequest>(),
    Api::of::<ListConfigResourcesRequest>(),
    Api::of::<DescribeTopicPartitionsRequest>(),
    Api::of::<AddRaftVoterRequest>(),
    Api::of::<RemoveRaftVoterRequest>(),
];

pub(crate) struct Api {
    pub key: i16,
    pub name: &'static str,
    /// Whether it is served before authentication.
    pub is_open: bool,
    advertised: VersionRange,
    start: fn(Arc<Client>, Bytes) -> Result<Serving, Fault>,
}

/// The index in [`APIS`] of the API with this key.
pub(crate) fn find(key: i16) -> Option<usize> {
    APIS.iter().position(|api| api.key == key)
}

impl Api {
    pub fn start(&self, client: Arc<Client>, frame: Bytes) -> Result<Serving, Fault> {
        (self.start)(client, frame)
    }

    /// An append never waits long to take effect, and must do so even if its client has left.
    pub fn is_append(&self) -> bool {
        self.key == ProduceRequest::KEY
    }

    const fn of<R: Handler>() -> Self {
        Self {
            key: R::KEY,
            name: R::NAME,
            is_open: R::ACCESS.is_open(),
            advertised: R::VERSIONS,
            start: call::start::<R>,
        }
    }

    const fn advertised_from(mut self, min: i16) -> Self {
        self.advertised.min = min;
        self
    }

    const fn advertised_to(mut self, max: i16) -> Self {
        self.advertised.max = max;
        self
    }
}
