//! A control's population, as a page and as CSV.

use tickmark_app::{Address, PopulationPage, Show, population_csv};
use tickmark_archive::Populated;

use crate::{
    reconcile::index_totals,
    web::{Call, Reply, Result},
};

pub fn page(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let (period, freeze) = (call.period([&control])?, call.freeze(&control)?);
    let (show, cursor) = (call.request.param_as("show")?.map(|Show(name)| name), call.request.number("cursor")?);
    // The script proves what the address names, so the address names it in full and in its one spelling.
    let cursor_text = cursor.map(|n| n.to_string()).unwrap_or_default();
    let stable =
        Address::of(format!("/controls/{}/population", control.id)).with("period", period).with("freeze", freeze);
    let stable = stable.with("show", show.unwrap_or_default()).with("cursor", cursor_text).href();
    if stable != call.address().href() {
        return Ok(Reply::redirect(&stable));
    }
    let Populated { population, damage } = call.population(&control, period, freeze)?;
    let index = index_totals(&*call.index(), &control.view, &population);
    call.render(PopulationPage { heading: call.heading(&control, period, damage)?, population, index })
}

pub fn csv(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let (population, _) = call.proven_population(&control, call.period([&control])?, call.freeze(&control)?)?;
    let name = format!("population_{}_{}.csv", control.id, population.period);
    Ok(Reply::download(&name, population_csv(&population)))
}
