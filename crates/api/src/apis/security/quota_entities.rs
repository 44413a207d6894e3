//! How requests and replies name whom a quota is for.

use carril_metadata::access::{EntityName, QuotaEntity};
use kafka_protocol::protocol::StrBytes;

pub(super) const USER: &str = "user";
pub(super) const CLIENT_ID: &str = "client-id";
/// Kafka has quotas on an address's rate of new connections. None can be set here.
pub(super) const IP: &str = "ip";

/// A null name stands for the default.
pub(super) fn name(wire: Option<&StrBytes>) -> EntityName {
    wire.map_or(EntityName::Default, |name| EntityName::Named(name.to_string()))
}

/// Each part's type, and its name unless it is the default.
pub(super) fn parts(entity: &QuotaEntity) -> impl Iterator<Item = (&'static str, Option<&str>)> {
    let halves = [(USER, &entity.user), (CLIENT_ID, &entity.client_id)];
    halves.into_iter().filter_map(|(kind, name)| match name.as_ref()? {
        EntityName::Default => Some((kind, None)),
        EntityName::Named(name) => Some((kind, Some(name.as_str()))),
    })
}
