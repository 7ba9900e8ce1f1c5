//! A pack for other systems: a workbook to attach, one line of CSV to import, and JSON to pull.

use serde_json::{Value, json};
use tickmark_evidence::{Time, changes::Changes, population::ItemStatus};

use super::{
    Review,
    facts::{CHANGES, INCIDENTS, SIGN_OFFS, change_rows, sign_off_row, what_went_wrong},
};
use crate::IncidentRow;
use crate::sheets::{Book, Cell, Section, XlsxError, csv_line};

const NOT_SEALED: &str =
    "This is the server's account, and it is not sealed. The pack's page in the portal checks it in your browser.";
const COLUMNS: &str = "control_id,title,period,due,pass,fail,exception,incomplete,missed,not_yet_due,incidents,\
                       unresolved_incidents,sealed_by,retained_until,pack_digest,meaning,standing,signed_by,role,signed_for,\
                       signed_at,sign_in,statement,own_words,signed_digest,checkpoint\r\n";

/// One line for each pack, with its last sign-off.
pub fn packs_csv(reviews: &[Review]) -> String {
    let lines: String = reviews.iter().map(|it| csv_line(&it.line())).collect();
    format!("\u{feff}{COLUMNS}{lines}")
}

/// An enum as the API spells it.
fn word(value: impl serde::Serialize) -> Cell {
    json!(value).as_str().into()
}

impl Review {
    fn line(&self) -> Vec<Cell> {
        let it = &self.population;
        let mut cells = vec![it.control_id.as_str().into(), self.control_title().into(), word(it.period)];
        cells.push((it.items.len() as u64).into());
        cells.extend(ItemStatus::ALL.map(|status| it.count(status).into()));
        cells.extend([it.not_yet_due, self.incidents.len() as u64, self.unresolved()].map(Cell::from));
        cells.extend([it.sealed_by.into(), self.retained().map(|(first, _)| first).into(), word(self.pack.digest)]);
        if let Some(last) = self.signed.last() {
            let said = &last.statement;
            cells.extend([word(said.meaning), word(last.standing), word(&said.name), word(said.role)]);
            cells.extend([word(&said.on_behalf_of), last.sealed_at.into(), last.authentication.words().into()]);
            cells.extend([word(&said.text), word(&said.words), word(said.pack), word(said.freeze)]);
        }
        cells.resize(COLUMNS.split(',').count(), Cell::Blank);
        cells
    }

    pub fn workbook(&self, changes: &Changes, made_at: Time) -> Result<Vec<u8>, XlsxError> {
        let (mut book, mut sections) = (Book::new(&self.title(), made_at)?, self.proven_sections());
        let facts = vec![
            ("Title", self.control_title().into()),
            ("Summary", self.summary().into()),
            ("Last sign-off", self.signed.last().map_or("None".into(), super::pages::in_brief).into()),
            ("Retention", self.retention().into()),
        ];
        sections.insert(0, Section { heading: self.population.control_id.to_string(), facts });
        book.facts("Pack", [&self.title(), NOT_SEALED], &sections, &[])?;
        let note = "Consecutive slots that went wrong in the same way are one line, with the last follow-up.";
        book.table("Incidents", ["Incidents", note], INCIDENTS, self.incident_rows())?;
        let note =
            ["What changed in the definition, the keys and each source's rules.".into(), changes.notes.join(" ")];
        book.table("Changes", ["Changes", &note.join(" ")], CHANGES, change_rows(changes))?;
        let note = "Oldest first. Late evidence overtakes a sign-off, and a new one supersedes it.";
        book.table("Sign-offs", ["Sign-offs", note], SIGN_OFFS, self.signed.iter().map(sign_off_row))?;
        book.finish()
    }

    pub fn json(&self, changes: &Changes) -> Value {
        let it = &self.population;
        let counts: Value = ItemStatus::ALL.iter().map(|status| (status.as_str(), it.count(*status))).collect();
        let incident = |row: &IncidentRow| {
            let it = &row.incident;
            let follow_ups: Vec<_> = it.follow_ups.iter().map(|it| &it.body).collect();
            json!({
                "from": it.first.start, "to": it.last.end, "items": it.count, "what": what_went_wrong(row),
                "state": it.state, "answered_late": it.answered_late, "follow_ups": follow_ups,
            })
        };
        let (first, last) = self.retained().unzip();
        json!({
            "control_id": it.control_id, "title": self.control_title(), "period": it.period, "window": it.window,
            "freeze": it.freeze, "sealed_by": it.sealed_by, "provisional": it.provisional, "digest": self.pack.digest,
            "due": it.items.len(), "not_yet_due": it.not_yet_due, "counts": counts,
            "incidents": self.incidents.iter().map(incident).collect::<Value>(), "changes": changes.lines(),
            "retention": { "years": self.retention_years, "first_expires": first, "last_expires": last },
            "sign_offs": self.signed,
        })
    }
}
