//! One client's connection: a single task that reads, serves and writes.
//!
//! It serves every request that has arrived before it writes, and writes before it reads again. So
//! a lone request costs one read and one write, and replies that are ready together leave together.

mod admission;
mod arrival;
mod hosting;
mod inbound;
mod outbound;
mod patience;
mod pipeline;
mod throttling;
mod tls;
mod transport;

use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Buf;
use carril_wire::Outgoing;
use futures_util::FutureExt;
use tokio::time::Instant;

use crate::call::Client;
use crate::fault::Fault;
use crate::login::{Framing, Login, Standing};
use crate::memory::Pool;
use crate::seating::Seat;
use crate::throttle::Gate;
pub(crate) use arrival::attend;
use inbound::Inbound;
use patience::{Patience, Situation, Verdict};
use pipeline::Pipeline;
use transport::Transport;

/// With this much unsent, no further request starts.
const MAX_UNSENT_BYTES: usize = 64 * 1024;
/// How many bytes a connection moves before it lets the others on its thread run.
const TURN_BYTES: usize = 1024 * 1024;
/// What starting a request counts for in a turn.
const REQUEST_WEIGHT: usize = TURN_BYTES / 64;
/// What the kernel may queue for a client until it has shown that it reads. Otherwise that is megabytes.
const UNPROVEN_UNSENT_BYTES: u32 = 64 * 1024;
/// A client that has taken this much does read.
const PROOF_BYTES: usize = 1024 * 1024;
/// How long replies may still take once nothing more is read.
const LINGER: Duration = Duration::from_millis(200);

struct Connection {
    stream: Transport,
    client: Arc<Client>,
    inbound: Inbound,
    gate: Gate,
    pipeline: Pipeline,
    outgoing: Outgoing,
    /// How much more the client has to take for [`PROOF_BYTES`].
    unproven: usize,
    patience: Patience,
    phase: Phase,
    /// As of the last request's end.
    standing: Standing,
    pool: Arc<Pool>,
    /// Whether a catch-up thread runs it.
    is_aside: bool,
    /// Last, so that the place is given up only once all else is.
    seat: Seat,
}

/// A connection only moves down this list. Requests that have arrived whole take effect in all.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Writing has failed, but the socket may still hold requests.
    Mute,
    /// Nothing more is read, and replies have until then to leave.
    Lingering(Instant),
    /// Nothing is read or written.
    Over,
}

impl Connection {
    fn new(stream: Transport, client: Arc<Client>, mut seat: Seat, pool: Arc<Pool>) -> Self {
        let standing = client.login.as_ref().map_or(Standing::Admitted, Login::standing);
        if standing == Standing::Admitted {
            seat.mark_known();
        }
        stream.limit_unsent(Some(UNPROVEN_UNSENT_BYTES));
        Self {
            stream,
            inbound: Inbound::new(admission::terms(&client, standing, &pool)),
            gate: Gate::new(client.clone()),
            pipeline: Pipeline::new(client.clone()),
            outgoing: Outgoing::new(),
            unproven: PROOF_BYTES,
            patience: Patience::new(&client.shared.broker.view().settings),
            phase: Phase::Open,
            standing,
            pool,
            is_aside: false,
            client,
            seat,
        }
    }

    fn poll_turn(&mut self, cx: &mut Context) -> Poll<ControlFlow<()>> {
        if (self.is_reading() || self.owes_a_turn())
            && self.seat.dismissal.poll_unpin(cx).is_ready()
        {
            // A newcomer may be waiting for the seat.
            if self.seat.is_stranger() {
                return Poll::Ready(ControlFlow::Break(()));
            }
            self.gate.lift();
            self.stop_reading();
        }
        self.enforce_deadline();
        let mut work = 0;
        while work < TURN_BYTES {
            self.advance(cx);
            if self.is_misplaced() {
                return Poll::Ready(ControlFlow::Continue(()));
            }
            match self.step(cx) {
                Some(done) => work += done,
                None if self.is_finished() => return Poll::Ready(ControlFlow::Break(())),
                None => ready!(self.poll_patience(cx)),
            }
        }
        self.advance(cx);
        self.write(cx);
        Poll::Ready(ControlFlow::Continue(()))
    }

    /// Does the most urgent thing that can be done, and returns its weight.
    fn step(&mut self, cx: &mut Context) -> Option<usize> {
        self.start_request(cx).or_else(|| self.write(cx)).or_else(|| self.read(cx))
    }

    fn advance(&mut self, cx: &mut Context) {
        loop {
            match self.pipeline.advance(cx, &mut self.outgoing) {
                Ok(Some(now)) => {
                    self.patience.progress(now);
                    break self.review_login();
                }
                Ok(None) => break,
                Err(fault) => self.fail(&fault),
            }
        }
        if matches!(self.phase, Phase::Mute | Phase::Over) {
            self.pipeline.abandon();
            self.outgoing = Outgoing::new();
        }
    }

    fn start_request(&mut self, cx: &mut Context) -> Option<usize> {
        if !self.has_room() {
            return None;
        }
        if self.gate.is_needed() {
            if let Err(fault) = self.consult_gate(cx) {
                self.fail(&fault);
                return Some(REQUEST_WEIGHT);
            }
            self.gate.admits().then_some(())?;
        }
        let is_bare = matches!(self.standing, Standing::Pending { framing: Framing::Bare, .. });
        let started = match self.inbound.next_frame().transpose()? {
            Ok(_) if is_bare => self.pipeline.start_bare(self.inbound.take_frame()),
            Ok(mut frame) => {
                let key = Some(frame.get_i16()).filter(|key| self.pipeline.admits(*key))?;
                self.pipeline.start(key, self.inbound.take_frame())
            }
            Err(fault) => Err(fault),
        };
        self.gate.pass();
        started.unwrap_or_else(|fault| self.fail(&fault));
        Some(REQUEST_WEIGHT)
    }

    fn write(&mut self, cx: &mut Context) -> Option<usize> {
        if !self.outgoing.has_remaining() {
            return None;
        }
        let Poll::Ready(written) = self.stream.poll_send(cx, &self.outgoing) else {
            return None;
        };
        let Ok(count @ 1..) = written else {
            self.phase = if self.is_reading() { Phase::Mute } else { Phase::Over };
            return Some(0);
        };
        self.outgoing.advance(count);
        carril_bulk::count(count);
        if (1..=count).contains(&self.unproven) {
            self.stream.limit_unsent(None);
        }
        self.unproven = self.unproven.saturating_sub(count);
        if self.outgoing.has_remaining() {
            self.patience.activity();
        }
        Some(count)
    }

    fn read(&mut self, cx: &mut Context) -> Option<usize> {
        let read = if !self.is_reading() {
            Poll::Pending
        } else if self.wants_frame() && !self.gate.bars_body() {
            self.inbound.poll_fill(cx, &mut self.stream)
        } else {
            self.inbound.poll_ahead(cx, &mut self.stream)
        };
        match read {
            Poll::Pending => None,
            Poll::Ready(Ok(count @ 1..)) => Some(count),
            Poll::Ready(Err(error)) if error.kind() == ErrorKind::InvalidData => {
                self.fail(&Fault::Record(error.into()));
                Some(0)
            }
            Poll::Ready(_) => {
                self.stop_reading();
                Some(0)
            }
        }
    }

    /// Sleeps until a timeout is to be looked at, and acts on it.
    fn poll_patience(&mut self, cx: &mut Context) -> Poll<()> {
        self.inbound.settle();
        let situation = self.situation();
        let end = if let Phase::Lingering(end) = self.phase { Some(end) } else { None };
        ready!(self.patience.poll(cx, situation, end.or(self.deadline())));
        self.enforce_deadline();
        let shared = &self.client.shared;
        let verdict = self.patience.review(situation, &shared.broker.view().settings);
        let hoarding = self.patience.hoarding(situation).filter(|_| shared.budget.is_short());
        match hoarding.map_or(verdict, Verdict::Close) {
            Verdict::Close(fault) if self.is_reading() => self.fail(&fault),
            Verdict::Idle if self.is_reading() => {
                tracing::debug!(peer = %self.client.peer, "closing an idle connection");
                self.stop_reading();
            }
            _ if end.is_some_and(|end| end <= Instant::now()) => self.phase = Phase::Over,
            _ => {}
        }
        Poll::Ready(())
    }

    fn situation(&self) -> Situation {
        let account = &self.client.account;
        let is_queued = account.is_waiting() || self.gate.is_holding();
        Situation {
            awaits_frame: !is_queued && self.inbound.has_begun_frame() && self.wants_frame(),
            awaits_broker: is_queued || !self.pipeline.is_empty() || !self.is_reading(),
            holds_memory: !account.is_waiting() && account.holds_memory(),
        }
    }

    /// Nothing after the fault takes effect, but what came before it is still answered.
    fn fail(&mut self, fault: &Fault) {
        self.client.report(fault);
        self.inbound.discard();
        self.stop_reading();
    }

    fn stop_reading(&mut self) {
        self.inbound.stop();
        self.client.hurry();
        self.phase = match self.phase {
            Phase::Open => Phase::Lingering(Instant::now() + LINGER),
            Phase::Mute => Phase::Over,
            later => later,
        };
    }

    fn is_reading(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Mute)
    }

    fn has_room(&self) -> bool {
        self.outgoing.remaining() < MAX_UNSENT_BYTES && self.pipeline.has_room()
    }

    fn wants_frame(&self) -> bool {
        !self.inbound.has_frame() && self.has_room()
    }

    fn is_finished(&self) -> bool {
        let is_drained = self.pipeline.is_empty() && !self.outgoing.has_remaining();
        !self.is_reading() && is_drained && !self.owes_a_turn()
    }
}
