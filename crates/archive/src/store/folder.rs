//! The embedded store: a folder with the same keys as a bucket.
//!
//! An object is written to a temporary file, made durable, hard-linked to its name, and its directory synced. Many
//! objects of a new directory are moved with it. Neither replaces a file, and a crash leaves at most temporary ones.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Read, Write},
    ops::ControlFlow,
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
};

use rayon::prelude::*;
use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use tempfile::{NamedTempFile, TempDir};
use tickmark_evidence::Time;

use super::{Content, Created, Object, Reader, Store, Stream, Want, at};
use crate::{Result, locked};

const STAGING: &str = ".staging";
/// From this many files on, one sync of the file system beats a sync of each, though it waits for other programs' writes.
const SHARED_SYNC_FROM: usize = 32;
const MOVED_FROM: usize = 16;
/// Syncs wait on the disk, not on a core, and the file system commits concurrent ones together.
const SYNC_THREADS: usize = 16;
/// Fewer reads than this are not worth handing to another core.
const READS_IN_TURN: usize = 128;
const DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

pub struct Folder {
    root: PathBuf,
    /// Folders whose own names this process has made durable, since it last made a new one.
    durable: Mutex<HashSet<PathBuf>>,
}

/// Objects of one folder, which are durable but not yet under their keys.
struct Staged<'a> {
    objects: &'a [Object<'a>],
    files: Vec<PathBuf>,
    /// It holds these files under their keys' names, and nothing else.
    folder: Option<PathBuf>,
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory)
}

/// Keys come from stored objects too, which someone may have edited.
fn is_inside(key: &str) -> bool {
    !(key.starts_with(['/', '.']) || key.contains('\\') || key.contains("/."))
}

/// A key's folder, with its slash, and its name.
fn split(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('/').map_or(0, |slash| slash + 1))
}

/// A file that fits `buffer` is read without asking for its size.
fn read_in(directory: &OwnedFd, name: &str, buffer: &mut [u8]) -> io::Result<Vec<u8>> {
    let mut file = File::from(rustix::fs::openat(directory, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?);
    let size = file.read(buffer)?;
    let mut bytes = buffer[..size].to_vec();
    // A file reads short only at its end. Where that is also a JSON object's, the call that would confirm it is spared.
    if size == buffer.len() || !bytes.ends_with(b"}") {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

impl Folder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), durable: Mutex::default() }
    }

    fn path(&self, key: &str) -> io::Result<PathBuf> {
        if !is_inside(key) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "the key leaves the archive"));
        }
        Ok(self.root.join(key))
    }

    /// Names in a directory, with a `/` after each folder's, in the order of the keys that they lead to.
    fn names(&self, prefix: &str) -> io::Result<Vec<String>> {
        let mut names = self.unordered_names(prefix)?;
        names.sort_unstable();
        Ok(names)
    }

    fn unordered_names(&self, prefix: &str) -> io::Result<Vec<String>> {
        let items = match fs::read_dir(self.path(prefix)?) {
            Err(error) if is_absent(&error) => return Ok(Vec::new()),
            items => items?,
        };
        let mut names = Vec::new();
        for item in items {
            let item = item?;
            let name = item.file_name().into_string().unwrap_or_else(|name| name.to_string_lossy().into_owned());
            if !name.starts_with('.') {
                names.push(if item.file_type()?.is_dir() { name + "/" } else { name });
            }
        }
        Ok(names)
    }

    fn walk(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<ControlFlow<()>> {
        let mut key = String::from(prefix);
        for name in self.names(prefix).map_err(at(prefix))? {
            key.truncate(prefix.len());
            key.push_str(&name);
            if (if name.ends_with('/') { self.walk(&key, visit)? } else { visit(&key) }).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Walking a path costs more than reading a record, so neighbours are opened from their directory.
    fn read_in_turn(&self, wanted: &[Want]) -> Vec<Result<Option<Vec<u8>>>> {
        let (mut read, mut buffer) = (Vec::with_capacity(wanted.len()), [0; 8192]);
        for neighbours in wanted.chunk_by(|a, b| split(a.key).0 == split(b.key).0) {
            let open = || rustix::fs::open(self.path(split(neighbours[0].key).0).ok()?, DIRECTORY, Mode::empty()).ok();
            let directory = (neighbours.len() > 1).then(open).flatten();
            read.extend(neighbours.iter().map(|want| {
                let name = Some(split(want.key).1).filter(|name| is_inside(name));
                let bytes = directory.as_ref().zip(name).and_then(|(it, name)| read_in(it, name, &mut buffer).ok());
                // Whatever is wrong, `get` knows what it means.
                bytes.map_or_else(|| self.get(want.key, None), |bytes| Ok(Some(bytes)))
            }));
        }
        read
    }

    fn staging(&self) -> io::Result<PathBuf> {
        let staging = self.root.join(STAGING);
        // Never `create_dir_all`: a mount that went away must not turn into a new, empty archive.
        fs::create_dir(&staging).or_else(|error| if staging.is_dir() { Ok(()) } else { Err(error) })?;
        super::sweep::sweep(&staging);
        Ok(staging)
    }

    fn stage(&self) -> io::Result<TempDir> {
        tempfile::tempdir_in(self.staging()?)
    }

    /// With the permissions of any new file.
    fn stage_file(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(self.staging()?)
    }

    /// Whether the key was free. Most puts are of one object, for which a folder to stage in would be half the cost.
    fn put_alone(&self, object: &Object) -> io::Result<bool> {
        let mut file = self.stage_file()?;
        file.as_file_mut().write_all(object.bytes)?;
        file.as_file().sync_all()?;
        let was_free = self.link(file.path(), object.key)?;
        self.sync_folders(&[*object]).map(|()| was_free)
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        locked(&self.durable).clear();
        fs::create_dir_all(path)
    }

    /// Writes the objects under `staging`, durably.
    fn write<'a>(&self, staging: &Path, objects: &'a [Object<'a>]) -> io::Result<Vec<Staged<'a>>> {
        let write = |(n, objects): (usize, &'a [Object<'a>])| {
            // Few objects get no folder of their own, which would cost more than it saves.
            let is_many = objects.len() >= MOVED_FROM && objects.is_sorted_by(|a, b| a.key < b.key);
            let folder = is_many.then(|| staging.join(n.to_string()));
            folder.iter().try_for_each(fs::create_dir)?;
            let mut files = Vec::new();
            for (at, Object { key, bytes }) in objects.iter().enumerate() {
                self.path(key)?;
                let file =
                    folder.as_ref().map_or_else(|| staging.join(format!("{n}-{at}")), |it| it.join(split(key).1));
                fs::write(&file, bytes)?;
                files.push(file);
            }
            Ok(Staged { objects, files, folder })
        };
        let neighbours: Vec<_> = objects.chunk_by(|a, b| split(a.key).0 == split(b.key).0).collect();
        let staged: Vec<_> = neighbours.into_par_iter().enumerate().map(write).collect::<io::Result<_>>()?;
        self.sync(&staged.iter().flat_map(|it| it.files.iter().chain(&it.folder)).collect::<Vec<_>>())?;
        Ok(staged)
    }

    /// Whether the objects' folder did not exist, and now holds them all: half the work of linking each.
    fn move_whole(&self, staged: &Staged) -> bool {
        let (Some(folder), Ok(target)) = (&staged.folder, self.path(split(staged.objects[0].key).0)) else {
            return false;
        };
        !target.exists()
            && target.parent().is_some_and(|parent| self.make_folder(parent).is_ok())
            && rustix::fs::renameat_with(CWD, folder, CWD, &target, RenameFlags::NOREPLACE).is_ok()
    }

    fn place(&self, staged: &Staged) -> Vec<Result<Created>> {
        if self.move_whole(staged) {
            return staged.objects.iter().map(|_| Ok(Created::default())).collect();
        }
        let place = |file: &Path, object: &Object| self.outcome(object, self.link(file, object.key)?);
        staged.files.iter().zip(staged.objects).map(|(file, it)| place(file, it).map_err(at(it.key))).collect()
    }

    fn outcome(&self, object: &Object, was_free: bool) -> io::Result<Created> {
        let held = if was_free { None } else { Some(fs::read(self.path(object.key)?)?) };
        Ok(Created { version: None, other_bytes: held.filter(|held| held != object.bytes) })
    }

    /// Whether the key was free.
    fn link(&self, file: &Path, key: &str) -> io::Result<bool> {
        let path = self.path(key)?;
        let linked = fs::hard_link(file, &path).or_else(|error| match path.parent() {
            Some(parent) if error.kind() == ErrorKind::NotFound => {
                self.make_folder(parent).and_then(|()| fs::hard_link(file, &path))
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
        let own = BTreeSet::from_iter(objects.iter().filter_map(|it| Path::new(it.key).parent()));
        let mut unsure = BTreeSet::from_iter(own.iter().flat_map(|folder| folder.ancestors()));
        unsure.retain(|folder| !locked(&self.durable).contains(*folder));
        let folders = BTreeSet::from_iter(unsure.iter().filter_map(|folder| folder.parent()).chain(own));
        let paths = Vec::from_iter(folders.into_iter().map(|folder| self.root.join(folder)));
        // Few of them have changed, and a thread costs more than the sync of one that has not.
        paths.chunks(if paths.len() < SHARED_SYNC_FROM { 1 } else { paths.len() }).try_for_each(|it| self.sync(it))?;
        locked(&self.durable).extend(unsure.into_iter().map(PathBuf::from));
        Ok(())
    }

    fn sync<P: AsRef<Path> + Sync>(&self, paths: &[P]) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if paths.len() >= SHARED_SYNC_FROM {
            let root = File::open(&self.root)?;
            rustix::fs::syncfs(&root)?;
            // With no journal, the last of what that wrote may still be in the disk's own cache.
            return root.sync_all();
        }
        let sync_each = |paths: &[P]| paths.iter().try_for_each(|path| File::open(path)?.sync_all());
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

    fn stream(&self, want: Want) -> Result<Option<Stream>> {
        match self.path(want.key).and_then(File::open).and_then(|file| Ok((file.metadata()?.is_dir(), file))) {
            Ok((is_folder, file)) => Ok((!is_folder).then(|| Box::new(file) as Stream)),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(at(want.key)(error)),
        }
    }

    fn get_many(&self, wanted: &[Want]) -> Vec<Result<Option<Vec<u8>>>> {
        if wanted.len() <= READS_IN_TURN {
            return self.read_in_turn(wanted);
        }
        wanted.par_chunks(READS_IN_TURN).flat_map_iter(|wanted| self.read_in_turn(wanted)).collect()
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.walk(prefix, visit).map(drop)
    }

    fn list_unordered(&self, prefix: &str, visit: &(dyn Fn(&str) + Sync)) -> Result<()> {
        self.unordered_names(prefix).map_err(at(prefix))?.par_iter().try_for_each(|name| {
            let key = [prefix, name.as_str()].concat();
            if name.ends_with('/') {
                return self.list_unordered(&key, visit);
            }
            visit(&key);
            Ok(())
        })
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        let names = self.names(prefix).map_err(at(prefix))?;
        Ok(names.iter().filter_map(|name| name.strip_suffix('/').map(String::from)).collect())
    }
}

impl Store for Folder {
    /// The file system dates a new file. On a share, that is the file server's clock.
    fn time(&self) -> Result<Option<Time>> {
        let probe = self.stage_file().map_err(at(STAGING))?;
        let dated = rustix::fs::stat(probe.path()).map_err(|cause| at(STAGING)(cause.into()))?;
        Ok(Some(Time::from_second(dated.st_mtime as _)))
    }

    fn create(&self, objects: &[Object], _retain_until: Time) -> Result<Vec<Created>> {
        let Some(first) = objects.first() else { return Ok(Vec::new()) };
        if objects.len() == 1 {
            let created = self.put_alone(first).and_then(|was_free| self.outcome(first, was_free));
            return Ok(vec![created.map_err(at(first.key))?]);
        }
        let staging = self.stage().map_err(at(first.key))?;
        let staged = self.write(staging.path(), objects).map_err(at(first.key))?;
        let created = staged.par_iter().flat_map_iter(|staged| self.place(staged)).collect::<Result<_>>()?;
        self.sync_folders(objects).map_err(at(first.key))?;
        Ok(created)
    }

    fn create_streamed(&self, key: &str, content: &Content, _retain_until: Time) -> Result<Option<Created>> {
        let create = || -> io::Result<bool> {
            if self.path(key)?.exists() {
                return Ok(false);
            }
            let staging = self.stage()?;
            let path = staging.path().join("streamed");
            let mut file = File::create(&path)?;
            content.copy_to(&mut file)?;
            file.sync_all()?;
            self.link(&path, key)
        };
        let held = || (self as &dyn Reader).digest(Want { key, version: None, sha256: None });
        let is_ours = create().map_err(at(key))? || held()? == Some(content.sha256());
        self.sync_folders(&[Object { key, bytes: &[] }]).map_err(at(key))?;
        Ok(is_ours.then(Created::default))
    }

    fn create_in_order(&self, objects: &[Object], _retain_until: Time) -> Result<usize> {
        let Some(first) = objects.first() else { return Ok(0) };
        if objects.len() == 1 {
            return self.put_alone(first).map(usize::from).map_err(at(first.key));
        }
        let staging = self.stage().map_err(at(first.key))?;
        let staged = self.write(staging.path(), objects).map_err(at(first.key))?;
        let mut made = 0;
        for (file, object) in staged.iter().flat_map(|it| &it.files).zip(objects) {
            if !self.link(file, object.key).map_err(at(object.key))? {
                break;
            }
            made += 1;
        }
        self.sync_folders(objects).map_err(at(first.key))?;
        Ok(made)
    }
}
