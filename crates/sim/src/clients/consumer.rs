//! A consumer that reads from leaders and followers, rewinds, and asks for the latest offset.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Broker, Fetched, FirstBatch, Isolation, Read, Replica, Seek, Source, Watcher};
use carril_wire::batch::batches;
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId};
use tokio::time::timeout;

use super::{Client, Target};
use crate::ledger::Sighting;
use crate::trace::{self, require};
use crate::{Cluster, Record};

const MAX_WAIT: Duration = Duration::from_millis(500);
const REWIND_ODDS: u32 = 60;

type Records = BTreeMap<Offset, Record>;

/// Ends once it has read up to a leader's watermark.
pub(super) async fn consume(mut client: Client, target: Target) {
    let mut position = Offset(0);
    loop {
        let (id, partition, leader) = client.locate(target).await;
        let follower = client.rng.choice(&partition.replicas).filter(|_| client.rng.bool());
        let read = Read {
            isolation: Isolation::Uncommitted,
            offset: position,
            epoch: Some(partition.leader_epoch).filter(|_| client.rng.bool()),
            max_bytes: client.rng.usize(..8192),
            first: FirstBatch::Whole,
            from: follower.map_or(Source::Leader, |_| Source::AnyReplica),
        };
        match poll(&mut client, *follower.unwrap_or(&leader), id, read).await {
            Some(Ok((next, watermark))) if next >= watermark && client.is_ending() => return,
            Some(Ok((next, _))) => position = next,
            _ => client.back_off().await,
        }
        if client.rng.u32(..REWIND_ODDS) == 0 && !client.is_ending() {
            position = Offset(client.rng.i64(0..=position.0));
        }
        client.pause(150).await;
    }
}

/// All that a leader or an in-sync follower lets a consumer read.
pub async fn read_log(broker: Arc<Broker>, id: PartitionId) -> Option<Records> {
    let replica = broker.view().replica(id).ok()?.clone();
    let (mut offset, mut all, watch) = (replica.stats().start, Records::new(), Watcher::default());
    loop {
        let (first, from) = (FirstBatch::Whole, Source::AnyReplica);
        let read = Read {
            offset,
            epoch: None,
            max_bytes: 1 << 20,
            first,
            from,
            isolation: Isolation::Uncommitted,
        };
        let fetched = replica.read(read, &watch.watch(0)).await.ok()?;
        all.append(&mut intact(&fetched).split_off(&offset));
        if fetched.next == offset {
            return Some(all);
        }
        offset = fetched.next;
    }
}

/// Where to read on, and the watermark.
async fn poll(
    client: &mut Client,
    node: NodeId,
    id: PartitionId,
    read: Read,
) -> Option<Result<(Offset, Offset), ErrorCode>> {
    let (cluster, patience) = (client.cluster.clone(), client.patience().max(MAX_WAIT * 2));
    let work = async move |broker: Arc<Broker>| {
        let replica = broker.view().replica(id)?.clone();
        check_latest(&cluster, &replica).await;
        let fetched = match fetch(&replica, read).await {
            Err(ErrorCode::OffsetOutOfRange) => {
                return Ok((replica.stats().start, Offset(i64::MAX)));
            }
            fetched => fetched?,
        };
        trace::absorb((broker.me().id, &fetched.records));
        cluster.ledger.lock().witness(id, Sighting::Read, decode(&fetched, read.offset));
        Ok((fetched.next, fetched.watermark))
    };
    client.cluster.request(node, patience, work).await
}

async fn fetch(replica: &Arc<Replica>, read: Read) -> Result<Fetched, ErrorCode> {
    let watcher = Watcher::default();
    let watch = watcher.watch(0);
    let fetched = replica.read(read, &watch).await?;
    if !fetched.records.is_empty() || timeout(MAX_WAIT, watcher.fired()).await.is_err() {
        return Ok(fetched);
    }
    replica.read(read, &watch).await
}

async fn check_latest(cluster: &Cluster, replica: &Arc<Replica>) {
    let Ok(Some(latest)) = replica.find_offset(Seek::Latest, None, Isolation::Uncommitted).await
    else {
        return;
    };
    let mut ledger = cluster.ledger.lock();
    if let Some((history, epoch)) = ledger.history(replica.id()).zip(latest.epoch) {
        let (before, now, name) = (history.latest_up_to(epoch), latest.offset, &history.name);
        require!(now >= before, LatestOffsetNeverGoesBack, "{name} went from {before} to {now}");
        history.note_latest(epoch, now);
    }
}

/// The records from `from` on, which must be intact and leave no offset out.
fn decode(fetched: &Fetched, from: Offset) -> Records {
    let records = intact(fetched).split_off(&from);
    require!(
        records.keys().map(|offset| offset.0).eq(from.0..fetched.next.0),
        OffsetShowsOneRecord,
        "a read from {from} to {} has the intact offsets {:?}",
        fetched.next,
        records.keys()
    );
    records
}

fn intact(fetched: &Fetched) -> Records {
    let mut records = Records::new();
    for batch in batches(&fetched.records).flatten().filter(|batch| batch.has_valid_crc()) {
        _ = batch.for_each_record(usize::MAX, |record| {
            let [key, value] = [record.key, record.value].map(|f| f.unwrap_or_default().to_vec());
            records.insert(record.offset, Record { key, value });
            ControlFlow::Continue(())
        });
    }
    records
}
