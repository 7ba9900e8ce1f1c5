//! The overview, and a control's runs.

use rayon::prelude::*;
use tickmark_app::{ControlHeading, ControlPage, ControlRow, OverviewPage, PeriodChoice, RunCounts};
use tickmark_evidence::{ControlId, period::Period, run::conflicting};

use crate::web::{Call, Control, Reply, Result, routes::READERS};

impl Call<'_> {
    pub fn heading(&self, control: &Control, period: Period, damage: Option<String>) -> Result<ControlHeading> {
        let (id, definition) = (control.id.clone(), control.schedule.latest().cloned());
        Ok(ControlHeading {
            id,
            definition,
            damage: control.damage.clone().or(damage),
            period: self.period_choice(period)?,
        })
    }

    pub fn period_choice(&self, period: Period) -> Result<PeriodChoice> {
        let fiscal = self.portal.archive.catalog()?.settings().fiscal;
        Ok(PeriodChoice { period, fiscal, granted: self.caller.credential.period, address: self.address() })
    }
}

fn row(id: &ControlId, control: &Result<Control>, period: Period) -> Result<ControlRow> {
    let row = ControlRow { id: id.clone(), definition: None, runs: RunCounts::default(), damage: None };
    Ok(match control {
        Err(problem) => ControlRow { damage: Some(problem.detail.clone()), ..row },
        Ok(control) => {
            let listing = control.runs(Some(period))?;
            ControlRow {
                definition: control.schedule.latest().cloned(),
                runs: RunCounts::of(&listing.bodies),
                damage: listing.damage,
                ..row
            }
        }
    })
}

pub fn overview(call: &Call) -> Result<Reply> {
    if !READERS.contains(&call.caller.credential.role) {
        return Ok(Reply::redirect("/trust"));
    }
    let controls = call.controls()?;
    let period = call.period(controls.iter().filter_map(|(_, control)| control.as_ref().ok()))?;
    call.render(OverviewPage {
        rows: controls.par_iter().map(|(id, control)| row(id, control, period)).collect::<Result<_>>()?,
        period: call.period_choice(period)?,
        tampered: call.portal.demo.iter().flat_map(|(demo, _)| demo.tampered.clone()).collect(),
    })
}

pub fn control(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let period = call.period([&control])?;
    let listing = control.runs(Some(period))?;
    let (counts, conflicts) = (RunCounts::of(&listing.bodies), conflicting(&listing.bodies));
    let page = call.page_of_runs(listing.bodies)?;
    call.render(ControlPage {
        heading: call.heading(&control, period, listing.damage)?,
        counts,
        runs: page.items,
        conflicts,
        next_cursor: page.next_cursor,
    })
}
