//! Audit Envelopes in and beside jobs' outputs. `docs/envelope.md` specifies the bytes.
//!
//! A file is never parsed and written again. Its envelope is one stretch of bytes, and its content is all the others.
//! `public/verifier/envelope.js` finds the same stretch.

mod json;
mod seal;
mod text;
mod yaml;

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take},
    ops::Range,
    path::{Path, PathBuf},
};

pub use seal::{Sealed, seal};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tickmark_evidence::{Digest, Invalid};

use crate::rows::{CHUNK_BYTES, hash_into};

/// What the name of the file beside an output adds to the output's.
pub const BESIDE_ENDING: &str = ".envelope.json";
/// Holds some 25,000 inputs. A larger `audit` member is the file's own.
const MAX_ENVELOPE_BYTES: u64 = 4 << 20;
/// How far into a file the remains of an envelope are looked for.
const REMAINS_BYTES: u64 = 64 << 10;
const BOM: &[u8] = b"\xef\xbb\xbf";
const HASH_PREFIX: &str = "sha256:";

/// A job may write one with members unset, for [`seal`] to fill.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Envelope {
    pub job_id: Option<String>,
    pub run_id: Option<String>,
    pub timestamp_utc: Option<String>,
    pub input_hash: Option<String>,
    pub output_hash: Option<String>,
    pub prompt_version: Option<String>,
    pub parent_invocation: Option<String>,
    pub inputs: Vec<Input>,
    /// Over the envelope's own place and bytes.
    pub envelope_hash: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub name: Option<String>,
    pub hash: String,
}

/// The one input's hash, or a hash of several that does not depend on their names or order.
pub fn input_hash(inputs: &[Input]) -> String {
    let mut lines: Vec<_> = inputs.iter().map(|input| format!("{}\n", input.hash)).collect();
    lines.sort();
    match inputs {
        [one] => one.hash.clone(),
        _ => spelled(Digest::of(lines.concat())),
    }
}

fn spelled(digest: Digest) -> String {
    format!("{HASH_PREFIX}{digest}")
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Json,
    Yaml,
    Markdown,
}

/// A file's top-level `audit` member.
struct Member {
    /// What is cut out of the content.
    cut: Range<u64>,
    /// The part of that which sealing writes anew.
    value: Range<u64>,
}

/// What a pass over a file's top level finds.
enum Outline {
    Audit(Member),
    /// An envelope can go at this offset.
    Room(u64),
    /// Markdown whose front matter would start at this offset.
    NoFrontMatter(u64),
    /// Why the envelope must go beside it.
    NoRoom(&'static str),
    CutShort,
}

/// An envelope's bytes, whether or not they can still be read.
struct Site {
    kind: Kind,
    start: u64,
    bytes: Vec<u8>,
    value: Range<usize>,
}

impl Site {
    fn cut(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }
}

/// An open file. Everything is read from the one descriptor, in bounded memory.
struct Opened {
    reader: BufReader<File>,
    kind: Option<Kind>,
    outline: Outline,
    site: Option<Site>,
}

fn holds(bytes: &[u8], word: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(word)
}

fn is_envelope(bytes: &[u8]) -> bool {
    holds(bytes, "job_id") && holds(bytes, "output_hash")
}

/// Passes a UTF-8 byte order mark, and gives its length.
fn pass_bom(reader: &mut impl BufRead) -> io::Result<u64> {
    let length = if reader.fill_buf()?.starts_with(BOM) { BOM.len() } else { 0 };
    reader.consume(length);
    Ok(length as u64)
}

impl Opened {
    fn new(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        if file.metadata()?.is_dir() {
            return Err(io::Error::other("it is a folder; name each file in it"));
        }
        let kind = kind_of(path);
        let mut reader = BufReader::with_capacity(CHUNK_BYTES, file);
        let outline = match kind {
            Some(Kind::Json) => json::outline(&mut reader)?,
            Some(kind) => yaml::outline(&mut reader, kind == Kind::Markdown)?,
            None => Outline::NoRoom("only JSON, YAML and Markdown can hold one themselves"),
        };
        let mut opened = Self { reader, kind, outline, site: None };
        if let (Some(kind), Outline::Audit(Member { cut, value })) = (kind, &opened.outline)
            && cut.end - cut.start <= MAX_ENVELOPE_BYTES
        {
            let (start, value) = (cut.start, (value.start - cut.start) as usize..(value.end - cut.start) as usize);
            let bytes = opened.read(start..cut.end)?;
            opened.site =
                bytes.get(value.clone()).is_some_and(is_envelope).then_some(Site { kind, start, bytes, value });
        }
        Ok(opened)
    }

    fn part(&mut self, range: Range<u64>) -> io::Result<Take<&mut BufReader<File>>> {
        self.reader.seek(SeekFrom::Start(range.start))?;
        Ok(self.reader.by_ref().take(range.end - range.start))
    }

    fn read(&mut self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.part(range)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn hash_without(&mut self, cut: Option<Range<u64>>) -> io::Result<String> {
        let mut hasher = Sha256::new();
        match cut {
            Some(cut) => {
                hash_into(&mut hasher, self.part(0..cut.start)?)?;
                hash_into(&mut hasher, self.part(cut.end..u64::MAX)?)?;
            }
            // Nothing has been read yet, and a pipe cannot seek.
            None if self.kind.is_none() => hash_into(&mut hasher, &mut self.reader)?,
            None => hash_into(&mut hasher, self.part(0..u64::MAX)?)?,
        }
        Ok(spelled(Digest(hasher.finalize().into())))
    }

    fn content_hash(&mut self) -> io::Result<String> {
        self.hash_without(self.site.as_ref().map(Site::cut))
    }
}

fn kind_of(path: &Path) -> Option<Kind> {
    match path.file_name()?.to_string_lossy().to_ascii_lowercase().rsplit_once('.')?.1 {
        "json" => Some(Kind::Json),
        "yaml" | "yml" => Some(Kind::Yaml),
        "md" | "markdown" => Some(Kind::Markdown),
        _ => None,
    }
}

fn beside(output: &Path) -> PathBuf {
    let mut name = output.as_os_str().to_owned();
    name.push(BESIDE_ENDING);
    name.into()
}

/// The file beside the output, or else beside what the output links to.
fn found_beside(output: &Path) -> Option<PathBuf> {
    let target = || fs::canonicalize(output).ok().map(|target| beside(&target));
    Some(beside(output)).filter(|path| path.is_file()).or_else(|| target().filter(|path| path.is_file()))
}

/// All of the file beside an output is the envelope.
fn site_beside(path: &Path) -> io::Result<Site> {
    let mut opened = Opened::new(path)?;
    let bytes = opened.read(0..MAX_ENVELOPE_BYTES + 1)?;
    let value = opened.site.map_or(0..0, |it| it.start as usize + it.value.start..it.start as usize + it.value.end);
    Ok(Site { kind: Kind::Json, start: 0, bytes, value })
}

/// The output that `path` is the envelope of, going by its name.
pub fn output_of(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?.strip_suffix(BESIDE_ENDING)?;
    (!name.is_empty()).then(|| path.with_file_name(name))
}

/// Whether a regular file has an envelope, intact or not. Nothing is hashed.
pub fn has_envelope(path: &Path) -> bool {
    path.is_file() && (found_beside(path).is_some() || Opened::new(path).is_ok_and(|opened| opened.site.is_some()))
}

/// A file, and what its envelope says of it.
#[derive(Debug)]
pub struct Checked {
    pub content_hash: String,
    /// Of all its bytes.
    pub file_hash: String,
    /// The file that holds the envelope, if the output does not.
    pub beside: Option<PathBuf>,
    /// `None` if there is none, or it cannot be read.
    pub envelope: Option<Envelope>,
    /// Each edit that shows.
    pub edits: Vec<String>,
}

pub fn check(path: &Path) -> Result<Checked, Invalid> {
    check_file(path).map_err(|error| Invalid(format!("cannot read {}: {error}", path.display())))
}

fn check_file(path: &Path) -> io::Result<Checked> {
    let mut opened = Opened::new(path)?;
    let content_hash = opened.content_hash()?;
    let (file_hash, beside) = match opened.site {
        Some(_) => (opened.hash_without(None)?, None),
        None => (content_hash.clone(), found_beside(path)),
    };
    let site = opened.site.take().map(Ok).or_else(|| beside.as_deref().map(site_beside)).transpose()?;
    let mut checked = Checked { content_hash, file_hash, beside, envelope: None, edits: Vec::new() };
    match site.as_ref().map(|site| (site, site.envelope())) {
        None if opened.kind.is_some() && has_remains(&opened.read(0..REMAINS_BYTES)?) => {
            checked.edits.push("it holds the text of an envelope, but not as its own `audit` member".into());
        }
        None => {}
        Some((_, Err(why))) => checked.edits.push(format!("its envelope cannot be read: {why}")),
        Some((_, Ok(Envelope { output_hash: None, envelope_hash: None, .. }))) => {}
        Some((site, Ok(envelope))) => {
            if envelope.output_hash.as_ref() != Some(&checked.content_hash) {
                checked.edits.push(format!(
                    "its content has the hash {}, but its envelope says {}",
                    checked.content_hash,
                    envelope.output_hash.as_deref().unwrap_or("null")
                ));
            }
            if !site.matches(envelope.envelope_hash.as_deref()) {
                checked.edits.push("its envelope was changed or moved, and does not match its `envelope_hash`".into());
            } else if envelope.input_hash != Some(input_hash(&envelope.inputs)) {
                checked.edits.push("its envelope's `input_hash` is not that of its `inputs`".into());
            }
            checked.envelope = Some(envelope);
        }
    }
    Ok(checked)
}

fn has_remains(start: &[u8]) -> bool {
    holds(start, "envelope_hash") && holds(start, "parent_invocation")
}
