//! Finds the hottest partitions and keys of the whole cluster.

use std::sync::Arc;

use carril_load::{Heat, Ranking};
use carril_metadata::is_internal;
use carril_metadata::settings::HotKeys;
use carril_wire::{NodeId, TopicId};
use serde::{Deserialize, Serialize};

use super::REPORT_PATIENCE;
use crate::asking::pooled;
use crate::{Broker, Replica};

/// The topics to look at. Peers exchange it in a positional encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HotTopics {
    /// All but the internal ones.
    Ordinary,
    Only(TopicId),
}

#[derive(Clone, Debug)]
pub struct HotSpots {
    pub ranking: Ranking,
    /// The nodes whose partitions are missing.
    pub silent: Vec<NodeId>,
}

impl Broker {
    /// At most `limit` partitions, and as many keys.
    pub async fn hot_spots(self: &Arc<Self>, topics: HotTopics, limit: usize) -> HotSpots {
        let (heats, silent) = pooled(self.ask_each(topics, REPORT_PATIENCE).await);
        // Another node may not have heard yet that the setting has changed.
        let mode = self.view().settings.hot_keys;
        let heats = heats.into_iter().map(|heat| disclosed(heat, mode));
        HotSpots { ranking: Ranking::of(heats, limit), silent }
    }

    pub(crate) async fn own_heats(&self, topics: HotTopics) -> Vec<Heat> {
        self.read_replicas(move |view, now| {
            let wanted = view.replicas().filter(|replica| topics.include(replica));
            let heats = wanted.filter_map(|replica| replica.heat(now));
            heats.map(|heat| disclosed(heat, view.settings.hot_keys)).collect()
        })
        .await
    }
}

impl HotTopics {
    fn include(self, replica: &Replica) -> bool {
        match self {
            Self::Ordinary => !is_internal(replica.topic()),
            Self::Only(topic) => replica.id().topic == topic,
        }
    }
}

fn disclosed(mut heat: Heat, mode: HotKeys) -> Heat {
    match mode {
        HotKeys::Show => {}
        HotKeys::Hash => heat.keys.iter_mut().for_each(|share| share.key = share.key.hashed()),
        HotKeys::Off => heat.keys.clear(),
    }
    heat
}
