//! The `CARRIL_*` variables: one for each flag and one for each setting.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use carril_metadata::settings::{SettingError, Startup, closest};

use super::flags::FLAGS;
use super::{ConfigError, Given, Origin};

const PREFIX: &str = "CARRIL_";
/// These say how the other commands reach a node, and a container may set both kinds.
const CLIENT_PREFIX: &str = "CARRIL_CLIENT_";
const LISTENER_PREFIX: &str = "CARRIL_LISTENER_NAME_";
const CONFIG: &str = "CARRIL_CONFIG";

#[derive(Default)]
pub(super) struct Variables {
    pub config: Option<PathBuf>,
    pub settings: Given,
}

/// An empty variable counts as unset, which is what a template that had no value for it leaves.
pub(super) fn read(
    environment: impl IntoIterator<Item = (OsString, OsString)>,
) -> Result<Variables, ConfigError> {
    let named =
        environment.into_iter().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
    let is_ours = |name: &str| name.starts_with(PREFIX) && !name.starts_with(CLIENT_PREFIX);
    let mut ours: BTreeMap<_, _> =
        named.filter(|(name, value)| is_ours(name) && !value.is_empty()).collect();
    let config = ours.remove(CONFIG).map(PathBuf::from);
    let mut settings = Given::default();
    for (name, value) in ours {
        let origin = Origin::Variable(name.clone());
        let value = value.to_str().ok_or_else(|| origin.error("its value is not UTF-8"))?;
        match setting(&name) {
            Some(setting) => settings.add(&setting, value, origin)?,
            None if is_from_kubernetes(&name, value) => {}
            None => return Err(origin.error(unknown(&name))),
        }
    }
    Ok(Variables { config, settings })
}

fn setting(name: &str) -> Option<String> {
    let of_listener = |setting| {
        let suffix = variable(setting).replacen(PREFIX, "_", 1);
        let listener = name.strip_prefix(LISTENER_PREFIX)?.strip_suffix(&suffix)?;
        Some(Startup::for_listener(listener, setting))
    };
    let plain = known().find(|(variable, _)| variable == name);
    plain
        .map(|(_, setting)| setting.into())
        .or_else(|| Startup::listener_names().find_map(of_listener))
}

/// Each variable with its setting.
pub(super) fn known() -> impl Iterator<Item = (String, &'static str)> {
    let flags = FLAGS.iter().map(|flag| (variable(flag.name), flag.setting));
    flags.chain(Startup::names().map(|setting| (variable(setting), setting)))
}

fn variable(name: &str) -> String {
    let name = name.strip_prefix("carril.").unwrap_or(name);
    format!("{PREFIX}{}", name.replace(['.', '-'], "_").to_ascii_uppercase())
}

/// Kubernetes tells every pod of every service, here of `carril` or of one like `carril-peers`.
fn is_from_kubernetes(name: &str, value: &str) -> bool {
    let words: Vec<_> = name.split('_').collect();
    let is_protocol = |word: &str| ["TCP", "UDP", "SCTP"].contains(&&*word.to_ascii_uppercase());
    let is_link = value.split_once("://").is_some_and(|(scheme, _)| is_protocol(scheme));
    words.windows(2).any(|pair| matches!(pair, ["SERVICE", "HOST" | "PORT"]))
        || words.windows(3).any(|three| three[0] == "PORT" && is_protocol(three[2]))
        || (name.ends_with("_PORT") && is_link)
}

/// The prefix is left out of the comparison, where it would make all short names look alike.
fn unknown(name: &str) -> String {
    let typed = name.trim_start_matches(PREFIX);
    let flag = closest(typed, FLAGS.iter().map(|flag| flag.name).chain(["config"]));
    let setting = match Startup::check(&typed.replace('_', ".").to_ascii_lowercase(), "") {
        Err(error @ SettingError::Unenforced { .. }) => return error.to_string(),
        Err(SettingError::Unknown { suggestion, .. }) => suggestion,
        _ => None,
    };
    match flag.or(setting).map(variable) {
        Some(meant) => format!("unknown variable: did you mean {meant}?"),
        None => "unknown variable: unset it, or see `carril serve --help`".to_owned(),
    }
}
