//! What the settings mean for the controller's decisions.

use carril_metadata::settings::{Settings, TopicSettings};
use carril_metadata::{Image, Overrides};

use crate::Draft;

const USUAL_REPLICATION_FACTOR: usize = 3;

/// The settings that govern one topic's elections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TopicPolicy {
    pub min_isr: usize,
    pub allows_unclean_election: bool,
}

impl Draft<'_> {
    pub(crate) fn settings(&self) -> Settings {
        Settings::resolve(self.startup, &self.image)
    }

    pub(crate) fn topic_policy(&self, overrides: &Overrides) -> TopicPolicy {
        let settings = TopicSettings::resolve(self.startup, &self.image, overrides);
        TopicPolicy {
            min_isr: settings.min_insync_replicas,
            allows_unclean_election: settings.unclean_leader_election,
        }
    }
}

pub(crate) fn default_replication_factor(settings: &Settings, image: &Image) -> usize {
    let usual = || USUAL_REPLICATION_FACTOR.min(expected_nodes(settings, image));
    settings.default_replication_factor.unwrap_or_else(usual)
}

/// Voters count before they register, so a cluster that is still forming refuses a topic rather
/// than give it too few replicas.
pub(crate) fn expected_nodes(settings: &Settings, image: &Image) -> usize {
    image.nodes().count().max(settings.controller_quorum_voters.len()).max(1)
}
