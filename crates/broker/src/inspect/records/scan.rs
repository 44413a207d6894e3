//! Reads one partition's part of a page, on its leader.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use bytes::Bytes;
use carril_disk::blocking;
use carril_log::Voided;
use carril_wire::batch::{Batch, Invalid, Record, batches};
use carril_wire::{ErrorCode, Offset};

use super::{Clipped, Direction, PAGE_BYTES, Page, Scope, Shown, Start};
use crate::{Broker, Fetched, FirstBatch, Isolation, Read, Replica, Seek, Source, Watcher};

const READ_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 100;
/// A log is read forward only, so reading back takes ever longer stretches, the first of this many
/// offsets. That one is read whatever it costs, or paging could get stuck.
const FIRST_STRETCH: usize = 64;

pub(super) struct Scan<'a> {
    pub broker: &'a Broker,
    pub replica: &'a Arc<Replica>,
    pub scope: Scope,
    /// The bytes that it may still walk.
    pub allowance: usize,
}

/// The records that are kept of a stretch of offsets: its first ones, or reading back its last.
struct Sieve {
    scope: Scope,
    /// What is still to be read.
    offsets: Range<Offset>,
    kept: VecDeque<Shown>,
    kept_bytes: usize,
    has_dropped: bool,
    walked: usize,
}

impl Scan<'_> {
    /// `None` unless the replica leads and knows where its log ends.
    pub async fn page(mut self, start: Start) -> Option<Page> {
        let find = |seek| self.replica.find_offset(seek, None, Isolation::Committed);
        let first = find(Seek::Earliest).await.ok()??.offset;
        let end = find(Seek::Latest).await.ok()??.offset.max(first);
        let from = match start {
            Start::Earliest => first,
            Start::Latest => end,
            Start::Offset(offset) => offset,
            Start::Time(time) => find(Seek::Time(time)).await.ok()?.map_or(end, |it| it.offset),
        };
        let (index, from) = (self.replica.id().index, from.clamp(first, end));
        let (bounds, records) = ((first, end), Vec::new());
        let mut page = Page { index, bounds, from, reached: from, records, trouble: None };
        page.trouble = match self.scope.direction {
            Direction::Forward => self.forward(&mut page).await.err(),
            Direction::Backward => self.backward(&mut page).await.err(),
        };
        Some(page)
    }

    async fn forward(&self, page: &mut Page) -> Result<(), String> {
        let sieve = Sieve::new(self.scope, page.from..page.bounds.1);
        let (sieve, outcome) = self.sift(sieve, self.allowance).await;
        (page.reached, page.records) = (sieve.offsets.start, sieve.kept.into());
        outcome
    }

    async fn backward(&mut self, page: &mut Page) -> Result<(), String> {
        let (mut length, mut allowance) =
            (self.scope.records.min(FIRST_STRETCH) as i64, usize::MAX);
        let (mut scope, mut bytes) = (self.scope, 0);
        while page.reached > page.bounds.0 && scope.records > 0 && bytes < PAGE_BYTES {
            let low = Offset(page.reached.0.saturating_sub(length)).max(page.bounds.0);
            let (sieve, outcome) = self.sift(Sieve::new(scope, low..page.reached), allowance).await;
            // The records after the damage are still of use.
            if outcome.is_err() && length > 1 {
                length /= 2;
                continue;
            }
            outcome?;
            if !sieve.offsets.is_empty() {
                break;
            }
            let lowest = sieve.kept.front().filter(|_| sieve.has_dropped);
            page.reached = lowest.map_or(low, |record| record.offset);
            (scope.records, bytes) = (scope.records - sieve.kept.len(), bytes + sieve.kept_bytes);
            page.records.extend(sieve.kept.into_iter().rev());
            self.allowance = self.allowance.saturating_sub(sieve.walked);
            (length, allowance) = (length.saturating_mul(4), self.allowance);
        }
        Ok(())
    }

    /// Reads until the sieve is full, its stretch ends or `allowance` bytes have been walked.
    async fn sift(&self, mut sieve: Sieve, allowance: usize) -> (Sieve, Result<(), String>) {
        while !sieve.offsets.is_empty() && !sieve.is_full() && sieve.walked < allowance {
            let offset = sieve.offsets.start;
            let fetched = match self.read(offset).await {
                Ok(fetched) if fetched.next > offset => fetched,
                // Retention or a change of leader came between. The next page begins afresh.
                Ok(_) | Err(ErrorCode::OffsetOutOfRange | ErrorCode::NotLeaderOrFollower) => break,
                Err(code) => return (sieve, Err(unreadable(offset, code))),
            };
            let _turn = self.broker.browsing.inflating.acquire().await;
            let take = move || (sieve.take(&fetched, allowance), sieve);
            let outcome;
            (outcome, sieve) = blocking(self.broker.disk(), take).await;
            if let Err(invalid) = outcome {
                let trouble = unreadable(sieve.offsets.start, invalid);
                return (sieve, Err(trouble));
            }
        }
        (sieve, Ok(()))
    }

    async fn read(&self, offset: Offset) -> Result<Fetched, ErrorCode> {
        let read = Read {
            offset,
            epoch: None,
            max_bytes: READ_BYTES,
            first: FirstBatch::Whole,
            from: Source::Leader,
            isolation: Isolation::Committed,
        };
        self.replica.read(read, &Watcher::default().watch(0)).await
    }
}

fn unreadable(offset: Offset, cause: impl std::fmt::Display) -> String {
    format!("the records at offset {offset} cannot be read ({cause}); see the leader's log")
}

impl Sieve {
    fn new(scope: Scope, offsets: Range<Offset>) -> Self {
        Self { scope, offsets, kept: VecDeque::new(), kept_bytes: 0, has_dropped: false, walked: 0 }
    }

    fn is_full(&self) -> bool {
        self.scope.direction == Direction::Forward
            && (self.kept.len() >= self.scope.records || self.kept_bytes >= PAGE_BYTES)
    }

    fn take(&mut self, fetched: &Fetched, allowance: usize) -> Result<(), Invalid> {
        let voided = Voided::by(&fetched.aborted);
        for batch in batches(&fetched.records) {
            let batch = batch?;
            let header = batch.header();
            if header.is_control() || voided.covers(&header) {
                self.walked += header.size();
            } else {
                self.take_batch(&batch)?;
            }
            if self.is_full() {
                return Ok(());
            }
            self.pass(header.next_offset());
            if self.offsets.is_empty() || self.walked >= allowance {
                return Ok(());
            }
        }
        self.pass(fetched.next);
        Ok(())
    }

    /// A stored batch was admitted under a limit on its inflation, so it needs none here.
    fn take_batch(&mut self, batch: &Batch<'_>) -> Result<(), Invalid> {
        if !batch.has_valid_crc() {
            return Err(Invalid::Checksum);
        }
        batch.for_each_record(usize::MAX, |record| {
            self.walked += record.raw.len();
            if self.offsets.contains(&record.offset) {
                self.keep(show(&record, self.scope.field_bytes));
            }
            let is_done = self.is_full() || record.offset >= self.offsets.end;
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }

    fn keep(&mut self, record: Shown) {
        self.pass(Offset(record.offset.0 + 1));
        self.kept_bytes += record.bytes();
        self.kept.push_back(record);
        while self.scope.direction == Direction::Backward
            && self.kept.len() > 1
            && (self.kept.len() > self.scope.records || self.kept_bytes > PAGE_BYTES)
        {
            self.kept_bytes -= self.kept.pop_front().map_or(0, |dropped| dropped.bytes());
            self.has_dropped = true;
        }
    }

    fn pass(&mut self, next: Offset) {
        self.offsets.start = next.clamp(self.offsets.start, self.offsets.end);
    }
}

fn show(record: &Record<'_>, field_bytes: usize) -> Shown {
    let clip = |field: &[u8], room: usize| Clipped {
        bytes: Bytes::copy_from_slice(&field[..field.len().min(room)]),
        size: field.len(),
    };
    let mut room = field_bytes;
    let mut clip_header = |field| {
        let clipped = clip(field, room);
        room -= clipped.bytes.len();
        clipped
    };
    let mut all = record.each_header();
    let listed = all.by_ref().take(MAX_HEADERS);
    let headers = listed.map(|(name, value)| (clip_header(name), value.map(&mut clip_header)));
    Shown {
        offset: record.offset,
        timestamp: record.timestamp,
        key: record.key.map(|key| clip(key, field_bytes)),
        value: record.value.map(|value| clip(value, field_bytes)),
        headers: headers.collect(),
        unlisted_headers: all.count(),
    }
}
