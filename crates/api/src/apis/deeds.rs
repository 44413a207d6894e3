//! Logs each admin change with its principal, even if the caller hangs up before the answer.

use carril_broker::audit;
use carril_controller::{
    AddPartitions, AlterConfig, Call as Command, ConfigChange, ConfigResource, CreateTopic,
    Created, DeleteTopic, Deleted, ElectLeader, Election, Reassign, UnregisterNode,
};
use carril_wire::{ErrorCode, TopicId};

use crate::call::Call;

/// A command that a client can have the controller carry out.
pub(super) trait Deed: Command<Answer: Send> + Clone + Send + 'static {
    /// The log's words for its success, unless it was only a trial.
    fn deed(&self, answer: &Self::Answer) -> Option<String>;
}

/// Runs a change that the controller has no part in to its end, and logs the `deeds` of a success.
pub(super) async fn witnessed<T: Send + 'static, E: From<ErrorCode> + Send + 'static>(
    call: &Call,
    change: impl Future<Output = Result<T, E>> + Send + 'static,
    deeds: impl FnOnce(&T) -> Vec<String> + Send + 'static,
) -> Result<T, E> {
    let caller = call.caller().clone();
    let log = move |done: &T| deeds(done).iter().for_each(|deed| audit::changed(&caller, deed));
    let outcome = tokio::spawn(async move { change.await.inspect(log) }).await;
    outcome.unwrap_or_else(|_| Err(ErrorCode::UnknownServerError.into()))
}

impl Deed for CreateTopic {
    fn deed(&self, _: &Created) -> Option<String> {
        (!self.validate_only).then(|| format!("created topic {:?}", self.name))
    }
}

impl Deed for DeleteTopic {
    fn deed(&self, deleted: &Deleted) -> Option<String> {
        Some(format!("deleted topic {:?}", deleted.name))
    }
}

impl Deed for AddPartitions {
    fn deed(&self, _: &TopicId) -> Option<String> {
        let Self { topic, count, validate_only, .. } = self;
        (!validate_only).then(|| format!("widened topic {topic:?} to {count} partitions"))
    }
}

impl Deed for AlterConfig {
    /// It names the settings, and never their values.
    fn deed(&self, (): &()) -> Option<String> {
        let subject = match &self.resource {
            ConfigResource::Topic(name) => format!("topic {name:?}"),
            ConfigResource::Group(id) => format!("group {id:?}"),
            ConfigResource::Node(id) => format!("node {id}"),
            ConfigResource::Cluster => "the cluster".to_owned(),
        };
        (!self.validate_only).then(|| match &self.change {
            ConfigChange::Replace(all) => {
                format!("replaced the settings of {subject} by {:?}", all.keys())
            }
            ConfigChange::Edit(edits) => {
                let names: Vec<_> = edits.iter().map(|edit| &edit.name).collect();
                format!("changed the settings {names:?} of {subject}")
            }
        })
    }
}

impl Deed for ElectLeader {
    fn deed(&self, (): &()) -> Option<String> {
        let kind = match self.election {
            Election::Preferred => "the preferred",
            Election::Unclean => "an unclean",
        };
        Some(format!("elected {kind} leader of {}-{}", self.topic, self.index))
    }
}

impl Deed for Reassign {
    fn deed(&self, (): &()) -> Option<String> {
        let Self { topic, index, target, .. } = self;
        let ids = target.as_ref().map(|nodes| nodes.iter().map(|id| id.0).collect::<Vec<_>>());
        Some(match ids {
            Some(ids) => format!("reassigned {topic}-{index} to nodes {ids:?}"),
            None => format!("cancelled the reassignment of {topic}-{index}"),
        })
    }
}

impl Deed for UnregisterNode {
    fn deed(&self, (): &()) -> Option<String> {
        Some(format!("unregistered node {}", self.0))
    }
}
