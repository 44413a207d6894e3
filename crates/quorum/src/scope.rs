//! One quorum's tasks, its randomness and the reason why it stopped.

use std::sync::Arc;

use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinHandle};

use crate::Failure;

tokio::task_local! {
    /// openraft spawns and draws through functions that take no context.
    static CURRENT: Scope;
}

#[derive(Clone)]
pub(crate) struct Scope(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    stopped: Notify,
}

struct State {
    rng: SmallRng,
    tasks: Vec<AbortHandle>,
    failure: Option<Failure>,
}

impl Scope {
    pub fn new(seed: u64) -> Self {
        let state = State { rng: SmallRng::seed_from_u64(seed), tasks: Vec::new(), failure: None };
        Self(Arc::new(Shared { state: Mutex::new(state), stopped: Notify::new() }))
    }

    /// The scope of the running task, which must have entered one.
    pub fn current() -> Self {
        CURRENT.get()
    }

    pub fn enter<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), future)
    }

    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let task = tokio::spawn(self.enter(future));
        let mut state = self.0.state.lock();
        state.tasks.retain(|task| !task.is_finished());
        match state.failure {
            None => state.tasks.push(task.abort_handle()),
            Some(_) => task.abort(),
        }
        task
    }

    pub fn fork_rng(&self) -> SmallRng {
        SmallRng::from_rng(&mut self.0.state.lock().rng)
    }

    /// Ends every task: none is polled again. The first reason given is the one kept.
    pub fn stop(&self, reason: Failure) {
        let tasks = {
            let mut state = self.0.state.lock();
            state.failure.get_or_insert(reason);
            std::mem::take(&mut state.tasks)
        };
        tasks.iter().for_each(AbortHandle::abort);
        self.0.stopped.notify_waiters();
    }

    pub fn failure(&self) -> Option<Failure> {
        self.0.state.lock().failure.clone()
    }

    pub async fn stopped(&self) -> Failure {
        loop {
            let stopped = self.0.stopped.notified();
            if let Some(failure) = self.failure() {
                return failure;
            }
            stopped.await;
        }
    }

    /// Runs `future` to its end, unless the scope stops first.
    pub async fn until_stopped<T>(&self, future: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            failure = self.stopped() => Err(failure),
            output = future => Ok(output),
        }
    }
}
