//! Who is meant to own what after members, subscriptions or partitions have changed.
//!
//! It knows nothing of load. Uneven counts are the balancer's doing, so it changes as little as
//! it can and never evens them out.

use std::collections::{BTreeMap, BTreeSet};

use super::{Partition, each};
use crate::{Assignor, Partitions};

/// A member, which the rest of this module names by its position.
pub struct Reader<'a> {
    pub topics: &'a BTreeSet<String>,
    /// What it was meant to own so far, with an entry for each topic that it subscribed to then.
    pub target: &'a Partitions,
}

/// Partitions that change hands together.
type Unit<'a> = Vec<Partition<'a>>;
type Topic<'a> = (&'a str, &'a BTreeSet<i32>);

/// Gives each partition that has a subscriber to one of them.
pub fn share_out<'a>(
    readers: &[Reader],
    partitions: &'a Partitions,
    assignor: Assignor,
) -> Vec<(Partition<'a>, usize)> {
    let owners = readers.iter().enumerate().flat_map(|(at, reader)| {
        each(reader.target)
            .filter(|(topic, _)| reader.topics.contains(*topic))
            .map(move |p| (p, at))
    });
    let owners: BTreeMap<_, _> = owners.collect();
    let mut shared = Vec::new();
    for (audience, topics) in by_audience(readers, partitions) {
        let units = match assignor {
            Assignor::Range => aligned_units(&topics, &owners),
            _ => single_units(&topics, &owners),
        };
        let mut hands = hands(readers, &audience, &topics);
        deal(&mut hands, units);
        for Hand { reader, units, .. } in hands {
            shared.extend(units.into_iter().flatten().map(|partition| (partition, reader)));
        }
    }
    shared
}

/// Topics that have the same subscribers are shared out as one.
fn by_audience<'a>(
    readers: &[Reader],
    partitions: &'a Partitions,
) -> BTreeMap<Vec<usize>, Vec<Topic<'a>>> {
    let mut audiences = BTreeMap::<&str, Vec<usize>>::new();
    for (at, reader) in readers.iter().enumerate() {
        reader.topics.iter().for_each(|topic| audiences.entry(topic).or_default().push(at));
    }
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for (topic, indexes) in partitions {
        if let Some(audience) = audiences.remove(topic.as_str()) {
            topics.entry(audience).or_default().push((topic.as_str(), indexes));
        }
    }
    topics
}

/// Each partition, with the size of its topic.
fn sized<'a>(topics: &[Topic<'a>]) -> impl Iterator<Item = (Partition<'a>, usize)> {
    topics.iter().flat_map(|&(topic, all)| all.iter().map(move |i| ((topic, *i), all.len())))
}

fn single_units<'a>(
    topics: &[Topic<'a>],
    owners: &BTreeMap<Partition, usize>,
) -> Vec<(Option<usize>, Unit<'a>)> {
    sized(topics).map(|(p, _)| (owners.get(&p).copied(), vec![p])).collect()
}

/// Partition N of all topics is one unit. Only topics of different sizes, which `range` itself
/// does not align, may stay apart where they already are.
fn aligned_units<'a>(
    topics: &[Topic<'a>],
    owners: &BTreeMap<Partition, usize>,
) -> Vec<(Option<usize>, Unit<'a>)> {
    let (mut of_same_size, mut of_any_size) = (BTreeMap::new(), BTreeMap::new());
    for (partition @ (_, index), size) in sized(topics) {
        if let Some(&owner) = owners.get(&partition) {
            of_same_size.entry((index, size)).or_insert(owner);
            of_any_size.entry(index).or_insert(owner);
        }
    }
    let mut units = BTreeMap::<_, Unit>::new();
    for (partition @ (_, index), size) in sized(topics) {
        let owner = of_same_size.get(&(index, size)).or(of_any_size.get(&index)).copied();
        units.entry((index, owner)).or_default().push(partition);
    }
    units.into_iter().map(|((_, owner), unit)| (owner, unit)).collect()
}

/// What one member gets of the topics of one audience.
struct Hand<'a> {
    reader: usize,
    is_newcomer: bool,
    units: Vec<Unit<'a>>,
    /// How many of them had no owner.
    inherited: usize,
}

/// A member is a newcomer if others were reading one of these topics before it subscribed.
fn hands<'a>(readers: &[Reader], audience: &[usize], topics: &[Topic]) -> Vec<Hand<'a>> {
    let knew = |reader: usize, topic: &str| readers[reader].target.contains_key(topic);
    let names = topics.iter().map(|(topic, _)| *topic);
    let in_use: Vec<_> = names.filter(|topic| audience.iter().any(|r| knew(*r, topic))).collect();
    let hand = |&reader: &usize| {
        let is_newcomer = in_use.iter().any(|topic| !knew(reader, topic));
        Hand { reader, is_newcomer, units: Vec::new(), inherited: 0 }
    };
    audience.iter().map(hand).collect()
}

fn deal<'a>(hands: &mut [Hand<'a>], units: Vec<(Option<usize>, Unit<'a>)>) {
    let quota = (units.len() / hands.len()).max(1);
    let mut orphans = Vec::new();
    for (owner, unit) in units {
        match owner.and_then(|owner| hands.binary_search_by_key(&owner, |hand| hand.reader).ok()) {
            Some(at) => hands[at].units.push(unit),
            None => orphans.push(unit),
        }
    }
    orphans.into_iter().for_each(|orphan| bequeath(hands, orphan, quota));
    (0..hands.len()).for_each(|at| welcome(hands, at, quota));
}

/// Newcomers and idle members come first, then all take turns. Filling up whoever has the fewest
/// would bury the very member that was relieved of all but its hottest partition.
fn bequeath<'a>(hands: &mut [Hand<'a>], orphan: Unit<'a>, quota: usize) {
    let heir = hands.iter_mut().min_by_key(|hand| {
        let has_room = hand.units.is_empty() || hand.is_newcomer && hand.units.len() < quota;
        (!has_room, hand.inherited, hand.units.len())
    });
    if let Some(heir) = heir {
        heir.inherited += 1;
        heir.units.push(orphan);
    }
}

/// Tops a newcomer up to its quota from those that have the most.
fn welcome(hands: &mut [Hand], at: usize, quota: usize) {
    while hands[at].is_newcomer && hands[at].units.len() < quota {
        let has = hands[at].units.len();
        let donor = hands.iter_mut().max_by_key(|hand| hand.units.len());
        let spare = donor.filter(|donor| donor.units.len() > has + 1).and_then(|d| d.units.pop());
        let Some(unit) = spare else { return };
        hands[at].units.push(unit);
    }
}
