//! Finds the records for which a batch was refused, so that a producer can tell them from the rest.

use std::ops::ControlFlow;

use bytes::Bytes;
use carril_wire::Timestamp;
use carril_wire::batch::{Batch, Invalid, Keys, Record, Rules, Timestamps, check};

use super::Replica;
use crate::delegation::delegate;

/// What a record carries in place of a timestamp.
const UNDATED: Timestamp = Timestamp(-1);

impl Replica {
    /// The first `limit` records whose key or timestamp the topic does not accept, by their
    /// positions. There are none if the batch as a whole is at fault.
    pub async fn flawed_records(&self, records: Bytes, limit: usize) -> Vec<(i32, Invalid)> {
        let (rules, now) = (self.tuning.load().rules, self.services.clock.wall());
        let _turn = self.services.inflating.acquire().await;
        let search = move || search(&records, &rules, now, limit).unwrap_or_default();
        delegate(&*self.services.disk, search).await
    }
}

fn search(
    records: &Bytes,
    rules: &Rules,
    now: Timestamp,
    limit: usize,
) -> Result<Vec<(i32, Invalid)>, Invalid> {
    let (mut found, mut index) = (Vec::new(), 0);
    if let Err(Invalid::MissingKey(_) | Invalid::Timestamp { .. }) =
        check(records.clone(), rules, now)
    {
        Batch::parse(records)?.for_each_record(rules.max_inflated_bytes, |record| {
            if found.len() == limit {
                return ControlFlow::Break(());
            }
            found.extend(flaw(&record, index, rules, now).map(|flaw| (index, flaw)));
            index += 1;
            ControlFlow::Continue(())
        })?;
    }
    Ok(found)
}

fn flaw(record: &Record<'_>, index: i32, rules: &Rules, now: Timestamp) -> Option<Invalid> {
    if rules.keys == Keys::Required && record.key.is_none() {
        return Some(Invalid::MissingKey(index));
    }
    let Timestamps::Create { before_max_ms, after_max_ms } = rules.timestamps else { return None };
    let earliest = Timestamp(now.0.saturating_sub(before_max_ms));
    let (found, latest) = (record.timestamp, Timestamp(now.0.saturating_add(after_max_ms)));
    let is_accepted = found == UNDATED || (earliest..=latest).contains(&found);
    (!is_accepted).then_some(Invalid::Timestamp { found, earliest, latest })
}
