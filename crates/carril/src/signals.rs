//! The signals on which a command tidies up and ends.

use std::future::poll_fn;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit::Failure;

pub struct Endings(Vec<Signal>);

impl Endings {
    /// Ctrl-C and SIGTERM. It needs a runtime.
    pub fn catch() -> Result<Self, Failure> {
        Self(Vec::new()).and(SignalKind::interrupt())?.and(SignalKind::terminate())
    }

    pub fn and(mut self, kind: SignalKind) -> Result<Self, Failure> {
        let uncaught = |cause| Failure::plain(format_args!("cannot catch signals: {cause}"));
        self.0.push(signal(kind).map_err(uncaught)?);
        Ok(self)
    }

    /// `None` if a signal comes before the work is done.
    pub async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let next = poll_fn(|cx| match self.0.iter_mut().any(|it| it.poll_recv(cx).is_ready()) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        });
        tokio::select! {
            biased;
            () = next => None,
            outcome = work => Some(outcome),
        }
    }
}
