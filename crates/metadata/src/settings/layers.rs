//! Finds a setting's value among the places that can give one.

use std::borrow::Cow;

use super::Startup;
use super::definition::{Changes, Definition};
use super::form::Unit;
use super::table::NODE;
use super::values::Value;
use crate::{Image, Overrides, Resource};

/// Where a value comes from, numbered as DescribeConfigs numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Source {
    Topic = 1,
    Node = 2,
    Cluster = 3,
    Startup = 4,
    Default = 5,
    Group = 8,
}

/// A value that one place gives a setting, perhaps under the name of a synonym.
pub(super) struct Given<'a> {
    pub name: &'static str,
    pub text: Cow<'a, str>,
    pub source: Source,
    unit: Unit,
}

impl<'a> Given<'a> {
    /// A stored value that this release would refuse is passed over: another release wrote it.
    pub fn find(setting: &Definition, values: &'a Overrides, source: Source) -> Option<Self> {
        let text = setting.canonical(values.get(setting.name)?)?;
        Some(Self { name: setting.name, text, source, unit: setting.form.unit() })
    }

    /// The value in the unit of `setting`.
    pub fn text_for(&self, setting: &Definition) -> String {
        let factor = self.unit.millis() / setting.form.unit().millis();
        match self.text.parse::<i64>() {
            Ok(number) if number > 0 => number.saturating_mul(factor).to_string(),
            _ => self.text.to_string(),
        }
    }
}

/// The places that can give values to one node, topic or group.
pub(super) struct Layers<'a> {
    /// Those of the topic or group.
    own: Option<(Source, &'a Overrides)>,
    /// The strongest first.
    node: [(Source, &'a Overrides); 3],
    pub startup: &'a Startup,
}

impl<'a> Layers<'a> {
    pub fn of_node(startup: &'a Startup, image: &'a Image) -> Self {
        let node = [
            (Source::Node, image.overrides(Resource::Node(startup.node))),
            (Source::Cluster, image.overrides(Resource::Cluster)),
            (Source::Startup, &*startup.values),
        ];
        Self { own: None, node, startup }
    }

    pub fn of_topic(startup: &'a Startup, image: &'a Image, overrides: &'a Overrides) -> Self {
        Self { own: Some((Source::Topic, overrides)), ..Self::of_node(startup, image) }
    }

    pub fn of_group(startup: &'a Startup, image: &'a Image, overrides: &'a Overrides) -> Self {
        Self { own: Some((Source::Group, overrides)), ..Self::of_node(startup, image) }
    }

    /// A listener's settings are all read at start.
    pub fn of_listener(&self, values: &'a Overrides) -> Self {
        let node = [(Source::Startup, values), self.node[1], self.node[2]];
        Self { own: None, node, startup: self.startup }
    }

    /// Every value given to `setting`, the one in force first.
    pub fn given(&self, setting: &Definition) -> impl Iterator<Item = Given<'a>> {
        let own = self.own.and_then(|(source, values)| Given::find(setting, values, source));
        let own_name = self.own.is_none().then_some(setting.name);
        let node_name = setting.synonyms.map(|synonyms| synonyms.name).or(own_name);
        let coarser = setting.synonyms.into_iter().flat_map(|synonyms| synonyms.coarser);
        let names = node_name.into_iter().chain(coarser.map(|(name, _)| *name));
        let default = setting.default.map(|text| Given {
            name: node_name.unwrap_or(setting.name),
            text: text.into(),
            source: Source::Default,
            unit: setting.form.unit(),
        });
        own.into_iter().chain(names.flat_map(|name| self.on_node(name))).chain(default)
    }

    /// The value in force. A setting without one is read from empty text.
    pub fn read<T: Value>(&self, setting: &Definition) -> T {
        let value = match self.given(setting).next() {
            Some(given) => T::read(&given.text, given.unit),
            None => T::read("", Unit::Count),
        };
        value.expect("given values are checked, and the table's defaults fit their fields")
    }

    fn on_node(&self, name: &'static str) -> impl Iterator<Item = Given<'a>> {
        let giving = self.node.into_iter().filter(move |(source, values)| {
            values.contains_key(name)
                && (*source == Source::Startup || NODE[name].changes != Changes::AtStart)
        });
        giving.filter_map(move |(source, values)| Given::find(NODE[name], values, source))
    }
}
