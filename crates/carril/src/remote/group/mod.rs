//! `carril group`: lists, shows and deletes consumer groups, and resets their offsets.

mod reset;
pub(super) mod text;

use carril_http::groups::{
    DeletedGroup, GROUP_PATH, GROUPS_PATH, Group, GroupOrder, GroupsQuery, HISTORY_PATH,
};
use carril_http::settings::GROUP_SETTINGS_PATH;
use carril_http::topics::PartitionsQuery;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand, ValueEnum};

use self::reset::ResetArgs;
use super::settings::{Owner, SettingsArgs};
use super::terminal::Consent;
use super::units::count;
use super::{Client, RemoteArgs, RemoteError, fill, pages, present};
use crate::printing::Escaped;

const STATES: [&str; 6] =
    ["empty", "stable", "preparing_rebalance", "completing_rebalance", "assigning", "reconciling"];

const EXAMPLES: &str = "\
Examples:
  carril group list
  carril group list --topic orders --sort lag
  carril group describe billing
  carril group history billing
  carril group reset-offsets billing --to-earliest --dry-run
  carril group reset-offsets billing --to-time 2h --topic orders
  carril group reset-offsets billing --shift-by 1 --topic orders:3 --yes
  carril group settings billing --all
  carril group settings billing --set consumer.session.timeout.ms=50000
  carril group delete billing";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct GroupArgs {
    #[command(subcommand)]
    command: GroupCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Debug, Subcommand)]
enum GroupCommand {
    /// Show the groups with their state and lag
    List(ListArgs),
    /// Show a group's members, who owns what, and the lag of each
    Describe(GroupId),
    /// Show a group's latest rebalances, and their causes
    History(GroupId),
    /// Move a stopped group's offsets, after showing where to
    ResetOffsets(ResetArgs),
    /// Show or change a group's settings
    Settings {
        #[command(flatten)]
        group: GroupId,
        #[command(flatten)]
        settings: SettingsArgs,
    },
    /// Delete a stopped group and its offsets
    Delete(DeleteArgs),
}

#[derive(Debug, Args)]
struct GroupId {
    /// The group's id
    #[arg(value_name = "GROUP", value_parser = NonEmptyStringValueParser::new())]
    id: String,
}

#[derive(Debug, Args)]
struct ListArgs {
    /// Show only the ids that contain this
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Show only the groups that have offsets of this topic
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Show only the groups in this state
    #[arg(long, value_parser = STATES)]
    state: Option<String>,
    /// Order by id, or else the largest first
    #[arg(long, value_name = "BY", default_value = "name")]
    sort: Order,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Order {
    Name,
    Lag,
    Behind,
    Members,
}

#[derive(Debug, Args)]
struct DeleteArgs {
    #[command(flatten)]
    group: GroupId,
    /// Succeed if there is no such group
    #[arg(long)]
    if_exists: bool,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(GroupArgs { command, remote }: GroupArgs) -> Result<(), RemoteError> {
    let (node, args) = (&Client::new(&remote)?, &remote);
    match command {
        GroupCommand::List(list) => list.run(node, args)?,
        GroupCommand::Describe(group) => present(args, &group.look(node)?, text::description),
        GroupCommand::History(group) => {
            present(args, &node.call(node.get(&fill(HISTORY_PATH, &group.id)))?, text::history)
        }
        GroupCommand::ResetOffsets(reset) => reset.run(node, args)?,
        GroupCommand::Settings { group: GroupId { id }, settings } => {
            let path = fill(GROUP_SETTINGS_PATH, &id);
            settings.run(node, args, &Owner { path, name: format!("group {id}") })?
        }
        GroupCommand::Delete(delete) => delete.run(node, args)?,
    }
    Ok(())
}

impl GroupId {
    fn look(&self, node: &Client) -> Result<Group, RemoteError> {
        let path = fill(GROUP_PATH, &self.id);
        pages::all(node, |skip, limit| node.query(&path, PartitionsQuery { skip, limit }))
    }
}

impl ListArgs {
    fn run(self, node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
        let (filters, sort) = ([self.search, self.state, self.topic], self.sort.into());
        let groups = pages::all(node, |skip, limit| {
            let [search, state, topic] = filters.clone();
            node.query(GROUPS_PATH, GroupsQuery { search, state, topic, sort, skip, limit })
        })?;
        present(args, &groups, |groups| text::list(groups, filters.iter().any(Option::is_some)));
        Ok(())
    }
}

impl DeleteArgs {
    fn run(self, node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
        let outcome = match self.delete(node) {
            Err(error) if self.if_exists && error.is("unknown_group") => {
                DeletedGroup { group: self.group.id, deleted: false }
            }
            outcome => outcome?,
        };
        present(args, &outcome, |DeletedGroup { group, deleted }| {
            let state = if *deleted { "is deleted" } else { "does not exist" };
            format!("Group {} {state}.", Escaped(group))
        });
        Ok(())
    }

    fn delete(&self, node: &Client) -> Result<DeletedGroup, RemoteError> {
        let id = &self.group.id;
        if !self.consent.is_given() {
            let Group { members, total_partitions, .. } = self.group.look(node)?;
            if !members.is_empty() {
                let message = format!("group {id:?} has members; stop its consumers first");
                return Err(RemoteError::Refused(message));
            }
            let offsets = count(total_partitions, "committed offset");
            self.consent.ask(&format!("delete group {id}, with its {offsets}"), None)?;
        }
        node.call(node.delete(&fill(GROUP_PATH, id)))
    }
}

impl From<Order> for GroupOrder {
    fn from(order: Order) -> Self {
        match order {
            Order::Name => Self::Name,
            Order::Lag => Self::LagRecords,
            Order::Behind => Self::LagSeconds,
            Order::Members => Self::Members,
        }
    }
}
