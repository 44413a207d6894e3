//! What a log knows from the batches up to some offset, and how that is rebuilt for an earlier one.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use carril_wire::batch::{Header, Marker, Routed};
use carril_wire::{Offset, Timestamp};
use serde::{Deserialize, Serialize};

use crate::epochs::Epochs;
use crate::producers::Producers;
use crate::transactions::Transactions;
use crate::walk::Span;
use crate::{Aborted, LogError, checkpoint, envelope};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) epochs: Epochs,
    pub(crate) producers: Producers,
    #[serde(skip)]
    pub(crate) annex: Annex,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Annex {
    pub(crate) transactions: Transactions,
    /// How far a route has brought each partition of its source. It never expires.
    pub(crate) routed: BTreeMap<i32, Offset>,
}

impl envelope::Stored for State {
    type Annex = Annex;

    fn annex(&self) -> Annex {
        self.annex.clone()
    }

    fn attach(&mut self, annex: Annex) {
        self.annex = annex;
    }
}

impl State {
    /// Takes note of a batch, whose marker is `marker`. Returns the transaction that it aborts.
    pub(crate) fn record(
        &mut self,
        header: &Header,
        marker: Option<Marker>,
        now: Timestamp,
    ) -> Option<Aborted> {
        let Annex { transactions, routed } = &mut self.annex;
        self.epochs.record(header.leader_epoch().unwrap_or_default(), header.base_offset());
        if let Some(Routed { source, next }) = header.routed() {
            routed.insert(source, next);
        }
        let aborted = header.is_transactional().then(|| transactions.record(header, marker, now));
        self.producers.record(header, now, transactions);
        aborted.flatten()
    }

    /// Whether a replica that derives its state from a copy of the log needs this header.
    pub(crate) fn rests_on(&self, header: &Header) -> bool {
        let offset = header.base_offset();
        match (header.routed(), header.producer()) {
            (Some(Routed { source, next }), _) => self.annex.routed.get(&source) == Some(&next),
            (_, Some(by)) if header.is_control() => {
                self.annex.transactions.last_marker(by.id) == Some(offset)
            }
            (_, by) => by.is_some_and(|by| self.producers.remembers(by.id, offset)),
        }
    }

    /// Forgets the producers that `later` has forgotten.
    pub(crate) fn keep_producers_of(&mut self, later: &Self) {
        self.producers.keep_those_of(&later.producers, &mut self.annex.transactions);
    }

    /// Drops what batches that were never recorded may have made false.
    pub(crate) fn skip_batches(&mut self) {
        self.producers = Producers::default();
        self.annex.transactions = Transactions::default();
    }
}

/// A log's past: a snapshot is stored for the base of each segment and for the last checkpoints.
pub(crate) struct History {
    /// Never empty.
    pub(crate) spans: Vec<Span>,
    pub(crate) latest: State,
    /// No record below it belongs to a transaction, whatever an older snapshot says.
    pub(crate) cleaned: Offset,
    pub(crate) now: Timestamp,
}

impl History {
    /// The state after the batches that end at or before `offset`. Blocks.
    pub(crate) fn state_at(&self, offset: Offset) -> Result<State, LogError> {
        let (from, mut state) = self.snapshot_for(offset)?;
        if from <= self.cleaned {
            state.annex.transactions.forget_open();
        }
        for span in self.spans.iter().filter(|span| span.end > from && span.base() < offset) {
            self.replay(span, from..offset, &mut state, drop)?;
        }
        Ok(state)
    }

    /// Brings `state` over those of `offsets` that lie in `span`. Blocks.
    pub(crate) fn replay(
        &self,
        span: &Span,
        offsets: Range<Offset>,
        state: &mut State,
        mut on_abort: impl FnMut(Aborted),
    ) -> Result<(), LogError> {
        span.walk(|walk| {
            walk.seek_offset(offsets.start)?;
            while let Some(header) = walk.peek_before(offsets.end)? {
                let marker = walk.verify(&header)?.marker();
                walk.advance(&header);
                state.record(&header, marker, self.now).map(&mut on_abort);
            }
            Ok(())
        })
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
        state.annex.transactions.forget_open();
        // Too low a mark repeats records, where too high a one would lose them.
        state.annex.routed.clear();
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
