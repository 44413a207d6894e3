//! `carril group reset-offsets`: shows where a group's offsets would go, and then moves them.

use carril_http::groups::{
    OffsetReset, RESET_PATH, ResetOffset, ResetOffsets, ResetTarget, ResetTopic,
};
use clap::{Args, value_parser};

use super::GroupId;
use crate::printing::Escaped;
use crate::remote::table::table;
use crate::remote::terminal::Consent;
use crate::remote::units::{count, or_dash};
use crate::remote::{Client, RemoteArgs, RemoteError, fill, present, time};

#[derive(Debug, Args)]
pub(super) struct ResetArgs {
    #[command(flatten)]
    group: GroupId,
    #[command(flatten)]
    target: Target,
    /// Move only this topic or these partitions of it; can be repeated [default: all committed]
    #[arg(long, value_name = "NAME[:N,...]", value_parser = selection)]
    topic: Vec<(String, Option<Vec<i32>>)>,
    /// Show the new offsets, and commit nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Clone, Copy, Debug, Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// Read everything again
    #[arg(long)]
    to_earliest: bool,
    /// Skip all that is waiting
    #[arg(long)]
    to_latest: bool,
    /// Go to this offset, or to the nearer end of the log
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(0..))]
    to_offset: Option<i64>,
    /// Go to the first record since 2026-03-01T09:30:00Z, 2026-03-01 or 2h ago
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    to_time: Option<i64>,
    /// Skip N records, or go back if N is negative
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    shift_by: Option<i64>,
}

impl ResetArgs {
    pub fn run(self, node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
        let path = fill(RESET_PATH, &self.group.id);
        let send = |dry_run| node.call::<ResetOffsets>(node.post(&path, self.request(dry_run)));
        if !self.dry_run && !self.consent.is_given() {
            let preview = send(true)?;
            let (group, offsets) = (&preview.group, count(preview.offsets.len(), "offset"));
            let deed = format!("move {offsets} of group {group}, {}", effect(&preview));
            self.consent.ask(&deed, Some(&changes(&preview)))?;
        }
        present(args, &send(self.dry_run)?, outcome);
        Ok(())
    }

    fn request(&self, dry_run: bool) -> OffsetReset {
        let Target { to_offset: offset, to_time: time_ms, shift_by: shift, .. } = self.target;
        let topic = |(topic, partitions)| ResetTopic { topic, partitions };
        let topics: Vec<_> = self.topic.iter().cloned().map(topic).collect();
        let topics = Some(topics).filter(|topics| !topics.is_empty());
        OffsetReset { to: self.target.kind(), offset, time_ms, shift, topics, dry_run }
    }
}

impl Target {
    fn kind(self) -> ResetTarget {
        match self {
            Self { to_earliest: true, .. } => ResetTarget::Earliest,
            Self { to_latest: true, .. } => ResetTarget::Latest,
            Self { to_offset: Some(_), .. } => ResetTarget::Offset,
            Self { to_time: Some(_), .. } => ResetTarget::Time,
            _ => ResetTarget::Shift,
        }
    }
}

fn selection(text: &str) -> Result<(String, Option<Vec<i32>>), &'static str> {
    let Some((topic, list)) = text.split_once(':') else { return Ok((text.to_owned(), None)) };
    let partitions = list.split(',').map(str::parse).collect::<Result<_, _>>();
    let partitions = partitions.map_err(|_| "expected a topic, or one such as orders:0,3")?;
    Ok((topic.to_owned(), Some(partitions)))
}

fn outcome(reset: &ResetOffsets) -> String {
    let (group, effect) = (Escaped(&reset.group), effect(reset));
    let verdict = if reset.dry_run {
        format!("Nothing was committed. Group {group} can be moved there, {effect}.")
    } else {
        format!("Group {group} has its new offsets, {effect}.")
    };
    format!("{}\n\n{verdict}", changes(reset))
}

fn changes(reset: &ResetOffsets) -> String {
    let row = |each: &ResetOffset| {
        [
            each.topic.clone(),
            each.partition.to_string(),
            or_dash(each.previous_offset),
            each.offset.to_string(),
            or_dash(step(each).map(|step| format!("{step:+}"))),
            each.lag_records.to_string(),
        ]
    };
    table(["TOPIC", "PARTITION", "FROM", "TO", "CHANGE", "LAG"], reset.offsets.iter().map(row))
}

fn effect(reset: &ResetOffsets) -> String {
    let steps = || reset.offsets.iter().filter_map(step);
    let skipped: i128 = steps().filter(|step| *step > 0).sum();
    let repeated: i128 = steps().filter(|step| *step < 0).map(i128::abs).sum();
    let records = |total: i128| count(total as usize, "record");
    match (skipped, repeated) {
        (0, 0) => {
            let lag = reset.offsets.iter().map(|each| i128::from(each.lag_records)).sum();
            format!("with {} left to read", records(lag))
        }
        (_, 0) => format!("skipping {}", records(skipped)),
        (0, _) => format!("reading {} again", records(repeated)),
        _ => format!("skipping {} and reading {repeated} again", records(skipped)),
    }
}

/// A client can commit any number, so the difference may not fit in an offset.
fn step(reset: &ResetOffset) -> Option<i128> {
    Some(i128::from(reset.offset) - i128::from(reset.previous_offset?))
}
