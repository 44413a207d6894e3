//! A leader's dealings with its followers.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_log::FirstBatch;
use carril_replication::{Epochs, Lane, Proposal, Step, Ticket, Urgency};
use carril_wire::{Incarnation, LeaderEpoch, NodeId, Offset};

use super::read::Collected;
use super::{Replica, Role, Shape, State};
use crate::push::{Item, Link, Room, Throttles, Verdict};

/// How long a proposal for the in-sync set may go without effect before it is sent again.
pub(crate) const PROPOSAL_RETRY: Duration = Duration::from_millis(500);

/// A replica's place in the queue of one link.
pub(super) struct Outbox {
    link: Arc<Link>,
    queued: Option<Urgency>,
    /// In a move by the balancer: by how many records the follower has yet to gain on the log's end.
    backlog: Option<i64>,
}

/// How far one parcel may read.
struct Stretch {
    until: Offset,
    max_bytes: usize,
    is_backlog: bool,
}

impl Outbox {
    /// The balancer's throttle limits only how fast the follower gains. Without allowance it still
    /// keeps pace with new writes, so a move ends however fast those come.
    fn stretch(&mut self, lacking: Range<Offset>, room: Room) -> Stretch {
        let whole = Stretch { until: lacking.end, max_bytes: room.bytes, is_backlog: false };
        let Some(allowance) = room.backlog_bytes else {
            self.backlog = None;
            return whole;
        };
        match *self.backlog.get_or_insert(lacking.end.0 - lacking.start.0) {
            ..=0 => whole,
            backlog if allowance == 0 => {
                Stretch { until: Offset(lacking.end.0 - backlog), ..whole }
            }
            _ => Stretch { max_bytes: room.bytes.min(allowance), is_backlog: true, ..whole },
        }
    }
}

fn outbox(outboxes: &mut [Outbox], node: NodeId, lane: Lane) -> Option<&mut Outbox> {
    outboxes.iter_mut().find(|outbox| outbox.link.leads_to(node, lane))
}

/// A step for a follower, with what it needs to carry it out.
pub(crate) struct Parcel {
    pub ticket: Ticket,
    pub item: Item,
    pub payload: Bytes,
    /// The follower needs more than this brings, so asking it again at once would only spin.
    pub is_starved: bool,
    /// It counts against the balancer's throttle.
    pub is_backlog: bool,
}

impl Replica {
    /// Queues the replica on the link to each follower that needs a message.
    pub(super) fn call_followers(self: &Arc<Self>, state: &mut State) {
        let State { role: Role::Leading(leader), outboxes, log, .. } = state else { return };
        for (node, lane, urgency) in leader.wanting(Shape(log).position()) {
            let index = outboxes.iter().position(|outbox| outbox.link.leads_to(node, lane));
            let index = index.unwrap_or_else(|| {
                let link = self.services.links.to(node, lane);
                outboxes.push(Outbox { link, queued: None, backlog: None });
                outboxes.len() - 1
            });
            let outbox = &mut outboxes[index];
            if outbox.queued < Some(urgency) {
                outbox.queued = Some(urgency);
                outbox.link.enqueue(self.clone(), urgency);
            }
        }
    }

    /// Which throttles apply while `follower` catches up.
    pub(crate) fn throttles(&self, follower: NodeId) -> Throttles {
        let (topic, index) = (&self.tuning.load().topic, self.id.index);
        Throttles {
            leader: topic.leader_replication_throttled_replicas.covers(index, self.services.node),
            follower: topic.follower_replication_throttled_replicas.covers(index, follower),
        }
    }

    /// The next step for a follower, if it needs one. [`Replica::delivered`] must follow.
    pub(crate) async fn next_parcel(
        self: &Arc<Self>,
        node: NodeId,
        lane: Lane,
        room: Room,
    ) -> Option<Parcel> {
        let (mut parcel, reader, base_state) = {
            let state = &mut *self.state.lock();
            let mut parcel = self.begin_parcel(state, node, lane)?;
            let (log, step) = (&state.log, parcel.item.step);
            let outbox = outbox(&mut state.outboxes, node, lane)?;
            let reader = match step {
                Step::Append { after } if after.end < log.end() => {
                    let Stretch { until, max_bytes, is_backlog } =
                        outbox.stretch(after.end..log.end(), room);
                    parcel.is_backlog = is_backlog;
                    Some((after.end, log.reader(after.end, until, max_bytes, FirstBatch::Whole)))
                }
                _ => {
                    outbox.backlog = None;
                    None
                }
            };
            (parcel, reader, matches!(step, Step::Reset { .. }).then(|| log.base_state()))
        };
        if let Some((from, reader)) = reader {
            if let Some(reader) = reader.ok().filter(|_| room.bytes > 0)
                && let Ok(Some(Collected { chunk, .. })) = self.collect(reader).await
            {
                parcel.payload = chunk.bytes;
                if parcel.is_backlog {
                    self.shorten_backlog(node, lane, chunk.next.0 - from.0);
                }
            }
            parcel.is_starved = parcel.payload.is_empty();
        } else if let Some(job) = base_state {
            match self.offloaded(|| job.run()).await {
                Ok(Some(base)) => (parcel.item.start, parcel.payload) = base,
                _ => (parcel.item.step, parcel.is_starved) = (Step::Probe, true),
            }
        }
        parcel.item.payload_len = parcel.payload.len();
        Some(parcel)
    }

    fn shorten_backlog(&self, node: NodeId, lane: Lane, records: i64) {
        if let Some(outbox) = outbox(&mut self.state.lock().outboxes, node, lane) {
            outbox.backlog = outbox.backlog.map(|backlog| backlog - records);
        }
    }

    fn begin_parcel(&self, state: &mut State, node: NodeId, lane: Lane) -> Option<Parcel> {
        outbox(&mut state.outboxes, node, lane)?.queued = None;
        let Role::Leading(leader) = &mut state.role else { return None };
        let (ticket, step) =
            leader.send(node, lane, &Shape(&state.log), self.services.clock.steady())?;
        let (epoch, watermark, start) = (leader.epoch(), state.watermark, state.log.start());
        let item = Item {
            partition: self.id,
            epoch,
            step,
            watermark,
            start,
            payload_len: 0,
            is_throttled: false,
        };
        Some(Parcel { ticket, item, payload: Bytes::new(), is_starved: false, is_backlog: false })
    }

    /// Takes what a follower's `run` said to a parcel, or `None` if it said nothing.
    pub(crate) fn delivered(
        self: &Arc<Self>,
        ticket: Ticket,
        answer: Option<(Incarnation, Verdict)>,
    ) {
        let (state, now) = (&mut *self.state.lock(), self.services.clock.steady());
        let Role::Leading(leader) = &mut state.role else { return };
        match answer {
            Some((run, Verdict::At(position))) => {
                leader.heard(ticket, run, position, &Shape(&state.log))
            }
            Some((_, Verdict::Corrupt)) => {
                state.log.distrust();
                leader.lost(ticket);
            }
            Some((_, Verdict::Declined)) | None => leader.lost(ticket),
        }
        if leader.review(now, self.tuning.load().max_lag) {
            self.services.reviews.book(self, &mut state.review, now);
        }
        let before = state.watermark;
        self.settle(state);
        self.book_review(state);
        if state.watermark != before {
            self.book_checkpoint(state, now);
        }
    }

    /// Looks for lagging followers. Returns the proposal that the controller should see, if any.
    pub(crate) fn review(self: &Arc<Self>) -> Option<(LeaderEpoch, Proposal)> {
        let (state, now) = (&mut *self.state.lock(), self.services.clock.steady());
        state.review = Default::default();
        let Role::Leading(leader) = &mut state.role else { return None };
        leader.review(now, self.tuning.load().max_lag);
        let open = leader.proposal().map(|proposal| (leader.epoch(), proposal.clone()));
        if open.is_some() {
            self.services.reviews.book(self, &mut state.review, now + PROPOSAL_RETRY);
        }
        self.settle(state);
        self.book_review(state);
        open
    }

    pub(super) fn book_review(self: &Arc<Self>, state: &mut State) {
        let leader = state.role.leader().ok();
        if let Some(since) = leader.and_then(|leader| leader.longest_behind()) {
            self.services.reviews.book(self, &mut state.review, since + self.tuning.load().max_lag);
        }
    }

    pub(crate) fn follower_can_serve(&self, node: NodeId, offset: Offset) -> bool {
        self.state.lock().role.leader().is_ok_and(|leader| leader.can_serve(node, offset))
    }
}
