//! Proving a run to the readers of another control's log.

use tickmark_evidence::{ControlId, LogName, correction::RunPlace, entry::Sealed, run::Run};

use crate::{Error, LogView, Result, Vault};

impl Vault {
    /// Each by the first heads that hold it, which bound its time best. Heads are sealed if none do.
    pub fn places_of(&self, control: &ControlId, runs: &[&Sealed<Run>]) -> Result<Vec<RunPlace>> {
        let name = LogName::Control(control.clone());
        let damaged = || Error::Damaged(format!("{name} does not extend what the catalog pins of it"));
        let catalog = self.catalog()?;
        let pinned = self.pinned_below(&catalog, &name, catalog.head.size)?.map_or(0, |head| head.size);
        if runs.iter().any(|run| pinned <= run.index) {
            self.seal_heads()?;
        }
        let LogView { catalog, log, .. } = self.signed(&name)?.ok_or_else(damaged)?;
        let place = |run: &&Sealed<Run>| {
            let since = catalog.pins.iter().map(|it| it.0).filter(|at| run.sealed_at <= catalog.dates[*at as usize]);
            // After a reset of the clock, no heads may be dated so late.
            for heads in since.chain(catalog.last_pin(catalog.head.size)) {
                let pin = self.heads(&catalog, heads)?.open(&name);
                let Some(size) = pin.pinned.as_ref().map(|it| it.head.size).filter(|size| run.index < *size) else {
                    continue;
                };
                let (index, entry, head) = (run.index, log.entry(run.index)?, log.head());
                let proofs = log.consistency_proof(size)?.zip(log.inclusion_proof(index)?);
                let ((consistency, inclusion), leaf, opening) =
                    (proofs.ok_or_else(damaged)?, entry.leaf, entry.opening);
                return Ok(RunPlace { index, leaf, opening, heads, pin, head, consistency, inclusion });
            }
            Err(damaged())
        };
        runs.iter().map(place).collect()
    }
}
