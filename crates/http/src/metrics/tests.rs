//! Holds the manual and the names to the table of metrics.

use std::collections::BTreeSet;

use super::families;
use super::family::{Family, Kind};

const MANUAL: &str = include_str!("../../../../docs/metrics.md");

fn row(family: &Family) -> String {
    let Family { name, kind, labels, help, .. } = family;
    format!("| `{name}` | {} | {} | {help} |", kind.name(), labels.join(", "))
}

fn is_metric(word: &str) -> bool {
    (word.starts_with("carril_") || word.starts_with("process_")) && !word.contains(' ')
}

#[test]
fn the_manual_lists_exactly_the_exported_metrics() {
    let is_row = |line: &&str| line.split('`').nth(1).is_some_and(is_metric);
    let listed: BTreeSet<_> = MANUAL.lines().filter(is_row).map(str::to_owned).collect();
    let exported: BTreeSet<_> = families().into_iter().map(row).collect();
    let differences: Vec<_> = listed.symmetric_difference(&exported).collect();
    assert!(differences.is_empty(), "on one side only: {differences:#?}");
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
