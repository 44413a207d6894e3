//! The route that shows the cluster's hottest partitions and keys.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use carril_broker::routes::RouteAdvice;
use carril_broker::{HotSpots, HotTopics};
use carril_load::{Key, Ranking, Spot};
use carril_metadata::Image;
use carril_metadata::access::Operation;
use carril_security::Resource;
use carril_wire::NodeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;

/// GET takes a [`HotQuery`] and answers with a [`Hot`].
pub const HOT_PATH: &str = "/api/v1/hot";

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 10_000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HotQuery {
    /// Only this topic, which may be an internal one.
    pub topic: Option<String>,
    /// The most partitions, and again the most keys.
    pub limit: Option<usize>,
}

/// Those with the most records first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hot {
    pub partitions: Vec<Writes>,
    pub keys: Vec<HotKey>,
    /// The nodes whose partitions are missing.
    #[schemars(with = "Vec<i32>")]
    pub silent_nodes: Vec<NodeId>,
    /// An older node sends none.
    #[serde(default)]
    pub advice: Vec<Advice>,
}

/// A key that no member of a group can keep up with.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    pub group: String,
    pub topic: String,
    pub partition: i32,
    pub records_per_s: f32,
    /// The most that a member has handled.
    pub handled_per_s: f32,
    /// The next step to spread it, for a POSIX shell.
    pub command: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Writes {
    pub topic: String,
    pub partition: i32,
    pub records_per_s: f32,
    pub bytes_per_s: f32,
    /// From 0 to 1, of the topic's records.
    pub share: f32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HotKey {
    /// Of the key in all partitions; the one that is named takes the most.
    #[serde(flatten)]
    pub writes: Writes,
    pub key: String,
}

pub(crate) async fn describe(
    State(site): State<Site>,
    visitor: Visitor,
    query: Result<Query<HotQuery>, QueryRejection>,
) -> Result<Json<Hot>, Failure> {
    let (Query(query), image) = (query?, site.broker.image());
    if let Some(topic) = &query.topic {
        visitor.require(Operation::Read, Resource::Topic(topic))?;
    }
    let (topics, limit) = (query.topics(&image)?, query.limit()?);
    let _turn = site.turn_to_scrape().await?;
    // What is hidden must not use up the limit.
    let ranked = if visitor.view().authorizer.is_enforcing() { usize::MAX } else { limit };
    let (spots, mut advice) =
        tokio::join!(site.broker.hot_spots(topics, ranked), site.broker.route_advice());
    advice.retain(|each| query.topic.as_ref().is_none_or(|only| *only == each.topic));
    Ok(Json(Hot::of(spots, advice, &image).shown_to(&visitor, limit)))
}

impl HotQuery {
    fn topics(&self, image: &Image) -> Result<HotTopics, Failure> {
        let Some(name) = &self.topic else { return Ok(HotTopics::Ordinary) };
        let unknown = || {
            Failure::new(
                StatusCode::NOT_FOUND,
                "unknown_topic",
                format!("no topic is named {name:?}"),
            )
        };
        Ok(HotTopics::Only(image.topic_named(name).ok_or_else(unknown)?.id))
    }

    fn limit(&self) -> Result<usize, Failure> {
        match self.limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ 1..=MAX_LIMIT => Ok(limit),
            _ => Err(Failure::invalid(format!("the limit is a number from 1 to {MAX_LIMIT}"))),
        }
    }
}

impl Hot {
    fn of(
        HotSpots { ranking: Ranking { partitions, keys }, silent }: HotSpots,
        advice: Vec<RouteAdvice>,
        image: &Image,
    ) -> Self {
        let hot_key = |(key, spot): (Key, Spot)| {
            Some(HotKey { writes: Writes::of(spot, image)?, key: key.to_string() })
        };
        Self {
            partitions: partitions.into_iter().filter_map(|spot| Writes::of(spot, image)).collect(),
            keys: keys.into_iter().filter_map(hot_key).collect(),
            silent_nodes: silent,
            advice: advice.into_iter().map(Advice::from).collect(),
        }
    }

    /// A key is part of a record, so it takes Read.
    fn shown_to(mut self, visitor: &Visitor, limit: usize) -> Self {
        let may_read = |topic: &str| visitor.allows(Operation::Read, Resource::Topic(topic));
        self.partitions.retain(|each| visitor.sees_topic(&each.topic));
        self.partitions.truncate(limit);
        self.keys.retain(|each| may_read(&each.writes.topic));
        self.keys.truncate(limit);
        self.advice.retain(|each| visitor.sees_group(&each.group) && may_read(&each.topic));
        self
    }
}

impl From<RouteAdvice> for Advice {
    fn from(RouteAdvice { group_id, topic, index, rate, handled, command }: RouteAdvice) -> Self {
        let (records_per_s, handled_per_s) = (rate, handled);
        Self { group: group_id, topic, partition: index, records_per_s, handled_per_s, command }
    }
}

impl Writes {
    fn of(Spot { id, records, bytes, share }: Spot, image: &Image) -> Option<Self> {
        let topic = image.topic(id.topic)?.name.to_string();
        Some(Self { topic, partition: id.index, records_per_s: records, bytes_per_s: bytes, share })
    }
}
