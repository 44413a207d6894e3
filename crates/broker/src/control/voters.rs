//! Who belongs to the metadata quorum: every registered node, some of them with a vote.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use carril_metadata::{Image, Node};
use carril_quorum::{ChangeError, Member, ProposeError, Status};
use carril_wire::{DirectoryId, ErrorCode, NodeId, Refusal};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use crate::Broker;
use crate::backoff::Backoff;
use crate::forward::unknown_outcome;
use crate::peer::question::DescribeQuorum;

const PATIENCE: Duration = Duration::from_secs(15);
const MAX_CATCH_UP: Duration = Duration::from_secs(5);
/// A member that has not answered for this long does not count as running.
const MAX_SILENCE: Duration = Duration::from_secs(2);

/// The quorum as its leader sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuorumReport {
    pub leader: NodeId,
    pub term: u64,
    /// The index of the last committed entry.
    pub committed: u64,
    pub voters: Vec<QuorumMember>,
    pub learners: Vec<QuorumMember>,
}

/// One member. `end` and `silence` are `None` until it has answered this leader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuorumMember {
    pub node: NodeId,
    pub directory: DirectoryId,
    /// The index of the last entry that it has.
    pub end: Option<u64>,
    pub silence: Option<Duration>,
}

/// Gives a node a vote, takes one away, or both in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VoterChange {
    pub add: Option<NodeId>,
    pub remove: Option<NodeId>,
}

impl Broker {
    /// Asks the quorum's leader for its members.
    pub async fn describe_quorum(self: &Arc<Self>) -> Result<QuorumReport, Refusal> {
        let report =
            timeout(MAX_CATCH_UP, self.ask_controller(DescribeQuorum)).await.ok().flatten();
        let cause = "the quorum has no leader; check that a majority of the voters is running";
        report.ok_or(Refusal::new(ErrorCode::RequestTimedOut, cause))
    }

    /// Refuses a change that would leave the quorum without a running majority.
    pub async fn change_voters(self: &Arc<Self>, change: VoterChange) -> Result<(), Refusal> {
        let answer = timeout(PATIENCE, self.ask_controller(change)).await.ok().flatten();
        answer.ok_or_else(unknown_outcome)?
    }

    /// `None` if this node is not the controller. A change of voters shows only once it is
    /// complete: until then the old voters are still needed, and must not seem free to go.
    pub(crate) fn report_quorum(&self) -> Option<QuorumReport> {
        let status = self.quorum.status();
        let members = &status.voters | &status.learners;
        let describe = |member: &Member| {
            let progress = status.progress.get(member);
            let (end, silence) = progress.map_or((None, None), |p| (p.matched, p.silence));
            QuorumMember { node: member.node, directory: member.directory, end, silence }
        };
        (status.leader == Some(member(&self.me))).then(|| QuorumReport {
            leader: self.me.id,
            term: status.term,
            committed: status.committed,
            voters: status.settled_voters.iter().map(describe).collect(),
            learners: members.difference(&status.settled_voters).map(describe).collect(),
        })
    }

    /// `None` if this node is not the controller.
    pub(crate) async fn alter_voters(&self, change: VoterChange) -> Option<Result<(), Refusal>> {
        let _turn = self.changing_members.lock().await;
        let asked = Instant::now();
        self.quorum.confirm_leadership().await.ok()?;
        let voters = match self.plan_voters(change, asked).await {
            Ok(voters) => voters,
            Err(refusal) => return Some(Err(refusal)),
        };
        let nodes: Vec<_> = voters.iter().map(|voter| voter.node.0).collect();
        match self.quorum.set_voters(voters).await {
            Err(ChangeError::Propose(ProposeError::NotLeader)) => None,
            Err(error) => Some(Err(Refusal::new(ErrorCode::RequestTimedOut, error.to_string()))),
            Ok(()) => {
                tracing::info!(voters = ?nodes, "changed the voters");
                Some(Ok(()))
            }
        }
    }

    async fn plan_voters(
        &self,
        change: VoterChange,
        asked: Instant,
    ) -> Result<BTreeSet<Member>, Refusal> {
        let mut voters = self.quorum.status().voters;
        if let Some(node) = change.remove {
            if !voters.iter().any(|voter| voter.node == node) {
                return Err(Refusal::new(
                    ErrorCode::VoterNotFound,
                    format!("node {node} is not a voter"),
                ));
            }
            voters.retain(|voter| voter.node != node);
        }
        if let Some(node) = change.add {
            let newcomer = self.caught_up_learner(node).await?;
            voters.retain(|voter| voter.node != node);
            voters.insert(newcomer);
        }
        if timeout(MAX_SILENCE, self.hear_from_majority(&voters, asked)).await.is_err() {
            let cause = "the voters would have no running majority; start or add one first";
            return Err(Refusal::new(ErrorCode::InvalidRequest, cause));
        }
        Ok(voters)
    }

    /// An older answer proves nothing: the node may have been stopped just before the request.
    async fn hear_from_majority(&self, voters: &BTreeSet<Member>, since: Instant) {
        let mut backoff = Backoff::default();
        while !has_heard_majority(&self.quorum.status(), voters, since.elapsed()) {
            backoff.wait().await;
        }
    }

    async fn caught_up_learner(&self, node: NodeId) -> Result<Member, Refusal> {
        let unknown = || format!("node {node} is not in the cluster; start it with --voters first");
        let learner = self.image().node(node).map(member);
        let learner = learner.ok_or_else(|| Refusal::new(ErrorCode::InvalidRequest, unknown()))?;
        let status = self.quorum.status();
        if status.voters.contains(&learner) {
            return Err(Refusal::new(
                ErrorCode::DuplicateVoter,
                format!("node {node} is a voter already"),
            ));
        }
        let catch_up = async {
            let (mut backoff, wanted) = (Backoff::default(), Some(status.committed));
            _ = self.quorum.add_learner(learner).await;
            while self.quorum.status().progress.get(&learner).is_none_or(|p| p.matched < wanted) {
                backoff.wait().await;
            }
        };
        let behind = || format!("node {node} has not caught up with the quorum; is it running?");
        let caught_up = timeout(MAX_CATCH_UP, catch_up).await;
        caught_up.map(|()| learner).map_err(|_| Refusal::new(ErrorCode::RequestTimedOut, behind()))
    }

    /// Makes each registered node a member, and drops the members that are no longer registered. A
    /// voter whose disk was replaced stays until its successor takes its vote.
    pub(super) async fn align_members(&self) -> bool {
        let _turn = self.changing_members.lock().await;
        if misalignment(&self.image(), &self.quorum.status(), self.me.id).is_none() {
            return true;
        }
        // Until now the image may have lacked registrations that an earlier leader committed.
        if self.quorum.confirm_leadership().await.is_ok() {
            _ = match misalignment(&self.image(), &self.quorum.status(), self.me.id) {
                Some(Misalignment::Missing(member)) => self.quorum.add_learner(member).await,
                Some(Misalignment::Learner(member)) => self.quorum.remove_learner(member).await,
                Some(Misalignment::Voters(voters)) => self.quorum.set_voters(voters).await,
                None => Ok(()),
            };
        }
        misalignment(&self.image(), &self.quorum.status(), self.me.id).is_none()
    }

    /// If this node leads the quorum, lets the most advanced running voter take over.
    pub(crate) async fn pass_control_on(&self) {
        let (status, image) = (self.quorum.status(), self.image());
        let heirs = status.voters.iter().filter(|voter| {
            voter.node != self.me.id
                && image.is_active(voter.node)
                && has_heard(&status, voter, MAX_SILENCE)
        });
        if let Some(&heir) = heirs.max_by_key(|voter| status.progress[voter].matched) {
            _ = self.quorum.transfer_leadership(heir).await;
        }
    }
}

enum Misalignment {
    Missing(Member),
    Learner(Member),
    /// What the voters should be.
    Voters(BTreeSet<Member>),
}

fn misalignment(image: &Image, status: &Status, me: NodeId) -> Option<Misalignment> {
    let registered: BTreeSet<_> = image.nodes().map(member).collect();
    let is_missing = |m: &&Member| !status.voters.contains(m) && !status.learners.contains(m);
    let stays = |voter: &Member| voter.node == me || image.node(voter.node).is_some();
    let voters: BTreeSet<_> = status.voters.iter().copied().filter(stays).collect();
    let missing = registered.iter().find(is_missing).copied().map(Misalignment::Missing);
    missing
        .or_else(|| {
            status.learners.difference(&registered).next().copied().map(Misalignment::Learner)
        })
        .or_else(|| (voters != status.voters).then_some(Misalignment::Voters(voters)))
}

pub(crate) fn member(node: &Node) -> Member {
    Member { node: node.id, directory: node.directory }
}

pub(super) fn has_running_majority(status: &Status) -> bool {
    has_heard_majority(status, &status.voters, MAX_SILENCE)
}

fn has_heard_majority(status: &Status, voters: &BTreeSet<Member>, within: Duration) -> bool {
    voters.iter().filter(|voter| has_heard(status, voter, within)).count() * 2 > voters.len()
}

fn has_heard(status: &Status, member: &Member, within: Duration) -> bool {
    status.progress.get(member).and_then(|p| p.silence).is_some_and(|silence| silence <= within)
}
