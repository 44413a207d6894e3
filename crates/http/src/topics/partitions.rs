//! One topic and its partitions: a page of them in full, or all of them in brief.

use axum::Json;
use axum::extract::{Query, State};
use carril_broker::inspect::{PartitionFigures, TopicFigures};
use carril_metadata as stored;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Inspector, PartitionHealth, TopicSummary};
use crate::access::Visitor;
use crate::lookup::{self, Answer, Asked, Name, ids};
use crate::paging::{cut, window};
use crate::{Site, Traffic};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PartitionsQuery {
    /// How many partitions to leave out at the start.
    pub skip: Option<usize>,
    /// The most partitions, up to 10,000; 1,000 unless given.
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Topic {
    pub summary: TopicSummary,
    pub partitions: Vec<Partition>,
    pub silent_nodes: Vec<i32>,
}

/// Its offsets and figures are `None` unless it has a leader that answered.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Partition {
    pub partition: i32,
    pub health: PartitionHealth,
    pub leader: Option<i32>,
    pub leader_epoch: i32,
    /// The first is the preferred leader.
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
    /// The replicas that a move adds, and those that it then removes.
    pub adding: Vec<i32>,
    pub removing: Vec<i32>,
    pub start_offset: Option<i64>,
    /// Where a `read_committed` consumer stops: below the end while a transaction is open.
    pub stable_offset: Option<i64>,
    /// The high watermark.
    pub end_offset: Option<i64>,
    pub size_bytes: Option<u64>,
    pub traffic: Option<Traffic>,
}

/// Every partition, for a heat map: each list has one entry for each, by index. A figure is `None`
/// unless the partition has a leader that answered.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lanes {
    pub topic: String,
    pub health: Vec<PartitionHealth>,
    pub leader: Vec<Option<i32>>,
    pub replicas: Vec<Vec<i32>>,
    /// Those of `replicas` that are not in sync.
    pub out_of_sync: Vec<Vec<i32>>,
    pub records_in_per_s: Vec<Option<f32>>,
    pub bytes_in_per_s: Vec<Option<f32>>,
    pub bytes_out_per_s: Vec<Option<f32>>,
    pub size_bytes: Vec<Option<u64>>,
    pub silent_nodes: Vec<i32>,
}

pub(crate) async fn describe(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
    query: Asked<PartitionsQuery>,
) -> Answer<Topic> {
    let (Query(PartitionsQuery { skip, limit }), image) = (query?, site.broker.image());
    let (window, topic) = (window(skip, limit)?, lookup::topic(&image, &visitor, &name?.0)?);
    let _turn = site.turn_to_inspect().await?;
    let figures = site.broker.partition_figures(&topic).await;
    let (inspector, mut sum) = (Inspector::new(&site.broker, &image), TopicFigures::default());
    figures.found.iter().flatten().for_each(|part| sum += (*part).into());
    let all = topic.each_partition().zip(inspector.healths(&topic)).zip(figures.found);
    let shown = cut(all, &window)
        .map(|(((id, partition), health), it)| Partition::of(id.index, partition, health, it));
    Ok(Json(Topic {
        summary: TopicSummary::of(&topic, sum, &image, &inspector),
        partitions: shown.collect(),
        silent_nodes: ids(&figures.silent),
    }))
}

pub(crate) async fn lanes(State(site): State<Site>, visitor: Visitor, name: Name) -> Answer<Lanes> {
    let image = site.broker.image();
    let topic = lookup::topic(&image, &visitor, &name?.0)?;
    let _turn = site.turn_to_inspect().await?;
    let figures = site.broker.partition_figures(&topic).await;
    let each = || figures.found.iter().map(Option::as_ref);
    let rates = |pick: fn(&PartitionFigures) -> f32| each().map(|it| it.map(pick)).collect();
    Ok(Json(Lanes {
        topic: topic.name.to_string(),
        health: Inspector::new(&site.broker, &image).healths(&topic).collect(),
        leader: topic.partitions.iter().map(|it| it.leader.map(|node| node.0)).collect(),
        replicas: topic.partitions.iter().map(|it| ids(&it.replicas)).collect(),
        out_of_sync: topic.partitions.iter().map(|it| out_of_sync(it)).collect(),
        records_in_per_s: rates(|it| it.rates.written.records),
        bytes_in_per_s: rates(|it| it.rates.written.bytes),
        bytes_out_per_s: rates(|it| it.rates.read.bytes),
        size_bytes: each().map(|it| it.map(|it| it.size)).collect(),
        silent_nodes: ids(&figures.silent),
    }))
}

fn out_of_sync(partition: &stored::Partition) -> Vec<i32> {
    let behind = partition.replicas.iter().filter(|node| !partition.isr.contains(node));
    behind.map(|node| node.0).collect()
}

impl Partition {
    fn of(
        index: i32,
        partition: &stored::Partition,
        health: PartitionHealth,
        figures: Option<PartitionFigures>,
    ) -> Self {
        Self {
            partition: index,
            health,
            leader: partition.leader.map(|node| node.0),
            leader_epoch: partition.leader_epoch.0,
            replicas: ids(&partition.replicas),
            in_sync: ids(&partition.isr),
            adding: ids(&partition.adding),
            removing: ids(&partition.removing),
            start_offset: figures.map(|it| it.start.0),
            stable_offset: figures.map(|it| it.stable.0),
            end_offset: figures.map(|it| it.watermark.0),
            size_bytes: figures.map(|it| it.size),
            traffic: figures.map(|it| it.rates.into()),
        }
    }
}
