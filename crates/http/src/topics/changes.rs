//! Creates a topic, adds partitions to it, or deletes it.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use carril_broker::inspect::{Direction, Scope, Start};
use carril_controller::{AddPartitions, CreateTopic, DeleteTopic};
use carril_metadata::Topic;
use carril_metadata::settings::TopicSettings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::lookup::{self, Answer, Body, Name};
use crate::records::MAX_PARTITIONS;

/// How many of the latest records are looked at for a key.
const SAMPLED_RECORDS: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTopic {
    pub topic: String,
    /// `num.partitions` unless given.
    pub partitions: Option<i32>,
    /// `default.replication.factor` unless given.
    pub replication_factor: Option<i16>,
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreatedTopic {
    pub topic: String,
    pub partitions: i32,
    pub replication_factor: i16,
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MorePartitions {
    /// How many the topic has afterwards, so that a repeated request adds no more.
    pub total: i32,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GrownTopic {
    pub topic: String,
    pub previous_total: usize,
    pub total: i32,
    /// Whether it is compacted, or one of its latest 1,000 records has a key. Keys then move to
    /// other partitions, and lose their order. `None` if a partition could not be looked at.
    pub keyed: Option<bool>,
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeletedTopic {
    pub topic: String,
    pub deleted: bool,
}

pub(crate) async fn create(visitor: Visitor, body: Body<NewTopic>) -> Answer<CreatedTopic> {
    let Json(NewTopic { topic, partitions, replication_factor, settings, dry_run }) = body?;
    visitor.require_create(&topic)?;
    let call = CreateTopic {
        partitions,
        replication_factor,
        overrides: settings.into_iter().collect(),
        validate_only: dry_run,
        ..CreateTopic::named(&topic)
    };
    let created = visitor.admin(call).await?;
    let (partitions, replication_factor) = (created.partitions, created.replication_factor);
    Ok(Json(CreatedTopic { topic, partitions, replication_factor, dry_run }))
}

pub(crate) async fn grow(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
    body: Body<MorePartitions>,
) -> Answer<GrownTopic> {
    let (name, Json(MorePartitions { total, dry_run })) = (name?.0, body?);
    let topic = lookup::topic(&site.broker.image(), &visitor, &name)?;
    let keyed = is_keyed(&site, &topic).await;
    let call = AddPartitions {
        topic: name.clone(),
        count: total,
        assignment: None,
        validate_only: dry_run,
    };
    visitor.admin(call).await?;
    let previous_total = topic.partitions.len();
    Ok(Json(GrownTopic { topic: name, previous_total, total, keyed, dry_run }))
}

pub(crate) async fn delete(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
) -> Answer<DeletedTopic> {
    let name = lookup::topic(&site.broker.image(), &visitor, &name?.0)?.name.to_string();
    let deleted = visitor.admin(DeleteTopic::Name(name)).await?;
    Ok(Json(DeletedTopic { topic: deleted.name, deleted: true }))
}

async fn is_keyed(site: &Site, topic: &Topic) -> Option<bool> {
    let (startup, image) = (site.broker.startup(), site.broker.image());
    if TopicSettings::resolve(startup, &image, &topic.overrides).cleanup_policy.compact {
        return Some(true);
    }
    let starts = topic.each_partition().map(|(id, _)| (id.index, Start::Latest));
    let starts = starts.take(MAX_PARTITIONS).collect();
    let scope = Scope { direction: Direction::Backward, records: SAMPLED_RECORDS, field_bytes: 0 };
    let pages = site.broker.browse(topic.id, starts, scope, Duration::ZERO).await.found;
    let has_key = pages.iter().flat_map(|page| &page.records).any(|record| record.key.is_some());
    let read = pages.iter().filter(|page| page.trouble.is_none()).count();
    (has_key || read == topic.partitions.len()).then_some(has_key)
}
