//! Keeps the rebalances of a steered group from failing its members' commits.

use carril_wire::ErrorCode;

use crate::classic::{Classic, Phase};
use crate::context::Context;
use crate::{ByPartition, Commit, Outcome, TxnCommit};

impl Classic {
    /// The partitions of a commit that must not be stored, unless that goes for the whole commit.
    ///
    /// A member of a steered group that lags behind a rebalance may still commit a partition that
    /// it had in the commit's generation, as long as nobody else has been given it.
    pub fn screen_commit(
        &mut self,
        commit: &Commit,
        cx: &Context,
    ) -> Result<ByPartition<ErrorCode>, ErrorCode> {
        use ErrorCode::{IllegalGeneration, RebalanceInProgress};
        let is_steered = self.steering.is_some();
        let code = match self.allow_commit(&commit.member, commit.generation, cx) {
            // It has not heard yet what this generation took from it.
            Ok(()) if is_steered && self.unsynced.contains(&commit.member.member_id) => {
                RebalanceInProgress
            }
            Ok(()) => return Ok(ByPartition::new()),
            Err(code @ (IllegalGeneration | RebalanceInProgress)) if is_steered => code,
            Err(code) => return Err(code),
        };
        let share = &self.members.verify(&commit.member)?.share;
        let (mut refused, mut is_any_allowed) = (ByPartition::new(), false);
        for (topic, index) in
            commit.offsets.iter().flat_map(|(t, p)| p.keys().map(move |i| (t, *i)))
        {
            let tenure = share.tenure((topic, index));
            if tenure
                .is_some_and(|held| (held.first..=self.generation).contains(&commit.generation))
            {
                is_any_allowed = true;
            } else {
                refused.entry(topic.clone()).or_default().insert(index, code);
            }
        }
        if is_any_allowed { Ok(refused) } else { Err(code) }
    }

    /// An older generation is refused even in a steered group: the member may have been given the
    /// partition again, and be reading once more what this transaction has processed.
    pub fn allow_txn_commit(&self, commit: &TxnCommit) -> Outcome {
        let member = self.members.verify(&commit.member)?;
        let is_unaware =
            matches!(self.phase, Phase::Syncing) || self.unsynced.contains(member.id());
        let holds_all = || {
            let holds = |topic: &str, index| member.share.tenure((topic, index)).is_some();
            commit.offsets.iter().all(|(topic, all)| all.keys().all(|&index| holds(topic, index)))
        };
        let has_lost_some = self.steering.is_some() && is_unaware && !holds_all();
        let is_good = commit.generation == self.generation && !has_lost_some;
        is_good.then_some(()).ok_or(ErrorCode::IllegalGeneration)
    }
}
