//! Runs a coordinator for each partition of an internal topic that this node leads.
//!
//! Groups and transactions have a [`Core`] each, and share all else.

mod calls;
mod driver;
mod groups;
mod journal;
mod pool;
mod surroundings;

use std::sync::Arc;
use std::time::Duration;

use carril_controller::{CreateTopic, internal_topic};
use carril_groups::partition_for;
use carril_wire::{ErrorCode, NodeId, PartitionId, Refusal};

use crate::{Broker, View};
pub(crate) use driver::Core;
pub(crate) use journal::{Journal, Stored};
pub(crate) use pool::Pool;

const CREATE_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) type Coordinators = Pool<groups::Groups>;

impl Broker {
    /// Starts and ends drivers so that they match the leaderships in `view`.
    pub(crate) fn place_coordinators(self: &Arc<Self>, view: &View) {
        self.coordinators.place(self, view);
        self.transactions.coordinators.place(self, view);
    }

    /// The node that coordinates `key` in an internal topic.
    pub(crate) async fn locate(
        self: &Arc<Self>,
        topic: &str,
        key: &str,
    ) -> Result<NodeId, Refusal> {
        let home = self.provide_home(topic, key).await?;
        let leader = self.view().image.partition(home).and_then(|partition| partition.leader);
        leader.ok_or_else(|| unavailable(format!("{topic}-{} has no leader", home.index)))
    }

    /// The partition that holds `key`. The topic is created on first use.
    pub(crate) async fn provide_home(
        self: &Arc<Self>,
        topic: &str,
        key: &str,
    ) -> Result<PartitionId, Refusal> {
        if !self.view().is_current {
            return Err(unavailable("this node has not joined its cluster yet".to_owned()));
        }
        if self.view().image.topic_named(topic).is_none() {
            match self.admin(CreateTopic::named(topic), CREATE_PATIENCE).await {
                Err(refusal) if refusal.code != ErrorCode::TopicAlreadyExists => {
                    return Err(unavailable(refusal.to_string()));
                }
                _ => self.reach(self.image().version()).await,
            }
        }
        let view = self.view();
        view.home_of(topic, key).ok_or_else(|| match view.image.topic_named(topic) {
            Some(_) => name_taken(topic),
            None => unavailable(format!("{topic} is being created")),
        })
    }
}

impl View {
    /// The partition of an internal topic that holds a group or a transactional id.
    pub(crate) fn home_of(&self, topic: &str, key: &str) -> Option<PartitionId> {
        let topic = internal_topic(&self.image, topic)?;
        Some(PartitionId {
            topic: topic.id,
            index: partition_for(key, topic.partitions.len() as i32),
        })
    }

    /// What each of an internal topic's coordinators may have of a bound for the whole cluster.
    pub(crate) fn share_of(&self, topic: &str, bound: usize) -> usize {
        bound.div_ceil(self.image.topic_named(topic).map_or(1, |topic| topic.partitions.len()))
    }
}

/// With any other code, some clients would go on trying until they time out.
fn name_taken(topic: &str) -> Refusal {
    let cause = format!("{topic} was created as an ordinary topic: delete it to use transactions");
    Refusal::new(ErrorCode::TransactionalIdAuthorizationFailed, cause)
}

fn unavailable(cause: String) -> Refusal {
    Refusal::new(ErrorCode::CoordinatorNotAvailable, cause)
}
