//! Samples: their size, their draw, their changes and their proof.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use rayon::prelude::*;
use serde_json::{Value, json};
use tickmark_evidence::{
    canonical,
    draw::{Objective, Sample},
    population::Item,
    statistics::{Tested, upper_limit},
};

use crate::web::{Call, Control, Reply, Result, drawing::Fields};

/// A proof's page ends with the run that takes it past this many records.
const RECORDS_ON_A_PAGE: u64 = 5000;

pub fn size(call: &Call) -> Result<Reply> {
    let objective = Fields::of(call.request)?.objective(Objective::default())?;
    let (size, population) = (objective.size()?, call.request.number("population")?);
    Reply::json(&json!({
        "objective": objective, "size": size, "expected_deviations": objective.expected_deviations(size),
        "finite_size": population.map(|items| objective.finite_size(items)).transpose()?,
    }))
}

pub fn limit(call: &Call) -> Result<Reply> {
    let fields = Fields::of(call.request)?;
    let Objective { confidence, tolerable, .. } = fields.objective(Objective::default())?;
    let (size, deviations) =
        (fields.count("size", "the sample's size")?, fields.count("deviations", "the number of deviations")?);
    let tested =
        Tested { size, deviations, basis: fields.get_as("basis")?, population: call.request.number("population")? };
    Reply::json(&json!({
        "upper_limit_pct": upper_limit(confidence, size, deviations)?,
        "meaning": tested.evaluation(confidence, fields.get("tolerable").map(|_| tolerable))?.meaning,
    }))
}

pub fn list(call: &Call) -> Result<Reply> {
    let samples = call.samples(&call.named_control()?)?;
    let listed: Vec<_> = samples.drawn.iter().rev().map(|it| json!({ "id": it.id, "sample": it.sample })).collect();
    Reply::json(&json!({ "samples": listed, "damage": samples.damage }))
}

fn describe(call: &Call, control: &Control, sample: &Sample) -> Result<Value> {
    let (populations, standing) = (call.populations_of(control, sample)?, call.standing(sample)?);
    let mut items = Vec::new();
    for (draw, (population, _)) in sample.draws.iter().zip(&populations) {
        items.extend(call.portal.archive.counted(draw, population)?);
    }
    Ok(json!({
        "id": sample.id(), "sample": sample, "items": items,
        "superseded_by": standing.superseded_by, "reused_seeds": standing.reused_seeds,
    }))
}

pub fn one(call: &Call) -> Result<Reply> {
    let (control, sample) = call.named_sample()?;
    Reply::json(&describe(call, &control, &sample)?)
}

fn created(call: &Call, control: &Control, sample: &Sample) -> Result<Reply> {
    let reply = Reply::json(&describe(call, control, sample)?)?;
    call.keep_sample(sample)?;
    Ok(reply.status(StatusCode::CREATED).header("location", format!("/api/v1/samples/{}", sample.id())))
}

pub fn draw(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    created(call, &control, &call.new_sample(&control, &Fields::of(call.request)?)?)
}

pub fn extend(call: &Call) -> Result<Reply> {
    let (control, old) = call.named_sample()?;
    created(call, &control, &call.extended(&control, &old, &Fields::of(call.request)?)?)
}

pub fn replace(call: &Call) -> Result<Reply> {
    let (control, old) = call.named_sample()?;
    created(call, &control, &call.with_replacement(&control, &old, &Fields::of(call.request)?)?)
}

pub fn roll_forward(call: &Call) -> Result<Reply> {
    let (control, old) = call.named_sample()?;
    created(call, &control, &call.rolled_forward(&control, &old, &Fields::of(call.request)?)?)
}

/// The sample's text and the objects of its runs, damaged or not. The address names no run, so the trail's ordinary
/// events do not give the selection away.
pub fn proof(call: &Call) -> Result<Reply> {
    let (control, sample) = call.named_sample()?;
    let (from, mut runs) = (call.request.number("cursor")?.unwrap_or_default(), BTreeMap::new());
    let (archive, mut altered) = (&call.portal.archive, Vec::new());
    for draw in &sample.draws {
        let population = call.population(&control, draw.period, draw.freeze)?.population;
        let items: Vec<_> =
            draw.select(&population).unwrap_or_default().into_iter().chain(draw.taken_out(&population)).collect();
        runs.extend(items.iter().flat_map(|item| population.runs_of(&item.runs)).map(|run| (run.index, run.clone())));
        // The worksheet does not vouch for these files, so one that cannot be read takes nothing from it.
        let is_altered = |item: &&Item| from == 0 && archive.has_altered_file(&population, item).unwrap_or(false);
        altered.par_extend(items.into_par_iter().filter(is_altered).map(|item| item.id.clone()));
    }
    let (mut rest, mut page, mut records) = (runs.range(from..), Vec::new(), 0);
    while records < RECORDS_ON_A_PAGE
        && let Some((entry, run)) = rest.next()
    {
        records += run.body.counts.total();
        page.push((entry, run));
    }
    let objects = page.into_par_iter().map(|(entry, run)| {
        let mut objects = json!(archive.run_objects(&run.body, |_| true));
        if archive.is_held_past_date(run) {
            objects["held"] = json!(true);
        }
        (entry, objects)
    });
    let objects: BTreeMap<_, _> = objects.collect();
    Reply::json(&json!({
        "sample": canonical::to_string(&sample), "runs": objects, "altered": altered,
        "next_cursor": rest.next().map(|(entry, _)| entry.to_string()),
    }))
}
