//! Takes records back, so that they never return and no reader is harmed.
//!
//! The log changes in memory first, and goes on in a new segment. Then it settles: a checkpoint
//! declares all else void, the files are cut, and further checkpoints lift that declaration.
//! Recovery finishes what a crash interrupts.

use carril_disk::{Entry, Naming};
use carril_wire::Offset;

use super::Log;
use crate::checkpoint::Beyond;
use crate::folder::Kind;
use crate::index::Mark;
use crate::segment::Segment;
use crate::state::{History, State};
use crate::{BaseStateJob, LogError, envelope};

/// What becomes of the segments that were cut off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Disposal {
    Delete,
    SetAside,
}

impl Log {
    /// Durably cuts off the batches that end after `to`. If that is below the start, the log is
    /// empty and starts there. After an error, call it again. Blocks.
    pub fn truncate(&mut self, to: Offset) -> Result<(), LogError> {
        self.folder.check_writable()?;
        if to >= self.end() {
            return self.settle();
        }
        self.finish_swap()?;
        self.cut(self.border(to.max(Offset(0)))?, Disposal::Delete)
    }

    /// Prepares to tell a follower that is behind this log's start what came before it.
    pub fn base_state(&self) -> BaseStateJob {
        BaseStateJob { history: self.history(), start: self.start }
    }

    /// Durably empties the log, which goes on at `start` with the leader's `state` from
    /// [`Self::base_state`]. Blocks.
    pub fn reset(&mut self, start: Offset, state: &[u8]) -> Result<(), LogError> {
        let state = envelope::decode(state).ok().filter(|_| Kind::can_name(start));
        self.start_over(start, state.ok_or(LogError::UnreadableState)?)
    }

    /// Durably makes the log as it was when it was new. Blocks.
    pub fn clear(&mut self) -> Result<(), LogError> {
        self.start_over(Offset(0), State::default())
    }

    fn start_over(&mut self, start: Offset, state: State) -> Result<(), LogError> {
        self.folder.check_writable()?;
        self.finish_swap()?;
        self.state = state;
        self.compaction.forget_from(Offset(0));
        self.folder.next_generation(Offset(0));
        self.start = start;
        self.keep_segments(0, start, Disposal::Delete)
    }

    /// The border before the batch that holds `offset`, and the index of its segment.
    pub(super) fn border(&self, offset: Offset) -> Result<(usize, Mark), LogError> {
        let index = self.index_of(offset.max(self.start));
        let segment = &self.segments[index];
        if offset <= segment.extent.base {
            return Ok((index, Mark::origin(offset)));
        }
        Ok((index, self.span(segment).walk(|walk| walk.seek_offset(offset).map(|()| walk.at))?))
    }

    pub(super) fn cut(
        &mut self,
        (index, at): (usize, Mark),
        disposal: Disposal,
    ) -> Result<(), LogError> {
        self.state = self.history().state_at(at.offset)?;
        self.folder.next_generation(at.offset);
        let mut kept = index;
        if at.position > 0 {
            self.segments[index].cut(at);
            kept += 1;
        }
        self.keep_segments(kept, at.offset, disposal)
    }

    /// Drops all but the first `count` segments, goes on in a new one at `end`, and settles.
    /// The generation must have been raised.
    pub(super) fn keep_segments(
        &mut self,
        count: usize,
        end: Offset,
        disposal: Disposal,
    ) -> Result<(), LogError> {
        let retire = |segment: Segment| segment.file.retire();
        self.segments.drain(count..).for_each(retire);
        let trimmed = self.segments.partition_point(|segment| segment.extent.end <= self.start);
        self.segments.drain(..trimmed).for_each(retire);
        self.roll_to(end);
        self.start = self.start.min(end);
        self.synced = self.synced.min(end);
        self.compaction.forget_from(end);
        self.wanted_clean = self.wanted_clean.min(end);
        self.saved.committed = self.saved.committed.min(end);
        self.unsettled =
            Some(self.unsettled.filter(|_| disposal == Disposal::Delete).unwrap_or(disposal));
        self.settle()
    }

    /// Finishes a cut that a full disk interrupted, if there is one. Until then the log cannot be
    /// synced. Appends do this by themselves. Blocks.
    pub fn settle(&mut self) -> Result<(), LogError> {
        let Some(disposal) = self.unsettled else { return Ok(()) };
        let folder = self.folder.clone();
        let _inside = folder.enter()?;
        // An earlier attempt may have created the active segment's files, which are about to go.
        self.roll_to(self.end());
        self.declare_the_rest_void()?;
        self.dispose_of_the_rest(disposal)?;
        // Twice, so that damage to the newer checkpoint cannot bring the declaration back.
        self.checkpoint_now()?;
        self.checkpoint_now()?;
        self.unsettled = None;
        Ok(())
    }

    fn declare_the_rest_void(&mut self) -> Result<(), LogError> {
        let mut ledger = self.folder.ledger.lock();
        self.sync_job(None).sync_records(&mut ledger)?;
        self.closed().iter().try_for_each(|segment| segment.file.save_opening_state())?;
        self.folder.sync_names()?;
        ledger.write(&self.folder, &mut self.checkpoint(self.committed(), Beyond::Void))
    }

    fn dispose_of_the_rest(&self, disposal: Disposal) -> Result<(), LogError> {
        let is_closed = |base| self.closed().binary_search_by_key(&base, |s| s.extent.base).is_ok();
        let mut rest = self.folder.store.list(&self.folder.path)?;
        rest.retain(|entry| Kind::parse(&entry.name).is_some_and(|(base, _)| !is_closed(base)));
        if disposal == Disposal::SetAside {
            self.move_records_aside(&rest)?;
        }
        rest.iter().try_for_each(|entry| self.folder.remove(&self.folder.path.join(&entry.name)))
    }

    fn move_records_aside(&self, entries: &[Entry]) -> Result<(), LogError> {
        let was_cut = |(base, kind)| kind == Kind::Records && base >= self.end();
        let holds_records =
            |entry: &&Entry| entry.size > 0 && Kind::parse(&entry.name).is_some_and(was_cut);
        let mut files = entries.iter().filter(holds_records).peekable();
        if files.peek().is_none() {
            return Ok(());
        }
        let aside = self.folder.new_aside()?;
        for Entry { name, .. } in files {
            let path = self.folder.path.join(name);
            self.folder.disk().rename(&path, &aside.join(name)).naming("set aside", &path)?;
        }
        tracing::warn!(log = ?self.folder.path, kept = ?aside, "set cut segments aside");
        self.folder.store.sync_up_from(&aside)
    }

    fn closed(&self) -> &[Segment] {
        &self.segments[..self.segments.len() - 1]
    }

    pub(super) fn history(&self) -> History {
        let spans = self.live().iter().map(|segment| self.span(segment)).collect();
        History {
            spans,
            latest: self.state.clone(),
            cleaned: self.compaction.cleaned,
            now: self.now,
        }
    }
}
