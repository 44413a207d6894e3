//! `carril produce`: writes each line of standard input as a record.

use std::io::{self, IsTerminal, Write};

use carril_client::{Client, Options, Producer, Tally};
use clap::Args;
use serde_json::json;

use super::advice::explain;
use super::args::KafkaArgs;
use super::input::{InputArgs, WAITING_CHUNKS};
use super::{drive, name};
use crate::exit::Failure;
use crate::printing::{Escaped, show, show_json};
use crate::progress::Progress;
use crate::remote::units::count;

const EXAMPLES: &str = r#"Examples:
  echo book | carril produce orders
  carril produce orders --key-separator : --header source=import < orders.txt
  echo '{"key": "ada", "value": null}' | carril produce customers --json
  carril produce orders --bootstrap broker.example.com:9092 --tls --user alice < orders.txt"#;

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct ProduceArgs {
    /// The topic to write to
    #[arg(value_parser = name())]
    topic: String,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
}

pub fn run(ProduceArgs { topic, input, kafka }: ProduceArgs) -> Result<(), Failure> {
    let options = kafka.options("carril-produce")?;
    drive(async |mut endings| {
        let open = async { Producer::open(&Client::connect(options.clone()).await?, &topic).await };
        let opened = endings.unless(open).await.ok_or_else(interrupted)?;
        let mut producer = opened.map_err(|error| explain(&error, &options))?;
        let is_typed = io::stdin().is_terminal();
        if is_typed {
            _ = writeln!(io::stderr(), "Type one record on each line. Ctrl-D ends.");
        }
        let outcome = endings.unless(pump(&mut producer, input.clone(), &options)).await;
        let tally @ Tally { written, in_doubt } = producer.tally();
        match outcome.unwrap_or(if is_typed && in_doubt == 0 { Ok(()) } else { Err(interrupted()) })
        {
            Ok(()) if input.json => show_json(&json!({"topic": topic, "written": written})),
            Ok(()) => show(format!("wrote {} to {}", count(written, "record"), Escaped(&topic))),
            Err(failure) => return Err(with_tally(failure, tally)),
        }
        Ok(())
    })
}

/// What came before a bad line is still written.
async fn pump(producer: &mut Producer, input: InputArgs, options: &Options) -> Result<(), Failure> {
    let mut progress = (!io::stdin().is_terminal()).then(Progress::begin);
    let (mut source, mut chunks) = (input.read(), Vec::new());
    let failure = |error| explain(&error, options);
    while source.recv_many(&mut chunks, WAITING_CHUNKS).await > 0 {
        let taken = chunks.drain(..).try_for_each(|chunk| {
            let mut messages = chunk.map_err(Failure::plain)?.into_iter();
            messages.try_for_each(|message| producer.push(message)).map_err(failure)
        });
        producer.flush().await.map_err(failure)?;
        taken?;
        if let Some(progress) = &mut progress {
            progress.show(|| format!("{} so far", count(producer.tally().written, "record")));
        }
    }
    Ok(())
}

fn interrupted() -> Failure {
    Failure::plain("interrupted before the end of the input")
}

fn with_tally(Failure { status, message }: Failure, Tally { written, in_doubt }: Tally) -> Failure {
    let doubt = match in_doubt {
        0 => String::new(),
        _ => format!(", and perhaps up to {in_doubt} more"),
    };
    Failure::new(status, format_args!("{message} (wrote {}{doubt})", count(written, "record")))
}
