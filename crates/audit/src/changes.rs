//! What changed in a control's rules, schedule and keys.

use tickmark_evidence::{changes::Changes, population::Population};

use crate::{Control, Result};

impl Control<'_> {
    /// In a population's period, read no further back than the reader's grant.
    pub fn changes(&self, population: &Population) -> Result<Changes> {
        Ok(self.archive().changes(&self.view, population, self.allowed)?)
    }
}
