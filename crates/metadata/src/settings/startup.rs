//! The settings that a node was started with.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_wire::NodeId;

use super::table::{self, NODE, TOPIC};
use super::{SettingError, Settings};
use crate::Image;

/// Validated settings from flags, variables and the file. A clone is cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Startup {
    pub(super) values: Arc<BTreeMap<String, String>>,
    /// Whose overrides apply.
    pub(super) node: NodeId,
}

impl Startup {
    pub fn new(values: BTreeMap<String, String>) -> Result<Self, SettingError> {
        values.iter().try_for_each(|(name, value)| Self::check(name, value))?;
        let mut startup = Self { values: Arc::new(values), node: NodeId::default() };
        startup.node = startup.settings().node_id;
        Ok(startup)
    }

    /// Checks one setting as [`Startup::new`] would, for a caller that knows where it came from.
    pub fn check(name: &str, value: &str) -> Result<(), SettingError> {
        table::node_setting(name)?.check(value)
    }

    /// Every name that a node accepts.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NODE.keys().copied()
    }

    /// The name that stands for `name` and for the same setting in other units, as
    /// `log.retention.ms` does for `log.retention.hours`.
    pub fn main_name(name: &str) -> &str {
        let mut synonyms = TOPIC.values().filter_map(|setting| setting.synonyms);
        let family = synonyms.find(|family| family.coarser.iter().any(|(other, _)| *other == name));
        family.map_or(name, |family| family.name)
    }

    /// The settings before any change at run time. The read-only ones stay like this.
    pub fn settings(&self) -> Settings {
        Settings::resolve(self, &Image::default())
    }
}

impl Default for Startup {
    fn default() -> Self {
        Self::new(BTreeMap::new()).expect("an empty set has no bad setting")
    }
}
