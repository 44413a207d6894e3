//! Batches of the source that are about to be cut, and which of them were aborted.

use std::collections::BTreeMap;

use bytes::Bytes;
use carril_log::Aborted;
use carril_router::{Cut, Limits, Round};
use carril_wire::batch::{Header, Invalid};
use carril_wire::{Offset, ProducerId};

use crate::Fetched;

pub(super) struct Stretch {
    cut: Cut,
    records: Bytes,
    aborts: Aborts,
}

/// The first offset of each aborted transaction, by its producer and its marker.
struct Aborts(BTreeMap<(ProducerId, Offset), Offset>);

impl Stretch {
    pub fn new(cut: Cut, Fetched { records, aborted, .. }: Fetched) -> Self {
        Self { cut, records, aborts: Aborts::new(&aborted) }
    }

    pub fn round(&self, limits: Limits) -> Result<Round, Invalid> {
        self.cut.round(&self.records, |header| self.aborts.cover(header), limits)
    }
}

impl Aborts {
    fn new(aborted: &[Aborted]) -> Self {
        Self(aborted.iter().map(|each| ((each.producer, each.marker), each.first)).collect())
    }

    fn cover(&self, header: &Header) -> bool {
        let Some(by) = header.producer().filter(|_| header.is_transactional()) else {
            return false;
        };
        let base = header.base_offset();
        let next_abort = self.0.range((by.id, base)..=(by.id, Offset(i64::MAX))).next();
        next_abort.is_some_and(|(_, first)| *first <= base)
    }
}

#[cfg(test)]
mod tests {
    use carril_wire::batch::BatchBuilder;
    use carril_wire::{LeaderEpoch, Producer, Timestamp};

    use super::*;

    fn header(producer: i64, base: i64) -> Header {
        let mut builder = BatchBuilder::new();
        builder.push(Timestamp(0), None, None);
        builder.in_transaction_of(Producer { id: ProducerId(producer), epoch: 0 });
        let mut batch = builder.finish();
        batch.stamp(Offset(base), LeaderEpoch(0));
        batch.header()
    }

    #[test]
    fn only_a_producers_batches_within_its_aborted_transactions_are_dropped() {
        let aborted = [(1, 2, 5), (2, 0, 4), (1, 8, 10)].map(|(id, first, marker)| Aborted {
            producer: ProducerId(id),
            first: Offset(first),
            marker: Offset(marker),
        });
        let aborts = Aborts::new(&aborted);
        let dropped = |id| (0..12).filter(|at| aborts.cover(&header(id, *at))).collect::<Vec<_>>();
        assert_eq!(dropped(1), [2, 3, 4, 5, 8, 9, 10]);
        assert_eq!(dropped(2), [0, 1, 2, 3, 4]);
        assert!(dropped(3).is_empty());
    }
}
