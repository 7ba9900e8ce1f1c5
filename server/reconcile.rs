//! A population beside the index's account of it. The population never rests on the index.

use serde::Serialize;
use tickmark_app::IndexTotals;
use tickmark_archive::{LogView, index::Index};
use tickmark_evidence::population::Population;

#[derive(Serialize)]
pub struct Reconciled<'a> {
    #[serde(flatten)]
    pub population: &'a Population,
    pub index: Option<IndexTotals>,
}

/// `None` if the index does not answer.
pub fn index_totals(index: &dyn Index, view: &LogView, population: &Population) -> Option<IndexTotals> {
    let read = || -> tickmark_archive::Result<_> {
        let control = &population.control_id;
        let cursor = index.cursor(control)?;
        let mut rows = index.counts(control, population.schedule.own_times(population.window))?;
        // A run that was sealed and indexed since the log was read is no difference.
        let newer = view.log.size()..index.cursor(control)?;
        rows.retain(|entry, _| !newer.contains(entry));
        Ok(IndexTotals::compare(population, &rows, cursor))
    };
    read().inspect_err(|error| tracing::warn!("{error}")).ok()
}
