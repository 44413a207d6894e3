//! One group: its membership, its offsets, and the rules that need both.

use carril_wire::{ErrorCode, Refusal, Timestamp};

use crate::classic::Classic;
use crate::context::{Context, Usage};
use crate::offsets::Offsets;
use crate::records::{self, Change};
use crate::{
    ByPartition, Commit, GroupState, GroupStats, Listing, Outcome, Partitions, Reply, Request,
    Steer, Survey, Surveyed, Ticket,
};

#[derive(Default)]
pub struct Group {
    membership: Classic,
    offsets: Offsets,
    deleted: bool,
}

impl Group {
    pub fn handle(&mut self, ticket: Ticket, request: Request, cx: &mut Context) {
        match self.serve(ticket, request, cx) {
            Ok(Some(reply)) => cx.reply(ticket, reply),
            Ok(None) => {}
            Err(refusal) => cx.refuse(ticket, refusal),
        }
    }

    /// `None` if the membership has taken the ticket over.
    fn serve(
        &mut self,
        ticket: Ticket,
        request: Request,
        cx: &mut Context,
    ) -> Result<Option<Reply>, Refusal> {
        let Self { membership, offsets, .. } = self;
        Ok(Some(match request {
            // An empty id may hold offsets, as old clients expect, but never members.
            Request::Join(_)
            | Request::SyncGroup(_)
            | Request::Heartbeat(_)
            | Request::Leave(_)
                if cx.group_id.is_empty() =>
            {
                return Err(ErrorCode::InvalidGroupId.into());
            }
            Request::Join(join) => return membership.join(ticket, join, cx).map(|()| None),
            Request::SyncGroup(sync) => return membership.sync(ticket, sync, cx).map(|()| None),
            Request::Heartbeat(beat) => membership.heartbeat(&beat, cx).map(Reply::Heartbeat)?,
            Request::Leave(leave) => Reply::Leave(membership.leave(&leave.members, cx)),
            Request::Commit(commit) => Reply::Commit(self.commit(commit, cx)?),
            Request::FetchOffsets(fetch) => {
                Reply::FetchOffsets(offsets.fetch(fetch.partitions, cx.topics))
            }
            Request::DeleteOffsets(delete) => {
                Reply::DeleteOffsets(self.delete_offsets(delete.partitions, cx)?)
            }
            Request::Describe(_) => Reply::Describe(Some(membership.describe())),
            Request::Delete(_) => self.delete(cx).map(Reply::Delete)?,
            Request::List(_) => Reply::List(vec![self.listing(cx.group_id)]),
            Request::Stats(_) => Reply::Stats(vec![self.stats(cx.group_id)]),
            Request::Survey(survey) => {
                Reply::Survey(Vec::from_iter(self.survey(cx.group_id, survey)))
            }
            Request::Steer(steer) => self.steer(&steer, cx).map(Reply::Steer)?,
            Request::Release(_) => {
                membership.stop_steering(cx);
                Reply::Release(())
            }
        }))
    }

    fn commit(
        &mut self,
        mut commit: Commit,
        cx: &mut Context,
    ) -> Result<ByPartition<Outcome>, Refusal> {
        let refused = self.membership.screen_commit(&commit, cx)?;
        for (topic, positions) in &mut commit.offsets {
            if let Some(refused) = refused.get(topic) {
                positions.retain(|index, _| !refused.contains_key(index));
            }
        }
        let mut outcomes = self.offsets.commit(commit.offsets, commit.retention, cx)?;
        for (topic, codes) in refused {
            let errors = codes.into_iter().map(|(index, code)| (index, Err(code)));
            outcomes.entry(topic).or_default().extend(errors);
        }
        Ok(outcomes)
    }

    fn steer(&mut self, steer: &Steer, cx: &mut Context) -> Result<(), Refusal> {
        for (topic, moves) in &steer.moves {
            // Its next owner would start wherever `auto.offset.reset` says, and skip the backlog.
            if let Some(index) =
                moves.keys().find(|i| !self.offsets.can_resume(topic, **i, cx.topics))
            {
                let cause = format!("partition {index} of {topic} has no committed offset");
                return Err(Refusal::new(ErrorCode::InvalidRequest, cause));
            }
        }
        self.membership.steer(steer, cx)
    }

    fn delete_offsets(
        &mut self,
        partitions: Partitions,
        cx: &mut Context,
    ) -> Result<ByPartition<Outcome>, Refusal> {
        let in_use = self.membership.subscribed_topics().ok_or(ErrorCode::NonEmptyGroup)?;
        Ok(self.offsets.delete(partitions, &in_use, cx))
    }

    fn delete(&mut self, cx: &mut Context) -> Result<(), Refusal> {
        if self.membership.state() != GroupState::Empty {
            return Err(ErrorCode::NonEmptyGroup.into());
        }
        self.erase(cx);
        Ok(())
    }

    fn erase(&mut self, cx: &mut Context) {
        self.offsets.remove_if(cx, |_, _| true);
        cx.write(records::group(cx.group_id, None));
        self.deleted = true;
    }

    /// Drops offsets past their retention, and then the group if nothing is left of it.
    pub fn expire(&mut self, cx: &mut Context) {
        // In mid-rebalance, a topic's only subscriber may just be on its way back.
        let settled = matches!(self.membership.state(), GroupState::Empty | GroupState::Stable);
        if settled && let Some(in_use) = self.membership.subscribed_topics() {
            let (now, retention) = (cx.now, cx.config.offsets_retention);
            let emptied = self.membership.empty_since();
            self.offsets.remove_if(cx, |topic, stored| {
                !in_use.contains(topic) && stored.expiry(emptied, retention) <= now
            });
        }
        if self.offsets.is_empty() && self.membership.is_deserted() {
            self.erase(cx);
        }
    }

    pub fn forget_deleted_topics(&mut self, cx: &mut Context) {
        self.offsets.forget_deleted_topics(cx);
    }

    pub fn replay(&mut self, change: Change) {
        match change {
            Change::Membership(stored) => {
                self.membership = stored.map(Classic::restore).unwrap_or_default();
            }
            Change::Steering(stored) => self.membership.restore_steering(stored),
            Change::Offset { topic, partition, stored: Some(stored) } => {
                self.offsets.insert(topic, partition, stored);
            }
            Change::Offset { topic, partition, stored: None } => {
                self.offsets.remove(topic, partition);
            }
        }
    }

    pub fn resume(&mut self, cx: &mut Context) {
        self.membership.resume(cx);
    }

    pub fn tick(&mut self, cx: &mut Context) {
        self.membership.tick(cx);
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.membership.deadline()
    }

    pub fn usage(&self) -> Usage {
        Usage { member_bytes: self.membership.bytes(), offset_bytes: self.offsets.bytes() }
    }

    /// Whether nothing tells it from a group that never existed.
    pub fn is_blank(&self) -> bool {
        self.offsets.is_empty() && self.membership.is_blank()
    }

    pub fn is_deleted(&self) -> bool {
        self.deleted
    }

    pub fn listing(&self, id: &str) -> Listing {
        Listing {
            group_id: id.to_owned(),
            protocol_type: self.membership.protocol_type().to_owned(),
            state: self.membership.state(),
        }
    }

    /// Costs one comparison for a group that has not committed lately.
    pub fn survey(&self, id: &str, survey: Survey) -> Option<Surveyed> {
        self.offsets.last_commit().filter(|at| *at > survey.since)?;
        let roster = self.membership.roster()?;
        Some(Surveyed { group_id: id.to_owned(), roster, commits: self.offsets.commits() })
    }

    pub fn stats(&self, id: &str) -> GroupStats {
        GroupStats {
            group_id: id.to_owned(),
            state: self.membership.state(),
            members: self.membership.size(),
            rebalances: self.membership.rebalances(),
            offsets: self.offsets.progress(),
        }
    }
}
