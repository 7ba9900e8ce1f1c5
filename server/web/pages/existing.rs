//! The records of an existing archive. Each is read and checked before it is listed, as the index may say anything.

use rayon::prelude::*;
use serde_json::json;
use tickmark_app::{ExistingListPage, ExistingPage, Seen};
use tickmark_archive::existing::{Examined, Existing, ExistingQuery, ExistingRow};
use tickmark_evidence::{ControlId, period::Period, record::parse_id, time::Window, verdict::Doubt};

use crate::web::{Call, Problem, Reply, Result, lookup::Page};

fn unanswered(error: tickmark_archive::Error) -> Problem {
    Problem::unavailable("the existing archive's index does not answer", error)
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

fn describe(it: &Seen) -> serde_json::Value {
    let (state, reason) = match &it.signer {
        Ok(_) => ("checked_by_server", None),
        Err(Doubt::Failed(why)) => ("failed", Some(why)),
        Err(Doubt::Unchecked(why)) => ("unchecked", Some(why)),
    };
    let record = it.contents.as_ref().map(|(record, ..)| record);
    json!({
        "evidence_id": it.evidence_id, "control_id": it.control_id, "timestamp_utc": it.time,
        "state": state, "reason": reason, "completeness_proven": false, "signed_by": it.signer.as_ref().ok(),
        "result": record.map(|it| it.result), "rule_id": record.map(|it| &it.rule.rule_id),
        "evidence_sha256": it.contents.as_ref().map(|(_, sha256, _)| sha256), "index_differs": it.index_differs,
    })
}

impl Call<'_> {
    fn existing(&self) -> Result<&Existing> {
        self.portal.existing.as_ref().ok_or_else(Problem::not_found)
    }

    /// The index's controls that are in scope, each with the times of `period` that the caller may see.
    fn existing_scope(&self, period: Option<Period>) -> Result<Vec<(ControlId, Window)>> {
        let controls = self.existing()?.index.controls(&self.caller.credential.subject).map_err(unanswered)?;
        let window = |id: ControlId| self.times_of(&id, period).map(|it| it.map(|window| (id, window))).transpose();
        controls.into_par_iter().filter_map(window).collect()
    }

    fn search_existing(&self, mut scope: Vec<(ControlId, Window)>) -> Result<Page<Seen>> {
        let (existing, request, limit) = (self.existing()?, self.request, self.limit()? as u64);
        let only = request.param_as::<ControlId>("control")?;
        scope.retain(|(id, _)| only.as_ref().is_none_or(|only| only == id));
        let skip = request.number("cursor")?.unwrap_or(0).min(u32::MAX.into());
        let query = ExistingQuery {
            within: Some(scope.clone()),
            cde: request.param("cde").map(String::from),
            result: self.result_filter()?,
            id: request.param("id").map(String::from),
            page: Some((skip, limit + 1)),
            person: Some(self.caller.credential.subject.clone()),
        };
        let mut rows = existing.index.rows(&query).map_err(unanswered)?;
        let next_cursor = (rows.len() as u64 > limit).then(|| (skip + limit).to_string());
        rows.truncate(limit as usize);
        let items = existing.overlap().map(&rows, |row| see(existing, row, &scope)).into_iter().flatten().collect();
        Ok(Page { items, next_cursor })
    }

    /// Of several rows with the id that the path names, the one that fares worst.
    fn named_existing(&self) -> Result<Seen> {
        let (existing, id) = (self.existing()?, self.request.part("id"));
        let (control, _) = parse_id(id).ok_or_else(Problem::not_found)?;
        let window = self.times_of(&control, None)?.ok_or_else(Problem::not_found)?;
        let person = Some(self.caller.credential.subject.clone());
        let rows = existing.index.rows(&ExistingQuery { id: Some(id.into()), person, ..ExistingQuery::default() });
        let scope = [(control, window)];
        let seen = rows.map_err(unanswered)?.into_iter().filter_map(|row| see(existing, &row, &scope));
        seen.max_by_key(|it| (matches!(it.signer, Err(Doubt::Failed(_))), it.signer.is_err()))
            .ok_or_else(Problem::not_found)
    }
}

pub fn list(call: &Call) -> Result<Reply> {
    let scope = call.existing_scope(call.request.param_as("period")?)?;
    let controls = scope.iter().map(|(id, _)| id.clone()).collect();
    let Page { items, next_cursor } = call.search_existing(scope)?;
    call.render(ExistingListPage { address: call.address(), controls, records: items, next_cursor })
}

pub fn record(call: &Call) -> Result<Reply> {
    call.render(ExistingPage { record: call.named_existing()?, is_adopted: call.run_of_named_record().is_ok() })
}

pub fn list_json(call: &Call) -> Result<Reply> {
    let page = call.search_existing(call.existing_scope(call.request.param_as("period")?)?)?;
    Reply::json(&json!({ "items": Vec::from_iter(page.items.iter().map(describe)), "next_cursor": page.next_cursor }))
}

pub fn record_json(call: &Call) -> Result<Reply> {
    let seen = call.named_existing()?;
    let mut described = describe(&seen);
    described["text"] = seen.contents.map(|(.., text)| text).into();
    Reply::json(&described)
}
