//! Kafka's settings that are checked and accepted although they have no effect here, so that
//! applications and configurations move over unchanged. Ignoring one must be harmless, which rules
//! out every setting that protects something.

use std::sync::LazyLock;

use crate::settings::ValueType;
use crate::settings::definition::Definition;
use crate::settings::form::Form;
use crate::settings::form::Unit::{Bytes, Count, Hours, Millis};

const AS_SENT: &str = "Batches are always kept as they were sent.";
const NO_TIERS: &str = "All data is kept on the nodes' own disks.";

const CODECS: Form = Form::one_of(&["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"]);
const BUFFER: Form = Form::int(Bytes, -1);
const NAME: Form = Form::Text(ValueType::String, "a name");
const POSITIVE: Form = Form::int(Count, 1);
const SIZE: Form = Form::long(Bytes, 0);
const SPAN: Form = Form::long(Millis, 0);

pub(super) static TOPIC: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let ignored = Definition::without_effect;
    let level = |name, form, default| ignored(name, form, AS_SENT).default(default).synonym(name);
    let tiering = |name, form, default| ignored(name, form, NO_TIERS).default(default);
    vec![
        level("compression.type", CODECS, "producer"),
        level("compression.gzip.level", Form::between(1, 9).or_minus_one(), "-1"),
        level("compression.lz4.level", Form::between(1, 17), "9"),
        level("compression.zstd.level", Form::between(-131_072, 22), "3"),
        tiering("local.retention.bytes", Form::long(Bytes, -2), "-2"),
        tiering("local.retention.ms", Form::long(Millis, -2), "-2"),
        tiering("remote.log.copy.disable", Form::Boolean, "false"),
        tiering("remote.log.delete.on.disable", Form::Boolean, "false"),
        tiering("remote.storage.enable", Form::OneOf(ValueType::Boolean, &["false"]), "false"),
        ignored(
            "file.delete.delay.ms",
            SPAN,
            "A reader keeps a removed segment for as long as it needs it.",
        )
        .default("60000")
        .synonym("log.segment.delete.delay.ms"),
        ignored("preallocate", Form::Boolean, "Segments grow as they are written.")
            .default("false")
            .synonym("log.preallocate"),
        ignored("segment.index.bytes", Form::int(Bytes, 4), "An index grows with its segment.")
            .default("10485760")
            .synonym("log.index.size.max.bytes"),
        ignored("segment.jitter.ms", SPAN, "Segments roll without a random delay.")
            .default("0")
            .synonyms("log.roll.jitter.ms", &[("log.roll.jitter.hours", Hours)]),
    ]
});

pub(super) static NODE: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    NODE_FORMS.iter().map(|&(name, form)| Definition::without_effect(name, form, "")).collect()
});

const NODE_FORMS: &[(&str, Form)] = &[
    ("background.threads", POSITIVE),
    ("controlled.shutdown.enable", Form::Boolean),
    ("controller.listener.names", NAME),
    ("inter.broker.listener.name", NAME),
    ("inter.broker.protocol.version", NAME),
    ("leader.imbalance.per.broker.percentage", Form::between(0, 100)),
    ("log.cleaner.io.buffer.load.factor", Form::Ratio),
    ("log.cleaner.io.buffer.size", SIZE),
    ("log.cleaner.threads", Form::int(Count, 0)),
    ("log.flush.scheduler.interval.ms", SPAN),
    ("log.initial.task.delay.ms", SPAN),
    ("log.message.format.version", NAME),
    ("num.io.threads", POSITIVE),
    ("num.recovery.threads.per.data.dir", POSITIVE),
    ("num.replica.fetchers", POSITIVE),
    ("offsets.load.buffer.size", SIZE),
    // Every node has both roles, so a node that is meant to have only one is refused.
    ("process.roles", Form::one_of(&["broker,controller", "controller,broker"])),
    ("queued.max.requests", POSITIVE),
    ("quota.window.num", POSITIVE),
    ("replica.alter.log.dirs.io.max.bytes.per.second", SIZE),
    ("replica.fetch.max.bytes", SIZE),
    ("replica.fetch.min.bytes", SIZE),
    ("replica.fetch.response.max.bytes", SIZE),
    ("replica.fetch.wait.max.ms", SPAN),
    ("replica.high.watermark.checkpoint.interval.ms", SPAN),
    ("replica.socket.receive.buffer.bytes", BUFFER),
    ("replica.socket.timeout.ms", SPAN),
    // These only time the renewal of a ticket. Whatever would turn Kerberos on is refused.
    ("sasl.kerberos.min.time.before.relogin", SPAN),
    ("sasl.kerberos.ticket.renew.jitter", Form::Ratio),
    ("sasl.kerberos.ticket.renew.window.factor", Form::Ratio),
    ("share.coordinator.state.topic.min.isr", Form::short(1)),
    ("share.coordinator.state.topic.replication.factor", Form::short(1)),
    ("socket.listen.backlog.size", POSITIVE),
    ("socket.receive.buffer.bytes", BUFFER),
    ("socket.send.buffer.bytes", BUFFER),
    ("transaction.abort.timed.out.transaction.cleanup.interval.ms", SPAN),
    // Every write is verified.
    ("transaction.partition.verification.enable", Form::Boolean),
    ("transaction.remove.expired.transaction.cleanup.interval.ms", SPAN),
    ("transaction.state.log.load.buffer.size", SIZE),
];
