//! Reads for consumers, and the lookups of offsets.

use std::sync::Arc;

use bytes::Bytes;
use carril_log::{Aborted, Chunk, FirstBatch, Log, LogError, Reader};
use carril_wire::batch::batches;
use carril_wire::{ErrorCode, LeaderEpoch, Offset, Timestamp};

use super::{Replica, Role, State};
use crate::Watch;
use crate::delegation::delegate;

/// One partition of a fetch.
#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub offset: Offset,
    /// The leader epoch that the client believes in.
    pub epoch: Option<LeaderEpoch>,
    pub max_bytes: usize,
    pub first: FirstBatch,
    pub from: Source,
    pub isolation: Isolation,
}

/// How far a client reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// To the high watermark.
    Uncommitted,
    /// To the last stable offset.
    Committed,
}

/// Which replicas may serve a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Leader,
    AnyReplica,
}

/// Whole, committed batches. A read ends with its segment, so `next` may be below the watermark.
#[derive(Clone, Debug)]
pub struct Fetched {
    pub records: Bytes,
    pub next: Offset,
    pub watermark: Offset,
    /// The last stable offset.
    pub stable: Offset,
    pub log_start: Offset,
    /// Under [`Isolation::Committed`], the aborted transactions that overlap the batches.
    pub aborted: Vec<Aborted>,
    /// Whether the batches had to be waited for.
    pub is_cold: bool,
}

impl Fetched {
    /// Whether compaction has left no record in these batches, and others follow. Some clients get
    /// no further after such an answer.
    fn is_hollow(&self, isolation: Isolation) -> bool {
        let end = if isolation == Isolation::Committed { self.stable } else { self.watermark };
        let mut all = batches(&self.records).flatten();
        self.next < end
            && !self.records.is_empty()
            && all.all(|batch| batch.header().record_count() == 0)
    }
}

pub(super) struct Collected {
    pub chunk: Chunk,
    pub is_cold: bool,
}

/// The offset that a client looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seek {
    Earliest,
    Latest,
    MaxTimestamp,
    /// The first record at or after this time.
    Time(Timestamp),
}

/// What a [`Seek`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Located {
    pub offset: Offset,
    pub timestamp: Option<Timestamp>,
    pub epoch: Option<LeaderEpoch>,
}

impl Replica {
    /// Reads below the watermark and, if that succeeds, arms `watch` for any later change. It is
    /// ready at once unless the data is cold.
    pub async fn read(self: &Arc<Self>, read: Read, watch: &Watch) -> Result<Fetched, ErrorCode> {
        let mut offset = read.offset;
        loop {
            match self.read_once(Read { offset, ..read }, watch).await? {
                Some(fetched) if fetched.is_hollow(read.isolation) => offset = fetched.next,
                Some(fetched) => return Ok(fetched),
                None => {}
            }
        }
    }

    async fn read_once(
        self: &Arc<Self>,
        read: Read,
        watch: &Watch,
    ) -> Result<Option<Fetched>, ErrorCode> {
        let (reader, watermark, stable, log_start) = {
            let mut state = self.state.lock();
            let reader = self.reader(&state, read)?;
            // Not before: a closed replica never fires, and would keep the watch armed for good.
            state.watches.arm(watch);
            (reader, state.watermark, state.log.stable(state.watermark), state.log.start())
        };
        let collected = self.collect(reader).await?;
        Ok(collected.map(
            |Collected { chunk: Chunk { bytes: records, next, aborted }, is_cold }| Fetched {
                records,
                next,
                watermark,
                stable,
                log_start,
                aborted,
                is_cold,
            },
        ))
    }

    /// Reads up to the log's end, committed or not, while this node leads in `epoch`.
    pub(crate) async fn read_as_leader(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        from: Offset,
        max_bytes: usize,
    ) -> Result<Option<Chunk>, ErrorCode> {
        loop {
            let reader = {
                let mut state = self.state.lock();
                state.check_leads_in(Some(epoch))?;
                let reader = state.log.reader(from, state.log.end(), max_bytes, FirstBatch::Whole);
                reader.map_err(|error| self.trouble(&mut state, &error))?
            };
            if let Some(Collected { chunk, .. }) = self.collect(reader).await? {
                return Ok(Some(chunk).filter(|chunk| chunk.next > from));
            }
        }
    }

    /// `None` if no record fits. Until a new leader's watermark reaches the start of its epoch, an
    /// answer that depends on it could be lower than one that the last leader gave.
    pub async fn find_offset(
        self: &Arc<Self>,
        seek: Seek,
        epoch: Option<LeaderEpoch>,
        isolation: Isolation,
    ) -> Result<Option<Located>, ErrorCode> {
        let (search, is_settled) = {
            let state = self.state.lock();
            state.role.check_epoch(epoch)?;
            let (leader, log) = (state.role.leader()?, &state.log);
            let at = |offset, epoch: Option<_>| {
                Ok(Some(Located { offset, timestamp: None, epoch: epoch.or(Some(leader.epoch())) }))
            };
            let end = match isolation {
                Isolation::Uncommitted => state.watermark,
                Isolation::Committed => log.stable(state.watermark),
            };
            match seek {
                Seek::Earliest => return at(log.start(), log.epoch_at(log.start())),
                Seek::Latest if leader.is_settled() => return at(end, None),
                Seek::MaxTimestamp if leader.is_settled() => (log.max_timestamp(end), true),
                Seek::Latest | Seek::MaxTimestamp => return Err(ErrorCode::OffsetNotAvailable),
                Seek::Time(time) => (log.offset_for_time(time, end), leader.is_settled()),
            }
        };
        let Some(found) = self.offloaded(|| search.run()).await? else {
            return Box::pin(self.find_offset(seek, epoch, isolation)).await;
        };
        match found {
            None if !is_settled => Err(ErrorCode::OffsetNotAvailable),
            found => Ok(found.map(|at| Located {
                offset: at.offset,
                timestamp: Some(at.timestamp),
                epoch: at.epoch,
            })),
        }
    }

    /// The largest epoch at or below `asked`, and where it ends. `None` for an epoch yet to come.
    pub fn epoch_end(
        &self,
        asked: LeaderEpoch,
        believed: Option<LeaderEpoch>,
    ) -> Result<Option<(LeaderEpoch, Offset)>, ErrorCode> {
        let state = self.state.lock();
        state.role.check_epoch(believed)?;
        let (current, found) = (state.role.leader()?.epoch(), state.log.epoch_end(asked));
        let epoch = found.epoch.filter(|_| asked != current).unwrap_or(asked);
        Ok((asked <= current).then_some((epoch, found.end)))
    }

    /// A follower that cannot serve a read sends the client back to the leader, which alone can
    /// tell that an offset is out of range.
    fn reader(&self, state: &State, read: Read) -> Result<Reader, ErrorCode> {
        state.role.check_epoch(read.epoch)?;
        let is_in_sync = || {
            state.placement.as_ref().is_some_and(|p| p.partition.isr.contains(&self.services.node))
        };
        let out_of_range = match state.role {
            Role::Leading(_) => ErrorCode::OffsetOutOfRange,
            Role::Following { .. } if read.from == Source::AnyReplica && is_in_sync() => {
                ErrorCode::NotLeaderOrFollower
            }
            _ => return Err(ErrorCode::NotLeaderOrFollower),
        };
        let reader = match read.isolation {
            Isolation::Uncommitted => Log::reader,
            Isolation::Committed => Log::stable_reader,
        };
        reader(&state.log, read.offset, state.watermark, read.max_bytes, read.first)
            .or(Err(out_of_range))
    }

    /// `None` as for [`Self::offloaded`].
    pub(super) async fn collect(
        self: &Arc<Self>,
        reader: Reader,
    ) -> Result<Option<Collected>, ErrorCode> {
        let warm = reader.try_read();
        let is_cold = warm.is_none();
        let chunk = match warm {
            None if carril_bulk::is_under_way() => {
                self.offloaded(move || carril_bulk::at_leisure(|| reader.read())).await?
            }
            None => self.offloaded(move || reader.read()).await?,
            warm => warm,
        };
        Ok(chunk.map(|chunk| Collected { chunk, is_cold }))
    }

    /// Runs one of the log's jobs where it may block. `None` if its segments were replaced or
    /// deleted first, so that it has to be made again.
    pub(super) async fn offloaded<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce() -> Result<T, LogError> + Send + 'static,
    ) -> Result<Option<T>, ErrorCode> {
        match delegate(&*self.services.disk, job).await {
            Err(LogError::Stale) => Ok(None),
            outcome => outcome.map(Some).map_err(|it| self.trouble(&mut self.state.lock(), &it)),
        }
    }
}
