//! The APIs that read and change settings.

mod alter_configs;
mod describe_configs;
mod incremental_alter_configs;
mod list_config_resources;

use carril_controller::{AlterConfig, ConfigChange, ConfigResource, check_topic_name};
use carril_wire::{ErrorCode, NodeId, Refusal};
use kafka_protocol::protocol::StrBytes;

use super::decisions::{DEFAULT_TIMEOUT, decide};
use super::fields::invalid_request;
use super::walk::unrepeated;
use crate::access::{Access, Operation, Resource};
use crate::call::Call;

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const GROUP: i8 = 32;

/// The most resources whose settings one reply lists: each takes a hundred times what naming it does.
const MAX_RESOURCES: usize = 10_000;

pub(super) fn check_resource_count(count: usize) -> Result<(), Refusal> {
    if count > MAX_RESOURCES {
        let message = "A request may name at most 10,000 topics, groups or nodes: split it.";
        return Err(Refusal::new(ErrorCode::PolicyViolation, message));
    }
    Ok(())
}

/// The resource, if the caller is allowed the operation on it. A node's settings are the cluster's.
fn resource(
    access: &Access,
    operation: Operation,
    kind: i8,
    name: &str,
) -> Result<ConfigResource, Refusal> {
    let guarded = match kind {
        TOPIC => Resource::Topic(name),
        GROUP => Resource::Group(name),
        BROKER => Resource::Cluster,
        _ => {
            return Err(invalid_request(format!(
                "Only topics, groups and brokers have settings here, not resources of type {kind}."
            )));
        }
    };
    access.require(operation, guarded)?;
    match (kind, name) {
        (TOPIC, name) => check_topic_name(name).map(|()| ConfigResource::Topic(name.to_owned())),
        (GROUP, "") => Err(invalid_request("A group needs a name to have settings.".to_owned())),
        (GROUP, id) => Ok(ConfigResource::Group(id.to_owned())),
        (_, "") => Ok(ConfigResource::Cluster),
        (_, id) => match id.parse().ok().and_then(NodeId::from_wire) {
            Some(id) => Ok(ConfigResource::Node(id)),
            None => Err(invalid_request(format!("A node's id is a number, not {id:?}."))),
        },
    }
}

/// Has each resource's change decided. `name` gives a resource's type and name.
async fn alter<T>(
    call: &Call,
    resources: Vec<T>,
    validate_only: bool,
    name: fn(&T) -> (i8, StrBytes),
    change: fn(&T) -> Result<ConfigChange, Refusal>,
) -> Vec<(T, Result<(), Refusal>)> {
    let asked = unrepeated(resources, name);
    let access = call.access();
    let commands = asked.iter().map(|(each, once)| {
        let (change, (kind, name)) = (once.clone().and(change(each))?, name(each));
        let resource = resource(&access, Operation::AlterConfigs, kind, &name)?;
        Ok(AlterConfig { resource, change, validate_only })
    });
    let commands = commands.collect();
    let outcomes = decide(call, DEFAULT_TIMEOUT, commands).await;
    asked.into_iter().map(|(each, _)| each).zip(outcomes).collect()
}
