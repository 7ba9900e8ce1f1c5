//! Populations and their proofs.

use crate::{
    reconcile::{Reconciled, index_totals},
    web::{Call, Reply, Result},
};

pub fn get(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let (population, _) = call.proven_population(&control, call.period([&control])?, call.freeze(&control)?)?;
    Reply::json(&Reconciled {
        index: index_totals(&*call.index(), &control.view, &population),
        population: &population,
    })
}

/// Damage is handed on, so that the verifier can say exactly what is missing.
pub fn proof(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let read = call.population(&control, call.period([&control])?, call.freeze(&control)?)?;
    Reply::json(&call.portal.archive.population_proof(
        &control.view,
        &read.population,
        control.allowed,
        &call.wanted()?,
    )?)
}

pub fn changes(call: &Call) -> Result<Reply> {
    let control = call.named_control()?;
    let population = call.population(&control, call.period([&control])?, call.freeze(&control)?)?.intact()?;
    Reply::json(&call.changes(&control, &population)?)
}
