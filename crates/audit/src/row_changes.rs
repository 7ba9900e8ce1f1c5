//! The batches of row changes that a control took.

use tickmark_evidence::{entry::Sealed, period::Period, population::Freeze, run::Run};
use tickmark_tables::changes::ENGINE;

use crate::{Control, Result};

impl Control<'_> {
    pub fn row_changes(&self, period: Period, freeze: Freeze) -> Result<Vec<Sealed<Run>>> {
        let mut batches = self.runs(Some(period))?.bodies;
        batches.retain(|run| run.body.engine == ENGINE && run.index < freeze.head.size);
        Ok(batches)
    }
}
