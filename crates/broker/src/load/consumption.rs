//! Follows how fast the groups that this node coordinates move their committed offsets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_disk::blocking;
use carril_groups::{ByPartition, GroupStats, Stats};
use carril_load::Pace;
use carril_wire::Timestamp;
use tokio::time::sleep;

use crate::Broker;

/// The rest after each look at the offsets. It grows with their number, so that looking never
/// takes more than about a hundredth of a core.
const REST: Duration = Duration::from_millis(250);
const REST_PER_OFFSET: Duration = Duration::from_micros(50);

/// One entry for each committed offset, so the coordinators' limits bound it.
#[derive(Default)]
pub(super) struct Paces(BTreeMap<String, ByPartition<Pace>>);

/// The groups' consumption at one moment.
pub struct Consumption {
    paces: Arc<Paces>,
    now: Timestamp,
}

impl Consumption {
    /// Records a second.
    pub fn rate(&self, group: &str, topic: &str, index: i32) -> f32 {
        self.paces.get(group, topic, index).map_or(0.0, |pace| pace.rate(self.now))
    }
}

impl Paces {
    fn get(&self, group: &str, topic: &str, index: i32) -> Option<&Pace> {
        self.0.get(group)?.get(topic)?.get(&index)
    }

    fn of_group(&self, group: GroupStats, now: Timestamp) -> (String, ByPartition<Pace>) {
        let topics = group.offsets.into_iter().map(|(topic, offsets)| {
            let paces = offsets.into_iter().map(|(index, offset)| {
                let known = self.get(&group.group_id, &topic, index).copied();
                let mut pace = known.unwrap_or(Pace::new(offset, now));
                pace.note(offset, now);
                (index, pace)
            });
            let paces = paces.collect();
            (topic, paces)
        });
        let topics = topics.collect();
        (group.group_id, topics)
    }

    fn offsets(&self) -> usize {
        self.0.values().flat_map(BTreeMap::values).map(BTreeMap::len).sum()
    }
}

impl Broker {
    pub fn consumption(&self) -> Consumption {
        let paces = self.services.meters.paces.load_full();
        Consumption { paces, now: self.services.clock.steady() }
    }

    /// Looks at the offsets after a coordinator has written, and at no other time.
    pub(super) async fn follow_commits(&self) {
        let meters = &self.services.meters;
        loop {
            meters.coordinator_wrote.notified().await;
            let (earlier, now) = (meters.paces.load_full(), self.services.clock.steady());
            let groups = self.each_coordinator(Stats).await.into_iter().flatten().flatten();
            // The offsets may be many, and this thread sends heartbeats.
            let follow = move || Paces(groups.map(|group| earlier.of_group(group, now)).collect());
            let paces = blocking(self.disk(), follow).await;
            let rest = REST + REST_PER_OFFSET.mul_f64(paces.offsets() as f64);
            meters.paces.store(Arc::new(paces));
            sleep(rest).await;
        }
    }
}
