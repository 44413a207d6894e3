//! The background chores that openraft leaves to its user.

use std::sync::Arc;
use std::time::Duration;

use openraft::ChangeMembers;
use openraft::async_runtime::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::format::Roster;
use crate::raft::Raft;
use crate::scope::Scope;
use crate::store::Store;
use crate::{Failure, Leadership, Status};

/// The log is held in memory. Beyond this size it is trimmed, however few its entries.
const MAX_LOG_BYTES: usize = 64 << 20;
/// The pause before a failed step of a change of voters is tried again.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub(crate) fn start(raft: &Raft, store: &Store, scope: &Scope) -> Arc<Herald> {
    let herald = Arc::new(Herald::default());
    herald.announce(Leadership::of(&raft.metrics().borrow_watched()));
    scope.spawn(follow(raft.clone(), Farewell(herald.clone()), scope.clone()));
    scope.spawn(finish_changes(raft.clone()));
    scope.spawn(bound_log(raft.clone(), store.clone()));
    herald
}

/// Tells subscribers who leads. Each has a channel of its own, because tokio wakes the receivers
/// of one channel in random order.
#[derive(Default)]
pub(crate) struct Herald(Mutex<Audience>);

#[derive(Default)]
struct Audience {
    leader: Option<Leadership>,
    subscribers: Vec<watch::Sender<Option<Leadership>>>,
}

impl Herald {
    pub fn subscribe(&self) -> watch::Receiver<Option<Leadership>> {
        let mut audience = self.0.lock();
        let (sender, receiver) = watch::channel(audience.leader);
        audience.subscribers.retain(|subscriber| !subscriber.is_closed());
        audience.subscribers.push(sender);
        receiver
    }

    fn announce(&self, leader: Option<Leadership>) {
        let mut audience = self.0.lock();
        if std::mem::replace(&mut audience.leader, leader) == leader {
            return;
        }
        if let Some(Leadership { member, term }) = leader {
            tracing::info!(leader = %member.node, term, "the quorum has a new leader");
        }
        audience.subscribers.retain(|subscriber| subscriber.send(leader).is_ok());
    }
}

/// Announces that nobody leads when its task ends, however it ends.
struct Farewell(Arc<Herald>);

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.announce(None);
    }
}

/// Publishes the leader, stops the clock of a member that has no peers, and notices a dead core.
async fn follow(raft: Raft, herald: Farewell, scope: Scope) {
    let mut updates = raft.metrics();
    let reason = loop {
        let metrics = updates.borrow_and_update().clone();
        if let Err(fatal) = &metrics.running_state {
            break fatal.to_string();
        }
        herald.0.announce(Leadership::of(&metrics));
        let members = metrics.membership_config.nodes().count();
        raft.runtime_config().tick(members > usize::from(metrics.state.is_leader()));
        if updates.changed().await.is_err() {
            break "its task panicked".to_owned();
        }
    };
    scope.stop(Failure::Consensus(reason));
}

/// Sees every change of voters through, whichever leader began it.
async fn finish_changes(raft: Raft) {
    let mut updates = raft.server_metrics();
    loop {
        let view = updates.borrow_and_update().clone();
        let settled = view.membership_config == view.committed_membership_config;
        let roster = Roster::from(view.membership_config.membership());
        if view.state.is_leader() && settled && !take_next_step(&raft, roster).await {
            tokio::time::sleep(RETRY_PAUSE).await;
        } else if updates.changed().await.is_err() {
            return;
        }
    }
}

/// Leaves a joint configuration, or else resigns if no longer a voter. False if that failed.
async fn take_next_step(raft: &Raft, roster: Roster) -> bool {
    if roster.former_voters.is_some() {
        let no_change = ChangeMembers::AddVoterIds([].into());
        return raft.change_membership(no_change, true).await.is_ok();
    }
    if roster.voters.contains(raft.node_id()) {
        return true;
    }
    let progress = Status::of(&raft.metrics().borrow_watched()).progress;
    let matched = |voter: &_| progress.get(voter).and_then(|progress| progress.matched);
    match roster.voters.iter().copied().max_by_key(matched) {
        Some(successor) => raft.trigger().transfer_leader(successor).await.is_ok(),
        None => true,
    }
}

async fn bound_log(raft: Raft, store: Store) {
    let mut updates = raft.data_metrics();
    while updates.changed().await.is_ok() {
        if store.log_bytes() <= MAX_LOG_BYTES {
            continue;
        }
        let view = updates.borrow_and_update().clone();
        let triggered = match view.snapshot {
            Some(last) if view.snapshot > view.purged => raft.trigger().purge_log(last.index).await,
            _ if view.last_applied > view.snapshot => raft.trigger().snapshot().await,
            _ => Ok(()),
        };
        if triggered.is_err() {
            return;
        }
    }
}
