//! AlterClientQuotas: sets and lifts limits, all or none for each entity.

use std::collections::BTreeSet;

use carril_controller::AlterQuota;
use carril_metadata::access::{QuotaEntity, QuotaKind};
use carril_wire::Refusal;
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, alter_client_quotas_response as response,
};

use super::quota_entities::{CLIENT_ID, IP, USER, name};
use crate::access::{Operation, Rule};
use crate::apis::decisions::{DEFAULT_TIMEOUT, decide};
use crate::apis::fields::{code, invalid_request, message};
use crate::apis::walk::unrepeated;
use crate::call::{Answer, Call, Handler};

/// Kafka holds byte rates in 64-bit integers.
const MAX_BYTE_RATE: f64 = i64::MAX as f64;

impl Handler for AlterClientQuotasRequest {
    const NAME: &str = "AlterClientQuotas";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::AlterConfigs, |request, code, _| {
        reply(request.entries.into_iter().map(|entry| (entry, Err(code.into()))))
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let subject = |entry: &EntryData| -> BTreeSet<_> {
            let part = |part: &EntityData| (part.entity_type.clone(), part.entity_name.clone());
            entry.entity.iter().map(part).collect()
        };
        let (entries, verdicts): (Vec<_>, Vec<_>) =
            unrepeated(self.entries, subject).into_iter().unzip();
        let commands: Vec<_> = (entries.iter().zip(verdicts))
            .map(|(entry, verdict)| verdict.and_then(|()| command(entry, self.validate_only)))
            .collect();
        let outcomes = decide(&call, DEFAULT_TIMEOUT, commands).await;
        Answer::Now(reply(entries.into_iter().zip(outcomes)))
    }

    fn codes(response: &AlterClientQuotasResponse) -> impl Iterator<Item = i16> {
        response.entries.iter().map(|entry| entry.error_code)
    }
}

fn command(entry: &EntryData, validate_only: bool) -> Result<AlterQuota, Refusal> {
    let entity = entity(&entry.entity)?;
    let mut command = AlterQuota { entity, validate_only, ..AlterQuota::default() };
    let mut keys = BTreeSet::new();
    for op in &entry.ops {
        if !keys.insert(&op.key) {
            return Err(invalid_request(format!("The key {:?} is there twice.", &*op.key)));
        }
        if op.remove {
            // As in Kafka, it is no mistake to lift a limit that was never set.
            command.remove.extend(QuotaKind::from_name(&op.key));
        } else {
            command.set.set(settable(op)?, Some(op.value));
        }
    }
    Ok(command)
}

fn entity(wire: &[EntityData]) -> Result<QuotaEntity, Refusal> {
    let mut entity = QuotaEntity::default();
    for part in wire {
        let kind = part.entity_type.as_str();
        let half = match kind {
            USER => &mut entity.user,
            CLIENT_ID => &mut entity.client_id,
            IP => {
                let cause = "Carril has no quotas for addresses. It has max.connections.per.ip.";
                return Err(invalid_request(cause));
            }
            _ => {
                let cause = format!("The entity types are {USER} and {CLIENT_ID}, not {kind:?}.");
                return Err(invalid_request(cause));
            }
        };
        if half.replace(name(part.entity_name.as_ref())).is_some() {
            return Err(invalid_request(format!("The entity has the type {kind} twice.")));
        }
    }
    Ok(entity)
}

/// The controller checks that the limit is above zero.
fn settable(op: &OpData) -> Result<QuotaKind, Refusal> {
    let key = op.key.as_str();
    match QuotaKind::from_name(key) {
        Some(QuotaKind::Request) => Ok(QuotaKind::Request),
        Some(kind) if op.value.fract() == 0.0 && op.value <= MAX_BYTE_RATE => Ok(kind),
        Some(_) => Err(invalid_request(format!("{key} must be a whole number of 64 bits."))),
        None => {
            let keys = QuotaKind::EACH.map(QuotaKind::name).join(", ");
            Err(invalid_request(format!("Carril enforces {keys}, but not {key:?}.")))
        }
    }
}

fn reply(
    outcomes: impl Iterator<Item = (EntryData, Result<(), Refusal>)>,
) -> AlterClientQuotasResponse {
    let entries = outcomes.map(|(entry, outcome)| {
        let entity = entry.entity.into_iter().map(|part| {
            response::EntityData::default()
                .with_entity_type(part.entity_type)
                .with_entity_name(part.entity_name)
        });
        response::EntryData::default()
            .with_entity(entity.collect())
            .with_error_code(code(&outcome))
            .with_error_message(message(&outcome))
    });
    AlterClientQuotasResponse::default().with_entries(entries.collect())
}
