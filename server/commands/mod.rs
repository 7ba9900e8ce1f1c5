//! One module for each command, or family of commands.

pub mod access;
pub mod adopt;
pub mod bundle;
pub mod cdc;
pub mod changes;
pub mod checkpoint;
pub mod completions;
pub mod controls;
pub mod controls_import;
pub mod controls_list;
pub mod correction;
pub mod credentials;
pub mod emit;
pub mod engagement;
pub mod envelope;
pub mod hash_input;
pub mod index;
pub mod init;
mod init_bucket;
pub mod keys;
pub mod population;
pub mod restore;
pub mod retention;
mod retention_settings;
pub mod sample;
pub mod serve;
pub mod sinks;
pub mod verify;
pub mod witness;

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use tickmark_archive::store::Content;
use tickmark_evidence::checkpoint::Checkpoint;

/// Above any engine's file and any attachment that users bring.
pub const MAX_FILE_BYTES: u64 = 1 << 30;

/// A larger attachment stays on the disk, as a command line may name thousands.
const HELD_FILE_BYTES: u64 = 32 << 10;

/// Far above a key, a checkpoint or a provider's set of keys.
const MAX_TEXT_BYTES: u64 = 1 << 20;

const AGAINST_ADVICE: &str =
    "To rule out a rewrite by whoever holds the keys, add --against with a checkpoint kept elsewhere.";

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// A file and its length, if that is known; `-` is standard input.
fn open_at_most(path: &Path, limit: u64) -> Result<(Box<dyn Read>, Option<u64>)> {
    if path == Path::new("-") {
        return Ok((Box::new(std::io::stdin().take(limit + 1)), None));
    }
    let (about, file) = File::open(path).and_then(|it| Ok((it.metadata()?, it))).with_context(|| unreadable(path))?;
    check_length(path, about.len(), limit)?;
    Ok((Box::new(file.take(limit + 1)), about.is_file().then_some(about.len())))
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn check_length(path: &Path, length: u64, limit: u64) -> Result<()> {
    let (name, most) = (path.display(), limit >> 20);
    ensure!(
        length <= limit,
        "{name} is larger than the limit of {most} MiB; check that it is the right file, or split it"
    );
    Ok(())
}

pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let ((mut source, length), mut bytes) = (open_at_most(path, limit)?, Vec::new());
    bytes.try_reserve_exact(length.unwrap_or(0) as usize).with_context(|| unreadable(path))?;
    source.read_to_end(&mut bytes).with_context(|| unreadable(path))?;
    check_length(path, bytes.len() as u64, limit).map(|()| bytes)
}

/// A file to attach. A pipe can be read only once, so what it gives waits in a temporary file.
fn content_of(path: &Path) -> Result<Content> {
    let (mut source, length) = open_at_most(path, MAX_FILE_BYTES)?;
    let mut read = || -> std::io::Result<Content> {
        if let Some(length) = length.filter(|length| *length > HELD_FILE_BYTES) {
            return Content::at(path, length);
        }
        let mut start = Vec::new();
        if source.by_ref().take(HELD_FILE_BYTES + 1).read_to_end(&mut start)? as u64 <= HELD_FILE_BYTES {
            return Ok(start.into());
        }
        let mut copy = tempfile::tempfile()?;
        std::io::copy(&mut start.as_slice().chain(&mut source), &mut copy)?;
        Content::of_file(copy)
    };
    let content = read().with_context(|| unreadable(path))?;
    check_length(path, content.size(), MAX_FILE_BYTES).map(|()| content)
}

/// A small text file, in whatever encoding a shell's redirection gave it.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(tickmark_tables::text::decode(&read_at_most(path, MAX_TEXT_BYTES)?)
        .with_context(|| path.display().to_string())?
        .text)
}

/// A checkpoint from a file, as `checkpoint` prints it with or without `--json`, or given as the text itself.
pub fn read_checkpoint(given: &str) -> Result<Checkpoint> {
    if given.contains('\n') {
        return Ok(Checkpoint::from_pasted(given)?);
    }
    let text = read_text(Path::new(given))?;
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    Checkpoint::from_pasted(json["checkpoint"].as_str().unwrap_or(&text)).with_context(|| given.to_owned())
}
