//! One simulated file's bytes: as the process sees them, and as the device holds them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::{io, mem};

/// The unit that a device writes whole.
const SECTOR: usize = 512;

#[derive(Default)]
pub(super) struct Content {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty_sectors: BTreeSet<usize>,
    /// Every size that the file has had since its last sync.
    unsynced_sizes: Vec<usize>,
    cold_below: usize,
}

impl Content {
    pub(super) fn bytes(&self) -> &[u8] {
        &self.cached
    }

    pub(super) fn write(&mut self, bytes: &[u8], position: usize) {
        let range = position..position + bytes.len();
        if range.end > self.cached.len() {
            self.resize(range.end);
        }
        self.cached[range.clone()].copy_from_slice(bytes);
        self.dirty(range);
    }

    pub(super) fn resize(&mut self, size: usize) {
        self.dirty(size.min(self.cached.len())..size.max(self.cached.len()));
        set_length(&mut self.cached, size);
        self.unsynced_sizes.push(size);
    }

    fn dirty(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.dirty_sectors.extend(range.start / SECTOR..range.end.div_ceil(SECTOR));
        }
    }

    pub(super) fn sync(&mut self) {
        self.write_back(self.cached.len(), || true);
    }

    /// What a failed sync does: the sectors count as clean though they never reached the device.
    pub(super) fn forget_dirty_sectors(&mut self) {
        self.dirty_sectors.clear();
    }

    pub(super) fn power_cut(&mut self, rng: &mut fastrand::Rng) {
        let between = rng.choice(&self.unsynced_sizes).copied().unwrap_or(self.durable.len());
        let size = [self.durable.len(), between, self.cached.len()][rng.usize(..3)];
        let kept_share = [0.0, 0.5, 0.9, 1.0][rng.usize(..4)];
        self.write_back(size, || rng.f32() < kept_share);
        self.cached.clone_from(&self.durable);
        self.cool();
    }

    fn write_back(&mut self, size: usize, mut is_kept: impl FnMut() -> bool) {
        set_length(&mut self.durable, size);
        self.unsynced_sizes.clear();
        for sector in mem::take(&mut self.dirty_sectors).into_iter().filter(|_| is_kept()) {
            let clip =
                |length: usize| (sector * SECTOR).min(length)..((sector + 1) * SECTOR).min(length);
            let source = &self.cached[clip(self.cached.len().min(size))];
            let target = &mut self.durable[clip(size)];
            target.fill(0);
            target[..source.len()].copy_from_slice(source);
        }
    }

    pub(super) fn flip_bit(&mut self, bit: u64) -> io::Result<()> {
        let (position, mask) = ((bit / 8) as usize, 1 << (bit % 8));
        *self.cached.get_mut(position).ok_or(io::ErrorKind::UnexpectedEof)? ^= mask;
        if let Some(byte) = self.durable.get_mut(position) {
            *byte ^= mask;
        }
        Ok(())
    }

    pub(super) fn cool(&mut self) {
        self.cold_below = self.cached.len();
    }

    pub(super) fn warm_from(&mut self, position: usize) {
        self.cold_below = self.cold_below.min(position);
    }

    pub(super) fn is_warm_from(&self, position: usize) -> bool {
        position >= self.cold_below
    }
}

/// `Vec::resize` fills byte by byte in an unoptimised build, which is where tests run.
fn set_length(bytes: &mut Vec<u8>, length: usize) {
    bytes.truncate(length);
    bytes.extend_from_slice(&vec![0; length - bytes.len()]);
}
