//! The logs that AWS and Snowflake keep of access: CloudTrail, S3 server access logs and QUERY_HISTORY.

mod cloudtrail;
mod s3;
mod snowflake;
mod sql;
mod watch;

use std::{
    collections::BTreeSet,
    io::{self, Read},
    path::Path,
};

use tickmark_evidence::{
    Digest, Invalid, Time,
    direct::{Event, ImportedFile, LogKind},
    layout,
    text::Charset,
    time::{DAY, HOUR, Window},
};
pub use watch::Watch;

use crate::{
    rows::{Source, unreadable},
    text,
};

/// AWS delivers files of some megabytes, and they are read whole.
const MAX_AWS_BYTES: u64 = 256 << 20;
/// Of one record or line of those. CloudTrail cuts an event at 1 MB.
const MAX_RECORD_BYTES: usize = 2 << 20;
/// An export is streamed, so this bounds only the time.
const MAX_EXPORT_BYTES: u64 = 4 << 30;
/// Of an export's queries, those that name the index are held, at most a kilobyte each.
const MAX_EXPORT_EVENTS: usize = 1_000_000;

/// What one file says.
#[derive(Debug)]
pub struct AccessLog {
    pub kind: LogKind,
    pub file: ImportedFile,
    /// Those that concern what is watched, each with its item.
    pub events: Vec<(Event, Option<String>)>,
    /// Every bucket that it names.
    pub buckets: BTreeSet<String>,
    /// Whether it is the sort of log that would show access to what is watched.
    pub is_witness: bool,
    /// Whether it holds a read of any bucket's objects.
    pub has_data_read: bool,
    /// Queries whose text is cut or hidden, and so may name the index unseen.
    pub unreadable_queries: u64,
    /// The start of each hour in which it has a record.
    hours: BTreeSet<Time>,
}

/// One request to S3, as either of its logs tells it.
struct Request<'a> {
    id: &'a str,
    at: Time,
    who: &'a str,
    address: Option<&'a str>,
    action: &'a str,
    bucket: &'a str,
    key: Option<&'a str>,
    prefix: Option<&'a str>,
    write: bool,
    /// Tells the two sides of a copy apart. It is part of ids that are sealed, so it stays though `write` is refined.
    is_source: bool,
    refused: bool,
}

impl AccessLog {
    /// The hours from its first record to its last, less any silence of more than a day.
    pub fn spans(&self) -> Vec<Window> {
        let mut spans = Vec::<Window>::new();
        for start in self.hours.iter().copied() {
            match spans.last_mut() {
                Some(last) if start < last.end.plus(DAY) => last.end = start.plus(HOUR),
                _ => spans.push(Window { start, end: start.plus(HOUR) }),
            }
        }
        spans
    }

    fn count(&mut self, at: Time) {
        self.file.records += 1;
        self.hours.insert(at.plus(-(at.second() % HOUR)));
    }

    fn take(&mut self, watch: &Watch, request: Request) {
        let Request { id, at, who, address, action, bucket, key, prefix, write, is_source, refused } = request;
        if !self.buckets.contains(bucket) {
            self.buckets.insert(bucket.into());
        }
        if watch.buckets.iter().any(|it| it == bucket) {
            let item = key.or(prefix).filter(|it| !it.is_empty());
            let event = Event {
                // A copy or a batch deletion is one request to several objects.
                id: event_id(&[id, bucket, key.unwrap_or_default(), if is_source { "read" } else { "write" }]),
                at,
                who: who.into(),
                address: address.map(Into::into),
                action: action.into(),
                target: bucket.into(),
                write,
                refused,
                control_id: item.and_then(layout::control_of),
                own: watch.own(who),
            };
            self.events.push((event, item.map(Into::into)));
        }
    }
}

/// 128 bits, so that no two of any number of events share one.
fn event_id(parts: &[&str]) -> String {
    hex::encode(&Digest::of(parts.join("\n")).0[..16])
}

fn check_size(record: &str) -> Result<(), String> {
    let too_large = || format!("it is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20);
    (record.len() <= MAX_RECORD_BYTES).then_some(()).ok_or_else(too_large)
}

fn url_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Reads a file whole or not at all. `None` for a CloudTrail digest file, which holds no event.
pub fn read(path: &Path, watch: &Watch) -> Result<Option<AccessLog>, Invalid> {
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(Invalid("it is not a regular file; save the log as one".into()));
    }
    let mut source = Source::open(path)?;
    let start = source.start()?;
    let kind = detect(&Charset::unicode(&start).decode(&start).0)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut log = AccessLog {
        kind,
        file: ImportedFile { name, sha256: source.digest()?, records: 0 },
        events: Vec::new(),
        buckets: BTreeSet::new(),
        is_witness: false,
        has_data_read: false,
        unreadable_queries: 0,
        hours: BTreeSet::new(),
    };
    if kind == LogKind::SnowflakeQueryHistory {
        unpack(&source, MAX_EXPORT_BYTES, &mut io::sink())?;
        return snowflake::read(path, watch, &mut log).map(|()| Some(log));
    }
    // Measured first, so that refusing a bomb takes no memory.
    let mut bytes = Vec::with_capacity(unpack(&source, MAX_AWS_BYTES, &mut io::sink())? as usize);
    unpack(&source, MAX_AWS_BYTES, &mut bytes)?;
    let text = text::decode(&bytes)?.text;
    match kind {
        LogKind::Cloudtrail => Ok(cloudtrail::read(&text, watch, &mut log)?.then_some(log)),
        _ => s3::read(&text, watch, &mut log).map(|()| Some(log)),
    }
}

fn unpack(source: &Source, limit: u64, to: &mut dyn io::Write) -> Result<u64, Invalid> {
    match io::copy(&mut source.reader()?.take(limit + 1), to).map_err(unreadable)? {
        size if size > limit => Err(Invalid(format!("it holds more than {} MiB; split it", limit >> 20))),
        size => Ok(size),
    }
}

fn detect(start: &str) -> Result<LogKind, Invalid> {
    let start = start.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_ascii_lowercase();
    let first = |marks: &[&str]| marks.iter().filter_map(|mark| start.find(mark)).min().unwrap_or(usize::MAX);
    let of_cloudtrail = first(&["\"records\"", "\"eventversion\"", "\"eventtime\"", "\"digeststarttime\""]);
    let of_snowflake = first(&["query_id", "query_text", "query id"]);
    let refuse = |why: &str| Err(Invalid(why.into()));
    if start.is_empty() {
        refuse("it is empty; copy or export it again")
    } else if start.starts_with('{') && of_cloudtrail < of_snowflake {
        Ok(LogKind::Cloudtrail)
    } else if start.lines().take(2).any(s3::is_line) {
        Ok(LogKind::S3AccessLog)
    } else if start.contains("\"cloudtrailevent\"") || start.starts_with("user name,aws access key") {
        refuse("this is CloudTrail's event history, which holds no reads of objects; give the files of a trail")
    } else if of_snowflake < usize::MAX {
        Ok(LogKind::SnowflakeQueryHistory)
    } else if start.starts_with("pk\u{3}\u{4}") {
        refuse("this is a workbook or a ZIP; unpack it, or save the sheet as CSV")
    } else {
        refuse(
            "line 1: this is not a CloudTrail file, an S3 server access log, or a Snowflake export with QUERY_ID and \
             QUERY_TEXT; give the files as they were delivered",
        )
    }
}
