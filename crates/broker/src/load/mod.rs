//! Reports this node's load, and gathers that of the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_load::{Backlog, LoadReport};
use carril_wire::{NodeId, Offset, PartitionId};

use crate::Broker;

impl Broker {
    /// The load of every node that is not fenced. Those that do not answer in time are left out.
    pub async fn load_reports(self: &Arc<Self>) -> BTreeMap<NodeId, LoadReport> {
        BTreeMap::new() // SKELETON
    }

    /// What waits after each offset, asked of the leaders. `None` where there is no answer.
    pub async fn backlogs(
        self: &Arc<Self>,
        positions: &[(PartitionId, Offset)],
    ) -> Vec<Option<Backlog>> {
        vec![None; positions.len()] // SKELETON
    }
}
