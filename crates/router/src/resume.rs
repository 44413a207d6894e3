//! Decides where a worker goes on, from what the source and the lanes hold now.

use carril_metadata::{Checkpoint, Feed, Pause};
use carril_wire::Offset;

/// The low bits of a mark's id, which hold the source's partition. Those above hold the era.
const PARTITION_BITS: u32 = 20;

/// What a lane files the mark of a source partition under. A new era starts with no marks.
pub fn mark_id(source: i32, era: u16) -> i32 {
    (i32::from(era) << PARTITION_BITS | source) & i32::MAX
}

/// What a worker has found out before it starts, or starts over.
#[derive(Clone, Debug)]
pub struct Findings<'a> {
    /// The source's partition.
    pub source: i32,
    pub feed: &'a Feed,
    /// The worker's own progress, or else what the group has.
    pub checkpoint: Option<&'a Checkpoint>,
    /// Each lane's committed mark.
    pub marks: &'a [Offset],
    pub log_start: Offset,
    /// Below it the source's offsets mean the records that they always meant.
    pub intact_end: Offset,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing is missing before this checkpoint.
    Go(Checkpoint),
    /// Something is, and an operator has agreed to go on from here.
    Skip(Checkpoint),
    Pause(Pause),
}

impl Findings<'_> {
    pub fn verdict(&self) -> Verdict {
        match self.assess() {
            Ok(offset) => Verdict::Go(self.at(offset)),
            Err((pause, _)) if !self.feed.may_skip => Verdict::Pause(pause),
            Err((_, beyond)) => Verdict::Skip(beyond),
        }
    }

    /// Where to go on, or else what is missing and the checkpoint beyond it.
    fn assess(&self) -> Result<Offset, (Pause, Checkpoint)> {
        let (partition, start, floor) = (self.source, self.log_start, &self.feed.floor);
        let latest = self.checkpoint.filter(|known| known.supersedes(floor)).unwrap_or(floor);
        let routed = self.marks.iter().copied().fold(latest.offset, Offset::max);
        if routed > self.intact_end {
            let (end, era) = (self.intact_end, floor.era.wrapping_add(1));
            let beyond = Checkpoint { era, offset: end.max(start), marks: Vec::new() };
            return Err((Pause::SourceLost { partition, end, routed }, beyond));
        }
        // Replaying from the floor gives a lane back what it has lost since.
        let held = [latest, floor].into_iter().find(|known| self.short_lane(known).is_none());
        let lowest = self.marks.iter().copied().min().filter(|mark| *mark >= floor.offset);
        let next = held.map(|known| known.offset).max(lowest);
        next.filter(|next| *next >= start).ok_or_else(|| {
            let pause = match self.short_lane(latest) {
                Some(partition) => Pause::TargetLost { partition },
                None => Pause::Overtaken { partition, next: next.unwrap_or(latest.offset), start },
            };
            (pause, self.at(latest.offset.max(start)))
        })
    }

    /// A lane that no longer has all that the checkpoint counts on.
    fn short_lane(&self, checkpoint: &Checkpoint) -> Option<i32> {
        let mut marks = self.marks.iter().zip(&checkpoint.marks);
        marks.position(|(now, then)| now < then.min(&checkpoint.offset)).map(|lane| lane as i32)
    }

    fn at(&self, offset: Offset) -> Checkpoint {
        Checkpoint { era: self.feed.floor.era, offset, marks: self.marks.to_vec() }
    }
}
