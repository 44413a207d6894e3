//! Asks partitions' leaders how far their logs reach, and what waits in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_load::Backlog;
use carril_wire::{Offset, PartitionId};

use super::PATIENCE;
use crate::Broker;
use crate::asking::by_leader;
use crate::peer::question::{Backlogs, Question, Watermarks};

impl Broker {
    /// What waits after each offset, asked of the leaders. `None` where there is no answer.
    pub async fn backlogs(
        self: &Arc<Self>,
        positions: &[(PartitionId, Offset)],
    ) -> Vec<Option<Backlog>> {
        self.ask_leaders(positions, |(id, _)| id, Backlogs).await
    }

    /// The high watermarks of partitions, asked of their leaders. Those without an answer are left out.
    pub async fn watermarks(
        self: &Arc<Self>,
        partitions: impl IntoIterator<Item = PartitionId>,
    ) -> BTreeMap<PartitionId, Offset> {
        let ids: Vec<_> = partitions.into_iter().collect();
        let answers = self.ask_leaders(&ids, |id| id, Watermarks).await;
        ids.into_iter().zip(answers).filter_map(|(id, answer)| Some((id, answer?))).collect()
    }

    pub(crate) async fn own_backlogs(
        &self,
        positions: Vec<(PartitionId, Offset)>,
    ) -> Vec<Option<Backlog>> {
        self.read_replicas(move |view, now| {
            positions.iter().map(|(id, at)| view.replica(*id).ok()?.backlog(*at, now)).collect()
        })
        .await
    }

    pub(crate) async fn own_watermarks(&self, ids: Vec<PartitionId>) -> Vec<Option<Offset>> {
        self.read_replicas(move |view, _| {
            ids.iter().map(|id| view.replica(*id).ok()?.led_watermark()).collect()
        })
        .await
    }

    /// Puts one question to each leader, and returns the answers in the order of `items`.
    async fn ask_leaders<Item: Copy, Found: Clone, Q: Question<Answer = Vec<Option<Found>>>>(
        self: &Arc<Self>,
        items: &[Item],
        partition: fn(Item) -> PartitionId,
        question: fn(Vec<Item>) -> Q,
    ) -> Vec<Option<Found>> {
        let leaders = by_leader(&self.view().image, 0..items.len(), |at| partition(items[*at]));
        let mut questions = Vec::new();
        for (leader, places) in &leaders {
            questions.push((*leader, question(places.iter().map(|at| items[*at]).collect())));
        }
        let answers = self.ask_these(questions, PATIENCE).await;
        let mut found = vec![None; items.len()];
        for (places, answer) in leaders.into_values().zip(answers.into_values()) {
            places
                .into_iter()
                .zip(answer.unwrap_or_default())
                .for_each(|(at, one)| found[at] = one);
        }
        found
    }
}
