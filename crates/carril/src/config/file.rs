//! The TOML file: top-level keys named like the flags, then a `[settings]` table.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use carril_metadata::settings::{Quoted, Startup, closest, without_secret};

use super::flags::FLAGS;
use super::{ConfigError, Given, Origin, document, encoding};

/// Far above any configuration; it stops a wrong path from filling memory.
const MAX_FILE_BYTES: usize = 256 * 1024;

const SETTINGS: &str = "settings.";

pub(super) fn read(path: &Path) -> Result<Given, ConfigError> {
    let text = text_of(path).map_err(|problem| Origin::File(path.to_owned()).error(problem))?;
    let at = |line| Origin::Line(path.to_owned(), line);
    let assignments =
        document::parse(&text).map_err(|mistake| at(mistake.line).error(mistake.problem))?;
    let mut given = Given::default();
    for assignment in assignments {
        let origin = at(assignment.line);
        let name = setting(&assignment.key).map_err(|problem| origin.error(problem))?;
        given.add(name, &assignment.value, origin)?;
    }
    Ok(given)
}

fn text_of(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = |file: File| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    File::open(path).and_then(read).map_err(unreadable)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("a config file has at most {MAX_FILE_BYTES} bytes: check the path"));
    }
    encoding::decode(&bytes).ok_or_else(|| "this is not UTF-8 text: save it as UTF-8".to_owned())
}

fn unreadable(error: io::Error) -> String {
    let fix = match error.kind() {
        io::ErrorKind::PermissionDenied => "let this user read it",
        _ => "check the path",
    };
    format!("cannot read the config file: {error}: {fix}")
}

/// The name of the setting that `key` gives a value to.
fn setting(key: &str) -> Result<&str, String> {
    match key.strip_prefix(SETTINGS) {
        Some(name) if short_form(name).is_some() => {
            Err(format!("{name} is a top-level key: move it above [settings]"))
        }
        Some(name) => Ok(name),
        None => short_form(key).ok_or_else(|| unknown(key)),
    }
}

fn short_form(key: &str) -> Option<&'static str> {
    let name = key.replace('_', "-");
    FLAGS.iter().find(|flag| flag.name == name).map(|flag| flag.setting)
}

fn unknown(key: &str) -> String {
    if Startup::names().any(|name| name == key) || Startup::split_listener(key).is_some() {
        return format!("{} is a setting: move it below a [settings] line", without_secret(key));
    }
    let names = || FLAGS.iter().map(|flag| flag.name);
    let table = key.split_once('.').and_then(|(table, _)| closest(table, ["settings"]));
    let advice = match table.map(|_| "[settings]").or_else(|| closest(key, names())) {
        Some(meant) => format!("did you mean {meant}?"),
        None => {
            format!("use {}, or a setting below [settings]", names().collect::<Vec<_>>().join(", "))
        }
    };
    format!("unknown key {}: {advice}", Quoted(without_secret(key)))
}
