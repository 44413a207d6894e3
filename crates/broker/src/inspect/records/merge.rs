//! Shares one page's room among the partitions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use carril_wire::Offset;

use super::{Direction, PAGE_BYTES, Page, Scope};

/// Keeps the records that are nearest in time to where reading began. Each partition keeps those
/// that it read first, whatever their timestamps, so that the next page can go on without a gap.
pub(super) fn trim(pages: &mut [Page], scope: Scope) {
    let shares = shares(pages, scope);
    for (page, share) in pages.iter_mut().zip(shares) {
        if let Some(first_left) = page.records.get(share) {
            page.reached = match scope.direction {
                Direction::Forward => first_left.offset,
                Direction::Backward => Offset(first_left.offset.0 + 1),
            };
            page.records.truncate(share);
            page.records.shrink_to_fit();
        }
    }
}

fn shares(pages: &[Page], scope: Scope) -> Vec<usize> {
    let head = |place: usize, taken: usize| {
        let time = pages[place].records.get(taken)?.timestamp.0;
        let distance = if scope.direction == Direction::Forward { time } else { !time };
        Some(Reverse((distance, place)))
    };
    let mut heads: BinaryHeap<_> = (0..pages.len()).filter_map(|place| head(place, 0)).collect();
    let (mut shares, mut bytes) = (vec![0; pages.len()], 0);
    for count in 0..scope.records {
        let Some(Reverse((_, place))) = heads.pop() else { break };
        bytes += pages[place].records[shares[place]].bytes();
        if bytes > PAGE_BYTES && count > 0 {
            break;
        }
        shares[place] += 1;
        heads.extend(head(place, shares[place]));
    }
    shares
}
