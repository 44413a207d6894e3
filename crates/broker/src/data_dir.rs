//! Whose data a directory holds, and how its last run ended.

use std::collections::BTreeMap;
use std::future::ready;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use carril_disk::{
    Disk, DiskError, Naming, blocking, read_file, replace_file, when_there_is_space,
};
use carril_wire::{ClusterId, DirectoryId, Incarnation, NodeId};

use crate::StartError;

const FORMAT: u32 = 1;
const IDENTITY: &str = "node.properties";
/// Names the last run that stopped with every log synced. A later run has another name, so the
/// file need not be removed.
const CLEAN_STOP: &str = "clean-stop";
const QUORUM: &str = "metadata";

/// What `node.properties` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub node: NodeId,
    pub directory: DirectoryId,
    pub cluster: Option<ClusterId>,
    /// It joined as one of its own `--voters` and has not been given its vote yet. Afterwards the
    /// flag has no say, so a voter that was removed stays removed.
    pub seeks_vote: bool,
}

#[derive(Clone)]
pub(crate) struct DataDir {
    disk: Arc<dyn Disk>,
    pub path: PathBuf,
}

impl DataDir {
    pub fn new(disk: Arc<dyn Disk>, path: PathBuf) -> Self {
        Self { disk, path }
    }

    pub fn quorum_path(&self) -> PathBuf {
        self.path.join(QUORUM)
    }

    /// `None` for a directory that no node has used.
    pub async fn read_identity(&self, node: NodeId) -> Result<Option<Identity>, StartError> {
        let create = || ready(self.disk.create_dir(&self.path).naming("create", &self.path));
        when_there_is_space(create).await?;
        let Some(identity) = self.stored_identity()? else {
            return self.check_unused().and_then(|()| Ok(self.sync_parents()?)).map(|()| None);
        };
        self.check_owner(identity, node).map(|()| Some(identity))
    }

    pub fn stored_identity(&self) -> Result<Option<Identity>, StartError> {
        let path = self.path.join(IDENTITY);
        let bytes = read_file(&*self.disk, &path)?;
        bytes.map(|bytes| Identity::parse(&String::from_utf8_lossy(&bytes), &path)).transpose()
    }

    pub fn check_owner(&self, identity: Identity, node: NodeId) -> Result<(), StartError> {
        if identity.node != node {
            return Err(StartError::OtherNode {
                path: self.path.clone(),
                owner: identity.node,
                node,
            });
        }
        Ok(())
    }

    /// On a full disk this waits for space.
    pub async fn write_identity(&self, identity: Identity) -> Result<(), DiskError> {
        when_there_is_space(|| self.write(IDENTITY, identity.to_text())).await
    }

    /// An unreadable marker only makes the stop count as unclean.
    pub fn read_clean_stop(&self) -> Option<Incarnation> {
        let bytes = read_file(&*self.disk, &self.path.join(CLEAN_STOP)).ok()??;
        str::from_utf8(&bytes).ok()?.trim().parse().ok()
    }

    pub async fn write_clean_stop(&self, incarnation: Incarnation) -> Result<(), DiskError> {
        self.write(CLEAN_STOP, format!("{incarnation}\n")).await
    }

    async fn write(&self, name: &str, text: String) -> Result<(), DiskError> {
        let (disk, path) = (self.disk.clone(), self.path.join(name));
        blocking(&*self.disk, move || replace_file(&*disk, &path, text.as_bytes())).await
    }

    /// Until the directory's own name is durable, a power cut can take all that is in it. A parent
    /// that refuses a sync, such as another user's, is not one in which a folder was just made.
    fn sync_parents(&self) -> Result<(), DiskError> {
        use std::io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
        self.path.ancestors().skip(1).try_for_each(|dir| match self.disk.sync_dir(dir) {
            Err(e) if matches!(e.kind(), InvalidInput | PermissionDenied | ReadOnlyFilesystem) => {
                Ok(())
            }
            synced => synced.naming("sync", dir),
        })
    }

    /// Folders that look like a broker's would be set aside, and they may be someone else's.
    pub fn check_unused(&self) -> Result<(), StartError> {
        let is_partition =
            |name: &str| name.rsplit_once('-').is_some_and(|(_, n)| u32::from_str(n).is_ok());
        let entries = self.disk.list(&self.path).naming("list", &self.path)?;
        let mut folders = entries.into_iter().filter(|entry| entry.is_dir).map(|entry| entry.name);
        match folders.find(|name| name == QUORUM || is_partition(name)) {
            Some(folder) => Err(StartError::Foreign { path: self.path.clone(), folder }),
            None => Ok(()),
        }
    }
}

impl Identity {
    fn to_text(self) -> String {
        let Self { node, directory, cluster, seeks_vote } = self;
        let cluster = cluster.map(|id| format!("cluster.id={id}\n")).unwrap_or_default();
        format!(
            "format={FORMAT}\nnode.id={node}\ndirectory.id={directory}\n{cluster}seeks.vote={seeks_vote}\n"
        )
    }

    fn parse(text: &str, path: &Path) -> Result<Self, StartError> {
        let fields: BTreeMap<_, _> = text.lines().filter_map(|line| line.split_once('=')).collect();
        let fields = Fields { fields, path };
        let format = fields.get("format")?;
        if format != FORMAT {
            return Err(StartError::Format { path: path.to_owned(), format, readable: FORMAT });
        }
        let has_cluster = fields.fields.contains_key("cluster.id");
        Ok(Self {
            node: NodeId(fields.get("node.id")?),
            directory: fields.get("directory.id")?,
            cluster: has_cluster.then(|| fields.get("cluster.id")).transpose()?,
            seeks_vote: fields.get("seeks.vote")?,
        })
    }
}

struct Fields<'a> {
    fields: BTreeMap<&'a str, &'a str>,
    path: &'a Path,
}

impl Fields<'_> {
    fn get<T: FromStr>(&self, field: &'static str) -> Result<T, StartError> {
        let value = self.fields.get(field).and_then(|value| value.trim().parse().ok());
        value.ok_or_else(|| StartError::Identity { path: self.path.to_owned(), field })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = "format=1\nnode.id=7\ndirectory.id=AAECAwQFBgcICQoLDA0ODw\n\
        cluster.id=Dw4NDAsKCQgHBgUEAwIBAA\nseeks.vote=false\n";

    fn parse(text: &str) -> Result<Identity, String> {
        Identity::parse(text, Path::new("node.properties")).map_err(|error| error.to_string())
    }

    #[test]
    fn format_1_reads_and_writes_the_same_text() {
        let identity = parse(STORED).unwrap();
        assert_eq!((identity.node, identity.seeks_vote), (NodeId(7), false));
        assert_eq!(identity.to_text(), STORED);
    }

    #[test]
    fn a_newer_format_is_refused_before_its_fields_are_read() {
        assert!(parse("format=2\n").unwrap_err().contains("format 2"));
    }

    #[test]
    fn a_damaged_field_is_named() {
        assert!(parse(&STORED.replace("Dw4N", "?")).unwrap_err().contains("cluster.id"));
    }
}
