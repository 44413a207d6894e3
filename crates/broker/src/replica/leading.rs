//! A leader's dealings with its followers.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_log::FirstBatch;
use carril_replication::{Epochs, Lane, Proposal, Step, Ticket, Urgency};
use carril_wire::{Incarnation, LeaderEpoch, NodeId, Offset};

use super::{Replica, Role, Shape, State};
use crate::push::{Item, Link, Throttles, Verdict};

/// How long a proposal for the in-sync set may go without effect before it is sent again.
pub(crate) const PROPOSAL_RETRY: Duration = Duration::from_millis(500);

/// A replica's place in the queue of one link.
pub(super) struct Outbox {
    link: Arc<Link>,
    queued: Option<Urgency>,
}

/// A step for a follower, with what it needs to carry it out.
pub(crate) struct Parcel {
    pub ticket: Ticket,
    pub item: Item,
    pub payload: Bytes,
    /// The follower needs more than this brings, so asking it again at once would only spin.
    pub is_starved: bool,
}

impl Replica {
    /// Queues the replica on the link to each follower that needs a message.
    pub(super) fn call_followers(self: &Arc<Self>, state: &mut State) {
        let State { role: Role::Leading(leader), outboxes, log, .. } = state else { return };
        for (node, lane, urgency) in leader.wanting(Shape(log).position()) {
            let index = outboxes.iter().position(|outbox| outbox.link.leads_to(node, lane));
            let index = index.unwrap_or_else(|| {
                outboxes.push(Outbox { link: self.services.links.to(node, lane), queued: None });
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
        max_bytes: usize,
    ) -> Option<Parcel> {
        let (mut parcel, reader, base_state) = {
            let state = &mut *self.state.lock();
            let parcel = self.begin_parcel(state, node, lane)?;
            let (log, step) = (&state.log, parcel.item.step);
            let reader = match step {
                Step::Append { after } if after.end < log.end() => {
                    Some(log.reader(after.end, log.end(), max_bytes, FirstBatch::Whole))
                }
                _ => None,
            };
            (parcel, reader, matches!(step, Step::Reset { .. }).then(|| log.base_state()))
        };
        if let Some(reader) = reader {
            if let Some(reader) = reader.ok().filter(|_| max_bytes > 0) {
                parcel.payload =
                    self.collect(reader).await.map(|chunk| chunk.bytes).unwrap_or_default();
            }
            parcel.is_starved = parcel.payload.is_empty();
        } else if let Some(job) = base_state {
            match self.offloaded(|| job.run()).await {
                Ok(base) => (parcel.item.start, parcel.payload) = base,
                Err(_) => (parcel.item.step, parcel.is_starved) = (Step::Probe, true),
            }
        }
        parcel.item.payload_len = parcel.payload.len();
        Some(parcel)
    }

    fn begin_parcel(&self, state: &mut State, node: NodeId, lane: Lane) -> Option<Parcel> {
        state.outboxes.iter_mut().find(|outbox| outbox.link.leads_to(node, lane))?.queued = None;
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
        Some(Parcel { ticket, item, payload: Bytes::new(), is_starved: false })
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
