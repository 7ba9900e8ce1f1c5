//! Signing in and out.

use axum::http::StatusCode;
use tickmark_app::{LinkPage, PersonaCard, SignInPage};

use super::render;
use crate::web::{Call, Desk, Portal, Problem, Reply, Request, Result};

fn sign_in_page(portal: &Portal, next: Option<&str>, has_ended: bool) -> Reply {
    let demo = portal.demo.as_ref().map(|(demo, _)| demo);
    let personas = demo.iter().flat_map(|demo| &demo.personas);
    let personas =
        personas.map(|it| PersonaCard { name: it.name.clone(), role: it.grant.role, blurb: it.blurb.clone() });
    render(
        portal,
        None,
        SignInPage {
            providers: portal.issuers.iter().map(|(name, _)| name.clone()).collect(),
            personas: personas.collect(),
            next: next.map(String::from),
            has_ended,
        },
    )
}

pub fn page(portal: &Portal, request: &Request) -> Result<Reply> {
    Ok(sign_in_page(portal, request.param("next"), false))
}

/// What a page answers to someone who is not signed in.
pub fn needed(portal: &Portal, request: &Request, has_ended: bool) -> Reply {
    if portal.demo.is_some() && request.address() == "/" {
        return Reply::redirect("/sign-in");
    }
    let next = Some(request.address()).filter(|_| request.method == "GET");
    sign_in_page(portal, next, has_ended).status(StatusCode::UNAUTHORIZED).header("www-authenticate", "Bearer")
}

pub fn as_persona(portal: &Portal, request: &Request, desk: &Desk) -> Result<Reply> {
    let is_loopback = request.loopback_host().is_some();
    let (_, credentials) = portal.demo.as_ref().filter(|_| is_loopback).ok_or_else(Problem::not_found)?;
    let credential = request
        .field("persona")
        .and_then(|n| credentials.get(n.parse::<usize>().ok()?))
        .ok_or_else(Problem::not_found)?;
    portal.sessions.enter_by_link(desk, credential.clone(), request.field("next").as_deref())
}

/// Mail scanners open links, so opening one does not use it up: the page's form does.
pub fn link_page(portal: &Portal, _: &Request) -> Result<Reply> {
    Ok(render(portal, None, LinkPage))
}

pub fn redeem(portal: &Portal, request: &Request, emitter: &Desk) -> Result<Reply> {
    match emitter.redeem(request.part("secret")) {
        Ok(credential) => portal.sessions.enter_by_link(emitter, credential, request.param("next")),
        Err(tickmark_emitter::Error::Invalid(why)) => Err(Problem::forbidden(why.0)),
        Err(cause) => Err(Problem::unavailable("the link cannot be checked", cause)),
    }
}

pub fn sign_out(call: &Call, emitter: &Desk) -> Result<Reply> {
    if let Some(session) = &call.caller.session {
        emitter.sign_out(&session.id)?;
    }
    Ok(call.portal.sessions.end())
}
