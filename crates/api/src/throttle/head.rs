//! What the first bytes of a frame say of the request in it.

use std::borrow::Cow;

use bytes::Buf;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::protocol::Request;

/// How much of a frame must have arrived, unless it is shorter.
pub(crate) const HEAD_BYTES: usize = 4096;
/// Client ids that begin with the same so many bytes share their quotas.
const MAX_CLIENT_ID_BYTES: usize = HEAD_BYTES / 2;
const FLEXIBLE_PRODUCE_SINCE: i16 = 9;

pub(super) struct Head<'a> {
    pub client_id: Cow<'a, str>,
    /// The size of the frame, if it is a Produce.
    pub produced: Option<usize>,
    /// False for a Produce with `acks=0`.
    pub awaits_reply: bool,
}

impl<'a> Head<'a> {
    /// `None` until enough is there. Whatever is malformed is found out when it is served.
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let arrived = bytes.len();
        let size = size_of::<u32>() + bytes.try_get_u32().ok()? as usize;
        if arrived < size.min(HEAD_BYTES) {
            return None;
        }
        let (key, version) = (bytes.try_get_i16().ok()?, bytes.try_get_i16().ok()?);
        let (_correlation_id, length) = (bytes.try_get_i32().ok()?, bytes.try_get_i16().ok()?);
        let length = usize::try_from(length).unwrap_or(0).min(MAX_CLIENT_ID_BYTES);
        let (client_id, body) = bytes.split_at_checked(length).unwrap_or_default();
        // No tagged fields, no transactional id, and acks of zero.
        let silent = if version < FLEXIBLE_PRODUCE_SINCE { [0xff, 0xff, 0, 0] } else { [0; 4] };
        let is_produce = key == ProduceRequest::KEY;
        Some(Self {
            client_id: String::from_utf8_lossy(client_id),
            produced: is_produce.then_some(size),
            awaits_reply: !(is_produce && body.starts_with(&silent)),
        })
    }
}

#[cfg(test)]
mod tests {
    use bytes::{BufMut, Bytes};
    use kafka_protocol::messages::RequestHeader;
    use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
    use kafka_protocol::protocol::{Encodable, HeaderVersion, Message};

    use super::*;

    fn frame(version: i16, acks: i16, records: usize) -> Vec<u8> {
        let records = Some(Bytes::from(vec![0; records]));
        let partitions = vec![PartitionProduceData::default().with_records(records)];
        let topics = vec![TopicProduceData::default().with_partition_data(partitions)];
        let request = ProduceRequest::default().with_acks(acks).with_topic_data(topics);
        let header = RequestHeader::default()
            .with_request_api_version(version)
            .with_client_id(Some("app".into()));
        let (mut body, mut frame) = (Vec::new(), Vec::new());
        header.encode(&mut body, ProduceRequest::header_version(version)).unwrap();
        request.encode(&mut body, version).unwrap();
        frame.put_u32(body.len() as u32);
        frame.extend(body);
        frame
    }

    #[test]
    fn a_produce_of_any_version_is_known_by_its_head() {
        for version in ProduceRequest::VERSIONS.min..=ProduceRequest::VERSIONS.max {
            for (acks, records) in [(0, 10), (1, 10), (-1, 10), (0, 1 << 20), (-1, 1 << 20)] {
                let frame = frame(version, acks, records);
                let needed = frame.len().min(HEAD_BYTES);
                assert!(Head::parse(&frame[..needed - 1]).is_none());
                let head = Head::parse(&frame[..needed]).unwrap();
                let read = (&*head.client_id, head.produced, head.awaits_reply);
                assert_eq!(read, ("app", Some(frame.len()), acks != 0), "version {version}");
            }
        }
    }

    #[test]
    fn any_whole_frame_has_a_head_so_none_is_stuck_at_the_gate() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut frame = vec![0; rng.usize(14..40)];
            rng.fill(&mut frame);
            let size = (frame.len() as u32 - 4).to_be_bytes();
            frame[..4].copy_from_slice(&size);
            assert!(Head::parse(&frame).is_some(), "{frame:?}");
        }
    }
}
