//! Files that no reader takes: whether one holds results after all, and whether one that is attached holds a secret.

use std::{
    io::{Cursor, Read},
    sync::LazyLock,
};

use regex_lite::Regex;

use crate::{
    ReadError, decode,
    limits::{MAX_FILE_BYTES, MIB},
    secrets::{self, pattern},
};

/// How much of a file is searched for results.
pub const SEARCHED_BYTES: usize = MIB;

/// Each is a set of members that only one engine's results have.
const MARKS: [&[&str]; 9] = [
    &["tickmark", "checks"],
    &["expectation_config", "success"],
    &["evaluated_expectations"],
    &["scanStartTimestamp"],
    &["definitionName", "hasErrors"],
    &["dbt_schema_version", "results", "unique_id", "status"],
    &["eventType", "eventTime", "runId"],
    &["check_runs", "results_pending"],
    &["check_runs", "check_id"],
];

/// Programs and their manuals spell results out too.
const SOURCES: &str = "htm html ipynb j2 java jinja js md py pyc r rs rst scala sh sql ts";

/// Files that hold credentials without naming them.
const KEY_STORES: &str = "jks kdbx keystore keytab netrc p12 p8 pfx pgpass ppk";

/// Of archives within archives.
const MAX_DEPTH: usize = 3;

fn has_ending(name: &str, endings: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let ending = name.trim_end_matches(".gz").rsplit_once('.').map(|(_, ending)| ending);
    endings.split(' ').any(|it| Some(it) == ending)
}

/// Whether results stand in it, whatever is around them.
pub(crate) fn holds_results(bytes: &[u8]) -> bool {
    let text = decode::first(bytes, SEARCHED_BYTES);
    // As JSON, as a printed dict, or as a string within JSON.
    let has = |name: &&str| ["\":", "\" :", "':", "\\\":"].iter().any(|end| text.contains(&format!("{name}{end}")));
    MARKS.iter().any(|names| names.iter().all(has))
}

pub fn is_called_json(name: &str) -> bool {
    name.to_ascii_lowercase().contains(".json")
}

/// Whether a file that was found among others, and could not be read, is some other tool's. `start` is all of it, or
/// its first [`SEARCHED_BYTES`].
pub fn is_other_file(name: &str, start: &[u8], error: &ReadError) -> bool {
    match error {
        _ if has_ending(name, SOURCES) => true,
        // A traceback, say, that stands where the results should.
        ReadError::NotResults(_) => {
            !has_ending(name, "json") || decode::start(start).trim_start().starts_with(['{', '['])
        }
        _ => !is_called_json(name) && !holds_results(start),
    }
}

/// Whether a file holds an engine's output, readable or not.
pub fn is_output(name: &str, bytes: &[u8]) -> bool {
    crate::is_manifest(bytes) || crate::read(bytes, None).is_ok() || !has_ending(name, SOURCES) && holds_results(bytes)
}

/// Where a file seems to hold a credential, in words that do not repeat it.
pub fn secret_in(name: &str, bytes: &[u8]) -> Option<String> {
    search(name, bytes, MAX_DEPTH, &mut { MAX_FILE_BYTES })
}

/// `budget` is how much more may be unpacked.
fn search(name: &str, bytes: &[u8], depth: usize, budget: &mut usize) -> Option<String> {
    if has_ending(name, KEY_STORES) {
        return Some("is a store of credentials".into());
    }
    let mut within = |name: &str, from: &mut dyn Read| {
        let mut inner = Vec::new();
        // What can be read of a damaged archive is searched.
        let _ = from.take(*budget as u64 + 1).read_to_end(&mut inner);
        let Some((left, depth)) = budget.checked_sub(inner.len()).zip(depth.checked_sub(1)) else {
            return Some("unpacks to too much to be searched for credentials".into());
        };
        *budget = left;
        search(name, &inner, depth, budget)
    };
    if bytes.starts_with(&decode::GZIP_MAGIC) {
        return within(name, &mut flate2::read::MultiGzDecoder::new(bytes));
    }
    if bytes.starts_with(b"PK\x03\x04")
        && let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(bytes))
    {
        return (0..archive.len()).find_map(|at| {
            let mut file = archive.by_index(at).ok()?;
            let name = String::from_utf8_lossy(file.name_raw()).into_owned();
            within(&name, &mut file).map(|found| format!("holds {name:?}, which {found}"))
        });
    }
    let text = decode::lossy(bytes);
    let (number, _) = (1_usize..).zip(text.split('\n')).find(|(_, line)| holds_secret(line))?;
    Some(format!("seems to hold a credential in line {number}"))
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

fn holds_secret(line: &str) -> bool {
    let is_set = |found: regex_lite::Captures| {
        let (name, value) = (found[1].to_ascii_lowercase(), found.get(0).map_or("", |it| &line[it.end()..]));
        // dbt takes `pass` for `password`, and counts its results as `PASS=8`.
        let is_count = value.split([' ', ',', '}', '\r']).next().is_some_and(|it| it.parse::<u32>().is_ok());
        let is_secret = match name.rsplit(['_', '.', '-']).next() {
            Some("pass") => !is_count,
            Some("auth" | "dsn" | "publickeytoken") => false,
            Some("pwd") => !value.starts_with('/'),
            _ => secrets::is_secret_name(&name) && !name.ends_with("path") && !name.ends_with("file"),
        };
        is_secret && !NO_SECRET.is_match(value)
    };
    let names_one = || {
        let (lower, words) =
            (line.to_ascii_lowercase(), ["pass", "pwd", "secret", "token", "key", "auth", "cred", "sas"]);
        words.iter().any(|word| lower.contains(word))
    };
    secrets::holds_issued(line)
        || line.contains("env_var(") && DEFAULT.captures_iter(line).any(|it| secrets::is_secret_name(&it[1]))
        || line.contains("PRIVATE KEY-----")
        || ["//", "jdbc:", "Bearer "].iter().any(|mark| line.contains(mark)) && IN_ADDRESS.is_match(line)
        || line.contains([':', '=', '>']) && names_one() && SETTING.captures_iter(line).any(is_set)
}
