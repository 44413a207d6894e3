//! Requests as consumers of group `g` send them, and the steps that scenarios share.

use std::time::Duration;

use bytes::Bytes;
use carril_groups::*;
use carril_wire::{ErrorCode, Offset};

use crate::stage::{Sent, Stage};

pub const SESSION: Duration = secs(10);
pub const REBALANCE: Duration = secs(60);

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn dynamic(member_id: &str) -> Identity {
    Identity { member_id: member_id.to_owned(), instance_id: None }
}

pub fn instance(name: &str) -> Identity {
    Identity { member_id: String::new(), instance_id: Some(name.to_owned()) }
}

/// A subscription to `orders`, followed by whatever the assignor adds.
pub fn protocol(name: &str, user_data: &[u8]) -> Protocol {
    let metadata = [b"\0\0\0\0\0\x01\0\x06orders", user_data].concat().into();
    Protocol { name: name.to_owned(), metadata }
}

/// A join that is let in without MEMBER_ID_REQUIRED.
pub fn join(member: &Identity) -> Join {
    Join {
        group_id: "g".into(),
        member: member.clone(),
        client: Client { id: "app".into(), host: "/127.0.0.1".into(), user: None },
        session_timeout: SESSION,
        rebalance_timeout: Some(REBALANCE),
        protocol_type: "consumer".into(),
        protocols: vec![protocol("range", b"")],
        dialect: Dialect::Original,
    }
}

pub fn newcomer() -> Join {
    join(&Identity::default())
}

pub fn modern(join: Join) -> Join {
    Join { dialect: Dialect::SkipAssignment, ..join }
}

pub fn leave(member: &Identity) -> Leave {
    Leave { group_id: "g".into(), members: vec![member.clone()] }
}

pub fn position(offset: i64) -> Position {
    Position { offset: Offset(offset), leader_epoch: None, metadata: String::new() }
}

/// A commit to partition 0 from outside the group.
pub fn commit(topic: &str, offset: i64) -> Commit {
    Commit {
        group_id: "g".into(),
        member: Identity::default(),
        generation: -1,
        dialect: Default::default(),
        retention: None,
        offsets: [(topic.to_owned(), [(0, position(offset))].into())].into(),
    }
}

/// A member in one generation.
#[derive(Clone)]
pub struct Seat {
    pub member: Identity,
    pub place: Joined,
}

impl Seat {
    pub fn new(place: Joined, instance_id: Option<String>) -> Self {
        Self { member: Identity { member_id: place.member_id.clone(), instance_id }, place }
    }

    pub fn heartbeat(&self) -> Heartbeat {
        let (member, generation) = (self.member.clone(), self.place.generation);
        Heartbeat { group_id: "g".into(), member, generation }
    }

    /// A leader assigns each member its own id.
    pub fn sync(&self) -> SyncGroup {
        let ids = self.place.members.iter().map(|listed| &listed.member.member_id);
        SyncGroup {
            group_id: "g".into(),
            member: self.member.clone(),
            generation: self.place.generation,
            protocol_type: Some(self.place.protocol_type.clone()),
            protocol_name: Some(self.place.protocol_name.clone()),
            assignments: ids.map(|id| (id.clone(), Bytes::from(id.clone()))).collect(),
        }
    }

    pub fn commit(&self, topic: &str, offset: i64) -> Commit {
        let (member, generation) = (self.member.clone(), self.place.generation);
        Commit { member, generation, ..commit(topic, offset) }
    }
}

impl Stage {
    #[track_caller]
    pub fn seat(&mut self, sent: Sent<Join>) -> Seat {
        match self.answer(sent) {
            Ok(JoinOutcome::Joined(place)) => {
                let members = self.describe().unwrap().members;
                let own = members.into_iter().find(|m| m.member.member_id == place.member_id);
                Seat::new(place, own.unwrap().member.instance_id)
            }
            other => panic!("the join was answered with {other:?}"),
        }
    }

    /// Sends a join that must be seated at once.
    #[track_caller]
    pub fn enter(&mut self, join: Join) -> Seat {
        let sent = self.send(join);
        self.seat(sent)
    }

    #[track_caller]
    pub fn ask_for_id(&mut self) -> Identity {
        match self.call(modern(newcomer())) {
            Ok(JoinOutcome::MemberIdRequired(id)) => dynamic(&id),
            other => panic!("the join was answered with {other:?}"),
        }
    }

    /// Forms generation 2 of two members, the leader first. Neither has synced.
    pub fn joined_pair(&mut self, leader: Join, follower: Join) -> (Seat, Seat) {
        let first = self.enter(leader.clone());
        let follower = self.send(follower);
        let leader = self.send(Join { member: first.member, ..leader });
        self.wait(millis(500));
        (self.seat(leader), self.seat(follower))
    }

    pub fn stable_pair(&mut self, leader: Join, follower: Join) -> (Seat, Seat) {
        let (leader, follower) = self.joined_pair(leader, follower);
        self.call(leader.sync()).unwrap();
        self.call(follower.sync()).unwrap();
        (leader, follower)
    }

    /// Lets time pass while a member keeps sending heartbeats.
    pub fn wait_alive(&mut self, seat: &Seat, span: Duration) {
        for _ in 0..span.as_secs() {
            let beat = self.call(seat.heartbeat());
            assert!(matches!(beat, Ok(()) | Err(ErrorCode::RebalanceInProgress)), "{beat:?}");
            self.wait(secs(1));
        }
    }

    pub fn describe(&mut self) -> Option<Description> {
        self.call(Describe { group_id: "g".into() }).unwrap()
    }

    pub fn state(&mut self) -> GroupState {
        self.describe().unwrap().state
    }

    /// Sends a commit of one partition.
    pub fn store(&mut self, commit: Commit) -> Outcome {
        self.call(commit)?.into_values().flat_map(|outcomes| outcomes.into_values()).collect()
    }

    /// The committed offset of partition 0.
    pub fn committed(&mut self, topic: &str) -> Option<i64> {
        let partitions = Some([(topic.to_owned(), [0].into())].into());
        let found =
            self.call(FetchOffsets { group_id: "g".into(), member: None, partitions }).unwrap();
        found[topic][&0].as_ref().map(|position| position.offset.0)
    }
}
