//! One answer for several incidents, from a form or a program. Each control's log takes it or refuses it by itself.

use axum::{
    Json,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickmark_evidence::{ControlId, Time, access::Role, action::Action, incident::Incident};
use utoipa::{ToSchema, openapi::Type};

use super::{AnswerForm, Outage, OutagePage};
use crate::{
    Address, count,
    follow_ups::routes::{UPLOAD_BYTES, answer_of, typed},
    home::routes::{Open, open, owned, task},
    http::{Desk, Fields, Member, Posted, Problem, Result, Route, Scope, Writer},
};

pub fn routes() -> Vec<Route> {
    const OWNER: &[Role] = &[Role::Owner];
    vec![
        Route::get("/outages", show).to(OWNER, Action::OpenedOutages),
        Route::post("/outages", answer).to(OWNER, Action::AnsweredOutage).writing().taking(UPLOAD_BYTES),
        Route::get("/api/v1/outages", list)
            .to(OWNER, Action::OpenedOutages)
            .about("Your open incidents that overlap in time and went wrong alike, in groups", &[])
            .giving::<Outages>(),
        Route::post("/api/v1/outages", seal)
            .to(OWNER, Action::AnsweredOutage)
            .writing()
            .taking(UPLOAD_BYTES)
            .about(
                "Seal one follow-up for several incidents. An error names those that took it; it is safe to send again",
                &[],
            )
            .reading("application/json", BODY)
            .reading("multipart/form-data", BODY)
            .giving::<Taken>(),
    ]
}

const BODY: &[Member] = &[
    ("incidents", Type::Array, "Required. Objects with control_id, from, to, failure and perhaps seen, as listed"),
    ("cause", Type::String, "Required"),
    ("action", Type::String, "Required"),
    ("resolved", Type::Boolean, "Required"),
    ("ticket", Type::String, "An http or https address"),
    ("compensating_control", Type::String, "What covered the risk meanwhile"),
    ("handled_on", Type::String, "The day on which it was handled earlier. It makes no late answer timely"),
    ("handled_in", Type::String, "The ticket that shows so, if that is not `ticket`"),
    ("attachment", Type::String, "In multipart only: a file of up to 10 MiB"),
];

/// An incident, as its owner saw it.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = OutageIncident)]
pub(super) struct Chosen {
    #[schema(value_type = String)]
    control_id: ControlId,
    #[schema(value_type = String)]
    from: Time,
    #[schema(value_type = String)]
    to: Time,
    failure: String,
    /// The entry of its last follow-up, or 0.
    seen: Option<u64>,
}

impl Chosen {
    pub(super) fn of(control: &ControlId, it: &Incident) -> Self {
        let (control_id, seen) = (control.clone(), Some(it.follow_ups.last().map_or(0, |it| it.index)));
        Self { control_id, from: it.first.start, to: it.last.start, failure: it.first.failure.clone(), seen }
    }

    /// A form sends a field for each, and a program one list.
    fn all(typed: &Fields) -> Result<Vec<Self>> {
        let fields = typed.0.iter().filter(|(name, _)| name == "incidents");
        let read = |value: serde_json::Result<Value>| match value? {
            list @ Value::Array(_) => serde_json::from_value::<Vec<Self>>(list),
            one => Ok(vec![serde_json::from_value(one)?]),
        };
        let values = fields.flat_map(|(_, text)| serde_json::Deserializer::from_str(text).into_iter::<Value>());
        let all = values.map(read).collect::<serde_json::Result<Vec<_>>>().map_err(|why| {
            Problem::Bad(format!("an incident cannot be read ({why}); give its control_id, from, to and failure"))
        })?;
        Ok(all.into_iter().flatten().collect())
    }

    fn is(&self, (_, needs, it): &Open) -> bool {
        needs.control_id == self.control_id && it.first.start <= self.to && self.from <= it.last.start
    }
}

#[derive(Serialize, ToSchema)]
struct Outages {
    outages: Vec<Listed>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Outage)]
struct Listed {
    incidents: Vec<Chosen>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = OutageAnswered)]
struct Taken {
    /// In the order of `incidents`.
    sealed: Vec<Placed>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = OutageFollowUp)]
struct Placed {
    control_id: String,
    entry: u64,
    new: bool,
}

fn seal_one(scope: &Scope, desk: &dyn Desk, it: &Chosen, typed: &Fields, posted: &Posted) -> Result<Placed> {
    let seen = it.seen.map(|it| it.to_string()).unwrap_or_default();
    let own =
        [("from", it.from.to_string()), ("to", it.to.to_string()), ("failure", it.failure.clone()), ("seen", seen)];
    let shared = typed.0.iter().filter(|(name, _)| name != "incidents").cloned();
    let fields = Fields(own.into_iter().map(|(name, text)| (name.into(), text)).chain(shared).collect());
    let answer = answer_of(&scope.control(&it.control_id)?, &fields, posted)?;
    let (entry, new) = desk.follow_up(&scope.grant().subject, &answer)?;
    Ok(Placed { control_id: it.control_id.to_string(), entry, new })
}

/// Takes those that are sealed out of `chosen`. An error says which those are, and why the others are not.
fn seal_all(
    scope: &Scope,
    desk: &dyn Desk,
    chosen: &mut Vec<Chosen>,
    typed: &Fields,
    posted: &Posted,
) -> Result<Vec<Placed>> {
    if chosen.is_empty() {
        return Err(Problem::bad("no incident is chosen; choose those that this answers"));
    }
    if typed.get("corrects").is_some() {
        return Err(Problem::bad("a correction is of one control's follow-up; send it to that control"));
    }
    let (mut sealed, mut refused) = (Vec::new(), Vec::new());
    chosen.retain(|it| match seal_one(scope, desk, it, typed, posted) {
        Ok(placed) => {
            sealed.push(placed);
            false
        }
        Err(problem) => {
            refused.push(problem);
            true
        }
    });
    let Some(first) = refused.first() else { return Ok(sealed) };
    if sealed.is_empty() && refused.iter().all(|it| it.to_string() == first.to_string()) {
        return Err(first.clone().after("nothing was sealed: "));
    }
    let done = match Vec::from_iter(sealed.iter().map(|it| format!("{} (entry {})", it.control_id, it.entry))) {
        names if names.is_empty() => "nothing was sealed".into(),
        names => format!("it is sealed for {}: {}", count(names.len() as u64, "incident"), names.join(", ")),
    };
    let not = chosen.iter().zip(&refused).map(|(it, why)| format!(". It is not sealed for {}: {why}", it.control_id));
    let words = done + &not.collect::<String>();
    let may_pass = refused.iter().any(|it| matches!(it, Problem::Unavailable(_)));
    Err(if may_pass { Problem::Unavailable(words) } else { Problem::Refused(words) })
}

/// After a refusal it has the incidents that are `left` ticked, as they are now.
fn page(scope: &Scope, refused: Option<(AnswerForm, &[Chosen])>) -> Result<Html<String>> {
    let (all, named) = (scope.controls()?, scope.visit.query.get("incident"));
    let owned = owned(scope, &all)?;
    let open = open(&owned);
    let is_named = |outage: &Outage| outage.incidents.iter().any(|it| Some(it.2.first.id.as_str()) == named);
    let mut listed = Outage::all(&open).into_iter().find(is_named).map(|it| it.incidents).unwrap_or_default();
    let (form, left) = match refused {
        Some((form, left)) => (form, Some(left)),
        None => {
            let first = listed.first().ok_or_else(|| Problem::Elsewhere("/".into()))?;
            (AnswerForm::after(first.2.follow_ups.last().map(|it| &it.body)), None)
        }
    };
    let is_ticked = |open: &Open| left.is_none_or(|left| left.iter().any(|it| it.is(open)));
    if left.is_some() {
        listed.retain(|it| !is_ticked(it));
        listed.splice(..0, open.iter().filter(|it| is_ticked(it)));
    }
    let tasks = listed.into_iter().map(|it| Ok((task(scope, it)?, is_ticked(it)))).collect::<Result<_>>()?;
    Ok(scope.render(OutagePage { tasks, form, address: scope.address(), now: scope.now() }))
}

async fn show(scope: Scope) -> Result<Html<String>> {
    page(&scope, None)
}

async fn answer(scope: Scope, Writer(desk): Writer, posted: Posted) -> Result<Response> {
    let typed = typed(&scope, &posted)?;
    let mut chosen = Chosen::all(&typed)?;
    match seal_all(&scope, &*desk, &mut chosen, &typed, &posted) {
        Ok(sealed) => Ok(Redirect::to(&Address::of("/").with("answered", sealed.len()).href()).into_response()),
        Err(problem) => Ok(problem.shown_in(page(&scope, Some((AnswerForm::refused(typed, &problem), &chosen)))?)),
    }
}

async fn list(scope: Scope) -> Result<Json<Outages>> {
    let all = scope.controls()?;
    let owned = owned(&scope, &all)?;
    let open = open(&owned);
    let listed = |outage: Outage| Listed {
        incidents: outage.incidents.iter().map(|it| Chosen::of(&it.1.control_id, &it.2)).collect(),
    };
    Ok(Json(Outages { outages: Outage::all(&open).into_iter().map(listed).collect() }))
}

async fn seal(scope: Scope, Writer(desk): Writer, posted: Posted) -> Result<(StatusCode, Json<Taken>)> {
    let typed = typed(&scope, &posted)?;
    let sealed = seal_all(&scope, &*desk, &mut Chosen::all(&typed)?, &typed, &posted)?;
    Ok((if sealed.iter().any(|it| it.new) { StatusCode::CREATED } else { StatusCode::OK }, Json(Taken { sealed })))
}
