//! The `settings` command of the cluster, a node, a topic and a group.

use std::collections::BTreeMap;

use carril_http::settings::{ChangedSettings, Setting, Settings, SettingsEdit};
use carril_metadata::settings::{Quoted, closest};
use clap::Args;

use super::table::table;
use super::terminal::Consent;
use super::{Client, RemoteArgs, RemoteError, present};
use crate::printing::Escaped;

/// The settings that let records go if they are lowered, without `log.` in front.
const RETENTIONS: [&str; 4] =
    ["retention.ms", "retention.minutes", "retention.hours", "retention.bytes"];
const POLICY: &str = "cleanup.policy";

#[derive(Debug, Args)]
pub(super) struct SettingsArgs {
    /// Show only this setting, with its meaning
    #[arg(conflicts_with = "change")]
    setting: Option<String>,
    /// Show also those that have their defaults
    #[arg(long, conflicts_with_all = ["change", "setting"])]
    all: bool,
    #[command(flatten)]
    change: Change,
    /// Check the change, and do not make it
    #[arg(long, requires = "change")]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Debug, Args)]
#[group(id = "change")]
struct Change {
    /// Change a setting; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Let a setting go back to what it inherits; can be repeated
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,
}

/// Whose settings they are.
pub(super) struct Owner {
    pub path: String,
    /// Such as "topic orders".
    pub name: String,
}

pub(super) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl SettingsArgs {
    pub fn run(self, node: &Client, args: &RemoteArgs, owner: &Owner) -> Result<(), RemoteError> {
        if !self.change.set.is_empty() || !self.change.unset.is_empty() {
            return self.edit(node, args, owner);
        }
        let mut found: Settings = node.call(node.get(&owner.path))?;
        if let Some(name) = &self.setting {
            present(args, &pick(found, name, owner)?, explain);
        } else {
            found.settings.retain(|setting| self.all || !is_default(setting));
            present(args, &found, list);
        }
        Ok(())
    }

    fn edit(self, node: &Client, args: &RemoteArgs, owner: &Owner) -> Result<(), RemoteError> {
        let (set, unset) = (BTreeMap::from_iter(self.change.set), self.change.unset);
        let send = |dry_run| {
            let edit = SettingsEdit { set: set.clone(), unset: unset.clone(), dry_run };
            node.call::<ChangedSettings>(node.patch(&owner.path, edit))
        };
        let checked = send(true)?;
        let done = if self.dry_run {
            checked
        } else {
            // One who may change settings may also see them.
            if let Some(name) = destructive(&checked, &node.call(node.get(&owner.path))?) {
                let deed = format!("change {name} of {}, which can delete records", owner.name);
                self.consent.ask(&deed, None)?;
            }
            send(false)?
        };
        present(args, &done, |done| changed(done, owner));
        Ok(())
    }
}

/// The first setting whose change could let go of records that are kept now.
fn destructive<'a>(edit: &'a ChangedSettings, now: &Settings) -> Option<&'a String> {
    let current = |name: &str| now.settings.iter().find(|setting| setting.name == name);
    let value = |name: &str| current(name).and_then(|setting| setting.value.as_deref());
    let set = edit.set.iter().filter(|(name, new)| keeps_less(name, value(name), Some(new)));
    let is_given = |name: &&String| current(name).is_some_and(|setting| !is_default(setting));
    let unset = edit.unset.iter().filter(is_given).filter(|name| keeps_less(name, None, None));
    set.map(|(name, _)| name).chain(unset).next()
}

/// A value that is not known may be any.
fn keeps_less(name: &str, old: Option<&str>, new: Option<&str>) -> bool {
    let limit = |text: Option<&str>| {
        text?.trim().parse::<i64>().ok().map(|limit| u64::try_from(limit).unwrap_or(u64::MAX))
    };
    match name.strip_prefix("log.").unwrap_or(name) {
        POLICY => old
            .zip(new)
            .is_none_or(|(old, new)| new.split(',').any(|policy| !old.contains(policy.trim()))),
        name if RETENTIONS.contains(&name) => {
            limit(new).unwrap_or(0) < limit(old).unwrap_or(u64::MAX)
        }
        _ => false,
    }
}

fn pick(
    Settings { mut settings }: Settings,
    name: &str,
    owner: &Owner,
) -> Result<Setting, RemoteError> {
    if let Some(place) = settings.iter().position(|setting| setting.name == name) {
        return Ok(settings.swap_remove(place));
    }
    let advice = match closest(name, settings.iter().map(|setting| &*setting.name)) {
        Some(nearest) => format!("did you mean {nearest}?"),
        None => "--all shows them all".into(),
    };
    Err(RemoteError::Unknown(format!("{} has no setting {}; {advice}", owner.name, Quoted(name))))
}

pub(super) fn is_default(setting: &Setting) -> bool {
    setting.source == "default"
}

pub(super) fn list(Settings { settings }: &Settings) -> String {
    if settings.is_empty() {
        return "Every setting has its default; --all shows them.".into();
    }
    table(["SETTING", "SOURCE", "VALUE"], settings.iter().map(row))
}

fn row(setting: &Setting) -> [String; 3] {
    let absent = if setting.secret { "(secret)" } else { "-" };
    [setting.name.clone(), setting.source.clone(), setting.value.clone().unwrap_or(absent.into())]
}

fn explain(setting: &Setting) -> String {
    let when = if setting.read_only { " It can only be given at start." } else { "" };
    let line = table(["SETTING", "SOURCE", "VALUE"], [row(setting)]);
    format!("{line}\n\n{}{when}", Escaped(&setting.documentation))
}

fn changed(ChangedSettings { set, unset, dry_run }: &ChangedSettings, owner: &Owner) -> String {
    let sets = set.iter().map(|(name, value)| format!("{name}={value}"));
    let all: Vec<_> = sets.chain(unset.iter().map(|name| format!("{name} unset"))).collect();
    let lead = if *dry_run { "Nothing was changed. This would work for" } else { "Changed for" };
    Escaped(format!("{lead} {}: {}", owner.name, all.join(", "))).to_string()
}

#[cfg(test)]
mod tests {
    use super::keeps_less;

    #[test]
    fn only_a_change_that_can_delete_records_needs_consent() {
        for (name, old, new, expected) in [
            ("retention.ms", Some("10"), Some("9"), true),
            ("retention.ms", Some("10"), Some("10"), false),
            ("retention.ms", Some("10"), Some("-1"), false),
            ("log.retention.bytes", Some("-1"), Some("9"), true),
            ("log.retention.ms", None, Some("9"), true),
            ("retention.bytes", None, None, true),
            ("cleanup.policy", Some("compact"), Some("compact, delete"), true),
            ("cleanup.policy", Some("compact,delete"), Some("delete"), false),
            ("segment.ms", Some("10"), Some("9"), false),
        ] {
            assert_eq!(keeps_less(name, old, new), expected, "{name} {old:?} {new:?}");
        }
    }
}
