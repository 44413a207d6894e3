//! Clients of either protocol that act one step at a time, and take their time to revoke.

use carril_groups::*;
use carril_wire::ErrorCode::{self, *};
use carril_wire::consumer_protocol::Assignment;

use super::crew::commit_in;
use crate::calls::{Seat, *};
use crate::stage::{Sent, Stage};
use crate::steering::clients::{COOPERATIVE, Hand, assigned, subscribe};

/// A leader's assignment, without the user data that would keep its group classic.
pub fn plain_proposal(seat: &Seat) -> SyncGroup {
    let mut sync = seat.propose();
    for (_, bytes) in &mut sync.assignments {
        *bytes = Assignment { user_data: "".into(), ..Assignment::read(bytes).unwrap() }.write();
    }
    sync
}

pub enum Actor {
    Modern(Box<Modern>),
    Classic(Box<Classic>),
}

impl Actor {
    pub fn step(&mut self, stage: &mut Stage, rng: &mut fastrand::Rng) {
        match self {
            Self::Modern(actor) => actor.step(stage, rng),
            Self::Classic(actor) => actor.step(stage),
        }
    }

    pub fn reads(&self, stage: &Stage) -> Hand {
        match self {
            Self::Modern(actor) => stage.name(&actor.reads),
            Self::Classic(actor) => actor.reads.clone(),
        }
    }

    pub fn leave(self, stage: &mut Stage) {
        match self {
            Self::Modern(actor) => {
                let epoch =
                    actor.hello.member.instance_id.as_ref().map_or(LEAVE_EPOCH, |_| AWAY_EPOCH);
                _ = stage.call(ConsumerHeartbeat { epoch, ..actor.hello });
            }
            Self::Classic(actor) if actor.member.instance_id.is_none() => {
                _ = stage.call(leave(&actor.member));
            }
            Self::Classic(_) => {}
        }
    }
}

pub struct Modern {
    pub hello: ConsumerHeartbeat,
    epoch: i32,
    reads: PartitionSet,
    told: Option<PartitionSet>,
    /// Whether the last answer was lost, so that the next heartbeat says everything.
    is_unsure: bool,
}

impl Modern {
    pub fn start(hello: ConsumerHeartbeat) -> Actor {
        let reads = PartitionSet::new();
        Actor::Modern(Box::new(Self {
            hello,
            epoch: JOIN_EPOCH,
            reads,
            told: None,
            is_unsure: true,
        }))
    }

    pub fn resubscribe(&mut self, hello: ConsumerHeartbeat) {
        (self.hello.topics, self.hello.pattern, self.is_unsure) =
            (hello.topics, hello.pattern, true);
    }

    fn step(&mut self, stage: &mut Stage, rng: &mut fastrand::Rng) {
        self.commit(stage);
        // It gains partitions at once, and may go on reading others for a while.
        if let Some(told) = self.told.take_if(|_| rng.bool()) {
            self.reads = told;
        }
        let (epoch, owned) = (self.epoch, Some(self.reads.clone()));
        let mut beat = ConsumerHeartbeat { epoch, owned, ..self.hello.clone() };
        if !self.is_unsure {
            (beat.topics, beat.pattern, beat.rebalance_timeout) = (None, None, None);
        }
        match stage.call(beat) {
            Ok(_) if rng.u8(..10) == 0 => self.is_unsure = true,
            Ok(orders) => self.obey(orders),
            Err(code) => assert_eq!((code, self.epoch), (UnreleasedInstanceId, JOIN_EPOCH)),
        }
    }

    fn obey(&mut self, orders: Orders) {
        (self.epoch, self.is_unsure) = (orders.epoch, false);
        self.reads.extend(orders.assignment.iter().flatten());
        self.told = orders.assignment.or(self.told.take());
    }

    fn commit(&self, stage: &mut Stage) {
        let hand = stage.name(&self.reads);
        if !hand.is_empty() {
            assert_eq!(stage.store(commit_in(&self.hello.member, self.epoch, &hand)), Ok(()));
        }
    }
}

pub struct Classic {
    member: Identity,
    assignor: &'static str,
    reads: Hand,
    phase: Phase,
}

enum Phase {
    Outside,
    Joining(Sent<Join>),
    Syncing(Seat, Sent<SyncGroup>),
    /// It is still reading more than this assignment.
    Revoking(Hand),
    Inside(Seat),
}

impl Classic {
    pub fn start(member: Identity, assignor: &'static str) -> Actor {
        Actor::Classic(Box::new(Self {
            member,
            assignor,
            reads: Hand::new(),
            phase: Phase::Outside,
        }))
    }

    fn step(&mut self, stage: &mut Stage) {
        let phase = std::mem::replace(&mut self.phase, Phase::Outside);
        self.phase = self.next(phase, stage).unwrap_or_else(|code| {
            // A coordinator's successor knows only those generations that had an assignment.
            if !matches!(code, RebalanceInProgress | NotCoordinator) {
                self.reads.clear();
            }
            if matches!(code, UnknownMemberId | FencedInstanceId) {
                self.member.member_id.clear();
            }
            Phase::Outside
        });
    }

    fn next(&mut self, phase: Phase, stage: &mut Stage) -> Result<Phase, ErrorCode> {
        Ok(match phase {
            Phase::Outside => self.join(stage),
            Phase::Joining(sent) if stage.is_parked(&sent) => Phase::Joining(sent),
            Phase::Joining(sent) => self.sync(stage.answer(sent)?, stage),
            Phase::Syncing(seat, sent) if stage.is_parked(&sent) => Phase::Syncing(seat, sent),
            Phase::Syncing(seat, sent) => {
                let hand = assigned(&stage.answer(sent)?);
                self.reads.extend(hand.clone());
                if hand == self.reads { Phase::Inside(seat) } else { Phase::Revoking(hand) }
            }
            Phase::Revoking(hand) => {
                self.reads = hand;
                self.join(stage)
            }
            Phase::Inside(seat) => stage.call(seat.heartbeat()).map(|()| Phase::Inside(seat))?,
        })
    }

    fn join(&mut self, stage: &mut Stage) -> Phase {
        if self.assignor != COOPERATIVE {
            self.reads.clear();
        }
        let join = modern(subscribe(&self.member, self.assignor, &["orders"], &self.reads));
        Phase::Joining(stage.send(Join { session_timeout: secs(45), ..join }))
    }

    fn sync(&mut self, outcome: JoinOutcome, stage: &mut Stage) -> Phase {
        let place = match outcome {
            JoinOutcome::Joined(place) => place,
            JoinOutcome::MemberIdRequired(id) => {
                self.member.member_id = id;
                return Phase::Outside;
            }
        };
        let seat = Seat::new(place, self.member.instance_id.clone());
        self.member = seat.member.clone();
        let sent = stage.send(plain_proposal(&seat));
        Phase::Syncing(seat, sent)
    }
}
