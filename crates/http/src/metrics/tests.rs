//! Holds the manual and the names to the table of metrics.

use std::collections::BTreeSet;

use expect_test::expect_file;

use super::families;
use super::family::{Family, Kind};

const MANUAL: &str = include_str!("../../../../docs/metrics.md");
const HEADING: &str = "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n";

fn row(family: &Family) -> String {
    let Family { name, kind, labels, help, .. } = family;
    format!("| `{name}` | {} | {} | {help} |\n", kind.name(), labels.join(", "))
}

fn is_metric(word: &str) -> bool {
    (word.starts_with("carril_") || word.starts_with("process_")) && !word.contains(' ')
}

/// The page's tables, in their order.
fn tables() -> Vec<Vec<&'static Family>> {
    use super::*;
    let tables: [&[&[Family]]; _] = [
        &[clients::FAMILIES],
        &[quotas::FAMILIES],
        &[partitions::FAMILIES],
        &[load::FAMILIES],
        &[groups::FAMILIES, progress::FAMILIES],
        &[transactions::FAMILIES],
        &[cleaner::FAMILIES],
        &[routes::FAMILIES],
        &[balancer::FAMILIES],
        &[cluster::FAMILIES],
        &[process::FAMILIES],
    ];
    tables.iter().map(|parts| parts.iter().copied().flatten().collect()).collect()
}

#[test]
fn generated_tables_are_current() {
    let page = expect_file![concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/metrics.md")];
    let (old, tables) = (page.data(), tables());
    assert_eq!(tables.concat().len(), families().len(), "some metrics have no table");
    assert_eq!(old.matches(HEADING).count(), tables.len());
    let mut parts = old.split(HEADING);
    let mut new = parts.next().unwrap().to_owned();
    for (part, table) in parts.zip(tables) {
        new += HEADING;
        new.extend(table.into_iter().map(row));
        new.extend(part.split_inclusive('\n').skip_while(|line| line.starts_with('|')));
    }
    page.assert_eq(&new);
}

#[test]
fn the_manuals_alerts_use_exported_metrics() {
    let names: BTreeSet<_> = families().iter().map(|family| family.name).collect();
    let words = MANUAL.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    for word in words.filter(|word| is_metric(word)) {
        assert!(names.contains(word.trim_end_matches("_bucket")), "{word} is not exported");
    }
}

#[test]
fn names_are_unique_and_only_counters_end_in_total() {
    let mut seen = BTreeSet::new();
    for Family { name, kind, .. } in families() {
        assert!(is_metric(name) && seen.insert(name), "{name}");
        assert_eq!(name.ends_with("_total"), *kind == Kind::Counter, "{name}");
    }
}
