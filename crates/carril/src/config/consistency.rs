//! Settings that are each well formed but cannot work, alone or together.

use std::collections::BTreeSet;

use carril_metadata::Address;
use carril_metadata::settings::Settings;

use crate::hosts::is_wildcard;

pub(super) const LISTENERS: &str = "listeners";
const PEER_LISTENER: &str = "carril.peer.listener";
const PEER_ADVERTISED: &str = "carril.peer.advertised";
const VOTERS: &str = "controller.quorum.voters";

pub(super) struct Conflict {
    /// The settings involved, the one most likely at fault first.
    pub settings: Vec<String>,
    pub problem: String,
}

pub(super) type Checked = Result<(), Conflict>;

pub(super) fn check(settings: &Settings) -> Checked {
    [data_dir, listeners, advertised, peers, voters, limits, super::security::check]
        .iter()
        .try_for_each(|rule| rule(settings))
}

pub(super) fn refuse(settings: &[&str], problem: impl Into<String>) -> Checked {
    Err(Conflict {
        settings: settings.iter().map(|&name| name.to_owned()).collect(),
        problem: problem.into(),
    })
}

/// Only a shell expands `~`. Taken literally it would make a folder that is dangerous to remove.
fn data_dir(settings: &Settings) -> Checked {
    if settings.log_dirs.starts_with("~") {
        return refuse(&["log.dirs"], "~ is not expanded here: give the folder's full path");
    }
    Ok(())
}

fn listeners(settings: &Settings) -> Checked {
    if settings.listeners.is_empty() {
        return refuse(&[LISTENERS], "listeners is empty: give HOST:PORT, such as localhost:9092");
    }
    let mut bound = vec![("carril.http.listener", &settings.http_listener)];
    bound.extend(settings.peer_listener.iter().map(|address| (PEER_LISTENER, address)));
    bound.extend(settings.listeners.iter().map(|listener| (LISTENERS, &listener.address)));
    while let Some((name, address)) = bound.pop() {
        if let Some((other, _)) = bound.iter().find(|(_, other)| overlap(address, other)) {
            let users =
                if name == *other { "two listeners".into() } else { format!("{name} and {other}") };
            let problem = format!("{users} both use port {}: change one", address.port);
            return refuse(&[other, name], problem);
        }
    }
    Ok(())
}

fn advertised(settings: &Settings) -> Checked {
    let to_clients = settings
        .advertised_listeners
        .iter()
        .map(|listener| ("advertised.listeners", &listener.address));
    let to_peers = settings.peer_advertised.iter().map(|address| (PEER_ADVERTISED, address));
    let of_voters = settings.controller_quorum_voters.values().map(|address| (VOTERS, address));
    let mut published = to_clients.chain(to_peers).chain(of_voters);
    match published.find(|(_, address)| is_wildcard(address) || address.port == 0) {
        Some((name, address)) => refuse(
            &[name],
            format!("nobody can connect to {address}: give {name} a real host and port"),
        ),
        None => Ok(()),
    }
}

fn peers(settings: &Settings) -> Checked {
    let name = match settings {
        Settings { peer_listener: Some(_), .. } => return Ok(()),
        Settings { peer_advertised: Some(_), .. } => PEER_ADVERTISED,
        _ if !settings.controller_quorum_voters.is_empty() => VOTERS,
        _ => return Ok(()),
    };
    refuse(&[name], format!("{name} needs a port for other nodes: add --peer-listen HOST:PORT"))
}

fn voters(settings: &Settings) -> Checked {
    let mut seen = BTreeSet::new();
    match settings.controller_quorum_voters.values().find(|address| !seen.insert(*address)) {
        Some(address) => {
            refuse(&[VOTERS], format!("two voters are at {address}: give each its own address"))
        }
        None => Ok(()),
    }
}

fn limits(settings: &Settings) -> Checked {
    let (names, relation) = if settings.broker_heartbeat_interval >= settings.broker_session_timeout
    {
        (["broker.heartbeat.interval.ms", "broker.session.timeout.ms"], "below")
    } else if settings.group_min_session_timeout > settings.group_max_session_timeout {
        (["group.min.session.timeout.ms", "group.max.session.timeout.ms"], "at most")
    } else if settings.socket_request_max_bytes > settings.queued_max_request_bytes {
        (["socket.request.max.bytes", "queued.max.request.bytes"], "at most")
    } else {
        return Ok(());
    };
    let [low, high] = names;
    refuse(&names, format!("{low} must be {relation} {high}: lower the first or raise the second"))
}

fn overlap(a: &Address, b: &Address) -> bool {
    a.port != 0 && a.port == b.port && (a.host == b.host || is_wildcard(a) || is_wildcard(b))
}
