//! The flags, and the settings that they are short for. Variables and the file share their names.

use std::collections::BTreeMap;

use carril_metadata::settings::{Quoted, without_secret};

use super::{ConfigError, Given, Origin};
use crate::cli::ServeArgs;

const SET: Origin = Origin::Flag("set");

pub(super) struct Flag {
    pub name: &'static str,
    pub setting: &'static str,
    value: fn(&ServeArgs) -> Option<String>,
}

pub(super) const FLAGS: &[Flag] = &[
    Flag { name: "data-dir", setting: "log.dirs", value: |args| args.data_dir.clone() },
    Flag { name: "listen", setting: "listeners", value: |args| listeners(&args.listen) },
    Flag {
        name: "advertise",
        setting: "advertised.listeners",
        value: |args| listeners(&args.advertise),
    },
    Flag { name: "http", setting: "carril.http.listener", value: |args| args.http.clone() },
    Flag { name: "node-id", setting: "node.id", value: |args| args.node_id.clone() },
    Flag {
        name: "peer-listen",
        setting: "carril.peer.listener",
        value: |args| args.peer_listen.clone(),
    },
    Flag {
        name: "peer-advertise",
        setting: "carril.peer.advertised",
        value: |args| args.peer_advertise.clone(),
    },
    Flag { name: "voters", setting: "controller.quorum.voters", value: |args| args.voters.clone() },
    Flag { name: "rack", setting: "broker.rack", value: |args| args.rack.clone() },
    Flag {
        name: "log-format",
        setting: "carril.log.format",
        value: |args| args.log_format.clone(),
    },
    Flag { name: "log-level", setting: "carril.log.level", value: |args| args.log_level.clone() },
];

pub(super) fn read(args: &ServeArgs) -> Result<Given, ConfigError> {
    let mut given = Given::default();
    for flag in FLAGS {
        if let Some(value) = (flag.value)(args) {
            given.add(flag.setting, &value, Origin::Flag(flag.name))?;
        }
    }
    // Of two `--set`s for one name the last wins, as with any repeated flag.
    let assignments: Result<BTreeMap<_, _>, _> =
        args.set.iter().map(|text| assignment(text)).collect();
    assignments?.into_iter().try_for_each(|(name, value)| given.add(name, value, SET))?;
    Ok(given)
}

/// Joins a repeated flag's listeners. One replaces those of its name in the flags before it.
fn listeners(flags: &[String]) -> Option<String> {
    let name = |item: &str| {
        item.trim().split_once("://").map_or("PLAINTEXT", |(name, _)| name).to_ascii_uppercase()
    };
    let mut joined: Vec<&str> = Vec::new();
    for flag in flags {
        joined.retain(|earlier| flag.split(',').all(|later| name(later) != name(earlier)));
        joined.extend(flag.split(','));
    }
    (!flags.is_empty()).then(|| joined.join(","))
}

fn assignment(text: &str) -> Result<(&str, &str), ConfigError> {
    let (name, value) = text.split_once('=').ok_or_else(|| {
        SET.error(format!(
            "{} has no value: write NAME=VALUE, such as num.partitions=4",
            Quoted(without_secret(text))
        ))
    })?;
    Ok((name.trim(), value))
}
