//! Opens a log: believes its checkpoint, and reads only what was written after it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use carril_disk::Entry;
use carril_wire::{Offset, PartitionId, Timestamp};

use super::append::check_epoch;
use super::{Disposal, Log, LogConfig};
use crate::checkpoint::{self, Beyond, Checkpoint, Extent};
use crate::compaction;
use crate::folder::{Folder, Kind, MAX_OFFSET};
use crate::salvage::{self, unless_flawed};
use crate::segment::Segment;
use crate::sync::Saved;
use crate::walk::Span;
use crate::{LogError, Store, folder_name, padding};

/// What opening a log found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recovery {
    /// The bytes past the recovery point that were read and kept.
    pub scanned_bytes: u64,
    /// The bytes past the recovery point that were cut and set aside, from the first bad batch on.
    /// A power cut leaves such a tail.
    pub torn_bytes: u64,
    /// Where records that had been synced are missing. They are not cut: see [`Log::damaged_from`].
    pub damaged_from: Option<Offset>,
}

/// The size of each segment's file.
pub(super) type Sizes = BTreeMap<Offset, usize>;

impl Log {
    /// Opens the log of a partition of `topic`, creating it if it is missing. Blocks.
    pub fn open(
        store: &Store,
        topic: &str,
        id: PartitionId,
        config: LogConfig,
        now: Timestamp,
    ) -> Result<(Self, Recovery), LogError> {
        let (folder, mut entries) = store.claim(&folder_name(topic, id.index), id.topic)?;
        let (mut checkpoint, durable_start) = newest_checkpoint(&folder, &entries)?;
        if compaction::finish_interrupted(&folder, &checkpoint, &entries)? {
            entries = store.list(&folder.path)?;
        }
        let sizes: Sizes = of_kind(&entries, Kind::Records).collect();
        if let Some(first) = of_kind(&entries, Kind::First).map(|(base, _)| base).max() {
            finish_trim(&folder, &mut checkpoint, first)?;
        }
        let beyond = checkpoint.beyond;
        let mut log = Self::resume(folder, checkpoint, &sizes, config, now);
        log.saved.start = durable_start;
        log.note_indexes(&entries);
        let mut recovery = Recovery::default();
        let recovered = match beyond {
            Beyond::Void => log.cut_tail(),
            Beyond::Appends => log.recover(&entries, &sizes, &mut recovery),
        };
        match recovered {
            // The log can be read meanwhile, and the next append tries again.
            Err(LogError::Full(_)) if log.unsettled.is_some() => {}
            recovered => recovered?,
        }
        log.report_short_files();
        recovery.damaged_from = log.damaged_from();
        Ok((log, recovery))
    }

    pub(super) fn resume(
        folder: Arc<Folder>,
        checkpoint: Checkpoint,
        sizes: &Sizes,
        config: LogConfig,
        now: Timestamp,
    ) -> Self {
        let Checkpoint { start, committed, segments, state, mut annex, .. } = checkpoint;
        let active = segments[segments.len() - 1];
        let found = |extent: Extent| {
            let file_size = sizes.get(&extent.base).copied().unwrap_or(0);
            let mut segment = Segment::found(&folder, extent, file_size);
            segment.aborts = annex.aborts.remove(&extent.base).unwrap_or_default();
            segment.file.has_overhang.store(extent != active && file_size > extent.size, SeqCst);
            segment
        };
        Self {
            segments: segments.into_iter().map(found).collect(),
            folder,
            config,
            start,
            synced: active.end,
            state,
            saved: Saved { ticket: 0, start, committed, active },
            tickets: 0,
            unsettled: None,
            compaction: annex.compaction,
            wanted_clean: Offset(0),
            swap: None,
            owed_ticket: 0,
            now,
            producers_swept: Timestamp(0),
        }
    }

    fn note_indexes(&self, entries: &[Entry]) {
        for (base, _) in of_kind(entries, Kind::Index) {
            if let Ok(index) = self.segments.binary_search_by_key(&base, |s| s.extent.base) {
                self.segments[index].file.index.note_file();
            }
        }
    }

    fn recover(
        &mut self,
        entries: &[Entry],
        sizes: &Sizes,
        recovery: &mut Recovery,
    ) -> Result<(), LogError> {
        self.remove_leftovers(entries)?;
        let known = self.size();
        let has_gap = self.scan_segments(sizes)?;
        recovery.scanned_bytes = self.size() - known;
        let Extent { base, end, .. } = self.active().extent;
        let file_size = sizes.get(&base).copied().unwrap_or(0);
        let later = sizes.range(end.max(Offset(base.0 + 1))..);
        recovery.torn_bytes = self.torn_bytes(sizes);
        if recovery.torn_bytes > 0 {
            self.keep_torn_bytes(file_size, recovery.torn_bytes)?;
        }
        let is_clean = file_size == self.active().file_end() && later.count() == 0 && !has_gap;
        if is_clean { Ok(()) } else { self.cut_tail() }
    }

    /// What the files hold past the log's end and its padding.
    pub(super) fn torn_bytes(&self, sizes: &Sizes) -> u64 {
        let (Extent { base, end, .. }, size) = (self.active().extent, self.active().file_end());
        let later = sizes.range(end.max(Offset(base.0 + 1))..).map(|(_, size)| size);
        (sizes.get(&base).map_or(0, |file| file.saturating_sub(size)) + later.sum::<usize>()) as u64
    }

    /// Files of trimmed or merged segments, or of a salvage that never took effect.
    fn remove_leftovers(&self, entries: &[Entry]) -> Result<(), LogError> {
        let is_listed = |base| self.segments.binary_search_by_key(&base, |s| s.extent.base).is_ok();
        let is_leftover = |(base, _)| base < self.end() && !is_listed(base);
        for entry in entries.iter().filter(|e| Kind::parse(&e.name).is_some_and(is_leftover)) {
            // The checkpoint before this one may still list the file.
            self.folder.ledger.lock().sync_inheritance(&self.folder)?;
            self.folder.remove(&self.folder.path.join(&entry.name))?;
        }
        Ok(())
    }

    /// Takes in the batches past the recovery point up to the first that is bad or out of place.
    /// Returns whether it crossed a gap, which only the loss of a synced file can explain.
    pub(super) fn scan_segments(&mut self, sizes: &Sizes) -> Result<bool, LogError> {
        let mut has_gap = false;
        loop {
            let Extent { base, size, end, .. } = self.active().extent;
            let file_size = sizes.get(&base).copied().unwrap_or(0);
            let next = sizes.range(end.max(Offset(base.0 + 1))..).next().map(|(&base, _)| base);
            self.scan_active(file_size, next.unwrap_or(MAX_OFFSET))?;
            let Some(next) = next.filter(|&next| next == self.end() || file_size < size) else {
                return Ok(has_gap);
            };
            has_gap |= next != self.end();
            let active = self.active();
            active.file.has_overhang.store(file_size > active.extent.size, SeqCst);
            self.roll_to(next);
        }
    }

    fn scan_active(&mut self, file_size: usize, limit: Offset) -> Result<(), LogError> {
        let (tail, known) = (self.active().extent.tail(), self.span(self.active()));
        let capacity = known.capacity.max(file_size);
        let span = Span { end: limit, size: file_size, capacity, fresh_from: usize::MAX, ..known };
        let is_padded = span.walk(|walk| {
            walk.at = tail;
            walk.expect_to_read(file_size);
            while let Some(header) = unless_flawed(walk.peek())?.flatten()
                && let Some(epoch) = header.leader_epoch()
                && check_epoch(self.state.epochs.last(), epoch).is_ok()
                && let Some(batch) = unless_flawed(walk.intact(&header))?
            {
                self.record(&header, batch.marker());
                walk.advance(&header);
            }
            let rest = walk.at.position..file_size;
            Ok(padding::fits(&rest)
                && unless_flawed(walk.bytes(rest))?.is_some_and(padding::is_blank))
        })?;
        self.active_mut().padded = if is_padded { file_size } else { 0 };
        self.active_mut().fresh_from = self.active().extent.size;
        Ok(())
    }

    /// A bit flipped in batches that were synced since the last checkpoint looks like a torn tail,
    /// so the bytes are kept, unless that would keep a full disk from opening.
    fn keep_torn_bytes(&self, file_size: usize, torn_bytes: u64) -> Result<(), LogError> {
        let Segment { file, extent, .. } = self.active();
        let tail = if extent.size > 0 { extent.size..file_size } else { 0..0 };
        let kept = match salvage::set_aside(file, tail) {
            Err(LogError::Full(_)) => None,
            kept => kept?,
        };
        let (file, offset) = (file.path(), extent.end);
        tracing::warn!(?file, %offset, torn_bytes, ?kept, "cutting a log's torn tail");
        Ok(())
    }

    fn cut_tail(&mut self) -> Result<(), LogError> {
        self.active().file.has_overhang.store(true, SeqCst);
        self.keep_segments(self.segments.len(), self.end(), Disposal::SetAside)
    }
}

pub(super) fn of_kind(entries: &[Entry], wanted: Kind) -> impl Iterator<Item = (Offset, usize)> {
    entries.iter().filter(|entry| !entry.is_dir).filter_map(move |entry| {
        let (base, kind) = Kind::parse(&entry.name)?;
        (kind == wanted).then_some((base, entry.size as usize))
    })
}

/// The newest checkpoint, and the start that is durable even if a crash has left that unsynced.
pub(super) fn newest_checkpoint(
    folder: &Arc<Folder>,
    entries: &[Entry],
) -> Result<(Checkpoint, Offset), LogError> {
    let may_have_one = entries.iter().any(|entry| checkpoint::FILES.contains(&&*entry.name));
    let mut found = if may_have_one { checkpoint::read_all(folder)? } else { Vec::new() };
    let first_base =
        of_kind(entries, Kind::Records).map(|(base, _)| base).min().unwrap_or_default();
    let Some(newest) = found.pop() else {
        return Ok((checkpoint_before(folder, first_base)?, first_base));
    };
    folder.ledger.lock().resume(folder, &newest);
    let durable_start = found.pop().map_or(first_base, |older| older.start).min(newest.start);
    Ok((newest, durable_start))
}

/// Stands in where there is none, and puts the recovery point before the first segment.
fn checkpoint_before(folder: &Arc<Folder>, start: Offset) -> Result<Checkpoint, LogError> {
    let first = Extent::empty(start);
    let mut state = Segment::found(folder, first, 0).file.opening_state()?.unwrap_or_default();
    // Compaction may have removed their markers.
    state.annex.transactions.forget_open();
    let (beyond, segments) = (Beyond::Appends, vec![first]);
    let annex = checkpoint::Annex::default();
    Ok(Checkpoint { sequence: 0, beyond, start, committed: start, segments, state, annex })
}

/// On a full disk, the segments before `first` may have been deleted ahead of their checkpoint.
pub(super) fn finish_trim(
    folder: &Arc<Folder>,
    checkpoint: &mut Checkpoint,
    first: Offset,
) -> Result<(), LogError> {
    if checkpoint.beyond == Beyond::Void || first <= checkpoint.segments[0].base {
        return Ok(());
    }
    let end = checkpoint.end();
    checkpoint.segments.retain(|extent| extent.base >= first);
    if checkpoint.segments.is_empty() {
        let empty = Extent::empty(first);
        checkpoint.segments.push(empty);
        match Segment::found(folder, empty, 0).file.opening_state()? {
            Some(state) => checkpoint.state = state,
            None if end < first => checkpoint.state.skip_batches(),
            None => {}
        }
    }
    checkpoint.start = checkpoint.start.max(first);
    Ok(())
}
