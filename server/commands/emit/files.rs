//! Finding and reading the files that `emit` is given.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tickmark_engines::{Output, ReadError};
use tickmark_evidence::LogName;
use walkdir::WalkDir;

use crate::commands::read_file;

/// What dbt's manifest is called, beside its results.
pub const MANIFEST_NAMES: [&str; 2] = ["manifest.json", "manifest.json.gz"];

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
    /// `None` for a crash, and for a folder's file that holds no results. An error names the file.
    pub fn read(&self, manifest: Option<&[u8]>) -> Result<Option<Output>> {
        if let Self::Envelope(path) = self {
            return super::envelopes::read(path).map(Some);
        }
        let (Self::Named(path) | Self::Found(path)) = self else { return Ok(None) };
        // A broken file that is not even called JSON is some other tool's, not a result cut short.
        let is_stray = matches!(self, Self::Found(_)) && !path.file_name().is_some_and(is_called_json);
        let bytes = match read_file(path) {
            Err(_) if is_stray => return Ok(None),
            bytes => bytes?,
        };
        let beside = (manifest.is_none() && tickmark_engines::wants_manifest(&bytes)).then(|| manifest_beside(path));
        let beside = beside.flatten().as_deref().map(read_file).transpose()?;
        match tickmark_engines::read(&bytes, manifest.or(beside.as_deref())) {
            Err(ReadError::NotResults(_)) if matches!(self, Self::Found(_)) => Ok(None),
            Err(_) if is_stray => Ok(None),
            Err(_) if let Some(why) = super::row_changes::unknown_shape(path) => Err(why).context(self.to_string()),
            output => output.map(Some).with_context(|| self.to_string()),
        }
    }
}

pub fn is_called_json(name: &std::ffi::OsStr) -> bool {
    name.to_string_lossy().to_ascii_lowercase().contains(".json")
}

fn manifest_beside(path: &Path) -> Option<PathBuf> {
    let candidates = MANIFEST_NAMES.map(|name| path.with_file_name(name));
    candidates.into_iter().find(|candidate| path != Path::new("-") && candidate.is_file())
}
