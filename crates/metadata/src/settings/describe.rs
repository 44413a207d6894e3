//! Settings as DescribeConfigs reports them, by name.

use std::borrow::Cow;

use super::definition::{Changes, Definition, Effect};
use super::layers::{Given, Layers};
use super::table::{GROUP, NODE, TOPIC, listener};
use super::{Source, Startup, ValueType};
use crate::{Image, Overrides, Resource};

/// One setting of one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub name: Cow<'static, str>,
    /// `None` for a secret, and for a setting that is not set and has no default.
    pub value: Option<String>,
    pub source: Source,
    pub value_type: ValueType,
    pub read_only: bool,
    pub is_sensitive: bool,
    pub documentation: Cow<'static, str>,
    /// Every value given to the setting, the one in force first. A secret has none.
    pub synonyms: Vec<Synonym>,
}

/// A value that a setting has, or would have without the ones before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: &'static str,
    pub value: String,
    pub source: Source,
}

/// Every setting of a topic that has these overrides.
pub fn describe_topic(startup: &Startup, image: &Image, overrides: &Overrides) -> Vec<Described> {
    let layers = Layers::of_topic(startup, image, overrides);
    TOPIC.values().map(|setting| describe(setting, layers.given(setting))).collect()
}

/// Every setting of a group that has these overrides.
pub fn describe_group(startup: &Startup, image: &Image, overrides: &Overrides) -> Vec<Described> {
    let layers = Layers::of_group(startup, image, overrides);
    GROUP.values().map(|setting| describe(setting, layers.given(setting))).collect()
}

/// The settings of the node that was started with `startup`. One that has no effect is listed only
/// if it was set.
pub fn describe_node(startup: &Startup, image: &Image) -> Vec<Described> {
    let layers = Layers::of_node(startup, image);
    let is_set = |setting| layers.given(setting).any(|given| given.source != Source::Default);
    let listed =
        NODE.values().filter(|setting| setting.effect == Effect::Applied || is_set(setting));
    let mut all: Vec<_> = listed.map(|setting| describe(setting, layers.given(setting))).collect();
    all.extend(startup.by_listener.iter().flat_map(describe_listener));
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

/// The settings that were given for one listener, under their prefixed names.
fn describe_listener((name, values): (&String, &Overrides)) -> impl Iterator<Item = Described> {
    listener::rows().filter_map(move |setting| {
        let described = describe(setting, [Given::find(setting, values, Source::Startup)?]);
        Some(Described { name: listener::join(name, setting.name).into(), ..described })
    })
}

/// The settings that were changed at run time for all nodes.
pub fn describe_cluster_defaults(image: &Image) -> Vec<Described> {
    let overrides = image.overrides(Resource::Cluster);
    let described =
        |&setting| Some(describe(setting, [Given::find(setting, overrides, Source::Cluster)?]));
    NODE.values().filter_map(described).collect()
}

fn describe<'a>(
    setting: &'static Definition,
    given: impl IntoIterator<Item = Given<'a>>,
) -> Described {
    let mut given: Vec<_> = given.into_iter().collect();
    let source = given.first().map_or(Source::Default, |given| given.source);
    let is_sensitive = setting.form.is_secret();
    if is_sensitive {
        given.clear();
    }
    let synonym = |Given { name, text, source, .. }| Synonym { name, value: text.into(), source };
    Described {
        name: setting.name.into(),
        value: given.first().map(|given| given.text_for(setting)),
        source,
        value_type: setting.form.value_type(),
        read_only: setting.changes == Changes::AtStart,
        is_sensitive,
        documentation: setting.documentation(),
        synonyms: given.into_iter().map(synonym).collect(),
    }
}
