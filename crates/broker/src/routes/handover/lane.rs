//! Runs the search for a group's place on the leader of one lane.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use carril_metadata::Image;
use carril_router::{OFFSET_HEADER, mark_id};
use carril_wire::batch::{Batch, Record, batches};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, PartitionId, Refusal};
use serde::{Deserialize, Serialize};
use tokio::task::yield_now;

use super::search::{Count, Scan, Search, Stretch};
use super::unsafe_move;
use crate::{Broker, Isolation, Replica, Seek};

const CHUNK_BYTES: usize = 256 << 10;
/// What the search of one lane may read. It takes a few chunks unless a source partition is rare.
const MAX_SEARCH_BYTES: usize = 1 << 30;
/// What the counts of all lanes together may read.
const MAX_COUNT_BYTES: usize = 512 << 20;

/// Asks a lane's leader where a group goes on. The encoding is positional, here and in the answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SeekLane {
    pub(crate) lane: PartitionId,
    /// By source partition. The group has read nothing of the others.
    pub(crate) positions: BTreeMap<i32, Offset>,
}

/// A group's place in one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub offset: Offset,
    /// No more of the records from there on have been read in the source.
    pub repeats: u64,
}

/// One lane as one group sees it.
struct Lane<'a> {
    replica: &'a Arc<Replica>,
    epoch: LeaderEpoch,
    /// By the ids of the marks. Those of earlier eras are left out, and count as read.
    positions: BTreeMap<i32, Offset>,
}

impl Broker {
    pub(in crate::routes) async fn seek_lane(&self, asked: SeekLane) -> Result<Landing, Refusal> {
        let replica = self.view().replica(asked.lane)?.clone();
        let epoch = replica.led_epoch().ok_or(ErrorCode::NotLeaderOrFollower)?;
        let offsets = bound(&replica, epoch, Seek::Earliest).await?
            ..bound(&replica, epoch, Seek::Latest).await?;
        // Only now, so that it has every source partition of which the lane has a record.
        let image = self.image();
        let (positions, lanes) = asked.resolve(&image).ok_or(ErrorCode::UnknownTopicOrPartition)?;
        let lane = Lane { replica: &replica, epoch, positions };
        let offset = lane.first_unread(offsets.clone()).await?;
        let mut count = Count::new(offset..offsets.end, lane.marks(|_, position| position.0 > 0)?);
        lane.scan(&mut count, MAX_COUNT_BYTES / lanes).await?;
        Ok(Landing { offset, repeats: count.at_most() })
    }
}

async fn bound(
    replica: &Arc<Replica>,
    epoch: LeaderEpoch,
    seek: Seek,
) -> Result<Offset, ErrorCode> {
    let found = replica.find_offset(seek, Some(epoch), Isolation::Uncommitted).await?;
    found.map(|at| at.offset).ok_or(ErrorCode::OffsetNotAvailable)
}

impl SeekLane {
    /// The positions by the ids of the marks, and the number of lanes.
    fn resolve(&self, image: &Image) -> Option<(BTreeMap<i32, Offset>, usize)> {
        let route = image.route_into(self.lane.topic)?;
        let positions = image.topic(route.source.id)?.each_partition().map(|(id, _)| {
            let era = image.feed(self.lane.topic, id.index).floor.era;
            (mark_id(id.index, era), self.positions.get(&id.index).copied().unwrap_or_default())
        });
        Some((positions.collect(), route.lanes.into()))
    }
}

impl Lane<'_> {
    async fn first_unread(&self, offsets: Range<Offset>) -> Result<Offset, Refusal> {
        let ahead = self.marks(|mark, position| mark > position)?;
        let mut search = Search::new(offsets, ahead.into_keys().collect());
        self.scan(&mut search, MAX_SEARCH_BYTES).await?;
        let obstacle = match (search.wanted(), search.first_unread()) {
            (None, Some(offset)) => return Ok(offset),
            (None, None) => "has deleted records that the group may not have read",
            (Some(_), _) => "is too long to search for the group's place",
        };
        let (topic, index) = (self.replica.topic(), self.replica.id().index);
        Err(unsafe_move(format!(
            "Target {topic}-{index} {obstacle}: let the group catch up in the source first."
        )))
    }

    /// The marks that `is_wanted` picks, given each with the group's position.
    fn marks(
        &self,
        is_wanted: fn(Offset, Offset) -> bool,
    ) -> Result<BTreeMap<i32, Offset>, ErrorCode> {
        let mut marks = BTreeMap::new();
        for (id, position) in &self.positions {
            let (mark, _) = self.replica.routed_mark(*id)?;
            marks.extend((mark.0 > 0 && is_wanted(mark, *position)).then_some((*id, mark)));
        }
        Ok(marks)
    }

    /// Shows `scan` what it wants, until it ends or about `allowance` bytes have been read.
    async fn scan(&self, scan: &mut impl Scan, mut allowance: usize) -> Result<(), ErrorCode> {
        while let Some(wanted) = scan.wanted().filter(|_| allowance > 0) {
            let chunk = self.replica.read_as_leader(self.epoch, wanted, CHUNK_BYTES).await?;
            let chunk = chunk.ok_or(ErrorCode::OffsetNotAvailable)?;
            allowance = allowance.saturating_sub(chunk.bytes.len());
            for batch in batches(&chunk.bytes) {
                let stretch = batch.ok().and_then(|batch| self.stretch(&batch));
                if scan.take(&stretch.ok_or(ErrorCode::CorruptMessage)?).is_break() {
                    break;
                }
            }
            yield_now().await;
        }
        Ok(())
    }

    /// `None` unless it is a route's batch. Its header alone tells if all of it has been read.
    fn stretch(&self, batch: &Batch<'_>) -> Option<Stretch> {
        let (header, routed) = (batch.header(), batch.header().routed()?);
        let mut unread = header.next_offset();
        if let Some(position) = self.positions.get(&routed.source).filter(|at| **at < routed.next) {
            let visit = |record: Record<'_>| {
                if source_offset(&record).is_some_and(|offset| offset < *position) {
                    return ControlFlow::Continue(());
                }
                unread = record.offset;
                ControlFlow::Break(())
            };
            batch.for_each_record(batch.bytes().len(), visit).ok()?;
        }
        Some(Stretch { routed, offsets: header.base_offset()..header.next_offset(), unread })
    }
}

fn source_offset(record: &Record<'_>) -> Option<Offset> {
    let (_, digits) = record.each_header().find(|(name, _)| *name == OFFSET_HEADER.as_bytes())?;
    str::from_utf8(digits?).ok()?.parse().ok().map(Offset)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::peer::golden::{check, id};
    use crate::routes::offsets::{Answer, CommitRouted};

    #[test]
    fn the_question_and_its_answer_keep_their_bytes() {
        let lane = PartitionId { topic: id(), index: 1 };
        let seek = SeekLane { lane, positions: [(2, Offset(3))].into() };
        check(CommitRouted::Seek(seek), "03 ID 02 01 04 06");
        check(Answer::Landing(Landing { offset: Offset(1), repeats: 5 }), "02 02 05");
    }
}
