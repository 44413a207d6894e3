//! Removes a file or a folder.

use std::path::Path;
use std::{fs, io};

pub(super) fn remove(path: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(path)?.is_dir() {
        return fs::remove_file(path);
    }
    #[cfg(target_os = "linux")]
    if carril_bulk::is_under_way() {
        for entry in fs::read_dir(path)?.flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_file()) {
                _ = evict(&entry.path());
            }
        }
    }
    fs::remove_dir_all(path)
}

/// Unlinking a file frees its cached pages in one go, which takes a tenth of a second for each
/// gibibyte. Cutting it short instead would take pages from under its last readers.
#[cfg(target_os = "linux")]
fn evict(path: &Path) -> io::Result<()> {
    use rustix::fs::{Advice, fadvise};

    /// The largest unit in which a file is cached, and which goes only as a whole.
    const STEP_BYTES: u64 = 2 << 20;

    let file = fs::File::open(path)?;
    for step in 0..file.metadata()?.len() / STEP_BYTES {
        carril_bulk::count(STEP_BYTES as usize);
        if !carril_bulk::is_paced() {
            break;
        }
        fadvise(&file, step * STEP_BYTES, STEP_BYTES.try_into().ok(), Advice::DontNeed)?;
    }
    Ok(())
}
