//! A control's corrections, and the forms that propose and decide one.

use std::{cmp::Reverse, collections::HashSet};

use axum::response::{Html, IntoResponse, Redirect, Response};
use jiff::civil::Date;
use tickmark_audit::{Control, Error, READERS, corrections::receiver};
use tickmark_evidence::{
    ControlId,
    access::Role,
    action::Action,
    correction::{Claim, ProposalId, Proposed, Proposing},
    period::Period,
};

use super::{CorrectionsPage, ProposalForm};
use crate::{
    Address,
    http::{Desk, Fields, Named, Posted, Problem, Result, Route, Scope, Write, Writer},
};

pub(super) const CORRECTORS: &[Role] = &[Role::Owner, Role::Admin];
/// The form offers so many runs: those that did not pass, then the newest.
const OFFERED_RUNS: usize = 20;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/controls/{control}/corrections", show).to(READERS, Action::OpenedCorrections),
        Route::post("/controls/{control}/corrections", send).to(CORRECTORS, Action::ProposedCorrection).writing(),
        Route::post("/corrections/{correction}/approve", approve).to(CORRECTORS, Action::ApprovedCorrection).writing(),
        Route::post("/corrections/{correction}/decline", decline).to(CORRECTORS, Action::DeclinedCorrection).writing(),
    ]
}

pub(crate) fn concerns(it: &Proposed, control: &ControlId) -> bool {
    it.proposal.control_id == *control || receiver(&it.proposal.claim) == Some(control)
}

/// The control whose log it is about, and what it says.
fn claim_of(here: &ControlId, typed: &Fields) -> Result<(ControlId, Claim)> {
    let day = |it: &str| {
        let parsed = it.parse::<Date>().ok().filter(|_| it.len() == 10);
        parsed.ok_or_else(|| Problem::Bad(format!("{it:?} is not a day; write it like 2026-09-15")))
    };
    let listed = typed.get("exempt_dates").unwrap_or_default().split([',', ';', ' ', '\n']);
    let exempt_dates = listed.filter(|it| !it.is_empty()).map(day).collect::<Result<Vec<_>>>()?;
    let (frequency, effective_to) = (typed.parse("frequency")?, typed.get("effective_to").map(day).transpose()?);
    let is_of_schedule = frequency.is_some() || effective_to.is_some() || !exempt_dates.is_empty();
    let of_this = [
        is_of_schedule.then_some(Claim::Schedule { frequency, effective_to, exempt_dates }),
        typed.text("environment").map(|environment| Claim::NotProduction { environment }),
        typed.parse("belongs_to")?.map(|control| Claim::BelongsTo { control }),
    ];
    let of_another = typed.parse("sealed_under")?.map(|id| (id, Claim::BelongsTo { control: here.clone() }));
    let mut claims = of_this.into_iter().flatten().map(|claim| (here.clone(), claim)).chain(of_another);
    match (claims.next(), claims.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(Problem::bad(
            "a correction says one thing; give the true schedule (a frequency, a last day or days off), \
             or a run's environment, or the other control",
        )),
    }
}

pub(super) fn propose(scope: &Scope, desk: &dyn Desk, here: &Control, typed: &Fields) -> Result<ProposalId> {
    here.check_intact()?;
    let period: Period = typed.required("period")?.parse()?;
    scope.note(&here.id, Some(period));
    let (control, claim) = claim_of(&here.id, typed)?;
    match scope.rights(&control, period, receiver(&claim)) {
        Ok(rights) if rights.propose => {}
        // The same words whether the other control exists or not.
        Ok(_) | Err(Error::NotFound) if receiver(&claim).is_some() => {
            return Err(Problem::forbidden(
                "moving runs takes someone who answers for both controls; check the other id, or ask an admin",
            ));
        }
        Ok(_) => return Err(Problem::forbidden("only its owner, a delegate or an admin corrects a control; ask them")),
        Err(error) => return Err(error.into()),
    }
    let named = typed.0.iter().filter(|(name, _)| name == "runs" || name == "run").flat_map(|(_, ids)| ids.lines());
    let run_ids = named.map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect();
    let reason = typed.required("reason")?.replace("\r\n", "\n");
    let by = scope.grant().subject.clone();
    desk.propose(&Proposing { control, period, claim, run_ids, reason, by, stated: false })
}

/// Gives the control on whose page it shows.
pub(super) fn decide(scope: &Scope, desk: &dyn Desk, id: ProposalId, approves: bool) -> Result<ControlId> {
    let listed = scope.proposal(id)?;
    let proposal = listed.proposed.proposal;
    let control = receiver(&proposal.claim).unwrap_or(&proposal.control_id);
    scope.note(control, Some(proposal.period));
    if let Some(bar) = listed.bar.filter(|_| approves || !listed.may_withdraw) {
        return Err(Problem::forbidden(bar));
    }
    desk.seal(&scope.grant().subject, Write::Decide { proposal: id, approves })?;
    Ok(control.clone())
}

fn page(scope: &Scope, control: &Control, typed: Fields, refusal: Option<String>) -> Result<Html<String>> {
    // A period that was refused comes back in the form, as it was typed.
    let period = control.period(typed.parse("period").or_else(|why| refusal.as_ref().map(|_| None).ok_or(why))?)?;
    let mut runs = Vec::new();
    if control.may_propose() && matches!(typed.get("kind"), Some("test" | "away")) {
        let mut seen = HashSet::new();
        // A slot that reaches past the period brings its runs along.
        runs = control.population_now(period).map(|it| it.population.runs.into_values().collect()).unwrap_or_default();
        runs.sort_by_key(|it| Reverse((it.body.result, it.index)));
        runs.retain(|it| it.body.is_production() && seen.insert(it.body.run_id.clone()));
        runs.truncate(OFFERED_RUNS);
    }
    let days = typed.text("period").unwrap_or_else(|| period.to_string());
    let typed = Address { query: typed.0, ..scope.address() }.with("period", days);
    Ok(scope.render(CorrectionsPage {
        heading: scope.heading(control, period, None)?,
        proposals: scope.proposals(|it| concerns(it, &control.id))?,
        form: control.may_propose().then_some(ProposalForm { typed, refusal, runs }),
    }))
}

fn done(control: &ControlId, id: ProposalId) -> Redirect {
    Redirect::to(&Address::of(format!("/controls/{control}/corrections")).with("done", id).href())
}

async fn show(scope: Scope, Named(id): Named<ControlId>, query: Fields) -> Result<Html<String>> {
    page(&scope, &scope.control(&id)?, query, None)
}

/// A refusal shows the page again, with all that was typed.
async fn send(scope: Scope, Named(id): Named<ControlId>, Writer(desk): Writer, posted: Posted) -> Result<Response> {
    let control = scope.control(&id)?;
    match propose(&scope, &*desk, &control, &posted.form()) {
        Ok(proposal) => Ok(done(&id, proposal).into_response()),
        Err(problem) if !control.may_propose() => Err(problem),
        Err(problem) => Ok(problem.shown_in(page(&scope, &control, posted.form(), Some(problem.to_string()))?)),
    }
}

async fn approve(scope: Scope, Named(id): Named<ProposalId>, Writer(desk): Writer) -> Result<Redirect> {
    Ok(done(&decide(&scope, &*desk, id, true)?, id))
}

async fn decline(scope: Scope, Named(id): Named<ProposalId>, Writer(desk): Writer) -> Result<Redirect> {
    Ok(done(&decide(&scope, &*desk, id, false)?, id))
}
