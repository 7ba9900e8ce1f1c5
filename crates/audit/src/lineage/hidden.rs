//! An edited index could hide a rival job or a failed check, so the logs are read for those around what a page shows.

use rayon::prelude::*;
use tickmark_archive::index::Row;
use tickmark_evidence::{
    entry::Sealed,
    lineage::{Activity, ENVELOPE_RULE},
    record::CheckResult,
    run::Run,
    time::{DAY, Window},
};

use super::Finder;
use crate::{Control, Result};

/// How far before the first shown record and after the last the logs are read, and how far from the first at most.
const MARGIN: i64 = DAY;
const REACH: i64 = 31 * DAY;
/// Of the runs there, the nearest ones. Each costs two reads or more.
const RUNS: usize = 200;

fn may_hold_a_job(run: &Run) -> bool {
    [ENVELOPE_RULE, "openlineage"].contains(&run.engine.as_str())
}

impl Finder<'_> {
    /// Why the `shown` records may not be all, if a job or a failed check near them is not in the index as it was sealed.
    pub(super) fn hidden(&self, shown: &[Activity]) -> Result<Option<String>> {
        let (focus, times) = (shown[0].time, || shown.iter().map(|it| it.time));
        let (first, last) = (times().min().unwrap_or(focus), times().max().unwrap_or(focus));
        let near = Window { start: first.plus(-MARGIN), end: last.plus(MARGIN) }
            .shared_with(Window { start: focus.plus(-REACH), end: focus.plus(REACH) });
        let read = |it: &Control| Ok(it.view.log.concerning::<Run>(near.shared_with(it.allowed))?);
        let mut runs = Vec::new();
        for (control, listing) in
            self.controls.iter().zip(self.controls.par_iter().map(read).collect::<Result<Vec<_>>>()?)
        {
            if let Some(why) = control.damage.clone().or(listing.damage) {
                return Ok(Some(why));
            }
            runs.extend(
                listing.bodies.into_iter().filter(|it| may_hold_a_job(&it.body) || it.body.result != CheckResult::Pass),
            );
        }
        runs.sort_by_key(|run| (run.body.time.second() - focus.second()).abs());
        let sealed: Vec<_> = runs.par_iter().take(RUNS).flat_map_iter(|run| self.rows_of(run)).collect();
        let indexed = self.reader.index().get(&Vec::from_iter(sealed.iter().map(|row| row.evidence_id.as_str())))?;
        let differing = sealed.iter().zip(indexed).find(|(sealed, indexed)| indexed.as_ref() != Some(sealed));
        Ok(differing.map(|(row, _)| {
            format!("the index disagrees with the log on {}, so a link or a check may be missing here", row.evidence_id)
        }))
    }

    /// The rows of those of its jobs and failed checks that have a hash. A record that cannot be read is named elsewhere.
    fn rows_of(&self, run: &Sealed<Run>) -> Vec<Row> {
        let mut listed = self.reader.manifest(run).map(|it| it.records).unwrap_or_default();
        listed.retain(|it| may_hold_a_job(&run.body) || it.result != CheckResult::Pass);
        let stored = self.reader.library.archive.get_all(listed.iter().map(|it| &it.object));
        let row = |(listed, bytes): (_, tickmark_archive::Result<Option<Vec<u8>>>)| {
            Some(Row::new(run.index, &run.body, listed, Some(&run.body.open_record(listed, &bytes.ok()??).ok()?)))
        };
        let has_hash = |row: &Row| row.input_hash.is_some() || row.file_hash.is_some() || row.job_id.is_some();
        listed.iter().zip(stored).filter_map(row).filter(has_hash).collect()
    }
}
