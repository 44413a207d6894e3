//! Finds the readable batches of a damaged segment, and copies bytes out of it.

use std::io::IoSlice;
use std::ops::Range;
use std::path::{Path, PathBuf};

use carril_disk::{Naming, remove_if_present};
use carril_wire::Offset;
use carril_wire::batch::HEADER_LEN;

use crate::LogError;
use crate::folder::Kind;
use crate::index::Mark;
use crate::segment::SegmentFile;
use crate::walk::{Span, Stop, Walk};

const COPY_STEP_BYTES: usize = 1 << 20;

/// The borders of each run of intact batches. The first run starts at the segment's origin, and may
/// be empty.
pub(crate) fn intact_runs(span: &Span) -> Result<Vec<Range<Mark>>, LogError> {
    span.walk(|walk| {
        let mut runs = vec![pass_intact(walk)?];
        while let Some(resumed) = next_intact(walk, span.end)? {
            walk.at = resumed;
            runs.push(pass_intact(walk)?);
        }
        Ok(runs)
    })
}

fn pass_intact(walk: &mut Walk<'_>) -> Result<Range<Mark>, Stop> {
    let start = walk.at;
    while let Some(header) = unless_flawed(walk.peek())?.flatten()
        && unless_flawed(walk.verify(&header))?.is_some()
    {
        walk.advance(&header);
    }
    Ok(start..walk.at)
}

/// The border of the first intact batch after the flawed one at which the walk stands.
pub(crate) fn next_intact(walk: &mut Walk<'_>, end: Offset) -> Result<Option<Mark>, Stop> {
    let flawed = walk.at;
    // A record's value may itself look like a batch, so the flawed batch's length is tried first.
    if let Some(header) = unless_flawed(walk.header_at(flawed.position))? {
        // Either field may be the damaged one, and after compaction only the second tells.
        let spanned = header.next_offset().0.saturating_sub(header.base_offset().0);
        for count in [header.record_count().into(), spanned] {
            let due = Offset(flawed.offset.0 + count.max(1));
            let offsets = due..Offset(due.0 + 1);
            if let Some(found) = intact_at(walk, flawed.position + header.size(), offsets)? {
                return Ok(Some(found));
            }
        }
    }
    let mut position = flawed.position + 1;
    while walk.has(position + HEADER_LEN) {
        if let Some(found) = intact_at(walk, position, Offset(flawed.offset.0 + 1)..end)? {
            return Ok(Some(found));
        }
        position += 1;
    }
    Ok(None)
}

fn intact_at(
    walk: &mut Walk<'_>,
    position: usize,
    bases: Range<Offset>,
) -> Result<Option<Mark>, Stop> {
    let header = unless_flawed(walk.header_at(position))?;
    let Some(header) = header.filter(|header| bases.contains(&header.base_offset())) else {
        return Ok(None);
    };
    walk.at = Mark { position, ..Mark::origin(header.base_offset()) };
    let is_intact =
        unless_flawed(walk.peek())?.is_some() && unless_flawed(walk.verify(&header))?.is_some();
    Ok(is_intact.then_some(walk.at))
}

pub(crate) fn unless_flawed<T>(step: Result<T, Stop>) -> Result<Option<T>, Stop> {
    match step {
        Err(Stop::Flaw(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// Copies bytes of a segment's file into a new folder for an operator, unless there are none.
pub(crate) fn set_aside(
    file: &SegmentFile,
    range: Range<usize>,
) -> Result<Option<PathBuf>, LogError> {
    let range = range.start..range.end.min(file.readable);
    if range.is_empty() {
        return Ok(None);
    }
    let aside = file.folder.new_aside()?;
    let kept = aside.join(format!("{}.from-{}", Kind::Records.name(file.base), range.start));
    // The next attempt makes a new copy, so half of one would only use up the space for it.
    let discard = |_: &LogError| drop(file.folder.disk().remove(aside.parent().unwrap_or(&aside)));
    copy(file, range, &kept).inspect_err(discard)?;
    file.folder.store.sync_up_from(&aside)?;
    Ok(Some(kept))
}

/// Makes a durable file at `to` of bytes of a segment's file. Its name is not synced.
pub(crate) fn copy(file: &SegmentFile, range: Range<usize>, to: &Path) -> Result<(), LogError> {
    remove_if_present(file.folder.disk(), to)?;
    let (source, target) = (file.open()?, file.folder.open_or_create(to)?);
    let mut buffer = vec![0; COPY_STEP_BYTES.min(range.len())];
    for position in range.clone().step_by(COPY_STEP_BYTES) {
        let step = &mut buffer[..COPY_STEP_BYTES.min(range.end - position)];
        source.read_at(step, position as u64).naming("read", &file.path())?;
        let written = target.write_at(&[IoSlice::new(step)], (position - range.start) as u64);
        written.naming("write", to)?;
    }
    Ok(target.sync().naming("sync", to)?)
}
