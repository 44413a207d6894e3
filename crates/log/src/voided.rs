//! Tells which batches belong to aborted transactions.

use std::collections::BTreeMap;

use carril_wire::batch::Header;
use carril_wire::{Offset, ProducerId};

use crate::Aborted;

/// The first offset of each aborted transaction, by its producer and its marker.
#[derive(Default)]
pub struct Voided(BTreeMap<(ProducerId, Offset), Offset>);

impl Voided {
    pub fn by(aborted: &[Aborted]) -> Self {
        Self(aborted.iter().map(|each| ((each.producer, each.marker), each.first)).collect())
    }

    /// Whether the batch is part of one of the transactions, as their markers are too.
    pub fn covers(&self, header: &Header) -> bool {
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
    fn only_a_producers_batches_within_its_aborted_transactions_are_covered() {
        let aborted = [(1, 2, 5), (2, 0, 4), (1, 8, 10)].map(|(id, first, marker)| Aborted {
            producer: ProducerId(id),
            first: Offset(first),
            marker: Offset(marker),
        });
        let voided = Voided::by(&aborted);
        let covered = |id| (0..12).filter(|at| voided.covers(&header(id, *at))).collect::<Vec<_>>();
        assert_eq!(covered(1), [2, 3, 4, 5, 8, 9, 10]);
        assert_eq!(covered(2), [0, 1, 2, 3, 4]);
        assert!(covered(3).is_empty());
    }
}
