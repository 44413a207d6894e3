//! A client that commits a group's offsets and fetches them back.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_broker::{Broker, ReplicaStats};
use carril_groups::{Commit, FetchOffsets, Position};
use carril_metadata::OFFSETS_TOPIC;
use carril_wire::{LeaderEpoch, NodeId, Offset, PartitionId};

use super::Client;
use crate::Cluster;
use crate::offsets::{Claim, Key};
use crate::trace::note;

const GROUP: &str = "group";

pub(super) async fn commit_and_fetch(mut client: Client, topic: &'static str, partitions: i32) {
    let mut value = i64::from(client.cluster.ledger.lock().new_sender().writer) * 1_000_000;
    loop {
        let (node, is_last) = (find_coordinator(&mut client).await, client.is_ending());
        loop {
            value += 1;
            let key = (topic.to_owned(), client.rng.i32(0..partitions));
            let (cluster, patience) = (client.cluster.clone(), client.patience());
            let work = async move |broker: Arc<Broker>| {
                commit(&cluster, &broker, key, value).await?;
                fetch(&cluster, &broker).await
            };
            match client.cluster.request(node, patience, work).await.flatten() {
                Some(()) if is_last => return,
                Some(()) if !client.is_ending() => client.pause(200).await,
                _ => break client.back_off().await,
            }
        }
    }
}

async fn find_coordinator(client: &mut Client) -> NodeId {
    loop {
        let (patience, ask) =
            (client.patience(), async |b: Arc<Broker>| b.find_coordinator(GROUP).await);
        if let Some(node) = client.cluster.any_running()
            && let Some(Ok(found)) = client.cluster.request(node, patience, ask).await
        {
            return found;
        }
        client.back_off().await;
    }
}

async fn commit(cluster: &Cluster, broker: &Broker, key: Key, value: i64) -> Option<()> {
    let replica = broker.view().replica(home(broker)?).ok()?.clone();
    let position = Position { offset: Offset(value), leader_epoch: None, metadata: String::new() };
    let commit = Commit {
        group_id: GROUP.into(),
        member: Default::default(),
        generation: -1,
        dialect: Default::default(),
        retention: None,
        offsets: [(key.0.clone(), [(key.1, position)].into())].into(),
    };
    let outcome = broker.group(commit).await.and_then(|answer| Ok(answer[&key.0][&key.1]?));
    note!("commit {value} for {key:?} on {}: {outcome:?}", broker.me().id);
    outcome.ok()?;
    let claim = Claim::Committed { key, value, by: replica.stats().watermark };
    cluster.ledger.lock().commits.claim(claim);
    Some(())
}

/// A coordinator that is deposed meanwhile may answer from the past, as Kafka's does.
async fn fetch(cluster: &Cluster, broker: &Broker) -> Option<()> {
    let (id, (epoch, before)) = (home(broker)?, coordinating(broker)?);
    let answer = broker
        .group(FetchOffsets { group_id: GROUP.into(), member: None, partitions: None })
        .await
        .ok()?;
    let (_, after) = coordinating(broker).filter(|(now, _)| *now == epoch)?;
    let mut values = BTreeMap::new();
    for (topic, positions) in answer {
        let value =
            |(index, at): (_, Option<Position>)| Some(((topic.clone(), index), at?.offset.0));
        values.extend(positions.into_iter().filter_map(value));
    }
    let mut ledger = cluster.ledger.lock();
    ledger
        .commits
        .claim(Claim::Fetched { values, span: before.end..after.watermark.max(before.end) });
    ledger.verify_commits(id);
    Some(())
}

fn home(broker: &Broker) -> Option<PartitionId> {
    Some(PartitionId { topic: broker.view().image.topic_named(OFFSETS_TOPIC)?.id, index: 0 })
}

/// The epoch in which the node leads the group's partition and tells clients so.
fn coordinating(broker: &Broker) -> Option<(LeaderEpoch, ReplicaStats)> {
    let (id, view) = (home(broker)?, broker.view());
    let (epoch, stats) = (view.image.partition(id)?.leader_epoch, view.replica(id).ok()?.stats());
    (stats.leading.as_ref()?.epoch == epoch).then_some((epoch, stats))
}
