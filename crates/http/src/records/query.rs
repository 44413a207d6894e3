//! What a request for records may ask.

use std::time::Duration;

use carril_broker::inspect::{self, Scope, Start};
use carril_metadata::Topic;
use carril_wire::{Offset, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_PARTITIONS, cursor};
use crate::failure::Failure;
use crate::lookup;
use crate::paging::bounded;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;
const DEFAULT_FIELD_BYTES: usize = 4 << 10;
const MAX_FIELD_BYTES: usize = 1 << 20;
const MAX_WAIT_MS: usize = 20_000;

/// Give at most one of `from`, `offset`, `time_ms` and `cursor`. With none, reading forward begins
/// at the start, and reading backward at the end.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordsQuery {
    /// Indexes with commas between, at most 1,024. All the topic's unless given.
    pub partitions: Option<String>,
    pub from: Option<End>,
    /// Forward begins with this offset, and backward with the one before it.
    pub offset: Option<i64>,
    /// Forward begins with the first record at or after this time, and backward before that one.
    pub time_ms: Option<i64>,
    /// The `after` or `before` of an earlier answer. It names its own partitions.
    pub cursor: Option<String>,
    #[serde(default)]
    pub direction: Direction,
    /// The most records, up to 1,000; 50 unless given.
    pub limit: Option<usize>,
    /// Where each key and value is cut, and a record's headers together; up to 1 MiB, 4 KiB unless
    /// given.
    pub max_field_bytes: Option<usize>,
    /// How long reading forward waits for a record if there is none, up to 20,000.
    pub wait_ms: Option<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Earliest,
    Latest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Forward,
    Backward,
}

impl RecordsQuery {
    /// By index, each partition once.
    pub(super) fn starts(&self, topic: &Topic) -> Result<Vec<(i32, Start)>, Failure> {
        let mut starts = match (self.start()?, &self.cursor, &self.partitions) {
            (None, Some(cursor), None) => cursor::read(cursor).ok_or_else(|| {
                Failure::invalid(r#"a cursor is the "after" or "before" of an earlier answer"#)
            })?,
            (_, Some(_), _) => {
                return Err(Failure::invalid("a cursor names its own partitions and places"));
            }
            (start, None, _) => {
                let start = start.unwrap_or(match self.direction {
                    Direction::Forward => Start::Earliest,
                    Direction::Backward => Start::Latest,
                });
                self.indexes(topic)?.into_iter().map(|index| (index, start)).collect()
            }
        };
        starts.sort_by_key(|(index, _)| *index);
        starts.dedup_by_key(|(index, _)| *index);
        starts.iter().try_for_each(|(index, _)| lookup::partition(topic, *index).map(drop))?;
        if starts.len() > MAX_PARTITIONS {
            let message = format!("choose at most {MAX_PARTITIONS} partitions to read at once");
            return Err(Failure::invalid(message));
        }
        Ok(starts)
    }

    pub(super) fn scope(&self) -> Result<Scope, Failure> {
        let field_bytes = self.max_field_bytes.unwrap_or(DEFAULT_FIELD_BYTES);
        Ok(Scope {
            direction: match self.direction {
                Direction::Forward => inspect::Direction::Forward,
                Direction::Backward => inspect::Direction::Backward,
            },
            records: bounded("limit", self.limit.unwrap_or(DEFAULT_LIMIT), 1, MAX_LIMIT)?,
            field_bytes: bounded("max_field_bytes", field_bytes, 0, MAX_FIELD_BYTES)?,
        })
    }

    pub(super) fn wait(&self) -> Result<Duration, Failure> {
        let wait_ms = bounded("wait_ms", self.wait_ms.unwrap_or(0), 0, MAX_WAIT_MS)?;
        Ok(Duration::from_millis(wait_ms as u64))
    }

    fn start(&self) -> Result<Option<Start>, Failure> {
        Ok(Some(match (self.from, self.offset, self.time_ms) {
            (None, None, None) => return Ok(None),
            (Some(End::Earliest), None, None) => Start::Earliest,
            (Some(End::Latest), None, None) => Start::Latest,
            (None, Some(offset @ 0..), None) => Start::Offset(Offset(offset)),
            (None, None, Some(time @ 0..)) => Start::Time(Timestamp(time)),
            _ => {
                let message = "give only one of from, offset and time_ms, and no negative number";
                return Err(Failure::invalid(message));
            }
        }))
    }

    fn indexes(&self, topic: &Topic) -> Result<Vec<i32>, Failure> {
        let Some(list) = &self.partitions else {
            return Ok(topic.each_partition().map(|(id, _)| id.index).collect());
        };
        let indexes = list.split(',').map(|index| index.trim().parse()).collect::<Result<_, _>>();
        indexes.map_err(|_| Failure::invalid("partitions is a list of numbers, such as 0,3,4"))
    }
}
