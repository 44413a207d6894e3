//! openraft's view of tokio, made repeatable from a seed and stoppable at once.
//!
//! The trait's own selects already poll in a fixed order.

use std::time::Duration;

use openraft::{AsyncRuntime, OptionalSend, TokioInstant, TokioRuntime};
use rand::rngs::SmallRng;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{Sleep, Timeout, error::Elapsed};

use crate::scope::Scope;
use crate::watch::OrderedWatch;

/// Tokio within the current [`Scope`].
#[derive(Debug)]
pub(crate) struct Scoped(tokio::runtime::Handle);

impl AsyncRuntime for Scoped {
    type JoinError = JoinError;
    type JoinHandle<T: OptionalSend + 'static> = JoinHandle<T>;
    type Sleep = Sleep;
    type Instant = TokioInstant;
    type TimeoutError = Elapsed;
    type Timeout<R, T: Future<Output = R> + OptionalSend> = Timeout<T>;
    type ThreadLocalRng = SmallRng;
    type Mpsc = <TokioRuntime as AsyncRuntime>::Mpsc;
    type Watch = OrderedWatch;
    type Oneshot = <TokioRuntime as AsyncRuntime>::Oneshot;
    type Mutex<T: OptionalSend + 'static> = <TokioRuntime as AsyncRuntime>::Mutex<T>;

    fn spawn<T>(future: T) -> JoinHandle<T::Output>
    where
        T: Future + OptionalSend + 'static,
        T::Output: OptionalSend + 'static,
    {
        Scope::current().spawn(future)
    }

    fn thread_rng() -> SmallRng {
        Scope::current().fork_rng()
    }

    fn sleep(duration: Duration) -> Sleep {
        TokioRuntime::sleep(duration)
    }

    fn sleep_until(deadline: TokioInstant) -> Sleep {
        TokioRuntime::sleep_until(deadline)
    }

    fn timeout<R, F: Future<Output = R> + OptionalSend>(
        duration: Duration,
        future: F,
    ) -> Timeout<F> {
        TokioRuntime::timeout(duration, future)
    }

    fn timeout_at<R, F: Future<Output = R> + OptionalSend>(
        at: TokioInstant,
        future: F,
    ) -> Timeout<F> {
        TokioRuntime::timeout_at(at, future)
    }

    fn is_panic(error: &JoinError) -> bool {
        error.is_panic()
    }

    /// Borrows the surrounding runtime, because a quorum starts no threads.
    fn new(_threads: usize) -> Self {
        Self(tokio::runtime::Handle::current())
    }

    fn block_on<F: Future<Output = T>, T>(&mut self, future: F) -> T {
        self.0.block_on(future)
    }
}
