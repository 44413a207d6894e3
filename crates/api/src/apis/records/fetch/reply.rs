//! Turns a harvest into a response, and notes in the session what the client has been told.

use std::collections::BTreeMap;

use carril_broker::{Aborted, Fetched, Isolation, View};
use carril_wire::ErrorCode;
use kafka_protocol::messages::FetchResponse;
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, FetchableTopicResponse, LeaderIdAndEpoch, NodeEndpoint, PartitionData,
};

use super::harvest::{Crop, Harvest, Outcome, Terms};
use super::session::{Bounds, Entry, Session, TopicKey};
use crate::apis::fields::{broker_id, text};
use crate::apis::lookup;

const HINTS_SINCE: i16 = 16;

pub(super) fn build(
    view: &View,
    listener: &str,
    session: &mut Session,
    harvest: Harvest,
    terms: &Terms,
) -> FetchResponse {
    let mut response = FetchResponse::default();
    let mut places = BTreeMap::new();
    for (token, outcome) in harvest.outcomes.into_values() {
        if !note(session, token, &outcome, terms.isolation) {
            continue;
        }
        let entry = session.entry(token);
        let place = *places.entry(entry.topic_number).or_insert_with(|| {
            response.responses.push(topic(&entry.topic));
            response.responses.len() - 1
        });
        let aborted = (terms.isolation == Isolation::Committed)
            .then(|| outcome.iter().flat_map(|crop| &crop.fetched.aborted).map(aborted).collect());
        let partition = match outcome {
            Ok(crop) => served(entry, crop),
            Err(error) => refused(view, entry, error, terms.version),
        };
        let partition = partition.with_partition_index(entry.index);
        response.responses[place].partitions.push(partition.with_aborted_transactions(aborted));
    }
    response.node_endpoints = endpoints(view, listener, &response);
    response
}

/// Updates the session, and tells whether the outcome is news to the client.
fn note(session: &mut Session, token: u64, outcome: &Outcome, isolation: Isolation) -> bool {
    let crop = outcome.as_ref().ok().filter(|crop| crop.preferred.is_none());
    let bounds = crop.map(|crop| {
        let Fetched { log_start, stable, watermark, .. } = crop.fetched;
        Bounds { log_start, stable, watermark }
    });
    let has_records = crop.is_some_and(|crop| !crop.fetched.records.is_empty());
    let is_news = has_records || bounds.is_none() || bounds != session.entry(token).reported;
    session.set_reported(token, bounds);
    if has_records {
        session.rotate(token);
    }
    // A client that discards the records will not name the partition again, yet expects them.
    if has_records || crop.is_none_or(|crop| crop.has_more(isolation)) {
        session.keep_due(token);
    }
    is_news
}

fn topic(key: &TopicKey) -> FetchableTopicResponse {
    match key {
        TopicKey::Name(name) => FetchableTopicResponse::default().with_topic(text(&**name)),
        TopicKey::Id(id) => FetchableTopicResponse::default().with_topic_id(*id),
    }
}

fn served(entry: &Entry, crop: Crop) -> PartitionData {
    let Fetched { records, next, watermark, stable, log_start, .. } = crop.fetched;
    if !records.is_empty() {
        crop.replica.count_sent(records.len(), next.0.abs_diff(entry.wish.offset.0));
    }
    PartitionData::default()
        .with_high_watermark(watermark.0)
        .with_last_stable_offset(stable.0)
        .with_log_start_offset(log_start.0)
        .with_preferred_read_replica(broker_id(crop.preferred))
        .with_records(Some(records))
}

fn aborted(transaction: &Aborted) -> AbortedTransaction {
    AbortedTransaction::default()
        .with_producer_id(transaction.producer.0.into())
        .with_first_offset(transaction.first.0)
}

fn refused(view: &View, entry: &Entry, error: ErrorCode, version: i16) -> PartitionData {
    let partition = PartitionData::default().with_error_code(error.code()).with_high_watermark(-1);
    match lookup::leader_hint(entry.topic.find(view), entry.index, error) {
        Some((leader, epoch)) if version >= HINTS_SINCE => partition.with_current_leader(
            LeaderIdAndEpoch::default().with_leader_id(leader.0.into()).with_leader_epoch(epoch.0),
        ),
        _ => partition,
    }
}

fn endpoints(view: &View, listener: &str, response: &FetchResponse) -> Vec<NodeEndpoint> {
    let leaders = super::partitions(response).map(|partition| partition.current_leader.leader_id);
    let endpoint = |lookup::Endpoint { id, host, port, rack }| {
        NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port).with_rack(rack)
    };
    lookup::hinted(view, listener, leaders).into_iter().map(endpoint).collect()
}
