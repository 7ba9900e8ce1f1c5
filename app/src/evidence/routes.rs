//! A run's page and a record's page. Their script proves them; the server only says what it finds wrong.

use axum::response::Html;
use tickmark_audit::{Control, Error, READERS};
use tickmark_evidence::{ControlId, action::Action, entry::Sealed, lineage::Activity, record::parse_id, run::Run};

use super::{
    EvidencePage,
    facts::{self, Facts},
};
use crate::http::{Fields, Lane, Named, Problem, Result, Route, Scope};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/controls/{control}/runs/{index}", run).to(READERS, Action::OpenedRun),
        Route::get("/records/{id}", record).to(READERS, Action::OpenedRecord).in_lane(Lane::Records),
    ]
}

fn page(control: &Control, run: &Sealed<Run>, facts: Facts) -> Result<EvidencePage, Error> {
    Ok(EvidencePage {
        control: control.id.clone(),
        entry: Some(run.index),
        facts,
        is_registered: control.schedule.latest().is_some() || control.damage.is_some(),
        conflicts: control.conflicts(&run.body)?,
        damage: control.damage.clone(),
        lineage: None,
    })
}

/// Damage still gets the page, so that the browser gives its own verdict; what is damaged is not shown as fact.
fn unread(control: ControlId, kind: &str, error: Error) -> Result<EvidencePage> {
    let (facts, damage) = match error {
        Error::Expired(_) => (Facts::expired(kind), None),
        Error::Damaged(_) => (Facts::unreadable(kind), Some(error.detail())),
        _ => return Err(error.into()),
    };
    Ok(EvidencePage { control, entry: None, facts, is_registered: true, conflicts: Vec::new(), damage, lineage: None })
}

async fn run(scope: Scope, Named((id, entry)): Named<(ControlId, u64)>, query: Fields) -> Result<Html<String>> {
    let skipped = query.skipped()?;
    let read = scope.control(&id).and_then(|control| {
        let open = control.open_run(entry, skipped)?;
        let page = page(&control, &open.run, facts::of_run(&open))?;
        Ok(EvidencePage { damage: open.damage.or(page.damage), ..page })
    });
    Ok(scope.render(read.or_else(|error| unread(id, "Run", error))?))
}

async fn record(scope: Scope, Named(id): Named<String>) -> Result<Html<String>> {
    let (control, _) = parse_id(&id).ok_or(Problem::NotFound)?;
    let read = scope.record(&id).and_then(|it| {
        let record = it.open()?;
        let page = page(&it.control, &it.run, facts::of_record(&it.run, &it.manifest, &it.listed, &record))?;
        Ok(EvidencePage { lineage: Some(Activity::of(&record)), ..page })
    });
    Ok(scope.render(read.or_else(|error| unread(control, "Record", error))?))
}
