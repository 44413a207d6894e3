//! The leader's end of a replication connection.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_replication::{Lane, Ticket, Urgency};
use carril_wire::Incarnation;
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::message::{Push, Receipt};
use super::{Link, Links, Room, Throttle, Throttles, Verdict};
use crate::backoff::Backoff;
use crate::latest::Latest;
use crate::peer::Peers;
use crate::peer::frame::{FrameReader, invalid, write_frame};
use crate::{Replica, Stream, View};

/// A message takes no further partition once it has this many bytes or items.
pub(super) const MAX_PUSH_BYTES: usize = 4 << 20;
const MAX_ITEMS: usize = 1000;
const MAX_PARTITION_BYTES: usize = 1 << 20;
const MAX_RECEIPT_BYTES: usize = 1 << 20;
/// How long a new watermark waits for records to travel with.
const LINGER: Duration = Duration::from_millis(10);
/// The pause of a throttled copy that is getting on. After a long one it would send a burst.
const THROTTLED_PAUSE: Duration = Duration::from_millis(20);
const ANSWER_PATIENCE: Duration = Duration::from_secs(15);

pub(super) struct Sender {
    link: Arc<Link>,
    peers: Arc<Peers>,
    views: Arc<Latest<View>>,
    throttle: Arc<Throttle>,
    balancing: Arc<Throttle>,
    connection: Option<Connection>,
    /// What the follower's throttle has left.
    allowance: u64,
    /// Steps that got nowhere. Their leaders hear of it after a pause, and only then try again.
    stalled: Vec<(Sent, Option<(Incarnation, Verdict)>)>,
    backoff: Backoff,
    /// Whether a replica that is behind has got further since the last pause.
    is_copying: bool,
}

struct Connection {
    stream: Box<dyn Stream>,
    frames: FrameReader,
    run: Incarnation,
}

struct Sent {
    replica: Arc<Replica>,
    ticket: Ticket,
    is_starved: bool,
}

/// A timer that stays set until it rings, so that a busy link does not reset it for each message.
struct Alarm<'a> {
    sleep: Pin<&'a mut Sleep>,
    is_set: bool,
}

impl Alarm<'_> {
    fn set(&mut self, delay: impl FnOnce() -> Duration) {
        if !std::mem::replace(&mut self.is_set, true) {
            self.sleep.as_mut().reset(Instant::now() + delay());
        }
    }

    async fn rung(&mut self) {
        if !self.is_set {
            std::future::pending::<()>().await;
        }
        self.sleep.as_mut().await;
        self.is_set = false;
    }
}

impl Sender {
    pub fn new(link: Arc<Link>, links: &Links) -> Self {
        Self {
            link,
            peers: links.peers.clone(),
            views: links.views.clone(),
            throttle: links.sending.clone(),
            balancing: links.balancing.clone(),
            connection: None,
            allowance: 0,
            stalled: Vec::new(),
            backoff: Backoff::default(),
            is_copying: false,
        }
    }

    pub async fn run(mut self) {
        let mut linger = Alarm { sleep: pin!(sleep(LINGER)), is_set: false };
        let mut retry = Alarm { sleep: pin!(sleep(LINGER)), is_set: false };
        loop {
            let urgency = self.link.urgency();
            if urgency == Some(Urgency::Soon) {
                linger.set(|| LINGER);
            }
            if !self.stalled.is_empty() {
                retry.set(|| self.pause());
            }
            tokio::select! {
                biased;
                () = retry.rung() => self.release_stalled(),
                () = std::future::ready(()), if urgency == Some(Urgency::Now) => self.push().await,
                () = linger.rung() => self.push().await,
                () = self.link.wake.notified() => {}
            }
        }
    }

    fn pause(&mut self) -> Duration {
        if std::mem::take(&mut self.is_copying) {
            self.backoff = Backoff::default();
            return THROTTLED_PAUSE;
        }
        self.backoff.next()
    }

    fn release_stalled(&mut self) {
        for (Sent { replica, ticket, .. }, answer) in self.stalled.drain(..) {
            replica.delivered(ticket, answer);
        }
    }

    async fn push(&mut self) {
        let view = self.views.get();
        let (sent, push, payload) = self.gather(&view).await;
        if sent.is_empty() {
            return;
        }
        let (views, node) = (self.views.clone(), self.link.node);
        let status = |view: &View| view.image.node(node).map(|node| (node.incarnation, node.state));
        let before = status(&view);
        // A frozen or vanished node never answers. It is fenced long before the timeout.
        let answer = tokio::select! {
            biased;
            answer = timeout(ANSWER_PATIENCE, self.exchange(&push, &payload)) => answer.unwrap_or_else(|e| Err(e.into())),
            _ = views.wait_for(|view| status(view) != before) => Err(io::Error::other("its state changed")),
        };
        match answer {
            Ok((run, receipt)) => self.deliver(sent, run, receipt),
            Err(error) => {
                tracing::debug!(%node, %error, "replication connection ended");
                self.connection = None;
                self.stalled.extend(sent.into_iter().map(|sent| (sent, None)));
            }
        }
    }

    async fn gather(&mut self, view: &View) -> (Vec<Sent>, Push, Vec<Bytes>) {
        let Link { node, lane, .. } = *self.link;
        let (mut sent, mut items, mut payload, mut size) = (Vec::new(), Vec::new(), Vec::new(), 0);
        while size < MAX_PUSH_BYTES
            && items.len() < MAX_ITEMS
            && let Some(replica) = self.link.pop()
        {
            let throttles =
                if lane == Lane::CatchUp { replica.throttles(node) } else { Throttles::default() };
            let backlog_bytes = self.backlog_room(&replica, view);
            let room = Room { bytes: self.room(throttles, view), backlog_bytes };
            let Some(mut parcel) = replica.next_parcel(node, lane, room).await else {
                continue;
            };
            parcel.item.is_throttled = throttles.follower;
            self.spend(throttles, parcel.payload.len());
            if parcel.is_backlog {
                self.balancing.spend(parcel.payload.len());
            }
            size += parcel.payload.len();
            items.push(parcel.item);
            payload.extend(Some(parcel.payload).filter(|bytes| !bytes.is_empty()));
            sent.push(Sent { replica, ticket: parcel.ticket, is_starved: parcel.is_starved });
        }
        (sent, Push { version: self.peers.image().version(), items }, payload)
    }

    fn room(&self, throttles: Throttles, view: &View) -> usize {
        let rate = view.settings.leader_replication_throttled_rate;
        let limits = [
            throttles.leader.then(|| self.throttle.allowance(rate)),
            throttles.follower.then_some(self.allowance),
        ];
        limits.into_iter().flatten().fold(MAX_PARTITION_BYTES as u64, u64::min) as usize
    }

    /// The view is no guide to what is moving: a replica takes its role before that is published.
    fn backlog_room(&self, replica: &Replica, view: &View) -> Option<usize> {
        let is_copy = self.link.lane == Lane::CatchUp;
        let rate = view.settings.balance_throttled_rate.filter(|_| is_copy)?;
        let (image, id) = (self.peers.image(), replica.id());
        let moved = image.mover(id).and(image.partition(id))?;
        let allowance = || self.balancing.allowance(Some(rate)).min(MAX_PARTITION_BYTES as u64);
        moved.adding.contains(&self.link.node).then(|| allowance() as usize)
    }

    fn spend(&mut self, throttles: Throttles, bytes: usize) {
        if throttles.leader {
            self.throttle.spend(bytes);
        }
        if throttles.follower {
            self.allowance = self.allowance.saturating_sub(bytes as u64);
        }
    }

    async fn exchange(
        &mut self,
        push: &Push,
        payload: &[Bytes],
    ) -> io::Result<(Incarnation, Receipt)> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => {
                let (stream, welcome) =
                    self.peers.dial(self.link.node, self.link.lane.into()).await?;
                none.insert(Connection {
                    stream,
                    frames: FrameReader::default(),
                    run: welcome.party.incarnation,
                })
            }
        };
        write_frame(&mut connection.stream, push, payload).await?;
        let (receipt, _): (Receipt, _) =
            connection.frames.read(&mut connection.stream, MAX_RECEIPT_BYTES).await?;
        if receipt.verdicts.len() != push.items.len() {
            return Err(invalid("a receipt does not match its push"));
        }
        Ok((connection.run, receipt))
    }

    fn deliver(&mut self, sent: Vec<Sent>, run: Incarnation, receipt: Receipt) {
        self.allowance = receipt.allowance;
        for (sent, verdict) in sent.into_iter().zip(receipt.verdicts) {
            if sent.is_starved || !matches!(verdict, Verdict::At(_)) {
                self.stalled.push((sent, Some((run, verdict))));
            } else {
                self.is_copying = self.link.lane == Lane::CatchUp;
                sent.replica.delivered(sent.ticket, Some((run, verdict)));
            }
        }
        if self.stalled.is_empty() {
            self.backoff = Backoff::default();
        }
    }
}
