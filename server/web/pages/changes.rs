//! A control's changes.

use tickmark_app::ChangesPage;

use crate::web::{Call, Problem, Reply, Result};

pub fn page(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let period = call.period([&control])?;
    // A lost entry could be the very run that shows a change.
    let population = call.population(&control, period, call.freeze(&control)?)?.intact()?;
    let skipped = match call.address().get("cursor") {
        "" => 0,
        cursor => cursor.parse().map_err(|_| Problem::bad("the cursor is not valid; start from the first page"))?,
    };
    let changes = call.changes(&control, &population)?;
    call.render(ChangesPage { heading: call.heading(&control, period, None)?, changes, skipped })
}
