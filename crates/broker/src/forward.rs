//! Takes commands to the controller, wherever it is, in the order in which they were given.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use carril_controller::{Call, Command, Outcome, Outdated};
use carril_wire::{ErrorCode, NodeId, Refusal};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use crate::Broker;
use crate::backoff::Backoff;
use crate::peer::CallError;
use crate::peer::question::{Decide, Decisions, Question, Reach};

const MAX_COMMANDS: usize = 2000;
const MAX_COMMAND_BYTES: usize = 1 << 20;
/// How long an admin request waits for a node that neither catches up nor is fenced.
const MAX_SPREAD: Duration = Duration::from_secs(10);

pub(crate) struct Errand {
    command: Command,
    reply: oneshot::Sender<Result<(u64, Outcome), Refusal>>,
}

/// The queue to the controller. An errand whose caller has given up is dropped unsent.
pub(crate) struct Forwarder {
    queue: mpsc::UnboundedSender<Errand>,
    /// The metadata version that each node is known to serve.
    reached: Mutex<BTreeMap<NodeId, Arc<tokio::sync::Mutex<u64>>>>,
}

impl Forwarder {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Errand>) {
        let (queue, errands) = mpsc::unbounded_channel();
        (Self { queue, reached: Mutex::default() }, errands)
    }

    /// Queues `call` at once. The answer comes with a metadata version that has its effect.
    pub fn submit<C: Call>(
        &self,
        call: C,
        patience: Duration,
    ) -> impl Future<Output = Result<(u64, C::Answer), Refusal>> + use<C> {
        let (reply, answer) = oneshot::channel();
        drop(self.queue.send(Errand { command: call.into(), reply }));
        async move {
            let answer = timeout(patience, answer).await.ok().and_then(Result::ok);
            let (version, outcome) = answer.ok_or_else(unknown_outcome)??;
            Ok((version, C::answer(outcome).ok_or(ErrorCode::UnknownServerError)?))
        }
    }
}

pub(crate) fn unknown_outcome() -> Refusal {
    Refusal::new(
        ErrorCode::RequestTimedOut,
        "the controller did not answer, so the change may or may not have been made; \
         check that a majority of the voters is running",
    )
}

impl Broker {
    /// Has the controller decide `call`, which is queued at once. Resolves when every live node
    /// serves the result, so a client sees its change wherever it asks next.
    pub fn admin<C: Call<Answer: Send>>(
        self: &Arc<Self>,
        call: C,
        patience: Duration,
    ) -> impl Future<Output = Result<C::Answer, Refusal>> + use<C> {
        let (broker, began) = (self.clone(), Instant::now());
        let decided = self.forwarder.submit(call, patience);
        async move {
            let (version, answer) = decided.await?;
            let deadline = (began + patience).min(Instant::now() + MAX_SPREAD);
            // The change is made, whether or not every node has it in time.
            _ = timeout_at(deadline, broker.spread(version)).await;
            Ok(answer)
        }
    }

    /// The node that leads the metadata quorum, as far as this one knows.
    pub fn controller(&self) -> Option<NodeId> {
        self.leadership.get().map(|leadership| leadership.member.node)
    }

    /// Asks the controller, and waits for one if there is none. `None` if the question was sent but
    /// its fate is unknown.
    pub(crate) async fn ask_controller<T, Q>(self: &Arc<Self>, question: Q) -> Option<T>
    where
        Q: Question<Answer = Option<T>> + Clone,
    {
        let mut backoff = Backoff::default();
        loop {
            match self.try_controller(question.clone()).await {
                Err(CallError::Unsent) => self.await_controller(&mut backoff).await,
                answer => return answer.ok(),
            }
        }
    }

    /// Waits until every active node serves `version`.
    pub(crate) async fn spread(self: &Arc<Self>, version: u64) {
        self.host(version).await;
        let view = self.view();
        let others = view.image.nodes().map(|node| node.id).filter(|node| *node != self.me.id);
        join_all(others.map(|node| self.spread_to(node, version))).await;
    }

    async fn spread_to(self: &Arc<Self>, node: NodeId, version: u64) {
        let reached = self.forwarder.reached.lock().entry(node).or_default().clone();
        let catch_up = async {
            let mut reached = reached.lock().await;
            if *reached < version && self.ask(node, Reach(version)).await.is_ok() {
                *reached = version;
            }
        };
        tokio::select! {
            biased;
            _ = self.images.wait_for(|image| !image.is_active(node)) => {}
            () = catch_up => {}
        }
    }

    pub(crate) async fn forward(self: Arc<Self>, mut errands: mpsc::UnboundedReceiver<Errand>) {
        while let Some(first) = errands.recv().await {
            let (mut waiting, mut backoff) = (VecDeque::from([first]), Backoff::default());
            loop {
                waiting.extend(std::iter::from_fn(|| errands.try_recv().ok()));
                waiting.retain(|errand| !errand.reply.is_closed());
                if let Some(node) = self.peers.outdated() {
                    refuse_novelties(&mut waiting, node);
                }
                if waiting.is_empty() {
                    break;
                }
                let commands = next_commands(&waiting);
                let sent = commands.len();
                match self.try_controller(Decide(commands)).await {
                    Ok(Ok(decisions)) => deliver(&mut waiting, decisions),
                    Ok(Err(refusal)) => refuse(&mut waiting, sent, &refusal),
                    Err(CallError::Unanswered) => refuse(&mut waiting, sent, &unknown_outcome()),
                    Err(CallError::Unsent) => self.await_controller(&mut backoff).await,
                }
            }
        }
    }

    /// `Unsent` also stands for an answer from a node that is not the controller.
    async fn try_controller<T, Q>(self: &Arc<Self>, question: Q) -> Result<T, CallError>
    where
        Q: Question<Answer = Option<T>>,
    {
        let asked = self.controller().ok_or(CallError::Unsent)?;
        let replaced =
            self.leadership.wait_for(|now| now.is_some_and(|now| now.member.node != asked));
        tokio::select! {
            biased;
            answer = self.ask(asked, question) => answer?.ok_or(CallError::Unsent),
            _ = replaced => Err(CallError::Unanswered),
        }
    }

    async fn await_controller(&self, backoff: &mut Backoff) {
        _ = timeout(backoff.next(), self.leadership.after(&self.leadership.get())).await;
    }
}

fn next_commands(waiting: &VecDeque<Errand>) -> Vec<Command> {
    let mut bytes = 0;
    let commands = waiting.iter().take(MAX_COMMANDS).map(|errand| &errand.command);
    let fitting = commands.take_while(|command| {
        let has_room = bytes < MAX_COMMAND_BYTES;
        bytes += postcard::experimental::serialized_size(command).unwrap_or(0);
        has_room
    });
    fitting.cloned().collect()
}

/// An older controller could not read them, nor the commands that travel with them.
fn refuse_novelties(waiting: &mut VecDeque<Errand>, outdated: Outdated) {
    let (mut novel, known): (VecDeque<_>, _) =
        waiting.drain(..).partition(|errand| !outdated.knows(&errand.command));
    let count = novel.len();
    refuse(&mut novel, count, &outdated.refusal());
    *waiting = known;
}

fn deliver(waiting: &mut VecDeque<Errand>, Decisions { version, outcomes }: Decisions) {
    for (outcome, errand) in outcomes.into_iter().zip(std::iter::from_fn(|| waiting.pop_front())) {
        drop(errand.reply.send(outcome.map(|outcome| (version, outcome))));
    }
}

fn refuse(waiting: &mut VecDeque<Errand>, count: usize, refusal: &Refusal) {
    for errand in waiting.drain(..count) {
        drop(errand.reply.send(Err(refusal.clone())));
    }
}
