//! Reads and writes a group's offsets from any node, as a client outside the group would.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use carril_groups::{Delete, FetchOffsets, Position};
use carril_metadata::OFFSETS_TOPIC;
use carril_wire::{ErrorCode, Offset, Refusal};
use serde::{Deserialize, Serialize};

use super::handover::{Landing, SeekLane};
use crate::Broker;

const PATIENCE: Duration = Duration::from_secs(3);

/// For the node that coordinates the group. The encoding is positional.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum CommitRouted {
    Commit {
        group: String,
        topic: String,
        offsets: BTreeMap<i32, Noted>,
    },
    /// Of one partition, or of all.
    Fetch {
        group: String,
        topic: String,
        index: Option<i32>,
    },
    Delete {
        group: String,
    },
    /// For a lane's leader instead.
    Seek(SeekLane),
}

pub(crate) type RoutedCommitted = Result<Answer, Refusal>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Answer {
    Done,
    Offsets(BTreeMap<i32, Noted>),
    Landing(Landing),
}

/// A committed offset and its metadata.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Noted {
    pub offset: Offset,
    pub note: String,
}

impl Broker {
    pub(super) async fn commit_noted(
        self: &Arc<Self>,
        group: String,
        topic: &str,
        offsets: BTreeMap<i32, Noted>,
    ) -> Result<(), Refusal> {
        let question = CommitRouted::Commit { group: group.clone(), topic: topic.into(), offsets };
        self.ask_group(&group, question).await.map(drop)
    }

    pub(super) async fn fetch_noted(
        self: &Arc<Self>,
        group: String,
        topic: &str,
        index: Option<i32>,
    ) -> Result<BTreeMap<i32, Noted>, Refusal> {
        if !self.has_groups() {
            return Ok(BTreeMap::new());
        }
        let question = CommitRouted::Fetch { group: group.clone(), topic: topic.into(), index };
        match self.ask_group(&group, question).await? {
            Answer::Offsets(offsets) => Ok(offsets),
            _ => Err(ErrorCode::UnknownServerError.into()),
        }
    }

    pub(super) async fn delete_group(self: &Arc<Self>, group: String) -> Result<(), Refusal> {
        if self.has_groups() {
            self.ask_group(&group, CommitRouted::Delete { group: group.clone() }).await?;
        }
        Ok(())
    }

    fn has_groups(&self) -> bool {
        self.view().image.topic_named(OFFSETS_TOPIC).is_some()
    }

    async fn ask_group(self: &Arc<Self>, group: &str, question: CommitRouted) -> RoutedCommitted {
        let coordinator = self.find_coordinator(group).await?;
        self.ask_within(coordinator, question, PATIENCE).await.unwrap_or_else(|| {
            let cause = format!("node {coordinator}, which coordinates the group, does not answer");
            Err(Refusal::new(ErrorCode::CoordinatorNotAvailable, cause))
        })
    }

    pub(crate) async fn commit_routed(self: &Arc<Self>, asked: CommitRouted) -> RoutedCommitted {
        match asked {
            CommitRouted::Commit { group, topic, offsets } => {
                let offsets = [(topic, offsets.into_iter().map(position).collect())].into();
                self.commit_from_outside(group, offsets).await.map(|()| Answer::Done)
            }
            CommitRouted::Fetch { group, topic, index } => {
                let partitions =
                    index.map(|index| [(topic.clone(), BTreeSet::from([index]))].into());
                let fetch = FetchOffsets { group_id: group, member: None, partitions };
                let found = self.group(fetch).await?.remove(&topic).unwrap_or_default();
                Ok(Answer::Offsets(found.into_iter().filter_map(noted).collect()))
            }
            CommitRouted::Delete { group } => {
                self.group(Delete { group_id: group }).await.map(|()| Answer::Done)
            }
            CommitRouted::Seek(seek) => self.seek_lane(seek).await.map(Answer::Landing),
        }
    }
}

fn position((index, Noted { offset, note }): (i32, Noted)) -> (i32, Position) {
    (index, Position { offset, leader_epoch: None, metadata: note })
}

fn noted((index, position): (i32, Option<Position>)) -> Option<(i32, Noted)> {
    position.map(|Position { offset, metadata, .. }| (index, Noted { offset, note: metadata }))
}
