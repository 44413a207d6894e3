//! What a log knows from the batches up to some offset, and how that is rebuilt for an earlier one.

use bytes::Bytes;
use carril_wire::batch::Header;
use carril_wire::{Offset, Timestamp};
use serde::{Deserialize, Serialize};

use crate::epochs::Epochs;
use crate::producers::Producers;
use crate::walk::Span;
use crate::{LogError, checkpoint, envelope};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) epochs: Epochs,
    pub(crate) producers: Producers,
}

impl State {
    pub(crate) fn record(&mut self, header: &Header, now: Timestamp) {
        self.epochs.record(header.leader_epoch().unwrap_or_default(), header.base_offset());
        self.producers.record(header, now);
    }
}

/// A log's past: a snapshot is stored for the base of each segment and for the last checkpoints.
pub(crate) struct History {
    /// Never empty.
    pub(crate) spans: Vec<Span>,
    pub(crate) latest: State,
    pub(crate) now: Timestamp,
}

impl History {
    /// The state after the batches that end at or before `offset`. Blocks.
    pub(crate) fn state_at(&self, offset: Offset) -> Result<State, LogError> {
        let (from, mut state) = self.snapshot_for(offset)?;
        for span in self.spans.iter().filter(|span| span.end > from && span.base() < offset) {
            span.walk(|walk| {
                walk.seek_offset(from)?;
                while let Some(header) = walk.peek_before(offset)? {
                    walk.pass(&header)?;
                    state.record(&header, self.now);
                }
                Ok(())
            })?;
        }
        Ok(state)
    }

    fn snapshot_for(&self, offset: Offset) -> Result<(Offset, State), LogError> {
        let first = &self.spans[0];
        let mut checkpoints = checkpoint::read_all(&first.file.folder)?;
        checkpoints.retain(|checkpoint| checkpoint.end() <= offset);
        for span in self.spans.iter().rev().filter(|span| span.base() <= offset) {
            if let Some(newest) = checkpoints.pop_if(|newest| newest.end() >= span.base()) {
                return Ok((newest.end(), newest.state));
            }
            if let Some(state) = span.file.opening_state()? {
                return Ok((span.base(), state));
            }
        }
        Ok(self.approximate_at(first.base().min(offset)))
    }

    /// The last resort, where no snapshot is left: what is still known of batches before `offset`.
    fn approximate_at(&self, offset: Offset) -> (Offset, State) {
        let mut state = self.latest.clone();
        state.epochs.forget_from(offset);
        state.producers.forget_from(offset);
        (offset, state)
    }
}

/// Finds what a follower needs to begin at this log's start.
pub struct BaseStateJob {
    pub(crate) history: History,
    pub(crate) start: Offset,
}

impl BaseStateJob {
    /// The arguments for the follower's [`crate::Log::reset`]. Blocks.
    pub fn run(self) -> Result<(Offset, Bytes), LogError> {
        let state = self.history.state_at(self.start)?;
        self.history.spans[0].check_current()?;
        Ok((self.start, envelope::encode(&state).into()))
    }
}
