//! Batches of the source that are about to be cut, and which of them were aborted.

use bytes::Bytes;
use carril_log::Voided;
use carril_router::{Cut, Limits, Round};
use carril_wire::batch::Invalid;

use crate::Fetched;

pub(super) struct Stretch {
    cut: Cut,
    records: Bytes,
    voided: Voided,
}

impl Stretch {
    pub fn new(cut: Cut, Fetched { records, aborted, .. }: Fetched) -> Self {
        Self { cut, records, voided: Voided::by(&aborted) }
    }

    pub fn round(&self, limits: Limits) -> Result<Round, Invalid> {
        self.cut.round(&self.records, |header| self.voided.covers(header), limits)
    }
}
