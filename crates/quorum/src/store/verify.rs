//! Checks the folder of a member that is not running, and changes nothing in it.

use std::path::Path;

use carril_disk::{Disk, read_file};

use super::contents::Contents;
use super::file::Scan;
use super::recovery::{LOG_LOST, SNAPSHOT_LOST, damaged, repairs, unreadable};
use super::{LOG_FILE, SNAPSHOT_FILE};
use crate::envelope::unseal;
use crate::format::{Image, Payload, Roster};
use crate::{Machine, OpenError};

/// What [`verify`] found in a sound folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    /// Those after the snapshot.
    pub entries: u64,
    /// Voters and learners. There is none before the quorum is founded.
    pub members: usize,
    /// The byte of the log at which a write begins that a crash left unfinished.
    pub torn_from: Option<usize>,
}

/// Gives `machine` the snapshot and then every later entry, committed or not. Blocks.
pub fn verify(
    disk: &dyn Disk,
    dir: &Path,
    machine: &mut dyn Machine,
) -> Result<Verified, OpenError> {
    let (log_path, snapshot_path) = (dir.join(LOG_FILE), dir.join(SNAPSHOT_FILE));
    let image = restore(disk, &snapshot_path, machine)?;
    let Some(bytes) = read_file(disk, &log_path)? else {
        return image.map_or(Ok(Verified::default()), |_| Err(damaged(&log_path, LOG_LOST)));
    };
    let scan = Scan::of(&bytes, &log_path)?;
    let covered = image.as_ref().and_then(|image| image.last);
    if covered < scan.contents.purged {
        return Err(damaged(&snapshot_path, SNAPSHOT_LOST));
    }
    let members = image.map_or(0, |image| members(&image.roster));
    let mut found = Verified { entries: 0, members, torn_from: scan.torn_from() };
    if repairs(&scan.contents, covered).is_empty() {
        let first = covered.map_or(0, |last| last.index + 1);
        let replayed = found.replay(&scan.contents, first, machine);
        replayed.map_err(|reason| damaged(&log_path, reason))?;
    }
    Ok(found)
}

fn restore(
    disk: &dyn Disk,
    path: &Path,
    machine: &mut dyn Machine,
) -> Result<Option<Image>, OpenError> {
    let Some(sealed) = read_file(disk, path)? else { return Ok(None) };
    let image: Image = unseal(&sealed).map_err(|flaw| unreadable(path, flaw, 0))?;
    let restored = machine.restore(&image.state);
    restored.map_err(|error| damaged(path, format!("it cannot be restored: {error}")))?;
    Ok(Some(image))
}

impl Verified {
    fn replay(
        &mut self,
        contents: &Contents,
        first: u64,
        machine: &mut dyn Machine,
    ) -> Result<(), String> {
        for (due, (index, item)) in (first..).zip(contents.items(first..)) {
            match &item.payload {
                _ if index != due => return Err(format!("entry {due} is missing")),
                Payload::Data(data) => {
                    let applied = machine.apply(data);
                    applied.map_err(|error| format!("entry {index} cannot be applied: {error}"))?;
                }
                Payload::Roster(roster) => self.members = members(roster),
                Payload::Blank => {}
            }
            self.entries += 1;
        }
        Ok(())
    }
}

fn members(roster: &Roster) -> usize {
    roster.voters.len() + roster.learners.len()
}
