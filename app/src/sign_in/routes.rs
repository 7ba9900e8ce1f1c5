//! Signing in with a link or as one of the demo's people, and signing out.

use axum::response::{Html, IntoResponse, Redirect, Response};
use tickmark_evidence::{access::Credential, action::Action};

use super::{LinkPage, SignInPage};
use crate::http::{
    Desk, Fields, Named, PEOPLE, Posted, Problem, Result, Route, Scope, Visit, Write, Writer,
    session::{Holder, Session},
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/sign-in", show).open(),
        Route::post("/sign-in", as_persona).open().writing(),
        Route::get("/sign-in/{secret}", link).open(),
        Route::post("/sign-in/{secret}", redeem).open().writing(),
        Route::post("/sign-out", sign_out).to(PEOPLE, Action::SignedOut).writing(),
    ]
}

async fn show(visit: Visit, query: Fields) -> Html<String> {
    visit.render(SignInPage {
        settings: &visit.portal.settings,
        next: query.get("next"),
        has_ended: false,
        refusal: None,
    })
}

/// What a page answers to someone who is not signed in.
pub fn needed(visit: &Visit, problem: &Problem, has_ended: bool) -> Response {
    if visit.portal.settings.demo.is_some() && visit.target() == "/" {
        return Redirect::to("/sign-in").into_response();
    }
    let (settings, next) = (&visit.portal.settings, visit.way_back());
    problem.shown_in(visit.render(SignInPage { settings, next: next.as_deref(), has_ended, refusal: None }))
}

fn enter(visit: &Visit, desk: &dyn Desk, link: Credential, next: Option<&str>) -> Result<Response> {
    visit.portal.sessions.enter(&Session::open(desk, Holder::Link(link.id()), visit.portal.now())?, link, next)
}

async fn as_persona(visit: Visit, Writer(desk): Writer, posted: Posted) -> Result<Response> {
    let (demo, form) = (visit.portal.settings.demo.as_ref().filter(|_| visit.loopback_host().is_some()), posted.form());
    let persona = form.get("persona").and_then(|n| demo?.personas.get(n.parse::<usize>().ok()?));
    enter(&visit, &*desk, persona.ok_or(Problem::NotFound)?.credential.clone(), form.get("next"))
}

/// Mail scanners open links, so opening one does not use it up: the page's form does.
async fn link(visit: Visit) -> Html<String> {
    visit.render(LinkPage)
}

async fn redeem(visit: Visit, Named(secret): Named<String>, Writer(desk): Writer) -> Result<Response> {
    enter(&visit, &*desk, desk.redeem(secret.trim())?, visit.query.get("next"))
}

async fn sign_out(scope: Scope, Writer(desk): Writer) -> Result<Response> {
    if let Some(session) = &scope.caller.session {
        desk.seal(&scope.grant().subject, Write::SignOut { session: &session.id })?;
    }
    Ok(scope.visit.portal.sessions.end())
}
