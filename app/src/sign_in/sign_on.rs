//! Single sign-on. The emitter talks to the provider, so a portal alone holds no client secret.

use axum::{
    Extension,
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::{Deserialize, Serialize};
use tickmark_audit::random;
use tickmark_evidence::{Time, access::Role, action::Action, time::MINUTE};

use super::{SignInPage, SwitchPage};
use crate::{
    http::{
        Attempt, Authenticated, Desk, Named, PEOPLE, Posted, Problem, Result, Route, Scope, SignsIn, Visit, Writer,
        session::{Holder, Person, Session, local, setting},
    },
    pack::signing_routes,
};

const COOKIE: &str = "sign-on";
/// Time enough to find a second factor.
const PATIENCE: i64 = 10 * MINUTE;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/sign-on/{provider}", begin).open().writing(),
        Route::get("/callback", callback).open().writing(),
        Route::get("/switch", choices).to(PEOPLE, Action::OpenedPage),
        Route::post("/switch", switch).to(PEOPLE, Action::SwitchedRole),
    ]
}

#[derive(Serialize, Deserialize)]
struct Trip {
    attempt: Attempt,
    started: Time,
    next: String,
}

pub fn callback_address(visit: &Visit) -> Result<String> {
    let base = visit.portal.settings.public_url.clone().or(visit.loopback_host().map(|host| format!("http://{host}")));
    let unset = || Problem::unavailable("single sign-on is not set up", "set public_url in tickmark.toml");
    Ok(format!("{}/callback", base.ok_or_else(unset)?))
}

/// From the parameters of the address that the provider sent the browser back to.
pub fn is_answer_to(visit: &Visit, attempt: &Attempt) -> bool {
    visit.query.get("state") == Some(&attempt.state) && visit.query.get("iss").is_none_or(|it| it == attempt.issuer)
}

async fn begin(visit: Visit, Named(nth): Named<usize>, Writer(desk): Writer) -> Result<Response> {
    let (_, issuer) = visit.portal.settings.providers.get(nth).ok_or(Problem::NotFound)?;
    // A provider that remembers an account asks for another only if it is told to sign in anew.
    let fresh_for = visit.query.get("account").map(|_| random()).transpose()?.map(|it| it.to_string());
    let (url, attempt) = desk.begin_sign_on(issuer, callback_address(&visit)?, fresh_for)?;
    // A longer address would not fit in the cookie.
    let next = local(visit.query.get("next").filter(|next| next.len() < 1500)).into();
    let trip = Trip { attempt, started: visit.portal.now(), next };
    Ok(setting([visit.portal.sessions.cookie(COOKIE, &trip, PATIENCE)?], Redirect::to(&url)))
}

pub fn finish(visit: &Visit, desk: &dyn Desk, attempt: &Attempt) -> Result<Authenticated> {
    if let Some(error) = visit.query.get("error") {
        return Err(Problem::refused_by_provider(error, visit.query.get("error_description")));
    }
    let cancelled = || Problem::forbidden("the sign-in was cancelled or refused at the provider; start again");
    desk.finish_sign_on(attempt, visit.query.get("code").ok_or_else(cancelled)?)
}

async fn callback(visit: Visit, Writer(desk): Writer) -> Result<Response> {
    if let Some(trip) = signing_routes::trip(&visit)? {
        return signing_routes::callback(&visit, &*desk, &trip);
    }
    let is_ours = |it: &Trip| is_answer_to(&visit, &it.attempt) && visit.portal.now() < it.started.plus(PATIENCE);
    let stale = || Problem::forbidden("this sign-in was not started in this browser, or took too long; start again");
    let trip = visit.portal.sessions.read_cookie(COOKIE, &visit)?.filter(is_ours).ok_or_else(stale)?;
    let admitted = admit(&visit, &*desk, finish(&visit, &*desk, &trip.attempt)?, &trip.next)?;
    Ok(setting([visit.portal.sessions.no_cookie(COOKIE)], admitted))
}

/// The ways in again, under why this one failed.
pub fn refused(visit: &Visit, problem: &Problem) -> Response {
    let (portal, refusal) = (&visit.portal, Some(problem.to_string()));
    let trip: Option<Trip> = portal.sessions.read_cookie(COOKIE, visit).ok().flatten();
    let next = trip.as_ref().map(|it| it.next.as_str());
    problem.shown_in(visit.render(SignInPage { settings: &portal.settings, next, has_ended: false, refusal }))
}

fn admit(visit: &Visit, desk: &dyn Desk, who: Authenticated, next: &str) -> Result<Response> {
    let Authenticated { binding, roles, .. } = who;
    let (portal, email, now) = (&visit.portal, &binding.email, visit.portal.now());
    let no_role =
        || Problem::Forbidden(format!("{email} has no role here; ask the company to add you to the right group"));
    let role = *roles.first().ok_or_else(no_role)?;
    let mut person = Person { email: email.clone(), binding: u64::MAX, role, roles, engagement: None };
    let grants = portal.grants()?;
    let refuse = |person: &Person, why| {
        let page = refused(visit, &Problem::Forbidden(why));
        Ok((Extension(SignsIn(person.credential(&grants, now))), page).into_response())
    };
    // Nothing is sealed about someone who gets no access.
    let Some(first) = person.capacities(&grants, now).into_iter().next() else {
        return refuse(&person, format!("no open engagement names {email}; ask your contact at the company for one"));
    };
    (person.role, person.engagement) = first;
    person.binding = match desk.bind(&binding) {
        Err(Problem::Refused(why)) => return refuse(&person, why),
        bound => bound?,
    };
    let session = Session::open(desk, Holder::Person(person.clone()), now)?;
    portal.sessions.enter(&session, person.credential(&grants, portal.sessions.ends(&session)), Some(next))
}

fn capacities(scope: &Scope) -> Result<Vec<(Role, Option<String>)>> {
    Ok(match scope.caller.person() {
        Some(person) => person.capacities(&*scope.visit.portal.grants()?, scope.now()),
        None => vec![(scope.grant().role, scope.grant().engagement.clone())],
    })
}

async fn choices(scope: Scope) -> Result<Html<String>> {
    Ok(scope.render(SwitchPage { capacities: capacities(&scope)?, next: None }))
}

/// For someone who has one of the `roles` that a page needs, but acts in another.
pub fn offer_switch(scope: &Scope, roles: &[Role]) -> Option<Html<String>> {
    let mut capacities = capacities(scope).ok()?;
    capacities.retain(|(role, _)| roles.contains(role));
    let next = Some(scope.visit.way_back().unwrap_or("/".into()));
    (!roles.contains(&scope.grant().role) && !capacities.is_empty())
        .then(|| scope.render(SwitchPage { capacities, next }))
}

async fn switch(scope: Scope, posted: Posted) -> Result<Response> {
    let (portal, form) = (&scope.visit.portal, posted.form());
    let chosen = (form.get("role").unwrap_or_default().parse()?, form.text("engagement"));
    let is_theirs = capacities(&scope)?.contains(&chosen);
    let signed_on = scope.caller.session.clone().zip(scope.caller.person()).filter(|_| is_theirs);
    let (mut session, person) =
        signed_on.ok_or_else(|| Problem::forbidden("you cannot act in that role; choose one from the list"))?;
    let person = Person { role: chosen.0, engagement: chosen.1, ..person.clone() };
    let credential = person.credential(&*portal.grants()?, portal.sessions.ends(&session));
    session.holder = Holder::Person(person);
    portal.sessions.enter(&session, credential, form.get("next"))
}
