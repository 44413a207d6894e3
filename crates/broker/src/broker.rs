//! One node: its parts, and how they are started.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use carril_disk::{Disk, Space, blocking};
use carril_metadata::settings::Startup;
use carril_metadata::{Address, Image, Listener, Node, NodeState};
use carril_quorum::{Leadership, Member, Options, Quorum, Timing};
use carril_security::quota::Ledger;
use carril_wire::{DirectoryId, Incarnation};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::balance::{GroupBalancer, NodeBalancer};
use crate::cleaner::Cleaner;
use crate::clock::Clock;
use crate::control::Sessions;
use crate::coordinator::Coordinators;
use crate::data_dir::{DataDir, Identity};
use crate::forward::Forwarder;
use crate::hosting::Hosting;
use crate::inspect::{Browsing, GroupWatch};
use crate::latest::Latest;
use crate::machine::ImageMachine;
use crate::peer::{Party, Peers, RaftTransport};
use crate::push::Links;
use crate::replica::Services;
use crate::routes::Routes;
use crate::tasks::Tasks;
use crate::transactions::Transactions;
use crate::{Authenticator, Environment, StartError, View};

const SNAPSHOT_EVERY: u64 = 1000;
const MAX_PEER_CONNECTIONS: usize = 4096;

/// A running node.
pub struct Broker {
    pub(crate) me: Node,
    pub(crate) startup: Startup,
    pub(crate) data_dir: DataDir,
    pub(crate) tasks: Arc<Tasks>,
    pub(crate) services: Arc<Services>,
    pub(crate) peers: Arc<Peers>,
    pub(crate) peer_slots: Arc<Semaphore>,
    pub(crate) quorum: Quorum,
    pub(crate) leadership: Latest<Option<Leadership>>,
    /// The newest committed image that this node has. Requests are served from `views`.
    pub(crate) images: Arc<Latest<Image>>,
    pub(crate) views: Arc<Latest<View>>,
    pub(crate) forwarder: Forwarder,
    pub(crate) coordinators: Coordinators,
    pub(crate) transactions: Transactions,
    pub(crate) cleaner: Cleaner,
    pub(crate) routes: Routes,
    pub(crate) producer_ids: tokio::sync::Mutex<Range<i64>>,
    pub(crate) sessions: Sessions,
    pub(crate) node_balancer: NodeBalancer,
    pub(crate) group_balancer: GroupBalancer,
    pub(crate) group_watch: GroupWatch,
    pub(crate) browsing: Browsing,
    pub(crate) denials: crate::audit::Denials,
    authenticator: Arc<Authenticator>,
    quotas: Arc<Ledger>,
    pub(crate) deciding: tokio::sync::Mutex<()>,
    pub(crate) changing_members: tokio::sync::Mutex<()>,
    rng: Mutex<fastrand::Rng>,
}

/// Figures of the node as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeStats {
    /// Changes to the in-sync sets of the partitions that it leads.
    pub isr_expansions: u64,
    pub isr_shrinks: u64,
    /// Replicas in which damage was found.
    pub damaged_replicas: u64,
    /// Syncs for `flush.messages`.
    pub syncs: u64,
    /// Operations that the ACLs did not allow.
    pub denials: u64,
    pub quorum: carril_quorum::Status,
}

impl Broker {
    /// Opens the data directory and starts the node, which serves once [`Broker::ready`] resolves.
    /// `listeners` and `peer` are the addresses to advertise. Call it on the control runtime.
    pub async fn start(
        startup: Startup,
        listeners: Vec<Listener>,
        peer: Option<Address>,
        env: Environment,
    ) -> Result<Arc<Self>, StartError> {
        let (settings, mut rng) =
            (Arc::new(startup.settings()), fastrand::Rng::with_seed(env.seed));
        let data_dir = DataDir::new(env.disk.clone(), settings.log_dirs.clone());
        let (id, incarnation) = (settings.node_id, Incarnation::random(&mut rng));
        let stored = data_dir.read_identity(id).await?;

        let tasks = Arc::new(Tasks::new(env.control, env.data, env.catch_up));
        let images = Arc::<Latest<Image>>::default();
        let party =
            Party { cluster: stored.and_then(|stored| stored.cluster), node: id, incarnation };
        let seeds = settings.controller_quorum_voters.clone();
        let peers = Arc::new(Peers::new(env.network, tasks.clone(), party, seeds, images.clone()));
        let opening =
            Opening { data_dir: &data_dir, disk: &env.quorum_disk, peers: &peers, images: &images };
        let (identity, quorum) = opening.open(stored, &startup, &mut rng).await?;
        let status = quorum.status();
        if peer.is_none() && status.voters.len() + status.learners.len() > 1 {
            return Err(StartError::NoPeerPort);
        }

        let (directory, rack) = (identity.directory, settings.broker_rack.clone());
        let me =
            Node { id, incarnation, directory, listeners, peer, rack, state: NodeState::Active };
        let (image, mut authorizer) = (images.get(), crate::access::authorizer(&settings));
        authorizer.follow(image.acls());
        let view = View {
            image,
            authorizer,
            settings,
            is_current: false,
            hosted: 0,
            replicas: Default::default(),
        };
        let views = Arc::new(Latest::new(view));
        let clock = Clock::new(env.wall_clock);
        let links = Links::new(peers.clone(), tasks.clone(), views.clone());
        let (forwarder, errands) = Forwarder::new();
        let services = Arc::new(Services::new(id, env.disk, clock, tasks.clone(), links));
        let broker = Arc::new(Self {
            authenticator: Arc::new(Authenticator::new(views.clone(), services.clone(), &tasks)),
            services,
            me,
            startup,
            data_dir,
            tasks,
            peers,
            peer_slots: Arc::new(Semaphore::new(MAX_PEER_CONNECTIONS)),
            quorum,
            leadership: Latest::default(),
            images,
            views,
            forwarder,
            coordinators: Coordinators::default(),
            transactions: Default::default(),
            cleaner: Default::default(),
            routes: Default::default(),
            producer_ids: Default::default(),
            sessions: Sessions::default(),
            node_balancer: Default::default(),
            group_balancer: Default::default(),
            group_watch: Default::default(),
            browsing: Default::default(),
            denials: Default::default(),
            quotas: Default::default(),
            deciding: Default::default(),
            changing_members: Default::default(),
            rng: Mutex::new(rng),
        });
        broker.tasks.on_control(broker.clone().control());
        broker.tasks.on_control(broker.clone().forward(errands));
        broker.tasks.on_control(broker.clone().keep_up());
        broker.tasks.on_control(broker.clone().keep_meters());
        broker.tasks.on_control(broker.clone().balance_groups());
        broker.tasks.on_data(0, broker.clone().sample_lags());
        broker.tasks.on_control(broker.clone().clean_logs());
        broker.tasks.on_control(broker.clone().run_routes());
        broker.tasks.on_control(broker.clone().live(identity, env.open_files));
        Ok(broker)
    }

    /// Resolves once the node is registered and has taken its roles.
    pub async fn ready(&self) {
        self.views.wait_for(|view| view.is_current).await;
    }

    /// Whether the node is registered, not fenced or stopping, and reaches a controller.
    pub fn is_ready(&self) -> bool {
        let view = self.view();
        view.is_current && view.image.is_active(self.me.id) && self.reaches_controller()
    }

    /// Resolves, with the cause and the fix, if the node cannot safely go on. Stop the process then.
    pub async fn failure(&self) -> String {
        self.services.failure.raised().await
    }

    pub fn view(&self) -> Arc<View> {
        self.views.get()
    }

    pub fn authenticator(&self) -> &Arc<Authenticator> {
        &self.authenticator
    }

    /// What clients have drawn on their quotas on this node.
    pub fn quotas(&self) -> &Arc<Ledger> {
        &self.quotas
    }

    pub fn startup(&self) -> &Startup {
        &self.startup
    }

    /// This run's registration.
    pub fn me(&self) -> &Node {
        &self.me
    }

    pub fn time_of_day(&self) -> carril_wire::Timestamp {
        self.services.clock.wall()
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir.path
    }

    /// The room on the data directory's volume.
    pub async fn space(&self) -> io::Result<Space> {
        let (disk, path) = (self.services.disk.clone(), self.data_dir.path.clone());
        blocking(self.disk(), move || disk.space(&path)).await
    }

    pub fn stats(&self) -> NodeStats {
        let counts = &self.services.counts;
        NodeStats {
            isr_expansions: counts.isr_expansions.load(Relaxed),
            isr_shrinks: counts.isr_shrinks.load(Relaxed),
            damaged_replicas: counts.damaged_replicas.load(Relaxed),
            syncs: counts.syncs.load(Relaxed),
            denials: self.denials.total(),
            quorum: self.quorum.status(),
        }
    }

    /// The newest committed metadata that this node has. [`Broker::view`] may not act on it yet.
    pub fn image(&self) -> Arc<Image> {
        self.images.get()
    }

    pub(crate) fn disk(&self) -> &dyn Disk {
        &*self.services.disk
    }

    pub(crate) fn rng(&self) -> fastrand::Rng {
        self.rng.lock().fork()
    }

    /// The logs are recovered before the node registers, so it is never elected while it cannot serve.
    async fn live(self: Arc<Self>, identity: Identity, open_files: usize) {
        let life = async {
            let hosting =
                Hosting::recover(self.clone(), open_files).await.map_err(|e| e.to_string())?;
            let previous = self.data_dir.read_clean_stop().filter(|_| hosting.has_every_log());
            self.tasks.on_control(hosting.run());
            self.keep_session(identity, previous).await
        };
        let reason = tokio::select! {
            biased;
            failure = self.quorum.failure() => failure.to_string(),
            Err(reason) = life => reason,
        };
        self.services.failure.raise(reason);
    }
}

/// Opens the quorum under the right identity.
struct Opening<'a> {
    data_dir: &'a DataDir,
    disk: &'a Arc<dyn Disk>,
    peers: &'a Arc<Peers>,
    images: &'a Arc<Latest<Image>>,
}

impl Opening<'_> {
    /// A directory without quorum state gets a new id, since it may have voted and forgotten.
    async fn open(
        &self,
        stored: Option<Identity>,
        startup: &Startup,
        rng: &mut fastrand::Rng,
    ) -> Result<(Identity, Quorum), StartError> {
        let (Party { node, cluster, .. }, voters) =
            (self.peers.me(), startup.settings().controller_quorum_voters);
        if let Some(stored) = stored {
            let quorum = self.quorum(stored, rng).await?;
            if quorum.is_founded() {
                return Ok((stored, quorum));
            }
            quorum.shutdown().await;
            if cluster.is_some() && voters.keys().all(|voter| *voter == node) {
                return Err(StartError::MetadataLost(self.data_dir.path.clone()));
            }
        }
        let (directory, seeks_vote) = (DirectoryId::random(rng), voters.contains_key(&node));
        let identity = Identity { node, directory, cluster, seeks_vote };
        self.data_dir.write_identity(identity).await?;
        Ok((identity, self.quorum(identity, rng).await?))
    }

    async fn quorum(
        &self,
        identity: Identity,
        rng: &mut fastrand::Rng,
    ) -> Result<Quorum, StartError> {
        let options = Options {
            me: Member { node: identity.node, directory: identity.directory },
            disk: self.disk.clone(),
            dir: self.data_dir.quorum_path(),
            seed: rng.u64(..),
            timing: Timing::default(),
            snapshot_every: SNAPSHOT_EVERY,
        };
        let transport = Arc::new(RaftTransport(self.peers.clone()));
        Ok(Quorum::open(options, transport, ImageMachine(self.images.clone())).await?)
    }
}
