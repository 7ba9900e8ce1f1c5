//! Populations and their proofs.

use crate::web::{Call, Reply, Result};

pub fn get(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    Reply::json(&call.proven_population(&control, call.period([&control])?, call.freeze(&control)?)?.0)
}

/// Damage is handed on, so that the verifier can say exactly what is missing.
pub fn proof(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let read = call.population(&control, call.period([&control])?, call.freeze(&control)?)?;
    Reply::json(&call.portal.archive.population_proof(&control.view, &read.population, &call.wanted()?)?)
}

pub fn changes(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let population = call.population(&control, call.period([&control])?, call.freeze(&control)?)?.intact()?;
    Reply::json(&call.changes(&control, &population)?)
}
