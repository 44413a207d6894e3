//! Reads the manual's table of what each API needs.

use carril_metadata::access::{Operation, ResourceKind};
use kafka_protocol::messages::ApiKey;

use super::stage::Right;

const PAGE: &str = include_str!("../../../../../docs/permissions.md");

/// All of the needs must be met, each by any one of its rights.
pub fn needs(api: ApiKey) -> Vec<Vec<Right>> {
    let name = format!("{api:?}");
    let mut rows = PAGE.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | "));
    let row = rows.find(|(apis, _)| apis.split(", ").any(|each| each == name));
    let (_, cells) = row.unwrap_or_else(|| panic!("docs/permissions.md has no row for {name}"));
    rights(cells.split(" |").next().unwrap())
}

/// Parses text such as `Read on group, Create on topic or Create on cluster`.
pub fn rights(text: &str) -> Vec<Vec<Right>> {
    let needs = text.split(", ").filter(|need| *need != "nothing");
    needs.map(|need| need.split(" or ").map(right).collect()).collect()
}

fn right(text: &str) -> Right {
    let (operation, kind) = text.split_once(" on ").unwrap();
    let operation = Operation::EACH.iter().find(|each| format!("{each:?}") == operation);
    let kind = match kind {
        "topic" => ResourceKind::Topic,
        "group" => ResourceKind::Group,
        "transactional id" => ResourceKind::TransactionalId,
        "cluster" => ResourceKind::Cluster,
        other => panic!("{other:?} is no kind of resource"),
    };
    (*operation.unwrap(), kind)
}
