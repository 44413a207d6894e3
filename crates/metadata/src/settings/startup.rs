//! The settings that a node was started with.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_wire::NodeId;

use super::table::{self, NODE};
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
