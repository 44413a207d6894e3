//! Every group with its state and its lag.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_disk::blocking;
use carril_groups::{GroupStats, List, Listing, Stats};
use carril_load::Backlog;
use carril_metadata::Image;
use carril_wire::{Offset, PartitionId, TopicId};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::Lag;
use crate::inspect::{Gathered, PATIENCE};
use crate::{Broker, Consumption};

/// A count serves again for this long for each of its groups and offsets, so that counting takes
/// about a hundredth of a core at most, however often it is asked for.
const FRESH_PER_OFFSET: Duration = Duration::from_micros(100);
/// Counts that are cheaper than this are always made anew.
const MIN_FRESH: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CountGroups;

/// The groups that one node coordinates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census {
    pub groups: Vec<GroupFigures>,
    /// Whether each of its coordinators answered.
    pub is_complete: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupFigures {
    pub group_id: String,
    /// Kafka's names.
    pub state: String,
    pub group_type: String,
    pub members: usize,
    /// For each topic with committed offsets: the lag if its leaders answered, and the records
    /// consumed in a second.
    pub topics: Vec<(TopicId, Option<Lag>, f32)>,
}

pub(super) struct Counted {
    census: Arc<Census>,
    offsets: usize,
    fresh_until: Instant,
}

impl Broker {
    /// A node is silent also if only some of its coordinators answered.
    pub async fn group_figures(self: &Arc<Self>) -> Gathered<Vec<GroupFigures>> {
        let (mut found, mut silent) = (Vec::new(), Vec::new());
        for (node, census) in self.ask_each(CountGroups, PATIENCE * 2).await {
            let census = census.map(Arc::unwrap_or_clone).unwrap_or_default();
            silent.extend((!census.is_complete).then_some(node));
            found.extend(census.groups);
        }
        // A group that is changing nodes may be counted by both.
        found.sort_by(|a, b| a.group_id.cmp(&b.group_id));
        found.dedup_by(|a, b| a.group_id == b.group_id);
        Gathered { found, silent }
    }

    /// With the number of groups and offsets, which is what it cost.
    pub(crate) async fn own_census(self: &Arc<Self>) -> (Arc<Census>, usize) {
        let mut counted = self.group_watch.counted.lock().await;
        if let Some(it) = counted.as_ref().filter(|it| Instant::now() < it.fresh_until) {
            return (it.census.clone(), it.offsets);
        }
        let (census, offsets) = self.count_groups().await;
        let (census, fresh) = (Arc::new(census), FRESH_PER_OFFSET.mul_f64(offsets as f64));
        *counted = (census.is_complete && fresh >= MIN_FRESH).then(|| Counted {
            census: census.clone(),
            offsets,
            fresh_until: Instant::now() + fresh,
        });
        (census, offsets)
    }

    /// So that an operator sees the effect of a change at once.
    pub(super) async fn forget_census(&self) {
        *self.group_watch.counted.lock().await = None;
    }

    async fn count_groups(self: &Arc<Self>) -> (Census, usize) {
        let both = async {
            tokio::join!(biased; self.each_coordinator(List), self.each_coordinator(Stats))
        };
        let Ok((listings, stats)) = timeout(PATIENCE, both).await else {
            return Default::default();
        };
        let is_complete = listings.iter().all(Result::is_ok) && stats.iter().all(Result::is_ok);
        let stats: Vec<_> = stats.into_iter().flatten().flatten().collect();
        if stats.is_empty() {
            return (Census { groups: Vec::new(), is_complete }, 0);
        }
        // The offsets may be many, and this thread has clients or heartbeats to serve.
        let (image, consumption) = (self.view().image.clone(), self.consumption());
        let (positions, stats, image) = blocking(self.disk(), move || {
            (stats.iter().flat_map(|it| positions(it, &image)).collect::<Vec<_>>(), stats, image)
        })
        .await;
        let (backlogs, cost) = (self.backlogs(&positions).await, positions.len() + stats.len());
        let tally = move || {
            let listings = listings.into_iter().flatten().flatten();
            let listings = listings.map(|listing| (listing.group_id.clone(), listing)).collect();
            let mut tally = Tally { image, consumption, listings, backlogs: backlogs.into_iter() };
            stats.into_iter().filter_map(|stats| tally.group(stats)).collect()
        };
        (Census { groups: blocking(self.disk(), tally).await, is_complete }, cost)
    }
}

/// A client may commit a negative offset, which names no position.
fn placed(offsets: &BTreeMap<i32, Offset>) -> impl Iterator<Item = (i32, Offset)> {
    offsets.iter().map(|(index, offset)| (*index, *offset)).filter(|(_, offset)| offset.0 >= 0)
}

fn positions(group: &GroupStats, image: &Image) -> impl Iterator<Item = (PartitionId, Offset)> {
    let topics = group.offsets.iter();
    let topics = topics.filter_map(|(name, offsets)| Some((image.topic_named(name)?.id, offsets)));
    topics.flat_map(|(topic, offsets)| {
        placed(offsets).map(move |(index, offset)| (PartitionId { topic, index }, offset))
    })
}

struct Tally {
    image: Arc<Image>,
    consumption: Consumption,
    listings: BTreeMap<String, Listing>,
    /// One for each of the groups' [`positions`], in order.
    backlogs: std::vec::IntoIter<Option<Backlog>>,
}

impl Tally {
    fn group(&mut self, stats: GroupStats) -> Option<GroupFigures> {
        let GroupStats { group_id, state, members, offsets, .. } = stats;
        let topics =
            offsets.iter().filter_map(|(name, offsets)| self.topic(&group_id, name, offsets));
        let topics = topics.collect();
        let group_type = self.listings.get(&group_id)?.group_type.name().to_owned();
        Some(GroupFigures { group_id, state: state.name().to_owned(), group_type, members, topics })
    }

    fn topic(
        &mut self,
        group: &str,
        name: &str,
        offsets: &BTreeMap<i32, Offset>,
    ) -> Option<(TopicId, Option<Lag>, f32)> {
        let (id, mut lag, mut rate) = (self.image.topic_named(name)?.id, Some(Lag::default()), 0.0);
        for (index, offset) in placed(offsets) {
            let part = self.backlogs.next().flatten().map(|it| Lag::behind(offset, &it));
            lag = Lag::total([lag, part]);
            rate += self.consumption.rate(group, name, index);
        }
        Some((id, lag, rate))
    }
}
