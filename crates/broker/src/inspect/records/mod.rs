//! Reads a page of a topic's records from the partitions' leaders, as `read_committed` would.

mod merge;
mod scan;

use std::sync::Arc;
use std::time::Duration;

use carril_wire::{Offset, PartitionId, Timestamp, TopicId};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::Gathered;
use crate::Broker;
use crate::asking::{by_leader, pooled};
use merge::trim;
use scan::Scan;

const PATIENCE: Duration = Duration::from_secs(8);
/// What one page holds of records at most, beyond its first.
const PAGE_BYTES: usize = 2 << 20;
/// How much a node inflates and walks for one page, and at least for each partition.
const SCAN_BYTES: usize = 64 << 20;
const MIN_SCAN_BYTES: usize = 256 << 10;
/// A tail asks again this often. Parked on the leaders, it would hold the place of a transaction's
/// question for long after its client has gone.
const TAIL_INTERVAL: Duration = Duration::from_millis(200);
const MAX_TAILS: usize = 64;
const MAX_PAGES: usize = 4;

pub(crate) struct Browsing {
    tails: Semaphore,
    /// Of the pages that this node asks for.
    pages: Semaphore,
    /// Inflating takes one of the disk's threads, and never more.
    inflating: Semaphore,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Browse {
    pub topic: TopicId,
    pub starts: Vec<(i32, Start)>,
    pub scope: Scope,
}

/// A place between two records. One outside the log stands for its nearer end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    Earliest,
    Latest,
    /// Just before this offset.
    Offset(Offset),
    /// Just before the first record at or after this time.
    Time(Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scope {
    pub direction: Direction,
    /// In all partitions together.
    pub records: usize,
    /// Of each key and each value, and of a record's headers together.
    pub field_bytes: usize,
}

/// All that a consumer would get of one partition between `from` and `reached`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    pub index: i32,
    /// The log's start and its last stable offset.
    pub bounds: (Offset, Offset),
    pub from: Offset,
    pub reached: Offset,
    /// In the order of reading.
    pub records: Vec<Shown>,
    /// Why it got no further, if that was a failure.
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shown {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub key: Option<Clipped>,
    pub value: Option<Clipped>,
    pub headers: Vec<(Clipped, Option<Clipped>)>,
    pub unlisted_headers: usize,
}

/// The first bytes of a field, and its whole size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clipped {
    pub bytes: bytes::Bytes,
    pub size: usize,
}

impl Broker {
    /// A page for each partition whose leader answers. Reading forward, it waits for a record for
    /// up to `wait`, unless too many others do.
    pub async fn browse(
        self: &Arc<Self>,
        topic: TopicId,
        mut starts: Vec<(i32, Start)>,
        scope: Scope,
        wait: Duration,
    ) -> Gathered<Vec<Page>> {
        let (deadline, tail) = (Instant::now() + wait, self.browsing.tails.try_acquire());
        let mut origins = std::collections::BTreeMap::new();
        loop {
            let mut pages = self.gather_pages(topic, &starts, scope).await;
            for page in &mut pages.found {
                page.from = *origins.entry(page.index).or_insert(page.from);
            }
            let is_blank = |page: &Page| page.records.is_empty() && page.trouble.is_none();
            let waits = scope.direction == Direction::Forward && Instant::now() < deadline;
            if !waits || !pages.found.iter().all(is_blank) {
                return pages;
            }
            sleep(TAIL_INTERVAL).await;
            if tail.is_err() {
                return pages;
            }
            for (index, start) in &mut starts {
                if let Ok(place) = pages.found.binary_search_by_key(index, |page| page.index) {
                    *start = Start::Offset(pages.found[place].reached);
                }
            }
        }
    }

    async fn gather_pages(
        self: &Arc<Self>,
        topic: TopicId,
        starts: &[(i32, Start)],
        scope: Scope,
    ) -> Gathered<Vec<Page>> {
        let _turn = self.browsing.pages.acquire().await;
        let id = |&(index, _): &(i32, Start)| PartitionId { topic, index };
        let leaders = by_leader(&self.view().image, starts.iter().copied(), id).into_iter();
        let questions = leaders.map(|(node, starts)| (node, Browse { topic, starts, scope }));
        let (mut found, silent) = pooled(self.ask_these(questions.collect(), PATIENCE).await);
        found.sort_by_key(|page| page.index);
        trim(&mut found, scope);
        Gathered { found, silent }
    }

    /// Partitions that the node does not lead are left out.
    pub(crate) async fn own_pages(&self, Browse { topic, starts, scope }: Browse) -> Vec<Page> {
        let (view, mut pages) = (self.view(), Vec::new());
        let allowance = (SCAN_BYTES / starts.len().max(1)).max(MIN_SCAN_BYTES);
        for (index, start) in starts {
            let Ok(replica) = view.replica(PartitionId { topic, index }) else { continue };
            let scan = Scan { broker: self, replica, scope, allowance };
            let Some(page) = scan.page(start).await else { continue };
            let adds_records = !page.records.is_empty();
            pages.push(page);
            if adds_records {
                trim(&mut pages, scope);
            }
            tokio::task::consume_budget().await;
        }
        pages
    }
}

impl Default for Browsing {
    fn default() -> Self {
        let [tails, pages, inflating] = [MAX_TAILS, MAX_PAGES, 1].map(Semaphore::new);
        Self { tails, pages, inflating }
    }
}

impl Shown {
    /// What it counts for against [`PAGE_BYTES`].
    fn bytes(&self) -> usize {
        const OVERHEAD: usize = 64;
        let headers = self.headers.iter().flat_map(|(name, value)| [Some(name), value.as_ref()]);
        let fields = [self.key.as_ref(), self.value.as_ref()].into_iter().chain(headers);
        fields.map(|field| OVERHEAD + field.map_or(0, |field| field.bytes.len())).sum()
    }
}
