//! `carril route`: creates, shows and directs routes, and moves a group onto one.

use carril_http::routes::{
    Deleted, GroupMove, MOVE_GROUP_PATH, MovedGroup, NewRoute, PAUSE_PATH, Progress, RESUME_PATH,
    ROUTE_PATH, ROUTES_PATH, ResumeQuery, Route, RouteEdit, Routes, SpreadKey,
};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use hyper::Request;

use super::table::table;
use super::terminal::Consent;
use super::units::{count, figure, or_dash};
use super::{Client, RemoteArgs, RemoteError, fill, present};
use crate::printing::Escaped;

const EXAMPLES: &str = "\
Examples:
  carril route create wide --from orders --to orders-wide --mode spread
  carril route list
  carril route describe wide
  carril route move-group wide --group billing
  carril route set wide --hot-rate 500
  carril route pause wide
  carril route resume wide
  carril route delete wide";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct RouteArgs {
    #[command(subcommand)]
    command: RouteCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Debug, Subcommand)]
enum RouteCommand {
    /// Create a target topic, and keep copying a source topic into it
    Create(CreateRouteArgs),
    /// Show every route
    List,
    /// Show a route's progress and lag, the keys that it spreads, and why it is paused
    Describe(RouteName),
    /// Change a route while it runs
    Set {
        #[command(flatten)]
        route: RouteName,
        /// Spread each key that brings more than N records a second
        #[arg(long, value_name = "N")]
        hot_rate: u32,
    },
    /// Stop copying
    Pause(RouteName),
    /// Go on where it stopped
    Resume {
        #[command(flatten)]
        route: RouteName,
        /// Go on although the source has lost records that were not copied
        #[arg(long)]
        skip_gap: bool,
    },
    /// End a route, and keep both topics
    Delete {
        #[command(flatten)]
        route: RouteName,
        #[command(flatten)]
        consent: Consent,
    },
    /// Give a stopped consumer group its place in the target, so that it skips no record
    MoveGroup {
        #[command(flatten)]
        route: RouteName,
        /// The group that has been reading the source
        #[arg(long, value_name = "ID")]
        group: String,
        /// Commit the target's offsets for this group instead
        #[arg(long, value_name = "ID")]
        to_group: Option<String>,
        /// Say how many records would be read again, and commit nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Debug, Args)]
struct RouteName {
    /// The route's name
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
}

#[derive(Debug, Args)]
struct CreateRouteArgs {
    #[command(flatten)]
    route: RouteName,
    /// The topic that producers write to
    #[arg(long, value_name = "SOURCE")]
    from: String,
    /// The topic to create for consumers
    #[arg(long, value_name = "TARGET")]
    to: String,
    /// fanout keeps each key's order; spread gives it up for keys while they are hot
    #[arg(long, value_parser = ["fanout", "spread"])]
    mode: String,
    /// The target's partitions [default: 64]
    #[arg(long, value_name = "N")]
    partitions: Option<u32>,
    /// Copy what the source already holds, or only what comes [default: earliest]
    #[arg(long, value_parser = ["earliest", "latest"])]
    start: Option<String>,
    /// Spread each key that brings more than N records a second [default: 1000]
    #[arg(long, value_name = "N")]
    hot_rate: Option<u32>,
}

pub fn run(RouteArgs { command, remote }: RouteArgs) -> Result<(), RemoteError> {
    let (node, args) = (Client::new(&remote)?, &remote);
    let show = |request: Request<String>, text: fn(&Route) -> String| {
        node.call(request).map(|route| present(args, &route, text))
    };
    match command {
        RouteCommand::Create(new) => show(node.post(ROUTES_PATH, NewRoute::from(new)), heading)?,
        RouteCommand::List => present(args, &node.call(node.get(ROUTES_PATH))?, list),
        RouteCommand::Describe(route) => show(node.get(&route.fill(ROUTE_PATH)), description)?,
        RouteCommand::Set { route, hot_rate } => {
            show(node.patch(&route.fill(ROUTE_PATH), RouteEdit { hot_rate }), heading)?
        }
        RouteCommand::Pause(route) => show(node.post(&route.fill(PAUSE_PATH), ()), heading)?,
        RouteCommand::Resume { route, skip_gap } => {
            let path = Client::with_query(&route.fill(RESUME_PATH), ResumeQuery { skip_gap });
            show(node.post(&path, ()), heading)?
        }
        RouteCommand::Delete { route, consent } => {
            if !consent.is_given() {
                let Route { name, source, target, .. } =
                    node.call(node.get(&route.fill(ROUTE_PATH)))?;
                let deed =
                    format!("end route {name} for good, so that {target} gets no more of {source}");
                consent.ask(&deed, None)?;
            }
            present(args, &node.call(node.delete(&route.fill(ROUTE_PATH)))?, deleted)
        }
        RouteCommand::MoveGroup { route, group, to_group, dry_run } => {
            let body = GroupMove { group, to_group, dry_run };
            present(args, &node.call(node.post(&route.fill(MOVE_GROUP_PATH), body))?, moved)
        }
    }
    Ok(())
}

impl RouteName {
    fn fill(&self, path: &str) -> String {
        fill(path, &self.name)
    }
}

impl From<CreateRouteArgs> for NewRoute {
    fn from(args: CreateRouteArgs) -> Self {
        let CreateRouteArgs { route, from, to, mode, partitions, start, hot_rate } = args;
        Self { name: route.name, source: from, target: to, mode, partitions, start, hot_rate }
    }
}

fn list(Routes { routes }: &Routes) -> String {
    if routes.is_empty() {
        return "There is no route; `carril route create` makes one.".into();
    }
    let headings = ["ROUTE", "FROM", "TO", "MODE", "STATE", "LAG", "RECORDS/S", "SPREAD KEYS"];
    table(headings, routes.iter().map(route_row))
}

fn route_row(route: &Route) -> [String; 8] {
    let cause = route.pause.as_ref().map_or(String::new(), |pause| format!(": {}", pause.cause));
    [
        route.name.clone(),
        route.source.clone(),
        route.target.clone(),
        route.mode.clone(),
        format!("{}{cause}", route.state),
        or_dash(route.lag_records),
        rate(route.records_per_s),
        route.spread_keys.len().to_string(),
    ]
}

fn heading(route: &Route) -> String {
    let Route { name, source, target, state, .. } = route;
    let lanes = count(route.partitions, "partition");
    let mut lines = vec![format!("Route {name} is {state}, from {source} to {target} ({lanes}).")];
    lines.push(match route.hot_rate {
        Some(rate) => format!("It spreads each key that brings more than {rate} records/s."),
        None => "It keeps each key in one partition.".into(),
    });
    lines.extend(route.pause.as_ref().map(|pause| format!("Why it is paused: {}", pause.reason)));
    lines.iter().map(|line| Escaped(line).to_string()).collect::<Vec<_>>().join("\n")
}

fn description(route: &Route) -> String {
    let mut sections = vec![heading(route)];
    if !route.progress.is_empty() {
        let rows = route.progress.iter().map(progress_row);
        sections.push(table(["PARTITION", "OFFSET", "END", "LAG", "RECORDS/S"], rows));
    }
    sections.extend(route.progress.iter().filter_map(hindrance));
    if !route.spread_keys.is_empty() {
        let rows = route.spread_keys.iter().map(key_row);
        sections.push(table(["PARTITION", "WIDTH", "RECORDS/S", "KEY"], rows));
    } else if route.hot_rate.is_some() {
        sections.push("No key is spread now.".into());
    }
    sections.extend(route.silent_nodes.iter().map(|node| format!("Node {node} did not answer.")));
    sections.join("\n\n")
}

fn hindrance(Progress { partition, hindrance, .. }: &Progress) -> Option<String> {
    let cause = Escaped(hindrance.as_ref()?);
    Some(format!("Partition {partition} is held up, and keeps trying: {cause}"))
}

fn progress_row(progress: &Progress) -> [String; 5] {
    [
        progress.partition.to_string(),
        or_dash(progress.offset),
        or_dash(progress.end_offset),
        or_dash(progress.lag_records),
        rate(progress.records_per_s),
    ]
}

/// The key is in quotes, as `carril hot` shows it.
fn key_row(SpreadKey { partition, key, width, records_per_s }: &SpreadKey) -> [String; 4] {
    let key = or_dash(key.as_ref().map(|key| format!("{key:?}")));
    [partition.to_string(), width.to_string(), rate(*records_per_s), key]
}

fn deleted(Deleted { name, .. }: &Deleted) -> String {
    format!("Route {} is deleted. Its topics stay, and clients may write to both.", Escaped(name))
}

fn moved(moved: &MovedGroup) -> String {
    let (group, target) = (Escaped(&moved.to_group), Escaped(&moved.target));
    let outcome = if moved.dry_run {
        format!("Nothing was committed. Group {group} can be moved to {target}.")
    } else {
        format!("Group {group} now has its place in {target}: start its consumers on that topic.")
    };
    match moved.repeated_at_most {
        0 => format!("{outcome}\nNo record is skipped, and none is read again."),
        n => format!("{outcome}\nNo record is skipped, and up to {n} may be read again."),
    }
}

fn rate(records_per_s: Option<f32>) -> String {
    or_dash(records_per_s.map(|rate| figure(rate.into())))
}
