//! Prints records. A pipe or a file gets their bytes, and a terminal gets escapes for any that
//! could steer it.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use carril_wire::batch::Record;
use clap::Args;
use tokio::io::Interest;
use tokio::net::unix::pipe::Sender;

use super::json::Line;
use crate::printing::{Escaped, tame_json};
use crate::remote::time;

#[derive(Debug, Args)]
pub(super) struct OutputArgs {
    /// Print each record's key and this text before its value
    #[arg(long, short = 'K', value_name = "TEXT", conflicts_with_all = ["long", "json"])]
    key_separator: Option<String>,
    /// Print partition, offset, time, key and value, with tabs between them
    #[arg(long, short, conflicts_with = "json")]
    long: bool,
    /// Print all of each record as a line of JSON, which `carril produce --json` reads
    #[arg(long)]
    json: bool,
}

pub(super) struct Output {
    args: OutputArgs,
    topic: String,
    is_terminal: bool,
    pending: Vec<u8>,
}

impl Output {
    pub fn new(args: OutputArgs, topic: &str) -> Self {
        let is_terminal = io::stdout().is_terminal();
        Self { args, topic: topic.into(), is_terminal, pending: Vec::new() }
    }

    pub fn add(&mut self, partition: i32, record: Record<'_>) {
        if self.args.json {
            self.pending.extend(tame_json(&Line::of(&self.topic, partition, record)).as_bytes());
        } else {
            if self.args.long {
                let (offset, time) = (record.offset, time::stamp(record.timestamp.0));
                _ = write!(self.pending, "{partition}\t{offset}\t{time}\t");
            }
            if let Some(separator) =
                self.args.key_separator.as_deref().or(self.args.long.then_some("\t"))
            {
                put(&mut self.pending, record.key, self.is_terminal);
                self.pending.extend(separator.as_bytes());
            }
            put(&mut self.pending, record.value, self.is_terminal);
        }
        self.pending.push(b'\n');
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// On another thread, so that a stalled reader holds up neither heartbeats nor Ctrl-C.
    pub async fn flush(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let bytes = std::mem::take(&mut self.pending);
        let write = move || io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush());
        tokio::task::spawn_blocking(write).await?
    }
}

/// Ends when the reader of a pipe has gone, even if there is nothing to tell it.
pub(super) async fn abandoned() {
    // The checked way would make the pipe non-blocking for all who share it.
    if let Ok(pipe) =
        io::stdout().as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd_unchecked)
        && pipe.ready(Interest::ERROR).await.is_ok()
    {
        return;
    }
    std::future::pending().await
}

fn put(out: &mut Vec<u8>, field: Option<&[u8]>, is_terminal: bool) {
    let bytes = field.unwrap_or_default();
    if !is_terminal {
        return out.extend_from_slice(bytes);
    }
    for chunk in bytes.utf8_chunks() {
        _ = write!(out, "{}{}", Escaped(chunk.valid()), chunk.invalid().escape_ascii());
    }
}
