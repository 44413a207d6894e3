//! The data directory as logs see it: their folders, and the descriptors and mappings they share.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use carril_disk::{Disk, Entry, File, Naming, remove_if_present};
use carril_wire::{TopicId, is_name_character};
use parking_lot::Mutex;

use crate::LogError;
use crate::folder::Folder;
use crate::pool::Pool;
use crate::segment::Mapped;

/// Holds one numbered folder per incident, so that a partition's folder keeps its name inside.
const ASIDE_FOLDER: &str = "set-aside";
const DELETED_PREFIX: &str = ".deleted-";
/// The id is the name of an empty file, which takes no block and cannot be torn.
const TOPIC_SUFFIX: &str = ".topic";

/// How much of the process's finite resources all logs together keep. Readers and running jobs
/// may hold more for as long as they last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub open_files: usize,
    pub mappings: usize,
}

/// A partition's folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub folder: String,
    pub topic: String,
    pub index: i32,
    /// `None` if the folder does not say which topic it belongs to.
    pub topic_id: Option<TopicId>,
}

/// What all logs of a node share. Clones are cheap. Every method but `new` blocks.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) root: PathBuf,
    pub(crate) files: Pool<Arc<dyn File>>,
    pub(crate) mappings: Pool<Mapped>,
    in_use: Mutex<BTreeMap<String, Weak<Folder>>>,
    deletions: AtomicU64,
    /// The numbers of the removed folders whose files are still there.
    unswept: Mutex<VecDeque<u64>>,
    numbering_incident: Mutex<()>,
}

/// The name of a partition's folder.
pub fn folder_name(topic: &str, index: i32) -> String {
    format!("{topic}-{index}")
}

impl Store {
    /// `data_dir` must exist durably.
    pub fn new(disk: Arc<dyn Disk>, data_dir: impl Into<PathBuf>, limits: Limits) -> Self {
        Self(Arc::new(Shared {
            disk,
            root: data_dir.into(),
            files: Pool::new(limits.open_files),
            mappings: Pool::new(limits.mappings),
            in_use: Mutex::default(),
            deletions: AtomicU64::new(0),
            unswept: Mutex::default(),
            numbering_incident: Mutex::default(),
        }))
    }

    /// Lists the partitions' folders, and sweeps those that an earlier run removed.
    pub fn scan(&self) -> Result<Vec<Found>, LogError> {
        let entries = self.list(&self.0.root)?;
        for entry in entries.iter().filter(|it| it.is_dir && is_deleted(&it.name)) {
            remove_if_present(self.disk(), &self.0.root.join(&entry.name))?;
        }
        Ok(self.partitions_among(entries)?.into_iter().map(|(found, _)| found).collect())
    }

    /// Lists the partitions' folders, each with the size of its files, and changes nothing.
    pub fn survey(&self) -> Result<Vec<(Found, u64)>, LogError> {
        self.partitions_among(self.list(&self.0.root)?)
    }

    fn partitions_among(&self, entries: Vec<Entry>) -> Result<Vec<(Found, u64)>, LogError> {
        let mut found = Vec::new();
        for entry in entries.into_iter().filter(|entry| entry.is_dir) {
            let Some((topic, index)) = parse_folder_name(&entry.name) else { continue };
            let files = self.list(&self.0.root.join(&entry.name))?;
            let (topic, topic_id) = (topic.to_owned(), topic_id(&files));
            let size = files.iter().map(|file| file.size).sum();
            found.push((Found { topic, index, topic_id, folder: entry.name }, size));
        }
        Ok(found)
    }

    /// Gives back the descriptors and mappings that nothing has used since the last call.
    pub fn close_idle(&self) {
        drop((self.0.files.take_idle(), self.0.mappings.take_idle()));
    }

    /// Moves a folder out of the way, for an operator to look at, and closes its log.
    pub fn set_aside(&self, folder: &str, reason: &str) -> Result<PathBuf, LogError> {
        self.close(folder);
        let (path, incident) = (self.0.root.join(folder), self.new_incident()?);
        let kept = incident.join(folder);
        self.disk().rename(&path, &kept).naming("set aside", &path)?;
        self.sync_up_from(&incident)?;
        tracing::warn!(?folder, ?kept, reason, "set a partition's folder aside");
        Ok(kept)
    }

    /// Removes a folder, if it exists, and closes its log. A crash leaves all of it or nothing. Its
    /// space comes back with [`Self::sweep`].
    pub fn remove(&self, folder: &str) -> Result<(), LogError> {
        self.close(folder);
        let number = self.0.deletions.fetch_add(1, Ordering::Relaxed);
        let (path, doomed) = (self.0.root.join(folder), self.doomed_path(number));
        remove_if_present(self.disk(), &doomed)?;
        match self.disk().rename(&path, &doomed) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            renamed => renamed.naming("remove", &path)?,
        }
        self.sync_up_from(&self.0.root)?;
        self.0.unswept.lock().push_back(number);
        Ok(())
    }

    /// Deletes the files of one removed folder, and answers whether there was one. After a failure it
    /// is the last in line.
    pub fn sweep(&self) -> Result<bool, LogError> {
        let Some(number) = self.0.unswept.lock().pop_front() else { return Ok(false) };
        remove_if_present(self.disk(), &self.doomed_path(number))
            .inspect_err(|_| self.0.unswept.lock().push_back(number))?;
        Ok(true)
    }

    fn doomed_path(&self, number: u64) -> PathBuf {
        self.0.root.join(format!("{DELETED_PREFIX}{number}.tmp"))
    }

    /// Opens or creates a folder, with no sync, and returns what it holds.
    pub(crate) fn claim(
        &self,
        name: &str,
        expected: TopicId,
    ) -> Result<(Arc<Folder>, Vec<Entry>), LogError> {
        let path = self.0.root.join(name);
        self.disk().create_dir(&path).naming("create", &path)?;
        let entries = self.list(&path)?;
        match topic_id(&entries) {
            Some(found) if found == expected => {}
            Some(found) => return Err(LogError::OtherTopic { path, found, expected }),
            None if entries.is_empty() => {
                let label = path.join(format!("{expected}{TOPIC_SUFFIX}"));
                self.disk().create(&label).naming("create", &label)?;
            }
            None => {
                self.set_aside(name, "it does not say which topic it belongs to")?;
                return self.claim(name, expected);
            }
        }
        let entries = if self.close(name) { self.list(&path)? } else { entries };
        let folder = Arc::new(Folder::new(self.clone(), path));
        self.0.in_use.lock().insert(name.to_owned(), Arc::downgrade(&folder));
        Ok((folder, entries))
    }

    /// Whether the folder was in use. Afterwards no job of its old log touches it.
    fn close(&self, name: &str) -> bool {
        let folder = self.0.in_use.lock().remove(name);
        folder.and_then(|folder| folder.upgrade()).inspect(|folder| folder.close()).is_some()
    }

    /// A new, empty folder for things that are set aside.
    pub(crate) fn new_incident(&self) -> Result<PathBuf, LogError> {
        let _numbering = self.0.numbering_incident.lock();
        let all = self.0.root.join(ASIDE_FOLDER);
        self.disk().create_dir(&all).naming("create", &all)?;
        let last = self.list(&all)?.iter().filter_map(|entry| entry.name.parse::<u32>().ok()).max();
        let incident = all.join((u64::from(last.unwrap_or(0)) + 1).to_string());
        self.disk().create_dir(&incident).naming("create", &incident)?;
        Ok(incident)
    }

    /// Syncs `dir` and the folders above it, up to the data directory.
    pub(crate) fn sync_up_from(&self, dir: &Path) -> Result<(), LogError> {
        let depth = dir.strip_prefix(&self.0.root).map_or(0, |inner| inner.components().count());
        for dir in dir.ancestors().take(depth + 1) {
            self.disk().sync_dir(dir).naming("sync", dir)?;
        }
        Ok(())
    }

    pub(crate) fn list(&self, dir: &Path) -> Result<Vec<Entry>, LogError> {
        Ok(self.disk().list(dir).naming("list", dir)?)
    }

    pub(crate) fn disk(&self) -> &dyn Disk {
        &*self.0.disk
    }
}

/// A topic's name may begin with a dot, but a partition's folder never ends like this.
fn is_deleted(name: &str) -> bool {
    name.starts_with(DELETED_PREFIX) && name.ends_with(".tmp")
}

fn parse_folder_name(name: &str) -> Option<(&str, i32)> {
    let (topic, index) = name.rsplit_once('-')?;
    let index = index.parse().ok()?;
    let is_ours = !topic.is_empty() && topic.chars().all(is_name_character);
    (is_ours && folder_name(topic, index) == name).then_some((topic, index))
}

fn topic_id(entries: &[Entry]) -> Option<TopicId> {
    entries.iter().find_map(|entry| entry.name.strip_suffix(TOPIC_SUFFIX)?.parse().ok())
}
