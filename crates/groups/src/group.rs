//! One group: its membership, its offsets, and the rules that need both.

use carril_wire::{ErrorCode, ProducerId, Refusal, Timestamp};

use crate::context::{Context, Usage};
use crate::membership::{Membership, not_of_type};
use crate::offsets::Offsets;
use crate::pending::Pending;
use crate::records::{Change, StoredOffset};
use crate::{
    ByPartition, Commit, Config, EndTransaction, FetchOffsets, FetchStable, GroupState, GroupStats,
    GroupType, Listing, Metadata, Outcome, Partitions, Position, Rebalancing, Reply, Request,
    Steer, Survey, Surveyed, Ticket, TxnCommit,
};

#[derive(Default)]
pub struct Group {
    membership: Membership,
    offsets: Offsets,
    deleted: bool,
    is_rebalancing: bool,
}

impl Group {
    /// Runs a step, and tells if it began or ended a rebalance.
    pub fn run(&mut self, step: impl FnOnce(&mut Self, &mut Context), cx: &mut Context) {
        step(self, cx);
        if let Some(trigger) = cx.trigger.take().filter(|_| !self.is_rebalancing) {
            self.is_rebalancing = true;
            cx.out.rebalances.push((cx.group_id.to_owned(), Rebalancing::Began(trigger)));
        }
        if self.is_rebalancing
            && matches!(self.membership.state(), GroupState::Stable | GroupState::Empty)
        {
            self.is_rebalancing = false;
            let members = self.membership.size();
            cx.out.rebalances.push((cx.group_id.to_owned(), Rebalancing::Ended { members }));
        }
    }

    pub fn handle(&mut self, ticket: Ticket, request: Request, cx: &mut Context) {
        // Whatever that step writes joins the transaction, and could be aborted with it.
        let is_transactional = matches!(request, Request::TxnCommit(_));
        match self.serve(ticket, request, cx) {
            Ok(Some(reply)) => cx.reply(ticket, reply),
            Ok(None) => {}
            Err(refusal) => cx.refuse(ticket, refusal),
        }
        if !is_transactional {
            self.membership.downgrade_if_due(cx);
        }
    }

    /// `None` if the membership has taken the ticket over.
    fn serve(
        &mut self,
        ticket: Ticket,
        request: Request,
        cx: &mut Context,
    ) -> Result<Option<Reply>, Refusal> {
        use Membership::{Classic, Consumer};
        Ok(Some(match (request, &mut self.membership) {
            // An empty id may hold offsets, as old clients expect, but never members.
            (
                Request::Join(_)
                | Request::SyncGroup(_)
                | Request::Heartbeat(_)
                | Request::Leave(_),
                _,
            ) if cx.group_id.is_empty() => {
                return Err(ErrorCode::InvalidGroupId.into());
            }
            (Request::Join(join), any) => return any.join(ticket, join, cx).map(|()| None),
            (Request::SyncGroup(sync), Classic(group)) => {
                return group.sync(ticket, sync, cx).map(|()| None);
            }
            (Request::SyncGroup(sync), Consumer(group)) => Reply::SyncGroup(group.sync(&sync, cx)?),
            (Request::Heartbeat(beat), Classic(group)) => {
                group.heartbeat(&beat, cx).map(Reply::Heartbeat)?
            }
            (Request::Heartbeat(beat), Consumer(group)) => {
                group.guest_heartbeat(&beat, cx).map(Reply::Heartbeat)?
            }
            (Request::Leave(leave), any) => Reply::Leave(any.leave(&leave.members, cx)),
            (Request::ConsumerHeartbeat(beat), any) => {
                Reply::ConsumerHeartbeat(any.consumer_heartbeat(beat, cx)?)
            }
            (Request::Commit(commit), _) => Reply::Commit(self.commit(commit, cx)?),
            (Request::FetchOffsets(fetch), _) => Reply::FetchOffsets(self.fetch(fetch, cx)?),
            (Request::TxnCommit(commit), any) => {
                any.allow_txn_commit(&commit, cx)?;
                let TxnCommit { producer, offsets, .. } = commit;
                Reply::TxnCommit(self.offsets.commit_in_transaction(producer, offsets, cx)?)
            }
            (Request::FetchStable(FetchStable(fetch)), _) => {
                Reply::FetchStable(self.offsets.stable(self.fetch(fetch, cx)?))
            }
            (Request::DeleteOffsets(delete), _) => {
                Reply::DeleteOffsets(self.delete_offsets(delete.partitions, cx)?)
            }
            (Request::Describe(_), Classic(group)) => Reply::Describe(Some(group.describe())),
            (Request::Describe(_), _) => return Err(not_of_type(GroupType::Classic, cx.group_id)),
            (Request::DescribeConsumers(_), Consumer(group)) => {
                Reply::DescribeConsumers(group.describe(cx))
            }
            (Request::DescribeConsumers(_), _) => {
                return Err(not_of_type(GroupType::Consumer, cx.group_id));
            }
            (Request::Delete(_), _) => self.delete(cx).map(Reply::Delete)?,
            // These name no group, so the coordinator has answered them itself.
            (
                Request::EndTransaction(_)
                | Request::List(_)
                | Request::Stats(_)
                | Request::Survey(_),
                _,
            ) => {
                return Err(ErrorCode::InvalidRequest.into());
            }
            (Request::Steer(steer), _) => self.steer(&steer, cx).map(Reply::Steer)?,
            (Request::Release(_), any) => {
                any.stop_steering(cx);
                Reply::Release(())
            }
        }))
    }

    fn fetch(
        &self,
        fetch: FetchOffsets,
        cx: &Context,
    ) -> Result<ByPartition<Option<Position>>, ErrorCode> {
        if let (Membership::Consumer(group), Some((id, epoch))) = (&self.membership, fetch.member) {
            group.allow_fetch(&id, epoch)?;
        }
        Ok(self.offsets.fetch(fetch.partitions, cx.metadata))
    }

    fn commit(
        &mut self,
        mut commit: Commit,
        cx: &mut Context,
    ) -> Result<ByPartition<Outcome>, Refusal> {
        let refused = match &mut self.membership {
            Membership::Classic(group) => group.screen_commit(&commit, cx)?,
            Membership::Consumer(group) => {
                group.allow_commit(&commit, cx).map(|()| ByPartition::new())?
            }
        };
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

    pub fn end_transaction(&mut self, end: EndTransaction, now: Timestamp) {
        self.offsets.end_transaction(end, now);
    }

    pub fn pending(&self) -> &Pending {
        &self.offsets.pending
    }

    fn steer(&mut self, steer: &Steer, cx: &mut Context) -> Result<(), Refusal> {
        for (topic, moves) in &steer.moves {
            // Its next owner would start wherever `auto.offset.reset` says, and skip the backlog.
            if let Some(index) =
                moves.keys().find(|i| !self.offsets.can_resume(topic, **i, cx.metadata))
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
        let in_use =
            self.membership.subscribed_topics(cx.metadata).ok_or(ErrorCode::NonEmptyGroup)?;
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
        self.offsets.clear(cx);
        self.membership.erase(cx);
        self.deleted = true;
    }

    /// Drops offsets past their retention, and then the group if nothing is left of it.
    pub fn expire(&mut self, cx: &mut Context) {
        // In mid-rebalance, a topic's only subscriber may just be on its way back.
        let settled = !matches!(
            self.membership.state(),
            GroupState::PreparingRebalance | GroupState::CompletingRebalance
        );
        if settled && let Some(in_use) = self.membership.subscribed_topics(cx.metadata) {
            let (now, retention) = (cx.now, cx.config.offsets_retention);
            let emptied = self.membership.empty_since();
            self.offsets.expire(cx, |topic, stored| {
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
            Change::Membership(stored) => self.membership.replay_classic(stored),
            Change::Steering(stored) => self.membership.replay_steering(stored),
            Change::Consumer(change) => self.membership.replay_consumer(change),
            Change::Offset { topic, partition, stored: Some(stored) } => {
                self.offsets.insert(topic, partition, stored);
            }
            Change::Offset { topic, partition, stored: None } => {
                self.offsets.remove(topic, partition);
            }
        }
    }

    pub fn replay_pending(
        &mut self,
        producer: ProducerId,
        topic: &str,
        partition: i32,
        stored: StoredOffset,
    ) {
        self.offsets.pending.add(producer, topic, partition, stored);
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
        Usage {
            member_bytes: self.membership.bytes(),
            offset_bytes: self.offsets.bytes(),
            pending_bytes: self.pending().bytes(),
        }
    }

    /// Whether nothing tells it from a group that never existed.
    pub fn is_blank(&self) -> bool {
        self.offsets.is_empty() && self.membership.is_blank()
    }

    pub fn is_deleted(&self) -> bool {
        self.deleted
    }

    pub fn listing(&self, id: &str) -> Listing {
        let (group_type, protocol_type) = self.membership.types();
        Listing {
            group_id: id.to_owned(),
            group_type,
            protocol_type: protocol_type.to_owned(),
            state: self.membership.state(),
        }
    }

    /// Costs one comparison for a group that has not committed lately.
    pub fn survey(
        &self,
        id: &str,
        survey: Survey,
        config: &Config,
        metadata: &dyn Metadata,
    ) -> Option<Surveyed> {
        self.offsets.last_commit().filter(|at| *at > survey.since)?;
        let roster = self.membership.roster(config, metadata)?;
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
