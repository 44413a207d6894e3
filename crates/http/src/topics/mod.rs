//! Lists, shows, creates, grows and deletes topics.

pub(crate) mod changes;
mod health;
pub(crate) mod partitions;

use axum::Json;
use axum::extract::{Query, State};
use carril_broker::inspect::TopicFigures;
use carril_metadata::{self as stored, Image, is_internal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Visitor;
use crate::lookup::{Answer, Asked, ids};
use crate::paging::{cut, searching, window};
use crate::{Site, Traffic};
pub use changes::{CreatedTopic, DeletedTopic, GrownTopic, MorePartitions, NewTopic};
pub(crate) use health::Inspector;
pub use health::{PartitionCounts, PartitionHealth};
pub use partitions::{Lanes, Partition, PartitionsQuery, Topic};

/// GET takes a [`TopicsQuery`] and answers with [`Topics`]. POST takes a [`NewTopic`] and answers
/// with a [`CreatedTopic`].
pub const TOPICS_PATH: &str = "/api/v1/topics";
/// GET takes a [`PartitionsQuery`] and answers with a [`Topic`]. DELETE answers with a
/// [`DeletedTopic`].
pub const TOPIC_PATH: &str = "/api/v1/topics/{topic}";
/// GET answers with [`Lanes`].
pub const LANES_PATH: &str = "/api/v1/topics/{topic}/lanes";
/// POST takes [`MorePartitions`] and answers with a [`GrownTopic`].
pub const PARTITIONS_PATH: &str = "/api/v1/topics/{topic}/partitions";

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicsQuery {
    /// Only the names that contain this, in either case.
    pub search: Option<String>,
    /// Whether to list the broker's own topics too.
    #[serde(default)]
    pub internal: bool,
    #[serde(default)]
    pub sort: TopicOrder,
    /// How many topics to leave out at the start.
    pub skip: Option<usize>,
    /// Up to 10,000; 1,000 unless given.
    pub limit: Option<usize>,
}

/// By name, or else the largest first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TopicOrder {
    #[default]
    Name,
    Traffic,
    Size,
    Partitions,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Topics {
    pub topics: Vec<TopicSummary>,
    /// How many match, on all pages.
    pub total: usize,
    /// The nodes whose partitions are missing from the figures.
    pub silent_nodes: Vec<i32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TopicSummary {
    pub topic: String,
    pub id: String,
    pub internal: bool,
    /// The route that writes it, if one does.
    pub route: Option<String>,
    pub partitions: PartitionCounts,
    /// Of its first partition.
    pub replication_factor: usize,
    /// Whether the figures below have every partition, which takes a leader that answers.
    pub complete: bool,
    /// Of one replica of each partition.
    pub size_bytes: u64,
    /// Offsets are counted, so compaction and transactions leave fewer.
    pub records_at_most: u64,
    pub traffic: Traffic,
}

pub(crate) async fn list(
    State(site): State<Site>,
    visitor: Visitor,
    query: Asked<TopicsQuery>,
) -> Answer<Topics> {
    let Query(TopicsQuery { search, internal, sort, skip, limit }) = query?;
    let (window, matches) = (window(skip, limit)?, searching(search.as_deref()));
    let _turn = site.turn_to_inspect().await?;
    let (figures, image) = (site.broker.topic_figures().await, site.broker.image());
    let is_listed =
        |name: &str| (internal || !is_internal(name)) && matches(name) && visitor.sees_topic(name);
    let listed = image.topics().filter(|topic| is_listed(&topic.name));
    let listed = listed.map(|it| (it, figures.found.get(&it.id).copied().unwrap_or_default()));
    let mut listed: Vec<_> = listed.collect();
    listed.sort_by(|a, b| sort.weight(b.0, &b.1).total_cmp(&sort.weight(a.0, &a.1)));
    let (total, inspector) = (listed.len(), Inspector::new(&site.broker, &image));
    let summary = |(topic, figures)| TopicSummary::of(topic, figures, &image, &inspector);
    let topics = cut(listed, &window).map(|(topic, figures)| summary((&**topic, figures)));
    Ok(Json(Topics { topics: topics.collect(), total, silent_nodes: ids(&figures.silent) }))
}

impl TopicOrder {
    fn weight(self, topic: &stored::Topic, figures: &TopicFigures) -> f64 {
        match self {
            Self::Name => 0.0,
            Self::Traffic => Traffic::from(figures.rates).bytes_per_s().into(),
            Self::Size => figures.size as f64,
            Self::Partitions => topic.partitions.len() as f64,
        }
    }
}

impl TopicSummary {
    fn of(
        topic: &stored::Topic,
        figures: TopicFigures,
        image: &Image,
        inspector: &Inspector<'_>,
    ) -> Self {
        Self {
            topic: topic.name.to_string(),
            id: topic.id.to_string(),
            internal: is_internal(&topic.name),
            route: image.route_into(topic.id).map(|route| route.name.clone()),
            partitions: inspector.healths(topic).collect(),
            replication_factor: topic.partitions.first().map_or(0, |it| it.replication_factor()),
            complete: figures.partitions == topic.partitions.len(),
            size_bytes: figures.size,
            records_at_most: figures.offsets,
            traffic: figures.rates.into(),
        }
    }
}
