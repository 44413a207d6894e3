//! Copies a source partition to the lanes, round after round, with a few under way at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use carril_disk::blocking;
use carril_metadata::settings::TopicSettings;
use carril_metadata::{Checkpoint, Resource};
use carril_router::{Cut, Lanes, Limits, Round};
use carril_wire::batch::{CheckedBatch, Invalid};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, Refusal};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::{Instant, sleep_until};

use super::delivery::Load;
use super::stretch::Stretch;
use super::worker::{Alarm, Job, Orders};
use crate::{Fetched, FirstBatch, Isolation, Read, Source};

const MAX_ROUNDS: usize = 4;
const READ_BYTES: usize = 512 << 10;
/// Few consumers fetch more than this of a partition at a time.
const MAX_BATCH_BYTES: usize = 1 << 20;
/// Each append has a fixed cost, so a worker that has caught up lets records gather after a round
/// that made many. One that made few is followed at once.
const REST_PER_LANE: Duration = Duration::from_micros(50);
const REST: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(3);
/// What is done on a network thread.
const SMALL: Limits = Limits { round_bytes: 2 << 20, inflated_bytes: 2 << 20 };
/// A batch that inflates to more is inflated again for each round, so those are larger. Its size
/// was checked when it was produced.
const LARGE: Limits = Limits { round_bytes: 8 << 20, inflated_bytes: usize::MAX };

pub(super) struct Copier<'a> {
    job: Job<'a>,
    alarm: Alarm,
    /// Where the lanes will be once all rounds under way are committed.
    sent: Checkpoint,
    committed: Checkpoint,
    rounds: VecDeque<UnderWay>,
    /// The latest metadata version that it is known to be able to follow.
    checked: u64,
    lane_epochs: Vec<LeaderEpoch>,
    max_batch_bytes: usize,
    rests_until: Option<Instant>,
}

struct UnderWay {
    next: Offset,
    records: u64,
    /// Of the lanes that it writes to.
    marks: Vec<(u16, Offset)>,
    outcome: oneshot::Receiver<Result<(), Refusal>>,
}

/// A round's share of the node's bound.
type Memory = Option<OwnedSemaphorePermit>;

impl<'a> Copier<'a> {
    pub fn new(job: Job<'a>, orders: &Orders, from: Checkpoint) -> Self {
        job.worker.progress.set(Some(from.clone()));
        job.worker.figures.lock().hindrance = None;
        let image = &orders.view.image;
        let overrides = image.overrides(Resource::Topic(job.worker.target));
        let settings = TopicSettings::resolve(&job.broker.startup, image, overrides);
        Self {
            job,
            alarm: Alarm::new(),
            sent: from.clone(),
            committed: from,
            rounds: VecDeque::new(),
            checked: image.version(),
            lane_epochs: lane_epochs(orders),
            max_batch_bytes: settings.max_message_bytes.min(MAX_BATCH_BYTES),
            rests_until: None,
        }
    }

    /// Ends when the worker has to find out anew where it stands.
    pub async fn run(mut self) -> Result<(), Refusal> {
        let Job { broker, worker } = self.job;
        loop {
            let (orders, extent) = (self.job.orders().await, self.job.extent(&self.alarm)?);
            if !self.can_follow(&orders) {
                return Ok(());
            }
            let must_stop = orders.route.pause.is_some() || self.is_overtaken()?;
            if must_stop && self.rounds.is_empty() {
                return Ok(());
            }
            let fence = worker.fence.get();
            let has_work = !must_stop && self.sent.offset < below(extent.stable, *fence);
            let has_room = self.rounds.len() < MAX_ROUNDS;
            tokio::select! {
                biased;
                outcome = oldest(&mut self.rounds) => self.settle(outcome)?,
                _ = broker.views.after(&orders.view) => {}
                memory = self.job.ready_at(self.rests_until), if has_work && has_room => {
                    self.copy(memory).await?;
                    self.rests_until = self.rest().filter(|_| self.sent.offset >= extent.stable);
                    tokio::task::yield_now().await;
                }
                _ = worker.fence.after(&fence) => {}
                () = self.alarm.rung(), if !has_work => {}
            }
        }
    }

    /// A lane with a new leader may have lost records, and the rules say nothing below the floor.
    fn can_follow(&mut self, orders: &Orders) -> bool {
        let (version, feed) = (orders.view.image.version(), orders.feed());
        let is_same = version == self.checked
            || lane_epochs(orders) == self.lane_epochs
                && self.sent.supersedes(&feed.floor)
                && !feed.may_skip;
        self.checked = if is_same { version } else { self.checked };
        is_same
    }

    /// A read would skip the offsets that damage has left unused, and say nothing.
    fn is_overtaken(&self) -> Result<bool, ErrorCode> {
        let (worker, next) = (self.job.worker, self.sent.offset);
        Ok(next < worker.replica.start_for(worker.epoch, next)?)
    }

    fn rest(&self) -> Option<Instant> {
        let rest = REST_PER_LANE * self.rounds.back()?.marks.len() as u32;
        (rest >= REST.start).then(|| Instant::now() + rest.min(REST.end))
    }

    async fn copy(&mut self, memory: Memory) -> Result<(), Refusal> {
        let Some(stretch) = self.take_stretch().await? else { return Ok(()) };
        match stretch.round(SMALL) {
            Err(invalid) if invalid.is_inflation() => drop((stretch, memory)),
            round => return self.send(round, memory).await,
        }
        let (broker, memory) = (self.job.broker, self.job.reserve(LARGE).await);
        let Some(stretch) = self.take_stretch().await? else { return Ok(()) };
        let _turn = broker.services.inflating.acquire().await;
        self.send(blocking(broker.disk(), move || stretch.round(LARGE)).await, memory).await
    }

    async fn take_stretch(&mut self) -> Result<Option<Stretch>, ErrorCode> {
        let fetched = self.read().await?;
        // In this order: whatever rule applies to what was read is in the orders, or is fenced off.
        let until = below(fetched.next, *self.job.worker.fence.get());
        let orders = self.job.orders().await;
        let is_due =
            until > self.sent.offset && self.can_follow(&orders) && !self.is_overtaken()?;
        Ok(is_due.then(|| Stretch::new(self.plan(&orders, until), fetched)))
    }

    async fn read(&self) -> Result<Fetched, ErrorCode> {
        let read = Read {
            offset: self.sent.offset,
            epoch: Some(self.job.worker.epoch),
            max_bytes: READ_BYTES,
            first: FirstBatch::Whole,
            from: Source::Leader,
            isolation: Isolation::Committed,
        };
        self.job.worker.replica.read(read, &self.alarm.watch).await
    }

    fn plan(&self, orders: &Orders, until: Offset) -> Cut {
        let (source, rules) = (self.job.worker.index(), orders.feed().rules.clone());
        Cut {
            lanes: Lanes { count: orders.route.lanes, source, rules },
            era: self.sent.era,
            marks: self.sent.marks.clone(),
            offsets: self.sent.offset..until,
            max_batch_bytes: self.max_batch_bytes,
        }
    }

    async fn send(&mut self, round: Result<Round, Invalid>, memory: Memory) -> Result<(), Refusal> {
        let Round { next, records, lanes } = round.map_err(|invalid| self.unreadable(&invalid))?;
        let orders = &self.job.orders().await;
        let load = |(lane, batches): (u16, Vec<CheckedBatch>)| {
            let mark =
                std::mem::replace(&mut self.sent.marks[usize::from(lane)], mark_of(&batches));
            Load { lane, mark, batches: batches.iter().map(CheckedBatch::to_bytes).collect() }
        };
        let loads: Vec<_> = lanes.into_iter().map(load).collect();
        let size = loads.iter().flat_map(|load| &load.batches).map(Bytes::len).sum::<usize>();
        let memory = memory.and_then(|mut all| all.split(size.min(all.num_permits())));
        let marks = loads.iter().map(|load| (load.lane, self.sent.marks[usize::from(load.lane)]));
        let (marks, outcome) = (marks.collect(), self.job.dispatch(orders, loads, memory));
        self.rounds.push_back(UnderWay { next, records, marks, outcome });
        self.sent.offset = next;
        Ok(())
    }

    fn settle(&mut self, outcome: Result<(), Refusal>) -> Result<(), Refusal> {
        outcome?;
        let Some(round) = self.rounds.pop_front() else { return Ok(()) };
        self.committed.offset = round.next;
        for (lane, mark) in round.marks {
            self.committed.marks[usize::from(lane)] = mark;
        }
        let Job { broker, worker } = self.job;
        worker.progress.set(Some(self.committed.clone()));
        worker.copied.fetch_add(round.records, Relaxed);
        let mut figures = worker.figures.lock();
        figures.meter.add(broker.services.clock.steady(), round.records, 0);
        figures.hindrance = None;
        Ok(())
    }

    fn unreadable(&self, invalid: &Invalid) -> Refusal {
        let cause = format!("the source cannot be read at offset {}: {invalid}", self.sent.offset);
        Refusal::new(ErrorCode::CorruptMessage, cause)
    }
}

impl Job<'_> {
    async fn ready_at(self, time: Option<Instant>) -> Memory {
        if let Some(time) = time {
            sleep_until(time).await;
        }
        self.reserve(SMALL).await
    }

    async fn reserve(self, limits: Limits) -> Memory {
        self.broker.routes.memory.clone().acquire_many_owned(limits.round_bytes as u32).await.ok()
    }
}

async fn oldest(rounds: &mut VecDeque<UnderWay>) -> Result<(), Refusal> {
    match rounds.front_mut() {
        Some(round) => (&mut round.outcome).await.unwrap_or(Err(ErrorCode::RequestTimedOut.into())),
        None => std::future::pending().await,
    }
}

fn below(offset: Offset, fence: Option<Offset>) -> Offset {
    fence.map_or(offset, |fence| fence.min(offset))
}

fn mark_of(batches: &[CheckedBatch]) -> Offset {
    batches.last().and_then(|last| last.header().routed()).map_or(Offset(0), |by| by.next)
}

fn lane_epochs(orders: &Orders) -> Vec<LeaderEpoch> {
    let target = orders.view.image.topic(orders.route.target.id);
    target.iter().flat_map(|topic| &topic.partitions).map(|lane| lane.leader_epoch).collect()
}
