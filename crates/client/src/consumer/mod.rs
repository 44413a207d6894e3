//! Reads one topic, alone or as a member of a group.
//!
//! The caller goes round [`Consumer::poll`], [`Consumer::read_batch`] and [`Consumer::mark_done`].
//! A group is told only of what has been marked, so each record is handled at least once.

mod fetched;
mod fetcher;
mod offsets;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};
use std::time::Duration;

use carril_wire::batch::Record;
use carril_wire::{Offset, Timestamp};
use tokio::time::sleep;

use self::fetcher::Fetcher;
use crate::group::Member;
use crate::retry::Retry;
use crate::{Client, Error};

/// The longest that [`Consumer::poll`] waits for records.
const POLL_WAIT: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Reading {
    pub share: Share,
    /// In a group, for the partitions that have no committed offset.
    pub start: Start,
    pub until: Until,
    pub isolation: Isolation,
    /// How much of a partition is fetched at a time.
    pub fetch_bytes: i32,
}

/// Which partitions to read.
#[derive(Clone, Debug)]
pub enum Share {
    All,
    Only(BTreeSet<i32>),
    Group(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    At(Offset),
    Since(Timestamp),
    /// So many offsets before the end.
    Last(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Where each partition ended when its reading began.
    End,
    Stopped,
}

/// The numbers are the protocol's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    Uncommitted = 0,
    Committed = 1,
}

/// Offsets that were deleted before they could be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub partition: i32,
    pub offsets: Range<i64>,
}

pub struct Consumer {
    fetcher: Fetcher,
    reading: Reading,
    member: Option<Member>,
    /// Partitions from this one on are newer than the consumer, and are read from their start.
    first_count: i32,
    done: BTreeMap<i32, Offset>,
    retry: Retry,
}

impl Consumer {
    pub async fn open(client: &Client, topic: &str, reading: Reading) -> Result<Self, Error> {
        let layout = client.find(topic).await?;
        let member = match &reading.share {
            Share::Group(group) => Some(Member::new(client, group, &layout.topic)),
            Share::Only(only) => {
                only.iter().try_fold(None, |_, it| layout.check(*it).map(|_| None))?
            }
            Share::All => None,
        };
        let (first_count, fetcher) = (layout.count(), Fetcher::new(client, layout, &reading));
        let (done, retry) = (BTreeMap::new(), client.retry());
        Ok(Self { fetcher, reading, member, first_count, done, retry })
    }

    /// Does the group's duties, and waits briefly for records if none are at hand. It breaks once
    /// there is nothing more to read. All that was read must have been marked.
    pub async fn poll(&mut self) -> Result<ControlFlow<()>, Error> {
        loop {
            match self.try_poll().await {
                Ok(flow) => return Ok(flow),
                Err(error) => {
                    self.fetcher.layout.distrust();
                    self.retry.after(error).await?;
                }
            }
        }
    }

    /// Shows `visit` the records of one batch with their partition, until it breaks after one.
    /// Returns whether a batch was at hand.
    pub fn read_batch(
        &mut self,
        visit: impl FnMut(i32, Record<'_>) -> ControlFlow<()>,
    ) -> Result<bool, Error> {
        self.fetcher.read_batch(visit)
    }

    /// All that has been read is dealt with.
    pub fn mark_done(&mut self) {
        if self.member.is_some() {
            self.done = self.fetcher.positions().collect();
        }
    }

    /// Keeps its place in the group for as long as the caller is busy with something else.
    pub async fn stay(&mut self) -> std::convert::Infallible {
        loop {
            sleep(POLL_WAIT).await;
            if let Some(member) = &mut self.member {
                // If it lasts, the next poll meets it too.
                _ = member.attend(&self.done).await;
            }
        }
    }

    pub fn take_gaps(&mut self) -> Vec<Gap> {
        std::mem::take(&mut self.fetcher.gaps)
    }

    /// Commits what is marked, and leaves the group.
    pub async fn close(mut self) -> Result<(), Error> {
        let Some(mut member) = self.member else { return Ok(()) };
        self.retry.reset();
        let outcome = loop {
            let Err(error) = member.commit(&self.done).await else { break Ok(()) };
            if let Err(error) = self.retry.after(error).await {
                break Err(error);
            }
        };
        member.leave().await;
        outcome
    }

    async fn try_poll(&mut self) -> Result<ControlFlow<()>, Error> {
        self.fetcher.refresh().await?;
        let wanted = self.share().await?;
        self.begin(&wanted).await?;
        let is_settled = self.member.as_ref().is_none_or(Member::is_settled);
        if self.reading.until == Until::End && is_settled && self.fetcher.is_at_end() {
            return Ok(ControlFlow::Break(()));
        }
        if self.fetcher.fill(POLL_WAIT).await? {
            self.retry.reset();
        }
        Ok(ControlFlow::Continue(()))
    }

    /// The partitions that are ours now.
    async fn share(&mut self) -> Result<BTreeSet<i32>, Error> {
        let count = self.fetcher.layout.count();
        let Some(member) = &mut self.member else {
            return Ok(match &self.reading.share {
                Share::Only(partitions) => partitions.clone(),
                _ => (0..count).collect(),
            });
        };
        member.notice_partitions(count);
        member.attend(&self.done).await?;
        while member.must_rejoin() {
            let kept = member.rejoin(&self.done).await?;
            self.fetcher.retain(&kept);
            self.done.retain(|partition, _| kept.contains(partition));
        }
        Ok(member.owned().clone())
    }

    /// Finds the first offset of each partition that is new to us.
    async fn begin(&mut self, wanted: &BTreeSet<i32>) -> Result<(), Error> {
        let new = Vec::from_iter(wanted.iter().copied().filter(|it| !self.fetcher.reads(*it)));
        if new.is_empty() {
            return Ok(());
        }
        let committed = match &mut self.member {
            Some(member) => member.committed(&new).await?,
            None => BTreeMap::new(),
        };
        let start = |partition| match committed.get(&partition) {
            Some(offset) => offsets::Origin::Committed(*offset),
            None if partition >= self.first_count => offsets::Origin::Given(Start::Earliest),
            None => offsets::Origin::Given(self.reading.start),
        };
        let origins = new.into_iter().map(|partition| (partition, start(partition))).collect();
        for (partition, span) in self.fetcher.lookup().spans(origins).await? {
            let end = (self.reading.until == Until::End).then_some(span.end);
            self.fetcher.add(partition, span.start, end);
        }
        self.mark_done();
        Ok(())
    }
}
