//! A control's population, as a page and as CSV.

use tickmark_app::{Address, IndexTotals, PopulationPage, population_csv};
use tickmark_archive::Populated;
use tickmark_evidence::{population::Population, time::Window};

use crate::web::{Call, Control, Reply, Result};

fn index_totals(call: &Call, control: &Control, population: &Population) -> tickmark_archive::Result<IndexTotals> {
    let (index, Population { schedule, window, .. }) = (&call.portal.index, population);
    let start = schedule.slot_across(window.start).map_or(window.start, |slot| slot.end);
    let cursor = index.cursor(&control.id)?;
    let mut rows = index.counts(&control.id, Window { start, ..schedule.reach(*window) })?;
    // A run that was sealed and indexed since the log was read is no difference.
    let newer = control.view.log.size()..index.cursor(&control.id)?;
    rows.retain(|entry, _| !newer.contains(entry));
    Ok(IndexTotals::compare(population, &rows, cursor))
}

pub fn page(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let (period, freeze) = (call.period([&control])?, call.freeze(&control)?);
    let (show, cursor) = (call.request.param_as("show")?.unwrap_or_default(), call.request.number("cursor")?);
    // The script proves what the address names, so the address names it in full and in its one spelling.
    let cursor_text = cursor.map(|n| n.to_string()).unwrap_or_default();
    let stable =
        Address::of(format!("/controls/{}/population", control.id)).with("period", period).with("freeze", freeze);
    let stable = stable.with("show", call.request.param("show").unwrap_or_default()).with("cursor", cursor_text).href();
    if stable != call.address().href() {
        return Ok(Reply::redirect(&stable));
    }
    let Populated { population, damage } = call.population(&control, period, freeze)?;
    let index = index_totals(call, &control, &population).inspect_err(|error| tracing::warn!("{error}")).ok();
    let cursor = cursor.and_then(|n| n.try_into().ok()).unwrap_or_default();
    call.render(PopulationPage { heading: call.heading(&control, period, damage)?, population, index, show, cursor })
}

pub fn csv(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let (population, _) = call.proven_population(&control, call.period([&control])?, call.freeze(&control)?)?;
    let name = format!("population_{}_{}.csv", control.id, population.period);
    Ok(Reply::download(&name, population_csv(&population)))
}
