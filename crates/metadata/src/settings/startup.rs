//! The settings that a node was started with.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use carril_wire::NodeId;

use super::table::{self, NODE, TOPIC, listener};
use super::{SettingError, Settings};
use crate::{Image, Overrides};

/// Validated settings from flags, variables and the file. A clone is cheap.
#[derive(Clone, PartialEq, Eq)]
pub struct Startup {
    pub(super) values: Arc<BTreeMap<String, String>>,
    /// Those that were given for one listener, by its name and without their prefix.
    pub(super) by_listener: Arc<BTreeMap<String, Overrides>>,
    /// Whose overrides apply.
    pub(super) node: NodeId,
}

impl Startup {
    pub fn new(values: BTreeMap<String, String>) -> Result<Self, SettingError> {
        values.iter().try_for_each(|(name, value)| Self::check(name, value))?;
        let mut by_listener = BTreeMap::<_, Overrides>::new();
        for (name, value) in &values {
            if let Some((listener, setting)) = listener::split(name) {
                by_listener.entry(listener).or_default().insert(setting.into(), value.clone());
            }
        }
        let (values, by_listener) = (Arc::new(values), Arc::new(by_listener));
        let mut startup = Self { values, by_listener, node: NodeId::default() };
        startup.node = startup.settings().node_id;
        Ok(startup)
    }

    /// Checks one setting as [`Startup::new`] would, for a caller that knows where it came from.
    pub fn check(name: &str, value: &str) -> Result<(), SettingError> {
        table::node_setting(name)?.check(value)
    }

    /// The names that can follow `listener.name.NAME.`.
    pub fn listener_names() -> impl Iterator<Item = &'static str> {
        listener::rows().map(|setting| setting.name)
    }

    /// The name that gives `setting` to one listener.
    pub fn for_listener(listener: &str, setting: &str) -> String {
        listener::join(listener, setting)
    }

    /// The listener, in upper case, and the setting that such a name speaks of.
    pub fn split_listener(name: &str) -> Option<(String, &str)> {
        listener::split(name)
    }

    /// Every name that a node accepts, but for those with a listener's prefix.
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

/// Some of the values are secret.
impl fmt::Debug for Startup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

impl Default for Startup {
    fn default() -> Self {
        Self::new(BTreeMap::new()).expect("an empty set has no bad setting")
    }
}
