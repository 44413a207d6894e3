//! The settings of any node, which only that node knows all of.

use std::sync::Arc;

use carril_metadata::settings::{Described, Source, ValueType, describe_node};
use carril_wire::{NodeId, Refusal};
use serde::{Deserialize, Serialize};

use super::PATIENCE;
use crate::Broker;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ReportSettings;

/// One setting, in words that a node of another release can pass on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShownSetting {
    pub name: String,
    /// `None` if it is not set, or is a secret.
    pub value: Option<String>,
    pub source: String,
    pub value_type: String,
    pub is_read_only: bool,
    pub is_secret: bool,
    pub documentation: String,
}

impl Broker {
    pub async fn node_settings(
        self: &Arc<Self>,
        node: NodeId,
    ) -> Result<Vec<ShownSetting>, Refusal> {
        self.ask_one(node, ReportSettings, PATIENCE).await
    }

    pub(crate) fn own_settings(&self) -> Vec<ShownSetting> {
        describe_node(&self.startup, &self.view().image).into_iter().map(Into::into).collect()
    }
}

impl From<Described> for ShownSetting {
    fn from(setting: Described) -> Self {
        let source = match setting.source {
            Source::Topic => "topic",
            Source::Group => "group",
            Source::Node => "node",
            Source::Cluster => "cluster",
            Source::Startup => "startup",
            Source::Default => "default",
        };
        let value_type = match setting.value_type {
            ValueType::Boolean => "boolean",
            ValueType::Int | ValueType::Short | ValueType::Long => "integer",
            ValueType::Double => "number",
            ValueType::List => "list",
            _ => "string",
        };
        let is_secret = setting.is_sensitive;
        Self {
            name: setting.name.into_owned(),
            value: setting.value.filter(|_| !is_secret),
            source: source.to_owned(),
            value_type: value_type.to_owned(),
            is_read_only: setting.read_only,
            is_secret,
            documentation: setting.documentation.into_owned(),
        }
    }
}
