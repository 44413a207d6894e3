"""The sequences. Each makes its choices from its dice and Kafka's replies, so a seed replays it."""

from collections.abc import Callable

from differential.sequences import (
    access,
    classic,
    cluster,
    configs,
    consumer,
    migration,
    records,
    sasl,
    security,
    topics,
    transactions,
)
from differential.twin import Twin

SEQUENCES: dict[str, Callable[[Twin], None]] = {
    "topics": topics.run,
    "records": records.run,
    "transactions": transactions.run,
    "classic": classic.run,
    "consumer": consumer.run,
    "migration": migration.run,
    "configs": configs.run,
    "security": security.run,
    "sasl": sasl.run,
    "cluster": cluster.run,
    "access": access.run,
}
