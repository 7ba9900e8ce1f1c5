//! The overview, and a control's runs.

use axum::response::Html;
use rayon::prelude::*;
use tickmark_audit::{Control, Error, Populated, READERS, evidence::Survey};
use tickmark_evidence::{
    ControlId, access::Role, action::Action, period::Period, run::conflicting, selection::Selection,
};

use super::{
    overview::{ControlRow, OverviewPage, PopulationSummary},
    runs::ControlPage,
};
use crate::{
    ControlHeading, PeriodChoice,
    corrections::Slips,
    corrections::routes::concerns,
    http::{Fields, Named, PEOPLE, Problem, Result, Route, Scope},
    search::routes::Sought,
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/", front).to(PEOPLE, Action::ListedControls),
        Route::get("/controls", overview).to(READERS, Action::ListedControls),
        Route::get("/controls/{control}", runs).to(READERS, Action::OpenedControl),
    ]
}

impl Scope {
    pub(crate) fn heading(&self, control: &Control, period: Period, damage: Option<String>) -> Result<ControlHeading> {
        let (id, window, schedule) = (control.id.clone(), control.times(period), &control.schedule);
        let definition = schedule.of_period(window, control.now);
        let others = [schedule.term_at(window.start).map(|it| &it.definition.body), schedule.in_force(control.now)];
        let (has_others, definition) = (others.iter().any(|it| *it != definition), definition.cloned());
        let choice = self.period_choice(period)?;
        let period = PeriodChoice { granted: choice.granted.filter(|_| !id.is_built_in()), ..choice };
        let later = schedule.slot_across(window.end).map(|slot| slot.counts_at).filter(|at| *at >= window.end);
        let counts_in = later.map(|at| period.fiscal.quarter_of(at.date_in(&schedule.zone_at(at))));
        let has_corrections = control.may_propose() || !self.proposals(|it| concerns(it, &id))?.is_empty();
        Ok(ControlHeading {
            id,
            definition,
            has_others,
            counts_in,
            has_corrections,
            damage: control.damage.clone().or(damage),
            period,
        })
    }

    pub(crate) fn period_choice(&self, period: Period) -> Result<PeriodChoice> {
        Ok(PeriodChoice { period, fiscal: self.fiscal()?, granted: self.grant().period, address: self.address() })
    }
}

fn row(id: &ControlId, control: &Result<Control, Error>, period: Period, survey: &Survey) -> Result<ControlRow> {
    let population = Err("Outside your access".into());
    let row = ControlRow { id: id.clone(), definition: None, population, damage: None, altered: None };
    let control = match control {
        Ok(control) => control,
        Err(error) => return Ok(ControlRow { damage: Some(error.detail()), ..row }),
    };
    let row = ControlRow {
        definition: control.schedule.of_period(control.times(period), control.now).cloned(),
        damage: control.damage.clone(),
        altered: survey.altered(control, period)?,
        ..row
    };
    let Some(period) = control.granted_part(period) else { return Ok(row) };
    Ok(match control.population(period, control.freeze()) {
        Ok(Populated { population, damage }) => {
            ControlRow { population: Ok(PopulationSummary::of(&population)), damage: row.damage.or(damage), ..row }
        }
        Err(error) if error.is_passing() => return Err(error.into()),
        Err(error) if error.is_damage() => ControlRow { damage: Some(error.detail()), ..row },
        Err(error) => ControlRow { population: Err(error.detail()), ..row },
    })
}

async fn front(scope: Scope, query: Fields) -> Result<Html<String>> {
    match scope.grant().role {
        Role::Owner => crate::home::routes::page(&scope, Fields::default(), None),
        Role::Committee => Err(Problem::Elsewhere("/report".into())),
        // A token has no browser to prove with.
        Role::Auditor if scope.has_session() => crate::workbench::page(&scope, &query),
        _ => overview(scope, query).await,
    }
}

async fn overview(scope: Scope, query: Fields) -> Result<Html<String>> {
    let controls = scope.controls()?;
    let period = scope.period(query.parse("period")?, controls.iter().filter_map(|(_, it)| it.as_ref().ok()))?;
    let survey = Survey::new(&scope, controls.len())?;
    Ok(scope.render(OverviewPage {
        rows: controls.par_iter().map(|(id, control)| row(id, control, period, &survey)).collect::<Result<_>>()?,
        selection: Selection::read(|name| query.get(name))?,
        period: scope.period_choice(period)?,
        slips: Slips::of_admin(&scope, controls.iter().filter_map(|(_, it)| it.as_ref().ok()))?,
        tampered: scope.visit.portal.settings.demo.iter().flat_map(|demo| demo.tampered.clone()).collect(),
    }))
}

async fn runs(scope: Scope, Named(id): Named<ControlId>, Sought(filter): Sought) -> Result<Html<String>> {
    let control = scope.control(&id)?;
    let period = control.period(filter.period)?;
    let listing = control.runs(Some(period))?;
    let (results, conflicts) = (listing.bodies.iter().map(|it| it.body.result).collect(), conflicting(&listing.bodies));
    let (runs, heading) = (filter.page_of(listing.bodies)?, scope.heading(&control, period, listing.damage)?);
    Ok(scope.render(ControlPage { heading, results, runs, conflicts }))
}
