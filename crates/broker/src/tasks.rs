//! The broker's background tasks, which all end together.

use carril_replication::Lane;
use carril_wire::NodeId;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

pub(crate) struct Tasks {
    control: Handle,
    data: Vec<Handle>,
    catch_up: Vec<Handle>,
    running: Mutex<Option<JoinSet<()>>>,
}

impl Tasks {
    pub fn new(control: Handle, data: Vec<Handle>, catch_up: Vec<Handle>) -> Self {
        Self { control, data, catch_up, running: Mutex::new(Some(JoinSet::new())) }
    }

    pub fn network_threads(&self) -> usize {
        self.data.len()
    }

    pub fn on_control(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(&self.control, task);
    }

    /// Runs `task` on the network thread that `key` picks.
    pub fn on_data(&self, key: i32, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(pick(&self.data, key), task);
    }

    /// Runs one end of a replication connection with `peer`.
    pub fn on_lane(
        &self,
        lane: Lane,
        peer: NodeId,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        let threads = if lane == Lane::CatchUp { &self.catch_up } else { &self.data };
        self.spawn(pick(threads, peer.0), task);
    }

    /// Ends every task at its next wait, and starts no more.
    pub fn abort(&self) {
        let running = self.running.lock().take();
        drop(running);
    }

    fn spawn(&self, runtime: &Handle, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(running) = self.running.lock().as_mut() {
            while running.try_join_next().is_some() {}
            running.spawn_on(task, runtime);
        }
    }
}

fn pick(threads: &[Handle], key: i32) -> &Handle {
    &threads[key.unsigned_abs() as usize % threads.len()]
}
