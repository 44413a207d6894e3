//! The bytes that consumers and their assignors send, and the balancer's view of them.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use carril_groups::*;
use carril_wire::Timestamp;
use carril_wire::consumer_protocol::{Assignment, Subscription};

use crate::calls::{Seat, *};
use crate::stage::{PARTITIONS, Stage};

pub const COOPERATIVE: &str = "cooperative-sticky";

pub type Partition = (String, i32);
pub type Hand = BTreeSet<Partition>;

pub fn orders(indexes: impl IntoIterator<Item = i32>) -> Hand {
    indexes.into_iter().map(|index| ("orders".to_owned(), index)).collect()
}

pub fn hand(partitions: &Partitions) -> Hand {
    partitions.iter().flat_map(|(topic, all)| all.iter().map(|i| (topic.clone(), *i))).collect()
}

pub fn by_topic<T: Clone>(hand: &Hand, value: &T) -> ByPartition<T> {
    let mut values = ByPartition::new();
    for (topic, index) in hand {
        values.entry(topic.clone()).or_default().insert(*index, value.clone());
    }
    values
}

fn partitions(hand: &Hand) -> Partitions {
    by_topic(hand, &()).into_iter().map(|(topic, all)| (topic, all.into_keys().collect())).collect()
}

pub fn subscribe(member: &Identity, assignor: &str, topics: &[&str], claims: &Hand) -> Join {
    let topics = topics.iter().map(|topic| topic.to_string()).collect();
    let owned = partitions(claims);
    let metadata = Subscription { version: 1, topics, owned, ..Subscription::default() }.write();
    Join { protocols: vec![Protocol { name: assignor.into(), metadata }], ..join(member) }
}

pub fn assignment(hand: &Hand) -> Bytes {
    Assignment { version: 1, partitions: partitions(hand), user_data: "memo".into() }.write()
}

pub fn assigned(synced: &Synced) -> Hand {
    assert!(!synced.assignment.is_empty(), "an assignment is well-formed even if it is empty");
    hand(&Assignment::read(&synced.assignment).unwrap().partitions)
}

impl Seat {
    /// A leader deals each topic out in turn, and holds back what another member claims.
    pub fn propose(&self) -> SyncGroup {
        let read = |listed: &carril_groups::Subscription| {
            (listed.member.member_id.clone(), Subscription::read(&listed.metadata).unwrap())
        };
        let members: BTreeMap<_, _> = self.place.members.iter().map(read).collect();
        let claimed: Hand = members.values().flat_map(|member| hand(&member.owned)).collect();
        let share = |(id, own): (&String, &Subscription)| {
            let (mut share, kept) = (Hand::new(), hand(&own.owned));
            for topic in &own.topics {
                let rivals = members.iter().filter(|(_, rival)| rival.topics.contains(topic));
                let turns = (0..PARTITIONS).zip(rivals.cycle()).filter(|(_, (to, _))| *to == id);
                share.extend(turns.map(|(index, _)| (topic.clone(), index)));
            }
            share.retain(|partition| kept.contains(partition) || !claimed.contains(partition));
            (id.clone(), assignment(&share))
        };
        SyncGroup { assignments: members.iter().map(share).collect(), ..self.sync() }
    }

    pub fn commit_all(&self, hand: &Hand, offset: i64) -> Commit {
        Commit { offsets: by_topic(hand, &position(offset)), ..self.commit("orders", offset) }
    }
}

impl Stage {
    pub fn roster(&mut self) -> Option<Roster> {
        self.call(Survey { since: Timestamp(0) }).unwrap().pop().map(|group| group.roster)
    }

    pub fn steer(&mut self, moved: &Hand, to: &Identity) -> Outcome {
        let generation = self.roster().unwrap().generation;
        self.call(Steer { group_id: "g".into(), generation, moves: by_topic(moved, &to.member_id) })
    }

    pub fn release(&mut self) {
        self.call(Release { group_id: "g".into() }).unwrap();
    }
}
