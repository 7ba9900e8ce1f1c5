//! The records of an existing archive. Each is read and checked before it is listed, as the index may say anything.

use rayon::prelude::*;

use tickmark_archive::existing::{Examined, Existing, ExistingQuery, ExistingRow};
use tickmark_evidence::{
    ControlId, Digest, Time,
    period::Period,
    record::{Record, parse_id},
    time::Window,
    verdict::Doubt,
};

use crate::{
    Error, Reader, Result,
    search::{Filter, Page, foreign_cursor},
};

/// A record as the server found it.
pub struct Seen {
    pub evidence_id: String,
    pub control_id: ControlId,
    pub time: Time,
    /// The key under which its MAC matches, if its digest does too.
    pub signer: Result<String, Doubt>,
    /// With its digest and its stored text; `None` if it failed or could not be read.
    pub contents: Option<(Record, Digest, String)>,
    /// The columns in which the index contradicts it.
    pub index_differs: Vec<&'static str>,
}

fn unanswered(error: tickmark_archive::Error) -> Error {
    Error::unavailable("the existing archive's index does not answer", error)
}

/// `None` unless the control that its id names, and the record's own time, are within the scope.
fn see(existing: &Existing, row: &ExistingRow, scope: &[(ControlId, Window)]) -> Option<Seen> {
    let (control_id, named_time) = parse_id(&row.evidence_id)?;
    let (_, window) = scope.iter().find(|(id, _)| *id == control_id)?;
    let Examined { contents, signer } = existing.examine(row);
    let signer = signer.map_err(|(_, doubt)| doubt);
    // What failed is no fact, so it is not shown and does not decide the scope.
    let contents = contents.filter(|_| !matches!(signer, Err(Doubt::Failed(_))));
    let time = contents.as_ref().map_or(named_time, |it| it.record.timestamp_utc);
    window.holds(time).then(|| Seen {
        evidence_id: row.evidence_id.clone(),
        control_id,
        time,
        signer,
        index_differs: contents.as_ref().map(|it| row.differences(&it.record)).unwrap_or_default(),
        contents: contents.map(|it| (it.record, it.sha256, it.text)),
    })
}

impl Reader {
    fn existing(&self) -> Result<&Existing> {
        self.library.existing.as_ref().ok_or(Error::NotFound)
    }

    /// The index's controls that are in scope, each with the times of `period` that the reader may see.
    fn existing_scope(&self, period: Option<Period>) -> Result<Vec<(ControlId, Window)>> {
        let controls = self.existing()?.index.controls(&self.grant.subject).map_err(unanswered)?;
        let window = |id: ControlId| self.times_of(&id, period).map(|it| it.map(|window| (id, window))).transpose();
        controls.into_par_iter().filter_map(window).collect()
    }

    /// With the controls that could be searched.
    pub fn search_existing(&self, filter: &Filter) -> Result<(Vec<ControlId>, Page<Seen>)> {
        let (existing, mut scope, limit) = (self.existing()?, self.existing_scope(filter.period)?, filter.limit as u64);
        let controls = scope.iter().map(|(id, _)| id.clone()).collect();
        scope.retain(|(id, _)| filter.control.as_ref().is_none_or(|only| only == id));
        let skip: u64 = filter.cursor.as_deref().unwrap_or("0").parse().map_err(|_| foreign_cursor())?;
        let skip = skip.min(u32::MAX.into());
        let query = ExistingQuery {
            within: Some(scope.clone()),
            cde: filter.cde.clone(),
            result: filter.result,
            id: filter.id.clone(),
            page: Some((skip, limit + 1)),
            person: Some(self.grant.subject.clone()),
        };
        let mut rows = existing.index.rows(&query).map_err(unanswered)?;
        let next_cursor = (rows.len() as u64 > limit).then(|| (skip + limit).to_string());
        rows.truncate(limit as usize);
        let items = existing.overlap().map(&rows, |row| see(existing, row, &scope)).into_iter().flatten().collect();
        Ok((controls, Page { items, next_cursor }))
    }

    /// Of several rows with this id, the one that fares worst.
    pub fn existing_record(&self, id: &str) -> Result<Seen> {
        let existing = self.existing()?;
        let (control, _) = parse_id(id).ok_or(Error::NotFound)?;
        let window = self.times_of(&control, None)?.ok_or(Error::NotFound)?;
        let person = Some(self.grant.subject.clone());
        let rows = existing.index.rows(&ExistingQuery { id: Some(id.into()), person, ..ExistingQuery::default() });
        let scope = [(control, window)];
        let seen = rows.map_err(unanswered)?.into_iter().filter_map(|row| see(existing, &row, &scope));
        seen.max_by_key(|it| (matches!(it.signer, Err(Doubt::Failed(_))), it.signer.is_err())).ok_or(Error::NotFound)
    }
}
