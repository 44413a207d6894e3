//! Which thread runs a connection: its own network thread, or a catch-up thread while it reads a
//! cold backlog, whose megabytes live traffic would otherwise wait behind.
//!
//! The socket and the timers stay with the network thread, which wakes the task wherever it is.

use std::future::poll_fn;
use std::ops::ControlFlow;

use super::Connection;
use crate::login::Login;

impl Connection {
    pub(super) async fn run(mut self: Box<Self>) {
        while self.stay().await.is_continue() {
            let thread = self.client.shared.catch_up_thread(self.seat.number).clone();
            match thread.spawn(async move { (self.stay().await, self) }).await {
                Ok((ControlFlow::Continue(()), connection)) => self = connection,
                _ => return,
            }
        }
    }

    pub(super) fn is_misplaced(&self) -> bool {
        self.is_aside != self.client.is_catching_up()
    }

    /// Takes turns on this thread until the connection ends, or is to continue on the other.
    async fn stay(&mut self) -> ControlFlow<()> {
        while poll_fn(|cx| self.poll_timed_turn(cx)).await.is_continue() {
            if self.is_misplaced() {
                self.is_aside = !self.is_aside;
                return ControlFlow::Continue(());
            }
            // Unlike waking itself, yielding also lets the runtime look at the other sockets first.
            tokio::task::yield_now().await;
        }
        if let Some(fault) = self.client.login.as_ref().and_then(Login::unacknowledged_refusal) {
            self.client.report(&fault);
        }
        ControlFlow::Break(())
    }
}
