//! Writes the manual's table of APIs from what a node advertises.

use expect_test::expect_file;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};

use crate::node::Node;

const HEADING: &str = "| Key | API | Versions |\n|---|---|---|\n";

#[test]
fn generated_tables_are_current() {
    let mut apis = Node::start(&[]).client().ask(&ApiVersionsRequest::default()).api_keys;
    apis.sort_by_key(|api| api.api_key);
    let rows = apis.iter().map(|api| {
        let (key, min, max) = (api.api_key, api.min_version, api.max_version);
        let versions = if min == max { min.to_string() } else { format!("{min} to {max}") };
        format!("| {key} | {:?} | {versions} |\n", ApiKey::try_from(key).unwrap())
    });
    let page = expect_file![concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/protocol.md")];
    let text = page.data();
    let (before, rest) = text.split_once(HEADING).unwrap();
    let after = rest.split_inclusive('\n').skip_while(|line| line.starts_with('|'));
    let (rows, after): (String, String) = (rows.collect(), after.collect());
    page.assert_eq(&format!("{before}{HEADING}{rows}{after}"));
}
