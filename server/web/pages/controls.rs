//! The overview, and a control's runs.

use rayon::prelude::*;
use tickmark_app::{ControlHeading, ControlPage, ControlRow, OverviewPage, PeriodChoice, PopulationSummary, RunCounts};
use tickmark_archive::Populated;
use tickmark_evidence::{ControlId, access::Role, period::Period, run::conflicting, time::Window};

use crate::web::{Call, Control, Reply, Result, altered::Survey, routes::READERS};

impl Call<'_> {
    pub fn heading(&self, control: &Control, period: Period, damage: Option<String>) -> Result<ControlHeading> {
        let (id, window, schedule) = (control.id.clone(), times_of(control, period), &control.schedule);
        let definition = schedule.of_period(window, control.now);
        let others = [schedule.term_at(window.start).map(|it| &it.definition.body), schedule.in_force(control.now)];
        let (has_others, definition) = (others.iter().any(|it| *it != definition), definition.cloned());
        let choice = self.period_choice(period)?;
        let period = PeriodChoice { granted: choice.granted.filter(|_| !id.is_built_in()), ..choice };
        Ok(ControlHeading { id, definition, has_others, damage: control.damage.clone().or(damage), period })
    }

    pub fn period_choice(&self, period: Period) -> Result<PeriodChoice> {
        let fiscal = self.portal.archive.catalog()?.settings().fiscal;
        Ok(PeriodChoice { period, fiscal, granted: self.caller.credential.period, address: self.address() })
    }
}

fn times_of(control: &Control, period: Period) -> Window {
    control.schedule.window(period.days(control.view.catalog.settings().fiscal))
}

/// The part of `period` that the grant covers; `None` if there is none.
pub(super) fn granted_part(call: &Call, control: &Control, period: Period) -> Option<Period> {
    let Some(granted) = call.caller.credential.period else { return Some(period) };
    let asked = period.days(control.view.catalog.settings().fiscal);
    let (from, to) = granted.days(call.caller.credential.fiscal);
    match (asked.0.max(from), asked.1.min(to)) {
        shared if shared == asked => Some(period),
        (first, last) => (first <= last).then_some(Period::Days(first, last)),
    }
}

fn row(call: &Call, id: &ControlId, control: &Result<Control>, period: Period, survey: &Survey) -> Result<ControlRow> {
    let row = ControlRow {
        id: id.clone(),
        definition: None,
        population: Err("Outside your access".into()),
        damage: None,
        altered: None,
    };
    let control = match control {
        Ok(control) => control,
        Err(problem) => return Ok(ControlRow { damage: Some(problem.detail.clone()), ..row }),
    };
    let row = ControlRow {
        definition: control.schedule.of_period(times_of(control, period), control.now).cloned(),
        damage: control.damage.clone(),
        altered: survey.altered(call, control, period)?,
        ..row
    };
    let Some(period) = granted_part(call, control, period) else { return Ok(row) };
    Ok(match call.population(control, period, control.view.freeze()) {
        Ok(Populated { population, damage }) => {
            ControlRow { population: Ok(PopulationSummary::of(&population)), damage: row.damage.or(damage), ..row }
        }
        Err(problem) if problem.is_damage() => ControlRow { damage: Some(problem.detail), ..row },
        Err(problem) if problem.status.is_client_error() => ControlRow { population: Err(problem.detail), ..row },
        Err(problem) => return Err(problem),
    })
}

pub fn front(call: &Call) -> Result<Reply> {
    if call.caller.credential.role == Role::Owner { super::home::show(call) } else { overview(call) }
}

pub fn overview(call: &Call) -> Result<Reply> {
    if !READERS.contains(&call.caller.credential.role) {
        return Ok(Reply::redirect("/report"));
    }
    let controls = call.controls()?;
    let period = call.period(controls.iter().filter_map(|(_, control)| control.as_ref().ok()))?;
    let survey = Survey::new(call, controls.len())?;
    call.render(OverviewPage {
        rows: controls
            .par_iter()
            .map(|(id, control)| row(call, id, control, period, &survey))
            .collect::<Result<_>>()?,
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
