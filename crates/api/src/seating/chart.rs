//! Who sits where, by address, and which stranger is the next to go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use tokio::sync::oneshot;

#[derive(Default)]
pub(super) struct Chart {
    next: usize,
    /// Dropping a sender tells its connection to end.
    taken: BTreeMap<usize, Option<oneshot::Sender<()>>>,
    parties: BTreeMap<IpAddr, Party>,
    /// The rank of each party that has strangers. The last is the first to lose one.
    ranks: BTreeSet<Rank>,
}

/// The connections from one address.
#[derive(Default)]
struct Party {
    seated: usize,
    strangers: BTreeSet<usize>,
}

/// How many strangers an address has, and the oldest of them.
type Rank = (usize, Reverse<usize>, IpAddr);

impl Chart {
    pub fn len(&self) -> usize {
        self.taken.len()
    }

    pub fn taken_by(&self, host: IpAddr) -> usize {
        self.parties.get(&host).map_or(0, |party| party.seated)
    }

    pub fn is_taken(&self, number: usize) -> bool {
        self.taken.contains_key(&number)
    }

    /// The seat's number, and what resolves when it is to be left.
    pub fn take(&mut self, host: IpAddr) -> (usize, oneshot::Receiver<()>) {
        let (number, (dismiss, dismissal)) = (self.next, oneshot::channel());
        self.next += 1;
        self.taken.insert(number, Some(dismiss));
        self.change(host, |party| party.seated += 1);
        (number, dismissal)
    }

    pub fn mark_stranger(&mut self, number: usize, host: IpAddr) {
        self.change(host, |party| _ = party.strangers.insert(number));
    }

    pub fn mark_known(&mut self, number: usize, host: IpAddr) {
        self.change(host, |party| _ = party.strangers.remove(&number));
    }

    pub fn leave(&mut self, number: usize, host: IpAddr) {
        self.taken.remove(&number);
        self.change(host, |party| {
            party.seated -= 1;
            party.strangers.remove(&number);
        });
    }

    /// Tells a stranger to leave, if there is one, and gives its seat and address.
    pub fn displace(&mut self) -> Option<(usize, IpAddr)> {
        let &(_, Reverse(number), host) = self.ranks.last()?;
        self.mark_known(number, host);
        self.taken.insert(number, None);
        Some((number, host))
    }

    pub fn dismiss_all(&mut self) {
        self.taken.values_mut().for_each(|dismiss| *dismiss = None);
    }

    fn change(&mut self, host: IpAddr, change: impl FnOnce(&mut Party)) {
        let party = self.parties.entry(host).or_default();
        if let Some(rank) = party.rank(host) {
            self.ranks.remove(&rank);
        }
        change(party);
        self.ranks.extend(party.rank(host));
        if party.seated == 0 {
            self.parties.remove(&host);
        }
    }
}

impl Party {
    fn rank(&self, host: IpAddr) -> Option<Rank> {
        Some((self.strangers.len(), Reverse(*self.strangers.first()?), host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_stranger_of_the_largest_party_goes_first() {
        let (mut chart, [lone, crowd]) =
            (Chart::default(), [1, 2].map(|last| IpAddr::from([10, 0, 0, last])));
        let hosts = [lone, crowd, crowd, crowd, crowd];
        for host in hosts {
            let (number, _) = chart.take(host);
            chart.mark_stranger(number, host);
        }
        chart.mark_known(1, crowd);
        let order: Vec<_> = std::iter::from_fn(|| chart.displace()).collect();
        assert_eq!(order, [(2, crowd), (3, crowd), (0, lone), (4, crowd)]);
        assert_eq!((chart.len(), chart.taken_by(crowd)), (5, 4));
        hosts.into_iter().enumerate().for_each(|(number, host)| chart.leave(number, host));
        assert!(chart.taken.is_empty() && chart.parties.is_empty() && chart.ranks.is_empty());
    }
}
