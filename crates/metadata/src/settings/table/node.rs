//! The settings of a node.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use carril_wire::NodeId;

use super::{Listening, SecuritySettings};
use crate::settings::definition::Definition;
use crate::settings::form::Form;
use crate::settings::form::Unit::{Bytes, Count, Millis, Minutes, Seconds};
use crate::settings::values::Keyword;
use crate::settings::{
    BalanceMode, HotKeys, LogFormat, LogLevel, MigrationPolicy, ReplicaSelector, ValueType,
};
use crate::{Address, Listener};

const ADDRESS: Form = Form::Text(ValueType::String, "HOST:PORT");
const FOLDER: Form = Form::Text(ValueType::String, "one folder, with no comma in its path");
const LISTENER: Form =
    Form::Text(ValueType::String, "one HOST:PORT, or NAME://HOST:PORT,... with each name once");
const LIMITS: Form = Form::Text(ValueType::String, "IP:COUNT,...");
const NAME: Form = Form::Text(ValueType::String, "a name");
const VOTERS: Form = Form::Text(ValueType::List, "ID@HOST:PORT,... with each id once");

settings! {
    /// A node's settings at one moment.
    pub struct Settings in ROWS {
        /// This node's number, unique in its cluster. The data directory remembers it.
        node_id: NodeId = ("node.id", Form::int(Count, 0)).default("1").read_only();
        /// The folder that holds all of this node's data. It is created if it is missing.
        log_dirs: PathBuf = ("log.dirs", FOLDER).default("carril-data").read_only();
        /// Where Kafka clients connect. An empty host means every interface, and port 0 a free one.
        /// A bare address is named `PLAINTEXT`.
        listeners: Vec<Listener> = ("listeners", LISTENER).default("localhost:9092").read_only();
        /// The address that each listener's clients are told to use for this node. Where one is
        /// missing, it is derived from `listeners`.
        advertised_listeners: Vec<Listener> = ("advertised.listeners", LISTENER).read_only();
        /// This node's rack or zone. A partition's replicas are spread over racks.
        broker_rack: Option<String> = ("broker.rack", NAME).read_only();
        /// The nodes that vote on the cluster's metadata, with their peer addresses. If empty, this
        /// node is a cluster of its own.
        controller_quorum_voters: BTreeMap<NodeId, Address> =
            ("controller.quorum.voters", VOTERS).default("").read_only();
        /// Where other nodes connect. Without it, no peer port is opened.
        peer_listener: Option<Address> = ("carril.peer.listener", ADDRESS).read_only();
        /// The address that other nodes are told to use, where it differs from
        /// `carril.peer.listener`.
        peer_advertised: Option<Address> = ("carril.peer.advertised", ADDRESS).read_only();
        /// Where metrics and health checks are served.
        http_listener: Address =
            ("carril.http.listener", ADDRESS).default("127.0.0.1:9192").read_only();
        /// Whether the node logs plain lines or one JSON object a line.
        log_format: LogFormat = ("carril.log.format", LogFormat::FORM).default("text").read_only();
        /// The least severe events that the node logs.
        log_level: LogLevel = ("carril.log.level", LogLevel::FORM).default("info").read_only();
        /// The number of threads that serve connections. 0 chooses by the number of cores.
        num_network_threads: usize =
            ("num.network.threads", Form::between(0, 1024)).default("0").read_only();
        /// The memory that all clients' unfinished requests may hold. While it is spent, sockets are
        /// not read.
        queued_max_request_bytes: usize =
            ("queued.max.request.bytes", Form::long(Bytes, 1024)).default("268435456").read_only();
        /// The largest request. A connection that announces a larger one is closed.
        socket_request_max_bytes: usize =
            ("socket.request.max.bytes", Form::int(Bytes, 1024)).default("104857600").read_only();
        /// How often a node tells the controller that it is alive.
        broker_heartbeat_interval: Duration =
            ("broker.heartbeat.interval.ms", Form::int(Millis, 1)).default("500").read_only();
        /// How long a node may be silent before its partitions get other leaders.
        broker_session_timeout: Duration =
            ("broker.session.timeout.ms", Form::int(Millis, 1)).default("3000").read_only();
        /// The partitions of `__consumer_offsets`. It counts only when that topic is created.
        offsets_topic_num_partitions: usize =
            ("offsets.topic.num.partitions", Form::int(Count, 1)).default("16").read_only();
        /// The replicas of `__consumer_offsets`. It has fewer while there are fewer nodes, and gains
        /// them as nodes join.
        offsets_topic_replication_factor: usize =
            ("offsets.topic.replication.factor", Form::short(1)).default("3").read_only();
        /// The segment size of `__consumer_offsets`.
        offsets_topic_segment_bytes: u64 = ("offsets.topic.segment.bytes", Form::int(Bytes, 1024))
            .default("104857600").read_only();
        /// How much of an unused quota is saved up for a burst, in seconds of that quota.
        quota_window_size: Duration =
            ("quota.window.size.seconds", Form::int(Seconds, 1)).default("1").read_only();

        /// The most client connections that a node holds at once.
        max_connections: usize = ("max.connections", Form::int(Count, 1)).default("20000");
        /// The most client connections that a node holds from one address.
        max_connections_per_ip: usize =
            ("max.connections.per.ip", Form::int(Count, 0)).default("2147483647");
        /// The addresses that have another limit than `max.connections.per.ip`.
        max_connections_per_ip_overrides: BTreeMap<IpAddr, usize> =
            ("max.connections.per.ip.overrides", LIMITS).default("");
        /// How long a connection may go without a request before it is closed.
        connections_max_idle: Duration =
            ("connections.max.idle.ms", Form::long(Millis, 1)).default("600000");
        /// How long a client may take to finish a request that it has begun to send.
        request_read_timeout: Duration =
            ("carril.request.read.timeout.ms", Form::int(Millis, 1)).default("30000");
        /// The most record bytes in one fetch response, whatever the client asks for. The first
        /// batch is always sent whole.
        fetch_max_bytes: usize = ("fetch.max.bytes", Form::int(Bytes, 1024)).default("57671680");
        /// The most fetch sessions that a node keeps. Further consumers send full fetches.
        max_incremental_fetch_session_cache_slots: usize =
            ("max.incremental.fetch.session.cache.slots", Form::int(Count, 0)).default("1000");
        /// Whether a topic is created when a client first asks for it.
        auto_create_topics: bool = ("auto.create.topics.enable", Form::Boolean).default("true");
        /// Whether topics can be deleted.
        delete_topic: bool = ("delete.topic.enable", Form::Boolean).default("true");
        /// The partitions of a topic that is created without a count.
        num_partitions: usize = ("num.partitions", Form::int(Count, 1)).default("1");
        /// The replicas of a topic that is created without a count. -1 means three, or as many as
        /// there are nodes if that is fewer.
        default_replication_factor: Option<usize> =
            ("default.replication.factor", Form::short(1).or_minus_one()).default("-1");
        /// The most partitions in the cluster, over all topics.
        max_partitions: usize = ("carril.max.partitions", Form::int(Count, 1)).default("100000");
        /// The most consumer groups. A new group beyond that is refused.
        max_groups: usize = ("carril.max.groups", Form::int(Count, 1)).default("100000");
        /// The shortest session timeout that a group member may ask for.
        group_min_session_timeout: Duration =
            ("group.min.session.timeout.ms", Form::int(Millis, 0)).default("6000");
        /// The longest session timeout that a group member may ask for.
        group_max_session_timeout: Duration =
            ("group.max.session.timeout.ms", Form::int(Millis, 1)).default("1800000");
        /// The most members of one group.
        group_max_size: usize = ("group.max.size", Form::int(Count, 1)).default("2147483647");
        /// How long an empty group waits for more members after the first one joins.
        group_initial_rebalance_delay: Duration =
            ("group.initial.rebalance.delay.ms", Form::int(Millis, 0)).default("250");
        /// The shortest `consumer.session.timeout.ms` that a group may be given.
        group_consumer_min_session_timeout: Duration =
            ("group.consumer.min.session.timeout.ms", Form::int(Millis, 1)).default("45000");
        /// The longest `consumer.session.timeout.ms` that a group may be given.
        group_consumer_max_session_timeout: Duration =
            ("group.consumer.max.session.timeout.ms", Form::int(Millis, 1)).default("60000");
        /// The shortest `consumer.heartbeat.interval.ms` that a group may be given.
        group_consumer_min_heartbeat_interval: Duration =
            ("group.consumer.min.heartbeat.interval.ms", Form::int(Millis, 1)).default("5000");
        /// The longest `consumer.heartbeat.interval.ms` that a group may be given.
        group_consumer_max_heartbeat_interval: Duration =
            ("group.consumer.max.heartbeat.interval.ms", Form::int(Millis, 1)).default("15000");
        /// The most members of one group with `group.protocol=consumer`.
        group_consumer_max_size: usize =
            ("group.consumer.max.size", Form::int(Count, 1)).default("2147483647");
        /// The assignors that members of such a group may name. The first is the default.
        group_consumer_assignors: Vec<String> =
            ("group.consumer.assignors", Form::AnyOf(&["uniform", "range"]))
            .default("uniform,range");
        /// Which way a group with members may change between the classic and the consumer protocol.
        group_consumer_migration_policy: MigrationPolicy =
            ("group.consumer.migration.policy", MigrationPolicy::FORM).default("bidirectional");
        /// How long committed offsets are kept once their group is empty or no longer reads the
        /// topic.
        offsets_retention: Duration =
            ("offsets.retention.minutes", Form::int(Minutes, 1)).default("10080");
        /// How often expired offsets are looked for.
        offsets_retention_check_interval: Duration =
            ("offsets.retention.check.interval.ms", Form::long(Millis, 1)).default("600000");
        /// The longest note that a consumer may commit with an offset.
        offset_metadata_max_bytes: usize =
            ("offset.metadata.max.bytes", Form::int(Bytes, 0)).default("4096");
        /// How long an offset commit, or a step of a transaction, waits for its replicas before it
        /// fails.
        offsets_commit_timeout: Duration =
            ("offsets.commit.timeout.ms", Form::int(Millis, 1)).default("5000");
        /// The partitions of `__transaction_state`. It counts only when that topic is created.
        transactions_topic_num_partitions: usize =
            ("transaction.state.log.num.partitions", Form::int(Count, 1)).default("16");
        /// The replicas of `__transaction_state`. It has fewer while there are fewer nodes, and
        /// gains them as nodes join.
        transactions_topic_replication_factor: usize =
            ("transaction.state.log.replication.factor", Form::short(1)).default("3");
        /// The `min.insync.replicas` that `__transaction_state` is created with.
        transactions_topic_min_isr: usize =
            ("transaction.state.log.min.isr", Form::int(Count, 1)).default("2");
        /// The segment size that `__transaction_state` is created with, if it is one that a topic
        /// can have, or else the nearest.
        transactions_topic_segment_bytes: u64 =
            ("transaction.state.log.segment.bytes", Form::long(Bytes, 0)).default("104857600");
        /// The longest `transaction.timeout.ms` that a producer may ask for.
        transaction_max_timeout: Duration =
            ("transaction.max.timeout.ms", Form::long(Millis, 0)).default("900000");
        /// How long a transactional id is remembered after its last transaction.
        transactional_id_expiration: Duration =
            ("transactional.id.expiration.ms", Form::long(Millis, 0)).default("604800000");
        /// The most transactional ids. A new one beyond that is refused.
        max_transactional_ids: usize =
            ("carril.max.transactional.ids", Form::int(Count, 1)).default("1000000");
        /// How long a partition remembers an idle producer, and so can recognize its retries.
        producer_id_expiration: Duration =
            ("producer.id.expiration.ms", Form::int(Millis, 1)).default("86400000");
        /// How often segments that are past their retention are looked for.
        log_retention_check_interval: Duration =
            ("log.retention.check.interval.ms", Form::long(Millis, 1)).default("5000");
        /// Whether this node compacts its replicas.
        log_cleaner_enable: bool = ("log.cleaner.enable", Form::Boolean).default("true");
        /// How soon after a write the cleaner looks at a partition.
        log_cleaner_backoff: Duration =
            ("log.cleaner.backoff.ms", Form::long(Millis, 0)).default("15000");
        /// The most memory that the cleaner takes for keys, while it runs. With more keys than fit,
        /// a partition takes several passes.
        log_cleaner_dedupe_buffer_size: u64 =
            ("log.cleaner.dedupe.buffer.size", Form::long(Bytes, 0)).default("33554432");
        /// The bytes a second that the cleaner reads and writes. 0 sets no limit.
        log_cleaner_io_max_rate: u64 =
            ("log.cleaner.io.max.bytes.per.second", Form::long(Bytes, 0)).default("0");
        /// While records arrive, the percentage of a core for each network thread that cold readers,
        /// copying and compaction share. Heavy writing raises it. 100 sets no limit.
        bulk_cpu_percent: usize = ("carril.bulk.cpu.percent", Form::between(1, 100)).default("20");
        /// How often new records are synced in the background. Recovery after a crash checks only
        /// what came since.
        log_flush_offset_checkpoint_interval: Duration =
            ("log.flush.offset.checkpoint.interval.ms", Form::int(Millis, 1)).default("5000");
        /// How long a follower may stay behind its leader before it leaves the in-sync set.
        replica_lag_time_max: Duration =
            ("replica.lag.time.max.ms", Form::long(Millis, 1)).default("30000");
        /// Whether leadership returns to a partition's preferred replica once that is in sync.
        auto_leader_rebalance: bool =
            ("auto.leader.rebalance.enable", Form::Boolean).default("true");
        /// How often leaderships that can return are looked for.
        leader_imbalance_check_interval: Duration =
            ("leader.imbalance.check.interval.seconds", Form::long(Seconds, 1)).default("5");
        /// Whether a consumer that gives `client.rack` reads from an in-sync replica in that rack,
        /// or always from the leader.
        replica_selector_class: ReplicaSelector = ("replica.selector.class", ReplicaSelector::FORM)
            .default("org.apache.kafka.common.replica.RackAwareReplicaSelector");
        /// The bytes a second that a node sends to throttled replicas that are catching up.
        /// -1 sets no limit.
        leader_replication_throttled_rate: Option<u64> =
            ("leader.replication.throttled.rate", Form::long(Bytes, 1).or_minus_one())
            .default("-1");
        /// The bytes a second that a node accepts for its throttled replicas that are catching up.
        /// -1 sets no limit.
        follower_replication_throttled_rate: Option<u64> =
            ("follower.replication.throttled.rate", Form::long(Bytes, 1).or_minus_one())
            .default("-1");

        /// Whether hot keys are shown as they are, shown as hashes, or not looked for.
        hot_keys: HotKeys = ("carril.hot.keys", HotKeys::FORM).default("show").cluster_wide();
        /// The most partitions whose rates a scrape shows, and again the most pairs of group and
        /// partition whose rate and lag in seconds it shows. The busiest and the latest are kept.
        /// It also bounds the partitions whose open transactions are shown.
        metrics_max_partitions: usize =
            ("carril.metrics.max.partitions", Form::int(Count, 0)).default("2000");
        /// Whether the balancer moves leaders and replicas, only reports its plan, or does neither.
        /// A node is drained in every mode.
        balance_mode: BalanceMode =
            ("carril.balance.mode", BalanceMode::FORM).default("auto").cluster_wide();
        /// Whether no new move of any kind is begun. `carril balance pause` sets it.
        balance_paused: bool =
            ("carril.balance.paused", Form::Boolean).default("false").cluster_wide();
        /// How often the controller gathers the nodes' load and plans.
        balance_interval: Duration =
            ("carril.balance.interval.ms", Form::int(Millis, 100)).default("2000").cluster_wide();
        /// How far above the mean, in percent, a node's load may stay before anything moves.
        balance_tolerance_percent: usize =
            ("carril.balance.tolerance.percent", Form::between(1, 1000)).default("10").cluster_wide();
        /// The bytes a second on the busiest node below which nothing moves for load.
        balance_min_rate: u64 =
            ("carril.balance.min.rate", Form::long(Bytes, 1)).default("1048576").cluster_wide();
        /// How long a partition that was moved for load stays with its new nodes.
        balance_cooldown: Duration =
            ("carril.balance.cooldown.ms", Form::int(Millis, 0)).default("120000").cluster_wide();
        /// The most replicas that the balancer copies to one node at a time.
        balance_max_copies: usize =
            ("carril.balance.max.copies", Form::between(1, 1000)).default("16").cluster_wide();
        /// The bytes a second that a node sends for the balancer's replica moves. -1 sets no limit.
        balance_throttled_rate: Option<u64> =
            ("carril.balance.throttled.rate", Form::long(Bytes, 1).or_minus_one())
            .default("33554432");
        /// How full, in percent, the balancer may make a node's disk.
        balance_max_disk_percent: usize =
            ("carril.balance.max.disk.percent", Form::between(1, 100)).default("90").cluster_wide();
        /// How long a node may be down before its replicas are rebuilt elsewhere. -1 waits for ever.
        balance_dead_node_timeout: Option<Duration> =
            ("carril.balance.dead.node.timeout.ms", Form::int(Millis, 1).or_minus_one())
            .default("300000").cluster_wide();
        /// How far behind a consumer must be, in time of arrivals, before it loses a partition.
        assignment_min_lag: Duration =
            ("carril.assignment.min.lag.ms", Form::int(Millis, 1)).default("2000");
        /// How long a partition that was moved for load stays with its new consumer, unless its
        /// traffic triples.
        assignment_cooldown: Duration =
            ("carril.assignment.cooldown.ms", Form::int(Millis, 0)).default("120000");
    }
    with { security: SecuritySettings, listening: Listening }
}
