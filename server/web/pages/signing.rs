//! Signing packs. The statements go to the provider as a nonce, and wait for its answer in the browser's cookies.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tickmark_app::{
    Address,
    pack::{Choice, ProviderPage, Review, SigningPage},
};
use tickmark_archive::random;
use tickmark_emitter::{Draft, Error};
use tickmark_evidence::{
    ControlId, Digest, Invalid,
    access::Role,
    entry::Opening,
    period::Period,
    population::Freeze,
    sign_off::{Authentication, MAX_TRIP, Meaning, SignOff, Statement, nonce},
};

use super::sign_on::{callback_address, down, finish};
use crate::{
    provider::Attempt,
    web::{Call, Caller, Desk, Portal, Problem, Reply, Request, Result, packs::may_sign},
};

const PARCEL: &str = "signing";

#[derive(Serialize, Deserialize)]
pub struct Trip {
    attempt: Attempt,
    session: String,
    /// Each statement's salt follows from it.
    seed: Digest,
    statements: Vec<Statement>,
}

fn salt(seed: Digest, position: usize) -> Digest {
    Digest::of(format!("{seed} {position}"))
}

fn digests(seed: Digest, statements: &[Statement]) -> Vec<Digest> {
    statements.iter().enumerate().map(|(n, it)| Opening::new(salt(seed, n), it).digest()).collect()
}

/// One pack of the form, as it was filled in.
struct Typed {
    control: ControlId,
    period: Period,
    freeze: Freeze,
    meaning: Option<Meaning>,
    words: String,
    refusal: Option<String>,
}

impl Typed {
    fn all(request: &Request) -> Result<Vec<Self>> {
        let fields = Address { path: String::new(), query: request.fields() };
        let read = |(n, pack): (&str, &String)| {
            let [control, period, freeze] = <[&str; 3]>::try_from(pack.split(' ').collect::<Vec<_>>()).ok()?;
            let meaning = match fields.get(&format!("meaning.{n}")) {
                "" => None,
                chosen => Some(Meaning::ALL.into_iter().find(|it| it.as_str() == chosen)?),
            };
            let (control, freeze) = (control.parse().ok()?, freeze.parse().ok()?);
            let period = period.parse().ok().filter(|it| matches!(it, Period::Quarter(..)))?;
            Some(Self {
                control,
                period,
                freeze,
                meaning,
                words: fields.get(&format!("words.{n}")).into(),
                refusal: None,
            })
        };
        let packs = fields.query.iter().filter_map(|(name, value)| Some((name.strip_prefix("pack.")?, value)));
        let is_each_once = |all: &Vec<Self>| {
            let packs: std::collections::HashSet<_> =
                all.iter().map(|it| (&it.control, it.period.to_string())).collect();
            !all.is_empty() && packs.len() == all.len()
        };
        let all = packs.map(read).collect::<Option<_>>().filter(is_each_once);
        all.ok_or_else(|| Problem::bad("this is not the signing form; open the pack, and sign there"))
    }

    fn of(it: &Statement) -> Self {
        let Statement { control_id, period, freeze, meaning, words, .. } = it.clone();
        Self { control: control_id, period, freeze, meaning: Some(meaning), words, refusal: None }
    }

    /// Notes a refusal, and hands on what is no fault of the form.
    fn note<T>(&mut self, result: Result<T, Error>) -> Result<Option<T>> {
        if let Err(Error::Invalid(Invalid(why))) = result {
            self.refusal = Some(why);
            return Ok(None);
        }
        Ok(Some(result?))
    }
}

impl Call<'_> {
    fn review_of(&self, control: &ControlId, period: Period) -> Result<Review> {
        self.review(&self.control(control.clone())?, period)
    }

    fn signing_page(&self, choices: Vec<Choice>, done: Vec<Review>, refusal: Option<String>) -> Result<Reply> {
        let (signer, is_weaker) = (self.caller.credential.subject.clone(), self.caller.person().is_none());
        self.render(SigningPage { choices, signer, is_weaker, done, refusal })
    }

    /// The form again, on the packs as they are now, with all that was typed.
    fn refuse(&self, typed: Vec<Typed>, done: Vec<Review>, refusal: Option<String>) -> Result<Reply> {
        let choice = |Typed { control, period, freeze, meaning, words, refusal }| {
            let review = self.review_of(&control, period)?;
            let changes = review.changes_since(freeze.head.size);
            let last = review.signed.last().map(|it| it.entry);
            // A choice was made on what they saw, so it is not carried over to anything else.
            let meaning = Option::filter(meaning, |_| changes.is_empty() && last < Some(freeze.head.size));
            Ok(Choice { review, meaning, words, refusal, changes })
        };
        let choices = typed.into_iter().map(choice).collect::<Result<_>>()?;
        Ok(self.signing_page(choices, done, refusal)?.status(StatusCode::UNPROCESSABLE_ENTITY))
    }

    /// Each pack has a log of its own, so one that is refused does not stop the others.
    fn seal(&self, desk: &Desk, seed: Digest, statements: &[Statement], by: &Authentication) -> Result<Reply> {
        let (mut done, mut refused) = (Vec::new(), Vec::new());
        for (n, statement) in statements.iter().enumerate() {
            match desk.sign(&SignOff::new(statement, salt(seed, n), by.clone())) {
                Ok(()) => done.push(statement),
                Err(error) => {
                    refused.push(Typed { refusal: Some(Problem::from(error).detail), ..Typed::of(statement) })
                }
            }
        }
        match (&done[..], refused.is_empty()) {
            ([it], true) => {
                Ok(Reply::redirect(&format!("/controls/{}/pack?period={}#sign-offs", it.control_id, it.period)))
            }
            (_, true) => {
                let packs: Vec<_> = done.iter().map(|it| format!("{}+{}", it.control_id, it.period)).collect();
                Ok(Reply::redirect(&format!("/sign-offs?signed={}", packs.join(","))))
            }
            _ => {
                let done = done.iter().map(|it| self.review_of(&it.control_id, it.period)).collect::<Result<_>>()?;
                self.refuse(refused, done, None)
            }
        }
    }
}

pub fn page(call: &Call) -> Result<Reply> {
    if let Err(problem) = call.signer() {
        return call.signing_page(Vec::new(), Vec::new(), Some(problem.detail));
    }
    let named = call.request.param("signed").into_iter().flat_map(|list| list.split(','));
    let named = named.filter_map(|it| it.split_once(' ')).filter_map(|(id, it)| id.parse().ok().zip(it.parse().ok()));
    let done = named.map(|(control, period)| call.review_of(&control, period)).collect::<Result<_>>()?;
    let reviews = call.awaiting()?.into_iter().map(|it| call.review_of(&it.control, it.period));
    // One damaged pack must not keep the others from being signed. Its own page says what is wrong.
    let choices = reviews.filter(|it| !it.as_ref().is_err_and(Problem::is_damage)).map(|it| it.map(Choice::new));
    call.signing_page(choices.collect::<Result<_>>()?, done, None)
}

pub fn sign(call: &Call, desk: &Desk) -> Result<Reply> {
    let (mut typed, name, mut statements) = (Typed::all(call.request)?, call.signer()?, Vec::new());
    for it in &mut typed {
        let control = call.control(it.control.clone())?;
        // It refuses a quarter outside the caller's grant.
        call.population(&control, it.period, control.view.freeze())?;
        let Some(meaning) = it.meaning else { continue };
        let draft = Draft {
            control: it.control.clone(),
            period: it.period,
            freeze: it.freeze,
            meaning,
            words: it.words.clone(),
        };
        statements.extend(it.note(desk.statement(&draft, name))?);
    }
    if typed.iter().any(|it| it.refusal.is_some()) {
        return call.refuse(typed, Vec::new(), Some("see below for why".into()));
    }
    match &statements[..] {
        [] => return call.refuse(typed, Vec::new(), Some("choose a statement for at least one pack".into())),
        [only] => call.note(&only.control_id, Some(only.period)),
        _ => {}
    }
    let (portal, seed) = (call.portal, random()?);
    let Some((session, person)) = call.caller.session.as_ref().zip(call.caller.person()) else {
        return call.seal(desk, seed, &statements, &Authentication::Link { credential: call.caller.credential.id() });
    };
    let grants = portal.archive.grants()?;
    let issuer = grants.bindings.get(&person.email).map(|it| &it.body.issuer);
    let provider = desk
        .providers
        .iter()
        .find(|it| Some(&it.issuer) == issuer)
        .ok_or_else(|| Caller::refusal(Some(call.caller)))?;
    let fresh_for = Some(nonce(&digests(seed, &statements)));
    let (url, attempt) = match provider.begin(callback_address(portal, call.request)?, fresh_for) {
        Ok(begun) => begun,
        Err(cause) => return call.refuse(typed, Vec::new(), Some(down(cause).detail)),
    };
    let (packs, trip) = (statements.len() as u64, Trip { attempt, session: session.id.clone(), seed, statements });
    let Some(cookies) = portal.sessions.parcel(PARCEL, &trip, MAX_TRIP)? else {
        let why =
            "that is more than one sign-in can carry; leave some packs for a second one, or shorten your own words";
        return call.refuse(typed, Vec::new(), Some(why.into()));
    };
    let refresh = format!("0; url={url}");
    let reply = call.render(ProviderPage { provider: provider.name.clone(), url, packs })?.header("refresh", refresh);
    Ok(cookies.into_iter().fold(reply, |reply, cookie| reply.header("set-cookie", cookie)))
}

/// The signing that the provider's answer belongs to; `None` if it answers an ordinary sign-in.
pub fn trip(portal: &Portal, request: &Request) -> Result<Option<Trip>> {
    Ok(portal
        .sessions
        .read_parcel::<Trip>(PARCEL, request)?
        .filter(|it| it.attempt.is_answered_by(request.param("state"), request.param("iss"))))
}

pub fn callback(portal: &Portal, request: &Request, desk: &Desk, trip: &Trip) -> Result<Reply> {
    let is_ours = |it: &Caller| {
        it.is_live && it.credential.role == Role::Owner && it.session.as_ref().is_some_and(|it| it.id == trip.session)
    };
    let ended = || {
        Problem::forbidden(
            "nothing was signed, as the session that chose the statements has ended; sign in, and sign again",
        )
    };
    let caller = Caller::of(portal, request)?.filter(is_ours).ok_or_else(ended)?;
    let call = Call::new(portal, request, &caller);
    let reply = match authenticate(&call, desk, trip) {
        Ok(by) => call.seal(desk, trip.seed, &trip.statements, &by),
        Err(problem) => call.refuse(trip.statements.iter().map(Typed::of).collect(), Vec::new(), Some(problem.detail)),
    };
    let mut reply = reply.unwrap_or_else(|problem| super::problem(portal, Some(&caller), &problem));
    reply.signs_in = Some(caller.credential.clone());
    Ok(portal.sessions.no_parcel(PARCEL).into_iter().fold(reply, |reply, cookie| reply.header("set-cookie", cookie)))
}

fn authenticate(call: &Call, desk: &Desk, trip: &Trip) -> Result<Authentication> {
    let (name, signed_in) = (call.signer()?, finish(call.request, desk, &trip.attempt)?);
    let grants = call.portal.archive.grants()?;
    if grants.bindings.get(name).is_none_or(|it| it.body != signed_in.binding) {
        return Err(Problem::forbidden(format!(
            "the sign-in was not with the account of {name}, and nobody signs for another person; sign again with your own"
        )));
    }
    may_sign(&signed_in.roles)?;
    let no_key =
        || Problem::forbidden("the provider's key is of a kind that auditors cannot check; tell the portal's operator");
    let (key, statements) = (signed_in.key.ok_or_else(no_key)?, digests(trip.seed, &trip.statements));
    let by = Authentication::SignOn { statements, id_token: signed_in.id_token, key };
    for (n, statement) in trip.statements.iter().enumerate() {
        SignOff::new(statement, salt(trip.seed, n), by.clone()).check_sign_in(call.portal.clock.now()).map_err(
            |why| {
                Problem::forbidden(format!(
                    "{why}; sign again, and if you are not asked to sign in, tell the portal's operator"
                ))
            },
        )?;
    }
    Ok(by)
}
