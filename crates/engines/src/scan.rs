//! Searching an attached file for credentials, in chunks, and within its archives too.

use std::{
    cell::Cell,
    io::{self, BufReader, Cursor, Read, Seek},
    ops::{ControlFlow, Range},
    sync::LazyLock,
};

use flate2::read::MultiGzDecoder;
use regex_lite::Regex;
use tickmark_evidence::text::Charset;

use crate::{
    decode::GZIP_MAGIC,
    foreign::has_ending,
    limits::MIB,
    secrets::{self, pattern},
};

/// Files that hold credentials without naming them.
const KEY_STORES: &str = "jks kdbx keystore keytab netrc p12 p8 pfx pgpass ppk";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Of archives within archives.
const MAX_DEPTH: usize = 3;
/// Of all the archives in a file: as much as may be attached unpacked.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
/// A larger ZIP within an archive is unpacked to a temporary file, as its list of files is at its end.
const HELD_BYTES: usize = 8 * MIB;

const CHUNK_BYTES: u64 = 64 << 10;
/// A longer line is searched in pieces.
const PIECE_BYTES: usize = MIB;
/// Each place in such a line is seen with this much on both sides, which is far more than a credential takes.
const MARGIN_BYTES: usize = 64 << 10;

const TOO_MUCH: &str = "unpacks to too much to be searched for credentials";

/// Where a file seems to hold a credential, in words that do not repeat it.
pub fn secret_in(name: &str, file: impl Read + Seek) -> io::Result<Option<String>> {
    // What can be read of a damaged archive is searched, but a file that cannot be read is not thereby clean.
    let mut file = BufReader::new(Watched { file, failure: None });
    let found = Search { left: Cell::new(MAX_UNPACKED_BYTES + 1) }.file(name, &mut file, MAX_DEPTH);
    file.into_inner().failure.map_or(found, Err)
}

struct Watched<R> {
    file: R,
    failure: Option<io::Error>,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).map_err(|cause| self.failure.insert(cause).kind().into())
    }
}

impl<R: Seek> Seek for Watched<R> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// Ends where its archive is damaged, or where the search may unpack no more.
struct Unpacked<'a>(&'a mut dyn Read, &'a Cell<u64>);

impl Read for Unpacked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = (&mut *self.0).take(self.1.get()).read(buffer).unwrap_or(0);
        self.1.set(self.1.get().saturating_sub(read as u64));
        Ok(read)
    }
}

trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

struct Search {
    /// Nothing is left once too much was unpacked.
    left: Cell<u64>,
}

impl Search {
    fn file(&self, name: &str, file: &mut dyn Seekable, depth: usize) -> io::Result<Option<String>> {
        if !has_ending(name, KEY_STORES)
            && magic(file)? == ZIP_MAGIC
            && let Ok(mut archive) = zip::ZipArchive::new(&mut *file)
        {
            for at in 0..archive.len() {
                let Ok(mut inner) = archive.by_index(at) else { continue };
                let name = String::from_utf8_lossy(inner.name_raw()).into_owned();
                if let Some(found) = self.within(&name, &mut inner, depth)? {
                    return Ok(Some(format!("holds {name:?}, which {found}")));
                }
            }
            return Ok(None);
        }
        file.rewind()?;
        let is_gzip = magic(file)?.starts_with(&GZIP_MAGIC);
        file.rewind()?;
        self.stream(name, file, is_gzip, depth)
    }

    fn stream(&self, name: &str, from: &mut dyn Read, is_gzip: bool, depth: usize) -> io::Result<Option<String>> {
        if has_ending(name, KEY_STORES) {
            return Ok(Some("is a store of credentials".into()));
        }
        if is_gzip {
            return self.within(name, &mut MultiGzDecoder::new(from), depth);
        }
        Ok(line_with_secret(from)?.map(|number| format!("seems to hold a credential in line {number}")))
    }

    fn within(&self, name: &str, from: &mut dyn Read, depth: usize) -> io::Result<Option<String>> {
        let Some(depth) = depth.checked_sub(1) else { return Ok(Some(TOO_MUCH.into())) };
        let mut from = Unpacked(from, &self.left);
        let start = magic(&mut from)?;
        let mut from = Cursor::new(&start).chain(from);
        let found = if start == ZIP_MAGIC {
            let mut file = tempfile::spooled_tempfile(HELD_BYTES);
            io::copy(&mut from, &mut file)?;
            file.rewind()?;
            self.file(name, &mut file, depth)?
        } else {
            self.stream(name, &mut from, start.starts_with(&GZIP_MAGIC), depth)?
        };
        Ok(found.or_else(|| (self.left.get() == 0).then(|| TOO_MUCH.into())))
    }
}

fn magic(from: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    from.take(ZIP_MAGIC.len() as u64).read_to_end(&mut start).map(|_| start)
}

/// Decodes chunk after chunk into one text. After each, `visit` takes from it, and is told if that was the last.
pub(crate) fn each_chunk<T>(
    from: &mut dyn Read,
    mut visit: impl FnMut(&mut String, bool) -> ControlFlow<T>,
) -> io::Result<Option<T>> {
    let (mut bytes, mut text, mut decoder) = (Vec::new(), String::new(), None);
    loop {
        bytes.clear();
        let is_last = (&mut *from).take(CHUNK_BYTES).read_to_end(&mut bytes)? < CHUNK_BYTES as usize;
        let decoder = decoder.get_or_insert_with(|| Charset::unicode(&bytes).decoder());
        // With this much room it takes all the bytes.
        text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = decoder.decode_to_string(&bytes, &mut text, is_last);
        let found = visit(&mut text, is_last).break_value();
        if found.is_some() || is_last {
            return Ok(found);
        }
    }
}

fn line_with_secret(from: &mut dyn Read) -> io::Result<Option<u64>> {
    // Of the line that the text starts in, and how much of it is only there as a margin.
    let (mut number, mut seen) = (1, 0);
    each_chunk(from, |text, is_last| {
        let whole = if is_last { text.len() } else { text.rfind('\n').map_or(0, |at| at + 1) };
        if whole > 0 {
            let lines = &text[..whole];
            let holds = |(n, line): (usize, &str)| holds_secret(line, &(if n == 0 { seen } else { 0 }..usize::MAX));
            if let Some(n) = may_hold_secret(lines).then(|| lines.split('\n').enumerate().position(holds)).flatten() {
                return ControlFlow::Break(number + n as u64);
            }
            (number, seen) = (number + lines.bytes().filter(|byte| *byte == b'\n').count() as u64, 0);
            text.drain(..whole);
        } else if text.len() > PIECE_BYTES {
            let end = text.len() - MARGIN_BYTES;
            if holds_secret(text, &(seen..end)) {
                return ControlFlow::Break(number);
            }
            let start = text.floor_char_boundary(end - MARGIN_BYTES);
            text.drain(..start);
            seen = end - start;
        }
        ControlFlow::Continue(())
    })
}

/// A name and its value, as YAML, JSON, TOML, XML, a shell or a connection string write them.
static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"([A-Za-z][\w.-]*)(?:['\x22]?[ \t]*[:=][ \t]*|>)"));

/// What stands where a secret would: nothing, a reference to where it is kept, a mask, a column's type, or code.
static NO_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:['\x22]?(?:\{\{|\$\{|\$\(|\$[A-Z_]+\b|%\(|\*\*\*|<|\[removed\]|\s*$)|''|\x22\x22|[\[=#,;?\x00]|\{\s*(?:$|['\x22}])",
        r"|[\w.]+[(\[]|(?i:false|no|none|null|redacted|str|string|text|true|varchar|yes)(?:[\s,;})]|$))",
    ))
});

/// A variable of dbt's with a value to fall back on.
static DEFAULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"env_var\(\s*.(\w+).\s*,\s*['\x22][^'\x22]"));

/// A password within an address, a token as its user, a signed link, or a webhook.
static IN_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"://[^\s/@:'\x22]*:(?:[^\s\d$%{<*\['\x22]|\d+[^\d\s/?#;'\x22])[^\s'\x22]*@|https?://[\w-]{16,}@",
        r"|jdbc:oracle:\w+:\w+/[^\s${@]+@|(?i:[?&][\w-]*(?:signature|sig|key)=[\w%+/-]{8,}|pwd%3D\w)",
        r"|hooks\.slack\.com/\w+/\w+/|webhook\.office\.com/\w|/api/webhooks/\d|Bearer [\w.-]{16,}",
    ))
});

/// Only a setting whose value starts `within` counts.
fn holds_secret(line: &str, within: &Range<usize>) -> bool {
    let is_set = |found: regex_lite::Captures| {
        let start = found.get(0).map_or(0, |it| it.end());
        let (name, value) = (found[1].to_ascii_lowercase(), &line[start..]);
        // dbt takes `pass` for `password`, and counts its results as `PASS=8`.
        let is_count = value.split([' ', ',', '}', '\r']).next().is_some_and(|it| it.parse::<u32>().is_ok());
        let is_secret = match name.rsplit(['_', '.', '-']).next() {
            Some("pass") => !is_count,
            Some("auth" | "dsn" | "publickeytoken") => false,
            Some("pwd") => !value.starts_with('/'),
            _ => secrets::is_secret_name(&name) && !name.ends_with("path") && !name.ends_with("file"),
        };
        is_secret && within.contains(&start) && !NO_SECRET.is_match(value)
    };
    secrets::holds_issued(line)
        || line.contains("env_var(") && DEFAULT.captures_iter(line).any(|it| secrets::is_secret_name(&it[1]))
        || line.contains("PRIVATE KEY-----")
        || has_address(line) && IN_ADDRESS.is_match(line)
        || names_one(line) && SETTING.captures_iter(line).any(is_set)
}

fn has_address(text: &str) -> bool {
    ["//", "jdbc:", "Bearer "].iter().any(|mark| text.contains(mark))
}

fn names_one(text: &str) -> bool {
    let words = ["pass", "pwd", "secret", "token", "key", "auth", "cred", "sas"];
    let lower = [':', '=', '>'].iter().any(|mark| text.contains(*mark)).then(|| text.to_ascii_lowercase());
    lower.is_some_and(|lower| words.iter().any(|word| lower.contains(word)))
}

/// False only if none of its lines holds one. It spares most of a large table the look at each line.
fn may_hold_secret(text: &str) -> bool {
    secrets::may_be_issued(text) || text.contains("env_var(") || has_address(text) || names_one(text)
}
