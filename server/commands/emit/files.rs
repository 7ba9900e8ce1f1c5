//! Finding and reading the files that `emit` is given.

use std::{
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tickmark_engines::{Output, ReadError, foreign, limits};
use tickmark_evidence::LogName;
use walkdir::WalkDir;

use crate::commands::read_at_most;

/// What dbt's manifest is called, beside its results.
pub const MANIFEST_NAMES: [&str; 2] = ["manifest.json", "manifest.json.gz"];
/// A longer file is first judged by this much of it.
const START_BYTES: u64 = foreign::SEARCHED_BYTES as u64;
/// Results take some twenty times their size in memory, and gzip some twenty times that.
const LARGE_BYTES: u64 = 1 << 20;
const LARGE_GZIP_BYTES: u64 = 32 << 10;
/// Only a manifest's text is held.
const LARGE_MANIFEST_TIMES: u64 = 16;

#[derive(Debug)]
pub enum Input {
    /// It must hold results.
    Named(PathBuf),
    /// Found in a folder, among whatever else is there.
    Found(PathBuf),
    /// A job's output, of which only the envelope is read.
    Envelope(PathBuf),
    Crash,
}

pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            inputs.push(Input::Named(path.clone()));
            continue;
        }
        for item in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            match item {
                Ok(item) if item.file_type().is_file() => inputs.push(Input::Found(item.into_path())),
                Ok(_) => {}
                // Reading it fails too, and is reported as that one path's error.
                Err(error) => inputs.push(Input::Named(error.path().with_context(|| error.to_string())?.into())),
            }
        }
    }
    Ok(inputs)
}

/// An archive's attachments read as results, and `emit .` in a home would seal them as further runs.
fn is_wanted(item: &walkdir::DirEntry) -> bool {
    let is_hidden = item.depth() > 0 && item.file_name().as_encoded_bytes().starts_with(b".");
    let is_archive = item.file_type().is_dir() && item.path().join(LogName::Catalog.entries_prefix()).is_dir();
    !is_hidden && !is_archive
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(path) if path == Path::new("-") => f.write_str("standard input"),
            Self::Named(path) | Self::Found(path) | Self::Envelope(path) => path.display().fmt(f),
            Self::Crash => f.write_str("the crash"),
        }
    }
}

impl Input {
    /// Its path, if it is a file whose content is read.
    pub fn file(&self) -> Option<&Path> {
        if let Self::Named(path) | Self::Found(path) = self { Some(path) } else { None }
    }

    /// Whether it may take too much memory to be read beside others.
    pub fn is_large(&self) -> bool {
        self.file().is_some_and(|path| {
            is_large(path, 1) || manifest_beside(path).is_some_and(|it| is_large(&it, LARGE_MANIFEST_TIMES))
        })
    }

    /// `None` for a crash, and for a folder's file that holds no results. An error names the file.
    pub fn read(&self, manifest: Option<&[u8]>) -> Result<Option<Output>> {
        if let Self::Envelope(path) = self {
            return super::envelopes::read(path).map(Some);
        }
        let Some(path) = self.file() else { return Ok(None) };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_found = matches!(self, Self::Found(_));
        let (bytes, output) = match refusal_by_start(path) {
            Some((start, refusal)) => (start, Err(refusal)),
            None => {
                let bytes = match read_at_most(path, limits::MAX_FILE_BYTES as u64) {
                    Err(_) if is_found && !foreign::is_called_json(&name) => return Ok(None),
                    bytes => bytes?,
                };
                let is_wanted = manifest.is_none() && tickmark_engines::wants_manifest(&bytes);
                let beside = is_wanted.then(|| manifest_beside(path)).flatten();
                let beside = beside.as_deref().map(read_manifest).transpose()?;
                let output = tickmark_engines::read(&bytes, manifest.or(beside.as_deref()));
                (bytes, output)
            }
        };
        match output {
            Err(error) if is_found && foreign::is_other_file(&name, &bytes, &error) => Ok(None),
            Err(_) if let Some(why) = super::row_changes::unknown_shape(path) => Err(why).context(self.to_string()),
            output => output.map(Some).with_context(|| self.to_string()),
        }
    }
}

/// So that a manifest, a table or too large a file is not read whole only to be refused.
fn refusal_by_start(path: &Path) -> Option<(Vec<u8>, ReadError)> {
    let (length, mut start) =
        (path.metadata().ok().filter(|it| it.is_file() && it.len() > START_BYTES)?.len(), Vec::new());
    File::open(path).ok()?.take(START_BYTES).read_to_end(&mut start).ok()?;
    tickmark_engines::check_start(&start, length).err().map(|refusal| (start, refusal))
}

/// For a file that may be so many `times` as long as results.
pub fn is_large(path: &Path, times: u64) -> bool {
    let (length, mut magic) = (path.metadata().map_or(0, |it| it.len()) / times, [0; 2]);
    let mut is_gzip = || File::open(path).and_then(|mut it| it.read_exact(&mut magic)).is_ok() && magic == [0x1f, 0x8b];
    length > LARGE_BYTES || length > LARGE_GZIP_BYTES && is_gzip()
}

pub fn read_manifest(path: &Path) -> Result<Vec<u8>> {
    read_at_most(path, limits::MAX_MANIFEST_BYTES as u64)
}

fn manifest_beside(path: &Path) -> Option<PathBuf> {
    let candidates = MANIFEST_NAMES.map(|name| path.with_file_name(name));
    candidates.into_iter().find(|candidate| path != Path::new("-") && candidate.is_file())
}
