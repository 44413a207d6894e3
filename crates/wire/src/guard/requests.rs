//! The shape of each request: its fields in wire order, as in Kafka's message schemas.

use kafka_protocol::messages::*;

use super::Guarded;
use super::shape::*;

/// Something to do for each type of request.
pub trait RequestVisitor {
    fn visit<R: Guarded>(&mut self);
}

macro_rules! shapes {
    ($($request:ty = [$($field:expr),* $(,)?];)*) => {
        $(impl Guarded for $request {
            const FIELDS: &'static [Field] = &[$($field),*];
        })*

        /// Shows `visitor` every type of request that the guard knows, so that tests miss none.
        pub fn for_each_request(visitor: &mut impl RequestVisitor) {
            $(visitor.visit::<$request>();)*
        }
    };
}

shapes! {
    // Records.

    ProduceRequest = [
        TEXT, I16, I32,
        array::<produce_request::TopicProduceData>(&[
            TEXT.until(12), UUID.since(13),
            array::<produce_request::PartitionProduceData>(&[I32, DATA]),
        ]),
    ];
    FetchRequest = [
        I32.until(14), I32, I32, I32, I8, I32.since(7), I32.since(7),
        array::<fetch_request::FetchTopic>(&[
            TEXT.until(12), UUID.since(13),
            array::<fetch_request::FetchPartition>(&[
                I32, I32.since(9), I64, I32.since(12), I64.since(5), I32,
                UUID.since(17).tagged(0), I64.since(18).tagged(1),
            ]),
        ]),
        array::<fetch_request::ForgottenTopic>(&[TEXT.until(12), UUID.since(13), I32S]).since(7),
        TEXT.since(11),
        TEXT.since(12).tagged(0), nested(&[I32, I64]).since(15).tagged(1),
    ];
    ListOffsetsRequest = [
        I32, I8.since(2),
        array::<list_offsets_request::ListOffsetsTopic>(&[
            TEXT, array::<list_offsets_request::ListOffsetsPartition>(&[I32, I32.since(4), I64]),
        ]),
        I32.since(10),
    ];
    OffsetForLeaderEpochRequest = [
        I32.since(3),
        array::<offset_for_leader_epoch_request::OffsetForLeaderTopic>(&[
            TEXT,
            array::<offset_for_leader_epoch_request::OffsetForLeaderPartition>(&[I32, I32, I32]),
        ]),
    ];
    DeleteRecordsRequest = [
        array::<delete_records_request::DeleteRecordsTopic>(&[
            TEXT, array::<delete_records_request::DeleteRecordsPartition>(&[I32, I64]),
        ]),
        I32,
    ];
    InitProducerIdRequest = [TEXT, I32, I64.since(3), I16.since(3)];

    // Transactions.

    AddPartitionsToTxnRequest = [
        array::<add_partitions_to_txn_request::AddPartitionsToTxnTransaction>(&[
            TEXT, I64, I16, BOOL,
            array::<add_partitions_to_txn_request::AddPartitionsToTxnTopic>(&[TEXT, I32S]),
        ]).since(4),
        TEXT.until(3), I64.until(3), I16.until(3),
        array::<add_partitions_to_txn_request::AddPartitionsToTxnTopic>(&[TEXT, I32S]).until(3),
    ];
    AddOffsetsToTxnRequest = [TEXT, I64, I16, TEXT];
    TxnOffsetCommitRequest = [
        TEXT, TEXT, I64, I16, I32.since(3), TEXT.since(3), TEXT.since(3),
        array::<txn_offset_commit_request::TxnOffsetCommitRequestTopic>(&[
            TEXT,
            array::<txn_offset_commit_request::TxnOffsetCommitRequestPartition>(&[
                I32, I64, I32.since(2), TEXT,
            ]),
        ]),
    ];
    EndTxnRequest = [TEXT, I64, I16, BOOL];
    WriteTxnMarkersRequest = [
        array::<write_txn_markers_request::WritableTxnMarker>(&[
            I64, I16, BOOL,
            array::<write_txn_markers_request::WritableTxnMarkerTopic>(&[TEXT, I32S]),
            I32,
        ]),
    ];
    DescribeProducersRequest = [array::<describe_producers_request::TopicRequest>(&[TEXT, I32S])];
    DescribeTransactionsRequest = [TEXTS];
    ListTransactionsRequest = [TEXTS, I64S, I64.since(1), TEXT.since(2)];

    // Groups.

    FindCoordinatorRequest = [TEXT.until(3), I8.since(1), TEXTS.since(4)];
    JoinGroupRequest = [
        TEXT, I32, I32.since(1), TEXT, TEXT.since(5), TEXT,
        array::<join_group_request::JoinGroupRequestProtocol>(&[TEXT, DATA]),
        TEXT.since(8),
    ];
    SyncGroupRequest = [
        TEXT, I32, TEXT, TEXT.since(3), TEXT.since(5), TEXT.since(5),
        array::<sync_group_request::SyncGroupRequestAssignment>(&[TEXT, DATA]),
    ];
    HeartbeatRequest = [TEXT, I32, TEXT, TEXT.since(3)];
    LeaveGroupRequest = [
        TEXT, TEXT.until(2),
        array::<leave_group_request::MemberIdentity>(&[TEXT, TEXT, TEXT.since(5)]).since(3),
    ];
    ConsumerGroupHeartbeatRequest = [
        TEXT, TEXT, I32, TEXT, TEXT, I32, TEXTS, TEXT.since(1), TEXT,
        array::<consumer_group_heartbeat_request::TopicPartitions>(&[UUID, I32S]),
    ];
    ConsumerGroupDescribeRequest = [TEXTS, BOOL];
    DescribeGroupsRequest = [TEXTS, BOOL.since(3)];
    ListGroupsRequest = [TEXTS.since(4), TEXTS.since(5)];
    DeleteGroupsRequest = [TEXTS];
    OffsetCommitRequest = [
        TEXT, I32, TEXT, TEXT.since(7), I64.until(4),
        array::<offset_commit_request::OffsetCommitRequestTopic>(&[
            TEXT,
            array::<offset_commit_request::OffsetCommitRequestPartition>(&[
                I32, I64, I32.since(6), TEXT,
            ]),
        ]),
    ];
    OffsetFetchRequest = [
        TEXT.until(7),
        array::<offset_fetch_request::OffsetFetchRequestTopic>(&[TEXT, I32S]).until(7),
        array::<offset_fetch_request::OffsetFetchRequestGroup>(&[
            TEXT, TEXT.since(9), I32.since(9),
            array::<offset_fetch_request::OffsetFetchRequestTopics>(&[TEXT, I32S]),
        ]).since(8),
        BOOL.since(7),
    ];
    OffsetDeleteRequest = [
        TEXT,
        array::<offset_delete_request::OffsetDeleteRequestTopic>(&[
            TEXT, array::<offset_delete_request::OffsetDeleteRequestPartition>(&[I32]),
        ]),
    ];

    // Topics.

    MetadataRequest = [
        array::<metadata_request::MetadataRequestTopic>(&[UUID.since(10), TEXT]),
        BOOL.since(4), BOOL.since(8).until(10), BOOL.since(8),
    ];
    DescribeTopicPartitionsRequest = [
        array::<describe_topic_partitions_request::TopicRequest>(&[TEXT]),
        I32, optional(&[TEXT, I32]),
    ];
    CreateTopicsRequest = [
        array::<create_topics_request::CreatableTopic>(&[
            TEXT, I32, I16,
            array::<create_topics_request::CreatableReplicaAssignment>(&[I32, I32S]),
            array::<create_topics_request::CreatableTopicConfig>(&[TEXT, TEXT]),
        ]),
        I32, BOOL,
    ];
    DeleteTopicsRequest = [
        array::<delete_topics_request::DeleteTopicState>(&[TEXT, UUID]).since(6),
        TEXTS.until(5), I32,
    ];
    CreatePartitionsRequest = [
        array::<create_partitions_request::CreatePartitionsTopic>(&[
            TEXT, I32, array::<create_partitions_request::CreatePartitionsAssignment>(&[I32S]),
        ]),
        I32, BOOL,
    ];

    // Settings.

    DescribeConfigsRequest = [
        array::<describe_configs_request::DescribeConfigsResource>(&[I8, TEXT, TEXTS]),
        BOOL, BOOL.since(3),
    ];
    AlterConfigsRequest = [
        array::<alter_configs_request::AlterConfigsResource>(&[
            I8, TEXT, array::<alter_configs_request::AlterableConfig>(&[TEXT, TEXT]),
        ]),
        BOOL,
    ];
    IncrementalAlterConfigsRequest = [
        array::<incremental_alter_configs_request::AlterConfigsResource>(&[
            I8, TEXT,
            array::<incremental_alter_configs_request::AlterableConfig>(&[TEXT, I8, TEXT]),
        ]),
        BOOL,
    ];
    ListConfigResourcesRequest = [I8S.since(1)];

    // The cluster.

    ApiVersionsRequest = [TEXT.since(3), TEXT.since(3)];
    DescribeClusterRequest = [BOOL, I8.since(1), BOOL.since(2)];
    DescribeLogDirsRequest = [
        array::<describe_log_dirs_request::DescribableLogDirTopic>(&[TEXT, I32S]),
    ];
    ElectLeadersRequest = [
        I8.since(1), array::<elect_leaders_request::TopicPartitions>(&[TEXT, I32S]), I32,
    ];
    AlterPartitionReassignmentsRequest = [
        I32, BOOL.since(1),
        array::<alter_partition_reassignments_request::ReassignableTopic>(&[
            TEXT,
            array::<alter_partition_reassignments_request::ReassignablePartition>(&[I32, I32S]),
        ]),
    ];
    ListPartitionReassignmentsRequest = [
        I32,
        array::<list_partition_reassignments_request::ListPartitionReassignmentsTopics>(&[
            TEXT, I32S,
        ]),
    ];
    UnregisterBrokerRequest = [I32];
    DescribeQuorumRequest = [
        array::<describe_quorum_request::TopicData>(&[
            TEXT, array::<describe_quorum_request::PartitionData>(&[I32]),
        ]),
    ];
    AddRaftVoterRequest = [
        TEXT, I32, I32, UUID, array::<add_raft_voter_request::Listener>(&[TEXT, TEXT, I16]),
    ];
    RemoveRaftVoterRequest = [TEXT, I32, UUID];

    // Security.

    SaslHandshakeRequest = [TEXT];
    SaslAuthenticateRequest = [DATA];
    DescribeAclsRequest = [I8, TEXT, I8, TEXT, TEXT, I8, I8];
    CreateAclsRequest = [
        array::<create_acls_request::AclCreation>(&[I8, TEXT, I8, TEXT, TEXT, I8, I8]),
    ];
    DeleteAclsRequest = [
        array::<delete_acls_request::DeleteAclsFilter>(&[I8, TEXT, I8, TEXT, TEXT, I8, I8]),
    ];
    DescribeClientQuotasRequest = [
        array::<describe_client_quotas_request::ComponentData>(&[TEXT, I8, TEXT]), BOOL,
    ];
    AlterClientQuotasRequest = [
        array::<alter_client_quotas_request::EntryData>(&[
            array::<alter_client_quotas_request::EntityData>(&[TEXT, TEXT]),
            array::<alter_client_quotas_request::OpData>(&[TEXT, F64, BOOL]),
        ]),
        BOOL,
    ];
    DescribeUserScramCredentialsRequest = [
        array::<describe_user_scram_credentials_request::UserName>(&[TEXT]),
    ];
    AlterUserScramCredentialsRequest = [
        array::<alter_user_scram_credentials_request::ScramCredentialDeletion>(&[TEXT, I8]),
        array::<alter_user_scram_credentials_request::ScramCredentialUpsertion>(&[
            TEXT, I8, I32, DATA, DATA,
        ]),
    ];
}
