//! The lane of a record.

use carril_metadata::Rule;
use carril_router::{Lanes, key_hash, murmur2};
use carril_wire::Offset;

use crate::source::rule;

fn lanes(count: u16, rules: &[Rule]) -> Lanes {
    Lanes { count, source: 3, rules: rules.to_vec() }
}

fn loads(lanes: &Lanes, key: Option<&[u8]>, offsets: impl Iterator<Item = i64>) -> Vec<u32> {
    let mut loads = vec![0; lanes.count.into()];
    offsets.for_each(|offset| loads[usize::from(lanes.place(key, Offset(offset)).lane)] += 1);
    loads
}

#[test]
fn murmur2_gives_what_javas_client_gives() {
    let known: [(&str, i32); 5] = [
        ("21", -973_932_308),
        ("abc", 479_470_107),
        ("foobar", -790_332_482),
        ("a-little-bit-long-string", -985_981_536),
        ("", 275_646_681),
    ];
    for (key, hash) in known {
        assert_eq!(murmur2(key.as_bytes()).cast_signed(), hash, "{key}");
    }
}

/// A replay by a later release must pick the same.
#[test]
fn lanes_and_key_hashes_never_change() {
    assert_eq!(key_hash(b""), 0xef46_db37_51d8_e999);
    let lanes = lanes(12, &[rule("abc", 2, 5)]);
    let picks = |key| (0..7).map(|at| lanes.place(key, Offset(at)).lane).collect::<Vec<_>>();
    assert_eq!(picks(Some(b"abc")), [3, 3, 4, 7, 5, 3, 6]);
    assert_eq!(picks(None), [3, 10, 5, 1, 8, 4, 11]);
}

#[test]
fn a_rule_holds_for_its_key_from_its_offset_until_the_next() {
    let lanes = lanes(12, &[rule("hot", 10, 4), rule("hot", 20, 9), rule("hot", 30, 1)]);
    let width = |key: &str, offset| lanes.place(Some(key.as_bytes()), Offset(offset)).width;
    assert_eq!([9, 10, 19, 20, 29, 30].map(|at| width("hot", at)), [1, 4, 4, 9, 9, 1]);
    assert!((0..100).all(|n| width(&format!("cold-{n}"), 25) == 1));
}

#[test]
fn a_spread_key_loads_as_many_lanes_as_its_width_alike() {
    let mut loads = loads(&lanes(12, &[rule("hot", 0, 9)]), Some(b"hot"), 0..900);
    loads.retain(|load| *load > 0);
    assert_eq!(loads.len(), 9);
    assert!(loads.iter().all(|load| (97..=103).contains(load)), "{loads:?}");
}

#[test]
fn records_without_a_key_load_all_lanes_alike_whatever_lies_between_them() {
    for stride in [1, 2, 3, 10, 12, 64] {
        let loads = loads(&lanes(12, &[]), None, (0..1200).map(|n| 5000 + n * stride));
        assert!(loads.iter().all(|load| (90..=110).contains(load)), "{stride}: {loads:?}");
    }
}
