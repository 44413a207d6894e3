//! Members that do at once what they are told, for scenarios.

use std::collections::BTreeMap;

use carril_groups::*;
use carril_wire::ErrorCode;

use crate::calls::*;
use crate::stage::Stage;
use crate::steering::clients::{Hand, by_topic};

pub const ORDERS: &[&str] = &["orders"];

/// The first heartbeat of a member of group `g`.
pub fn enrol(id: &str, topics: &[&str]) -> ConsumerHeartbeat {
    ConsumerHeartbeat {
        rebalance_timeout: Some(REBALANCE),
        topics: Some(topics.iter().map(|topic| topic.to_string()).collect()),
        owned: Some(PartitionSet::new()),
        ..bare(id, JOIN_EPOCH)
    }
}

pub fn enrol_static(id: &str, instance: &str) -> ConsumerHeartbeat {
    let member = Identity { instance_id: Some(instance.into()), ..dynamic(id) };
    ConsumerHeartbeat { member, ..enrol(id, ORDERS) }
}

pub fn with_range(beat: ConsumerHeartbeat) -> ConsumerHeartbeat {
    ConsumerHeartbeat { assignor: Some("range".into()), ..beat }
}

pub fn matching(id: &str, pattern: &str) -> ConsumerHeartbeat {
    ConsumerHeartbeat { topics: None, pattern: Some(pattern.into()), ..enrol(id, &[]) }
}

/// A heartbeat without news.
pub fn bare(id: &str, epoch: i32) -> ConsumerHeartbeat {
    ConsumerHeartbeat { group_id: "g".into(), member: dynamic(id), epoch, ..Default::default() }
}

#[derive(Clone, Default, PartialEq, Debug)]
pub struct Reader {
    pub instance_id: Option<String>,
    pub epoch: i32,
    pub reads: PartitionSet,
}

pub struct Crew {
    pub stage: Stage,
    pub members: BTreeMap<String, Reader>,
}

impl Crew {
    pub fn on(stage: Stage) -> Self {
        Self { stage, members: BTreeMap::new() }
    }

    /// A settled group of subscribers to `orders`.
    pub fn of(ids: &[&str]) -> Self {
        Self::with(ids.iter().map(|id| enrol(id, ORDERS)))
    }

    pub fn with(joins: impl IntoIterator<Item = ConsumerHeartbeat>) -> Self {
        let mut crew = Self::on(Stage::new());
        joins.into_iter().for_each(|join| crew.admit(join));
        crew
    }

    #[track_caller]
    pub fn admit(&mut self, join: ConsumerHeartbeat) {
        self.send(join).unwrap();
        self.settle();
    }

    pub fn send(&mut self, beat: ConsumerHeartbeat) -> Result<Orders, ErrorCode> {
        let instance_id = beat.member.instance_id.clone();
        let orders = self.stage.call(beat)?;
        let reader = self.members.entry(orders.member_id.clone()).or_default();
        let reads = orders.assignment.clone().unwrap_or(reader.reads.clone());
        *reader = Reader { instance_id, epoch: orders.epoch, reads };
        self.members.retain(|_, reader| reader.epoch > 0);
        Ok(orders)
    }

    /// The heartbeat that a member would send now.
    pub fn next(&self, id: &str) -> ConsumerHeartbeat {
        let Reader { instance_id, epoch, reads } = self.members[id].clone();
        let member = Identity { instance_id, ..dynamic(id) };
        ConsumerHeartbeat { member, owned: Some(reads), ..bare(id, epoch) }
    }

    #[track_caller]
    pub fn beat(&mut self, id: &str) -> Orders {
        self.send(self.next(id)).unwrap()
    }

    #[track_caller]
    pub fn leave(&mut self, id: &str, epoch: i32) {
        self.send(ConsumerHeartbeat { epoch, ..self.next(id) }).unwrap();
    }

    /// Hearing, acknowledging and receiving take one round each.
    #[track_caller]
    pub fn settle(&mut self) {
        for _ in 0..3 {
            for id in self.members.keys().cloned().collect::<Vec<_>>() {
                self.beat(&id);
            }
        }
    }

    /// Lets time pass while these members send heartbeats that acknowledge nothing.
    pub fn wait_with(&mut self, alive: &[&str], seconds: u64) {
        for _ in 0..seconds {
            alive.iter().for_each(|id| _ = self.send(bare(id, self.members[*id].epoch)));
            self.stage.wait(secs(1));
        }
    }

    pub fn hand(&self, id: &str) -> Hand {
        self.stage.name(&self.members[id].reads)
    }

    pub fn counts(&self) -> Vec<usize> {
        self.members.values().map(|reader| reader.reads.len()).collect()
    }

    pub fn commit(&mut self, id: &str, epoch: i32, hand: &Hand) -> Outcome {
        self.stage.store(commit_in(&dynamic(id), epoch, hand))
    }
}

pub fn commit_in(member: &Identity, epoch: i32, hand: &Hand) -> Commit {
    Commit {
        member: member.clone(),
        generation: epoch,
        dialect: CommitDialect::MemberEpochs,
        offsets: by_topic(hand, &position(1)),
        ..commit("orders", 1)
    }
}

impl Stage {
    /// Partitions of deleted topics are left out.
    pub fn name(&self, partitions: &PartitionSet) -> Hand {
        let named = partitions.iter().map(|id| Some((self.topics.name_of(id.topic)?, id.index)));
        named.flatten().map(|(topic, index)| (topic.to_owned(), index)).collect()
    }

    pub fn consumers(&mut self) -> Result<ConsumersDescription, ErrorCode> {
        self.call(DescribeConsumers { group_id: "g".into() })
    }

    pub fn listed(&mut self) -> Option<(GroupType, GroupState)> {
        self.call(List).unwrap().pop().map(|group| (group.group_type, group.state))
    }

    pub fn member_ids(&mut self) -> Vec<String> {
        let members = self.consumers().unwrap().members.into_iter();
        members.map(|described| described.member.member_id).collect()
    }
}
