//! One pass of compaction, which runs in slices without the log's lock.
//!
//! A pass surveys the records that are new, for as long as their keys fit in its memory. Then it
//! rewrites the segments from the log's start up to there, and each new one is swapped in by itself.
//!
//! Offsets stay consecutive: a filler, a batch with no records, spans those whose batches are gone.
//! So damage is found as in any segment, leader epochs begin where they did, and a follower can
//! copy from any offset.

mod draft;
mod keys;
mod progress;
mod sieve;
mod source;
mod swap;

use carril_wire::Offset;

use crate::LogError;
use crate::state::History;
use crate::walk::Stop;
pub(crate) use draft::{Draft, Merging};
pub(crate) use keys::Keys;
pub(crate) use progress::Progress;
use sieve::Fate;
pub(crate) use sieve::Sieve;
pub(crate) use source::Source;
pub(crate) use swap::{Swap, Swapped, finish_interrupted};

/// A pass. [`crate::Log::advance_compaction`] says what it needs next.
pub struct Compaction {
    pub(crate) sieve: Sieve,
    pub(crate) stage: Stage,
    /// Until the first slice has read from it what the log's state rests on.
    pub(crate) history: Option<History>,
    pub(crate) log: crate::log::Identity,
    /// The segment in hand.
    pub(crate) source: Option<Source>,
    /// Where the segment after it begins.
    pub(crate) next: Offset,
    pub(crate) draft: Option<Draft>,
    pub(crate) removed_bytes: u64,
}

/// These follow in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Surveying,
    Rewriting,
}

/// What a pass needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// [`Compaction::run`].
    Run,
    /// A checkpoint of the log, which makes a new segment durable and deletes the old ones.
    Checkpoint,
    Done,
}

/// The bytes that one slice moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    pub read: usize,
    pub written: usize,
}

impl Compaction {
    /// Does a few megabytes of the work. After an error, abandon the pass. Blocks.
    pub fn run(&mut self) -> Result<Slice, LogError> {
        if let Some(history) = self.history.take() {
            self.sieve.recall(&history)?;
        }
        let before = self.draft.as_ref().map_or(0, Draft::size);
        let read = match (self.source.take(), &mut self.draft) {
            (Some(source), _) => self.work_on(source)?,
            (None, Some(draft)) => draft.seal().map(|()| 0)?,
            (None, None) => 0,
        };
        Ok(Slice { read, written: self.draft.as_ref().map_or(0, Draft::size) - before })
    }

    /// By how much the log has shrunk so far.
    pub fn removed_bytes(&self) -> u64 {
        self.removed_bytes
    }

    /// Deletes what an unfinished pass was writing. The segments that it swapped in stay. Blocks.
    pub fn abandon(self) {
        self.draft.into_iter().for_each(Draft::discard);
    }

    fn work_on(&mut self, mut source: Source) -> Result<usize, LogError> {
        let read = match self.stage {
            Stage::Surveying => self.survey(&mut source)?,
            Stage::Rewriting if self.draft.is_some() || source.has_company => {
                self.rewrite(&mut source)?
            }
            Stage::Rewriting => self.probe(&mut source)?,
        };
        let is_surveyed = self.stage == Stage::Surveying && self.sieve.is_full();
        self.source = (!source.is_spent() && !is_surveyed).then_some(source);
        Ok(read)
    }

    fn survey(&mut self, source: &mut Source) -> Result<usize, LogError> {
        source.read_slice(self.sieve.from(), |batch, standing| self.sieve.survey(batch, standing))
    }

    /// Looks for a first change, so that a segment with none is not copied.
    fn probe(&mut self, source: &mut Source) -> Result<usize, LogError> {
        let mut has_changed = false;
        let read = source.read_slice(Offset(0), |batch, standing| {
            has_changed = self.sieve.sift(batch, standing)? != Fate::Same;
            has_changed &= !batch.header().is_filler();
            Ok(!has_changed)
        })?;
        if has_changed {
            source.rewind();
            self.sieve.rewind();
            self.draft = Some(Draft::create(source)?);
        }
        Ok(read)
    }

    fn rewrite(&mut self, source: &mut Source) -> Result<usize, LogError> {
        let draft = match &mut self.draft {
            Some(draft) => draft,
            none => none.insert(Draft::create(source)?),
        };
        let read = source.read_slice(Offset(0), |batch, standing| {
            match self.sieve.sift(batch, standing)? {
                Fate::Same => draft.keep(&batch.header(), batch.body()),
                Fate::Changed(header, body) => draft.keep(&header, body),
                Fate::Gone => draft.skip(&batch.header()),
            }
            draft.spill().map(|()| true).map_err(Stop::Failed)
        })?;
        if source.is_spent() {
            draft.replaces(source);
        }
        Ok(read)
    }
}
