//! Direct access: what the storage's and the index's own logs say of requests that bypassed the portal.

use std::fmt;

use itertools::Itertools;
use jiff::{civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{
    ControlId, Digest, Time,
    entry::Body,
    run::ObjectRef,
    time::{DAY, Window},
};

/// Where two kinds hold one request, the earlier here tells it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogKind {
    Cloudtrail,
    S3AccessLog,
    SnowflakeQueryHistory,
}

impl LogKind {
    pub const ALL: [Self; 3] = [Self::Cloudtrail, Self::S3AccessLog, Self::SnowflakeQueryHistory];
}

impl fmt::Display for LogKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cloudtrail => "CloudTrail",
            Self::S3AccessLog => "S3 server access log",
            Self::SnowflakeQueryHistory => "Snowflake query history",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Own {
    Portal,
    Emitter,
}

/// One request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The same in every log that holds the request.
    pub id: String,
    pub at: Time,
    pub who: String,
    /// An IP address, or a service's name.
    pub address: Option<String>,
    /// As the log names it: `GetObject`, `REST.GET.OBJECT`, `SELECT`.
    pub action: String,
    /// The bucket, or the index's table or view.
    pub target: String,
    pub write: bool,
    pub refused: bool,
    pub control_id: Option<ControlId>,
    /// Set if the operator named `who` as Tickmark's own. All other events are direct access.
    pub own: Option<Own>,
}

/// What each event of a part touched, in their order: a key, a listing's prefix, or a query's id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Items {
    /// Keys are predictable, so without it the object's digest would confirm a guess.
    pub salt: Digest,
    pub items: Vec<Option<String>>,
}

/// Some of an import's events, in the order of their times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub span: Window,
    pub count: u64,
    /// A list of [`Event`].
    pub events: ObjectRef,
    /// [`Items`], kept apart because they can reveal an auditor's selection.
    pub items: ObjectRef,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImportedFile {
    pub name: String,
    pub sha256: Digest,
    /// All that it holds, whatever they concern.
    pub records: u64,
}

/// The operator's word that the files are all that was logged in a range.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub span: Window,
    pub by: String,
}

/// What an import looked for, and whom it took for Tickmark itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watched {
    pub targets: Vec<String>,
    pub portal: Vec<String>,
    pub emitter: Vec<String>,
}

/// An entry of the `direct` log: files of one kind, imported together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub kind: LogKind,
    #[serde(flatten)]
    pub watched: Watched,
    /// A list of [`ImportedFile`].
    pub files: ObjectRef,
    /// The times for which the files themselves speak.
    pub covers: Vec<Window>,
    pub stated: Option<Statement>,
    /// What the files do not prove, in sentences.
    pub caveats: Vec<String>,
    /// The events that no earlier import of this kind holds.
    pub parts: Vec<Part>,
    /// From the first to the last time in the files or the statement.
    pub span: Window,
}

impl Body for Import {
    const KIND: &'static str = "access_import";

    fn interval(&self) -> Option<(Time, Time)> {
        Some((self.span.start, self.span.end.plus(-1)))
    }
}

impl Import {
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        [&self.files].into_iter().chain(self.parts.iter().flat_map(|part| [&part.events, &part.items]))
    }
}

/// The same times, in order, with none that touch.
pub fn joined(spans: impl IntoIterator<Item = Window>) -> Vec<Window> {
    let join = |last: Window, next: Window| {
        if next.start <= last.end { Ok(Window { end: last.end.max(next.end), ..last }) } else { Err((last, next)) }
    };
    spans.into_iter().filter(|span| span.start < span.end).sorted_by_key(|span| span.start).coalesce(join).collect()
}

/// Every UTC day of a period, in exactly one list. A pair is a first and a last day.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Coverage {
    /// The files speak for each of its hours.
    pub covered: Vec<(Date, Date)>,
    /// Covered only on the operator's word.
    pub stated: Vec<(Date, Date)>,
    /// Some hours are missing.
    pub partly_covered: Vec<(Date, Date)>,
    pub not_covered: Vec<(Date, Date)>,
}

impl Coverage {
    pub fn new(period: Window, shown: &[Window], stated: &[Window]) -> Self {
        let (shown, all) = (joined(shown.iter().copied()), joined(shown.iter().chain(stated).copied()));
        let mut coverage = Self::default();
        for number in period.start.second() / DAY..(period.end.second() + DAY - 1) / DAY {
            let start = Time::from_second(number * DAY);
            let day = Window { start, end: start.plus(DAY) }.shared_with(period);
            let list = if shown.iter().any(|span| span.covers(day)) {
                &mut coverage.covered
            } else if all.iter().any(|span| span.covers(day)) {
                &mut coverage.stated
            } else if all.iter().any(|span| span.overlaps(day)) {
                &mut coverage.partly_covered
            } else {
                &mut coverage.not_covered
            };
            let date = start.date_in(&TimeZone::UTC);
            match list.last_mut() {
                Some((_, last)) if last.tomorrow().is_ok_and(|next| next == date) => *last = date,
                _ => list.push((date, date)),
            }
        }
        coverage
    }
}
