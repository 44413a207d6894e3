//! Groups topics by their subscribers. Most groups come to one pool, however large they are.

use std::collections::{BTreeMap, BTreeSet};

use carril_wire::{PartitionId, Refusal, TopicId};

use super::Place;
use crate::consumer::members::Member;
use crate::consumer::subscriptions::{Subscriptions, partitions_of};
use crate::context::Context;

const PLACE_BYTES: usize = 8;

/// Topics that have the same subscribers.
pub struct Pool {
    /// With their numbers of partitions, by name.
    pub topics: Vec<(TopicId, i32)>,
    /// In ascending order.
    pub subscribers: Vec<Place>,
}

impl Pool {
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.topics.iter().flat_map(|&(topic, count)| partitions_of(topic, count))
    }
}

/// A way to subscribe, and the topics that it must not bring. Many members may share one.
type Source<'a> = (Wish<'a>, &'a BTreeSet<String>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Wish<'a> {
    Names(&'a BTreeSet<String>),
    Pattern(&'a str),
}

/// Those with the fewest subscribers come first, because they leave the least choice.
pub fn of(
    members: &[&Member],
    subscriptions: &Subscriptions,
    cx: &Context,
) -> Result<Vec<Pool>, Refusal> {
    let mut users = BTreeMap::<Source, Vec<Place>>::new();
    for (place, Member { profile, .. }) in members.iter().enumerate() {
        let hidden = subscriptions.hidden_from(profile);
        users.entry((Wish::Names(&profile.topics), hidden)).or_default().push(place);
        users.entry((Wish::Pattern(&profile.pattern), hidden)).or_default().push(place);
    }
    let (sources, users): (Vec<_>, Vec<_>) = users.into_iter().unzip();
    let topics = by_sources(&sources, subscriptions);
    // A few overlapping patterns can make a pool of every topic, with every member in each.
    let places: usize = topics.keys().flatten().map(|&at| users[at].len()).sum();
    cx.check_group_bytes(places * PLACE_BYTES)?;
    let mut pools = BTreeMap::<(usize, Vec<Place>), Vec<_>>::new();
    for (sources, topics) in topics {
        let places: BTreeSet<_> = sources.into_iter().flat_map(|at| &users[at]).copied().collect();
        pools.entry((places.len(), places.into_iter().collect())).or_default().extend(topics);
    }
    Ok(pools.into_iter().map(|((_, subscribers), topics)| Pool { topics, subscribers }).collect())
}

/// The topics, keyed by the positions of the sources that name them.
fn by_sources(
    sources: &[Source],
    subscriptions: &Subscriptions,
) -> BTreeMap<Vec<usize>, Vec<(TopicId, i32)>> {
    let mut named_by = BTreeMap::<&String, Vec<usize>>::new();
    for (at, (wish, hidden)) in sources.iter().enumerate() {
        let is_seen = |name: &&String| !hidden.contains(*name);
        let note = |name| named_by.entry(name).or_default().push(at);
        match wish {
            Wish::Names(names) => names.iter().filter(is_seen).for_each(note),
            Wish::Pattern(text) => subscriptions.matching(text).filter(is_seen).for_each(note),
        }
    }
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for (name, sources) in named_by {
        if let Some(topic) = subscriptions.topics().get(name) {
            topics.entry(sources).or_default().push(*topic);
        }
    }
    topics
}
