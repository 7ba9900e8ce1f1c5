//! A control's row changes. The server gives the frame; the page's script reads and proves the batches.

use tickmark_app::RowChangesPage;
use tickmark_tables::changes::ENGINE;

use crate::web::{Call, Reply, Result};

pub fn page(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let (period, freeze) = (call.period([&control])?, call.freeze(&control)?);
    // The address is what the script proves and what the trail keeps of a sample, so it names the population.
    let address = call.address();
    if address.get("period") != period.to_string() || address.get("freeze").is_empty() {
        return Ok(Reply::redirect(&address.with("period", period).with("freeze", freeze).href()));
    }
    let damage = call.population(&control, period, freeze)?.damage;
    let mut batches = control.runs(Some(period))?.bodies;
    batches.retain(|run| run.body.engine == ENGINE && run.index < freeze.head.size);
    call.render(RowChangesPage { heading: call.heading(&control, period, damage)?, batches })
}
