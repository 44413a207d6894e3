//! Creates a topic, adds partitions to it, or deletes it.

use carril_http::topics::{
    CreatedTopic, DeletedTopic, GrownTopic, MorePartitions, NewTopic, PARTITIONS_PATH,
    PartitionsQuery, TOPIC_PATH, TOPICS_PATH, Topic, TopicSummary,
};
use clap::{Args, value_parser};
use serde::Serialize;

use super::TopicName;
use crate::printing::{Escaped, warn};
use crate::remote::settings::assignment;
use crate::remote::terminal::Consent;
use crate::remote::units::{count, size};
use crate::remote::{Client, RemoteArgs, RemoteError, fill, present};

#[derive(Debug, Args)]
pub(super) struct CreateArgs {
    #[command(flatten)]
    topic: TopicName,
    /// Give it N partitions [default: num.partitions]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// Keep each on N nodes [default: default.replication.factor]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(i16).range(1..))]
    #[arg(alias = "replication-factor")]
    replicas: Option<i16>,
    /// Give it a setting; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Succeed if it exists, and leave it as it is
    #[arg(long)]
    if_not_exists: bool,
    /// Check that it can be created, and do not create it
    #[arg(long)]
    dry_run: bool,
}

#[derive(Debug, Args)]
pub(super) struct GrowArgs {
    #[command(flatten)]
    topic: TopicName,
    /// How many partitions it has afterwards
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(1..))]
    total: i32,
    /// Say whether keys would move, and add nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Debug, Args)]
pub(super) struct DeleteArgs {
    #[command(flatten)]
    topic: TopicName,
    /// Succeed if there is no such topic
    #[arg(long)]
    if_exists: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
struct Creation {
    #[serde(flatten)]
    topic: CreatedTopic,
    existed: bool,
}

impl CreateArgs {
    pub fn run(self, node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
        let Self { topic, partitions, replicas, set, if_not_exists, dry_run } = self;
        let (name, settings) = (topic.name, set.into_iter().collect());
        let (topic, replication_factor) = (name.clone(), replicas);
        let new = NewTopic { topic, partitions, replication_factor, settings, dry_run };
        let creation = match node.call(node.post(TOPICS_PATH, new)) {
            Err(error) if if_not_exists && error.is("topic_exists") => {
                let TopicSummary { topic, partitions, replication_factor, .. } = look(node, &name)?;
                let (partitions, replication_factor) =
                    (partitions.total as i32, replication_factor as i16);
                let topic = CreatedTopic { topic, partitions, replication_factor, dry_run };
                Creation { topic, existed: true }
            }
            created => Creation { topic: created?, existed: false },
        };
        present(args, &creation, created);
        Ok(())
    }
}

impl GrowArgs {
    pub fn run(self, node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
        let (path, total) = (fill(PARTITIONS_PATH, &self.topic.name), self.total);
        let send = |dry_run| node.call(node.post(&path, MorePartitions { total, dry_run }));
        let checked: GrownTopic = send(true)?;
        let may_have_keys = checked.keyed != Some(false);
        if may_have_keys {
            warn(keys_will_move(&checked));
        }
        if may_have_keys && !self.dry_run {
            self.consent
                .ask(&format!("move the keys of topic {} for good", checked.topic), None)?;
        }
        present(args, &if self.dry_run { checked } else { send(false)? }, grown);
        Ok(())
    }
}

impl DeleteArgs {
    pub fn run(self, node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
        let name = &self.topic.name;
        let delete = || {
            if !self.consent.is_given() {
                self.consent.ask(&deletion(&look(node, name)?), None)?;
            }
            node.call(node.delete(&fill(TOPIC_PATH, name)))
        };
        let outcome = match delete() {
            Err(error) if self.if_exists && error.is("unknown_topic") => {
                DeletedTopic { topic: name.clone(), deleted: false }
            }
            outcome => outcome?,
        };
        present(args, &outcome, deleted);
        Ok(())
    }
}

fn look(node: &Client, name: &str) -> Result<TopicSummary, RemoteError> {
    let query = PartitionsQuery { skip: None, limit: Some(0) };
    Ok(node.call::<Topic>(node.query(&fill(TOPIC_PATH, name), query))?.summary)
}

fn created(Creation { topic, existed }: &Creation) -> String {
    let state = match (existed, topic.dry_run) {
        (true, _) => "exists already",
        (false, true) => "was not created, but can be",
        (false, false) => "is created",
    };
    let partitions = count(topic.partitions as usize, "partition");
    let replicas = count(topic.replication_factor as usize, "replica");
    format!("Topic {} {state}, with {partitions} and {replicas} of each.", Escaped(&topic.topic))
}

fn keys_will_move(GrownTopic { topic, total, keyed, .. }: &GrownTopic) -> String {
    let has = if keyed.is_some() { "has" } else { "may have" };
    format!(
        "topic {topic} {has} keys. With more partitions, keys will move: a key's new records can \
         be read before its old ones. A fanout route widens a topic and keeps each key's order: \
         `carril route create {topic}-wide --from {topic} --to {topic}-wide --mode fanout \
         --partitions {total}`"
    )
}

fn grown(GrownTopic { topic, previous_total, total, dry_run, .. }: &GrownTopic) -> String {
    let verb = if *dry_run { "was not changed, but can go" } else { "has gone" };
    format!("Topic {} {verb} from {previous_total} to {total} partitions.", Escaped(topic))
}

fn deletion(topic: &TopicSummary) -> String {
    let partitions = count(topic.partitions.total, "partition");
    let at_least = if topic.complete { "" } else { "at least " };
    let bytes = size(topic.size_bytes);
    format!("delete topic {}, with {partitions} and {at_least}{bytes} of records", topic.topic)
}

fn deleted(DeletedTopic { topic, deleted }: &DeletedTopic) -> String {
    format!("Topic {} {}.", Escaped(topic), if *deleted { "is deleted" } else { "does not exist" })
}
