//! A place in each of some partitions, as text that a URL can carry unescaped.

use carril_broker::inspect::Start;
use carril_wire::{Offset, Timestamp};

pub(super) fn write(places: impl Iterator<Item = (i32, Start)>) -> String {
    let words = places.map(|(index, start)| match start {
        Start::Earliest => format!("{index}.e"),
        Start::Latest => format!("{index}.l"),
        Start::Offset(offset) => format!("{index}.{offset}"),
        Start::Time(time) => format!("{index}.t{time}"),
    });
    words.collect::<Vec<_>>().join("_")
}

pub(super) fn read(cursor: &str) -> Option<Vec<(i32, Start)>> {
    let place = |word: &str| {
        let (index, start) = word.split_once('.')?;
        let start = match (start, start.strip_prefix('t')) {
            ("e", _) => Start::Earliest,
            ("l", _) => Start::Latest,
            (_, Some(time)) => Start::Time(Timestamp(time.parse().ok()?)),
            (offset, None) => Start::Offset(Offset(offset.parse().ok()?)),
        };
        Some((index.parse().ok()?, start))
    };
    cursor.split('_').map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_place_survives() {
        let starts =
            [Start::Earliest, Start::Latest, Start::Offset(Offset(7)), Start::Time(Timestamp(9))];
        let places: Vec<_> = (0..).zip(starts).collect();
        assert_eq!(write(places.iter().copied()), "0.e_1.l_2.7_3.t9");
        assert_eq!(read("0.e_1.l_2.7_3.t9"), Some(places));
        assert_eq!(["", "0", "0.", "x.1", "0.1_"].map(read), [const { None }; 5]);
    }
}
