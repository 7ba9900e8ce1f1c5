//! What a run's or a record's page states. Every word follows from sealed bytes alone.
//!
//! `public/portal/` compares each with the bytes that it has verified, and fails the page if one differs.

use serde_json::{Map, Value};
use tickmark_audit::evidence::OpenRun;
use tickmark_evidence::{
    canonical,
    entry::Sealed,
    record::{Count, InputState, Record},
    run::{Attachment, ListedRecord, Manifest, Run},
};

use super::reperform;
use crate::{Address, components::Status, number, tally, text::utc};

/// Stands where the engine and the sender gave nothing.
pub(super) const ABSENT: &str = "Not captured";
const NO_RECIPE: &str = "Not captured, so no hash can be repeated from this record alone";
/// The section that takes the page's whole width, for its commands.
pub(super) const REPERFORM: &str = "Reperform";
pub(super) const RECORDS: &str = "Records";

#[derive(Default)]
pub struct Facts {
    /// `Run` or `Record`.
    pub kind: String,
    pub title: String,
    pub line: String,
    /// The result, and a sentence on it for the top of the page.
    pub(super) outcome: Option<(Status, String)>,
    pub(super) sections: Vec<(&'static str, Body)>,
    /// Where the page shows only some of a run's records.
    pub(super) paging: Option<Paging>,
}

pub(super) struct Paging {
    pub words: String,
    pub address: Address,
    pub next: Option<String>,
}

pub(super) enum Body {
    Pairs(Vec<(String, Cell)>),
    Table(&'static [&'static str], Vec<Vec<Cell>>),
}

pub(super) enum Cell {
    Text(String),
    Code(String),
    Link(String, String),
    Status(Status),
    /// Quiet words in place of a value.
    Absent(&'static str),
}

fn text(value: impl ToString) -> Cell {
    Cell::Text(value.to_string())
}

fn code(value: impl ToString) -> Cell {
    Cell::Code(value.to_string())
}

fn given(cell: Option<Cell>) -> Cell {
    cell.unwrap_or(Cell::Absent(ABSENT))
}

fn figure(count: Option<Count>) -> Option<Cell> {
    count.map(|Count(n)| text(number(n)))
}

/// A row whose cell is `None` is left out.
fn pairs<const N: usize>(rows: [(&str, Option<Cell>); N]) -> Body {
    Body::Pairs(rows.into_iter().filter_map(|(label, cell)| Some((label.into(), cell?))).collect())
}

/// Each member as canonical JSON, so that the text "1" and the number 1 look different, in UTF-16 order.
fn members(map: Option<&Map<String, Value>>) -> Body {
    let mut rows: Vec<_> =
        map.into_iter().flatten().map(|(name, value)| (name.clone(), code(canonical::as_stored(value)))).collect();
    rows.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
    Body::Pairs(rows)
}

fn engine(run: &Run) -> Cell {
    text(run.engine_version.as_ref().map_or(run.engine.clone(), |version| format!("{} {version}", run.engine)))
}

fn sealed_word(run: &Run) -> &'static str {
    if run.adopted { "Adopted and sealed" } else { "Sealed" }
}

fn environment(run: &Run) -> Cell {
    let caveat = if run.is_production() { "" } else { " (fills no occurrence)" };
    given(run.environment.as_ref().map(|name| text(format!("{name}{caveat}"))))
}

fn download(sealed: &Sealed<Run>, position: usize, file: &Attachment) -> Cell {
    let href = format!("/api/v1/controls/{}/runs/{}/attachments/{position}", sealed.body.control_id, sealed.index);
    Cell::Link(href, file.name.clone())
}

pub fn of_run(OpenRun { run: sealed, manifest, records, skipped, next_cursor, .. }: &OpenRun) -> Facts {
    let run = &sealed.body;
    let row = |(position, record): &(usize, Option<Record>)| {
        let listed = &manifest.records[*position];
        let status = Status::of_check(listed.result, listed.warning);
        let name = record.as_ref().map_or(&listed.evidence_id, |it| &it.rule.name);
        let or_dash = |cell: Option<Cell>| cell.unwrap_or(Cell::Absent("–"));
        vec![
            Cell::Status(status),
            Cell::Link(format!("/records/{}", listed.evidence_id), name.clone()),
            or_dash(record.as_ref().and_then(|it| it.input_state.dataset_fqn.as_ref()).map(text)),
            or_dash(record.as_ref().and_then(|it| it.rule.column.as_ref()).map(text)),
            or_dash(record.as_ref().and_then(|it| figure(it.numerator))),
            or_dash(record.as_ref().and_then(|it| figure(it.denominator))),
        ]
    };
    let [first, last, all] = [skipped + 1, skipped + records.len(), manifest.records.len()].map(|n| number(n as u64));
    let address = Address::of(format!("/controls/{}/runs/{}", run.control_id, sealed.index));
    let paging = (records.len() < manifest.records.len()).then(|| Paging {
        words: format!("{first} to {last} of {all}. What did not pass comes first."),
        address: if *skipped > 0 { address.with("cursor", skipped) } else { address },
        next: next_cursor.clone(),
    });
    let attachments = manifest.attachments.iter().enumerate().map(|(position, file)| {
        let origin = if file.role == "engine_output" { "The engine's output" } else { "Attached by the sender" };
        vec![download(sealed, position, file), text(origin), text(number(file.size)), code(file.object.sha256)]
    });
    let listed = |items: &[String], between| (!items.is_empty()).then(|| text(items.join(between)));
    let result = pairs([
        ("Result", Some(Cell::Status(Status::of_run(run.counts)))),
        ("Checks", Some(text(tally(run.counts)))),
        ("Started", Some(text(utc(run.time)))),
        ("Scheduled for", run.scheduled_for.map(utc).map(text)),
        ("Engine", Some(engine(run))),
        ("Source version", run.source_version.as_ref().map(text)),
        ("Environment", Some(environment(run))),
        ("Run id", Some(code(&run.run_id))),
        ("Notes", listed(&manifest.notes, "\n")),
    ]);
    let seal = pairs([
        (sealed_word(run), Some(text(utc(sealed.sealed_at)))),
        ("Log entry", Some(text(sealed.index))),
        ("Sent by", manifest.sent_by.as_ref().map(text)),
        ("Kept until", Some(text(utc(run.retention_expires)))),
        ("SHA-256 of the engine's file", manifest.original_sha256.map(code)),
        ("Removed before sealing", listed(&manifest.removed, ", ")),
    ]);
    let header = &["Result", "Check", "Dataset", "Column", "#Numerator", "#Denominator"];
    let sections = vec![
        ("Did the data pass?", result),
        ("Seal", seal),
        (RECORDS, Body::Table(header, records.iter().map(row).collect())),
        ("Attachments", Body::Table(&["File", "Origin", "#Bytes", "SHA-256"], attachments.collect())),
    ];
    Facts {
        kind: "Run".into(),
        title: run.source.clone(),
        line: format!("{} · {}", run.control_id, utc(run.time)),
        outcome: Some((Status::of_run(run.counts), format!("Checks: {}.", tally(run.counts)))),
        sections,
        paging,
    }
}

/// `None` where the record says nothing by which its input could be had again.
fn reperformance(sealed: &Sealed<Run>, manifest: &Manifest, input: &InputState) -> Option<(&'static str, Body)> {
    input.input_hash.as_ref().or(input.snapshot_pointer.as_ref())?;
    let recipe = input.input_recipe.as_ref();
    let is_hashed = |file: &Attachment| input.file_hash == Some(format!("sha256:{}", file.object.sha256));
    let attached = manifest.attachments.iter().enumerate().find(|(_, file)| is_hashed(file));
    let command = |file| recipe.filter(|it| it.name == reperform::RECIPE).map(|it| reperform::hash_command(it, file));
    let sql = reperform::snowflake_commands(input);
    let body = pairs([
        ("Recipe", Some(recipe.map_or(Cell::Absent(NO_RECIPE), |it| code(&it.name)))),
        ("Key", recipe.map(|it| text(it.key.join(", ")))),
        ("Columns", recipe.map(|it| text(it.columns.join(", ")))),
        ("Hash of the file's bytes", input.file_hash.as_ref().map(code)),
        ("The file that was hashed", attached.map(|(position, file)| download(sealed, position, file))),
        ("Command for that file", attached.and_then(|(_, file)| command(Some(&file.name))).map(code)),
        ("Export, if it is in Snowflake", sql.as_ref().map(code)),
        ("Caution", sql.as_ref().map(|_| text(reperform::TIME_TRAVEL))),
        ("Command for an export", command(None).map(code)),
        ("It must print", command(None).and(input.input_hash.as_ref()).map(code)),
    ]);
    Some((REPERFORM, body))
}

fn outcome_of(record: &Record) -> (Status, String) {
    let words = if record.is_warning() { "This check only warns." } else { "The figures are below." };
    (Status::of_check(record.result, record.is_warning()), words.into())
}

/// What a record says of its check, wherever it is kept.
fn check_sections(record: &Record) -> Vec<(&'static str, Body)> {
    let Record { rule, input_state: input, exception, .. } = record;
    let result = pairs([
        ("Result", Some(Cell::Status(Status::of_check(record.result, record.is_warning())))),
        ("Caution", record.zero_rows.then(|| text("The check looked at no rows."))),
        ("Why there is no result", exception.as_ref().map(|it| code(&it.code))),
        ("Message", exception.as_ref().and_then(|it| it.message.as_ref()).map(text)),
        ("Numerator", figure(record.numerator)),
        ("Denominator", figure(record.denominator)),
    ]);
    let check = pairs([
        ("Rule", Some(code(&rule.rule_id))),
        ("Version", Some(given(rule.version.as_ref().map(code)))),
        ("Column", rule.column.as_ref().map(text)),
        ("Severity", rule.severity.as_ref().map(text)),
        ("Tags", (!rule.tags.is_empty()).then(|| text(rule.tags.join(", ")))),
    ]);
    let input = pairs([
        ("Critical data element", Some(text(&record.cde_id))),
        ("Dataset", Some(given(input.dataset_fqn.as_ref().map(text)))),
        ("Rows", Some(given(figure(input.row_count)))),
        ("Snapshot time", Some(given(input.snapshot_at.map(utc).map(text)))),
        ("Snapshot pointer", Some(given(input.snapshot_pointer.as_ref().map(code)))),
        ("Input hash", Some(given(input.input_hash.as_ref().map(code)))),
    ]);
    vec![
        ("Did the data pass?", result),
        ("Rule", check),
        ("Observed values", members(Some(&record.observed_values))),
        ("Thresholds", members(rule.thresholds.as_ref())),
        ("Input", input),
    ]
}

/// A record of an existing archive, on the server's word.
pub(crate) fn of_existing(seen: &tickmark_audit::existing::Seen) -> Facts {
    let (kind, line) = ("Existing record".into(), format!("{} · {}", seen.control_id, utc(seen.time)));
    let Some((record, sha256, _)) = &seen.contents else {
        return Facts { kind, title: seen.evidence_id.clone(), line, ..Facts::default() };
    };
    let (by, id) = (&record.engine, &record.evidence_id);
    let origin = pairs([
        ("Engine", Some(text(&by.tool))),
        ("Engine version", by.version.as_ref().map(text)),
        ("Source version", by.expectation_suite_version.as_ref().map(text)),
        ("Environment", by.environment.as_ref().map(text)),
        ("Run id", Some(code(&by.run_id))),
        ("Evidence id", Some(Cell::Link(format!("/api/v1/existing/{id}"), id.clone()))),
        ("SHA-256", Some(code(sha256))),
        ("Signed by", seen.signer.as_ref().ok().map(code)),
    ]);
    let sections = check_sections(record).into_iter().chain([("Origin", origin)]).collect();
    Facts { kind, title: record.rule.name.clone(), line, outcome: Some(outcome_of(record)), sections, paging: None }
}

pub fn of_record(sealed: &Sealed<Run>, manifest: &Manifest, listed: &ListedRecord, record: &Record) -> Facts {
    let (run, Record { evidence_id: id, rule, input_state: input, engine: by, .. }) = (&sealed.body, record);
    let origin = pairs([
        ("Source", Some(Cell::Link(format!("/controls/{}/runs/{}", run.control_id, sealed.index), run.source.clone()))),
        ("Scheduled for", run.scheduled_for.map(utc).map(text)),
        ("Engine", Some(engine(run))),
        ("Source version", by.expectation_suite_version.as_ref().map(text)),
        ("Environment", Some(environment(run))),
        ("Run id", Some(code(&by.run_id))),
        ("Runner", by.runner.as_ref().map(text)),
        ("Git commit", by.git_sha.as_ref().map(code)),
        ("Duration (ms)", figure(record.duration_ms)),
    ]);
    let seal = pairs([
        ("Evidence id", Some(Cell::Link(format!("/api/v1/evidence/{id}"), id.clone()))),
        ("SHA-256", Some(code(listed.object.sha256))),
        (sealed_word(run), Some(text(utc(sealed.sealed_at)))),
        ("Kept until", Some(text(utc(run.retention_expires)))),
    ]);
    let mut sections = check_sections(record);
    sections.extend([("Run", origin), ("Seal", seal)]);
    sections.extend(reperformance(sealed, manifest, input));
    Facts {
        kind: "Record".into(),
        title: rule.name.clone(),
        line: format!("{} · {}", record.control_id, utc(record.timestamp_utc)),
        outcome: Some(outcome_of(record)),
        sections,
        paging: None,
    }
}

impl Facts {
    pub fn expired(kind: &str) -> Self {
        let line =
            "The server says that it was removed after its sealed date. That is no finding, and verifies nothing.";
        Self { title: format!("This {} has expired", kind.to_lowercase()), line: line.into(), ..Self::unreadable(kind) }
    }

    pub fn unreadable(kind: &str) -> Self {
        let title = format!("This {} is not as it was sealed", kind.to_lowercase());
        Self { kind: kind.into(), title, line: "Its contents are not shown.".into(), ..Self::default() }
    }
}
