//! Looks at a data directory without a node, and changes nothing in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use carril_disk::Disk;
use carril_log::{Flaw, Found, Harm, Limits, Log, Store, Verified, folder_name};
use carril_metadata::Image;
use carril_metadata::settings::Settings;
use carril_quorum::OpenError;
use carril_wire::{NodeId, PartitionId};

use crate::StartError;
use crate::data_dir::{DataDir, Identity};
use crate::latest::Latest;
use crate::machine::ImageMachine;

/// One segment is read at a time.
const LIMITS: Limits = Limits { open_files: 4, mappings: 4 };

/// What [`verify`] found.
#[derive(Debug)]
pub struct Verdict {
    pub node: NodeId,
    /// Whether its last run is known to have ended with every log synced.
    pub stopped_cleanly: bool,
    pub partitions: usize,
    /// Those that are intact, and their size.
    pub batches: u64,
    pub bytes: u64,
    /// Those after the snapshot.
    pub metadata_entries: u64,
    pub findings: Vec<Finding>,
}

#[derive(Debug)]
pub struct Finding {
    /// Otherwise a crash can leave it, and the next start mends it.
    pub is_damage: bool,
    pub path: PathBuf,
    pub position: Option<usize>,
    pub offset: Option<i64>,
    pub problem: String,
}

/// Fails where a start with these settings would, for what the data directory holds.
pub fn check_start(disk: Arc<dyn Disk>, settings: &Settings) -> Result<(), StartError> {
    let dir = DataDir::new(disk.clone(), settings.log_dirs.clone());
    let Some(identity) = dir.stored_identity()? else { return dir.check_unused() };
    dir.check_owner(identity, settings.node_id)?;
    // A running node may replace the snapshot and the log between the reading of the two.
    let (quorum, _) = read_metadata(&*disk, &dir).or_else(|_| read_metadata(&*disk, &dir))?;
    let is_alone = settings.controller_quorum_voters.keys().all(|voter| *voter == identity.node);
    match quorum.members {
        0 if identity.cluster.is_some() && is_alone => Err(StartError::MetadataLost(dir.path)),
        2.. if settings.peer_listener.is_none() => Err(StartError::NoPeerPort),
        _ => Ok(()),
    }
}

/// Reads all that a stopped node has stored. `progress` is told the bytes that are done, and how
/// many there are. `None` if no node has used the directory. Blocks.
pub fn verify(
    disk: Arc<dyn Disk>,
    path: &Path,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Option<Verdict>, StartError> {
    let dir = DataDir::new(disk.clone(), path.to_owned());
    let Some(identity) = dir.stored_identity()? else { return Ok(None) };
    let mut verdict = Verdict::of(identity.node);
    let image = verdict.check_metadata(&*disk, &dir, identity);
    let run = image.node(identity.node).map(|node| node.incarnation);
    verdict.stopped_cleanly = run.is_some() && run == dir.read_clean_stop();
    let store = Store::new(disk, path, LIMITS);
    match store.survey() {
        Ok(folders) => {
            verdict.check_presence(path, &image, folders.iter().map(|(found, _)| found));
            verdict.check_logs(&store, path, &folders, progress);
        }
        Err(error) => verdict.note(true, path.to_owned(), error),
    }
    Ok(Some(verdict))
}

fn read_metadata(
    disk: &dyn Disk,
    dir: &DataDir,
) -> Result<(carril_quorum::Verified, Arc<Image>), OpenError> {
    let mut machine = ImageMachine(Arc::<Latest<Image>>::default());
    let found = carril_quorum::verify(disk, &dir.quorum_path(), &mut machine)?;
    Ok((found, machine.0.get()))
}

impl Verdict {
    fn of(node: NodeId) -> Self {
        let (partitions, batches, bytes, metadata_entries, findings) = Default::default();
        Self {
            node,
            stopped_cleanly: false,
            partitions,
            batches,
            bytes,
            metadata_entries,
            findings,
        }
    }

    /// The image is empty if the metadata cannot be read.
    fn check_metadata(&mut self, disk: &dyn Disk, dir: &DataDir, me: Identity) -> Arc<Image> {
        let folder = dir.quorum_path();
        match read_metadata(disk, dir) {
            Ok((found, image)) => {
                self.metadata_entries = found.entries;
                if let Some(byte) = found.torn_from {
                    let problem = "holds a write that was not finished, which the next start cuts";
                    self.note(false, folder, format!("from byte {byte} on, its log {problem}"));
                } else if found.members == 0 && me.cluster.is_some() {
                    self.note(true, folder, "the cluster's metadata is missing");
                }
                return image;
            }
            Err(OpenError::Damaged { path, reason }) => self.note(true, path, reason),
            Err(error) => self.note(true, folder, error),
        }
        Arc::default()
    }

    /// A crash can come before a new partition's folder is made.
    fn check_presence<'a>(
        &mut self,
        root: &Path,
        image: &Image,
        folders: impl Iterator<Item = &'a Found>,
    ) {
        let id = |found: &Found| Some(PartitionId { topic: found.topic_id?, index: found.index });
        let present: BTreeSet<_> = folders.filter_map(id).collect();
        for topic in image.topics() {
            for (id, partition) in topic.each_partition() {
                if partition.isr.contains(&self.node) && !present.contains(&id) {
                    let path = root.join(folder_name(&topic.name, id.index));
                    let problem = "the metadata counts on this replica, but its folder is missing \
                                   or lacks the file that names its topic's id";
                    self.note(self.stopped_cleanly, path, problem);
                }
            }
        }
    }

    fn check_logs(
        &mut self,
        store: &Store,
        root: &Path,
        folders: &[(Found, u64)],
        progress: &mut dyn FnMut(u64, u64),
    ) {
        let (total, mut before) = (folders.iter().map(|(_, size)| size).sum(), 0);
        for (Found { folder, .. }, size) in folders {
            let mut done = before;
            let mut step = |bytes| {
                done += bytes as u64;
                progress(done, total);
            };
            match Log::verify(store, folder, &mut step) {
                Ok(found) => self.take_in(found),
                Err(error) => self.note(true, root.join(folder), error),
            }
            self.partitions += 1;
            before += size;
        }
    }

    fn take_in(&mut self, Verified { batches, bytes, flaws }: Verified) {
        self.batches += batches;
        self.bytes += bytes;
        for Flaw { harm, path, place, problem } in flaws {
            let is_damage = harm == Harm::Damage || harm == Harm::TornTail && self.stopped_cleanly;
            let (position, offset) = place.map(|(position, offset)| (position, offset.0)).unzip();
            self.findings.push(Finding { is_damage, path, position, offset, problem });
        }
    }

    fn note(&mut self, is_damage: bool, path: PathBuf, problem: impl ToString) {
        let problem = problem.to_string();
        self.findings.push(Finding { is_damage, path, position: None, offset: None, problem });
    }
}
