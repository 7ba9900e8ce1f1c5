//! Signing packs. The statements go to the provider as a nonce, and wait for its answer in the browser's cookies.

use axum::{
    Extension,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::{Deserialize, Serialize};
use tickmark_audit::{Error, pack::Review, random};
use tickmark_evidence::{
    ControlId, Digest,
    access::Role,
    action::Action,
    entry::Opening,
    period::Period,
    population::Freeze,
    sign_off::{Authentication, Draft, MAX_TRIP, Meaning, SignOff, Statement, nonce},
};

use super::pages::{BarredPage, Choice, ProviderPage, SigningPage};
use crate::{
    http::{
        Attempt, Caller, Desk, Fields, Posted, Problem, Result, Route, Scope, SignsIn, Visit, Write, Writer,
        session::setting,
    },
    sign_in::sign_on::{callback_address, finish, is_answer_to},
};

const PARCEL: &str = "signing";
/// Hundreds of packs, each with the signer's own words.
const SIGNING_BYTES: usize = 1 << 20;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/sign-offs", page).to(&[Role::Owner], Action::ListedPacks),
        Route::post("/sign-offs", sign).to(&[Role::Owner], Action::SignedOff).writing().taking(SIGNING_BYTES),
    ]
}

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

/// The caller's name, if they are a person who may sign at all.
pub(super) fn signer(scope: &Scope) -> Result<&str> {
    if !scope.has_session() {
        return Err(Problem::forbidden("a token never signs; sign in to the portal, and sign there"));
    }
    may_sign(scope.caller.person().map_or(&[scope.grant().role], |it| &it.roles))?;
    Ok(&scope.grant().subject)
}

/// The same, with all that the emitter would refuse them for, so that a page says it before they write anything.
pub(super) fn unbarred_signer(scope: &Scope) -> Result<&str> {
    let name = signer(scope)?;
    scope.visit.portal.grants()?.bar_to_signing(name, scope.now()).map_or(Ok(name), |why| Err(Problem::Forbidden(why)))
}

fn may_sign(roles: &[Role]) -> Result<()> {
    match roles.iter().find(|role| matches!(role, Role::Auditor | Role::Admin)) {
        Some(role) => Err(Problem::Forbidden(format!(
            "you also have the {role} role, and auditors and admins never sign; name a delegate, or have that role taken away"
        ))),
        None if roles.contains(&Role::Owner) => Ok(()),
        None => Err(Problem::forbidden("only an owner signs, and you do not have that role")),
    }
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
    fn all(form: &Fields) -> Result<Vec<Self>> {
        let read = |(n, pack): (&str, &String)| {
            let [control, period, freeze] = <[&str; 3]>::try_from(pack.split(' ').collect::<Vec<_>>()).ok()?;
            let meaning = match form.get(&format!("meaning.{n}")) {
                None => None,
                Some(chosen) => Some(Meaning::ALL.into_iter().find(|it| it.as_str() == chosen)?),
            };
            let (control, freeze) = (control.parse().ok()?, freeze.parse().ok()?);
            let period = period.parse().ok().filter(|it| matches!(it, Period::Quarter(..)))?;
            let words = form.as_typed(&format!("words.{n}")).unwrap_or_default().into();
            Some(Self { control, period, freeze, meaning, words, refusal: None })
        };
        let packs = form.0.iter().filter_map(|(name, value)| Some((name.strip_prefix("pack.")?, value)));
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
}

fn review(scope: &Scope, control: &ControlId, period: Period) -> Result<Review, Error> {
    scope.control(control)?.review(period)
}

fn form(scope: &Scope, choices: Vec<Choice>, done: Vec<Review>, refusal: Option<String>) -> Html<String> {
    let (signer, is_weaker) = (scope.grant().subject.clone(), scope.caller.person().is_none());
    scope.render(SigningPage { choices, signer, is_weaker, done, refusal })
}

/// The form again, on the packs as they are now, with all that was typed.
fn refuse(scope: &Scope, typed: Vec<Typed>, done: Vec<Review>, refusal: Option<String>) -> Result<Response> {
    let choice = |Typed { control, period, freeze, meaning, words, refusal }| {
        let review = review(scope, &control, period)?;
        let changes = review.changes_since(freeze.head.size);
        let last = review.signed.last().map(|it| it.entry);
        // A choice was made on what they saw, so it is not carried over to anything else.
        let meaning = Option::filter(meaning, |_| changes.is_empty() && last < Some(freeze.head.size));
        Ok(Choice { review, meaning, words, refusal, changes })
    };
    let choices = typed.into_iter().map(choice).collect::<Result<_>>()?;
    Ok((StatusCode::UNPROCESSABLE_ENTITY, form(scope, choices, done, refusal)).into_response())
}

/// Each pack has a log of its own, so one that is refused does not stop the others.
fn seal(
    scope: &Scope,
    desk: &dyn Desk,
    seed: Digest,
    statements: &[Statement],
    by: &Authentication,
) -> Result<Response> {
    let (mut done, mut refused) = (Vec::new(), Vec::new());
    for (n, statement) in statements.iter().enumerate() {
        match desk.seal(&scope.grant().subject, Write::SignOff(&SignOff::new(statement, salt(seed, n), by.clone()))) {
            Ok(()) => done.push(statement),
            Err(problem) => refused.push(Typed { refusal: Some(problem.to_string()), ..Typed::of(statement) }),
        }
    }
    if !refused.is_empty() {
        let done = done.iter().map(|it| review(scope, &it.control_id, it.period)).collect::<Result<_, _>>()?;
        return refuse(scope, refused, done, None);
    }
    let packs: Vec<_> = done.iter().map(|it| format!("{}+{}", it.control_id, it.period)).collect();
    let address = match done[..] {
        [it] => format!("/controls/{}/pack?period={}#sign-offs", it.control_id, it.period),
        _ => format!("/sign-offs?signed={}", packs.join(",")),
    };
    Ok(Redirect::to(&address).into_response())
}

async fn page(scope: Scope, query: Fields) -> Result<Html<String>> {
    if let Err(problem) = unbarred_signer(&scope) {
        return Ok(scope.render(BarredPage { why: problem.to_string(), awaiting: scope.awaiting()? }));
    }
    let named = query.get("signed").into_iter().flat_map(|list| list.split(','));
    let named = named.filter_map(|it| it.split_once(' ')).filter_map(|(id, it)| id.parse().ok().zip(it.parse().ok()));
    let done = named.map(|(control, period)| review(&scope, &control, period)).collect::<Result<_, _>>()?;
    let reviews = scope.awaiting()?.into_iter().map(|it| review(&scope, &it.control, it.period));
    // One damaged pack must not keep the others from being signed. Its own page says what is wrong.
    let choices = reviews.filter(|it| !it.as_ref().is_err_and(Error::is_damage)).map(|it| it.map(Choice::new));
    Ok(form(&scope, choices.collect::<Result<_, _>>()?, done, None))
}

async fn sign(scope: Scope, Writer(desk): Writer, posted: Posted) -> Result<Response> {
    let (mut typed, name, mut statements) = (Typed::all(&posted.form())?, signer(&scope)?, Vec::new());
    for it in &mut typed {
        let control = scope.control(&it.control)?;
        // It refuses a quarter outside the caller's grant.
        control.population(it.period, control.freeze())?;
        let Some(meaning) = it.meaning else { continue };
        let draft =
            Draft { control: control.id, period: it.period, freeze: it.freeze, meaning, words: it.words.clone() };
        match desk.statement(name, &draft) {
            Err(Problem::Refused(why)) => it.refusal = Some(why),
            statement => statements.push(statement?),
        }
    }
    let refusal = match &statements[..] {
        _ if typed.iter().any(|it| it.refusal.is_some()) => "see below for why".into(),
        [] => "choose a statement for at least one pack".into(),
        all => {
            if let [only] = all {
                scope.note(&only.control_id, Some(only.period));
            }
            let Some((session, person)) = scope.caller.session.as_ref().zip(scope.caller.person()) else {
                return seal(&scope, &*desk, random()?, all, &Authentication::Link { credential: scope.grant().id() });
            };
            match leave_for_provider(&scope, &*desk, (&session.id, &person.email), statements) {
                Err(Problem::Unavailable(why) | Problem::TooLarge(why)) => why,
                page => return page,
            }
        }
    };
    refuse(&scope, typed, Vec::new(), Some(refusal))
}

fn leave_for_provider(
    scope: &Scope,
    desk: &dyn Desk,
    (session, email): (&str, &str),
    statements: Vec<Statement>,
) -> Result<Response> {
    let (portal, seed) = (&scope.visit.portal, random()?);
    let bound = portal.grants()?.bindings.get(email).map(|it| it.body.issuer.clone());
    let provider = portal.settings.providers.iter().find(|(_, issuer)| Some(issuer) == bound.as_ref());
    let (provider, issuer) = provider.cloned().ok_or_else(|| Caller::refusal(Some(&scope.caller)))?;
    let fresh_for = Some(nonce(&digests(seed, &statements)));
    let (url, attempt) = desk.begin_sign_on(&issuer, callback_address(&scope.visit)?, fresh_for)?;
    let (packs, trip) = (statements.len() as u64, Trip { attempt, session: session.into(), seed, statements });
    let why = "that is more than one sign-in can carry; leave some packs for a second one, or shorten your own words";
    let cookies = portal.sessions.parcel(PARCEL, &trip, MAX_TRIP)?.ok_or_else(|| Problem::TooLarge(why.into()))?;
    Ok(setting(cookies, ([("refresh", format!("0; url={url}"))], scope.render(ProviderPage { provider, url, packs }))))
}

/// The signing that the provider's answer belongs to; `None` if it answers an ordinary sign-in.
pub fn trip(visit: &Visit) -> Result<Option<Trip>> {
    Ok(visit.portal.sessions.read_parcel::<Trip>(PARCEL, visit)?.filter(|it| is_answer_to(visit, &it.attempt)))
}

pub fn callback(visit: &Visit, desk: &dyn Desk, trip: &Trip) -> Result<Response> {
    let is_ours =
        |it: &Caller| it.credential.role == Role::Owner && it.session.as_ref().is_some_and(|it| it.id == trip.session);
    let ended = "nothing was signed, as the session that chose the statements has ended; sign in, and sign again";
    let scope =
        Caller::of(visit)?.filter(is_ours).and_then(|it| visit.scope_of(&it)).ok_or(Problem::forbidden(ended))?;
    let response = match authenticate(&scope, desk, trip) {
        Ok(by) => seal(&scope, desk, trip.seed, &trip.statements, &by),
        Err(problem) => {
            refuse(&scope, trip.statements.iter().map(Typed::of).collect(), Vec::new(), Some(problem.to_string()))
        }
    };
    let response = response.unwrap_or_else(|problem| visit.problem_page(Some(&scope.caller), &problem));
    Ok(setting(visit.portal.sessions.no_parcel(PARCEL), (Extension(SignsIn(scope.grant().clone())), response)))
}

fn authenticate(scope: &Scope, desk: &dyn Desk, trip: &Trip) -> Result<Authentication> {
    let (name, signed_in) = (signer(scope)?, finish(&scope.visit, desk, &trip.attempt)?);
    if scope.visit.portal.grants()?.bindings.get(name).is_none_or(|it| it.body != signed_in.binding) {
        return Err(Problem::Forbidden(format!(
            "the sign-in was not with the account of {name}, and nobody signs for another person; sign again with your own"
        )));
    }
    may_sign(&signed_in.roles)?;
    let no_key = "the provider's key is of a kind that auditors cannot check; tell the portal's operator";
    let (key, statements) = (signed_in.key.ok_or(Problem::forbidden(no_key))?, digests(trip.seed, &trip.statements));
    let advice = "sign again, and if you are not asked to sign in or this comes again, tell the portal's operator";
    let checked = |not_fresh| -> Result<Authentication> {
        let (statements, id_token) = (statements.clone(), signed_in.id_token.clone());
        let by = Authentication::SignOn { statements, id_token, key: key.clone(), not_fresh };
        for (n, statement) in trip.statements.iter().enumerate() {
            let checked = SignOff::new(statement, salt(trip.seed, n), by.clone()).check_sign_in(scope.now());
            checked.map_err(|why| Problem::Forbidden(format!("{why}; {advice}")))?;
        }
        Ok(by)
    };
    checked(false).or_else(|refusal| if signed_in.reauthenticates { Err(refusal) } else { checked(true) })
}
