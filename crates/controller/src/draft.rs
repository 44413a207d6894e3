//! The next metadata change, built one command at a time.

use std::ops::Range;

use carril_metadata::settings::Startup;
use carril_metadata::{Change, Image, Record};
use carril_wire::{ErrorCode, NodeId, ProducerId, Refusal};
use fastrand::Rng;

use crate::names::Spellings;
use crate::placement::Census;
use crate::{Command, Found, Note, Outcome};

const PRODUCER_ID_BLOCK: i64 = 1000;

/// Decides commands on top of a committed image. Each sees the effect of those before it.
///
/// An outcome holds only once the finished change has taken effect.
pub struct Draft<'a> {
    pub(crate) image: Image,
    pub(crate) startup: &'a Startup,
    pub(crate) rng: &'a mut Rng,
    /// Taken on the first placement and kept current, so a batch walks the cluster only once.
    pub(crate) census: Option<Census>,
    /// Likewise, for the names of topics.
    pub(crate) spellings: Option<Spellings>,
    /// The node with the oldest release, unless all have this one.
    pub(crate) outdated: Option<Outdated>,
    records: Vec<Record>,
}

/// A node of an older release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outdated {
    pub node: NodeId,
    /// The newest metadata format that it reads.
    pub format: u16,
}

impl Outdated {
    pub fn knows(&self, command: &Command) -> bool {
        command.format() <= self.format
    }

    /// The answer to a command that it does not know.
    pub fn refusal(&self) -> Refusal {
        let message = format!("Node {} runs an older Carril: upgrade every node first.", self.node);
        Refusal::new(ErrorCode::UnsupportedVersion, message)
    }
}

impl<'a> Draft<'a> {
    pub fn new(image: Image, startup: &'a Startup, rng: &'a mut Rng) -> Self {
        Self {
            image,
            startup,
            rng,
            census: None,
            spellings: None,
            outdated: None,
            records: Vec::new(),
        }
    }

    /// Makes no record that the release of `node`, if there is one, could not read.
    pub fn sparing(self, node: Option<Outdated>) -> Self {
        Self { outdated: node, ..self }
    }

    /// Decides one command. A refused command leaves no records.
    pub fn decide(&mut self, command: Command) -> Result<Outcome, Refusal> {
        if let Some(node) = self.outdated.filter(|node| !node.knows(&command)) {
            return Err(node.refusal());
        }
        let before = self.records.len();
        let outcome = self.dispatch(command);
        assert!(outcome.is_ok() || self.records.len() == before, "a refusal left records");
        outcome
    }

    /// The image as it will be if the change takes effect, but for its version.
    pub fn image(&self) -> &Image {
        &self.image
    }

    pub fn record_count(&self) -> usize {
        self.records.len()
    }

    /// The change to propose, unless no command changed anything.
    pub fn finish(self) -> Option<Change> {
        let change = Change { based_on: self.image.version(), records: self.records };
        (!change.records.is_empty()).then_some(change)
    }

    fn dispatch(&mut self, command: Command) -> Result<Outcome, Refusal> {
        use {Command as C, Outcome as O};
        match command {
            C::Found(call) => {
                self.found(call);
                Ok(O::Found(()))
            }
            C::AllocateProducerIds(_) => Ok(O::AllocateProducerIds(self.allocate_producer_ids())),
            C::Register(call) => self.register(call).map(O::Register),
            C::Fence(call) => self.fence(call).map(O::Fence),
            C::Unfence(call) => self.unfence(call).map(O::Unfence),
            C::Stop(call) => self.stop(call).map(O::Stop),
            C::ChangeIsr(call) => self.change_isr(&call).map(O::ChangeIsr),
            C::ReplicaFailed(call) => self.replica_failed(call).map(O::ReplicaFailed),
            C::Recover(call) => self.recover(&call).map(O::Recover),
            C::RestoreLeaders(_) => self.restore_leaders().map(O::RestoreLeaders),
            C::GrowInternalTopics(_) => Ok(O::GrowInternalTopics(self.grow_internal_topics())),
            C::CreateTopic(call) => self.create_topic(call).map(O::CreateTopic),
            C::DeleteTopic(call) => self.delete_topic(call).map(O::DeleteTopic),
            C::AddPartitions(call) => self.add_partitions(call).map(O::AddPartitions),
            C::AlterConfig(call) => self.alter_config(call).map(O::AlterConfig),
            C::ElectLeader(call) => self.elect_leader(&call).map(O::ElectLeader),
            C::Reassign(call) => self.reassign(&call).map(O::Reassign),
            C::UnregisterNode(call) => self.unregister(call).map(O::UnregisterNode),
            C::Note(Note(decision)) => Ok(O::Note(self.note(*decision))),
            C::Measure(call) => {
                self.measure(call);
                Ok(O::Measure(()))
            }
            C::SetDuty(call) => self.set_duty(call).map(O::SetDuty),
            C::Relocate(call) => self.relocate(call).map(O::Relocate),
            C::EndFill(call) => self.end_fill(call).map(O::EndFill),
            C::UpgradeLogs(_) => {
                self.upgrade_logs();
                Ok(O::UpgradeLogs(()))
            }
            C::CreateRoute(call) => self.create_route(call).map(O::CreateRoute),
            C::AlterRoute(call) => self.alter_route(&call).map(O::AlterRoute),
            C::DeleteRoute(call) => self.delete_route(&call).map(O::DeleteRoute),
            C::AmendFeed(call) => {
                self.amend_feed(call);
                Ok(O::AmendFeed(()))
            }
            C::CreateAcl(call) => self.create_acl(call).map(O::CreateAcl),
            C::DeleteAcls(call) => Ok(O::DeleteAcls(self.delete_acls(&call))),
            C::AlterUser(call) => self.alter_user(call).map(O::AlterUser),
            C::AlterQuota(call) => self.alter_quota(call).map(O::AlterQuota),
        }
    }

    /// Adds a record. A command calls this only once nothing can refuse it any more.
    pub(crate) fn record(&mut self, record: Record) {
        if let Some(census) = &mut self.census {
            census.follow(&self.image, &record);
        }
        if let Some(spellings) = &mut self.spellings {
            spellings.follow(&self.image, &record);
        }
        self.image.apply(record.clone());
        self.records.push(record);
    }

    fn found(&mut self, Found(id): Found) {
        if self.image.cluster_id().is_none() {
            self.record(Record::Founded(id));
        }
    }

    fn allocate_producer_ids(&mut self) -> Range<ProducerId> {
        let start = self.image.next_producer_id();
        let end = ProducerId(start.0 + PRODUCER_ID_BLOCK);
        self.record(Record::ProducerIds(end));
        start..end
    }
}
