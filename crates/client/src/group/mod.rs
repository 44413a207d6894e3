//! A member of a classic group that reads one topic.
//!
//! It commits before each rebalance and reads nothing during it, which suits eager and cooperative
//! groups alike.

mod assign;
mod commits;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use carril_metadata::Address;
use carril_wire::consumer_protocol::{Assignment, PROTOCOL_TYPE, Subscription};
use carril_wire::{Askable, ErrorCode, Offset};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;
use tokio::time::Instant;

use crate::client::{REQUEST_WAIT, address};
use crate::{Client, Error, text};

const HEARTBEAT_EVERY: Duration = Duration::from_secs(1);
const SESSION_MS: i32 = 30_000;
const REBALANCE_MS: i32 = 300_000;
/// Longer than other clients' default for a rebalance.
const JOIN_WAIT: Duration = Duration::from_secs(330);
const LEAVE_WAIT: Duration = Duration::from_secs(2);
/// Others hand partitions over in a second rebalance, within about a heartbeat of the first.
const SETTLING: Duration = Duration::from_secs(6);
/// The version that has the owned partitions and their generation.
const SUBSCRIPTION_VERSION: i16 = 2;
const NO_GENERATION: i32 = -1;
const JOINING: &str = "join the group";

type Offsets = BTreeMap<i32, Offset>;

pub(crate) struct Member {
    client: Client,
    group: GroupId,
    topic: TopicName,
    coordinator: Option<Address>,
    id: StrBytes,
    generation: i32,
    owned: BTreeSet<i32>,
    /// What the coordinator is known to have for the owned partitions.
    committed: Offsets,
    /// `None` while a rebalance is due.
    settled_from: Option<Instant>,
    next_heartbeat: Instant,
    /// Of the topic, when we last looked.
    partitions: i32,
}

impl Member {
    pub fn new(client: &Client, group: &str, topic: &TopicName) -> Self {
        Self {
            client: client.clone(),
            group: GroupId(text(group)),
            topic: topic.clone(),
            coordinator: None,
            id: StrBytes::default(),
            generation: NO_GENERATION,
            owned: BTreeSet::new(),
            committed: Offsets::new(),
            settled_from: None,
            next_heartbeat: Instant::now(),
            partitions: 0,
        }
    }

    pub fn owned(&self) -> &BTreeSet<i32> {
        &self.owned
    }

    pub fn must_rejoin(&self) -> bool {
        self.settled_from.is_none()
    }

    /// Whether no further partitions are to be expected.
    pub fn is_settled(&self) -> bool {
        self.settled_from.is_some_and(|from| from <= Instant::now())
    }

    /// New partitions are dealt out only by a rebalance.
    pub fn notice_partitions(&mut self, count: i32) {
        if count > self.partitions {
            (self.partitions, self.settled_from) = (count, None);
        }
    }

    /// Commits and sends a heartbeat, if that is due.
    pub async fn attend(&mut self, done: &Offsets) -> Result<(), Error> {
        if self.generation == NO_GENERATION || Instant::now() < self.next_heartbeat {
            return Ok(());
        }
        let outcome = match self.heartbeat().await {
            Ok(()) => self.commit(done).await,
            failed => failed,
        };
        self.heed(outcome)?;
        self.next_heartbeat = Instant::now() + HEARTBEAT_EVERY;
        Ok(())
    }

    /// One try at a rebalance. Returns the partitions that have been ours all along.
    pub async fn rejoin(&mut self, done: &Offsets) -> Result<BTreeSet<i32>, Error> {
        let outcome = self.commit(done).await;
        self.heed(outcome)?;
        let (before, last_generation) = (self.owned.clone(), self.generation);
        let outcome = self.rebalance().await;
        self.heed(outcome)?;
        // In a generation that we missed, an eager group may have given them to others and back.
        let is_unbroken = self.generation <= last_generation.saturating_add(1);
        let kept = if is_unbroken { &before & &self.owned } else { BTreeSet::new() };
        self.committed.retain(|partition, _| kept.contains(partition));
        Ok(kept)
    }

    /// If it fails, the session lapses instead.
    pub async fn leave(mut self) {
        if !self.id.is_empty() {
            let me = MemberIdentity::default().with_member_id(self.id.clone());
            let request = LeaveGroupRequest::default().with_group_id(self.group.clone());
            _ = self.call(&request.with_members(vec![me]), LEAVE_WAIT).await;
        }
    }

    /// Acts on the errors by which a coordinator steers its members, and returns the others.
    fn heed(&mut self, outcome: Result<(), Error>) -> Result<(), Error> {
        match outcome.as_ref().err().and_then(Error::code) {
            Some(ErrorCode::RebalanceInProgress | ErrorCode::MemberIdRequired) => {}
            Some(code @ (ErrorCode::UnknownMemberId | ErrorCode::IllegalGeneration)) => {
                self.generation = NO_GENERATION;
                self.owned.clear();
                if code == ErrorCode::UnknownMemberId {
                    self.id = StrBytes::default();
                }
            }
            _ => return outcome,
        }
        self.settled_from = None;
        Ok(())
    }

    async fn heartbeat(&mut self) -> Result<(), Error> {
        let request = HeartbeatRequest::default()
            .with_group_id(self.group.clone())
            .with_generation_id(self.generation)
            .with_member_id(self.id.clone());
        let reply = self.call(&request, REQUEST_WAIT).await?;
        self.check(reply.error_code, "stay in the group")
    }

    async fn rebalance(&mut self) -> Result<(), Error> {
        let joined = self.call(&self.join_request(), JOIN_WAIT).await?;
        if !joined.member_id.is_empty() {
            self.id = text(&joined.member_id);
        }
        self.check(joined.error_code, JOINING)?;
        let request = SyncGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_generation_id(joined.generation_id)
            .with_member_id(self.id.clone())
            .with_assignments(self.assign(&joined).await?);
        let synced = self.call(&request, JOIN_WAIT).await?;
        self.check(synced.error_code, JOINING)?;
        let assignment = Assignment::read(&synced.assignment);
        let mut assignment = assignment.ok_or(Error::Nonsense("has an unreadable assignment"))?;
        let owned = assignment.partitions.remove(self.topic.as_str()).unwrap_or_default();
        // What a cooperative member gives up finds its next owner only if it joins again.
        let is_cooperative = joined.protocol_name.as_deref() == Some(assign::COOPERATIVE);
        let is_final = !is_cooperative || self.owned.is_subset(&owned);
        let settling = if joined.members.len() == 1 { Duration::ZERO } else { SETTLING };
        self.settled_from = is_final.then(|| Instant::now() + settling);
        (self.generation, self.owned) = (joined.generation_id, owned);
        Ok(())
    }

    fn join_request(&self) -> JoinGroupRequest {
        let subscription = Subscription {
            version: SUBSCRIPTION_VERSION,
            topics: [self.topic.to_string()].into(),
            owned: [(self.topic.to_string(), self.owned.clone())].into(),
            generation: Some(self.generation),
            ..Subscription::default()
        };
        let protocol = |name| {
            let protocol = JoinGroupRequestProtocol::default().with_name(text(name));
            protocol.with_metadata(subscription.write())
        };
        JoinGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_session_timeout_ms(SESSION_MS)
            .with_rebalance_timeout_ms(REBALANCE_MS)
            .with_member_id(self.id.clone())
            .with_protocol_type(text(PROTOCOL_TYPE))
            .with_protocols([assign::COOPERATIVE, assign::RANGE].map(protocol).into())
    }

    /// Only the leader is told of the members, so the others assign nothing.
    async fn assign(
        &self,
        joined: &JoinGroupResponse,
    ) -> Result<Vec<SyncGroupRequestAssignment>, Error> {
        let read = |member: &join_group_response::JoinGroupResponseMember| {
            (member.member_id.to_string(), Subscription::read(&member.metadata).unwrap_or_default())
        };
        let members: BTreeMap<_, _> = joined.members.iter().map(read).collect();
        let topics: BTreeSet<_> = members.values().flat_map(|member| &member.topics).collect();
        if topics.is_empty() {
            return Ok(Vec::new());
        }
        let mut counts = BTreeMap::new();
        for topic in self.client.describe(topics.into_iter().map(|it| TopicName(text(it)))).await? {
            if ErrorCode::try_from_code(topic.error_code) == Some(ErrorCode::LeaderNotAvailable) {
                Error::check(topic.error_code, JOINING)?;
            }
            counts.insert(topic.name.unwrap_or_default().to_string(), topic.partitions.len());
        }
        let assignor = joined.protocol_name.as_deref().unwrap_or_default();
        let encode = |(id, partitions)| {
            let assignment = Assignment { partitions, ..Assignment::default() }.write();
            SyncGroupRequestAssignment::default()
                .with_member_id(text(id))
                .with_assignment(assignment)
        };
        Ok(assign::assign(assignor, &members, &counts).into_iter().map(encode).collect())
    }

    async fn call<R: Askable>(
        &mut self,
        request: &R,
        wait: Duration,
    ) -> Result<R::Response, Error> {
        let coordinator = match self.coordinator.take() {
            Some(known) => known,
            None => self.find_coordinator().await?,
        };
        let reply = self.client.call(&coordinator, request, wait).await?;
        self.coordinator = Some(coordinator);
        Ok(reply)
    }

    async fn find_coordinator(&self) -> Result<Address, Error> {
        let request = FindCoordinatorRequest::default().with_key(self.group.0.clone());
        let found = self.client.call_any(&request).await?;
        Error::check(found.error_code, "find the group's coordinator")?;
        address(&found.host, found.port).ok_or(Error::Nonsense("has no proper address"))
    }

    /// After a passing error the coordinator may be another.
    fn check(&mut self, code: i16, deed: &'static str) -> Result<(), Error> {
        let outcome = Error::check(code, deed);
        self.coordinator.take_if(|_| outcome.as_ref().is_err_and(Error::is_passing));
        outcome
    }
}
