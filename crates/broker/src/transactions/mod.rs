//! Carries transactions between coordinators and partitions' leaders.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Broker;

// SKELETON: every item here is wired in, and is for its owner to replace.
#[derive(Default)]
pub(crate) struct Transactions;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WriteMarkers;
pub(crate) type MarkersWritten = ();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Enlist;
pub(crate) type Enlisted = ();

impl Broker {
    pub(crate) async fn write_own_markers(self: &Arc<Self>, _: WriteMarkers) -> MarkersWritten {}

    pub(crate) async fn enlist_here(self: &Arc<Self>, _: Enlist) -> Enlisted {}
}
