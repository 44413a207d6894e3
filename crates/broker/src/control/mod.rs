//! Runs the controller core on the node that leads the metadata quorum.
//!
//! [`Broker::decide`] is the entry point. A change takes effect only on the image that it was
//! decided on, so nothing here depends on knowing for sure who leads.

mod chores;
mod fencing;
mod handover;
mod voters;

use std::sync::Arc;

use carril_controller::{
    AlterConfig, Command, ConfigChange, ConfigResource, Draft, Found, Outdated,
};
use carril_metadata::settings::TopicSettings;
use carril_metadata::{Change, Image, Overrides, Resource};
use carril_quorum::ProposeError;
use carril_wire::{ErrorCode, Refusal};

use crate::Broker;
use crate::forward::unknown_outcome;
use crate::peer::question::Decisions;
pub(crate) use fencing::Sessions;
pub use voters::{QuorumMember, QuorumReport, VoterChange};

/// A change takes no further command once it has this many records.
const MAX_RECORDS: usize = 20_000;
const MIN_ISR: &str = "min.insync.replicas";

impl Broker {
    /// Does the controller's own work for as long as this node leads, term after term.
    pub(crate) async fn control(self: Arc<Self>) {
        let mut leader = self.quorum.leader();
        loop {
            let leadership = *leader.borrow_and_update();
            self.leadership.set(leadership);
            let is_controller = leadership.is_some_and(|now| now.member.node == self.me.id);
            self.sessions.reset(is_controller.then(|| self.services.clock.steady()));
            tokio::select! {
                biased;
                changed = leader.changed() => if changed.is_err() { return },
                _ = async { tokio::join!(biased; self.keep_fencing(), self.do_chores()) }, if is_controller => {}
                () = self.suspect_controller(), if !is_controller => {}
            }
        }
    }

    /// Decides and commits the leading `commands`. `None` if this node is not the controller.
    pub(crate) async fn decide(
        &self,
        commands: Vec<Command>,
    ) -> Option<Result<Decisions, Refusal>> {
        let _turn = self.deciding.lock().await;
        while self.controller() == Some(self.me.id) {
            let image = self.image();
            let (change, mut decisions) = self.draft(&image, &commands);
            let Some(change) = change else {
                // A refusal, too, must not come from a deposed controller's old image.
                self.quorum.confirm_leadership().await.ok()?;
                if self.image().version() == image.version() {
                    return Some(Ok(decisions));
                }
                continue;
            };
            decisions.version += 1;
            match self.quorum.propose(change.encode().into()).await {
                Ok(true) => return Some(Ok(decisions)),
                Ok(false) => {}
                Err(ProposeError::NotLeader) => break,
                Err(ProposeError::NoSpace) => {
                    let cause = "the controller's disk is full; free some space and try again";
                    return Some(Err(Refusal::new(ErrorCode::KafkaStorageError, cause)));
                }
                Err(_) => return Some(Err(unknown_outcome())),
            }
        }
        None
    }

    fn draft(&self, image: &Image, commands: &[Command]) -> (Option<Change>, Decisions) {
        let mut rng = self.rng();
        let mut draft =
            Draft::new(image.clone(), &self.startup, &mut rng).sparing(self.outdated(commands));
        if let Some(cluster) = self.peers.me().cluster {
            drop(draft.decide(Found(cluster).into()));
        }
        let mut outcomes = Vec::new();
        for command in commands {
            if let Command::Register(register) = command {
                self.sessions.heard(
                    register.node.id,
                    register.node.incarnation,
                    self.services.clock.steady(),
                );
            }
            outcomes.push(draft.decide(command.clone()));
            if draft.record_count() >= MAX_RECORDS {
                break;
            }
        }
        self.pin_min_isr(&mut draft);
        (draft.finish(), Decisions { version: image.version(), outcomes })
    }

    /// The node with the oldest release, among those that are registered or about to be.
    fn outdated(&self, commands: &[Command]) -> Option<Outdated> {
        let joining = commands.iter().filter_map(|command| match command {
            Command::Register(register) => Some(register.node.id),
            _ => None,
        });
        let joining = joining.filter_map(|node| self.peers.if_outdated(node));
        joining.chain(self.peers.outdated()).min_by_key(|node| node.format)
    }

    /// Leaders and the controller must agree on when the watermark stands still, so a cluster of
    /// several nodes keeps that default in its metadata and not in each node's flags.
    fn pin_min_isr(&self, draft: &mut Draft<'_>) {
        let image = draft.image();
        let overrides = image.overrides(Resource::Cluster);
        if image.nodes().count() > 1 && !overrides.contains_key(MIN_ISR) {
            let defaults = TopicSettings::resolve(&self.startup, image, &Overrides::new());
            let mut overrides = overrides.clone();
            overrides.insert(MIN_ISR.to_owned(), defaults.min_insync_replicas.to_string());
            let (resource, change) = (ConfigResource::Cluster, ConfigChange::Replace(overrides));
            drop(draft.decide(AlterConfig { resource, change, validate_only: false }.into()));
        }
    }
}
