//! `carril hot`: shows the partitions and keys that get the most records.

use carril_http::{Advice, HOT_PATH, Hot, HotKey, HotQuery, Writes};
use clap::Args;

use super::table::table;
use super::units::{bytes_per_s, figure};
use super::{Client, RemoteArgs, RemoteError, present};
use crate::printing::Escaped;

const HEADINGS: [&str; 5] = ["TOPIC", "PARTITION", "RECORDS/S", "BYTES", "SHARE"];

const EXAMPLES: &str = "\
Examples:
  carril hot
  carril hot --topic orders --limit 5 --json";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct HotArgs {
    /// Look only at this topic, which may be an internal one
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Show at most N partitions and N keys [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    remote: RemoteArgs,
}

pub fn run(HotArgs { topic, limit, remote }: HotArgs) -> Result<(), RemoteError> {
    let node = Client::new(&remote)?;
    present(&remote, &node.call(node.query(HOT_PATH, HotQuery { topic, limit }))?, report);
    Ok(())
}

fn report(Hot { partitions, keys, silent_nodes, advice }: &Hot) -> String {
    let mut sections = match partitions.as_slice() {
        [] => vec!["Nothing has been written in the last few seconds.".to_owned()],
        _ => vec![table(HEADINGS, partitions.iter().map(row)), key_table(keys)],
    };
    sections.extend(advice.iter().map(advise));
    let silence = |node| format!("Node {node} did not answer, so what it leads is left out.");
    sections.extend(silent_nodes.iter().map(silence));
    sections.join("\n\n")
}

fn advise(advice: &Advice) -> String {
    format!(
        "A key brings {} records/s to {}-{}, and no member of group {} has handled more than {}. \
         The next step to spread it:\n  {}",
        figure(advice.records_per_s.into()),
        Escaped(&advice.topic),
        advice.partition,
        Escaped(&advice.group),
        figure(advice.handled_per_s.into()),
        Escaped(&advice.command),
    )
}

fn key_table(keys: &[HotKey]) -> String {
    if keys.is_empty() {
        return "No key stands out, or carril.hot.keys is off.".to_owned();
    }
    // In quotes, so that blanks show, and with all that a terminal would act on escaped.
    let rows = keys.iter().map(|HotKey { writes, key }| and(row(writes), format!("{key:?}")));
    table(and(HEADINGS, "KEY"), rows)
}

fn row(writes: &Writes) -> [String; 5] {
    [
        writes.topic.clone(),
        writes.partition.to_string(),
        figure(writes.records_per_s.into()),
        bytes_per_s(writes.bytes_per_s.into()),
        format!("{:.1}%", writes.share * 100.0),
    ]
}

fn and<T>([a, b, c, d, e]: [T; 5], last: T) -> [T; 6] {
    [a, b, c, d, e, last]
}
