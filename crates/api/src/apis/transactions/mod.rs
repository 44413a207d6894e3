//! The APIs that run transactions, and those with which an operator looks into them.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod describe_producers;
mod describe_transactions;
mod end_txn;
mod init_producer_id;
mod list_transactions;
mod write_txn_markers;

use carril_transactions::Dialect;
use carril_wire::{ErrorCode, Producer, ProducerId, Refusal};
use kafka_protocol::messages;

pub(super) use add_partitions_to_txn::LAST_CLIENT_VERSION as LAST_ADD_PARTITIONS_VERSION;

/// A negative id or epoch is left for the coordinator to refuse, like any that it has not issued.
pub(super) fn producer(id: messages::ProducerId, epoch: i16) -> Producer {
    Producer { id: ProducerId(id.0), epoch }
}

pub(super) fn dialect(version: i16, v2_since: i16) -> Dialect {
    if version >= v2_since { Dialect::V2 } else { Dialect::V1 }
}

/// The code that stood for `code` before the version that brought it.
pub(super) fn older_code(code: ErrorCode) -> ErrorCode {
    match code {
        ErrorCode::ProducerFenced => ErrorCode::InvalidProducerEpoch,
        ErrorCode::TransactionAbortable => ErrorCode::InvalidTxnState,
        code => code,
    }
}

/// A coordinator's outcome as a client of `version` understands it.
fn understood<T>(
    outcome: Result<T, Refusal>,
    version: i16,
    fenced_since: i16,
) -> Result<T, ErrorCode> {
    outcome.map_err(|refusal| match refusal.code {
        code if version < fenced_since => older_code(code),
        code => code,
    })
}
