//! Keeps a connection's requests, and their replies, in the order of arrival.
//!
//! One request at a time takes effect. It may then wait for its reply while further requests of the
//! same API take effect. Any other API waits, so that it sees the outcome of all before it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use carril_wire::Outgoing;
use futures_util::future::{BoxFuture, FutureExt, MaybeDone};
use kafka_protocol::messages::SaslAuthenticateRequest;
use kafka_protocol::protocol::Request;
use tokio::time::Instant;

use crate::apis::{self, APIS};
use crate::call::{Client, Effect, Reply};
use crate::fault::Fault;
use crate::memory::SMALL_BYTES;

/// The most requests of one connection that wait for their replies at once.
const MAX_WAITING: usize = 128;

pub(super) struct Pipeline {
    client: Arc<Client>,
    current: Option<(Tag, BoxFuture<'static, Result<Effect, Fault>>)>,
    /// All of one API. Only the first is polled, since no other could be sent before it.
    waiting: VecDeque<(Tag, Pending)>,
}

type Pending = MaybeDone<BoxFuture<'static, Box<dyn Reply>>>;

#[derive(Clone, Copy)]
struct Tag {
    /// An index into [`APIS`].
    api: usize,
    started: Instant,
}

impl Pipeline {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, current: None, waiting: VecDeque::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.current.is_none() && self.waiting.is_empty()
    }

    pub fn has_room(&self) -> bool {
        let can_overlap =
            || self.waiting.len() < MAX_WAITING && !self.client.account.is_overdrawn();
        self.current.is_none() && (self.waiting.is_empty() || can_overlap())
    }

    /// Whether a request of this API may overlap with the waiting ones.
    pub fn admits(&self, key: i16) -> bool {
        self.waiting.back().is_none_or(|(tag, _)| APIS[tag.api].key == key)
    }

    pub fn start(&mut self, key: i16, mut frame: Bytes) -> Result<(), Fault> {
        let api = apis::find(key).ok_or(Fault::UnknownApi(key))?;
        // A small request that may be parked must not keep a large read buffer from its pool.
        if !APIS[api].is_append() && frame.len() <= SMALL_BYTES {
            frame = Bytes::copy_from_slice(&frame);
        }
        let tag = Tag { api, started: Instant::now() };
        if let Some(login) = &self.client.login {
            login.admit(&APIS[api], tag.started)?;
        }
        self.current = Some((tag, APIS[api].start(self.client.clone(), frame)?));
        Ok(())
    }

    /// Starts on a SASL message that has no header.
    pub fn start_bare(&mut self, frame: Bytes) -> Result<(), Fault> {
        let key = SaslAuthenticateRequest::KEY;
        let tag =
            Tag { api: apis::find(key).ok_or(Fault::UnknownApi(key))?, started: Instant::now() };
        self.current = Some((tag, apis::serve_bare(self.client.clone(), frame)));
        Ok(())
    }

    /// Queues the replies that are ready, and tells when a request last moved on, if one did.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        out: &mut Outgoing,
    ) -> Result<Option<Instant>, Fault> {
        let mut moved = self.advance_current(cx, out)?;
        while let Some((tag, pending)) = self.waiting.front_mut()
            && pending.poll_unpin(cx).is_ready()
            && let Some(reply) = std::pin::Pin::new(pending).take_output()
        {
            let tag = *tag;
            self.waiting.pop_front();
            // Later replies must not go out in the place of one that cannot.
            moved = Some(self.answer(tag, &*reply, out).inspect_err(|_| self.waiting.clear())?);
        }
        Ok(moved)
    }

    /// Drops everything whose only purpose is a reply. An append is left to finish.
    pub fn abandon(&mut self) {
        self.waiting.clear();
        self.current.take_if(|(tag, _)| !APIS[tag.api].is_append());
    }

    fn advance_current(
        &mut self,
        cx: &mut Context,
        out: &mut Outgoing,
    ) -> Result<Option<Instant>, Fault> {
        let Some((tag, serving)) = &mut self.current else { return Ok(None) };
        let (tag, Poll::Ready(effect)) = (*tag, serving.poll_unpin(cx)) else { return Ok(None) };
        self.current = None;
        let pending = match effect? {
            Effect::Silent => return Ok(Some(self.count(tag))),
            Effect::Failed(refusal) => {
                self.count(tag);
                self.client.shared.meters[tag.api].count_code(refusal.code.code());
                return Err(Fault::Unacknowledged(refusal));
            }
            Effect::Answered(reply) if self.waiting.is_empty() => {
                return self.answer(tag, &*reply, out).map(Some);
            }
            Effect::Answered(reply) => MaybeDone::Done(reply),
            Effect::Waiting(reply) => MaybeDone::Future(reply),
        };
        self.waiting.push_back((tag, pending));
        Ok(Some(tag.started))
    }

    fn answer(&self, tag: Tag, reply: &dyn Reply, out: &mut Outgoing) -> Result<Instant, Fault> {
        reply.queue(out, &self.client.shared.meters[tag.api])?;
        Ok(self.count(tag))
    }

    fn count(&self, tag: Tag) -> Instant {
        let now = Instant::now();
        self.client.shared.meters[tag.api].count_request(now - tag.started);
        now
    }
}
