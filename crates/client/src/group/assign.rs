//! What a group's leader works out. Each topic is shared evenly among its own subscribers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use carril_wire::consumer_protocol::{Partitions, Subscription};

pub(super) const COOPERATIVE: &str = "cooperative-sticky";
pub(super) const RANGE: &str = "range";

/// `counts` has the number of each topic's partitions.
pub(super) fn assign<'a>(
    assignor: &str,
    members: &'a BTreeMap<String, Subscription>,
    counts: &BTreeMap<String, usize>,
) -> BTreeMap<&'a str, Partitions> {
    let mut assigned: BTreeMap<_, _> =
        members.keys().map(|id| (&**id, Partitions::new())).collect();
    for (topic, &count) in counts {
        let (ids, readers): (Vec<_>, Vec<_>) =
            members.iter().filter(|(_, member)| member.topics.contains(topic)).unzip();
        let shares = match assignor {
            COOPERATIVE => sticky(topic, count, &readers),
            _ => ranges(count, readers.len()),
        };
        for (id, share) in ids.into_iter().zip(shares).filter(|(_, share)| !share.is_empty()) {
            assigned.entry(id).or_default().insert(topic.clone(), share);
        }
    }
    assigned
}

fn quotas(count: usize, readers: usize) -> impl Iterator<Item = usize> {
    (0..readers).map(move |rank| count / readers + usize::from(rank < count % readers))
}

fn ranges(count: usize, readers: usize) -> Vec<BTreeSet<i32>> {
    let mut partitions = 0..count as i32;
    quotas(count, readers).map(|quota| partitions.by_ref().take(quota).collect()).collect()
}

/// A partition that is taken from its owner goes to nobody until the next generation.
fn sticky(topic: &str, count: usize, readers: &[&Subscription]) -> Vec<BTreeSet<i32>> {
    let mut free: BTreeSet<_> = (0..count as i32).collect();
    let mut shares = vec![BTreeSet::new(); readers.len()];
    let mut order = Vec::from_iter(0..readers.len());
    order.sort_by_key(|reader| Reverse(readers[*reader].generation));
    for &reader in &order {
        let claims = readers[reader].owned.get(topic).into_iter().flatten().copied();
        shares[reader] = claims.filter(|partition| free.remove(partition)).collect();
    }
    order.sort_by_key(|reader| Reverse(shares[*reader].len()));
    for (reader, quota) in order.into_iter().zip(quotas(count, readers.len())) {
        let held = std::mem::take(&mut shares[reader]).into_iter();
        shares[reader] = held.chain(std::iter::from_fn(|| free.pop_first())).take(quota).collect();
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(assignor: &str, count: usize, owned: &[(i32, &[i32])]) -> Vec<Vec<i32>> {
        let member = |(n, (generation, owned)): (usize, &(i32, &[i32]))| {
            let owned = [("t".to_owned(), owned.iter().copied().collect())].into();
            let (topics, generation) = (["t".to_owned()].into(), Some(*generation));
            (n.to_string(), Subscription { topics, owned, generation, ..Default::default() })
        };
        let members = owned.iter().enumerate().map(member).collect();
        let assigned = assign(assignor, &members, &[("t".into(), count), ("u".into(), 1)].into());
        assigned.into_values().map(|it| it.into_values().flatten().collect()).collect()
    }

    #[test]
    fn ranges_are_kafkas() {
        assert_eq!(shares(RANGE, 5, &[(1, &[4]), (1, &[])]), [vec![0, 1, 2], vec![3, 4]]);
    }

    #[test]
    fn a_partition_has_no_owner_for_one_generation_before_it_changes_hands() {
        let first = shares(COOPERATIVE, 5, &[(0, &[]), (1, &[0, 1, 2, 3, 4])]);
        assert_eq!(first, [vec![], vec![0, 1, 2]]);
        let second = shares(COOPERATIVE, 5, &[(2, &[]), (2, &[0, 1, 2])]);
        assert_eq!(second, [vec![3, 4], vec![0, 1, 2]]);
    }

    #[test]
    fn the_later_of_two_claims_holds_and_one_on_no_partition_is_dropped() {
        assert_eq!(shares(COOPERATIVE, 2, &[(1, &[0, 9]), (2, &[0])]), [[1], [0]]);
    }
}
