//! `carril topic`: lists, shows, creates, grows and deletes topics.

mod changes;
pub(super) mod text;

use carril_http::groups::{GROUPS_PATH, GroupsQuery};
use carril_http::settings::{Settings, TOPIC_SETTINGS_PATH};
use carril_http::topics::{PartitionsQuery, TOPIC_PATH, TOPICS_PATH, TopicOrder, TopicsQuery};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand, ValueEnum};

use self::changes::{CreateArgs, DeleteArgs, GrowArgs};
use super::settings::{self, Owner, SettingsArgs};
use super::{Client, RemoteArgs, RemoteError, fill, pages, present};

const EXAMPLES: &str = "\
Examples:
  carril topic list
  carril topic list --search shop --sort traffic
  carril topic describe orders
  carril topic create orders --partitions 6 --replicas 3
  carril topic create prices --set cleanup.policy=compact --if-not-exists
  carril topic settings orders --all
  carril topic settings orders retention.ms
  carril topic settings orders --set retention.ms=86400000 --unset segment.bytes
  carril topic add-partitions orders --total 12
  carril topic delete orders
  carril topic delete scratch --if-exists --yes";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct TopicArgs {
    #[command(subcommand)]
    command: TopicCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Debug, Subcommand)]
enum TopicCommand {
    /// Show the topics with their health, sizes and rates
    List(ListArgs),
    /// Show a topic's partitions, its settings and the groups that read it
    Describe(TopicName),
    /// Create a topic
    Create(CreateArgs),
    /// Show or change a topic's settings
    Settings {
        #[command(flatten)]
        topic: TopicName,
        #[command(flatten)]
        settings: SettingsArgs,
    },
    /// Give a topic more partitions, which moves its keys
    AddPartitions(GrowArgs),
    /// Delete a topic and all its records
    Delete(DeleteArgs),
}

#[derive(Debug, Args)]
struct TopicName {
    /// The topic's name
    #[arg(value_name = "TOPIC", value_parser = NonEmptyStringValueParser::new())]
    name: String,
}

#[derive(Debug, Args)]
struct ListArgs {
    /// Show only the names that contain this
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Show the broker's own topics too
    #[arg(long)]
    internal: bool,
    /// Order by name, or else the largest first
    #[arg(long, value_name = "BY", default_value = "name")]
    sort: Order,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Order {
    Name,
    Traffic,
    Size,
    Partitions,
}

pub fn run(TopicArgs { command, remote }: TopicArgs) -> Result<(), RemoteError> {
    let (node, args) = (&Client::new(&remote)?, &remote);
    match command {
        TopicCommand::List(list) => list.run(node, args),
        TopicCommand::Describe(topic) => describe(node, args, &topic.name),
        TopicCommand::Create(create) => create.run(node, args),
        TopicCommand::Settings { topic: TopicName { name }, settings } => {
            let path = fill(TOPIC_SETTINGS_PATH, &name);
            settings.run(node, args, &Owner { path, name: format!("topic {name}") })
        }
        TopicCommand::AddPartitions(grow) => grow.run(node, args),
        TopicCommand::Delete(delete) => delete.run(node, args),
    }
}

impl ListArgs {
    fn run(self, node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
        let (internal, sort) = (self.internal, self.sort.into());
        let topics = pages::all(node, |skip, limit| {
            let search = self.search.clone();
            node.query(TOPICS_PATH, TopicsQuery { search, internal, sort, skip, limit })
        })?;
        present(args, &topics, |topics| text::list(topics, self.search.is_some()));
        Ok(())
    }
}

/// Settings and groups are left out for a user who may not see them.
fn describe(node: &Client, args: &RemoteArgs, name: &str) -> Result<(), RemoteError> {
    let path = fill(TOPIC_PATH, name);
    let topic = pages::all(node, |skip, limit| node.query(&path, PartitionsQuery { skip, limit }))?;
    present(args, &topic, |topic| {
        let mut own = node.call::<Settings>(node.get(&fill(TOPIC_SETTINGS_PATH, name))).ok();
        own.iter_mut().for_each(|own| own.settings.retain(|it| !settings::is_default(it)));
        let readers = GroupsQuery { topic: Some(name.to_owned()), ..GroupsQuery::default() };
        text::description(topic, own, node.call(node.query(GROUPS_PATH, readers)).ok())
    });
    Ok(())
}

impl From<Order> for TopicOrder {
    fn from(order: Order) -> Self {
        match order {
            Order::Name => Self::Name,
            Order::Traffic => Self::Traffic,
            Order::Size => Self::Size,
            Order::Partitions => Self::Partitions,
        }
    }
}
