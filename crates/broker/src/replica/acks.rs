//! Writes that wait to be acknowledged.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use carril_wire::{ErrorCode, Offset};
use tokio::sync::oneshot;

type Verdict = Result<(), ErrorCode>;

/// Resolves when a write is committed or synced in the epoch in which it was appended. After an
/// error the write may still be in the log.
#[derive(Debug)]
pub struct Pending(oneshot::Receiver<Verdict>);

impl Future for Pending {
    type Output = Verdict;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Verdict> {
        let verdict = Pin::new(&mut self.0).poll(context);
        verdict.map(|verdict| verdict.unwrap_or(Err(ErrorCode::NotLeaderOrFollower)))
    }
}

/// By the offset that each waits for.
#[derive(Default)]
pub(super) struct Waiters(VecDeque<(Offset, oneshot::Sender<Verdict>)>);

impl Waiters {
    /// `None` if `reached` covers `wanted` already.
    pub fn wait(&mut self, wanted: Offset, reached: Offset) -> Option<Pending> {
        if reached >= wanted {
            return None;
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|(_, sender)| !sender.is_closed());
            self.0.reserve(self.0.len());
        }
        let (sender, receiver) = oneshot::channel();
        self.0.insert(self.0.partition_point(|(offset, _)| *offset <= wanted), (wanted, sender));
        Some(Pending(receiver))
    }

    pub fn release(&mut self, reached: Offset) {
        while let Some((_, sender)) = self.0.pop_front_if(|(wanted, _)| *wanted <= reached) {
            _ = sender.send(Ok(()));
        }
    }

    pub fn fail(&mut self, code: ErrorCode) {
        self.0.drain(..).for_each(|(_, sender)| _ = sender.send(Err(code)));
    }
}
