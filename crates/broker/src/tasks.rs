//! The broker's background tasks, which all end together.

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

pub(crate) struct Tasks {
    control: Handle,
    data: Vec<Handle>,
    running: Mutex<Option<JoinSet<()>>>,
}

impl Tasks {
    pub fn new(control: Handle, data: Vec<Handle>) -> Self {
        Self { control, data, running: Mutex::new(Some(JoinSet::new())) }
    }

    pub fn network_threads(&self) -> usize {
        self.data.len()
    }

    pub fn on_control(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(&self.control, task);
    }

    /// Runs `task` on the network thread that `key` picks.
    pub fn on_data(&self, key: i32, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(&self.data[key.unsigned_abs() as usize % self.data.len()], task);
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
