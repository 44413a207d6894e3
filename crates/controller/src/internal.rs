//! The shapes of the topics in which coordinators keep their state.

use std::sync::Arc;

use carril_metadata::settings::Settings;
use carril_metadata::{Image, Overrides, Record, TRANSACTIONS_TOPIC, Topic, is_internal};

use crate::Draft;
use crate::configs::{CLEANUP_POLICY, COMPACT, is_compact};

const SEGMENT_BYTES: std::ops::RangeInclusive<u64> = 1024..=i32::MAX as u64;

/// The topic of this name, if coordinators keep their state in it.
///
/// A release without transactions let anyone create `__transaction_state`. Such a topic stays its
/// user's: retention would take the state of open transactions from it.
pub fn internal_topic<'a>(image: &'a Image, name: &str) -> Option<&'a Arc<Topic>> {
    let topic = image.topic_named(name).filter(|_| is_internal(name))?;
    let is_compacted = topic.overrides.get(CLEANUP_POLICY).is_some_and(|it| is_compact(it));
    (name != TRANSACTIONS_TOPIC || (is_compacted && image.has_upgraded_logs())).then_some(topic)
}

/// What the settings ask of one internal topic.
pub(crate) struct Internal {
    pub partitions: usize,
    /// The replicas that it has once there are enough nodes.
    pub factor: usize,
    segment_bytes: u64,
    min_isr: Option<usize>,
}

impl Internal {
    pub fn named(name: &str, settings: &Settings) -> Self {
        if name == TRANSACTIONS_TOPIC {
            return Self {
                partitions: settings.transactions_topic_num_partitions,
                factor: settings.transactions_topic_replication_factor,
                segment_bytes: settings.transactions_topic_segment_bytes,
                min_isr: Some(settings.transactions_topic_min_isr),
            };
        }
        Self {
            partitions: settings.offsets_topic_num_partitions,
            factor: settings.offsets_topic_replication_factor,
            segment_bytes: settings.offsets_topic_segment_bytes,
            min_isr: None,
        }
    }

    pub fn overrides(&self) -> Overrides {
        let segment_bytes = self.segment_bytes.clamp(*SEGMENT_BYTES.start(), *SEGMENT_BYTES.end());
        let min_isr = self.min_isr.map(|count| ("min.insync.replicas", count.to_string()));
        let fixed =
            [(CLEANUP_POLICY, COMPACT.into()), ("segment.bytes", segment_bytes.to_string())];
        fixed.into_iter().chain(min_isr).map(|(name, value)| (name.into(), value)).collect()
    }
}

impl Draft<'_> {
    pub(crate) fn upgrade_logs(&mut self) {
        if !self.image.has_upgraded_logs() {
            self.record(Record::LogsUpgraded);
        }
    }
}
