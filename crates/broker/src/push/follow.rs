//! The follower's end of a replication connection.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_replication::Step;
use carril_wire::NodeId;
use tokio::time::timeout;

use super::link::MAX_PUSH_BYTES;
use super::message::{Push, Receipt};
use super::{Item, Verdict};
use crate::peer::frame::{FrameReader, invalid, write_frame};
use crate::{Broker, Stream};

/// A new leader often learns of its election just before its followers do.
const METADATA_PATIENCE: Duration = Duration::from_millis(50);
/// After this long without a message, a connection gives its buffer up.
const LULL: Duration = Duration::from_secs(5);
/// Nodes may differ in the largest request that they take, so this much is always accepted.
const MIN_BATCH_LIMIT: usize = 128 << 20;

impl Broker {
    pub(crate) async fn follow(
        self: Arc<Self>,
        stream: Box<dyn Stream>,
        leader: NodeId,
    ) -> io::Result<Infallible> {
        let (mut stream, mut frames) = (stream.adopt()?, FrameReader::default());
        let limit =
            self.view().settings.socket_request_max_bytes.max(MIN_BATCH_LIMIT) + 2 * MAX_PUSH_BYTES;
        loop {
            let frame = match timeout(LULL, frames.read(&mut stream, limit)).await {
                Ok(frame) => frame,
                Err(_) => {
                    frames.shrink();
                    timeout(Self::PEER_IDLE_TIMEOUT, frames.read(&mut stream, limit)).await?
                }
            };
            let (Push { version, items }, payload) = frame?;
            if items.iter().any(|item| item.step == Step::Probe) {
                _ = timeout(METADATA_PATIENCE, self.reach(version)).await;
            }
            let receipt = self.take_push(leader, items, payload).await?;
            write_frame(&mut stream, &receipt, &[]).await?;
        }
    }

    async fn take_push(
        &self,
        leader: NodeId,
        items: Vec<Item>,
        mut payload: Bytes,
    ) -> io::Result<Receipt> {
        let (view, throttle) = (self.view(), &self.services.links.receiving);
        let (mut verdicts, mut syncs) = (Vec::with_capacity(items.len()), Vec::new());
        for item in items {
            if item.payload_len > payload.len() {
                return Err(invalid("a push has less payload than its items claim"));
            }
            if item.is_throttled {
                throttle.spend(item.payload_len);
            }
            let (size, payload) = (item.payload_len, payload.split_to(item.payload_len));
            let (verdict, sync) = match view.replica(item.partition) {
                Ok(replica) => replica.obey(leader, item, payload).await,
                Err(_) => (Verdict::Declined, None),
            };
            syncs.extend(sync.map(|sync| (verdicts.len(), sync)));
            verdicts.push(verdict);
            carril_bulk::count(size);
        }
        for (index, sync) in syncs {
            if sync.await.is_err() {
                verdicts[index] = Verdict::Declined;
            }
        }
        Ok(Receipt {
            verdicts,
            allowance: throttle.allowance(view.settings.follower_replication_throttled_rate),
        })
    }
}
