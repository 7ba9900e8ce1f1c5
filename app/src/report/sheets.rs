//! The report in full, as a workbook or one table of it as CSV.

use tickmark_evidence::{ControlId, Invalid};

use super::{Repeated, Report, Tally, Visitor, export_kind, refusal_reason, revocations, unsigned};
use crate::{
    corrections::applied::{CORRECTIONS, correction_row},
    last_day,
    sheets::{Book, Cell, Column, Section, XlsxError, csv_line},
    text::sentence,
    trail::item::name_of,
};

struct Table {
    name: &'static str,
    note: &'static str,
    columns: Vec<Column>,
    rows: Vec<Vec<Cell>>,
}

macro_rules! row {
    ($($cell:expr),*) => { vec![$(Cell::from($cell)),*] };
}

const TALLY: [Column; 5] =
    [("Requests", 11), ("Samples drawn", 11), ("Runs and records", 11), ("Exports", 10), ("Refusals", 10)];

fn table(name: &'static str, note: &'static str, columns: &[Column], rows: impl Iterator<Item = Vec<Cell>>) -> Table {
    Table { name, note, columns: columns.into(), rows: rows.collect() }
}

fn tally(it: &Tally) -> Vec<Cell> {
    row![it.requests, it.draws, it.opened, it.exports, it.refusals]
}

fn controls(ids: &[ControlId]) -> String {
    if ids.is_empty() { "All".into() } else { ids.iter().map(ControlId::as_str).collect::<Vec<_>>().join(", ") }
}

#[rustfmt::skip]
fn access_tables(report: &Report) -> Vec<Table> {
    let access = &report.access;
    let visitors = |name, note, rows: &[Visitor]| {
        let columns = [[("Who", 36), ("Role", 11), ("Engagement", 30), ("First", 20), ("Last", 20), ("Days", 8)].as_slice(), &TALLY].concat();
        table(name, note, &columns, rows.iter().map(|it| [row![&*it.subject, it.role.to_string(), it.engagement.clone(), it.first, it.last, it.days], tally(&it.tally)].concat()))
    };
    let repeats = |name, note, rows: &[Repeated]| {
        table(name, note, &[("Who", 36), ("What", 26), ("Times", 8), ("Last", 20)], rows.iter().map(|it| row![&*it.subject, it.what, it.count, it.last]))
    };
    let events = report.events.iter().map(|(it, item)| row![
        it.at, &*it.subject, it.role.to_string(), it.engagement.clone(), it.did().words(), it.control_id.as_ref().map(ToString::to_string),
        it.period.map(|it| it.to_string()), u64::from(it.status), export_kind(it).or(refusal_reason(it)), 
        item.as_ref().map_or("Hidden".into(), |it| name_of(it).unwrap_or_else(|| it.clone())), &*it.action, item.clone()
    ]);
    let samples = report.selections.samples.iter().flat_map(|it| it.items.iter().map(move |item| row![
        &*it.sample, it.at, &*it.subject, it.engagement.clone(), it.period.to_string(), it.method.describe(), &*it.seed, &**item
    ]));
    vec![
        visitors("People", "Who came through the portal.", &access.people),
        table("Covered", "What auditors covered. Populations are named by the quarters that hold them.",
            &[[("Control", 26), ("Populations", 30)].as_slice(), &TALLY].concat(),
            access.covered.iter().map(|it| [row![it.control_id.as_str(), it.populations.join(", ")], tally(&it.tally)].concat())),
        repeats("Exports", "Files that left the portal.", &access.exports),
        repeats("Refusals", "Requests of known callers that were refused.", &access.refusals),
        visitors("Emitters", "The traffic of emitters' tokens, which no other sheet counts.", &access.emitters),
        table("Events", "Every event of people. Only what auditors were given is ever shown as an item, and only once their access has ended.",
            &[("Time", 20), ("Who", 36), ("Role", 11), ("Engagement", 30), ("Action", 44), ("Control", 24), ("Quarters", 22), ("Status", 8), ("Export or refusal", 22), ("Item", 70), ("Route", 44), ("Address", 70)], events),
        table("Samples", "Each sampled item of auditors whose access has ended.",
            &[("Sample", 18), ("Drawn", 20), ("Who", 36), ("Engagement", 30), ("Period", 22), ("Method", 20), ("Seed", 22), ("Item", 46)], samples),
    ]
}

#[rustfmt::skip]
fn oversight_tables(report: &Report) -> Vec<Table> {
    let unreadable = || Cell::Alert("Unreadable: the log is damaged".into());
    let sign_offs = report.controls.iter().flat_map(|control| {
        let name = row![control.control_id.as_str(), control.title.clone(), control.owner.clone()];
        let rows = control.sign_offs.iter().map(|it| row![it.quarter.to_string(), it.words(), it.signed.as_ref().map(|it| &*it.by), it.signed.as_ref().map(|it| it.at)]);
        let none = vec![Cell::Blank, if control.damaged { unreadable() } else { "None due".into() }, Cell::Blank, Cell::Blank];
        rows.chain(control.sign_offs.is_empty().then_some(none)).map(move |row| [name.clone(), row].concat())
    });
    let incidents = report.controls.iter().flat_map(|control| {
        let id = control.control_id.as_str();
        let rows = control.incidents.iter().map(move |it| row![id, it.state.as_str(), it.since, it.items, it.age_days, if it.overdue { "Yes" } else { "No" }]);
        rows.chain(control.damaged.then(|| vec![id.into(), unreadable(), Cell::Blank, Cell::Blank, Cell::Blank, Cell::Blank]))
    });
    let direct = || report.direct_access.iter();
    let coverage = direct().flat_map(|it| &it.coverage).flat_map(|(kind, it)| {
        let lists = [("Covered", &it.covered), ("Covered on the operator's word", &it.stated), ("Covered in part", &it.partly_covered), ("Not imported: nothing is known", &it.not_covered)];
        lists.into_iter().flat_map(move |(words, spans)| spans.iter().map(move |(from, to)| row![kind.to_string(), from.to_string(), to.to_string(), words]))
    });
    let caveats = direct().flat_map(|it| &it.caveats).map(|it| row!["Caveat", "", "", &**it]);
    let findings = report.finding_rows().into_iter().map(|it| it.map(Cell::from).into());
    vec![
        table("Engagements", "Those whose access dates touch the period.",
            &[("Engagement", 30), ("State", 16), ("People", 44), ("Controls", 40), ("Evidence period", 22), ("Opens", 20), ("Closes", 20), ("Granted by", 32), ("Approved by", 32), ("Last day granted", 22), ("Revocations", 60), ("Additions", 60)],
            report.engagements.iter().map(|it| row![&*it.name, it.state.describe(), it.people.join(", "), controls(&it.controls), it.period.to_string(), it.opens, it.closes, &*it.granted_by, it.approved_by.clone(), last_day(it.granted_until), revocations(it).join("\n"), super::additions(it).join("\n")])),
        table("Grants", "Each person on an engagement, and each token and link outside any.",
            &[("Who", 36), ("Role", 11), ("Engagement", 30), ("Token or link", 24), ("From", 20), ("Until", 20), ("State", 16), ("Last used", 20), ("Remarks", 36)],
            report.grants.iter().map(|it| {
                let credential = it.credential.as_ref().map(|id| format!("{} {id}", if it.is_token() { "token" } else { "link" }));
                row![&*it.subject, it.role.to_string(), it.engagement.clone(), credential, it.from, it.until, it.state, it.last_used, it.remarks().join(", ")]
            })),
        table("Sign-offs", "Each control's last sign-off for each quarter that has ended.",
            &[("Control", 24), ("Title", 44), ("Owner", 32), ("Quarter", 10), ("Status", 34), ("Signed by", 32), ("Signed", 20)], sign_offs),
        table("Incidents", "Those not resolved at the checkpoint.",
            &[("Control", 24), ("State", 14), ("Since", 20), ("Items", 8), ("Age in days", 10), ("Answer overdue", 10)], incidents),
        table("Deviations", "Those proposed in the days whose incidents are counted.", &[("Control", 24), ("As sealed", 12), ("As corrected", 12)],
            report.controls.iter().map(|it| match it.damaged {
                true => vec![it.control_id.as_str().into(), unreadable(), Cell::Blank],
                false => row![it.control_id.as_str(), it.deviations.as_sealed, it.deviations.as_corrected],
            })),
        table("Corrections", "The company's approved statements that the registry or a run's label was wrong.", &[[("Control", 24)].as_slice(), CORRECTIONS].concat(),
            report.controls.iter().flat_map(|control| control.corrections.iter().map(|it| [row![control.control_id.as_str()], correction_row(it)].concat()))),
        table("Direct", "Access that bypassed the portal, without Tickmark's own. Only the dates on the Imports sheet are known.",
            &[("Who", 60), ("Where", 30), ("Reads", 8), ("Writes", 8), ("Refused", 9), ("First", 20), ("Last", 20), ("Remark", 32)],
            direct().flat_map(|it| &it.visitors).map(|it| row![&*it.who, &*it.target, it.reads, it.writes, it.refused, it.first, it.last, it.remark()])),
        table("Imports", "The days that the imported logs cover.", &[("Log", 26), ("From", 12), ("To", 12), ("Coverage", 70)], coverage.chain(caveats)),
        table("Findings", "The last verification, its findings, damage met while reading, and explanations.",
            &[("Finding", 22), ("Concerns", 44), ("Detail", 60), ("Explanation", 50)],
            [row!["verification", "the archive", report.verdict().1, ""]].into_iter().chain(findings)),
        table("Witnesses", "Each refusal that stands today or stood in the period, and the witnesses added or removed in it.",
            &[("Time", 20), ("Witness", 32), ("What happened", 64), ("Key", 80)],
            report.witnesses.events().into_iter().map(|(at, key, what)| row![at, key.name(), what, key.to_string()])),
    ]
}

fn tables(report: &Report) -> Vec<Table> {
    access_tables(report).into_iter().chain(oversight_tables(report)).collect()
}

/// Labelled facts that say what this report is, and what to look at first.
pub fn summary(report: &Report) -> Vec<(&'static str, Cell)> {
    let (total, (is_well, verdict)) = (&report.access.total, report.verdict());
    let imports = report.direct_access.iter().flat_map(|it| &it.coverage);
    let imports: Vec<_> = imports.map(|(kind, it)| format!("{kind}: {}", super::covered_days(it))).collect();
    let unsigned = report.controls.iter().filter(|it| unsigned(it).next().is_some()).map(|it| it.control_id.as_str());
    let unsigned = Vec::from_iter(unsigned).join(", ");
    let mut facts = vec![
        ("Company", report.company.as_str().into()),
        ("Period", format!("{}: {} to {}, in UTC", report.period, report.first_day, report.last_day).into()),
        ("As sealed by", report.as_of.into()),
        ("Controls", controls(&report.limited_to).into()),
        ("People's requests", total.requests.into()),
        ("Samples drawn", total.draws.into()),
        ("Exports", total.exports.into()),
        ("Refusals", total.refusals.into()),
        ("Events with hidden items", report.selections.hidden.into()),
        ("Not signed", if unsigned.is_empty() { "None".into() } else { unsigned.into() }),
        ("Incidents counted in", report.incidents_in.to_string().into()),
        ("Direct access", if imports.is_empty() { "Unreadable".into() } else { imports.join("\n").into() }),
        ("Findings", if is_well { verdict.into() } else { Cell::Alert(verdict) }),
        ("Outside witnesses", report.witnesses.names().into()),
    ];
    facts.extend(report.witnesses.alarms().map(|it| ("Alarm", Cell::Alert(sentence(&it.words())))));
    facts.extend(report.damage.iter().map(|why| ("Damage", Cell::Alert(format!("Do not rely on this report: {why}")))));
    facts
}

pub fn workbook(report: &Report) -> Result<Vec<u8>, XlsxError> {
    let title = format!("Audit committee report, {}", report.period);
    let mut book = Book::new(&title, report.as_of)?;
    let sections = [
        Section { heading: "Summary".into(), facts: summary(report) },
        Section {
            heading: "For the minutes".into(),
            facts: vec![("Checkpoint", report.checkpoint.to_string().into())],
        },
    ];
    let note = "As the server reads the archive. The portal's page has your browser check the access figures.";
    book.facts("Report", [&title, note], &sections)?;
    for Table { name, note, columns, rows } in tables(report) {
        book.table(name, [&format!("{name}, {}", report.period), note], &columns, rows)?;
    }
    book.finish()
}

/// One of the workbook's tables, by its name.
pub fn csv(report: &Report, name: &str) -> Result<String, Invalid> {
    let tables = tables(report);
    let Some(table) = tables.iter().find(|it| it.name.eq_ignore_ascii_case(name)) else {
        let names: Vec<_> = tables.iter().map(|it| it.name.to_lowercase()).collect();
        return Err(Invalid(format!("the report has no table {name:?}; choose one of {}", names.join(", "))));
    };
    // A CSV file has no place for a warning.
    if let Some(why) = report.damage.first().filter(|_| table.name != "Findings") {
        return Err(Invalid(format!("the archive is damaged ({why}); take the workbook, which says so")));
    }
    let header: Vec<_> = table.columns.iter().map(|(name, _)| Cell::from(*name)).collect();
    Ok([&header].into_iter().chain(&table.rows).map(|row| csv_line(row)).collect())
}
