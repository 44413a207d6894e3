//! Writes figures for people.

use std::time::Duration;

use carril_http::Traffic;
pub use carril_wire::words::count;

pub fn size(bytes: u64) -> String {
    let units = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, size)| bytes >= *size) {
        Some((unit, size)) => format!("{:.1} {unit}", bytes as f64 / size as f64),
        None => format!("{bytes} B"),
    }
}

pub fn bytes_per_s(bytes: f64) -> String {
    format!("{}/s", size(bytes.round() as u64))
}

pub(super) fn flow(traffic: &Traffic) -> String {
    format!(
        "{} in ({} records/s), {} out",
        bytes_per_s(traffic.bytes_in_per_s.into()),
        figure(traffic.records_in_per_s.into()),
        bytes_per_s(traffic.bytes_out_per_s.into()),
    )
}

/// With as many decimals as matter at its size.
pub fn figure(value: f64) -> String {
    match value.abs() {
        _ if value.fract() == 0.0 => format!("{value}"),
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

pub fn span(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// "active", "active, draining".
pub(super) fn node_state(state: &str, duty: Option<&str>) -> String {
    duty.map_or(state.to_owned(), |duty| format!("{state}, {duty}ing"))
}

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// Without blanks, so that `awk` takes it for one column.
pub(super) fn joined(items: &[impl ToString]) -> String {
    let list = items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    or_dash(Some(list).filter(|list| !list.is_empty()))
}

pub(super) fn silence(nodes: &[i32]) -> Option<String> {
    let subject = if nodes.len() == 1 { "Node" } else { "Nodes" };
    let line = format!("{subject} {} did not answer, so some figures are missing.", joined(nodes));
    Some(line).filter(|_| !nodes.is_empty())
}
