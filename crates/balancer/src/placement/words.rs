//! Quantities and lists as a reason says them.

use carril_wire::NodeId;
pub(super) use carril_wire::words::count;

pub(super) fn bytes(amount: f64) -> String {
    let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
    let mut scaled = units.iter().map(|(unit, bits)| (unit, amount / f64::from(1 << bits)));
    match scaled.find(|(_, amount)| *amount >= 1.0) {
        Some((unit, amount)) => format!("{amount:.1} {unit}"),
        None => format!("{amount:.0} B"),
    }
}

/// "node 1", "nodes 1, 2".
pub(super) fn nodes(ids: impl IntoIterator<Item = NodeId>) -> String {
    const MAX_NAMED: usize = 10;
    let ids: Vec<_> = ids.into_iter().collect();
    let named: Vec<_> = ids.iter().take(MAX_NAMED).map(NodeId::to_string).collect();
    match ids.len() {
        1 => format!("node {}", named[0]),
        ..=MAX_NAMED => format!("nodes {}", named.join(", ")),
        all => format!("nodes {} and {} more", named.join(", "), all - MAX_NAMED),
    }
}
