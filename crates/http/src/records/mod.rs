//! Shows a page of a topic's records, as a `read_committed` consumer would get them.

mod cursor;
mod query;

use axum::Json;
use axum::extract::{Query, State};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use carril_broker::inspect::{Clipped, Page, Shown, Start};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::lookup::{self, Answer, Asked, Name, ids};
pub use query::{Direction, End, RecordsQuery};

/// GET takes a [`RecordsQuery`] and answers with [`Records`].
pub const RECORDS_PATH: &str = "/api/v1/topics/{topic}/records";

/// A cursor for so many still fits into a request's head.
pub(crate) const MAX_PARTITIONS: usize = 1024;

/// A page may be short, or empty, and still have more on either side.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Records {
    /// The oldest first, in either direction: by offset within a partition, and else by time.
    pub records: Vec<Record>,
    /// The cursor for reading backward from this page.
    pub before: String,
    pub has_before: bool,
    /// The cursor for reading forward from it.
    pub after: String,
    pub has_after: bool,
    /// The partitions that could not be read. The cursors keep their places.
    pub unread: Vec<Unread>,
    pub silent_nodes: Vec<i32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    pub time_ms: i64,
    pub key: Option<Field>,
    pub value: Option<Field>,
    pub headers: Vec<Header>,
    /// Those beyond the first 100.
    pub unlisted_headers: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    pub name: Field,
    pub value: Option<Field>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Field {
    pub base64: String,
    /// Of the whole field.
    pub size_bytes: usize,
    /// Whether `base64` has only its beginning.
    pub truncated: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unread {
    pub partition: i32,
    pub reason: String,
}

pub(crate) async fn browse(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
    query: Asked<RecordsQuery>,
) -> Answer<Records> {
    let (Query(query), image) = (query?, site.broker.image());
    let topic = lookup::topic(&image, &visitor, &name?.0)?;
    let (starts, scope, wait) = (query.starts(&topic)?, query.scope()?, query.wait()?);
    let gathered = site.broker.browse(topic.id, starts.clone(), scope, wait).await;
    let mut pages = gathered.found;
    if query.direction == Direction::Backward {
        pages.iter_mut().for_each(turn_forward);
    }
    let page_of = |index| Some(&pages[pages.binary_search_by_key(&index, |it| it.index).ok()?]);
    let cursor = |place: fn(&Page) -> Start| {
        cursor::write(starts.iter().map(|&(i, start)| (i, page_of(i).map_or(start, place))))
    };
    Ok(Json(Records {
        before: cursor(|page| Start::Offset(page.from)),
        has_before: pages.iter().any(|page| page.from > page.bounds.0),
        after: cursor(|page| Start::Offset(page.reached)),
        has_after: pages.iter().any(|page| page.reached < page.bounds.1),
        unread: starts.iter().filter_map(|&(index, _)| unread(index, page_of(index))).collect(),
        records: merged(pages),
        silent_nodes: ids(&gathered.silent),
    }))
}

fn turn_forward(page: &mut Page) {
    (page.from, page.reached) = (page.reached, page.from);
    page.records.reverse();
}

fn unread(partition: i32, page: Option<&Page>) -> Option<Unread> {
    let leaderless = || Some("it has no leader that answers".to_owned());
    let reason = page.map_or_else(leaderless, |page| page.trouble.clone())?;
    Some(Unread { partition, reason })
}

/// A record that is dated before its predecessor still comes after it.
fn merged(pages: Vec<Page>) -> Vec<Record> {
    let mut all = Vec::new();
    for Page { index, records, .. } in pages {
        let mut latest = i64::MIN;
        for record in records {
            latest = latest.max(record.timestamp.0);
            all.push((latest, Record::of(index, record)));
        }
    }
    all.sort_by_key(|(time, _)| *time);
    all.into_iter().map(|(_, record)| record).collect()
}

impl Record {
    fn of(partition: i32, record: Shown) -> Self {
        let header = |(name, value): (Clipped, Option<Clipped>)| Header {
            name: name.into(),
            value: value.map(Field::from),
        };
        Self {
            partition,
            offset: record.offset.0,
            time_ms: record.timestamp.0,
            key: record.key.map(Field::from),
            value: record.value.map(Field::from),
            headers: record.headers.into_iter().map(header).collect(),
            unlisted_headers: record.unlisted_headers,
        }
    }
}

impl From<Clipped> for Field {
    fn from(Clipped { bytes, size }: Clipped) -> Self {
        Self { base64: STANDARD.encode(&bytes), size_bytes: size, truncated: bytes.len() < size }
    }
}
