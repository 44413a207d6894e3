//! Changes to settings at run time, refused with Kafka's codes.

use std::collections::BTreeSet;

use carril_wire::{ErrorCode, Refusal};
use serde::{Deserialize, Serialize};

use super::definition::{Changes, Definition};
use super::form::items;
use super::{Quoted, SettingError, ValueType, table};
use crate::{Overrides, Resource};

/// What has settings. A topic that is being created is no [`Resource`] yet, and a group never is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    Cluster,
    Node,
    Topic,
    Group,
}

impl From<Resource> for ResourceKind {
    fn from(resource: Resource) -> Self {
        match resource {
            Resource::Cluster => Self::Cluster,
            Resource::Node(_) => Self::Node,
            Resource::Topic(_) => Self::Topic,
        }
    }
}

/// One step of IncrementalAlterConfigs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub name: String,
    pub operation: Operation,
}

/// What an edit does. `Append` and `Subtract` take a comma-separated list, and work on lists only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Set(String),
    Delete,
    Append(String),
    Subtract(String),
}

impl Edit {
    /// Reads the fields of a request.
    pub fn from_wire(name: &str, operation: i8, value: Option<&str>) -> Result<Self, Refusal> {
        let operation = match (operation, value.map(str::to_owned)) {
            (0, Some(value)) => Operation::Set(value),
            (1, _) => Operation::Delete,
            (2, Some(value)) => Operation::Append(value),
            (3, Some(value)) => Operation::Subtract(value),
            (0..=3, None) => return Err(invalid_request(name, "cannot be given a null value")),
            _ => return Err(invalid_request(name, "is given an unknown operation")),
        };
        Ok(Self { name: name.to_owned(), operation })
    }
}

impl From<SettingError> for Refusal {
    fn from(error: SettingError) -> Self {
        Self::new(ErrorCode::InvalidConfig, error.to_string())
    }
}

/// Checks a whole set of overrides, as CreateTopics and AlterConfigs give them.
pub fn check_overrides(kind: ResourceKind, overrides: &Overrides) -> Result<(), Refusal> {
    overrides.iter().try_for_each(|(name, value)| Ok(changeable(kind, name)?.check(value)?))
}

/// The overrides after all of `edits`, each of which is checked.
pub fn apply_edits(
    kind: ResourceKind,
    current: &Overrides,
    edits: &[Edit],
) -> Result<Overrides, Refusal> {
    let mut overrides = current.clone();
    let mut edited = BTreeSet::new();
    for edit in edits {
        if !edited.insert(&edit.name) {
            return Err(invalid_request(&edit.name, "is changed twice in one request"));
        }
        match value_after(kind, edit, current)? {
            Some(value) => overrides.insert(edit.name.clone(), value),
            None => overrides.remove(&edit.name),
        };
    }
    Ok(overrides)
}

fn value_after(
    kind: ResourceKind,
    edit: &Edit,
    current: &Overrides,
) -> Result<Option<String>, Refusal> {
    let setting = || changeable(kind, &edit.name);
    let value = match &edit.operation {
        // Any name can be deleted: Kafka's tools clear settings that were never set.
        Operation::Delete => return Ok(None),
        Operation::Set(value) => value.clone(),
        Operation::Append(more) => {
            without(list(setting()?, current)?.chain(checked(setting()?, more)?), [])
        }
        Operation::Subtract(fewer) => {
            without(list(setting()?, current)?, checked(setting()?, fewer)?)
        }
    };
    setting()?.check(&value)?;
    Ok(Some(value))
}

/// The items that a list starts from: its override, or else its built-in default.
fn list<'a>(
    setting: &Definition,
    current: &'a Overrides,
) -> Result<impl Iterator<Item = &'a str> + use<'a>, Refusal> {
    if setting.form.value_type() != ValueType::List {
        let message = format!("{} is not a list: set it instead", setting.name);
        return Err(Refusal::new(ErrorCode::InvalidConfig, message));
    }
    Ok(items(current.get(setting.name).map(String::as_str).or(setting.default).unwrap_or("")))
}

/// Checking an operand first bounds the work of merging it.
fn checked<'a>(
    setting: &Definition,
    operand: &'a str,
) -> Result<impl Iterator<Item = &'a str> + use<'a>, Refusal> {
    setting.check(operand)?;
    Ok(items(operand))
}

/// A list of each item once, in order, but for the `unwanted` ones.
fn without<'a>(
    items: impl Iterator<Item = &'a str>,
    unwanted: impl IntoIterator<Item = &'a str>,
) -> String {
    let mut seen: BTreeSet<_> = unwanted.into_iter().map(str::to_ascii_lowercase).collect();
    items.filter(|item| seen.insert(item.to_ascii_lowercase())).collect::<Vec<_>>().join(",")
}

fn changeable(kind: ResourceKind, name: &str) -> Result<&'static Definition, Refusal> {
    let setting = match kind {
        ResourceKind::Topic => table::topic_setting(name)?,
        ResourceKind::Group => table::group_setting(name)?,
        ResourceKind::Cluster | ResourceKind::Node => table::node_setting(name)?,
    };
    match (setting.changes, kind) {
        (Changes::AtStart, _) => {
            Err(invalid_request(name, "is read-only: set it when the node starts"))
        }
        (Changes::ForAllNodes, ResourceKind::Node) => {
            let message = format!("{name} cannot differ by node: set it for the cluster");
            Err(Refusal::new(ErrorCode::InvalidConfig, message))
        }
        _ => Ok(setting),
    }
}

fn invalid_request(name: &str, problem: &str) -> Refusal {
    Refusal::new(ErrorCode::InvalidRequest, format!("{} {problem}", Quoted(name)))
}
