//! The settings of a topic that have an effect.

use std::time::Duration;

use carril_wire::batch::TimestampType;

use crate::settings::definition::Definition;
use crate::settings::form::Form;
use crate::settings::form::Unit::{Bytes, Count, Hours, Millis, Minutes};
use crate::settings::values::Keyword;
use crate::settings::{CleanupPolicy, Ratio, ThrottledReplicas, ValueType};

/// Kafka's way to say "no limit" where it does not use -1.
const UNLIMITED: &str = "9223372036854775807";

const REPLICAS: Form = Form::Text(ValueType::List, "PARTITION:NODE,... or * for all");

settings! {
    /// A topic's settings at one moment.
    pub struct TopicSettings in ROWS {
        /// With `delete`, segments past their retention are removed. `compact` requires a key on
        /// every record, and removes records once a later one has the same key.
        cleanup_policy: CleanupPolicy = ("cleanup.policy", Form::AnyOf(&["compact", "delete"]))
            .default("delete").synonym("log.cleanup.policy");
        /// How long a segment is kept after its newest record. -1 keeps it for ever.
        retention: Option<Duration> = ("retention.ms", Form::long(Millis, 0).or_minus_one())
            .default("604800000")
            .synonyms(
                "log.retention.ms",
                &[("log.retention.minutes", Minutes), ("log.retention.hours", Hours)]
            );
        /// The size of a partition beyond which its oldest segments are removed. -1 sets no limit.
        retention_bytes: Option<u64> = ("retention.bytes", Form::long(Bytes, 0).or_minus_one())
            .default("-1").synonym("log.retention.bytes");
        /// How long a tombstone, or the marker of a transaction with no records left, stays once
        /// it has been compacted.
        delete_retention: Duration = ("delete.retention.ms", Form::long(Millis, 0))
            .default("86400000").synonym("log.cleaner.delete.retention.ms");
        /// How long a record stays before compaction may remove it.
        min_compaction_lag: Duration = ("min.compaction.lag.ms", Form::long(Millis, 0))
            .default("0").synonym("log.cleaner.min.compaction.lag.ms");
        /// How long a record may wait for compaction, whatever the dirty ratio.
        max_compaction_lag: Option<Duration> = ("max.compaction.lag.ms", Form::long(Millis, 1))
            .default(UNLIMITED).synonym("log.cleaner.max.compaction.lag.ms");
        /// The share of a partition's bytes that must be new before it is compacted again.
        min_cleanable_dirty_ratio: Ratio = ("min.cleanable.dirty.ratio", Form::Ratio)
            .default("0.5").synonym("log.cleaner.min.cleanable.ratio");
        /// The size at which a new segment is begun. Retention removes whole segments.
        segment_bytes: u64 = ("segment.bytes", Form::int(Bytes, 1024))
            .default("1073741824").synonym("log.segment.bytes");
        /// The age at which a new segment is begun, even if the last is not full.
        segment: Duration = ("segment.ms", Form::long(Millis, 1))
            .default("604800000").synonyms("log.roll.ms", &[("log.roll.hours", Hours)]);
        /// The bytes of records between two index entries.
        index_interval_bytes: usize = ("index.interval.bytes", Form::int(Bytes, 0))
            .default("4096").synonym("log.index.interval.bytes");
        /// The largest record batch, as it is sent.
        max_message_bytes: usize = ("max.message.bytes", Form::int(Bytes, 0))
            .default("1048588").synonym("message.max.bytes");
        /// The most that a compressed batch may inflate to.
        max_decompressed_message_bytes: usize =
            ("max.decompressed.message.bytes", Form::int(Bytes, 1))
            .default("67108864").synonym("max.decompressed.message.bytes");
        /// The number of records after which a replica syncs to disk. With 1, a record counts as
        /// written only once it is synced.
        flush_messages: Option<u64> = ("flush.messages", Form::long(Count, 1))
            .default(UNLIMITED).synonym("log.flush.interval.messages");
        /// How long a record may stay unsynced.
        flush: Option<Duration> = ("flush.ms", Form::long(Millis, 0))
            .default(UNLIMITED).synonym("log.flush.interval.ms");
        /// The in-sync replicas without which nothing is committed and `acks=all` writes are
        /// refused. A partition never needs more than it has replicas.
        min_insync_replicas: usize = ("min.insync.replicas", Form::int(Count, 1))
            .default("2").cluster_wide_synonym("min.insync.replicas");
        /// Whether a replica that may lack committed records can lead when no other is left. That
        /// brings the partition back sooner, and loses those records.
        unclean_leader_election: bool = ("unclean.leader.election.enable", Form::Boolean)
            .default("false").synonym("unclean.leader.election.enable");
        /// Whether records keep the producer's timestamp or get the leader's.
        message_timestamp_type: TimestampType = ("message.timestamp.type", TimestampType::FORM)
            .default("CreateTime").synonym("log.message.timestamp.type");
        /// How far a producer's timestamp may lie behind the leader's clock.
        message_timestamp_before_max: Option<Duration> =
            ("message.timestamp.before.max.ms", Form::long(Millis, 0))
            .default(UNLIMITED).synonym("log.message.timestamp.before.max.ms");
        /// How far a producer's timestamp may lie ahead of the leader's clock.
        message_timestamp_after_max: Option<Duration> =
            ("message.timestamp.after.max.ms", Form::long(Millis, 0))
            .default("3600000").synonym("log.message.timestamp.after.max.ms");
        /// The replicas that, while they lead, send at `leader.replication.throttled.rate`.
        leader_replication_throttled_replicas: ThrottledReplicas =
            ("leader.replication.throttled.replicas", REPLICAS).default("");
        /// The replicas that catch up at `follower.replication.throttled.rate`.
        follower_replication_throttled_replicas: ThrottledReplicas =
            ("follower.replication.throttled.replicas", REPLICAS).default("");
        /// Whether the balancer leaves this topic's leaders and replicas where they are. They still
        /// move off a node that is drained or dead.
        balance_pinned: bool = ("carril.balance.pinned", Form::Boolean).default("false");
    }
}
