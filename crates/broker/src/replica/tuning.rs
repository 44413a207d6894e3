//! A topic's settings, in the forms that its replicas use.

use std::time::Duration;

use carril_log::{CompactionPolicy, LogConfig};
use carril_metadata::Overrides;
use carril_metadata::settings::{Startup, TopicSettings};
use carril_wire::batch::{Keys, Rules, TimestampType, Timestamps};

use crate::View;

pub(crate) struct Tuning {
    pub topic: TopicSettings,
    pub log: LogConfig,
    pub rules: Rules,
    pub compaction: Option<CompactionPolicy>,
    /// How soon after a change the cleaner looks at the log, unless it is switched off.
    pub cleaner_pause: Option<Duration>,
    /// How soon after a change the log is synced and checked for retention.
    pub checkpoint_delay: Duration,
    pub retention_check: Duration,
    pub max_lag: Duration,
}

impl Tuning {
    pub fn resolve(startup: &Startup, view: &View, overrides: &Overrides) -> Self {
        let (node, topic) =
            (&view.settings, TopicSettings::resolve(startup, &view.image, overrides));
        let deletes = topic.cleanup_policy.delete;
        let log = LogConfig {
            segment_bytes: topic.segment_bytes,
            segment_ms: millis(Some(topic.segment)),
            index_interval_bytes: topic.index_interval_bytes,
            retention_ms: topic.retention.filter(|_| deletes).map(|span| millis(Some(span))),
            retention_bytes: topic.retention_bytes.filter(|_| deletes),
            producer_expiry_ms: millis(Some(node.producer_id_expiration)),
        };
        let retention_check = node.log_retention_check_interval;
        let checkpoint_delay = node.log_flush_offset_checkpoint_interval.min(retention_check);
        Self {
            log,
            rules: rules(&topic),
            compaction: topic.cleanup_policy.compact.then(|| compaction(&topic)),
            cleaner_pause: node.log_cleaner_enable.then_some(node.log_cleaner_backoff),
            checkpoint_delay: checkpoint_delay.min(topic.flush.unwrap_or(Duration::MAX)),
            retention_check,
            max_lag: node.replica_lag_time_max,
            topic,
        }
    }
}

fn compaction(topic: &TopicSettings) -> CompactionPolicy {
    CompactionPolicy {
        delete_retention_ms: millis(Some(topic.delete_retention)),
        min_lag_ms: millis(Some(topic.min_compaction_lag)),
        max_lag_ms: millis(topic.max_compaction_lag),
        min_dirty_ratio: topic.min_cleanable_dirty_ratio.0,
        max_tail_bytes: None,
    }
}

fn rules(topic: &TopicSettings) -> Rules {
    Rules {
        max_batch_bytes: topic.max_message_bytes,
        max_inflated_bytes: topic.max_decompressed_message_bytes,
        keys: if topic.cleanup_policy.compact { Keys::Required } else { Keys::Optional },
        timestamps: match topic.message_timestamp_type {
            TimestampType::LogAppend => Timestamps::LogAppend,
            TimestampType::Create => Timestamps::Create {
                before_max_ms: millis(topic.message_timestamp_before_max),
                after_max_ms: millis(topic.message_timestamp_after_max),
            },
        },
    }
}

fn millis(limit: Option<Duration>) -> i64 {
    limit.and_then(|span| span.as_millis().try_into().ok()).unwrap_or(i64::MAX)
}
