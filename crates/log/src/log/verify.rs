//! Checks the files of a log that nobody has open, and changes none of them.
//!
//! It reads them with the code that opens and scrubs a log, so it finds what those would.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use carril_disk::{Entry, Naming, read_file};
use carril_wire::{Offset, Timestamp};

use super::open::{Sizes, finish_trim, newest_checkpoint, of_kind};
use super::{Log, LogConfig};
use crate::aborts::AbortsFile;
use crate::checkpoint::{self, Beyond, Checkpoint, Extent};
use crate::folder::{Folder, Kind};
use crate::index::Mark;
use crate::segment::Segment;
use crate::state::State;
use crate::walk::{Stop, Walk};
use crate::{LogError, Store, envelope, salvage};

/// The rest of a segment with so many is not looked at.
const MAX_FLAWS_IN_SEGMENT: usize = 100;
const INERT: LogConfig = LogConfig {
    segment_bytes: 0,
    segment_ms: i64::MAX,
    index_interval_bytes: usize::MAX,
    retention_ms: None,
    retention_bytes: None,
    producer_expiry_ms: i64::MAX,
};

/// What [`Log::verify`] found.
#[derive(Debug, Default)]
pub struct Verified {
    /// Those that are intact, and their size.
    pub batches: u64,
    pub bytes: u64,
    pub flaws: Vec<Flaw>,
}

/// Something that is wrong with one file.
#[derive(Debug)]
pub struct Flaw {
    pub harm: Harm,
    pub path: PathBuf,
    /// The byte and the offset at which it begins, if it lies among batches.
    pub place: Option<(usize, Offset)>,
    pub problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// Records that had been synced cannot be read.
    Damage,
    /// Bytes past the recovery point are no batches, as after a power cut.
    TornTail,
    /// The log does without the file, or makes it again.
    Passing,
}

impl Log {
    /// Reads all of a partition's folder, and tells `progress` the size of each intact batch. Fails
    /// if a file cannot be read at all. Blocks.
    pub fn verify(
        store: &Store,
        folder: &str,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Verified, LogError> {
        let folder = Arc::new(Folder::new(store.clone(), store.0.root.join(folder)));
        let entries = store.list(&folder.path)?;
        let mut found = Verified { flaws: side_flaws(&folder, &entries)?, ..Verified::default() };
        let (mut log, sizes, beyond) = Self::look_at(folder, &entries)?;
        if beyond == Beyond::Appends {
            log.scan_segments(&sizes)?;
            found.flaws.extend(log.torn_tail(&sizes));
        }
        for segment in log.live() {
            if segment.extent.size > 0 && !sizes.contains_key(&segment.extent.base) {
                found.flaws.push(missing(segment));
            } else {
                log.span(segment).walk(|walk| found.take_in(walk, segment, progress))?;
            }
        }
        Ok(found)
    }

    /// The log as its checkpoint has it. A compacted segment is read under its draft's name if a
    /// crash kept it from being renamed.
    fn look_at(folder: Arc<Folder>, entries: &[Entry]) -> Result<(Self, Sizes, Beyond), LogError> {
        let (mut checkpoint, _) = newest_checkpoint(&folder, entries)?;
        let mut sizes: Sizes = of_kind(entries, Kind::Records).collect();
        let mut drafts = BTreeMap::new();
        if let Some(swap) = checkpoint.annex.compaction.last_swap
            && let path = swap.draft_path(&folder)
            && let Some(entry) = entries.iter().find(|entry| path.ends_with(&entry.name))
            && checkpoint.segments.iter().any(|extent| extent.base == swap.base)
        {
            sizes.insert(swap.base, entry.size as usize);
            drafts.insert(swap.base, folder.disk().open(&path).naming("open", &path)?);
        }
        if let Some(first) = of_kind(entries, Kind::First).map(|(base, _)| base).max() {
            finish_trim(&folder, &mut checkpoint, first)?;
        }
        let beyond = checkpoint.beyond;
        let log = Self::resume(folder, checkpoint, &sizes, INERT, Timestamp(0));
        for segment in &log.segments {
            *segment.file.draft.lock() = drafts.remove(&segment.extent.base);
        }
        Ok((log, sizes, beyond))
    }

    fn torn_tail(&self, sizes: &Sizes) -> Option<Flaw> {
        let Extent { size, end, .. } = self.active().extent;
        let bytes = Some(self.torn_bytes(sizes)).filter(|bytes| *bytes > 0)?;
        Some(Flaw {
            harm: Harm::TornTail,
            path: self.active().file.path(),
            place: Some((size, end)),
            problem: format!(
                "no intact batch follows the last; the log's {bytes} bytes from here on are set \
                 aside at the next start"
            ),
        })
    }
}

impl Verified {
    fn take_in(
        &mut self,
        walk: &mut Walk<'_>,
        segment: &Segment,
        progress: &mut dyn FnMut(usize),
    ) -> Result<(), Stop> {
        walk.expect_to_read(segment.extent.size);
        for _ in 0..MAX_FLAWS_IN_SEGMENT {
            let cause = match self.pass_intact(walk, progress) {
                Err(Stop::Flaw(cause)) => cause,
                ended => return ended,
            };
            let flawed = walk.at;
            let resumed = salvage::next_intact(walk, segment.extent.end)?;
            let until = resumed.map_or(segment.extent.end, |mark| mark.offset);
            self.flaws.push(damage(segment, flawed, until, cause));
            let Some(resumed) = resumed else { break };
            walk.at = resumed;
        }
        Ok(())
    }

    fn pass_intact(
        &mut self,
        walk: &mut Walk<'_>,
        progress: &mut dyn FnMut(usize),
    ) -> Result<(), Stop> {
        while let Some(header) = walk.peek()? {
            walk.pass(&header)?;
            self.batches += 1;
            self.bytes += header.size() as u64;
            progress(header.size());
        }
        Ok(())
    }
}

fn missing(segment: &Segment) -> Flaw {
    let Extent { base, end, .. } = segment.extent;
    damage(segment, Mark::origin(base), end, "the file is missing")
}

fn damage(segment: &Segment, at: Mark, until: Offset, cause: &str) -> Flaw {
    let (first, last) = (at.offset.0, until.0 - 1);
    let lost = match last - first {
        ..=0 => format!("offset {first}"),
        _ => format!("offsets {first} to {last}"),
    };
    Flaw {
        harm: Harm::Damage,
        path: segment.file.path(),
        place: Some((at.position, at.offset)),
        problem: format!("{cause}; {lost} cannot be read"),
    }
}

/// Of the files beside the segments.
fn side_flaws(folder: &Folder, entries: &[Entry]) -> Result<Vec<Flaw>, LogError> {
    let mut flaws = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.is_dir) {
        let path = folder.path.join(&entry.name);
        if let Some(problem) = side_problem(folder, &entry.name, &path)? {
            flaws.push(Flaw { harm: Harm::Passing, path, place: None, problem: problem.into() });
        }
    }
    Ok(flaws)
}

fn side_problem(
    folder: &Folder,
    name: &str,
    path: &Path,
) -> Result<Option<&'static str>, LogError> {
    let bytes = || read_file(folder.disk(), path).map(Option::unwrap_or_default);
    let is_intact = match Kind::parse(name) {
        Some((_, Kind::Index)) => envelope::unwrap(&bytes()?).is_ok(),
        Some((_, Kind::OpeningState)) => envelope::decode::<State>(&bytes()?).is_ok(),
        Some((_, Kind::Aborts)) => envelope::decode::<AbortsFile>(&bytes()?).is_ok(),
        None if checkpoint::FILES.contains(&name) => {
            let problem = "it cannot be read; the other is used, or else the whole log is scanned";
            return Ok(envelope::decode::<Checkpoint>(&bytes()?).is_err().then_some(problem));
        }
        _ => true,
    };
    Ok((!is_intact).then_some("it cannot be read, and is made again when it is needed"))
}
