//! What `emit` reports.

use std::collections::BTreeMap;

use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;
use tickmark_emitter::{Receipt, SealedRun, Why, unregistered_warning};
use tickmark_evidence::{
    ControlId, Time,
    record::{CheckResult, WARN},
    words::{count, number, tally},
};

use crate::{Status, cli::Global, terminal};

/// More runs than fit a screen are counted by control.
const RUNS_LISTED: usize = 25;

/// One control's runs, new or not.
struct Total {
    /// Those that passed, failed, and gave no verdict.
    runs: [u64; 3],
    first: Time,
    last: Time,
    is_registered: bool,
}

#[derive(Serialize)]
struct Refusal {
    file: String,
    message: String,
}

#[derive(Default, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    receipt: Receipt,
    dry_run: bool,
    /// Files whose runs were all taken.
    files: u64,
    new_runs: u64,
    known_runs: u64,
    new_records: u64,
    errors: Vec<Refusal>,
    passed_over: Vec<String>,
    /// Submissions that wait on disk for the server.
    pub spooled: u64,
    #[serde(skip)]
    keeps_all: bool,
    #[serde(skip)]
    totals: BTreeMap<ControlId, Total>,
    #[serde(skip)]
    bar: Option<ProgressBar>,
}

impl Summary {
    pub fn new(json: bool, dry_run: bool, inputs: usize) -> Self {
        let bar = (inputs > 1).then(|| terminal::progress(Some(inputs as u64), "files"));
        Self { dry_run, keeps_all: json, bar, ..Self::default() }
    }

    /// Moves the bar on by a file that was read; its runs may still wait for their batch.
    pub fn step(&self) {
        self.bar.iter().for_each(|bar| bar.inc(1));
    }

    /// Counts a file that was taken whole.
    pub fn add(&mut self, receipt: Receipt) {
        self.files += 1;
        self.keep(receipt);
    }

    pub fn keep(&mut self, receipt: Receipt) {
        for run in &receipt.runs {
            let empty = Total { runs: [0; 3], first: run.time, last: run.time, is_registered: run.registered };
            let total = self.totals.entry(run.control_id.clone()).or_insert(empty);
            (total.first, total.last) = (total.first.min(run.time), total.last.max(run.time));
            total.runs[match run.result {
                CheckResult::Pass => 0,
                CheckResult::Fail => 1,
                CheckResult::Exception => 2,
            }] += 1;
        }
        for run in receipt.runs.iter().filter(|_| !self.dry_run) {
            *if run.new { &mut self.new_runs } else { &mut self.known_runs } += 1;
            self.new_records += if run.new { run.counts.total() } else { 0 };
        }
        self.receipt.extend(receipt);
        if !self.keeps_all {
            self.receipt.runs.truncate(RUNS_LISTED + 1);
        }
    }

    pub fn warn(&mut self, warning: String) {
        self.receipt.warnings.insert(warning);
    }

    pub fn pass_over(&mut self, file: impl ToString) {
        self.passed_over.push(file.to_string());
    }

    pub fn refuse(&mut self, file: impl ToString, error: &anyhow::Error) {
        let tell = || complain!("error: {error:#}");
        self.bar.as_ref().map_or_else(tell, |bar| bar.suspend(tell));
        self.errors.push(Refusal { file: file.to_string(), message: format!("{error:#}") });
    }

    /// The controls that have had a run so far.
    pub fn sealed_controls(&self) -> impl Iterator<Item = ControlId> {
        self.totals.keys().filter(|_| !self.dry_run).cloned()
    }

    pub fn has_sealed(&self) -> bool {
        self.new_runs > 0
    }

    pub fn finish(mut self, global: &Global, expects_results: bool) -> Result<Status> {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        if expects_results && self.files + self.spooled == 0 && self.errors.is_empty() {
            let error =
                anyhow::anyhow!("there are no results in that folder; emit one of its files by name to see why not");
            self.refuse("", &error);
        }
        global.report(&self, || self.print())?;
        self.print_warnings();
        Ok(if self.errors.is_empty() { Status::Done } else { Status::Refused })
    }

    /// Last, where a long table cannot push them off the screen.
    fn print_warnings(&self) {
        let mut warnings = self.receipt.warnings.clone();
        let unregistered = self.totals.iter().filter(|(id, total)| !total.is_registered && !id.is_unassigned());
        let unregistered: Vec<_> = unregistered.map(|(id, _)| id).collect();
        if let [first, _, ..] = unregistered[..] {
            unregistered.iter().for_each(|id| _ = warnings.remove(&unregistered_warning(id)));
            warnings.insert(format!(
                "{first} and {} are unregistered, so they have no schedule; see `tickmark controls import`",
                count(unregistered.len() as u64 - 1, "other control")
            ));
        }
        warnings.iter().for_each(|warning| complain!("warning: {warning}"));
    }

    fn print(&self) {
        let Receipt { runs, checks, .. } = &self.receipt;
        if !checks.is_empty() {
            let rows = checks.iter().map(|it| {
                let is_warning = it.result == CheckResult::Fail && it.severity.as_deref() == Some(WARN);
                let place = [&it.dataset, &it.column].into_iter().flatten().cloned().collect::<Vec<_>>().join(" · ");
                [
                    it.control_id.to_string(),
                    it.cde_id.to_string(),
                    reason(it.why).into(),
                    if is_warning { WARN.into() } else { it.result.to_string() },
                    it.name.clone(),
                    place,
                ]
            });
            terminal::table(["CONTROL", "CDE", "BY", "RESULT", "CHECK", "ON"], rows);
        } else if (1..=RUNS_LISTED).contains(&runs.len()) {
            terminal::table(["CONTROL", "TIME", "RESULT", "CHECKS", "SEALED"], runs.iter().map(run_row));
        } else if !runs.is_empty() {
            let rows = self.totals.iter().map(|(id, Total { runs, first, last, .. })| {
                let [pass, fail, exception] = runs.map(number);
                [id.to_string(), number(runs.iter().sum()), pass, fail, exception, first.to_string(), last.to_string()]
            });
            terminal::table(["CONTROL", "RUNS", "PASS", "FAIL", "EXCEPTION", "FIRST", "LAST"], rows);
        }
        let checks = count(checks.len() as u64, "check");
        let mut parts = vec![match self.dry_run {
            true => format!("Dry run: {checks} in {}; nothing was sealed", count(self.files, "file")),
            false if self.new_runs == 0 && self.known_runs == 0 && self.spooled > 0 => "Not sealed yet".into(),
            false if self.new_runs == 0 => "Sealed nothing new".into(),
            false => format!("Sealed {} with {}", count(self.new_runs, "run"), count(self.new_records, "record")),
        }];
        let others = [
            (self.known_runs, "run", "sealed before"),
            (self.spooled, "submission", "spooled"),
            (self.passed_over.len() as u64, "other file", "passed over (--json names them)"),
            (self.errors.iter().filter(|it| !it.file.is_empty()).count() as u64, "file", "refused"),
        ];
        parts.extend(
            others.iter().filter(|(n, ..)| *n > 0).map(|(n, noun, state)| format!("{} {state}", count(*n, noun))),
        );
        say!("{}.", parts.join("; "));
    }
}

fn reason(why: Why) -> &'static str {
    match why {
        Why::Flag => "--control",
        Why::Metadata => "its metadata",
        Why::MatchRule => "a match rule",
        Why::Source => "its source",
        Why::NothingMatched => "no match",
    }
}

fn run_row(run: &SealedRun) -> [String; 5] {
    let state = if run.new { "now" } else { "before" };
    let state = format!("{state}{}", if run.authorization.is_some() { "; its change is now authorized" } else { "" });
    [run.control_id.to_string(), run.time.to_string(), run.result.to_string(), tally(run.counts), state]
}
