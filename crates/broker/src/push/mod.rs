//! Carries records from leaders to followers.
//!
//! A node has one [`Link`] for each follower and lane, which gathers all partitions that have
//! something to send into one message, and has one message in flight. The busier a node is, the
//! more each message carries; a partition with nothing to send is not looked at.

mod follow;
mod link;
mod message;
mod throttle;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use carril_replication::{Lane, Urgency};
use carril_wire::NodeId;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::latest::Latest;
use crate::peer::Peers;
use crate::tasks::Tasks;
use crate::{Replica, View};
pub(crate) use message::{Item, Verdict};
use throttle::Throttle;
pub(crate) use throttle::{Room, Throttles};

/// This node's links, each started when it is first needed.
pub(crate) struct Links {
    peers: Arc<Peers>,
    tasks: Arc<Tasks>,
    views: Arc<Latest<View>>,
    running: Mutex<BTreeMap<(NodeId, Lane), Arc<Link>>>,
    sending: Arc<Throttle>,
    receiving: Throttle,
    /// For the balancer's moves, apart from the two that operators set.
    balancing: Arc<Throttle>,
}

/// The replicas that have something for one follower, on one lane.
pub(crate) struct Link {
    node: NodeId,
    lane: Lane,
    queue: Mutex<Queue>,
    wake: Notify,
}

#[derive(Default)]
struct Queue {
    now: VecDeque<Arc<Replica>>,
    soon: VecDeque<Arc<Replica>>,
}

impl Links {
    pub fn new(peers: Arc<Peers>, tasks: Arc<Tasks>, views: Arc<Latest<View>>) -> Self {
        let (running, sending, receiving, balancing) = Default::default();
        Self { peers, tasks, views, running, sending, receiving, balancing }
    }

    pub fn to(&self, node: NodeId, lane: Lane) -> Arc<Link> {
        let start = || {
            let link = Arc::new(Link { node, lane, queue: Mutex::default(), wake: Notify::new() });
            self.tasks.on_lane(lane, node, link::Sender::new(link.clone(), self).run());
            link
        };
        self.running.lock().entry((node, lane)).or_insert_with(start).clone()
    }

    /// Lets go of the queued replicas, which refer back to their links.
    pub fn clear(&self) {
        let links = std::mem::take(&mut *self.running.lock());
        links.values().for_each(|link| *link.queue.lock() = Queue::default());
    }
}

impl Link {
    pub fn leads_to(&self, node: NodeId, lane: Lane) -> bool {
        (self.node, self.lane) == (node, lane)
    }

    pub fn enqueue(&self, replica: Arc<Replica>, urgency: Urgency) {
        let mut queue = self.queue.lock();
        let waiting = if urgency == Urgency::Now { &mut queue.now } else { &mut queue.soon };
        waiting.push_back(replica);
        if waiting.len() == 1 {
            self.wake.notify_one();
        }
    }

    fn urgency(&self) -> Option<Urgency> {
        let queue = self.queue.lock();
        let now = (!queue.now.is_empty()).then_some(Urgency::Now);
        now.or((!queue.soon.is_empty()).then_some(Urgency::Soon))
    }

    fn pop(&self) -> Option<Arc<Replica>> {
        let mut queue = self.queue.lock();
        queue.now.pop_front().or_else(|| queue.soon.pop_front())
    }
}
