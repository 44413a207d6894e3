//! Where each response tells its client of throttling.

use std::time::Duration;

use kafka_protocol::messages::*;

pub(crate) trait Throttled {
    /// From this version on, a client is answered at once and pauses by itself (KIP-219).
    const PAUSES_SINCE: i16 = 0;

    /// A version without the field leaves it out.
    fn set_throttle_time(&mut self, _: Duration) {}
}

impl Throttled for DescribeQuorumResponse {}
impl Throttled for SaslAuthenticateResponse {}
impl Throttled for SaslHandshakeResponse {}
impl Throttled for WriteTxnMarkersResponse {}

macro_rules! throttled {
    ($($response:ident $since:literal,)*) => {$(
        impl Throttled for $response {
            const PAUSES_SINCE: i16 = $since;

            fn set_throttle_time(&mut self, time: Duration) {
                self.throttle_time_ms = millis(time);
            }
        }
    )*};
}

throttled! {
    ProduceResponse 6,
    FetchResponse 8,
    ListOffsetsResponse 3,
    MetadataResponse 6,
    OffsetCommitResponse 4,
    OffsetFetchResponse 4,
    FindCoordinatorResponse 2,
    JoinGroupResponse 3,
    HeartbeatResponse 2,
    LeaveGroupResponse 2,
    SyncGroupResponse 2,
    DescribeGroupsResponse 2,
    ListGroupsResponse 2,
    ApiVersionsResponse 2,
    CreateTopicsResponse 3,
    DeleteTopicsResponse 2,
    DeleteRecordsResponse 1,
    InitProducerIdResponse 1,
    OffsetForLeaderEpochResponse 0,
    AddPartitionsToTxnResponse 1,
    AddOffsetsToTxnResponse 1,
    EndTxnResponse 1,
    TxnOffsetCommitResponse 1,
    DescribeConfigsResponse 2,
    AlterConfigsResponse 1,
    DescribeLogDirsResponse 1,
    CreatePartitionsResponse 1,
    DeleteGroupsResponse 1,
    ElectLeadersResponse 0,
    IncrementalAlterConfigsResponse 0,
    AlterPartitionReassignmentsResponse 0,
    ListPartitionReassignmentsResponse 0,
    OffsetDeleteResponse 0,
    DescribeClusterResponse 0,
    DescribeProducersResponse 0,
    UnregisterBrokerResponse 0,
    DescribeTransactionsResponse 0,
    ListTransactionsResponse 0,
    ConsumerGroupHeartbeatResponse 0,
    ConsumerGroupDescribeResponse 0,
    ListConfigResourcesResponse 0,
    DescribeTopicPartitionsResponse 0,
    AddRaftVoterResponse 0,
    RemoveRaftVoterResponse 0,
    DescribeAclsResponse 1,
    CreateAclsResponse 1,
    DeleteAclsResponse 1,
    DescribeClientQuotasResponse 0,
    AlterClientQuotasResponse 0,
    DescribeUserScramCredentialsResponse 0,
    AlterUserScramCredentialsResponse 0,
}

/// Rounded up, so that a client that obeys is never early.
fn millis(time: Duration) -> i32 {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i32::MAX)
}
