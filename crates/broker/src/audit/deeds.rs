//! The log's words for each change that a caller can have the controller make, by either door.

use carril_controller::{
    AddPartitions, AlterConfig, AlterQuota, AlterUser, Call, ConfigChange, ConfigResource,
    CreateAcl, CreateTopic, DeleteAcls, DeleteTopic, Deleted, ElectLeader, Election, Reassign,
    UnregisterNode,
};
use carril_metadata::access::{Acl, EntityName};

/// A command that is logged with its caller.
pub trait Deed: Call<Answer: Send> + Clone + Send + 'static {
    /// A line for each change that it asks for. A trial has none.
    fn asked(&self) -> Vec<String>;

    /// The same for a success, whose answer may tell more.
    fn done(&self, _: &Self::Answer) -> Vec<String> {
        self.asked()
    }
}

fn unless_trial(validate_only: bool, line: String) -> Vec<String> {
    if validate_only { Vec::new() } else { vec![line] }
}

impl Deed for CreateTopic {
    fn asked(&self) -> Vec<String> {
        unless_trial(self.validate_only, format!("created topic {:?}", self.name))
    }
}

impl Deed for DeleteTopic {
    fn asked(&self) -> Vec<String> {
        vec![match self {
            Self::Name(name) => format!("deleted topic {name:?}"),
            Self::Id(id) => format!("deleted the topic with id {id}"),
        }]
    }

    fn done(&self, deleted: &Deleted) -> Vec<String> {
        Self::Name(deleted.name.clone()).asked()
    }
}

impl Deed for AddPartitions {
    fn asked(&self) -> Vec<String> {
        let Self { topic, count, validate_only, .. } = self;
        unless_trial(*validate_only, format!("widened topic {topic:?} to {count} partitions"))
    }
}

impl Deed for AlterConfig {
    /// It names the settings, and never their values.
    fn asked(&self) -> Vec<String> {
        let subject = match &self.resource {
            ConfigResource::Topic(name) => format!("topic {name:?}"),
            ConfigResource::Group(id) => format!("group {id:?}"),
            ConfigResource::Node(id) => format!("node {id}"),
            ConfigResource::Cluster => "the cluster".to_owned(),
        };
        let line = match &self.change {
            ConfigChange::Replace(all) => {
                format!("replaced the settings of {subject} by {:?}", all.keys())
            }
            ConfigChange::Edit(edits) => {
                let names: Vec<_> = edits.iter().map(|edit| &edit.name).collect();
                format!("changed the settings {names:?} of {subject}")
            }
        };
        unless_trial(self.validate_only, line)
    }
}

impl Deed for ElectLeader {
    fn asked(&self) -> Vec<String> {
        let kind = match self.election {
            Election::Preferred => "the preferred",
            Election::Unclean => "an unclean",
        };
        vec![format!("elected {kind} leader of {}-{}", self.topic, self.index)]
    }
}

impl Deed for Reassign {
    fn asked(&self) -> Vec<String> {
        let Self { topic, index, target, .. } = self;
        let ids = target.as_ref().map(|nodes| nodes.iter().map(|id| id.0).collect::<Vec<_>>());
        vec![match ids {
            Some(ids) => format!("reassigned {topic}-{index} to nodes {ids:?}"),
            None => format!("cancelled the reassignment of {topic}-{index}"),
        }]
    }
}

impl Deed for UnregisterNode {
    fn asked(&self) -> Vec<String> {
        vec![format!("unregistered node {}", self.0)]
    }
}

impl Deed for CreateAcl {
    fn asked(&self) -> Vec<String> {
        vec![format!("created the ACL {}", self.0)]
    }
}

impl Deed for DeleteAcls {
    fn asked(&self) -> Vec<String> {
        vec![format!("deleted the ACLs that match {:?}", self.0)]
    }

    fn done(&self, deleted: &Vec<Acl>) -> Vec<String> {
        deleted.iter().map(|acl| format!("deleted the ACL {acl}")).collect()
    }
}

impl Deed for AlterUser {
    fn asked(&self) -> Vec<String> {
        let line = |(mechanism, credential): &(_, Option<_>)| {
            let verb = if credential.is_some() { "set" } else { "deleted" };
            format!("{verb} the {mechanism} credential of user {:?}", self.user)
        };
        self.changes.iter().map(line).collect()
    }
}

impl Deed for AlterQuota {
    fn asked(&self) -> Vec<String> {
        let halves = [("user", &self.entity.user), ("client-id", &self.entity.client_id)];
        let whom = halves.into_iter().filter_map(|(kind, name)| match name.as_ref()? {
            EntityName::Named(name) => Some(format!("{kind} {name:?}")),
            EntityName::Default => Some(format!("the default {kind}")),
        });
        let set = self.set.iter().map(|(kind, limit)| format!("{}={limit}", kind.name()));
        let lifted = self.remove.iter().map(|kind| format!("no {}", kind.name()));
        let (whom, changes): (Vec<_>, Vec<_>) = (whom.collect(), set.chain(lifted).collect());
        let line = format!("altered the quotas of {}: {}", whom.join(" with "), changes.join(", "));
        unless_trial(self.validate_only, line)
    }
}
