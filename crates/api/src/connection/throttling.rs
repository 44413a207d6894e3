//! What quotas mean for a connection: a gate before each request, and a clock around each turn.

use std::ops::ControlFlow;
use std::task::{Context, Poll};

use super::Connection;
use crate::fault::Fault;
use crate::login::Standing;

impl Connection {
    pub(super) fn poll_timed_turn(&mut self, cx: &mut Context) -> Poll<ControlFlow<()>> {
        self.gate.start_clock();
        let turn = self.poll_turn(cx);
        self.gate.stop_clock();
        turn
    }

    /// A login is never held back: it has a deadline, and no user to charge yet.
    pub(super) fn consult_gate(&mut self, cx: &mut Context) -> Result<(), Fault> {
        if self.standing == Standing::Admitted {
            self.inbound.next_frame()?;
            self.gate.review(cx, self.inbound.unserved())?;
        } else {
            self.gate.stand_aside();
        }
        self.inbound.is_sparing = self.client.throttle.is_limited();
        Ok(())
    }

    /// A request that has arrived whole takes effect in its turn, though its client has left.
    pub(super) fn owes_a_turn(&self) -> bool {
        self.gate.is_holding() && self.inbound.has_frame()
    }
}
