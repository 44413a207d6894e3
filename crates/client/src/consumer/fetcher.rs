//! Keeps a fetch waiting at each leader, and a position in each partition.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::{ControlFlow, Range};
use std::time::Duration;

use carril_metadata::Address;
use carril_wire::batch::Record;
use carril_wire::{ErrorCode, Offset};
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tokio::time::{sleep, timeout};

use super::fetched::Fetched;
use super::offsets::Lookup;
use super::{Gap, Isolation, Reading};
use crate::client::{Layout, REQUEST_WAIT};
use crate::{Client, Error};

const REPLY_BYTES: i32 = 16 << 20;
const LONG_POLL_MS: i32 = 500;
const DEED: &str = "read the topic";

type Answer = (Address, FetchRequest, Result<FetchResponse, Error>);

pub(super) struct Fetcher {
    pub layout: Layout,
    pub gaps: Vec<Gap>,
    client: Client,
    isolation: Isolation,
    fetch_bytes: i32,
    cursors: BTreeMap<i32, Cursor>,
    under_way: FuturesUnordered<LocalBoxFuture<'static, Answer>>,
    /// The leaders that have a fetch under way.
    asked: BTreeSet<Address>,
    /// The partitions whose latest fetch has failed.
    troubled: BTreeSet<i32>,
    at_hand: VecDeque<(i32, Fetched)>,
}

struct Cursor {
    next: Offset,
    end: Option<Offset>,
}

impl Fetcher {
    pub fn new(client: &Client, layout: Layout, reading: &Reading) -> Self {
        let (gaps, cursors, under_way, asked, troubled, at_hand) = Default::default();
        let (client, Reading { isolation, fetch_bytes, .. }) = (client.clone(), reading.clone());
        Self {
            layout,
            gaps,
            client,
            isolation,
            fetch_bytes,
            cursors,
            under_way,
            asked,
            troubled,
            at_hand,
        }
    }

    pub async fn refresh(&mut self) -> Result<(), Error> {
        self.layout.refresh(&self.client).await
    }

    pub fn lookup(&self) -> Lookup<'_> {
        Lookup { client: &self.client, layout: &self.layout, isolation: self.isolation }
    }

    pub fn add(&mut self, partition: i32, next: Offset, end: Option<Offset>) {
        self.cursors.insert(partition, Cursor { next, end });
    }

    pub fn retain(&mut self, kept: &BTreeSet<i32>) {
        self.cursors.retain(|partition, _| kept.contains(partition));
        self.troubled.retain(|partition| kept.contains(partition));
        self.at_hand.retain(|(partition, _)| kept.contains(partition));
    }

    pub fn reads(&self, partition: i32) -> bool {
        self.cursors.contains_key(&partition)
    }

    pub fn positions(&self) -> impl Iterator<Item = (i32, Offset)> {
        self.cursors.iter().map(|(partition, cursor)| (*partition, cursor.next))
    }

    pub fn is_at_end(&self) -> bool {
        self.cursors.values().all(Cursor::is_at_end)
    }

    pub fn read_batch(
        &mut self,
        mut visit: impl FnMut(i32, Record<'_>) -> ControlFlow<()>,
    ) -> Result<bool, Error> {
        let Some(&mut (partition, ref mut fetched)) = self.at_hand.front_mut() else {
            return Ok(false);
        };
        let cursor = self.cursors.get_mut(&partition).expect("both are retained together");
        let end = cursor.end.unwrap_or(Offset(i64::MAX));
        let read = fetched.read_batch(&mut cursor.next, end, |record| visit(partition, record));
        read.map_err(|cause| Error::Unreadable { partition, offset: cursor.next, cause })?;
        if fetched.is_spent() || cursor.is_at_end() {
            self.at_hand.pop_front();
        }
        Ok(true)
    }

    /// Takes in at most one reply, and only when all earlier ones are read, which bounds memory.
    /// Returns whether things are going well: records are at hand, or no partition is failing.
    pub async fn fill(&mut self, wait: Duration) -> Result<bool, Error> {
        if !self.at_hand.is_empty() {
            return Ok(true);
        }
        let asking = self.ask();
        match timeout(wait, self.under_way.next()).await {
            Ok(Some((address, request, reply))) => {
                self.asked.remove(&address);
                self.take_in(&request, reply).await?;
            }
            Ok(None) => sleep(wait).await,
            Err(_) => {}
        }
        if self.at_hand.is_empty() { asking.map(|()| self.troubled.is_empty()) } else { Ok(true) }
    }

    /// Fails if a partition has no leader, but asks for the others all the same.
    fn ask(&mut self) -> Result<(), Error> {
        let (mut questions, mut outcome) = (BTreeMap::<Address, Vec<_>>::new(), Ok(()));
        for (&partition, cursor) in self.cursors.iter().filter(|(_, it)| !it.is_at_end()) {
            match self.layout.leader(partition) {
                Ok(leader) if self.asked.contains(&leader.address) => {}
                Ok(leader) => questions.entry(leader.address.clone()).or_default().push(
                    FetchPartition::default()
                        .with_partition(partition)
                        .with_current_leader_epoch(leader.epoch)
                        .with_fetch_offset(cursor.next.0)
                        .with_partition_max_bytes(self.fetch_bytes),
                ),
                Err(error) => outcome = Err(error),
            }
        }
        for (address, partitions) in questions {
            let (client, request) = (self.client.clone(), self.request(partitions));
            self.asked.insert(address.clone());
            self.under_way.push(Box::pin(async move {
                let reply = client.call(&address, &request, REQUEST_WAIT).await;
                (address, request, reply)
            }));
        }
        outcome
    }

    fn request(&self, mut partitions: Vec<FetchPartition>) -> FetchRequest {
        // A reply fills from the front, so each partition must get there now and then.
        let first = fastrand::usize(..partitions.len());
        partitions.rotate_left(first);
        let topic = FetchTopic::default().with_topic(self.layout.topic.clone());
        FetchRequest::default()
            .with_max_wait_ms(LONG_POLL_MS)
            .with_min_bytes(1)
            .with_max_bytes(REPLY_BYTES)
            .with_isolation_level(self.isolation as i8)
            .with_topics(vec![topic.with_partitions(partitions)])
    }

    /// An answer counts only if its partition still stands where it did when it was asked for.
    async fn take_in(
        &mut self,
        request: &FetchRequest,
        reply: Result<FetchResponse, Error>,
    ) -> Result<(), Error> {
        let asked = request.topics.iter().flat_map(|topic| &topic.partitions);
        let is_current = |it: &&FetchPartition| {
            self.cursors.get(&it.partition).is_some_and(|at| at.next.0 == it.fetch_offset)
        };
        let mut current: BTreeSet<_> = asked.filter(is_current).map(|it| it.partition).collect();
        self.troubled.extend(&current);
        let (reply, mut astray, mut errors) = (reply?, Vec::new(), Vec::new());
        Error::check(reply.error_code, DEED)?;
        for answer in reply.responses.into_iter().flat_map(|topic| topic.partitions) {
            let partition = answer.partition_index;
            match ErrorCode::try_from_code(answer.error_code) {
                _ if !current.remove(&partition) => {}
                None => {
                    self.troubled.remove(&partition);
                    self.at_hand.extend(Fetched::new(answer).map(|it| (partition, it)));
                }
                Some(ErrorCode::OffsetOutOfRange) => astray.push(partition),
                Some(code) => errors.push(Error::refused(code, DEED)),
            }
        }
        errors.extend(self.pass_gaps(&astray).await.err());
        errors.into_iter().min_by_key(Error::is_passing).map_or(Ok(()), Err)
    }

    /// Moves on past what retention has deleted. A position beyond the end is an error.
    async fn pass_gaps(&mut self, partitions: &[i32]) -> Result<(), Error> {
        let whole = Lookup { isolation: Isolation::Uncommitted, ..self.lookup() };
        for (partition, Range { start: first, end }) in whole.bounds(partitions).await? {
            let cursor = self.cursors.get_mut(&partition).expect("it was current");
            match cursor.next {
                Offset(next) if next < first => {
                    self.gaps.push(Gap { partition, offsets: next..first });
                    cursor.next = Offset(first);
                }
                offset if offset.0 > end => {
                    return Err(Error::NoOffset { partition, offset, range: first..=end });
                }
                // A new leader has caught up meanwhile.
                _ => return Err(Error::refused(ErrorCode::OffsetNotAvailable, DEED)),
            }
        }
        Ok(())
    }
}

impl Cursor {
    fn is_at_end(&self) -> bool {
        self.end.is_some_and(|end| self.next >= end)
    }
}
