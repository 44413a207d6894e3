//! The flags, and the settings that they are short for. Variables and the file share their names.

use std::collections::BTreeMap;

use carril_metadata::settings::Quoted;

use super::{ConfigError, Given, Origin};
use crate::cli::ServeArgs;

const SET: Origin = Origin::Flag("set");

pub(super) struct Flag {
    pub name: &'static str,
    pub setting: &'static str,
    value: fn(&ServeArgs) -> &Option<String>,
}

pub(super) const FLAGS: &[Flag] = &[
    Flag { name: "data-dir", setting: "log.dirs", value: |args| &args.data_dir },
    Flag { name: "listen", setting: "listeners", value: |args| &args.listen },
    Flag { name: "advertise", setting: "advertised.listeners", value: |args| &args.advertise },
    Flag { name: "http", setting: "carril.http.listener", value: |args| &args.http },
    Flag { name: "node-id", setting: "node.id", value: |args| &args.node_id },
    Flag { name: "peer-listen", setting: "carril.peer.listener", value: |args| &args.peer_listen },
    Flag {
        name: "peer-advertise",
        setting: "carril.peer.advertised",
        value: |args| &args.peer_advertise,
    },
    Flag { name: "voters", setting: "controller.quorum.voters", value: |args| &args.voters },
    Flag { name: "rack", setting: "broker.rack", value: |args| &args.rack },
    Flag { name: "log-format", setting: "carril.log.format", value: |args| &args.log_format },
    Flag { name: "log-level", setting: "carril.log.level", value: |args| &args.log_level },
];

pub(super) fn read(args: &ServeArgs) -> Result<Given, ConfigError> {
    let mut given = Given::default();
    for flag in FLAGS {
        if let Some(value) = (flag.value)(args) {
            given.add(flag.setting, value, Origin::Flag(flag.name))?;
        }
    }
    // Of two `--set`s for one name the last wins, as with any repeated flag.
    let assignments: Result<BTreeMap<_, _>, _> =
        args.set.iter().map(|text| assignment(text)).collect();
    assignments?.into_iter().try_for_each(|(name, value)| given.add(name, value, SET))?;
    Ok(given)
}

fn assignment(text: &str) -> Result<(&str, &str), ConfigError> {
    let (name, value) = text.split_once('=').ok_or_else(|| {
        SET.error(format!(
            "{} has no value: write NAME=VALUE, such as num.partitions=4",
            Quoted(text)
        ))
    })?;
    Ok((name.trim(), value))
}
