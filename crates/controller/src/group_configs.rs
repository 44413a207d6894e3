//! What a consumer group's settings must satisfy beyond their forms.

use std::ops::RangeInclusive;
use std::time::Duration;

use carril_metadata::Overrides;
use carril_metadata::settings::GroupSettings;
use carril_wire::{ErrorCode, MAX_GROUP_ID_BYTES, Refusal};

use crate::Draft;

/// Every node holds them all, and as in Kafka they outlive their groups.
const MAX_CONFIGURED_GROUPS: usize = 10_000;
const SESSION: &str = "consumer.session.timeout.ms";
const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";

impl Draft<'_> {
    pub(crate) fn check_group_overrides(&self, id: &str, new: &Overrides) -> Result<(), Refusal> {
        if id.len() > MAX_GROUP_ID_BYTES {
            let message = format!("A group id has at most {MAX_GROUP_ID_BYTES} bytes.");
            return Err(Refusal::new(ErrorCode::InvalidGroupId, message));
        }
        let is_added = !new.is_empty() && self.image.group_overrides(id).is_empty();
        if is_added && self.image.configured_groups().len() >= MAX_CONFIGURED_GROUPS {
            let message = format!(
                "At most {MAX_CONFIGURED_GROUPS} groups can have settings of their own: delete \
                 those of retired groups, or change the default on the nodes."
            );
            return Err(Refusal::new(ErrorCode::PolicyViolation, message));
        }
        self.check_timings(new)
    }

    fn check_timings(&self, new: &Overrides) -> Result<(), Refusal> {
        let (node, group) =
            (self.settings(), GroupSettings::resolve(self.startup, &self.image, new));
        let within = |name, value, allowed: RangeInclusive<Duration>| {
            if !new.contains_key(name) || allowed.contains(&value) {
                return Ok(());
            }
            let (min, max) = (allowed.start().as_millis(), allowed.end().as_millis());
            let message = format!("{name} must be from {min} to {max}, the nodes' bounds for it.");
            Err(Refusal::new(ErrorCode::InvalidConfig, message))
        };
        let sessions =
            node.group_consumer_min_session_timeout..=node.group_consumer_max_session_timeout;
        let heartbeats =
            node.group_consumer_min_heartbeat_interval..=node.group_consumer_max_heartbeat_interval;
        within(SESSION, group.session_timeout, sessions)?;
        within(HEARTBEAT, group.heartbeat_interval, heartbeats)?;
        let is_given = new.contains_key(SESSION) || new.contains_key(HEARTBEAT);
        if is_given && group.heartbeat_interval >= group.session_timeout {
            let message = format!("{HEARTBEAT} must be less than {SESSION}.");
            return Err(Refusal::new(ErrorCode::InvalidConfig, message));
        }
        Ok(())
    }
}
