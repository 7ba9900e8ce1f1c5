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
use tickmark_evidence::checkpoint::Checkpoint;

/// Above any engine's file and any attachment that users bring.
pub const MAX_FILE_BYTES: u64 = 1 << 30;

/// Far above a key, a checkpoint or a provider's set of keys.
const MAX_TEXT_BYTES: u64 = 1 << 20;

const AGAINST_ADVICE: &str =
    "To rule out a rewrite by whoever holds the keys, add --against with a checkpoint kept elsewhere.";

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// A file's bytes; `-` is standard input.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    read_at_most(path, MAX_FILE_BYTES)
}

pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (name, most) = (path.display(), limit >> 20);
    let cannot = || format!("cannot read {name}");
    let too_large =
        || format!("{name} is larger than the limit of {most} MiB; check that it is the right file, or split it");
    let mut bytes = Vec::new();
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        let file = File::open(path).with_context(cannot)?;
        let length = file.metadata().with_context(cannot)?.len();
        ensure!(length <= limit, too_large());
        bytes.try_reserve_exact(length as usize).with_context(cannot)?;
        Box::new(file)
    };
    source.take(limit + 1).read_to_end(&mut bytes).with_context(cannot)?;
    ensure!(bytes.len() as u64 <= limit, too_large());
    Ok(bytes)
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
