//! Finds the records for which a batch was refused, so that a producer can tell them from the rest.

use bytes::Bytes;
use carril_wire::batch::{Invalid, flawed_records};

use super::Replica;
use crate::delegation::delegate;

impl Replica {
    /// The first `limit` records that the topic does not accept, by their positions.
    pub async fn flawed_records(&self, records: Bytes, limit: usize) -> Vec<(i32, Invalid)> {
        let (rules, now) = (self.tuning.load().rules, self.services.clock.wall());
        let _turn = self.services.inflating.acquire().await;
        let search = move || flawed_records(&records, &rules, now, limit).unwrap_or_default();
        delegate(&*self.services.disk, search).await
    }
}
