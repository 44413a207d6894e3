//! `carril consume`: prints a topic's records.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow::{Break, Continue};

use carril_client::{Client, Consumer, Error, Gap, Isolation, Reading, Share, Start, Until};
use carril_wire::{Offset, Timestamp};
use clap::{Args, value_parser};

use super::advice::explain;
use super::args::KafkaArgs;
use super::output::{Output, OutputArgs, abandoned};
use super::{drive, name};
use crate::exit::Failure;
use crate::printing::warn;
use crate::remote::time;

const EXAMPLES: &str = "\
Examples:
  carril consume orders
  carril consume orders --last 10 --follow
  carril consume orders --partition 3 --from 1200 --count 5 --long
  carril consume orders --since 15m --json > orders.jsonl
  carril consume orders --group audit --follow";

const FETCH_BYTES: i32 = 1 << 20;
/// Output is written after the batch that brings it to this size.
const CHUNK_BYTES: usize = 64 << 10;
/// And in the middle of a batch at this one.
const MAX_CHUNK_BYTES: usize = 16 << 20;

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct ConsumeArgs {
    /// The topic to read
    #[arg(value_parser = name())]
    topic: String,
    #[command(flatten)]
    range: RangeArgs,
    /// Stop after N records
    #[arg(long, short = 'n', value_name = "N", value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
}

#[derive(Debug, Args)]
struct RangeArgs {
    /// Begin here in each partition; `end` implies --follow [default: start]
    #[arg(long, value_name = "start|end|OFFSET", value_parser = start, group = "origin")]
    from: Option<Start>,
    /// Begin at the first record since 2026-03-01T09:30:00Z, 2026-03-01 or 2h ago
    #[arg(long, value_name = "TIME", value_parser = time::parse, group = "origin")]
    since: Option<i64>,
    /// Begin N offsets before the end of each partition
    #[arg(long, value_name = "N", group = "origin")]
    last: Option<u32>,
    /// Wait for new records, and do not stop at the end
    #[arg(long, short)]
    follow: bool,
    /// Read only these partitions
    #[arg(long, short, value_name = "N,...", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(i32).range(0..))]
    partition: Vec<i32>,
    /// Share the topic with this group, resume at its offsets, and commit what is printed
    #[arg(long, short, value_name = "ID", value_parser = name(), conflicts_with = "partition")]
    group: Option<String>,
    /// Also show the records of open and aborted transactions
    #[arg(long)]
    uncommitted: bool,
}

/// Why the printing ended early.
enum Stop {
    Client(Error),
    Output(io::Error),
}

pub fn run(ConsumeArgs { topic, range, count, output, kafka }: ConsumeArgs) -> Result<(), Failure> {
    let (options, output) = (kafka.options("carril-consume")?, Output::new(output, &topic));
    let failure = |error| explain(&error, &options);
    drive(async |mut endings| {
        let open = async {
            Consumer::open(&Client::connect(options.clone()).await?, &topic, range.reading()).await
        };
        let Some(opened) = endings.unless(open).await else { return Ok(()) };
        let mut consumer = opened.map_err(failure)?;
        let printing = print(&mut consumer, output, count.unwrap_or(u64::MAX));
        let outcome = match endings.unless(printing).await.unwrap_or(Ok(())) {
            Ok(()) => Ok(()),
            // To commit would only be to wait as long again.
            Err(Stop::Client(error)) if error.is_passing() => return Err(failure(error)),
            Err(Stop::Client(error)) => Err(failure(error)),
            Err(Stop::Output(cause)) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
            Err(Stop::Output(cause)) => Err(Failure::plain(format!("cannot print: {cause}"))),
        };
        let uncommitted = || Err(Failure::plain("interrupted before the last commit"));
        let closed = endings.unless(consumer.close()).await;
        outcome.and(closed.map_or_else(uncommitted, |closed| closed.map_err(failure)))
    })
}

/// A record counts as done only once it has left the process.
async fn print(consumer: &mut Consumer, mut output: Output, mut left: u64) -> Result<(), Stop> {
    let mut abandoned = std::pin::pin!(abandoned());
    while left > 0 {
        let flow = tokio::select! {
            flow = consumer.poll() => flow.map_err(Stop::Client)?,
            () = &mut abandoned => Break(()),
        };
        if flow.is_break() {
            break;
        }
        for Gap { partition, offsets } in consumer.take_gaps() {
            let (first, last) = (offsets.start, offsets.end - 1);
            warn(format_args!(
                "offsets {first} to {last} of partition {partition} were deleted unread"
            ));
        }
        let gathered = gather(consumer, &mut output, &mut left);
        tokio::select! {
            flushed = output.flush() => flushed.map_err(Stop::Output)?,
            never = consumer.stay() => match never {},
        }
        consumer.mark_done();
        gathered.map_err(Stop::Client)?;
    }
    Ok(())
}

fn gather(consumer: &mut Consumer, output: &mut Output, left: &mut u64) -> Result<(), Error> {
    let mut has_more = true;
    while has_more && *left > 0 && output.pending_bytes() < CHUNK_BYTES {
        has_more = consumer.read_batch(|partition, record| {
            output.add(partition, record);
            *left -= 1;
            let is_full = *left == 0 || output.pending_bytes() >= MAX_CHUNK_BYTES;
            if is_full { Break(()) } else { Continue(()) }
        })?;
    }
    Ok(())
}

impl RangeArgs {
    fn reading(self) -> Reading {
        let since = self.since.map(|time| Start::Since(Timestamp(time)));
        let start = self.from.or(since).or(self.last.map(Start::Last)).unwrap_or(Start::Earliest);
        let share = match self.group {
            Some(group) => Share::Group(group),
            None if self.partition.is_empty() => Share::All,
            None => Share::Only(self.partition.into_iter().collect()),
        };
        let until = if self.follow || start == Start::Latest { Until::Stopped } else { Until::End };
        let isolation =
            if self.uncommitted { Isolation::Uncommitted } else { Isolation::Committed };
        Reading { share, start, until, isolation, fetch_bytes: FETCH_BYTES }
    }
}

fn start(text: &str) -> Result<Start, &'static str> {
    match text {
        "start" | "earliest" => Ok(Start::Earliest),
        "end" | "latest" => Ok(Start::Latest),
        _ => (text.parse().ok().and_then(Offset::from_wire).map(Start::At))
            .ok_or("expected start, end or an offset; for a time use --since"),
    }
}
