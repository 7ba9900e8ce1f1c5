//! Incidents, and the follow-ups that answer them.

use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};
use tickmark_evidence::{
    entry::{Leaf, Sealed},
    follow_up::FollowUp,
    incident::Incident,
};

use crate::web::{Call, Desk, Problem, Reply, Result};

fn sealed(it: &Sealed<impl Serialize>) -> Value {
    let mut body = json!(it.body);
    (body["entry"], body["sealed_at"]) = (json!(it.index), json!(it.sealed_at));
    body
}

pub fn list(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let population = call.population_now(&control, call.period([&control])?)?.intact()?;
    let now = call.portal.clock.now();
    let describe = |it: Incident| {
        Ok(json!({
            "from": it.first.start, "to": it.last.start, "failure": it.first.failure, "status": it.first.status,
            "checks": call.portal.archive.failed_checks(&population, &it)?, "missing": it.first.missing,
            "items": it.count, "unanswered": it.unanswered, "state": it.state, "due": it.due,
            "overdue": it.overdue_by(now).is_some(), "answered_late": it.answered_late, "age_seconds": it.age(now),
            "follow_ups": it.follow_ups.iter().map(sealed).collect::<Vec<_>>(),
        }))
    };
    Reply::json(&json!({
        "control_id": control.id, "period": population.period, "as_of": now,
        "incidents": Incident::all(&population).into_iter().map(describe).collect::<Result<Vec<_>>>()?,
        "delegations": population.delegations.iter().map(sealed).collect::<Vec<_>>(),
    }))
}

pub fn seal(call: &Call, desk: &Desk) -> Result<Reply> {
    let (entry, new) = call.follow_up(desk, &call.named_control()?, &call.typed()?)?;
    let status = if new { StatusCode::CREATED } else { StatusCode::OK };
    Ok(Reply::json(&json!({ "entry": entry, "new": new }))?.status(status))
}

pub fn attachment(call: &Call) -> Result<Reply> {
    let (control, index) = (call.named_control()?, call.request.part_as("entry")?);
    let log = &control.view.log;
    let leaf = log.stored_entry(index)?.and_then(|entry| Leaf::parse(&entry.leaf).ok());
    if index >= log.size() || leaf.is_some_and(|leaf| !leaf.is::<FollowUp>() || !leaf.concerns(control.allowed)) {
        return Err(Problem::not_found());
    }
    if let Some(why) = &control.damage {
        return Err(Problem::damaged(why));
    }
    let attachment = log.body::<FollowUp>(index)?.body.attachment.ok_or_else(Problem::not_found)?;
    Ok(Reply::download(&attachment.name, call.portal.archive.get_sealed(&attachment.object)?))
}
