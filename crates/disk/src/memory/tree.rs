//! The simulated disk's names: as the process sees them, and as the device holds them.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem;
use std::path::{Component, Path};
use std::sync::Arc;

use parking_lot::Mutex;

use super::file::Inode;
use crate::Entry;

/// The longest name that common file systems take.
const MAX_NAME_BYTES: usize = 255;

#[derive(Default)]
pub(super) struct Tree {
    root: Folder,
    unsynced: Vec<Move>,
}

type Folder = Arc<Mutex<Names>>;

#[derive(Default)]
struct Names {
    cached: BTreeMap<String, Node>,
    durable: BTreeMap<String, Node>,
}

#[derive(Clone)]
enum Node {
    File(Arc<Mutex<Inode>>),
    Folder(Folder),
}

struct Place {
    folder: Folder,
    name: String,
}

/// A creation has no `from`, a removal no `to`. A move reaches the device whole or not at all.
struct Move {
    node: Node,
    from: Option<Place>,
    to: Option<Place>,
}

impl Tree {
    pub(super) fn file(&self, path: &Path) -> io::Result<Arc<Mutex<Inode>>> {
        match self.place(path)?.node()? {
            Node::File(inode) => Ok(inode),
            Node::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn create_file(&mut self, path: &Path) -> io::Result<Arc<Mutex<Inode>>> {
        let place = self.place(path)?;
        if place.node().is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let inode = Arc::<Mutex<Inode>>::default();
        self.make(Move { node: Node::File(inode.clone()), from: None, to: Some(place) });
        Ok(inode)
    }

    pub(super) fn create_folders(&mut self, path: &Path) -> io::Result<()> {
        match self.folder(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => return found.map(drop),
        }
        self.create_folders(path.parent().ok_or(ErrorKind::NotFound)?)?;
        let to = Some(self.place(path)?);
        self.make(Move { node: Node::Folder(Folder::default()), from: None, to });
        Ok(())
    }

    pub(super) fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let describe = |(name, node): (&String, &Node)| match node {
            Node::File(inode) => {
                Entry { name: name.clone(), is_dir: false, size: inode.lock().bytes().len() as u64 }
            }
            Node::Folder(_) => Entry { name: name.clone(), is_dir: true, size: 0 },
        };
        Ok(self.folder(path)?.lock().cached.iter().map(describe).collect())
    }

    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (self.place(from)?, self.place(to)?);
        let node = from.node()?;
        if !matches!((&node, to.node()), (_, Err(_)) | (Node::File(_), Ok(Node::File(_)))) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.make(Move { node, from: Some(from), to: Some(to) });
        Ok(())
    }

    pub(super) fn remove(&mut self, path: &Path) -> io::Result<()> {
        let place = self.place(path)?;
        self.make(Move { node: place.node()?, from: Some(place), to: None });
        Ok(())
    }

    /// A move between folders takes the earlier moves of both along, as it depends on them.
    pub(super) fn sync(&mut self, path: &Path) -> io::Result<()> {
        let mut folders = vec![self.folder(path)?];
        let mut due = Vec::new();
        for change in mem::take(&mut self.unsynced).into_iter().rev() {
            let is_known = |folder: &Folder| folders.iter().any(|f| Arc::ptr_eq(f, folder));
            if change.folders().any(is_known) {
                let others: Vec<_> = change.folders().filter(|f| !is_known(f)).cloned().collect();
                folders.extend(others);
                due.push(change);
            } else {
                self.unsynced.push(change);
            }
        }
        self.unsynced.reverse();
        due.iter().rev().for_each(Move::persist);
        Ok(())
    }

    pub(super) fn power_cut(&mut self, rng: &mut fastrand::Rng) {
        let kept_share = [0.0, 0.5, 0.9, 1.0][rng.usize(..4)];
        self.unsynced.drain(..).filter(|_| rng.f32() < kept_share).for_each(|kept| kept.persist());
        walk(&self.root, &mut |names| names.cached = names.durable.clone());
        self.files().iter().for_each(|inode| inode.lock().power_cut(rng));
    }

    pub(super) fn files(&self) -> Vec<Arc<Mutex<Inode>>> {
        let mut files = Vec::new();
        walk(&self.root, &mut |names| {
            files.extend(names.cached.values().filter_map(|node| match node {
                Node::File(inode) => Some(inode.clone()),
                Node::Folder(_) => None,
            }));
        });
        files
    }

    pub(super) fn used(&self) -> u64 {
        self.files().iter().map(|inode| inode.lock().bytes().len() as u64).sum()
    }

    fn make(&mut self, change: Move) {
        change.apply(|names| &mut names.cached);
        self.unsynced.push(change);
    }

    fn folder(&self, path: &Path) -> io::Result<Folder> {
        let mut folder = self.root.clone();
        for name in path.components().filter(|part| matches!(part, Component::Normal(_))) {
            let name = name.as_os_str().to_string_lossy().into_owned();
            folder = match (Place { folder, name }).node()? {
                Node::Folder(inner) => inner,
                Node::File(_) => return Err(ErrorKind::NotADirectory.into()),
            };
        }
        Ok(folder)
    }

    fn place(&self, path: &Path) -> io::Result<Place> {
        let name = path.file_name().filter(|name| name.len() <= MAX_NAME_BYTES);
        let name = name.ok_or(ErrorKind::InvalidFilename)?.to_string_lossy().into_owned();
        Ok(Place { folder: self.folder(path.parent().ok_or(ErrorKind::NotFound)?)?, name })
    }
}

fn walk(folder: &Folder, visit: &mut impl FnMut(&mut Names)) {
    let mut names = folder.lock();
    visit(&mut names);
    for node in names.cached.values() {
        if let Node::Folder(inner) = node {
            walk(inner, visit);
        }
    }
}

impl Place {
    fn node(&self) -> io::Result<Node> {
        Ok(self.folder.lock().cached.get(&self.name).ok_or(ErrorKind::NotFound)?.clone())
    }

    fn durable_node(&self) -> Option<Node> {
        self.folder.lock().durable.get(&self.name).cloned()
    }
}

impl Node {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(a), Self::File(b)) => Arc::ptr_eq(a, b),
            (Self::Folder(a), Self::Folder(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Move {
    fn folders(&self) -> impl Iterator<Item = &Folder> {
        self.from.iter().chain(&self.to).map(|place| &place.folder)
    }

    fn apply(&self, side: fn(&mut Names) -> &mut BTreeMap<String, Node>) {
        if let Some(from) = &self.from {
            side(&mut from.folder.lock()).remove(&from.name);
        }
        if let Some(to) = &self.to {
            side(&mut to.folder.lock()).insert(to.name.clone(), self.node.clone());
        }
    }

    /// Does nothing if an earlier move that this one depends on was lost.
    fn persist(&self) {
        let holds_node = |from: &Place| from.durable_node().is_some_and(|node| node.is(&self.node));
        let may_replace = self.from.is_some() && matches!(self.node, Node::File(_));
        let is_free = self.to.as_ref().and_then(Place::durable_node).is_none();
        if self.from.as_ref().is_none_or(holds_node) && (is_free || may_replace) {
            self.apply(|names| &mut names.durable);
        }
    }
}
