//! One client's connection: a single task that reads, serves and writes.
//!
//! It serves every request that has arrived before it writes, and writes before it reads again. So
//! a lone request costs one read and one write, and replies that are ready together leave together.

mod inbound;
mod outbound;
mod patience;
mod pipeline;

use std::future::poll_fn;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Buf;
use carril_wire::Outgoing;
use futures_util::FutureExt;
use tokio::net::TcpStream;
use tokio::time::Instant;

use crate::call::Client;
use crate::door::Seat;
use crate::fault::Fault;
use crate::memory::Pool;
use inbound::Inbound;
use outbound::poll_send;
use patience::{Patience, Situation, Verdict};
use pipeline::Pipeline;

/// With this much unsent, no further request starts.
const MAX_UNSENT_BYTES: usize = 64 * 1024;
/// How many bytes a connection moves before it lets the others on its thread run.
const TURN_BYTES: usize = 1024 * 1024;
/// What starting a request counts for in a turn.
const REQUEST_WEIGHT: usize = TURN_BYTES / 64;
/// How long replies may still take once nothing more is read.
const LINGER: Duration = Duration::from_millis(200);

pub(crate) struct Connection {
    stream: TcpStream,
    client: Arc<Client>,
    inbound: Inbound,
    pipeline: Pipeline,
    outgoing: Outgoing,
    patience: Patience,
    phase: Phase,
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
    pub fn new(stream: TcpStream, peer: SocketAddr, seat: Seat, pool: Arc<Pool>) -> Self {
        let client = Arc::new(Client::new(seat.shared.clone(), peer));
        let settings = client.shared.broker.view().settings.clone();
        Self {
            stream,
            inbound: Inbound::new(settings.socket_request_max_bytes, client.account.clone(), pool),
            pipeline: Pipeline::new(client.clone()),
            outgoing: Outgoing::new(),
            patience: Patience::new(&settings),
            phase: Phase::Open,
            client,
            seat,
        }
    }

    pub async fn run(&mut self) {
        // Unlike waking itself, yielding also lets the runtime look at the other sockets first.
        while poll_fn(|cx| self.poll_turn(cx)).await.is_continue() {
            tokio::task::yield_now().await;
        }
    }

    fn poll_turn(&mut self, cx: &mut Context) -> Poll<ControlFlow<()>> {
        if self.is_reading() && self.seat.dismissal.poll_unpin(cx).is_ready() {
            self.stop_reading();
        }
        let mut work = 0;
        while work < TURN_BYTES {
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
        self.advance(cx);
        self.start_request().or_else(|| self.write(cx)).or_else(|| self.read(cx))
    }

    fn advance(&mut self, cx: &mut Context) {
        loop {
            match self.pipeline.advance(cx, &mut self.outgoing) {
                Ok(Some(now)) => break self.patience.progress(now),
                Ok(None) => break,
                Err(fault) => self.fail(&fault),
            }
        }
        if matches!(self.phase, Phase::Mute | Phase::Over) {
            self.pipeline.abandon();
            self.outgoing = Outgoing::new();
        }
    }

    fn start_request(&mut self) -> Option<usize> {
        if !self.has_room() {
            return None;
        }
        let started = match self.inbound.next_key().transpose()? {
            Ok(key) if !self.pipeline.admits(key) => return None,
            Ok(key) => self.pipeline.start(key, self.inbound.take_frame()),
            Err(fault) => Err(fault),
        };
        started.unwrap_or_else(|fault| self.fail(&fault));
        Some(REQUEST_WEIGHT)
    }

    fn write(&mut self, cx: &mut Context) -> Option<usize> {
        if !self.outgoing.has_remaining() {
            return None;
        }
        let Poll::Ready(written) = poll_send(&mut self.stream, cx, &self.outgoing) else {
            return None;
        };
        let Ok(count @ 1..) = written else {
            self.phase = if self.is_reading() { Phase::Mute } else { Phase::Over };
            return Some(0);
        };
        self.outgoing.advance(count);
        if self.outgoing.has_remaining() {
            self.patience.activity();
        }
        Some(count)
    }

    fn read(&mut self, cx: &mut Context) -> Option<usize> {
        let read = if !self.is_reading() {
            Poll::Pending
        } else if self.wants_frame() {
            self.inbound.poll_fill(cx, &mut self.stream)
        } else {
            self.inbound.poll_ahead(cx, &mut self.stream)
        };
        match read {
            Poll::Pending => None,
            Poll::Ready(Ok(count @ 1..)) => Some(count),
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
        ready!(self.patience.poll(cx, situation, end));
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
        let is_queued = account.is_waiting();
        Situation {
            awaits_frame: !is_queued && self.inbound.has_begun_frame() && self.wants_frame(),
            awaits_broker: is_queued || !self.pipeline.is_empty() || !self.is_reading(),
            holds_memory: !is_queued && account.holds_memory(),
        }
    }

    /// Nothing after the fault takes effect, but what came before it is still answered.
    fn fail(&mut self, fault: &Fault) {
        tracing::warn!(peer = %self.client.peer, cause = fault.to_string(), "closing a connection");
        self.client.shared.faulted.fetch_add(1, Relaxed);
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
        !self.is_reading() && self.pipeline.is_empty() && !self.outgoing.has_remaining()
    }
}
