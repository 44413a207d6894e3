//! Gathers the pages of a long answer into one.

use carril_http::groups::{Group, Groups};
use carril_http::topics::{Topic, Topics};
use hyper::Request;
use serde::de::DeserializeOwned;

use super::{Client, RemoteError};

/// The most that a node gives at once.
const LIMIT: usize = 10_000;

pub(super) trait Paged: DeserializeOwned {
    /// The rows that it has, and those of all pages.
    fn counts(&self) -> (usize, usize);
    fn append(&mut self, next: Self);
}

/// `request` is given `skip` and `limit`.
pub(super) fn all<T: Paged>(
    node: &Client,
    request: impl Fn(Option<usize>, Option<usize>) -> Request<String>,
) -> Result<T, RemoteError> {
    let mut whole: T = node.call(request(None, Some(LIMIT)))?;
    let (_, total) = whole.counts();
    for skip in (LIMIT..total).step_by(LIMIT) {
        let page: T = node.call(request(Some(skip), Some(LIMIT)))?;
        if page.counts().0 == 0 {
            break;
        }
        whole.append(page);
    }
    Ok(whole)
}

impl Paged for Topics {
    fn counts(&self) -> (usize, usize) {
        (self.topics.len(), self.total)
    }

    fn append(&mut self, next: Self) {
        self.topics.extend(next.topics);
        unite(&mut self.silent_nodes, next.silent_nodes);
    }
}

impl Paged for Topic {
    fn counts(&self) -> (usize, usize) {
        (self.partitions.len(), self.summary.partitions.total)
    }

    fn append(&mut self, next: Self) {
        self.partitions.extend(next.partitions);
        unite(&mut self.silent_nodes, next.silent_nodes);
    }
}

impl Paged for Groups {
    fn counts(&self) -> (usize, usize) {
        (self.groups.len(), self.total)
    }

    fn append(&mut self, next: Self) {
        self.groups.extend(next.groups);
        unite(&mut self.silent_nodes, next.silent_nodes);
    }
}

impl Paged for Group {
    fn counts(&self) -> (usize, usize) {
        (self.partitions.len(), self.total_partitions)
    }

    fn append(&mut self, next: Self) {
        self.partitions.extend(next.partitions);
    }
}

fn unite(nodes: &mut Vec<i32>, more: Vec<i32>) {
    nodes.extend(more);
    nodes.sort_unstable();
    nodes.dedup();
}
