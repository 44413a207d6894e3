//! A connection for questions to one node: many questions at a time, answered in any order.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_wire::{Incarnation, NodeId};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::frame::{FrameReader, write_frame};
use super::question::{Ping, Request};
use super::{MAX_CONTROL_FRAME, Peers, Purpose};
use crate::Stream;
use crate::backoff::Backoff;

const MAX_QUEUED: usize = 1024;
/// A connection is given up after this many silent seconds with a question open. TCP alone would
/// take minutes to notice, and back off for as long after the network is whole again.
const MAX_SILENT_SECONDS: u32 = 4;
/// A killed process can accept for a moment after its connections have dropped.
const PROMPT_REDIALS: u32 = 4;

/// Why a question has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallError {
    /// It never left this node.
    Unsent,
    /// It may have been acted on.
    Unanswered,
}

type Reply = oneshot::Sender<Result<Bytes, CallError>>;
type Queue = mpsc::Receiver<(Request, Reply)>;
type Open = Mutex<BTreeMap<u64, Reply>>;

#[derive(Clone)]
pub(super) struct Caller(mpsc::Sender<(Request, Reply)>);

impl Caller {
    pub fn start(peers: &Arc<Peers>, node: NodeId, purpose: Purpose) -> Self {
        let (sender, queue) = mpsc::channel(MAX_QUEUED);
        let line = Line { peers: peers.clone(), node, purpose, last_run: None, complaint: None };
        match purpose {
            Purpose::Control => peers.tasks.on_control(line.run(queue)),
            _ => peers.tasks.on_data(node.0, line.run(queue)),
        }
        Self(sender)
    }

    pub async fn call(self, request: Request) -> Result<Bytes, CallError> {
        let (reply, answer) = oneshot::channel();
        self.0.try_send((request, reply)).map_err(|_| CallError::Unsent)?;
        answer.await.unwrap_or(Err(CallError::Unanswered))
    }
}

struct Line {
    peers: Arc<Peers>,
    node: NodeId,
    purpose: Purpose,
    last_run: Option<Incarnation>,
    /// The last failure that was logged.
    complaint: Option<String>,
}

impl Line {
    /// Dials when there is a question, and right after a drop to learn whether the node has died.
    async fn run(mut self, mut queue: Queue) {
        while let Some(first) = queue.recv().await {
            let (mut first, mut backoff, mut attempts) = (Some(first), Backoff::default(), 1);
            while attempts > 0 {
                attempts -= 1;
                if let Some((stream, protocol)) = self.connect().await {
                    let Err(error) = converse(stream, protocol, first.take(), &mut queue).await;
                    tracing::debug!(node = %self.node, %error, "a connection for questions ended");
                    attempts = PROMPT_REDIALS;
                } else {
                    let waiting = std::iter::from_fn(|| queue.try_recv().ok());
                    for (_, reply) in first.take().into_iter().chain(waiting) {
                        drop(reply.send(Err(CallError::Unsent)));
                    }
                }
                backoff.wait().await;
            }
        }
    }

    async fn connect(&mut self) -> Option<(Box<dyn Stream>, u16)> {
        let node = self.node;
        match self.peers.dial(node, self.purpose).await {
            Ok((stream, welcome)) => {
                self.last_run = Some(welcome.party.incarnation);
                self.peers.gone.update(|gone| _ = gone.remove(&node));
                self.complaint.take().inspect(|_| tracing::info!(%node, "reached peer"));
                Some((stream, welcome.version))
            }
            Err(error) => {
                let is_refused = error.kind() == ErrorKind::ConnectionRefused;
                if let Some(run) = self.last_run.take_if(|_| is_refused) {
                    self.peers.gone.update(|gone| _ = gone.insert(node, run));
                }
                if self.complaint.replace(error.to_string()) != self.complaint {
                    tracing::warn!(%node, %error, "cannot reach peer");
                }
                None
            }
        }
    }
}

async fn converse(
    stream: Box<dyn Stream>,
    protocol: u16,
    first: Option<(Request, Reply)>,
    queue: &mut Queue,
) -> io::Result<Infallible> {
    let (reader, writer) = tokio::io::split(stream);
    let open = Open::default();
    tokio::select! {
        biased;
        ended = take_answers(reader, &open) => ended,
        ended = send_questions(writer, protocol, first, queue, &open) => ended,
    }
}

async fn send_questions(
    mut writer: impl AsyncWrite + Unpin,
    protocol: u16,
    mut next: Option<(Request, Reply)>,
    queue: &mut Queue,
    open: &Open,
) -> io::Result<Infallible> {
    let mut id = 0_u64;
    loop {
        // A question that the peer's release lacks is dropped, and so goes unanswered.
        let is_due = |(request, reply): &(Request, Reply)| {
            !reply.is_closed() && request.protocol() <= protocol
        };
        if let Some((request, reply)) = next.filter(is_due) {
            id += 1;
            open.lock().insert(id, reply);
            write_frame(&mut writer, &(id, request), &[]).await?;
        }
        next = tokio::select! {
            biased;
            Some(question) = queue.recv() => Some(question),
            () = sleep(Duration::from_secs(1)) => {
                let is_waiting = !open.lock().is_empty();
                if is_waiting {
                    write_frame(&mut writer, &(0_u64, Request::Ping(Ping)), &[]).await?;
                }
                None
            }
        };
    }
}

async fn take_answers(mut reader: impl AsyncRead + Unpin, open: &Open) -> io::Result<Infallible> {
    let (mut frames, mut silent_seconds) = (FrameReader::default(), 0);
    loop {
        match timeout(Duration::from_secs(1), frames.read(&mut reader, MAX_CONTROL_FRAME)).await {
            Ok(frame) => {
                let (id, answer) = frame?;
                silent_seconds = 0;
                if let Some(reply) = open.lock().remove(&id) {
                    drop(reply.send(Ok(answer)));
                }
            }
            Err(_) if open.lock().is_empty() => silent_seconds = 0,
            Err(elapsed) if silent_seconds + 1 >= MAX_SILENT_SECONDS => return Err(elapsed.into()),
            Err(_) => silent_seconds += 1,
        }
    }
}
