//! Setting, listing and lifting quotas.

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::*;

use crate::client::{Client, error, text, versions};

const KEY: &str = "consumer_byte_rate";

crate::scenarios! {
    a_quota_is_set_listed_and_lifted_in_every_version,
}

fn a_quota_is_set_listed_and_lifted_in_every_version(client: &mut Client) {
    for version in versions::<AlterClientQuotasRequest>() {
        alter(client, version, OpData::default().with_value(1e9));
        assert_eq!(describe(client, version), [(KEY.to_owned(), 1e9)]);
        alter(client, version, OpData::default().with_remove(true));
        assert_eq!(describe(client, version), []);
    }
}

fn alter(client: &mut Client, version: i16, op: OpData) {
    let part = |(kind, name)| {
        EntityData::default().with_entity_type(text(kind)).with_entity_name(Some(text(name)))
    };
    let entity = [("user", "alice"), ("client-id", "app")].map(part).into();
    let entry = EntryData::default().with_entity(entity).with_ops(vec![op.with_key(text(KEY))]);
    let request = AlterClientQuotasRequest::default().with_entries(vec![entry]);
    assert_eq!(error(client.call(version, &request).entries[0].error_code), None);
}

fn describe(client: &mut Client, version: i16) -> Vec<(String, f64)> {
    let alice =
        ComponentData::default().with_entity_type(text("user")).with_match(Some(text("alice")));
    let request = DescribeClientQuotasRequest::default().with_components(vec![alice]);
    let entries = client.call(version, &request).entries.unwrap();
    let values = entries.into_iter().flat_map(|entry| entry.values);
    values.map(|each| (each.key.to_string(), each.value)).collect()
}
