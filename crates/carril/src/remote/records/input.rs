//! Turns the lines of standard input into records, on a thread of its own.

use std::io::{self, BufRead, BufReader, Read};

use carril_client::Message;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, value_parser};
use tokio::sync::mpsc::{self, Receiver};

use super::json::Line;

const MAX_LINE_BYTES: usize = 64 << 20;
const BUFFER_BYTES: usize = 256 << 10;
/// How far reading runs ahead of writing.
pub(super) const WAITING_CHUNKS: usize = 8;

/// The lines that had arrived together, or what is wrong with the one after all earlier ones.
pub(super) type Chunk = Result<Vec<Message>, String>;

#[derive(Clone, Debug, Args)]
pub(super) struct InputArgs {
    /// Give every record this key
    #[arg(long, short, conflicts_with = "json")]
    key: Option<String>,
    /// Split each line into key and value where this text first occurs
    #[arg(long, short = 'K', value_name = "TEXT", conflicts_with_all = ["key", "json"])]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    key_separator: Option<String>,
    /// Add this header to every record; can be repeated
    #[arg(long, short = 'H', value_name = "NAME=VALUE", value_parser = header)]
    header: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    /// Write to this partition [default: chosen by the key, as Java does]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// Read each line as `carril consume --json` prints it, and print the count as JSON
    #[arg(long)]
    pub json: bool,
    /// Write each record to the partition that its line names
    #[arg(long, requires = "json", conflicts_with = "partition")]
    keep_partitions: bool,
}

impl InputArgs {
    pub fn read(self) -> Receiver<Chunk> {
        let (sender, receiver) = mpsc::channel(WAITING_CHUNKS);
        std::thread::spawn(move || self.feed(io::stdin(), |it| sender.blocking_send(it).is_ok()));
        receiver
    }

    /// Hands over what it has before each read that could wait, so a slow writer's lines leave at once.
    fn feed(&self, source: impl Read, mut send: impl FnMut(Chunk) -> bool) {
        let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
        let mut messages = Vec::new();
        for number in 1_u64.. {
            match self.next(&mut source) {
                Ok(Some(message)) => messages.push(message),
                Ok(None) => break,
                Err(fault) => {
                    _ = send(Ok(messages)) && send(Err(format!("line {number} {fault}")));
                    return;
                }
            }
            if !source.buffer().contains(&b'\n') && !send(Ok(std::mem::take(&mut messages))) {
                return;
            }
        }
    }

    fn next(&self, source: &mut impl BufRead) -> Result<Option<Message>, String> {
        let Some(line) = read_line(source)? else { return Ok(None) };
        let mut message = if self.json { decode(&line)? } else { self.plain(line)? };
        message.partition = message.partition.filter(|_| self.keep_partitions).or(self.partition);
        message.headers.extend_from_slice(&self.header);
        Ok(Some(message))
    }

    fn plain(&self, mut line: Vec<u8>) -> Result<Message, String> {
        let Some(separator) = &self.key_separator else {
            let key = self.key.clone().map(String::into_bytes);
            return Ok(Message { key, value: Some(line), ..Message::default() });
        };
        let place = line.windows(separator.len()).position(|it| it == separator.as_bytes());
        let place = place.ok_or_else(|| format!("has no {separator:?} after its key"))?;
        let value = Some(line.split_off(place + separator.len()));
        line.truncate(place);
        Ok(Message { key: Some(line), value, ..Message::default() })
    }
}

fn read_line(source: &mut impl BufRead) -> Result<Option<Vec<u8>>, String> {
    let mut line = Vec::new();
    let read = source.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line);
    let read = read.map_err(|cause| format!("cannot be read: {cause}"))?;
    line.pop_if(|last| *last == b'\n');
    if line.len() > MAX_LINE_BYTES {
        return Err(format!("is longer than {} MiB", MAX_LINE_BYTES >> 20));
    }
    Ok((read > 0).then_some(line))
}

fn decode(line: &[u8]) -> Result<Message, String> {
    serde_json::from_slice(line).map(Line::into_message).map_err(|error| {
        let cause = error.to_string().replace(" at line 1 column ", " at column ");
        format!("is not a record: {cause}; without --json, each line is written as it is")
    })
}

fn header(text: &str) -> Result<(Vec<u8>, Option<Vec<u8>>), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), Some(value.into())))
}
