//! A control's samples, and a sample's worksheet.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use jiff::ToSpan;
use tickmark_audit::{Control, READERS};
use tickmark_evidence::{
    ControlId,
    action::Action,
    draw::{Objective, Sample},
    period::Period,
    population::Population,
};
use tickmark_tables::list::MAX_FILE_BYTES;

use super::{api, form::DrawForm, order::Order, page::SamplesPage, worksheet::WorksheetPage};
use crate::{
    Address,
    http::{Asked, Named, Problem, Result, Route, Scope},
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/controls/{control}/samples", list).to(READERS, Action::ListedSamples),
        Route::post("/controls/{control}/samples", draw).to(READERS, Action::AskedForSample).taking(MAX_FILE_BYTES),
        Route::get("/samples/{sample}", worksheet).to(READERS, Action::OpenedSample),
        Route::post("/samples/{sample}/extend", api::extend).to(READERS, Action::AskedForSample),
        Route::post("/samples/{sample}/replace", api::replace).to(READERS, Action::AskedForSample),
    ]
}

/// The sample that the form rolls forward.
fn followed(scope: &Scope, control: &Control) -> Result<Option<Sample>> {
    let Some(id) = scope.visit.query.get("follows") else { return Ok(None) };
    Ok(Some(control.samples()?.drawn.into_iter().find(|it| it.id == id).ok_or(Problem::NotFound)?.sample))
}

fn form(scope: &Scope, control: &Control, order: &Order, population: Population) -> Result<DrawForm> {
    let follows = followed(scope, control)?;
    let objective = follows.as_ref().map_or_else(Objective::default, |sample| sample.objective);
    let sizes =
        order.objective(objective).and_then(|it| Ok((it.size()?, it.finite_size(population.items.len() as u64)?)));
    Ok(DrawForm {
        population,
        typed: Address { path: String::new(), query: order.fields.0.clone() },
        objective,
        sizes: sizes.map_err(|problem| problem.to_string()),
        follows: follows.map(|sample| sample.id()),
        refusal: None,
        is_seed_reused: false,
    })
}

fn page(
    scope: &Scope,
    control: &Control,
    asked: Asked,
    order: &Order,
    amend: impl FnOnce(&mut DrawForm),
) -> Result<Html<String>> {
    let (period, freeze) = asked.of(control)?;
    let (read, samples) = (control.population(period, freeze)?, control.samples()?);
    let mut form = match read.population.check_not_empty() {
        _ if read.damage.is_some() => Err("nothing can be drawn from a population that may not be whole".into()),
        Err(why) => Err(why.0),
        Ok(()) => Ok(form(scope, control, order, read.population)?),
    };
    form.as_mut().map(amend).ok();
    let (heading, earlier) =
        (scope.heading(control, period, read.damage)?, samples.drawn.into_iter().map(|it| it.sample));
    Ok(scope.render(SamplesPage { heading, form, earlier: earlier.collect(), lost: samples.damage }))
}

/// The form's address holds the freeze, so the population is fixed before she gives the seed.
async fn list(scope: Scope, Named(id): Named<ControlId>, asked: Asked, order: Order) -> Result<Html<String>> {
    page(&scope, &scope.control(&id)?, asked, &order, |_| ())
}

async fn draw(scope: Scope, Named(id): Named<ControlId>, asked: Asked, order: Order) -> Result<Response> {
    let control = scope.control(&id)?;
    if order.fields.get("step") == Some("plan") {
        return Ok(page(&scope, &control, asked, &order, |_| ())?.into_response());
    }
    let drawn = match followed(&scope, &control)? {
        Some(old) => order.roll_forward(&scope, &control, &old),
        None => order.draw(&scope, &control),
    };
    let refused = match drawn {
        Ok(sample) => {
            let seed = sample.draws.last().map(|draw| draw.seed.clone()).unwrap_or_default();
            if order.fields.as_typed("reuse") == Some(&seed) || !scope.standing(&sample)?.reused_seeds.contains(&seed) {
                return api::created(&scope, &control, sample);
            }
            page(&scope, &control, asked, &order, |form| form.is_seed_reused = true)?
        }
        Err(Problem::Bad(why)) => page(&scope, &control, asked, &order, |form| form.refusal = Some(why))?,
        Err(problem) => return Err(problem),
    };
    Ok((StatusCode::BAD_REQUEST, refused).into_response())
}

/// From the day after the sample's last to the end of that day's fiscal year.
fn rest_of_year(control: &Control, sample: &Sample) -> Period {
    let fiscal = control.fiscal();
    let last = sample.draws.iter().map(|draw| draw.period.days(fiscal).1).max().unwrap_or_default();
    let first = last.saturating_add(1.day());
    let (quarter, year) = (fiscal.quarter_of(first), fiscal.year_of(first));
    let days = (first, year.days(fiscal).1);
    [quarter, year].into_iter().find(|it| it.days(fiscal) == days).unwrap_or(Period::Days(days.0, days.1))
}

async fn worksheet(scope: Scope, Named(id): Named<String>) -> Result<Html<String>> {
    let (control, sample) = scope.sample(&id)?;
    let (standing, mut drawn, mut damage) = (scope.standing(&sample)?, Vec::new(), None);
    for draw in &sample.draws {
        let read = control.population(draw.period, draw.freeze)?;
        let items = draw.counted(&read.population).map(|items| items.into_iter().cloned().collect());
        damage = damage.or(read.damage).or(items.as_ref().err().map(ToString::to_string));
        drawn.push((read.population, items.unwrap_or_default()));
    }
    let next_period = rest_of_year(&control, &sample);
    Ok(scope.render(WorksheetPage { sample, drawn, standing, next_period, damage }))
}
