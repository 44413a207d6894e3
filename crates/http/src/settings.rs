//! Shows and changes the settings of the cluster, a node, a topic or a group.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use carril_broker::inspect::ShownSetting;
use carril_controller::{AlterConfig, ConfigChange, ConfigResource};
use carril_metadata::settings::{
    Described, Edit, Operation, Quoted, closest, describe_group, describe_node, describe_topic,
};
use carril_metadata::{Image, Overrides, Record, Resource};
use carril_wire::{ErrorCode, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
use crate::lookup::{self, Answer, Body, Id, Name, refused};

/// On each of these paths, GET answers with [`Settings`], and PATCH takes a [`SettingsEdit`] and
/// answers with [`ChangedSettings`].
pub const CLUSTER_SETTINGS_PATH: &str = "/api/v1/cluster/settings";
pub const NODE_SETTINGS_PATH: &str = "/api/v1/nodes/{id}/settings";
pub const TOPIC_SETTINGS_PATH: &str = "/api/v1/topics/{topic}/settings";
pub const GROUP_SETTINGS_PATH: &str = "/api/v1/groups/{group}/settings";

/// By name.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub settings: Vec<Setting>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    pub name: String,
    /// `None` for a secret, and for a setting that is not set and has no default.
    pub value: Option<String>,
    /// `topic`, `group`, `node` or `cluster` if it was set there at run time; else `startup` or
    /// `default`.
    pub source: String,
    /// `boolean`, `integer`, `number`, `list` or `string`.
    pub kind: String,
    /// Whether it can only be given at start.
    pub read_only: bool,
    pub secret: bool,
    pub documentation: String,
}

/// All of it takes effect, or none.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingsEdit {
    #[serde(default)]
    pub set: BTreeMap<String, String>,
    /// The settings that go back to what they inherit.
    #[serde(default)]
    pub unset: Vec<String>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ChangedSettings {
    pub set: BTreeMap<String, String>,
    pub unset: Vec<String>,
    pub dry_run: bool,
}

type Edited = Body<SettingsEdit>;

/// Those that can change at run time, as this node would have them without overrides of its own.
pub(crate) async fn of_cluster(State(site): State<Site>) -> Json<Settings> {
    let mut image = Image::clone(&site.broker.image());
    image.apply(Record::Overrides(Resource::Node(site.broker.me().id), Overrides::new()));
    let mut settings = describe_node(site.broker.startup(), &image);
    settings.retain(|setting| !setting.read_only);
    listed(settings)
}

pub(crate) async fn of_node(State(site): State<Site>, id: Id) -> Answer<Settings> {
    let id = lookup::node(&site.broker.image(), id?.0)?.id;
    let settings = site.broker.node_settings(id).await?;
    Ok(Json(Settings { settings: settings.into_iter().map(Setting::from).collect() }))
}

pub(crate) async fn of_topic(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
) -> Answer<Settings> {
    let image = site.broker.image();
    let topic = lookup::topic(&image, &visitor, &name?.0)?;
    Ok(listed(describe_topic(site.broker.startup(), &image, &topic.overrides)))
}

pub(crate) async fn of_group(State(site): State<Site>, group: Name) -> Answer<Settings> {
    let image = site.broker.image();
    Ok(listed(describe_group(site.broker.startup(), &image, image.group_overrides(&group?.0))))
}

pub(crate) async fn edit_cluster(
    State(site): State<Site>,
    visitor: Visitor,
    body: Edited,
) -> Answer<ChangedSettings> {
    edit(&site, &visitor, ConfigResource::Cluster, body).await
}

pub(crate) async fn edit_node(
    State(site): State<Site>,
    visitor: Visitor,
    id: Id,
    body: Edited,
) -> Answer<ChangedSettings> {
    let id = lookup::node(&site.broker.image(), id?.0)?.id;
    edit(&site, &visitor, ConfigResource::Node(id), body).await
}

pub(crate) async fn edit_topic(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
    body: Edited,
) -> Answer<ChangedSettings> {
    let name = lookup::topic(&site.broker.image(), &visitor, &name?.0)?.name.to_string();
    edit(&site, &visitor, ConfigResource::Topic(name), body).await
}

pub(crate) async fn edit_group(
    State(site): State<Site>,
    visitor: Visitor,
    group: Name,
    body: Edited,
) -> Answer<ChangedSettings> {
    edit(&site, &visitor, ConfigResource::Group(group?.0), body).await
}

async fn edit(
    site: &Site,
    visitor: &Visitor,
    resource: ConfigResource,
    body: Edited,
) -> Answer<ChangedSettings> {
    let Json(SettingsEdit { set, unset, dry_run }) = body?;
    let sets = set.iter().map(|(name, value)| (name, Operation::Set(value.clone())));
    let all = sets.chain(unset.iter().map(|name| (name, Operation::Delete)));
    let edits: Vec<_> =
        all.map(|(name, operation)| Edit { name: name.clone(), operation }).collect();
    if edits.is_empty() {
        return Err(Failure::invalid(r#"name a setting in "set" or "unset""#));
    }
    check_known(site, &resource, &unset)?;
    let call = AlterConfig { resource, change: ConfigChange::Edit(edits), validate_only: dry_run };
    visitor.admin(call).await?;
    Ok(Json(ChangedSettings { set, unset, dry_run }))
}

/// The controller deletes any name, as Kafka's tools expect, so a misspelt one would go unnoticed.
fn check_known(site: &Site, resource: &ConfigResource, names: &[String]) -> Result<(), Failure> {
    let (startup, image, none) = (site.broker.startup(), site.broker.image(), Overrides::new());
    let (described, overrides) = match resource {
        ConfigResource::Cluster => (describe_node(startup, &image), &none),
        ConfigResource::Node(id) => {
            (describe_node(startup, &image), image.overrides(Resource::Node(*id)))
        }
        ConfigResource::Topic(_) => (describe_topic(startup, &image, &none), &none),
        ConfigResource::Group(_) => (describe_group(startup, &image, &none), &none),
    };
    let known = || described.iter().map(|it| &*it.name).chain(overrides.keys().map(String::as_str));
    let Some(name) = names.iter().find(|name| !known().any(|it| it == *name)) else {
        return Ok(());
    };
    let advice = closest(name, known()).map(|nearest| format!(": did you mean {nearest}?"));
    let message = format!("unknown setting {}{}", Quoted(name), advice.unwrap_or_default());
    Err(refused(Refusal::new(ErrorCode::InvalidConfig, message)))
}

fn listed(settings: Vec<Described>) -> Json<Settings> {
    let settings = settings.into_iter().map(ShownSetting::from).map(Setting::from).collect();
    Json(Settings { settings })
}

impl From<ShownSetting> for Setting {
    fn from(setting: ShownSetting) -> Self {
        Self {
            name: setting.name,
            value: setting.value,
            source: setting.source,
            kind: setting.value_type,
            read_only: setting.is_read_only,
            secret: setting.is_secret,
            documentation: setting.documentation,
        }
    }
}
