//! Controls and their runs.

use serde_json::{Value, json};
use tickmark_evidence::{ControlId, entry::Sealed, run::Run};

use crate::web::{Call, Control, Problem, Reply, Result};

fn describe(id: &ControlId, control: &Result<Control>) -> Value {
    let definition = control.as_ref().ok().and_then(|control| control.schedule.latest());
    let mut described = definition.map_or_else(|| json!({ "control_id": id }), |definition| json!(definition));
    described["registered"] = definition.is_some().into();
    described["checkpoint"] = json!(control.as_ref().ok().map(|control| &control.view.checkpoint));
    described["damage"] = json!(control.as_ref().map_or_else(|problem| Some(&problem.detail), |it| it.damage.as_ref()));
    described
}

pub fn describe_run(run: &Sealed<Run>) -> Value {
    let mut described = json!(run.body);
    described["entry"] = run.index.into();
    described["sealed_at"] = json!(run.sealed_at);
    described
}

pub fn list(call: &Call) -> Result<Reply> {
    let controls: Vec<_> = call.controls()?.iter().map(|(id, control)| describe(id, control)).collect();
    Reply::json(&json!({ "controls": controls, "damage": call.list_damage() }))
}

pub fn one(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    Reply::json(&describe(&control.id.clone(), &Ok(control)))
}

pub fn runs(call: &Call) -> Result<Reply> {
    let listing = call.named_control()?.runs(call.request.param_as("period")?)?;
    // A program would take a list with a hole in it for the whole.
    if let Some(why) = listing.damage {
        return Err(Problem::damaged(why));
    }
    let page = call.page_of_runs(listing.bodies)?;
    Reply::json(
        &json!({ "items": page.items.iter().map(describe_run).collect::<Vec<_>>(), "next_cursor": page.next_cursor }),
    )
}
