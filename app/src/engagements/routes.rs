//! The admin's page: engagements, tokens and people.

use axum::{
    Json,
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::Serialize;
use tickmark_audit::{Control, Grants};
use tickmark_evidence::{
    ControlId, Time,
    access::Role,
    action::Action,
    engagement::{self, Engagement},
    time::DAY,
};
use utoipa::ToSchema;

use super::EngagementsPage;
use crate::{
    Address,
    http::{Fields, Posted, Problem, Result, Route, Scope, Write, Writer},
};

const PATH: &str = "/engagements";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/engagements", show).to(&[Role::Admin], Action::ListedAccess),
        Route::post("/engagements", change).to(&[Role::Admin], Action::ChangedAccess).writing(),
        Route::get("/api/v1/engagements", list)
            .to(&[Role::Admin], Action::ListedAccess)
            .about("Every engagement, with its state", &[])
            .giving::<Engagements>(),
    ]
}

#[derive(Serialize, ToSchema)]
pub struct Engagements {
    /// Each with its terms, and a `state`: awaiting_approval, not_yet_open, open, expired or revoked.
    #[schema(value_type = Vec<Object>)]
    pub engagements: Vec<Stated>,
}

#[derive(Serialize)]
pub struct Stated {
    #[serde(flatten)]
    standing: engagement::Standing,
    state: engagement::State,
}

impl Stated {
    pub fn of(standing: &engagement::Standing, now: Time) -> Self {
        Self { standing: standing.clone(), state: standing.state(now) }
    }
}

impl Engagements {
    pub fn of(grants: &Grants, now: Time) -> Self {
        Self { engagements: grants.engagements.iter().map(|it| Stated::of(it, now)).collect() }
    }
}

/// The admin's name. One who sees only part of the archive could otherwise grant more than they have.
fn manager(scope: &Scope) -> Result<&str> {
    let grant = Some(scope.grant()).filter(|it| it.controls.is_empty() && it.period.is_none());
    let limited = || Problem::forbidden("an admin whose own access is limited cannot manage access; ask another admin");
    Ok(&grant.ok_or_else(limited)?.subject)
}

fn page(scope: &Scope, typed: Fields, refusal: Option<String>) -> Result<Html<String>> {
    let title = |control: Option<Control>| Some(control?.schedule.latest()?.title.clone());
    Ok(scope.render(EngagementsPage {
        manager: manager(scope)?,
        now: scope.now(),
        grants: &*scope.visit.portal.grants()?,
        controls: scope.controls()?.into_iter().map(|(id, control)| (id, title(control.ok()))).collect(),
        always_approve: scope.visit.portal.settings.second_approver,
        has_providers: !scope.visit.portal.settings.providers.is_empty(),
        typed: Address { path: PATH.into(), query: typed.0 },
        refusal,
    }))
}

async fn show(scope: Scope) -> Result<Html<String>> {
    page(&scope, Fields::default(), None)
}

async fn list(scope: Scope) -> Result<Json<Engagements>> {
    manager(&scope)?;
    Ok(Json(Engagements::of(&*scope.visit.portal.grants()?, scope.now())))
}

fn terms(scope: &Scope, form: &Fields) -> Result<Engagement> {
    let controls: Vec<ControlId> = form.all("control")?;
    // A forgotten tick must not grant everything.
    if controls.is_empty() == form.get("all_controls").is_none() {
        return Err(Problem::bad("tick either the controls that it covers, or \"All controls\""));
    }
    let people = form.required("people")?.split([',', ';', ' ', '\n', '\r']);
    let moment = |text, after| Time::from_day_or_time(text, after).map_err(|why| Problem::Refused(why.0));
    Ok(Engagement {
        name: form.required("name")?.into(),
        people: people.filter(|it| !it.is_empty()).map(String::from).collect(),
        controls,
        period: form.required("period")?.parse()?,
        fiscal: scope.fiscal()?,
        opens: form.get("from").map_or(Ok(scope.now()), |day| moment(day, 0))?,
        closes: moment(form.required("to")?, DAY)?,
        granted_by: scope.grant().subject.clone(),
        needs_approval: form.get("second_approver").is_some() || scope.visit.portal.settings.second_approver,
    })
}

fn asked_of<'a>(scope: &Scope, form: &'a Fields) -> Result<Write<'a>> {
    Ok(match form.required("action")? {
        "grant" => Write::Grant { terms: terms(scope, form)?, by_link: form.get("by_link").is_some() },
        "add" => Write::AddPerson {
            engagement: form.required("engagement")?,
            person: form.required("person")?,
            by_link: form.get("by_link").is_some(),
            always_approve: scope.visit.portal.settings.second_approver,
        },
        "approve" => match (form.required("engagement")?, form.get("person")) {
            (engagement, Some(person)) => Write::ApprovePerson { engagement, person },
            (engagement, None) => Write::Approve { engagement },
        },
        "revoke" => Write::Withdraw { engagement: form.required("engagement")?, person: form.get("person") },
        "revoke_token" => Write::Revoke { credential: form.required("id")? },
        "unbind" => Write::Unbind { email: form.required("email")? },
        _ => return Err(Problem::bad("this is no action of the page; reload it")),
    })
}

/// A refusal shows the page again, with all that was typed.
async fn change(scope: Scope, Writer(desk): Writer, posted: Posted) -> Result<Response> {
    let (by, form) = (manager(&scope)?, posted.form());
    match asked_of(&scope, &form).and_then(|write| desk.seal(by, write)) {
        Ok(()) => Ok(Redirect::to(PATH).into_response()),
        Err(problem @ Problem::Unavailable(_)) => Err(problem),
        Err(problem) => Ok(problem.shown_in(page(&scope, form, Some(problem.to_string()))?)),
    }
}
