//! The machines of one run, their network, and what has been seen of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::Broker;
use carril_controller::Call;
use carril_metadata::Image;
use carril_wire::{ErrorCode, NodeId, Refusal};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::ledger::Ledger;
use crate::{Machine, Network};

const POLL: Duration = Duration::from_millis(10);
const ADMIN_PATIENCE: Duration = Duration::from_secs(3);

/// What a script acts on.
pub struct Cluster {
    pub network: Network,
    machines: Mutex<BTreeMap<NodeId, Arc<Machine>>>,
    rng: Mutex<fastrand::Rng>,
    pub(crate) newest: Mutex<Arc<Image>>,
    pub(crate) ledger: Mutex<Ledger>,
}

impl Cluster {
    pub(crate) fn new(seed: u64) -> Arc<Self> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (network, (machines, newest, ledger)) = (Network::new(rng.fork()), Default::default());
        Arc::new(Self { network, machines, rng: Mutex::new(rng), newest, ledger })
    }

    /// A generator of its own for one actor.
    pub fn rng(&self) -> fastrand::Rng {
        self.rng.lock().fork()
    }

    /// The machine with this id, which is installed on first use but not started.
    pub fn machine(&self, id: NodeId) -> Arc<Machine> {
        let install = || Machine::new(id, self.network.clone(), self.rng());
        self.machines.lock().entry(id).or_insert_with(install).clone()
    }

    pub fn machines(&self) -> Vec<Arc<Machine>> {
        self.machines.lock().values().cloned().collect()
    }

    pub fn ids(&self) -> Vec<NodeId> {
        self.machines.lock().keys().copied().collect()
    }

    /// The running brokers.
    pub fn brokers(&self) -> Vec<Arc<Broker>> {
        self.machines.lock().values().filter_map(|machine| machine.broker()).collect()
    }

    /// The running broker that leads the quorum in the highest term.
    pub fn controller(&self) -> Option<Arc<Broker>> {
        let leading = self.brokers().into_iter().filter(|b| b.controller() == Some(b.me().id));
        leading.max_by_key(|broker| broker.stats().quorum.term)
    }

    /// Both directions between `side` and every other machine.
    pub fn border(&self, side: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        let others = self.ids().into_iter().filter(|id| !side.contains(id));
        others
            .flat_map(|other| side.iter().flat_map(move |&id| [(id, other), (other, id)]))
            .collect()
    }

    /// Whether `holds` came true within `patience`.
    pub async fn eventually(&self, patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let deadline = Instant::now() + patience;
        while !holds() && Instant::now() < deadline {
            sleep(POLL).await;
        }
        holds()
    }

    /// A client's request to `node`. `None` if it has no answer within `patience`; it may still be
    /// carried out.
    pub async fn request<T, F>(
        &self,
        node: NodeId,
        patience: Duration,
        work: impl FnOnce(Arc<Broker>) -> F,
    ) -> Option<T>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let exchange = async {
            sleep(self.network.delay()).await;
            let answer = self.machine(node).run(work).await;
            sleep(self.network.delay()).await;
            answer
        };
        timeout(patience, exchange).await.ok().flatten()
    }

    /// Sends an admin request to some running node.
    pub async fn admin<C>(&self, call: C) -> Result<C::Answer, Refusal>
    where
        C: Call<Answer: Send + 'static> + Send + 'static,
    {
        let node = self.any_running().ok_or(ErrorCode::NetworkException)?;
        let answer = self.request(node, ADMIN_PATIENCE * 2, |b| b.admin(call, ADMIN_PATIENCE));
        answer.await.unwrap_or(Err(ErrorCode::NetworkException.into()))
    }

    pub(crate) fn any_running(&self) -> Option<NodeId> {
        let running = self.machines().into_iter().filter(|machine| machine.broker().is_some());
        self.rng().choice(running.map(|machine| machine.id).collect::<Vec<_>>())
    }
}
