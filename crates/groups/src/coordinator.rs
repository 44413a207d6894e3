//! Routes requests, timers and replayed records to groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use carril_wire::{ErrorCode, ProducerId, Refusal, Timestamp};

use crate::consumer::check_heartbeat;
use crate::context::{Context, Usage};
use crate::group::Group;
use crate::records::{self, BadRecord, Change};
use crate::survey::Surveyor;
use crate::timers::Timers;
use crate::{
    CommitDialect, Config, EndTransaction, JOIN_EPOCH, MAX_ID_BYTES, Metadata, Outbox, Reply,
    Request, Ticket,
};

/// The partition of `__consumer_offsets` that holds a group: Java's string hash, as in Kafka.
pub fn partition_for(group_id: &str, partition_count: i32) -> i32 {
    let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    group_id.encode_utf16().fold(0, step).checked_abs().unwrap_or(0) % partition_count.max(1)
}

/// The groups of one partition of `__consumer_offsets`.
///
/// Go through the partition in order, with [`replay`](Self::replay) for a plain record,
/// [`replay_pending`](Self::replay_pending) for one in a transaction and
/// [`replay_marker`](Self::replay_marker) for a marker. Then call
/// [`loaded`](Self::loaded) once, then the rest. Changes take effect at once, so a coordinator
/// whose records could not be appended must be dropped and replayed.
pub struct Coordinator {
    config: Config,
    rng: fastrand::Rng,
    groups: BTreeMap<Arc<str>, Box<Group>>,
    usage: Usage,
    /// The groups in which each open transaction has written offsets.
    transactions: BTreeSet<(ProducerId, Arc<str>)>,
    /// Each group's earliest deadline.
    timers: Timers,
    chores: BTreeSet<(Chore, Arc<str>)>,
    surveyor: Surveyor,
    topic_changes: u64,
    last_retention_check: Timestamp,
    now: Timestamp,
}

/// Housekeeping that visits every group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    ForgetDeletedTopics,
    Expire,
}

impl Coordinator {
    pub fn new(config: Config, rng: fastrand::Rng) -> Self {
        Self {
            config,
            rng,
            groups: BTreeMap::new(),
            usage: Usage::default(),
            transactions: BTreeSet::new(),
            timers: Timers::default(),
            chores: BTreeSet::new(),
            surveyor: Surveyor::default(),
            topic_changes: 0,
            last_retention_check: Timestamp::default(),
            now: Timestamp::default(),
        }
    }

    /// Applies one stored record. Records of unknown types are skipped; a bad one changes nothing.
    pub fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), BadRecord> {
        let Some((group_id, change)) = records::read(key, value)? else { return Ok(()) };
        let (id, mut group) = self.take(group_id).unwrap_or_else(|| blank(group_id));
        group.replay(change);
        self.put_unless(Group::is_blank, id, group);
        Ok(())
    }

    /// Applies one stored record of a transactional batch.
    pub fn replay_pending(
        &mut self,
        producer: ProducerId,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), BadRecord> {
        let Some((group_id, change)) = records::read(key, value)? else { return Ok(()) };
        let Change::Offset { topic, partition, stored: Some(stored) } = change else {
            return Err(BadRecord::Transactional);
        };
        let (id, mut group) = self.take(group_id).unwrap_or_else(|| blank(group_id));
        group.replay_pending(producer, topic, partition, stored);
        self.put(id, group);
        self.note_pending(producer, group_id);
        Ok(())
    }

    /// Applies a stored marker.
    pub fn replay_marker(&mut self, end: EndTransaction) {
        self.end_transaction(end);
    }

    /// Ends the replay and gives every member a fresh session. Offsets of topics missing from
    /// `metadata` are deleted, so it must be at least as new as the election of this coordinator.
    pub fn loaded(&mut self, now: Timestamp, metadata: &dyn Metadata, out: &mut Outbox) {
        self.now = now;
        self.last_retention_check = now;
        for id in self.groups.keys().cloned().collect::<Vec<_>>() {
            self.visit(&id, metadata, out, Group::resume);
        }
        self.topics_changed(metadata, out);
    }

    /// Serves a request. Its reply is in this outbox or, for a join or a sync, in a later one.
    pub fn handle(
        &mut self,
        now: Timestamp,
        ticket: Ticket,
        request: Request,
        metadata: &dyn Metadata,
        out: &mut Outbox,
    ) {
        self.now = now;
        if let Request::ConsumerHeartbeat(beat) = &request
            && let Err(refusal) = check_heartbeat(beat, &self.config)
        {
            return out.replies.push((ticket, Reply::Refused(refusal)));
        }
        let Some(id) = request.group_id().map(str::to_owned) else {
            return out.replies.push((ticket, self.answer_for_all(&request, metadata)));
        };
        let producer = if let Request::TxnCommit(it) = &request { Some(it.producer) } else { None };
        if self.groups.contains_key(id.as_str()) {
            self.visit(&id, metadata, out, |group, cx| group.handle(ticket, request, cx));
        } else if let Some(reply) = self.answer_for_unknown(&id, &request) {
            out.replies.push((ticket, reply));
        } else {
            self.found(&id, metadata, out, |group, cx| group.handle(ticket, request, cx));
        }
        if let Some(producer) = producer {
            self.note_pending(producer, &id);
        }
    }

    /// Acts on every deadline up to `now`. Work may be left over: see [`deadline`](Self::deadline).
    pub fn tick(&mut self, now: Timestamp, metadata: &dyn Metadata, out: &mut Outbox) {
        self.now = now;
        while !out.is_full()
            && let Some(id) = self.timers.pop_due(now)
        {
            self.visit(&id, metadata, out, Group::tick);
        }
        if self.next_retention_check().is_some_and(|at| at <= now) {
            self.last_retention_check = now;
            self.schedule(Chore::Expire);
        }
        self.do_chores(metadata, out);
    }

    /// When to call [`tick`](Self::tick) next, possibly in the past. Any other call may change it.
    pub fn deadline(&self) -> Option<Timestamp> {
        let chores = (!self.chores.is_empty()).then_some(self.now);
        [chores, self.timers.next(), self.next_retention_check()].into_iter().flatten().min()
    }

    /// Deletes the offsets of topics that were deleted or re-created. It reads every offset, so
    /// call it when a topic goes away rather than on every change of metadata.
    pub fn topics_changed(&mut self, metadata: &dyn Metadata, out: &mut Outbox) {
        self.topic_changes += 1;
        self.schedule(Chore::ForgetDeletedTopics);
        self.do_chores(metadata, out);
    }

    /// Notes that a topic was created or has grown. Groups look into it at their next heartbeat.
    pub fn partitions_added(&mut self) {
        self.topic_changes += 1;
    }

    /// Notes that members may see other topics than before. Groups look into it in the same way.
    pub fn acls_changed(&mut self) {
        self.topic_changes += 1;
    }

    /// Lowered bounds apply to later requests; nothing is evicted.
    pub fn set_config(&mut self, config: Config) {
        self.config = config;
    }

    fn answer_for_all(&mut self, request: &Request, metadata: &dyn Metadata) -> Reply {
        let groups = self.groups.iter();
        match request {
            Request::Stats(_) => Reply::Stats(groups.map(|(id, group)| group.stats(id)).collect()),
            Request::Survey(survey) => {
                Reply::Survey(self.surveyor.answer(*survey, &self.groups, &self.config, metadata))
            }
            Request::EndTransaction(end) => {
                self.end_transaction(*end);
                Reply::EndTransaction(())
            }
            _ => Reply::List(groups.map(|(id, group)| group.listing(id)).collect()),
        }
    }

    fn note_pending(&mut self, producer: ProducerId, group_id: &str) {
        if let Some((id, group)) = self.groups.get_key_value(group_id)
            && group.pending().has(producer)
        {
            self.transactions.insert((producer, id.clone()));
        }
    }

    fn end_transaction(&mut self, end: EndTransaction) {
        let onward = self.transactions.range((end.producer, Arc::default())..);
        let own: Vec<_> = onward.take_while(|(of, _)| *of == end.producer).cloned().collect();
        for entry in own {
            self.transactions.remove(&entry);
            if let Some((id, mut group)) = self.take(&entry.1) {
                group.end_transaction(end, self.now);
                self.put_unless(Group::is_blank, id, group);
            }
        }
    }

    /// `None` where a blank group gives the right answer.
    fn answer_for_unknown(&self, id: &str, request: &Request) -> Option<Reply> {
        let not_found =
            || Refusal::new(ErrorCode::GroupIdNotFound, format!("Group {id} not found."));
        let refusal = match request {
            Request::Describe(_) => return Some(Reply::Describe(None)),
            Request::Delete(_) | Request::DeleteOffsets(_) | Request::Steer(_) => {
                ErrorCode::GroupIdNotFound.into()
            }
            Request::Commit(commit) if commit.generation >= 0 => match commit.dialect {
                CommitDialect::Generations => ErrorCode::IllegalGeneration.into(),
                CommitDialect::MemberEpochs => ErrorCode::GroupIdNotFound.into(),
            },
            Request::TxnCommit(commit) if commit.generation >= 0 => {
                ErrorCode::IllegalGeneration.into()
            }
            Request::DescribeConsumers(_) => not_found(),
            Request::ConsumerHeartbeat(beat) if beat.epoch != JOIN_EPOCH => not_found(),
            Request::Commit(_)
            | Request::TxnCommit(_)
            | Request::Join(_)
            | Request::ConsumerHeartbeat(_) => self.check_new_group(id).err()?,
            _ => return None,
        };
        Some(Reply::Refused(refusal))
    }

    fn check_new_group(&self, id: &str) -> Result<(), Refusal> {
        if id.len() > MAX_ID_BYTES {
            let cause = format!("a group id has at most {MAX_ID_BYTES} bytes");
            return Err(Refusal::new(ErrorCode::InvalidGroupId, cause));
        }
        let limit = self.config.limits.groups;
        if self.groups.len() >= limit {
            let cause = format!("this coordinator has reached its limit of {limit} groups");
            return Err(Refusal::new(ErrorCode::PolicyViolation, cause));
        }
        Ok(())
    }

    fn next_retention_check(&self) -> Option<Timestamp> {
        let interval = self.config.retention_check_interval.max(Duration::from_millis(1));
        (!self.groups.is_empty()).then(|| self.last_retention_check + interval)
    }

    fn schedule(&mut self, chore: Chore) {
        self.chores.extend(self.groups.keys().map(|id| (chore, id.clone())));
    }

    fn do_chores(&mut self, metadata: &dyn Metadata, out: &mut Outbox) {
        while !out.is_full()
            && let Some((chore, id)) = self.chores.pop_first()
        {
            let step = match chore {
                Chore::ForgetDeletedTopics => Group::forget_deleted_topics,
                Chore::Expire => Group::expire,
            };
            self.visit(&id, metadata, out, step);
        }
    }

    /// Runs a step on a group, if it exists.
    fn visit(&mut self, id: &str, metadata: &dyn Metadata, out: &mut Outbox, step: impl Step) {
        let Some((id, mut group)) = self.take(id) else { return };
        group.run(step, &mut self.context(&id, metadata, out));
        self.put_unless(Group::is_deleted, id, group);
    }

    /// Runs a step on a blank group, and keeps the group only if that left something in it.
    fn found(&mut self, id: &str, metadata: &dyn Metadata, out: &mut Outbox, step: impl Step) {
        let (id, mut group) = blank(id);
        group.run(step, &mut self.context(&id, metadata, out));
        if self.groups.is_empty() {
            self.last_retention_check = self.now;
        }
        self.put_unless(Group::is_blank, id, group);
    }

    fn context<'a>(
        &'a mut self,
        group_id: &'a str,
        metadata: &'a dyn Metadata,
        out: &'a mut Outbox,
    ) -> Context<'a> {
        let Self { now, config, usage, rng, topic_changes, .. } = self;
        let (now, topic_changes, others) = (*now, *topic_changes, *usage);
        Context { group_id, now, config, metadata, topic_changes, others, rng, out, trigger: None }
    }

    /// A group changes only between `take` and `put`, which keeps `usage` and `timers` exact.
    fn take(&mut self, id: &str) -> Option<(Arc<str>, Box<Group>)> {
        let (id, group) = self.groups.remove_entry(id)?;
        self.usage.subtract(group.usage());
        self.timers.cancel(&id);
        Some((id, group))
    }

    fn put_unless(&mut self, is_gone: fn(&Group) -> bool, id: Arc<str>, group: Box<Group>) {
        if !is_gone(&group) {
            return self.put(id, group);
        }
        for producer in group.pending().producers() {
            self.transactions.remove(&(producer, id.clone()));
        }
    }

    fn put(&mut self, id: Arc<str>, group: Box<Group>) {
        self.usage.add(group.usage());
        if let Some(at) = group.deadline() {
            self.timers.set(&id, at);
        }
        self.groups.insert(id, group);
    }
}

trait Step: FnOnce(&mut Group, &mut Context) {}

impl<F: FnOnce(&mut Group, &mut Context)> Step for F {}

fn blank(id: &str) -> (Arc<str>, Box<Group>) {
    (id.into(), Box::default())
}
