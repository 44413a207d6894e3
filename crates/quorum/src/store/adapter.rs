//! The store as openraft's log storage.

use std::io;
use std::ops::RangeBounds;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};

use super::Store;
use super::contents::Record;
use crate::format::Vote;
use crate::message::BATCH_BYTES;
use crate::raft::{Entry, LogId, RaftVote, Types};

impl RaftLogReader<Types> for Store {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Send,
    {
        let state = self.0.state.lock();
        Ok(state.contents.items(range).map(|(index, item)| item.at(index)).collect())
    }

    /// The entries of one append: the first whatever its size, and more while they fit.
    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let state = self.0.state.lock();
        let mut bytes = 0;
        let fitting = state.contents.items(start..end).take_while(|(index, item)| {
            bytes += item.size();
            *index == start || bytes <= BATCH_BYTES
        });
        Ok(fitting.map(|(index, item)| item.at(index)).collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<RaftVote>> {
        Ok(self.0.state.lock().contents.vote.map(Into::into))
    }
}

impl RaftLogStorage<Types> for Store {
    type LogReader = Self;

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let contents = &self.0.state.lock().contents;
        Ok(LogState {
            last_purged_log_id: contents.purged.map(Into::into),
            last_log_id: contents.last().map(Into::into),
        })
    }

    /// Returns before the sync; [`Store::vote_synced`] makes up for it.
    async fn save_vote(&mut self, vote: &RaftVote) -> io::Result<()> {
        let vote = Vote::from(*vote);
        self.change(|state| {
            // That the candidate has since won is no promise to anyone, and may be forgotten.
            let is_new = state.contents.vote.map(Vote::ballot) != Some(vote.ballot());
            state.queue(Record::Vote(vote));
            if is_new {
                state.voted = state.queued;
            }
        });
        Ok(())
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.0.state.lock().committed = committed.map(Into::into);
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.0.state.lock().committed.map(Into::into))
    }

    async fn append<I>(&mut self, entries: I, synced: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        self.change(|state| {
            for entry in entries {
                state.queue(Record::Entry(entry.log_id.index, entry.into()));
            }
            state.batch.waiting.push(synced);
        });
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.change(|state| state.queue(Record::Truncate(last.next_index())));
        Ok(())
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.change(|state| {
            state.queue(Record::Purge(last.into()));
            state.batch.has_purge = true;
        });
        Ok(())
    }
}
