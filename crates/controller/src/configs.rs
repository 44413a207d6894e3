//! Changes settings at run time, along with the partitions that they bear on.

use std::sync::Arc;

use carril_metadata::settings::{ResourceKind, TopicSettings, apply_edits, check_overrides};
use carril_metadata::{Overrides, Record, Resource, Topic};
use carril_wire::{ErrorCode, Refusal};

use crate::policy::TopicPolicy;
use crate::{AlterConfig, ConfigChange, ConfigResource, Draft, internal_topic, lookup};

pub(crate) const CLEANUP_POLICY: &str = "cleanup.policy";
pub(crate) const COMPACT: &str = "compact";

impl Draft<'_> {
    pub(crate) fn alter_config(&mut self, call: AlterConfig) -> Result<(), Refusal> {
        let image = &self.image;
        let resource = match &call.resource {
            ConfigResource::Cluster => Resource::Cluster,
            ConfigResource::Node(id) => Resource::Node(lookup::node(image, *id)?.id),
            ConfigResource::Topic(name) => Resource::Topic(lookup::topic_named(image, name)?.id),
            ConfigResource::Group(id) => {
                let current = image.group_overrides(id);
                let overrides = changed(ResourceKind::Group, current, call.change)?;
                self.check_group_overrides(id, &overrides)?;
                if !call.validate_only && overrides != *current {
                    self.record(Record::GroupOverrides(id.clone(), overrides));
                }
                return Ok(());
            }
        };
        let current = self.image.overrides(resource);
        let mut overrides = changed(resource.into(), current, call.change)?;
        if self.topic_of(resource).is_some_and(|it| internal_topic(image, &it.name).is_some()) {
            keep_compacted(&mut overrides)?;
        }
        // A topic that is at odds already, by the cluster's defaults, can still be changed.
        if self.topic_of(resource).is_some() && self.check_compaction_lags(current).is_ok() {
            self.check_compaction_lags(&overrides)?;
        }
        self.check_routes_allow(resource, &overrides)?;
        if !call.validate_only && overrides != *current {
            self.record_overrides(resource, overrides);
        }
        Ok(())
    }

    pub(crate) fn check_compaction_lags(&self, overrides: &Overrides) -> Result<(), Refusal> {
        let topic = TopicSettings::resolve(self.startup, &self.image, overrides);
        if topic.max_compaction_lag.is_some_and(|max| max < topic.min_compaction_lag) {
            let message = "max.compaction.lag.ms cannot be less than min.compaction.lag.ms.";
            return Err(Refusal::new(ErrorCode::InvalidConfig, message));
        }
        Ok(())
    }

    /// A lower minimum frees the watermark, which must end eligibility in the same change. Allowing
    /// unclean elections calls for some.
    fn record_overrides(&mut self, resource: Resource, overrides: Overrides) {
        let before = self.policy_of(resource);
        self.record(Record::Overrides(resource, overrides));
        let policy = self.policy_of(resource);
        match self.topic_of(resource).cloned() {
            _ if policy == before => {}
            Some(topic) => self.sweep_topic(&topic, policy, |_| ()),
            None => self.sweep(|_| ()),
        }
    }

    /// The policy of a topic, or else that which topics get by default.
    fn policy_of(&self, resource: Resource) -> TopicPolicy {
        let none = Overrides::new();
        self.topic_policy(self.topic_of(resource).map_or(&none, |topic| &topic.overrides))
    }

    fn topic_of(&self, resource: Resource) -> Option<&Arc<Topic>> {
        let Resource::Topic(id) = resource else { return None };
        self.image.topic(id)
    }
}

fn changed(
    kind: ResourceKind,
    current: &Overrides,
    change: ConfigChange,
) -> Result<Overrides, Refusal> {
    match change {
        ConfigChange::Replace(all) => check_overrides(kind, &all).map(|()| all),
        ConfigChange::Edit(edits) => apply_edits(kind, current, &edits),
    }
}

pub(crate) fn is_compact(policy: &str) -> bool {
    policy.trim().eq_ignore_ascii_case(COMPACT)
}

/// Retention would remove state that is still in use, such as a quiet group's offsets.
fn keep_compacted(overrides: &mut Overrides) -> Result<(), Refusal> {
    let policy = overrides.entry(CLEANUP_POLICY.into()).or_insert_with(|| COMPACT.into());
    if !is_compact(policy) {
        let message = "An internal topic's cleanup.policy must be compact, or it would lose state.";
        return Err(Refusal::new(ErrorCode::InvalidConfig, message));
    }
    Ok(())
}
