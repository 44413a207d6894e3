//! DescribeClientQuotas: lists the quotas whose entities match a filter.

use std::collections::BTreeMap;

use carril_metadata::access::{Quota, QuotaEntity};
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::describe_client_quotas_response::{EntityData, EntryData, ValueData};
use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};

use super::quota_entities::{CLIENT_ID, IP, USER, parts};
use crate::access::{Operation, Rule};
use crate::apis::fields::{code, invalid_request, message, text};
use crate::call::{Answer, Call, Handler};

const MATCH_EXACT: i8 = 0;
const MATCH_DEFAULT: i8 = 1;
const MATCH_ANY: i8 = 2;

impl Handler for DescribeClientQuotasRequest {
    const NAME: &str = "DescribeClientQuotas";
    const ACCESS: Rule<Self> =
        Rule::Cluster(Operation::DescribeConfigs, |_, code, _| reply(Err(code.into())));

    async fn serve(self, call: Call) -> Answer<Self> {
        let view = call.view();
        Answer::Now(reply(Filter::read(&self).map(|filter| {
            view.image.quotas().filter(|(entity, _)| filter.picks(entity)).map(entry).collect()
        })))
    }

    fn codes(response: &DescribeClientQuotasResponse) -> impl Iterator<Item = i16> {
        std::iter::once(response.error_code)
    }
}

struct Filter<'a> {
    /// By entity type.
    wanted: BTreeMap<&'a str, Wanted<'a>>,
    /// Whether an entity may have no parts but the wanted ones.
    is_strict: bool,
}

enum Wanted<'a> {
    /// `None` is the default.
    Name(Option<&'a str>),
    Any,
}

impl<'a> Filter<'a> {
    fn read(request: &'a DescribeClientQuotasRequest) -> Result<Self, Refusal> {
        let mut wanted = BTreeMap::new();
        for component in &request.components {
            let kind = entity_type(&component.entity_type)?;
            if wanted.insert(kind, Wanted::read(component)?).is_some() {
                return Err(invalid_request(format!("The filter has the type {kind} twice.")));
            }
        }
        if wanted.contains_key(IP) && wanted.len() > 1 {
            return Err(invalid_request("A filter on ip cannot also be on user or client-id."));
        }
        Ok(Self { wanted, is_strict: request.strict })
    }

    fn picks(&self, entity: &QuotaEntity) -> bool {
        let matching = parts(entity).filter(|(kind, name)| match self.wanted.get(kind) {
            Some(Wanted::Name(wanted)) => wanted == name,
            Some(Wanted::Any) => true,
            None => false,
        });
        let count = self.wanted.len();
        matching.count() == count && (!self.is_strict || parts(entity).count() == count)
    }
}

impl<'a> Wanted<'a> {
    fn read(component: &'a ComponentData) -> Result<Self, Refusal> {
        match (component.match_type, component._match.as_deref()) {
            (MATCH_EXACT, name @ Some(_)) | (MATCH_DEFAULT, name @ None) => Ok(Self::Name(name)),
            (MATCH_ANY, None) => Ok(Self::Any),
            (MATCH_EXACT, None) => Err(invalid_request("An exact match needs a name.")),
            (MATCH_DEFAULT | MATCH_ANY, Some(_)) => {
                Err(invalid_request("Only an exact match takes a name."))
            }
            (other, _) => Err(invalid_request(format!("There is no match type {other}."))),
        }
    }
}

fn entity_type(kind: &str) -> Result<&str, Refusal> {
    match kind {
        USER | CLIENT_ID | IP => Ok(kind),
        "" => Err(invalid_request("An entity type must not be empty.")),
        _ => {
            let cause = format!("The entity types are {USER} and {CLIENT_ID}, not {kind:?}.");
            Err(Refusal::new(ErrorCode::UnsupportedVersion, cause))
        }
    }
}

fn entry((entity, quota): (&QuotaEntity, &Quota)) -> EntryData {
    let entity = parts(entity).map(|(kind, name)| {
        EntityData::default().with_entity_type(text(kind)).with_entity_name(name.map(text))
    });
    let values = quota
        .iter()
        .map(|(kind, limit)| ValueData::default().with_key(text(kind.name())).with_value(limit));
    EntryData::default().with_entity(entity.collect()).with_values(values.collect())
}

fn reply(outcome: Result<Vec<EntryData>, Refusal>) -> DescribeClientQuotasResponse {
    DescribeClientQuotasResponse::default()
        .with_error_code(code(&outcome))
        .with_error_message(message(&outcome))
        .with_entries(outcome.ok())
}
