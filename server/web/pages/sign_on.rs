//! Single sign-on. The emitter talks to the provider, so a portal alone holds no client secret.

use serde::{Deserialize, Serialize};
use tickmark_app::SwitchPage;
use tickmark_emitter::Emitter;
use tickmark_evidence::{Time, access::Role, time::MINUTE};

use super::{problem, signing};
use crate::{
    provider::{Attempt, Authenticated, Failure},
    web::{
        Call, Desk, Portal, Problem, Reply, Request, Result,
        session::{Holder, Person, Session, local},
    },
};

const COOKIE: &str = "sign-on";
/// Time enough to find a second factor.
const PATIENCE: i64 = 10 * MINUTE;

#[derive(Serialize, Deserialize)]
struct Trip {
    attempt: Attempt,
    started: Time,
    next: String,
}

pub fn callback_address(portal: &Portal, request: &Request) -> Result<String> {
    let own = request.loopback_host().map(|host| format!("http://{host}"));
    let base = portal.public_url.clone().or(own);
    let base =
        base.ok_or_else(|| Problem::unavailable("single sign-on is not set up", "set public_url in tickmark.toml"))?;
    Ok(format!("{base}/callback"))
}

pub fn down(cause: anyhow::Error) -> Problem {
    Problem::unavailable("the sign-in provider does not answer", format!("{cause:#}"))
}

pub fn begin(portal: &Portal, request: &Request, desk: &Desk) -> Result<Reply> {
    let provider = desk.providers.get(request.part_as::<usize>("provider")?).ok_or_else(Problem::not_found)?;
    let (url, attempt) = provider.begin(callback_address(portal, request)?, None).map_err(down)?;
    // A longer address would not fit in the cookie.
    let next = local(request.param("next").filter(|next| next.len() < 1500)).into();
    let trip = Trip { attempt, started: portal.clock.now(), next };
    Ok(Reply::redirect(&url).header("set-cookie", portal.sessions.cookie(COOKIE, &trip, PATIENCE)?))
}

fn stale() -> Problem {
    Problem::forbidden("this sign-in was not started in this browser, or took too long; start again")
}

pub fn finish(request: &Request, desk: &Desk, attempt: &Attempt) -> Result<Authenticated> {
    let provider = desk.providers.iter().find(|it| it.issuer == attempt.issuer).ok_or_else(stale)?;
    let code = request
        .param("code")
        .ok_or_else(|| Problem::forbidden("the sign-in was cancelled or refused at the provider; start again"))?;
    provider.finish(attempt, code).map_err(|failure| match failure {
        Failure::Down(cause) => down(cause),
        Failure::Refused(why) => Problem::forbidden(why),
    })
}

pub fn callback(portal: &Portal, request: &Request, desk: &Desk) -> Result<Reply> {
    if let Some(trip) = signing::trip(portal, request)? {
        return signing::callback(portal, request, desk, &trip);
    }
    let is_ours = |trip: &Trip| {
        trip.attempt.is_answered_by(request.param("state"), request.param("iss"))
            && portal.clock.now() < trip.started.plus(PATIENCE)
    };
    let trip = portal.sessions.read_cookie(COOKIE, request)?.filter(is_ours).ok_or_else(stale)?;
    let authenticated = finish(request, desk, &trip.attempt)?;
    Ok(admit(portal, desk, authenticated, &trip.next)?.header("set-cookie", portal.sessions.no_cookie(COOKIE)))
}

fn admit(
    portal: &Portal,
    emitter: &Emitter,
    Authenticated { binding, roles, .. }: Authenticated,
    next: &str,
) -> Result<Reply> {
    let (email, now) = (binding.email.clone(), portal.clock.now());
    let no_role =
        || Problem::forbidden(format!("{email} has no role here; ask the company to add you to the right group"));
    let mut person = Person {
        email: email.clone(),
        binding: u64::MAX,
        role: *roles.first().ok_or_else(no_role)?,
        roles,
        engagement: None,
    };
    let grants = portal.archive.grants()?;
    let refuse = |person: &Person, why: String| {
        let mut reply = problem(portal, None, &Problem::forbidden(why));
        reply.signs_in = Some(person.credential(&grants, now));
        Ok(reply)
    };
    // Nothing is sealed about someone who gets no access.
    let Some(first) = person.capacities(&grants, now).into_iter().next() else {
        return refuse(&person, format!("no open engagement names {email}; ask your contact at the company for one"));
    };
    (person.role, person.engagement) = first;
    person.binding = match emitter.bind(&binding) {
        Err(tickmark_emitter::Error::Invalid(why)) => return refuse(&person, why.0),
        bound => bound?,
    };
    let session = Session::open(emitter, Holder::Person(person.clone()))?;
    portal.sessions.enter(&session, person.credential(&grants, portal.sessions.ends(&session)), Some(next))
}

impl Call<'_> {
    fn capacities(&self) -> Result<Vec<(Role, Option<String>)>> {
        let (grants, own) = (self.portal.archive.grants()?, &self.caller.credential);
        Ok(self.caller.person().map_or_else(
            || vec![(own.role, own.engagement.clone())],
            |it| it.capacities(&grants, self.portal.clock.now()),
        ))
    }
}

pub fn choices(call: &Call) -> Result<Reply> {
    call.render(SwitchPage { capacities: call.capacities()? })
}

pub fn switch(call: &Call) -> Result<Reply> {
    let (portal, request) = (call.portal, call.request);
    let chosen = (request.field("role").unwrap_or_default().parse()?, request.field("engagement"));
    let signed_on = call.caller.session.as_ref().zip(call.caller.person());
    let is_theirs = call.capacities()?.contains(&chosen);
    let (session, person) = signed_on
        .filter(|_| is_theirs)
        .ok_or_else(|| Problem::forbidden("you cannot act in that role; choose one from the list"))?;
    let person = Person { role: chosen.0, engagement: chosen.1, ..person.clone() };
    let credential = person.credential(&*portal.archive.grants()?, portal.sessions.ends(session));
    let mut session = session.clone();
    session.holder = Holder::Person(person);
    portal.sessions.enter(&session, credential, None)
}
