//! What can be asked of the controller, and what it answers.
//!
//! Any node forwards commands, in a positional encoding: a type here never changes, and a new
//! command goes last in the table.

mod access;
mod admin;
mod balance;
mod cluster;
mod routes;

use std::ops::Range;

use carril_metadata::TRANSACTIONS_TOPIC;
use carril_metadata::access::Acl;
use carril_wire::{ProducerId, TopicId};
use serde::{Deserialize, Serialize};

pub use access::*;
pub use admin::*;
pub use balance::*;
pub use cluster::*;
pub use routes::*;

/// A command that knows the type of its answer.
pub trait Call: Into<Command> {
    type Answer;

    /// `None` if the outcome is that of another command.
    fn answer(outcome: Outcome) -> Option<Self::Answer>;
}

macro_rules! calls {
    ($($name:ident -> $answer:ty,)*) => {
        /// One request to change the metadata.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Command {
            $($name($name),)*
        }

        /// The answer to the [`Command`] of the same name.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Outcome {
            $($name($answer),)*
        }

        $(
            impl From<$name> for Command {
                fn from(call: $name) -> Self {
                    Self::$name(call)
                }
            }

            impl Call for $name {
                type Answer = $answer;

                fn answer(outcome: Outcome) -> Option<$answer> {
                    match outcome {
                        Outcome::$name(answer) => Some(answer),
                        _ => None,
                    }
                }
            }
        )*
    };
}

calls! {
    Found -> (),
    AllocateProducerIds -> Range<ProducerId>,
    Register -> (),
    Fence -> (),
    Unfence -> (),
    Stop -> (),
    ChangeIsr -> (),
    ReplicaFailed -> (),
    Recover -> (),
    RestoreLeaders -> usize,
    GrowInternalTopics -> usize,
    CreateTopic -> Created,
    DeleteTopic -> Deleted,
    AddPartitions -> TopicId,
    AlterConfig -> (),
    ElectLeader -> (),
    Reassign -> (),
    UnregisterNode -> (),
    Note -> u64,
    Measure -> (),
    SetDuty -> (),
    Relocate -> u64,
    EndFill -> (),
    UpgradeLogs -> (),
    CreateRoute -> TopicId,
    AlterRoute -> (),
    DeleteRoute -> (),
    AmendFeed -> (),
    CreateAcl -> (),
    DeleteAcls -> Vec<Acl>,
    AlterUser -> (),
    AlterQuota -> (),
}

impl Command {
    /// The metadata format of the first release that knows this command and its records.
    pub fn format(&self) -> u16 {
        match self {
            Self::UpgradeLogs(_)
            | Self::CreateRoute(_)
            | Self::AlterRoute(_)
            | Self::DeleteRoute(_)
            | Self::AmendFeed(_)
            | Self::CreateAcl(_)
            | Self::DeleteAcls(_)
            | Self::AlterUser(_)
            | Self::AlterQuota(_) => 3,
            Self::CreateTopic(call) if call.name == TRANSACTIONS_TOPIC => 3,
            Self::Note(_)
            | Self::Measure(_)
            | Self::SetDuty(_)
            | Self::Relocate(_)
            | Self::EndFill(_)
            | Self::AlterConfig(AlterConfig { resource: ConfigResource::Group(_), .. }) => 2,
            _ => 1,
        }
    }
}
