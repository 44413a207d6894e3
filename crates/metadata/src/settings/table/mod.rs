//! The table of settings, and look-ups by name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::definition::Definition;
use super::layers::Layers;
use super::{SettingError, Startup, closest, without_secret};
use crate::{Image, Overrides};

/// Makes a struct and its rows of the table out of one list. A field's documentation is the
/// setting's description, and the calls after its form are those of [`Definition`]. The
/// fields after `with` are tables of their own.
macro_rules! settings {
    (
        $(#[$meta:meta])*
        pub struct $name:ident in $rows:ident {$(
            $(#[doc = $doc:literal])+
            $field:ident: $type:ty = ($key:literal, $form:expr) $(.$option:ident($($argument:expr),*))*;
        )+}
        $(with { $($part:ident: $part_type:ty),+ })?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)+
            $($(pub $part: $part_type,)+)?
        }

        /// In the order of the fields.
        pub(super) static $rows: std::sync::LazyLock<Vec<Definition>> = std::sync::LazyLock::new(|| {
            vec![$(Definition::new::<$type>($key, $form, concat!($($doc),+)) $(.$option($($argument),*))*),+]
        });

        impl $name {
            pub(super) fn read(layers: &super::Layers<'_>) -> Self {
                let mut rows = $rows.iter();
                Self {
                    $($field: layers.read(rows.next().expect("each field has a row")),)+
                    $($($part: <$part_type>::read(layers),)+)?
                }
            }
        }
    };
}

mod group;
mod ignored;
pub(super) mod listener;
mod node;
mod security;
mod topic;
mod unenforced;

pub use group::GroupSettings;
pub use listener::{Listening, TlsSettings};
pub use node::Settings;
pub use security::SecuritySettings;
pub use topic::TopicSettings;

type Table = BTreeMap<&'static str, &'static Definition>;

/// Kafka's other names for what a node has one name for.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("broker.id", "node.id"),
    ("controller.quorum.bootstrap.servers", "controller.quorum.voters"),
    ("host.name", "listeners"),
    ("port", "listeners"),
    ("zookeeper.connect", "controller.quorum.voters"),
];

pub(super) static TOPIC: LazyLock<Table> =
    LazyLock::new(|| by_name(topic::ROWS.iter().chain(&*ignored::TOPIC)));

pub(super) static GROUP: LazyLock<Table> = LazyLock::new(|| by_name(group::ROWS.iter()));

static SYNONYMS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let of_topics = TOPIC.values().flat_map(|setting| setting.node_synonyms("topic"));
    of_topics.chain(GROUP.values().flat_map(|setting| setting.node_synonyms("group"))).collect()
});

pub(super) static NODE: LazyLock<Table> = LazyLock::new(|| {
    let own = node::ROWS.iter().chain(&*security::ROWS).chain(listener::rows());
    by_name(own.chain(&*SYNONYMS).chain(ignored_node_settings()))
});

impl Settings {
    /// A node's own overrides beat the cluster's, which beat `startup`, which beats the defaults.
    pub fn resolve(startup: &Startup, image: &Image) -> Self {
        Self::read(&Layers::of_node(startup, image))
    }
}

impl TopicSettings {
    /// A topic's `overrides` beat the node settings that are their synonyms.
    pub fn resolve(startup: &Startup, image: &Image, overrides: &Overrides) -> Self {
        Self::read(&Layers::of_topic(startup, image, overrides))
    }
}

impl GroupSettings {
    /// A group's `overrides` beat the node settings that are their synonyms.
    pub fn resolve(startup: &Startup, image: &Image, overrides: &Overrides) -> Self {
        Self::read(&Layers::of_group(startup, image, overrides))
    }
}

/// The node settings that have an effect, and are neither about security nor a synonym.
pub(super) fn own_node_settings() -> &'static [Definition] {
    &node::ROWS
}

pub(super) fn security_settings() -> &'static [Definition] {
    &security::ROWS
}

pub(super) fn ignored_node_settings() -> impl Iterator<Item = &'static Definition> {
    ignored::NODE.iter()
}

pub(super) fn node_setting(name: &str) -> Result<&'static Definition, SettingError> {
    let found = match listener::split(name) {
        Some((_, setting)) => listener::rows().find(|row| row.name == setting),
        None => NODE.get(name).copied(),
    };
    found.ok_or_else(|| {
        let name = without_secret(name);
        if let Some(error) = unenforced::refusal(name) {
            return error;
        }
        let renamed = OTHER_NAMES.iter().find(|(other, _)| *other == name).map(|(_, ours)| *ours);
        let owned = TOPIC.get(name).or(GROUP.get(name));
        let synonym = owned.and_then(|setting| Some(setting.synonyms?.name));
        unknown(name, renamed.or(synonym), &NODE)
    })
}

pub(super) fn topic_setting(name: &str) -> Result<&'static Definition, SettingError> {
    owned_setting(name, &TOPIC)
}

pub(super) fn group_setting(name: &str) -> Result<&'static Definition, SettingError> {
    owned_setting(name, &GROUP)
}

fn owned_setting(name: &str, table: &Table) -> Result<&'static Definition, SettingError> {
    table.get(name).copied().ok_or_else(|| {
        let is_meant = |setting: &&&Definition| {
            setting.synonyms.is_some_and(|synonyms| synonyms.names().any(|other| other == name))
        };
        unknown(name, table.values().find(is_meant).map(|setting| setting.name), table)
    })
}

fn unknown(name: &str, meant: Option<&'static str>, table: &Table) -> SettingError {
    let suggestion = meant.or_else(|| closest(name, table.keys().copied()));
    SettingError::Unknown { name: name.to_owned(), suggestion }
}

fn by_name(settings: impl Iterator<Item = &'static Definition>) -> Table {
    let mut table = Table::new();
    for setting in settings {
        assert!(table.insert(setting.name, setting).is_none(), "{} is defined twice", setting.name);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_is_a_canonical_value_of_its_setting() {
        for setting in NODE.values().chain(TOPIC.values()).chain(GROUP.values()) {
            let Some(default) = setting.default else { continue };
            assert_eq!(setting.canonical(default).as_deref(), Some(default), "{}", setting.name);
        }
    }

    #[test]
    fn every_field_can_hold_its_default() {
        let (startup, image) = (Startup::default(), Image::default());
        assert_eq!(Settings::resolve(&startup, &image).num_partitions, 1);
        assert_eq!(
            TopicSettings::resolve(&startup, &image, &Overrides::new()).flush_messages,
            None
        );
    }

    #[test]
    fn every_setting_that_is_shown_is_described_in_sentences() {
        for setting in NODE.values().chain(TOPIC.values()).chain(GROUP.values()) {
            let text = setting.documentation();
            assert!(text.ends_with('.') && !text.contains(['|', '\n']), "{}: {text}", setting.name);
        }
    }
}
