//! What `access import` says of the files of one kind.

use jiff::civil::Date;
use serde::Serialize;
use tickmark_emitter::{AccessImport, Added};
use tickmark_evidence::{
    direct::{Coverage, LogKind},
    time::{DAY, Window},
    words::count,
};

#[derive(Serialize)]
pub struct Summary {
    kind: LogKind,
    /// Whether an entry was sealed, or would be.
    new: bool,
    files: u64,
    records: u64,
    /// The rest count only events that the archive lacked.
    events: u64,
    direct: u64,
    writes: u64,
    refused: u64,
    /// Seen before, in these files or an earlier import.
    repeats: u64,
    coverage: Coverage,
    caveats: Vec<String>,
}

impl Summary {
    pub fn new(import: &AccessImport, added: &Added) -> Self {
        let direct: Vec<_> = added.events.iter().map(|(it, _)| it).filter(|it| it.own.is_none()).collect();
        let Window { start, end } = import.span;
        let days =
            Window { start: start.plus(-(start.second() % DAY)), end: end.plus((-end.second()).rem_euclid(DAY)) };
        Self {
            kind: import.kind,
            new: added.is_new,
            files: import.files.len() as u64,
            records: import.files.iter().map(|it| it.records).sum(),
            events: added.events.len() as u64,
            direct: direct.len() as u64,
            writes: direct.iter().filter(|it| it.write).count() as u64,
            refused: direct.iter().filter(|it| it.refused).count() as u64,
            repeats: (import.events.len() - added.events.len()) as u64,
            coverage: Coverage::new(days, &import.covers, &Vec::from_iter(import.stated.as_ref().map(|it| it.span))),
            caveats: import.caveats.clone(),
        }
    }

    pub fn print(&self, dry_run: bool) {
        say!("{}: {} with {}", self.kind, count(self.files, "file"), count(self.records, "record"));
        if self.new {
            say!(
                "  {} {}: {} by Tickmark itself, and {} ({}, {})",
                if dry_run { "Would seal" } else { "Sealed" },
                count(self.events, "event"),
                count(self.events - self.direct, "request"),
                count(self.direct, "direct request"),
                count(self.writes, "write"),
                count(self.refused, "refusal")
            );
        } else {
            say!("  Nothing new to seal");
        }
        if self.repeats > 0 {
            say!("  Left out {}", count(self.repeats, "repeat"));
        }
        let Coverage { covered, stated, partly_covered, not_covered } = &self.coverage;
        let range =
            |(first, last): &(Date, Date)| if first == last { first.to_string() } else { format!("{first}..{last}") };
        for (label, days) in [
            ("Covered", covered),
            ("Covered on your statement", stated),
            ("Partly covered", partly_covered),
            ("Not covered", not_covered),
        ] {
            if !days.is_empty() {
                say!("  {label} (UTC): {}", days.iter().map(range).collect::<Vec<_>>().join(", "));
            }
        }
        self.caveats.iter().for_each(|it| say!("  Note: {it}"));
    }
}
