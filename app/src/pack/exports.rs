//! A pack for other systems: a workbook to attach, one line of CSV to import, and JSON to pull.

use std::collections::BTreeMap;

use serde::Serialize;
use tickmark_audit::corrections::{Applied, Deviations};
use tickmark_evidence::{
    ControlId, Digest, Time,
    changes::{Changes, Line},
    follow_up::FollowUp,
    incident::State,
    period::Period,
    population::{Freeze, ItemStatus},
    sign_off::Signed,
    time::Window,
};

use super::{
    Review,
    facts::{
        CHANGES, INCIDENTS, SIGN_OFFS, change_rows, incident_rows, proven_sections, sign_off_row, what_went_wrong,
    },
    follow_ups,
};
use crate::corrections::applied::{CORRECTIONS, correction_rows, in_brief};
use crate::sheets::{Book, Cell, Section, XlsxError, csv_line};
use crate::{IncidentRow, http::Entry};

const NOT_SEALED: &str =
    "Not checked by your browser, and not sealed. The pack's page in the portal has your browser check it.";
const COLUMNS: &str = "control_id,title,period,due,pass,fail,exception,incomplete,missed,not_yet_due,incidents,\
                       unresolved_incidents,sealed_by,retained_until,pack_digest,meaning,standing,signed_by,role,signed_for,\
                       signed_at,sign_in,statement,own_words,signed_digest,checkpoint,\
                       deviations_as_sealed,deviations_as_corrected,corrections\r\n";

/// One line for each pack, with its last sign-off.
pub fn packs_csv(reviews: &[Review]) -> String {
    let lines: String = reviews.iter().map(|it| csv_line(&line(it))).collect();
    format!("\u{feff}{COLUMNS}{lines}")
}

/// An enum as the API spells it.
fn word(value: impl Serialize) -> Cell {
    serde_json::to_value(value).unwrap_or_default().as_str().into()
}

fn line(review: &Review) -> Vec<Cell> {
    let it = &review.population;
    let mut cells = vec![it.control_id.as_str().into(), review.control_title().into(), word(it.period)];
    cells.push((it.items.len() as u64).into());
    cells.extend(ItemStatus::ALL.map(|status| it.count(status).into()));
    cells.extend([it.not_yet_due, review.incidents.len() as u64, review.unresolved()].map(Cell::from));
    cells.extend([it.sealed_by.into(), review.retained().map(|(first, _)| first).into(), word(review.pack.digest)]);
    if let Some(last) = review.signed.last() {
        let said = &last.statement;
        cells.extend([word(said.meaning), word(last.standing), word(&said.name), word(said.role)]);
        cells.extend([word(&said.on_behalf_of), last.sealed_at.into(), last.authentication.words().into()]);
        cells.extend([word(&said.text), word(&said.words), word(said.pack), word(said.freeze)]);
    }
    let ((as_sealed, as_corrected), corrections) = (it.deviations(), Applied::all(it));
    let last =
        [as_sealed.into(), as_corrected.into(), Vec::from_iter(corrections.iter().map(in_brief)).join(" | ").into()];
    cells.resize(COLUMNS.split(',').count() - last.len(), Cell::Blank);
    cells.extend(last);
    cells
}

pub fn workbook(review: &Review, changes: &Changes, made_at: Time) -> Result<Vec<u8>, XlsxError> {
    let (mut book, mut sections) = (Book::new(&review.title(), made_at)?, proven_sections(review));
    let facts = vec![
        ("Title", review.control_title().into()),
        ("Summary", review.summary().into()),
        ("Last sign-off", review.signed.last().map_or("None".into(), super::pages::in_brief).into()),
        ("Retention", review.retention().into()),
    ];
    sections.insert(0, Section { heading: review.population.control_id.to_string(), facts });
    book.facts("Pack", [&review.title(), NOT_SEALED], &sections)?;
    let note = "Consecutive occurrences that went wrong in the same way are one line, with the last follow-up.";
    book.table("Incidents", ["Incidents", note], INCIDENTS, incident_rows(review))?;
    let note = "Oldest first, corrected ones too. Only the time of sealing says whether an answer was in time.";
    book.table("Follow-ups", ["Follow-ups", note], follow_ups::COLUMNS, follow_ups::rows(review))?;
    let note = ["What changed in the definition, the keys and each source's rules.".into(), changes.notes.join(" ")];
    book.table("Changes", ["Changes", &note.join(" ")], CHANGES, change_rows(changes))?;
    if !review.population.corrections.is_empty() {
        let note = "The company's approved statements that the registry or a run's label was wrong.";
        book.table("Corrections", ["Corrections", note], CORRECTIONS, correction_rows(&review.population))?;
    }
    let note = "Oldest first. Late evidence overtakes a sign-off, and a new one supersedes it.";
    book.table("Sign-offs", ["Sign-offs", note], SIGN_OFFS, review.signed.iter().map(sign_off_row))?;
    book.finish()
}

#[derive(Serialize)]
pub struct Pack<'a> {
    control_id: &'a ControlId,
    title: &'a str,
    period: Period,
    window: Window,
    freeze: Freeze,
    sealed_by: Time,
    provisional: bool,
    /// What a sign-off on the pack as it is now would name.
    digest: Digest,
    due: usize,
    not_yet_due: u64,
    counts: BTreeMap<&'static str, u64>,
    incidents: Vec<Incident>,
    /// Also those that are in no incident any more.
    follow_ups: Vec<Entry<FollowUp>>,
    changes: Vec<Line>,
    retention: Retention,
    deviations: Deviations,
    corrections: Vec<Applied>,
    /// Oldest first.
    sign_offs: &'a [Signed],
}

#[derive(Serialize)]
struct Incident {
    from: Time,
    to: Time,
    items: u64,
    what: String,
    state: State,
    answered_late: bool,
    follow_ups: Vec<Entry<FollowUp>>,
}

#[derive(Serialize)]
struct Retention {
    years: u8,
    first_expires: Option<Time>,
    last_expires: Option<Time>,
}

pub fn json<'a>(review: &'a Review, changes: &Changes) -> Pack<'a> {
    let incident = |row @ IncidentRow { incident: it, .. }: &'a IncidentRow| Incident {
        from: it.first.start,
        to: it.last.end,
        items: it.count,
        what: what_went_wrong(row, "No verdict"),
        state: it.state,
        answered_late: it.answered_late,
        follow_ups: it.follow_ups.iter().cloned().map(Entry::from).collect(),
    };
    let (it, (first_expires, last_expires)) = (&review.population, review.retained().unzip());
    Pack {
        control_id: &it.control_id,
        title: review.control_title(),
        period: it.period,
        window: it.window,
        freeze: it.freeze,
        sealed_by: it.sealed_by,
        provisional: it.provisional,
        digest: review.pack.digest,
        due: it.items.len(),
        not_yet_due: it.not_yet_due,
        counts: ItemStatus::ALL.iter().map(|status| (status.as_str(), it.count(*status))).collect(),
        incidents: review.incidents.iter().map(incident).collect(),
        follow_ups: review.follow_ups().cloned().map(Entry::from).collect(),
        changes: changes.lines(),
        retention: Retention { years: review.retention_years, first_expires, last_expires },
        deviations: Deviations::of(it),
        corrections: Applied::all(it),
        sign_offs: &review.signed,
    }
}
