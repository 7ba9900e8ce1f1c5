//! Reading a ZIP that nobody vouches for. Nothing is written to disk.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs::File,
    io::{BufReader, Read},
    path::Path,
    sync::{Arc, Mutex},
};

use sha2::{Digest as _, Sha256};
use tickmark_evidence::Digest;
use zip::{CompressionMethod, ZipArchive};

use super::{CONTENTS, MAX_TEXT_BYTES, locked};

/// Proofs and records are full of digests, so they unpack to far less than this many times their ZIP.
const MAX_RATIO: u64 = 200;
const FREE_BYTES: u64 = 64 << 20;
const AGAIN: &str = "download the bundle again";
/// What file managers leave in a folder.
const LITTER: [&str; 3] = [".ds_store", "thumbs.db", "desktop.ini"];

/// Why a file could not be checked as a bundle. It is no finding.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub(super) String);

pub(super) type Result<T, E = Unreadable> = std::result::Result<T, E>;

macro_rules! ensure {
    ($holds:expr, $why:literal) => {
        if !$holds {
            return Err(Unreadable(format!($why)));
        }
    };
}

struct Source {
    zip: ZipArchive<BufReader<File>>,
    /// How much more may be unpacked into memory.
    budget: u64,
}

/// A bundle's files, by their paths from the folder of `bundle.json`.
pub struct Files {
    source: Arc<Mutex<Source>>,
    /// Each file's index and size.
    files: BTreeMap<String, (usize, u64)>,
    unread: BTreeSet<String>,
}

impl Files {
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir(), "it is a folder; give the ZIP itself, or zip the folder again");
        let cannot = |cause| Unreadable(format!("it cannot be read: {cause}"));
        let file = File::open(path).map_err(cannot)?;
        let budget = file.metadata().map_err(cannot)?.len().saturating_mul(MAX_RATIO).saturating_add(FREE_BYTES);
        let mut zip = ZipArchive::new(BufReader::new(file))
            .map_err(|_| Unreadable(format!("it is not a ZIP file, or it was cut short; {AGAIN}")))?;
        ensure!(
            !zip.has_duplicate_names(),
            "it holds two files of one name, so programs could each show another; {AGAIN}"
        );
        let damaged = || Unreadable(format!("its list of files is damaged; {AGAIN}"));
        if zip.offset() != 0 {
            return Err(damaged());
        }
        ensure!(!zip.has_overlapping_files().map_err(|_| damaged())?, "its files overlap; {AGAIN}");
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(|_| damaged())?;
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            let parts: Vec<_> = name.split('/').filter(|part| !["", "."].contains(part)).collect();
            ensure!(!parts.contains(&".."), "the name {name:?} leads out of its folder; {AGAIN}");
            let path = parts.join("/");
            let is_litter =
                |last: &&str| last.starts_with("._") || LITTER.contains(&last.to_ascii_lowercase().as_str());
            if name.ends_with('/') || parts.last().is_none_or(is_litter) {
                continue;
            }
            ensure!(seen.insert(path.to_ascii_lowercase()), "it holds two files of one name, {path:?}; {AGAIN}");
            let is_plain = [CompressionMethod::Stored, CompressionMethod::Deflated].contains(&entry.compression());
            ensure!(
                is_plain && !entry.encrypted(),
                "{path:?} is encrypted or packed in an unusual way; unpack the bundle and zip it plainly"
            );
            all.push((path, (index, entry.size())));
        }
        zip.validate_header_consistency().map_err(|_| damaged())?;
        let folders = all.iter().filter_map(|(path, _)| path.strip_suffix(CONTENTS));
        let folder = match folders.filter(|it| it.is_empty() || it.ends_with('/')).collect::<Vec<_>>()[..] {
            [folder] => folder.to_owned(),
            [] => {
                return Err(Unreadable(format!(
                    "it holds no {CONTENTS}, so it is no bundle; give the ZIP that the portal made"
                )));
            }
            _ => return Err(Unreadable("it holds several bundles; zip and check each on its own".into())),
        };
        let within = |(path, file): (String, _)| {
            (path.strip_prefix(&folder).map_or_else(|| format!("/{path}"), String::from), file)
        };
        let files: BTreeMap<_, _> = all.into_iter().map(within).collect();
        Ok(Self::of(Arc::new(Mutex::new(Source { zip, budget })), files))
    }

    fn of(source: Arc<Mutex<Source>>, files: BTreeMap<String, (usize, u64)>) -> Self {
        Self { source, unread: files.keys().cloned().collect(), files }
    }

    /// Hands over the files under `folder`, by their paths from there.
    pub fn split_off(&mut self, folder: &str) -> Self {
        let within = self.files.range(folder.to_owned()..).map_while(|(path, file)| {
            let rest = path.strip_prefix(folder)?;
            self.unread.remove(path);
            Some((rest.to_owned(), *file))
        });
        Self::of(self.source.clone(), within.collect())
    }

    /// A file's size. It then no longer counts as unread.
    pub fn size(&mut self, path: &str) -> Option<u64> {
        self.unread.remove(path);
        Some(self.files.get(path)?.1)
    }

    pub fn unread(&self) -> &BTreeSet<String> {
        &self.unread
    }

    pub fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(size) = self.size(path) else { return Ok(None) };
        let mut source = locked(&self.source);
        ensure!(
            size <= source.budget.min(MAX_TEXT_BYTES),
            "{path:?} would unpack to far more than a bundle holds; {AGAIN}"
        );
        source.budget -= size;
        drop(source);
        let mut bytes = Vec::new();
        self.unpack(path, |chunk| bytes.extend_from_slice(chunk))?;
        Ok(Some(bytes))
    }

    /// The caller has checked its size.
    pub fn digest(&mut self, path: &str) -> Result<Digest> {
        let mut hasher = Sha256::new();
        self.unpack(path, |chunk| hasher.update(chunk))?;
        Ok(Digest(hasher.finalize().into()))
    }

    fn unpack(&mut self, path: &str, mut take: impl FnMut(&[u8])) -> Result<()> {
        let damaged = || Unreadable(format!("{path:?} cannot be unpacked, as the ZIP is damaged; {AGAIN}"));
        let (index, mut left) = *self.files.get(path).ok_or_else(damaged)?;
        let mut source = locked(&self.source);
        let (mut file, mut buffer) = (source.zip.by_index(index).map_err(|_| damaged())?, [0; 1 << 15]);
        while let read @ 1.. = file.read(&mut buffer).map_err(|_| damaged())? {
            left = left.checked_sub(read as u64).ok_or_else(damaged)?;
            take(&buffer[..read]);
        }
        if left == 0 { Ok(()) } else { Err(damaged()) }
    }
}
