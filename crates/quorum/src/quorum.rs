//! One member's handle on the quorum: starting, proposing, observing and stopping.

use std::sync::Arc;

use bytes::Bytes;
use carril_wire::NodeId;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, ForwardReason, RaftError};
use openraft::{LinearizerOption, ReadPolicy};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::applier::Applier;
use crate::inbound::Download;
use crate::outbound::Network;
use crate::raft::{self, Metrics, Proposal, Raft, Types};
use crate::scope::Scope;
use crate::steward::{self, Herald};
use crate::store::Store;
use crate::suspicion::Suspicion;
use crate::{
    Failure, Leadership, MAX_ENTRY_BYTES, Machine, Member, OpenError, Options, ProposeError,
    Status, Timing, Transport,
};

/// One member of a replicated log. Clones share it, and dropping the last one aborts it.
#[derive(Clone)]
pub struct Quorum(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub me: Member,
    pub raft: Raft,
    pub store: Store,
    pub scope: Scope,
    pub suspicion: Arc<Suspicion>,
    pub download: Mutex<Download>,
    timing: Timing,
    herald: Arc<Herald>,
    _owner: Owner,
}

/// Stops the tasks once nobody can reach them, as when `open` fails halfway.
struct Owner(Scope);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.stop(Failure::ShutDown);
    }
}

pub(crate) type WriteError = RaftError<Types, ClientWriteError<Types>>;

impl Quorum {
    /// Recovers the member's state and starts it. A lone voter leads when this returns.
    ///
    /// After a crash, `machine` may at first lack the last entries that it had applied. They follow
    /// as soon as there is a leader; on the leader, [`Quorum::confirm_leadership`] waits for them.
    pub async fn open(
        options: Options,
        transport: Arc<dyn Transport>,
        machine: impl Machine,
    ) -> Result<Self, OpenError> {
        let scope = Scope::new(options.seed);
        let start = Self::start(options, transport, Box::new(machine), Owner(scope.clone()));
        scope.enter(Box::pin(start)).await
    }

    async fn start(
        options: Options,
        transport: Arc<dyn Transport>,
        machine: Box<dyn Machine>,
        owner: Owner,
    ) -> Result<Self, OpenError> {
        let (scope, config) = (owner.0.clone(), Arc::new(raft::config(&options)?));
        let Options { me, disk, dir, timing, .. } = options;
        let store = Store::open(disk, dir, scope.clone()).await?;
        let network = Network { transport, store: store.clone(), timing };
        let applier = Applier::new(machine, store.clone(), scope.clone());
        let applier = applier.map_err(|error| blame(&scope, error))?;
        let raft = Raft::new(me, config, network.clone(), store.clone(), applier).await;
        let raft = raft.map_err(|error| blame(&scope, error))?;
        lead_if_alone(&raft).await.map_err(|error| blame(&scope, error))?;
        let herald = steward::start(&raft, &store, &scope);
        let (suspicion, download) = (Suspicion::new(raft.clone(), network), Mutex::default());
        let inner =
            Inner { me, raft, store, scope, suspicion, download, timing, herald, _owner: owner };
        Ok(Self(Arc::new(inner)))
    }

    /// Appends `entry` to the log, and returns the machine's verdict once it is committed and
    /// applied here. Proposals that overlap may be committed in any order.
    pub async fn propose(&self, entry: Bytes) -> Result<bool, ProposeError> {
        if entry.len() > MAX_ENTRY_BYTES {
            return Err(ProposeError::TooLarge);
        }
        let written = match self.write(entry.clone()).await? {
            // Slow followers cost a leader its lease, but not its term.
            Err(error) if is_lease_expired(&error) => {
                self.confirm_leadership().await?;
                self.write(entry).await?
            }
            written => written,
        };
        Ok(written?)
    }

    async fn write(&self, entry: Bytes) -> Result<Result<bool, WriteError>, ProposeError> {
        let write = async {
            let _room = self.0.store.admit(entry.len()).await.ok_or(ProposeError::NoSpace)?;
            Ok(self.0.raft.client_write(Proposal(entry)).await.map(|response| response.data))
        };
        self.bounded(write, ProposeError::Unknown).await
    }

    /// Succeeds once a majority has confirmed, after this call began, that this member leads, and
    /// everything committed before is applied here. Fails with `NotLeader` or `Stopped`.
    pub async fn confirm_leadership(&self) -> Result<(), ProposeError> {
        let policy = LinearizerOption::from(ReadPolicy::ReadIndex);
        let policy = policy.with_wait_timeout(self.0.timing.request);
        let confirmation = async {
            match self.0.raft.ensure_linearizable(policy).await {
                Ok(_) => Ok(()),
                Err(RaftError::APIError(_)) => Err(ProposeError::NotLeader),
                Err(RaftError::Fatal(_)) => Err(ProposeError::Stopped),
            }
        };
        self.bounded(confirmation, ProposeError::NotLeader).await
    }

    /// Reports strong evidence that `node` is down, such as a refused connection. If it leads, and
    /// a majority of the voters reports it within one lease, they elect another at once.
    pub fn suspect(&self, node: NodeId) {
        self.0.suspicion.raise(node, &self.0.scope);
    }

    pub fn status(&self) -> Status {
        Status::of(&self.0.raft.metrics().borrow_watched())
    }

    /// The latest leader heard of; `None` during an election and after the quorum has stopped.
    /// This is no fence: a leader that is cut off goes on naming itself.
    ///
    /// Call this once per task. Tokio wakes clones of one receiver in random order.
    pub fn leader(&self) -> watch::Receiver<Option<Leadership>> {
        self.0.herald.subscribe()
    }

    /// Waits until the quorum has stopped for good.
    pub async fn failure(&self) -> Failure {
        self.0.scope.stopped().await
    }

    /// Syncs the log and stops. It does not hand over the leadership.
    pub async fn shutdown(&self) {
        let synced = self.0.scope.until_stopped(self.0.store.sync());
        if timeout(self.0.timing.request, synced).await.is_err() {
            tracing::warn!(
                "the quorum stops without a last sync, because its disk does not answer"
            );
        }
        self.abort();
        let _ = timeout(self.0.timing.request, self.0.store.idle()).await;
    }

    /// Stops every task at once, as a crash would. A job already given to the disk may still run.
    pub fn abort(&self) {
        self.0.scope.stop(Failure::ShutDown);
    }

    /// Runs `request` until it ends, the quorum stops, or time is up, which gives `late`.
    pub(crate) async fn bounded<T, E: From<ProposeError>>(
        &self,
        request: impl Future<Output = Result<T, E>>,
        late: ProposeError,
    ) -> Result<T, E> {
        let outcome = self.0.scope.until_stopped(timeout(self.0.timing.request, request)).await;
        outcome.map_err(|_| ProposeError::Stopped)?.map_err(|_| late)?
    }
}

/// Spares a lone voter the wait for an election timeout.
async fn lead_if_alone(raft: &Raft) -> Result<(), ProposeError> {
    // Any answer from the core shows that it has published what it recovered.
    raft.is_initialized().await.map_err(|_| ProposeError::Stopped)?;
    if raft.voter_ids().eq([*raft.node_id()]) {
        raft.trigger().elect(false).await.map_err(|_| ProposeError::Stopped)?;
        wait_until(raft, |metrics| metrics.state.is_leader()).await?;
    }
    Ok(())
}

pub(crate) async fn wait_until(
    raft: &Raft,
    holds: impl Fn(&Metrics) -> bool,
) -> Result<(), ProposeError> {
    let mut updates = raft.metrics();
    while !holds(&updates.borrow_and_update()) {
        updates.changed().await.map_err(|_| ProposeError::Stopped)?;
    }
    Ok(())
}

/// The first cause of a failed start, of which `error` may be a mere consequence.
fn blame(scope: &Scope, error: impl ToString) -> Failure {
    scope.failure().unwrap_or_else(|| Failure::Consensus(error.to_string()))
}

fn is_lease_expired(error: &WriteError) -> bool {
    matches!(error, RaftError::APIError(ClientWriteError::ForwardToLeader(refusal))
        if refusal.reason == ForwardReason::LeaseExpired)
}

impl From<WriteError> for ProposeError {
    fn from(error: WriteError) -> Self {
        match error {
            RaftError::APIError(ClientWriteError::ForwardToLeader(_)) => Self::NotLeader,
            RaftError::APIError(_) => Self::Unknown,
            RaftError::Fatal(_) => Self::Stopped,
        }
    }
}
