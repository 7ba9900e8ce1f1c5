//! The embedded store: a folder with the same keys as a bucket.
//!
//! An object is written to a temporary file, made durable, hard-linked to its name, and its directory synced. A link
//! never replaces a file, and a crash leaves at most a temporary one.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, ErrorKind},
    ops::ControlFlow,
    path::{Path, PathBuf},
    thread,
};

use rayon::prelude::*;
use tempfile::TempDir;
use tickmark_evidence::Time;

use super::{Created, Object, Reader, Store};
use crate::{Error, Result};

const STAGING: &str = ".staging";
/// From this many files on, one sync of the file system beats a sync of each. Below it, that would make a single run
/// wait for every other program's writes.
const SHARED_SYNC_FROM: usize = 1000;
/// Syncs wait on the disk, not on a core, and the file system commits concurrent ones together.
const SYNC_THREADS: usize = 16;

#[derive(Debug)]
pub struct Folder {
    root: PathBuf,
}

fn at(key: &str) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Storage { key: key.into(), cause }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory)
}

impl Folder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Keys come from stored objects too, which someone may have edited.
    fn path(&self, key: &str) -> io::Result<PathBuf> {
        if key.starts_with('/') || key.contains('\\') || key.split('/').any(|part| part.starts_with('.')) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "the key leaves the archive"));
        }
        Ok(self.root.join(key))
    }

    /// Names in a directory, with a `/` after each folder's, in the order of the keys that they lead to.
    fn names(&self, prefix: &str) -> io::Result<Vec<String>> {
        let items = match fs::read_dir(self.path(prefix)?) {
            Err(error) if is_absent(&error) => return Ok(Vec::new()),
            items => items?,
        };
        let mut names = Vec::new();
        for item in items {
            let item = item?;
            let name = item.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.') {
                names.push(if item.file_type()?.is_dir() { name + "/" } else { name });
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    fn walk(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<ControlFlow<()>> {
        for name in self.names(prefix).map_err(at(prefix))? {
            let key = format!("{prefix}{name}");
            if (if name.ends_with('/') { self.walk(&key, visit)? } else { visit(&key) }).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn stage(&self, objects: &[Object]) -> io::Result<(TempDir, Vec<PathBuf>)> {
        let staging = self.root.join(STAGING);
        // Never `create_dir_all`: a mount that went away must not turn into a new, empty archive.
        fs::create_dir(&staging).or_else(|error| if staging.is_dir() { Ok(()) } else { Err(error) })?;
        let folder = tempfile::tempdir_in(staging)?;
        let files: Vec<_> = (0..objects.len()).map(|n| folder.path().join(n.to_string())).collect();
        files.par_iter().zip(objects).try_for_each(|(file, object)| fs::write(file, object.bytes))?;
        self.sync(&files)?;
        Ok((folder, files))
    }

    /// Whether the key was free.
    fn link(&self, file: &Path, key: &str) -> io::Result<bool> {
        let path = self.path(key)?;
        let linked = fs::hard_link(file, &path).or_else(|error| match path.parent() {
            Some(parent) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(parent).and_then(|()| fs::hard_link(file, &path))
            }
            _ => Err(error),
        });
        match linked {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            linked => linked.map(|()| true),
        }
    }

    /// Every ancestor too, and for taken keys too: whoever made them may have crashed before its own sync.
    fn sync_folders(&self, objects: &[Object]) -> io::Result<()> {
        let folders: BTreeSet<_> = objects.iter().flat_map(|it| Path::new(it.key).ancestors().skip(1)).collect();
        self.sync(&folders.into_iter().map(|folder| self.root.join(folder)).collect::<Vec<_>>())
    }

    fn sync(&self, paths: &[PathBuf]) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if paths.len() >= SHARED_SYNC_FROM {
            return Ok(rustix::fs::syncfs(File::open(&self.root)?)?);
        }
        let sync_each = |paths: &[PathBuf]| paths.iter().try_for_each(|path| File::open(path)?.sync_all());
        if paths.len() < 2 {
            return sync_each(paths);
        }
        thread::scope(|scope| {
            let shares = paths.chunks(paths.len().div_ceil(SYNC_THREADS));
            let threads: Vec<_> = shares.map(|share| scope.spawn(move || sync_each(share))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap_or(Err(io::Error::other("a sync died"))))
        })
    }
}

impl Reader for Folder {
    fn get(&self, key: &str, _version: Option<&str>) -> Result<Option<Vec<u8>>> {
        match self.path(key).and_then(fs::read) {
            Err(error) if is_absent(&error) => Ok(None),
            bytes => bytes.map(Some).map_err(at(key)),
        }
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.walk(prefix, visit).map(drop)
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        let names = self.names(prefix).map_err(at(prefix))?;
        Ok(names.iter().filter_map(|name| name.strip_suffix('/').map(String::from)).collect())
    }
}

impl Store for Folder {
    fn create(&self, objects: &[Object], _retain_until: Time) -> Result<Vec<Created>> {
        let Some(first) = objects.first() else { return Ok(Vec::new()) };
        let (_staging, files) = self.stage(objects).map_err(at(first.key))?;
        let place = |(file, object): (&PathBuf, &Object)| {
            let held = if self.link(file, object.key)? { None } else { Some(fs::read(self.path(object.key)?)?) };
            Ok(Created { version: None, other_bytes: held.filter(|held| held != object.bytes) })
        };
        let created = files.par_iter().zip(objects).map(|pair| place(pair).map_err(at(pair.1.key)));
        let created = created.collect::<Result<_>>()?;
        self.sync_folders(objects).map_err(at(first.key))?;
        Ok(created)
    }

    fn create_in_order(&self, objects: &[Object], _retain_until: Time) -> Result<usize> {
        let Some(first) = objects.first() else { return Ok(0) };
        let (_staging, files) = self.stage(objects).map_err(at(first.key))?;
        let mut made = 0;
        while made < objects.len() && self.link(&files[made], objects[made].key).map_err(at(objects[made].key))? {
            made += 1;
        }
        self.sync_folders(objects).map_err(at(first.key))?;
        Ok(made)
    }
}
