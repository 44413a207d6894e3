//! The text that a route commits with each offset of its group.
//!
//! Anyone can commit to a group, so an offset counts only if its note names this very route and
//! this very offset. It reads `carril1 TARGET-ID PARTITION ERA OFFSET GAP,GAP,...`, where a gap is
//! how far a lane's mark lies below the offset, in hexadecimal, and is empty for a lane with none.

use carril_metadata::Checkpoint;
use carril_wire::{Offset, TopicId};

const VERSION: &str = "carril1";

pub fn write(target: TopicId, source: i32, checkpoint: &Checkpoint) -> String {
    let Checkpoint { era, offset, marks } = checkpoint;
    let gap = |mark: &Offset| match mark.0 {
        0 => String::new(),
        mark => format!("{:x}", (offset.0 - mark).max(0)),
    };
    let gaps: Vec<_> = marks.iter().map(gap).collect();
    format!("{VERSION} {target} {source} {era} {offset} {}", gaps.join(","))
}

/// The checkpoint at a committed offset, if the route wrote it.
pub fn read(target: TopicId, source: i32, offset: Offset, note: &str) -> Option<Checkpoint> {
    let (era, rest) =
        note.strip_prefix(&format!("{VERSION} {target} {source} "))?.split_once(' ')?;
    let mark = |gap: &str| match gap {
        "" => Some(Offset(0)),
        gap => offset.0.checked_sub(i64::from_str_radix(gap, 16).ok()?).map(Offset),
    };
    let marks = rest.strip_prefix(&format!("{offset} "))?.split(',').map(mark);
    Some(Checkpoint { era: era.parse().ok()?, offset, marks: marks.collect::<Option<_>>()? })
}
