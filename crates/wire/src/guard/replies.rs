//! The same guard for a client: the shapes of the replies that `carril-client` reads.
//!
//! It sends one version of each request: the last without tagged fields, which every Kafka since
//! 2.4 serves. So each reply's header is its correlation id alone.

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Request};

use super::shape::*;
use super::walk::Walk;
use super::{Encoding, Malformed};

/// A request whose reply the guard knows.
pub trait Askable: Request {
    const VERSION: i16;
    /// The reply's fields in that version.
    const REPLY: &'static [Field];
}

/// Decodes a reply's body, within the same budgets as a request's.
pub fn decode_reply<R: Askable>(mut body: Bytes) -> Result<R::Response, Malformed> {
    Walk::new(&body, R::VERSION, Encoding::Classic, |_| {}).run(R::REPLY)?;
    R::Response::decode(&mut body, R::VERSION).map_err(|why| Malformed::Rejected(why.to_string()))
}

#[cfg(test)]
pub(super) trait ReplyVisitor {
    fn visit<R: Askable>(&mut self);
}

macro_rules! replies {
    ($($request:ty, $version:literal = [$($field:expr),* $(,)?];)*) => {
        $(impl Askable for $request {
            const VERSION: i16 = $version;
            const REPLY: &'static [Field] = &[$($field),*];
        })*

        #[cfg(test)]
        pub(super) fn for_each_reply(visitor: &mut impl ReplyVisitor) {
            $(visitor.visit::<$request>();)*
        }
    };
}

replies! {
    SaslHandshakeRequest, 1 = [I16, TEXTS];
    SaslAuthenticateRequest, 1 = [I16, TEXT, DATA, I64];
    MetadataRequest, 8 = [
        I32,
        array::<metadata_response::MetadataResponseBroker>(&[I32, TEXT, I32, TEXT]),
        TEXT, I32,
        array::<metadata_response::MetadataResponseTopic>(&[
            I16, TEXT, BOOL,
            array::<metadata_response::MetadataResponsePartition>(&[
                I16, I32, I32, I32, I32S, I32S, I32S,
            ]),
            I32,
        ]),
        I32,
    ];

    InitProducerIdRequest, 1 = [I32, I16, I64, I16];
    ProduceRequest, 8 = [
        array::<produce_response::TopicProduceResponse>(&[
            TEXT,
            array::<produce_response::PartitionProduceResponse>(&[
                I32, I16, I64, I64, I64,
                array::<produce_response::BatchIndexAndErrorMessage>(&[I32, TEXT]),
                TEXT,
            ]),
        ]),
        I32,
    ];
    FetchRequest, 11 = [
        I32, I16, I32,
        array::<fetch_response::FetchableTopicResponse>(&[
            TEXT,
            array::<fetch_response::PartitionData>(&[
                I32, I16, I64, I64, I64,
                array::<fetch_response::AbortedTransaction>(&[I64, I64]),
                I32, DATA,
            ]),
        ]),
    ];
    ListOffsetsRequest, 5 = [
        I32,
        array::<list_offsets_response::ListOffsetsTopicResponse>(&[
            TEXT,
            array::<list_offsets_response::ListOffsetsPartitionResponse>(&[I32, I16, I64, I64, I32]),
        ]),
    ];

    FindCoordinatorRequest, 2 = [I32, I16, TEXT, I32, TEXT, I32];
    JoinGroupRequest, 5 = [
        I32, I16, I32, TEXT, TEXT, TEXT,
        array::<join_group_response::JoinGroupResponseMember>(&[TEXT, TEXT, DATA]),
    ];
    SyncGroupRequest, 3 = [I32, I16, DATA];
    HeartbeatRequest, 3 = [I32, I16];
    LeaveGroupRequest, 3 = [
        I32, I16, array::<leave_group_response::MemberResponse>(&[TEXT, TEXT, I16]),
    ];
    OffsetCommitRequest, 7 = [
        I32,
        array::<offset_commit_response::OffsetCommitResponseTopic>(&[
            TEXT, array::<offset_commit_response::OffsetCommitResponsePartition>(&[I32, I16]),
        ]),
    ];
    OffsetFetchRequest, 5 = [
        I32,
        array::<offset_fetch_response::OffsetFetchResponseTopic>(&[
            TEXT,
            array::<offset_fetch_response::OffsetFetchResponsePartition>(&[I32, I64, I32, TEXT, I16]),
        ]),
        I16,
    ];
}
