//! Compacts this node's replicas in the background.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Broker;

// SKELETON: every item here is wired in, and is for its owner to replace.
#[derive(Default)]
pub(crate) struct Cleaner;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CleanedOffsets;
pub(crate) type Cleaned = ();

impl Broker {
    pub(crate) async fn clean_logs(self: Arc<Self>) {}

    pub(crate) async fn own_cleaned_offsets(self: &Arc<Self>, _: CleanedOffsets) -> Cleaned {}
}
