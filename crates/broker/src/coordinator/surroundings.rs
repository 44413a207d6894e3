//! What a group coordinator is told of the metadata and the settings.

use std::sync::Arc;

use carril_groups::{
    Config, ConsumerConfig, Limits, Metadata, Migration, ServerAssignor, Sight, Timings, Viewer,
};
use carril_metadata::OFFSETS_TOPIC;
use carril_metadata::access::Operation;
use carril_metadata::settings::{GroupSettings, MigrationPolicy, Settings};
use carril_security::{Caller, Principal, Resource};
use carril_wire::TopicId;

use crate::{Broker, View};

pub(super) struct Surroundings {
    pub broker: Arc<Broker>,
    pub view: Arc<View>,
}

impl Metadata for Surroundings {
    fn find(&self, name: &str) -> Option<(TopicId, i32)> {
        self.view.image.topic_named(name).map(|topic| (topic.id, topic.partitions.len() as i32))
    }

    fn name_of(&self, topic: TopicId) -> Option<&str> {
        self.view.image.topic(topic).map(|topic| &*topic.name)
    }

    fn topic_names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.view.image.topics().map(|topic| &*topic.name))
    }

    fn timings(&self, group_id: &str) -> Timings {
        let image = &self.view.image;
        let GroupSettings { session_timeout, heartbeat_interval, .. } =
            GroupSettings::resolve(&self.broker.startup, image, image.group_overrides(group_id));
        // The two are set in different places, and members must not time out for obeying.
        if heartbeat_interval >= session_timeout {
            return Timings { session_timeout, heartbeat_interval: session_timeout / 3 };
        }
        Timings { session_timeout, heartbeat_interval }
    }

    fn sight(&self, Viewer { user, host }: &Viewer) -> Sight<'_> {
        let Ok(host) = host.trim_start_matches('/').parse() else { return Box::new(|_| false) };
        let (caller, authorizer) =
            (Caller::new(Principal::user(user), host), &self.view.authorizer);
        Box::new(move |topic| {
            authorizer.allows(&caller, Operation::Describe, Resource::Topic(topic))
        })
    }
}

pub(super) fn config(view: &View) -> Config {
    let settings = &view.settings;
    let groups = view.share_of(OFFSETS_TOPIC, settings.max_groups);
    Config {
        min_session_timeout: settings.group_min_session_timeout,
        max_session_timeout: settings.group_max_session_timeout,
        max_group_size: settings.group_max_size,
        initial_rebalance_delay: settings.group_initial_rebalance_delay,
        offsets_retention: settings.offsets_retention,
        retention_check_interval: settings.offsets_retention_check_interval,
        max_offset_metadata_bytes: settings.offset_metadata_max_bytes,
        consumer: consumer_config(settings),
        limits: Limits { groups, ..Limits::default() },
    }
}

fn consumer_config(settings: &Settings) -> ConsumerConfig {
    use MigrationPolicy::{Bidirectional, Downgrade, Upgrade};
    let (names, policy) =
        (&settings.group_consumer_assignors, settings.group_consumer_migration_policy);
    ConsumerConfig {
        max_size: settings.group_consumer_max_size,
        assignors: names.iter().filter_map(|name| ServerAssignor::named(name)).collect(),
        migration: Migration {
            upgrades: matches!(policy, Bidirectional | Upgrade),
            downgrades: matches!(policy, Bidirectional | Downgrade),
        },
    }
}
