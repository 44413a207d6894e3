//! A group whose members act in step, for scenarios.

use carril_groups::*;

use super::clients::*;
use crate::calls::{Seat, *};
use crate::stage::{Sent, Stage};

pub struct Player {
    pub seat: Seat,
    pub topics: Vec<&'static str>,
    pub reads: Hand,
}

pub struct Team {
    pub stage: Stage,
    pub assignor: &'static str,
    pub players: Vec<Player>,
}

impl Team {
    /// Three dynamic members. Member N reads the partitions of `orders` that are N modulo 3.
    pub fn of(assignor: &'static str) -> Self {
        Self::with(assignor, &["orders"], [(); 3].map(|()| Identity::default()))
    }

    pub fn of_instances(assignor: &'static str) -> Self {
        Self::with(assignor, &["orders"], ["a", "b", "c"].map(instance))
    }

    /// A settled group that has committed every partition.
    pub fn with(assignor: &'static str, topics: &[&'static str], members: [Identity; 3]) -> Self {
        let mut team = Self { stage: Stage::new(), assignor, players: Vec::new() };
        members.iter().for_each(|member| team.admit(member, topics));
        team.players.sort_by_key(|player| player.seat.member.member_id.clone());
        team.sync();
        for Player { seat, reads, .. } in &team.players {
            team.stage.store(seat.commit_all(reads, 1)).unwrap();
        }
        team
    }

    /// Three dynamic members, of which the first has lost partition 0 to the second.
    pub fn steered(assignor: &'static str) -> Self {
        let mut team = Self::of(assignor);
        team.steer([0], 1).unwrap();
        team.settle();
        team
    }

    pub fn steer(&mut self, indexes: impl IntoIterator<Item = i32>, to: usize) -> Outcome {
        self.stage.steer(&orders(indexes), &self.players[to].seat.member)
    }

    /// Forms a generation with one more member.
    pub fn admit(&mut self, member: &Identity, topics: &[&'static str]) {
        let sent = self.stage.send(subscribe(member, self.assignor, topics, &Hand::new()));
        self.join();
        let seat = self.stage.seat(sent);
        self.players.push(Player { seat, topics: topics.to_vec(), reads: Hand::new() });
    }

    pub fn remove(&mut self, at: usize) {
        self.stage.call(leave(&self.players.remove(at).seat.member)).unwrap();
    }

    pub fn send_join(&mut self, at: usize) -> Sent<Join> {
        let Player { seat, topics, reads } = &self.players[at];
        let claims = if self.assignor == COOPERATIVE { reads.clone() } else { Hand::new() };
        self.stage.send(subscribe(&seat.member, self.assignor, topics, &claims))
    }

    /// Everybody joins, the leader first, since it can open a round.
    pub fn join(&mut self) {
        let mut order: Vec<_> = (0..self.players.len()).collect();
        order.sort_by_key(|at| self.players[*at].seat.place.members.is_empty());
        let sent: Vec<_> = order.into_iter().map(|at| (at, self.send_join(at))).collect();
        if sent.iter().any(|(_, sent)| self.stage.is_parked(sent)) {
            self.stage.wait(secs(2));
        }
        for (at, sent) in sent {
            self.players[at].seat = self.stage.seat(sent);
        }
    }

    pub fn leader(&self) -> &Seat {
        let mut seats = self.players.iter().map(|player| &player.seat);
        seats.find(|seat| !seat.place.members.is_empty()).unwrap()
    }

    pub fn sync(&mut self) {
        self.sync_with(self.leader().propose());
    }

    pub fn sync_with(&mut self, proposal: SyncGroup) {
        self.stage.call(proposal).unwrap();
        for player in &mut self.players {
            player.reads = assigned(&self.stage.call(player.seat.sync()).unwrap());
        }
    }

    pub fn rebalance(&mut self) {
        self.join();
        self.sync();
    }

    pub fn settle(&mut self) {
        for _ in 0..2 {
            if !self.roster().is_settled {
                self.rebalance();
            }
        }
        assert!(self.roster().is_settled);
    }

    /// Lets time pass while these members send heartbeats.
    pub fn wait_with(&mut self, alive: &[usize], seconds: u64) {
        for _ in 0..seconds {
            alive.iter().for_each(|at| _ = self.stage.call(self.players[*at].seat.heartbeat()));
            self.stage.wait(secs(1));
        }
    }

    pub fn roster(&mut self) -> Roster {
        self.stage.roster().unwrap()
    }

    /// The members that read a partition of `orders`.
    pub fn readers(&self, index: i32) -> Vec<usize> {
        let partition = ("orders".to_owned(), index);
        (0..self.players.len()).filter(|at| self.players[*at].reads.contains(&partition)).collect()
    }

    pub fn hands(&self) -> Vec<Hand> {
        self.players.iter().map(|player| player.reads.clone()).collect()
    }

    pub fn counts(&self) -> Vec<usize> {
        self.players.iter().map(|player| player.reads.len()).collect()
    }
}
