//! Founding a quorum, and changing who belongs to it and who leads it.

use std::collections::BTreeSet;

use openraft::ChangeMembers;
use openraft::errors::{ChangeMembershipError, ClientWriteError, RaftError};

use crate::format::Roster;
use crate::quorum::{WriteError, wait_until};
use crate::raft::Metrics;
use crate::{ChangeError, Member, ProposeError, Quorum};

impl Quorum {
    /// Whether this member has founded a quorum or has been contacted by one.
    pub fn is_founded(&self) -> bool {
        !self.0.store.is_blank()
    }

    /// Starts a new quorum with this member as its only voter, and waits until it leads. Others
    /// join as learners and are then made voters.
    pub async fn found(&self) -> Result<(), ChangeError> {
        let founding = async {
            match self.0.raft.initialize(BTreeSet::from([self.0.me])).await {
                Ok(()) => {}
                Err(RaftError::APIError(_)) => return Err(ChangeError::AlreadyFounded),
                Err(RaftError::Fatal(_)) => return Err(ProposeError::Stopped.into()),
            }
            Ok(wait_until(&self.0.raft, |metrics| metrics.last_applied.is_some()).await?)
        };
        // Only the disk is waited for, and a slow one is no reason to give up.
        self.0.scope.until_stopped(founding).await.map_err(|_| ProposeError::Stopped)?
    }

    /// Starts replicating to `member`, without waiting for it to catch up. A member is left as is.
    pub async fn add_learner(&self, member: Member) -> Result<(), ChangeError> {
        self.confirm_leadership().await?;
        if self.has(member) {
            return Ok(());
        }
        self.change(ChangeMembers::AddNodes([(member, ())].into())).await
    }

    /// Stops replicating to `member`, which must not be a voter. A stranger is left as is.
    pub async fn remove_learner(&self, member: Member) -> Result<(), ChangeError> {
        self.confirm_leadership().await?;
        if self.0.raft.voter_ids().any(|voter| voter == member) {
            return Err(ChangeError::StillVoter(member));
        }
        if !self.has(member) {
            return Ok(());
        }
        self.change(ChangeMembers::RemoveNodes([member].into())).await
    }

    /// Makes `voters`, all of them members already, the only voters. The others stay as learners,
    /// and a leader among them resigns. Nothing commits until a majority of `voters` has caught
    /// up. Whoever leads finishes an interrupted change.
    pub async fn set_voters(&self, voters: BTreeSet<Member>) -> Result<(), ChangeError> {
        self.confirm_leadership().await?;
        if let Some(&stranger) = voters.iter().find(|&&voter| !self.has(voter)) {
            return Err(ChangeError::NotMember(stranger));
        }
        if self.status().voters != voters {
            let changed = self.change(ChangeMembers::ReplaceAllVoters(voters.clone())).await;
            // The steward races with this call for the second step, and either may win.
            if self.status().voters != voters {
                return changed;
            }
        }
        let settled = wait_until(&self.0.raft, |metrics| has_settled_on(metrics, &voters));
        Ok(self.bounded(settled, ProposeError::Unknown).await?)
    }

    /// Resigns in favour of the voter `to`, and waits until another member leads. If `to` is down
    /// or far behind, the quorum takes no proposals until an ordinary election has been held.
    pub async fn transfer_leadership(&self, to: Member) -> Result<(), ChangeError> {
        let (raft, status) = (&self.0.raft, self.status());
        if status.leader != Some(self.0.me) {
            return Err(ProposeError::NotLeader.into());
        }
        if !status.voters.contains(&to) {
            return Err(ChangeError::NotVoter(to));
        }
        if to == self.0.me {
            return Ok(());
        }
        let transfer = async {
            raft.trigger().transfer_leader(to).await.map_err(|_| ProposeError::Stopped)?;
            wait_until(raft, |now| now.current_leader.is_some_and(|leader| leader != now.id)).await
        };
        Ok(self.bounded(transfer, ProposeError::Unknown).await?)
    }

    fn has(&self, member: Member) -> bool {
        self.0.raft.voter_ids().chain(self.0.raft.learner_ids()).any(|known| known == member)
    }

    async fn change(&self, change: ChangeMembers<Member, ()>) -> Result<(), ChangeError> {
        let change = async {
            let _room = self.0.store.admit(0).await.ok_or(ProposeError::NoSpace)?;
            self.0.raft.change_membership(change, true).await.map(drop).map_err(refusal)
        };
        self.bounded(change, ProposeError::Unknown).await
    }
}

fn has_settled_on(metrics: &Metrics, voters: &BTreeSet<Member>) -> bool {
    let committed = Roster::from(metrics.committed_membership_config.membership());
    committed.former_voters.is_none() && committed.voters == *voters
}

fn refusal(error: WriteError) -> ChangeError {
    match error {
        RaftError::APIError(ClientWriteError::ChangeMembershipError(cause)) => match cause {
            ChangeMembershipError::EmptyMembership(_) => ChangeError::NoVoters,
            _ => ChangeError::InProgress,
        },
        error => ProposeError::from(error).into(),
    }
}
