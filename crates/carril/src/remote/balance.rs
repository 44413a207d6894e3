//! `carril balance`: shows what the balancer sees, plans and did, and pauses it.

use std::time::{Duration, UNIX_EPOCH};

use carril_http::balance::{
    BALANCE_PATH, BalanceStatus, Decision, GroupStatus, HISTORY_PATH, History, HistoryQuery, Move,
    Moving, NodeStatus, PAUSE_PATH, PLAN_PATH, Pause, Plan, RESUME_PATH,
};
use carril_wire::NodeId;
use clap::{Args, Subcommand};

use super::table::table;
use super::units::{bytes_per_s, count, figure, node_state, or_dash, span};
use super::{Client, RemoteArgs, RemoteError, present};
use crate::printing::Escaped;

const EXAMPLES: &str = "\
Examples:
  carril balance status
  carril balance plan
  carril balance history --group billing --limit 5
  carril balance pause
  carril balance resume";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct BalanceArgs {
    #[command(subcommand)]
    command: BalanceCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Debug, Subcommand)]
enum BalanceCommand {
    /// Show the load of nodes and groups, and the moves under way
    Status,
    /// Show what it would do now and why, without doing it
    Plan,
    /// Show past moves and abstentions, with their predicted and measured effects
    History {
        /// Show only the latest N decisions
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Show only those about this consumer group
        #[arg(long, value_name = "ID")]
        group: Option<String>,
    },
    /// Begin no new move, of consumers, leaders or replicas
    Pause,
    /// End a pause
    Resume,
}

pub fn run(BalanceArgs { command, remote }: BalanceArgs) -> Result<(), RemoteError> {
    let (node, args) = (Client::new(&remote)?, &remote);
    match command {
        BalanceCommand::Status => present(args, &node.call(node.get(BALANCE_PATH))?, status),
        BalanceCommand::Plan => present(args, &node.call(node.get(PLAN_PATH))?, plan),
        BalanceCommand::History { limit, group } => {
            let request = node.query(HISTORY_PATH, HistoryQuery { limit, group });
            present(args, &node.call(request)?, history);
        }
        BalanceCommand::Pause => present(args, &node.call(node.post(PAUSE_PATH, ()))?, pause),
        BalanceCommand::Resume => present(args, &node.call(node.post(RESUME_PATH, ()))?, pause),
    }
    Ok(())
}

fn pause(Pause { paused }: &Pause) -> String {
    if *paused {
        "paused: moves under way finish, and no new one begins until `carril balance resume`".into()
    } else {
        "resumed".into()
    }
}

fn status(status: &BalanceStatus) -> String {
    let state = if status.paused { "paused" } else { "running" };
    let reason = status.decision.as_ref().map_or("No controller answered.", |d| &d.reason);
    let nodes = ["NODE", "STATE", "RACK", "LEADERS", "REPLICAS", "IN", "OUT"];
    let mut sections = vec![
        format!("The balancer is {state}, in mode {}.", Escaped(&status.mode)),
        format!("{}\n{}", table(nodes, status.nodes.iter().map(node_row)), Escaped(reason)),
    ];
    if !status.moving.is_empty() {
        let rows = status.moving.iter().map(moving_row);
        sections.push(table(["MOVING", "FROM", "TO", "DECISION"], rows));
    }
    if !status.groups.is_empty() {
        let rows = status.groups.iter().map(group_row);
        sections.push(table(["GROUP", "GETS", "MEMBERS", "LAG", "NOW"], rows));
    }
    sections.extend(silence(&status.silent_nodes));
    sections.join("\n\n")
}

fn node_row(node: &NodeStatus) -> [String; 7] {
    let rate = |bytes: Option<f32>| or_dash(bytes.map(|bytes| bytes_per_s(bytes.into())));
    [
        node.node_id.to_string(),
        node_state(&node.state, node.duty.as_deref()),
        or_dash(node.rack.as_ref()),
        node.leaders.to_string(),
        node.replicas.to_string(),
        rate(node.bytes_in_per_s),
        rate(node.bytes_out_per_s),
    ]
}

fn moving_row(moving: &Moving) -> [String; 4] {
    [
        format!("{}-{}", moving.topic, moving.partition),
        list(&moving.removing),
        list(&moving.adding),
        moving.decision.to_string(),
    ]
}

fn group_row(group: &GroupStatus) -> [String; 5] {
    [
        group.group.clone(),
        if group.covered { "moves" } else { "advice" }.to_owned(),
        group.members.len().to_string(),
        group.lag_records.to_string(),
        group.decision.reason.clone(),
    ]
}

fn list(nodes: &[NodeId]) -> String {
    nodes.iter().map(NodeId::to_string).collect::<Vec<_>>().join(",")
}

fn silence(nodes: &[NodeId]) -> Option<String> {
    (!nodes.is_empty()).then(|| format!("Groups on these nodes are missing: {}.", list(nodes)))
}

fn plan(plan: &Plan) -> String {
    let sections = plan.decisions.iter().map(explain).chain(silence(&plan.silent_nodes));
    sections.collect::<Vec<_>>().join("\n\n")
}

fn history(History { decisions }: &History) -> String {
    if decisions.is_empty() {
        return "The balancer has had nothing to decide yet.".into();
    }
    decisions.iter().map(explain).collect::<Vec<_>>().join("\n\n")
}

/// A heading, then indented: the reason, each move, and the effect.
fn explain(decision: &Decision) -> String {
    let mut lines = vec![heading(decision), decision.reason.clone()];
    lines.extend(decision.moves.iter().map(describe_move));
    if decision.unlisted_moves > 0 {
        lines.push(format!("- and {} more", decision.unlisted_moves));
    }
    lines.push(effect(decision));
    lines.iter().map(|line| Escaped(line).to_string()).collect::<Vec<_>>().join("\n  ")
}

fn heading(decision: &Decision) -> String {
    let subject = decision.group.as_ref().map_or("nodes".into(), |group| format!("group {group}"));
    let moves = count(decision.moves.len() + decision.unlisted_moves, "move");
    let verdict = match decision.verdict.as_str() {
        "abstain" => "no move".into(),
        "advise" => format!("{moves} advised"),
        _ => moves,
    };
    let Some(id) = decision.id else { return format!("{subject}: {verdict}") };
    let time = UNIX_EPOCH + Duration::from_millis(decision.time_ms.try_into().unwrap_or(0));
    format!("#{id}, {} ago, {subject}: {verdict}", span(time.elapsed().unwrap_or_default()))
}

fn describe_move(Move { kind, topic, partition, from, to, reason }: &Move) -> String {
    format!("- {kind} of {topic}-{partition} from {from} to {to}: {reason}")
}

fn effect(Decision { id, effect, .. }: &Decision) -> String {
    let (before, predicted) = (figure(effect.before), figure(effect.predicted));
    let measured = effect.measured.map_or("not yet".into(), figure);
    match id {
        None => format!("{}: now {before}, predicted {predicted}", effect.measure),
        Some(_) => {
            format!("{}: was {before}, predicted {predicted}, measured {measured}", effect.measure)
        }
    }
}
