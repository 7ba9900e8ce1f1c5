//! A control's samples, and a sample's worksheet.

use axum::http::StatusCode;
use jiff::ToSpan;
use tickmark_app::{Address, DrawForm, SamplesPage, WorksheetPage};
use tickmark_evidence::{
    draw::{Objective, Sample},
    period::Period,
    population::Population,
};

use crate::web::{Call, Control, Problem, Reply, Result, drawing::Fields};

/// The sample that the form rolls forward.
fn followed(call: &Call, control: &Control) -> Result<Option<Sample>> {
    let Some(id) = call.request.param("follows") else { return Ok(None) };
    let found = call.samples(control)?.drawn.into_iter().find(|it| it.id == id);
    Ok(Some(found.ok_or_else(Problem::not_found)?.sample))
}

fn form(call: &Call, control: &Control, fields: &Fields, population: Population) -> Result<DrawForm> {
    let follows = followed(call, control)?;
    let objective = follows.as_ref().map_or_else(Objective::default, |sample| sample.objective);
    let sizes =
        fields.objective(objective).and_then(|it| Ok((it.size()?, it.finite_size(population.items.len() as u64)?)));
    Ok(DrawForm {
        population,
        typed: Address { path: String::new(), query: fields.pairs.clone() },
        objective,
        sizes: sizes.map_err(|problem| problem.detail),
        follows: follows.map(|sample| sample.id()),
        refusal: None,
        is_seed_reused: false,
    })
}

fn page(call: &Call, control: &Control, fields: &Fields, amend: impl FnOnce(&mut DrawForm)) -> Result<Reply> {
    let period = call.period([control])?;
    let (read, samples) = (call.population(control, period, call.freeze(control)?)?, call.samples(control)?);
    let mut form = match read.population.check_not_empty() {
        _ if read.damage.is_some() => Err("nothing can be drawn from a population that may not be whole".into()),
        Err(why) => Err(why.0),
        Ok(()) => Ok(form(call, control, fields, read.population)?),
    };
    form.as_mut().map(amend).ok();
    call.render(SamplesPage {
        heading: call.heading(control, period, read.damage)?,
        form,
        earlier: samples.drawn.into_iter().map(|it| it.sample).collect(),
        lost: samples.damage,
    })
}

/// The form's address holds the freeze, so the population is fixed before she gives the seed.
pub fn samples(call: &Call) -> Result<Reply> {
    page(call, &call.named_control()?, &Fields::of(call.request)?, |_| ())
}

fn opened(call: &Call, sample: &Sample) -> Result<Reply> {
    call.keep_sample(sample)?;
    Ok(Reply::redirect(&format!("/samples/{}", sample.id())))
}

pub fn draw(call: &Call) -> Result<Reply> {
    let (control, fields) = (call.named_control()?, Fields::of(call.request)?);
    if fields.get("step") == Some("plan") {
        return page(call, &control, &fields, |_| ());
    }
    let drawn = match followed(call, &control)? {
        Some(old) => call.rolled_forward(&control, &old, &fields),
        None => call.new_sample(&control, &fields),
    };
    let refused = match drawn {
        Ok(sample) => {
            let seed = sample.draws.last().map(|draw| draw.seed.clone()).unwrap_or_default();
            if fields.get("reuse") == Some(&seed) || !call.standing(&sample)?.reused_seeds.contains(&seed) {
                return opened(call, &sample);
            }
            page(call, &control, &fields, |form| form.is_seed_reused = true)
        }
        Err(Problem { status: StatusCode::BAD_REQUEST, detail, .. }) => {
            page(call, &control, &fields, |form| form.refusal = Some(detail))
        }
        Err(problem) => Err(problem),
    };
    Ok(refused?.status(StatusCode::BAD_REQUEST))
}

pub fn extend(call: &Call) -> Result<Reply> {
    let (control, old) = call.named_sample()?;
    opened(call, &call.extended(&control, &old, &Fields::of(call.request)?)?)
}

pub fn replace(call: &Call) -> Result<Reply> {
    let (control, old) = call.named_sample()?;
    opened(call, &call.with_replacement(&control, &old, &Fields::of(call.request)?)?)
}

/// From the day after the sample's last to the end of that day's fiscal year.
fn rest_of_year(control: &Control, sample: &Sample) -> Period {
    let fiscal = control.view.catalog.settings().fiscal;
    let last = sample.draws.iter().map(|draw| draw.period.days(fiscal).1).max().unwrap_or_default();
    let first = last.saturating_add(1.day());
    let (quarter, year) = (fiscal.quarter_of(first), fiscal.year_of(first));
    let days = (first, year.days(fiscal).1);
    [quarter, year].into_iter().find(|it| it.days(fiscal) == days).unwrap_or(Period::Days(days.0, days.1))
}

pub fn worksheet(call: &Call) -> Result<Reply> {
    let (control, sample) = call.named_sample()?;
    let (standing, mut drawn, mut damage) = (call.standing(&sample)?, Vec::new(), None);
    for draw in &sample.draws {
        let read = call.population(&control, draw.period, draw.freeze)?;
        let items = draw.counted(&read.population).map(|items| items.into_iter().cloned().collect());
        damage = damage.or(read.damage).or(items.as_ref().err().map(ToString::to_string));
        drawn.push((read.population, items.unwrap_or_default()));
    }
    call.render(WorksheetPage {
        next_period: rest_of_year(&control, &sample),
        sample,
        drawn,
        superseded_by: standing.superseded_by,
        reused_seeds: standing.reused_seeds,
        damage,
    })
}
