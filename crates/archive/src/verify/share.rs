//! The daily check: what is new, what was not clean, and the shares that are due.
//!
//! Each slice has a verifier and a report of its own, which is how a finding is known to be of that block.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{Mutex, PoisonError},
};

use rayon::prelude::*;
use tickmark_evidence::{
    Digest, LogName, Time,
    entry::Sealed,
    layout,
    merkle::{TILE, Tree},
    run::Run,
    time::{DAY, Window},
};

use super::{
    Checked, Claims, Options, Report, Verifier, control_of,
    progress::{BLOCK, Due, Edge, Progress, Reached, Slice},
};
use crate::{
    Archive, Result, Snapshot,
    index::{Entries, Index, Selection},
    locked,
    vault::unless_damaged,
};

/// A trail that has not grown for so long has most likely ended. If not, it is read from its start once more.
const EDGE_KEPT: i64 = 7 * DAY;

/// A slice, and what its log's slices share.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub slice: &'a Slice,
    pub sealed: &'a Snapshot<'a>,
    pub checkpoints: &'a [String],
    pub starts: &'a [u64],
    /// The index's.
    pub cursor: u64,
}

/// A log whose newest checkpoint is sound and extends all that was seen of it, so that it can be checked in slices.
struct Plan<'a> {
    sealed: Snapshot<'a>,
    slices: Vec<Slice>,
}

#[derive(Default)]
struct Outcome {
    /// `None` if all of the log is to be checked next time.
    reached: Option<Reached>,
    checked: Option<Checked>,
    new_records: u64,
}

impl Archive {
    /// Checks what is due now, and about `at_least` records and entries if that is more. That is everything in a small
    /// archive, and where no sealed verification says how far it came.
    pub fn verify_due(&self, index: &dyn Index, at_least: u64) -> Result<Report> {
        let (catalog, now) = (self.catalog()?, self.clock.now());
        let last = catalog.verifications(catalog.head.size)?.pop();
        let stored = last.as_ref().and_then(|it| it.progress.as_ref()).map(|it| unless_damaged(self.get_sealed(it)));
        let before = stored.transpose()?.flatten().and_then(|bytes| serde_json::from_slice::<Progress>(&bytes).ok());
        let options = Options { passes_cold_attachments: true, ..Options::default() };
        let mut report = match before.and_then(|it| Some((it.due(now, at_least)?, it))) {
            Some((due, before)) => self.verify_by(index, &options, &|_| (), &|it| it.run_share(&before, &due, now))?,
            None => self.verify(index, &options, &|_| ())?,
        };
        // Only `verify` reads an existing archive.
        let found = last.iter().flat_map(|it| &it.listed).filter_map(|it| it.finding());
        let found = Vec::from_iter(found.filter(|it| it.kind.is_of_an_existing_archive()));
        report.extent.unlisted = last.map_or(0, |it| it.of_existing).saturating_sub(found.len() as u64);
        report.findings.extend(found);
        report.finish(&self.catalog()?.explanations);
        Ok(report)
    }
}

impl<'a> Verifier<'a> {
    fn run_share(&self, before: &Progress, due: &Due, now: Time) -> Result<()> {
        let (logs, claims) = self.claimed_logs()?;
        let (logs, none) = (Vec::from_iter(logs), Claims::new());
        let claims_of = |log: &LogName| claims.get(log).unwrap_or(&none);
        // The index is asked at once and in few statements, so that a warehouse can sleep while objects are read.
        let controls = Vec::from_iter(logs.iter().filter_map(control_of).cloned());
        let cursors = self.index.and_then(|it| it.cursors(&controls).map_err(|error| self.unreadable(error)).ok());
        let cursors = BTreeMap::from_iter(controls.iter().zip(cursors.unwrap_or_default()));
        let plan = |log: &LogName| self.plan(log, claims_of(log), before.logs.get(log), due);
        let plans = logs.par_iter().map(plan).collect::<Result<Vec<_>>>()?;
        let rows = |(log, plan): (&LogName, &Option<Plan>)| Some((control_of(log)?.to_string(), plan.as_ref()?.rows()));
        let entries: Entries = logs.iter().zip(&plans).filter_map(rows).collect();
        let selection = Selection { entries: Some(&entries), ..Selection::default() };
        self.scan(selection, &|row| self.tally.add(row));

        let check = |(log, plan): (&LogName, &Option<Plan>)| -> Result<_> {
            let (claims, before) = (claims_of(log), before.logs.get(log));
            let cursor = control_of(log).and_then(|id| cursors.get(id)).copied().unwrap_or(0);
            let outcome = match (log, plan) {
                (LogName::Trail(_), _) => self.follow_trail(log, claims, before, due.takes(log, 0), now)?,
                (_, Some(plan)) => self.check_slices(plan, claims, before, cursor)?,
                (_, None) => Outcome { checked: self.check_apart(log, claims, None)?.0, ..Outcome::default() },
            };
            Ok((log.clone(), outcome))
        };
        let mut outcomes: BTreeMap<_, _> = logs.iter().zip(&plans).par_bridge().map(check).collect::<Result<_>>()?;
        for prefix in [layout::LOGS, layout::HEADS] {
            self.archive.store.shadowed(prefix)?.into_iter().for_each(|it| self.find_shadow(it));
        }

        self.sort_names();
        let checked = outcomes.iter_mut().filter_map(|(log, it)| Some((control_of(log)?.clone(), it.checked.take()?)));
        for (control, entry) in self.check_index_surplus(selection, &checked.collect())? {
            let reached = outcomes.get_mut(&LogName::Control(control)).and_then(|it| it.reached.as_mut());
            if let Some(reached) = reached.filter(|it| entry < it.head.size) {
                reached.open.insert(entry / BLOCK);
            }
        }
        // Rows that the index failed to give look sound, so what was open in them must not close.
        if locked(&self.report).has_index_error() {
            for (log, plan) in logs.iter().zip(&plans).filter(|(log, _)| control_of(log).is_some()) {
                let blocks = plan.iter().flat_map(|it| &it.slices).map(|it| it.entries.start / BLOCK);
                let reached = outcomes.get_mut(log).and_then(|it| it.reached.as_mut());
                reached.into_iter().for_each(|it| it.uncompared.extend(blocks.clone()));
            }
        }
        let counted = if before.logs.is_empty() { 0 } else { before.records };
        let shares = (0..).zip(&before.shares).map(|(share, at)| if due.0.contains(&share) { now } else { *at });
        locked(&self.report).extent.share = Some(Progress {
            records: counted + outcomes.values().map(|it| it.new_records).sum::<u64>(),
            shares: shares.collect(),
            logs: outcomes.into_iter().filter_map(|(log, it)| Some((log, it.reached?))).collect(),
        });
        Ok(())
    }

    /// `None` for a trail, and for a log that only a whole check can judge.
    fn plan(&self, name: &LogName, claims: &Claims, before: Option<&Reached>, due: &Due) -> Result<Option<Plan<'a>>> {
        let log = self.archive.log(name.clone());
        let newest = if matches!(name, LogName::Trail(_)) { None } else { log.newest()? };
        let Some(newest) = newest else { return Ok(None) };
        let Some(tip) = unless_damaged(log.tip_at(&newest))? else { return Ok(None) };
        let head = tip.checkpoint.head;
        let is_sound = self.check_checkpoint(name, &newest.key, &tip.checkpoint).is_ok()
            && claims.keys().all(|(size, _)| *size <= head.size)
            && unless_damaged(self.archive.check_signer(&self.catalog, name, &tip.checkpoint))?.is_some();
        let Some(sealed) = Snapshot::from_hints(log, head, tip.hints).filter(|_| is_sound) else { return Ok(None) };
        let extends = before.map_or(Ok(true), |it| sealed.extends(it.head))?;
        Ok(extends.then(|| Plan { slices: due.slices(name, head.size, before, self.index.is_some()), sealed }))
    }

    fn check_slices(&self, plan: &Plan, claims: &Claims, before: Option<&Reached>, cursor: u64) -> Result<Outcome> {
        let (sealed, name, size) = (&plan.sealed, &plan.sealed.log.name, plan.sealed.size());
        let (checkpoints, starts) = self.check_listings(sealed)?;
        let uncompared = before.filter(|_| self.index.is_none()).map(|it| it.uncompared.clone());
        let mut reached = Reached { uncompared: uncompared.unwrap_or_default(), ..sealed.head().into() };
        let (mut unreadable, mut new_records) = (BTreeSet::new(), 0);
        for slice in &plan.slices {
            let Range { start, end } = slice.entries;
            let claims = claims.range((start + 1, Digest::default())..(end + 1, Digest::default()));
            let claims: Claims = claims.map(|(head, by)| (*head, by.clone())).collect();
            let block = Block { slice, sealed, checkpoints: &checkpoints, starts: &starts, cursor };
            let (checked, is_clean, records) = self.check_apart(name, &claims, Some(block))?;
            reached.open.extend((!is_clean).then_some(start / BLOCK));
            reached.uncompared.extend((checked.is_some() && self.index.is_none()).then_some(start / BLOCK));
            unreadable.extend(checked.into_iter().flat_map(|it| it.unreadable));
            new_records += records * slice.new / (end - start);
        }
        if let Some(id) = control_of(name).filter(|_| cursor != size) {
            self.check_cursor(id, size);
        }
        Ok(Outcome {
            reached: Some(reached),
            checked: Some(Checked { size, window: Window::ALL, unreadable }),
            new_records,
        })
    }

    /// Also says whether all was clean, and how many records it read.
    fn check_apart(
        &self,
        log: &LogName,
        claims: &Claims,
        block: Option<Block>,
    ) -> Result<(Option<Checked>, bool, u64)> {
        let apart = self.apart(block);
        let checked = apart.check(log.clone(), claims.clone())?.map(|(_, checked)| checked);
        let records = locked(&apart.report).records;
        Ok((checked, self.take_over(apart)?, records))
    }

    /// A trail is one block, however long.
    fn follow_trail(
        &self,
        name: &LogName,
        claims: &Claims,
        before: Option<&Reached>,
        is_due: bool,
        now: Time,
    ) -> Result<Outcome> {
        let size = self.archive.log(name.clone()).newest_size()?;
        let edge = before.and_then(|it| it.edge.clone()).filter(|it| now < it.grew_at.plus(EDGE_KEPT));
        let known = before.map(|it| it.head).filter(|it| it.size <= size);
        let is_idle = known.is_some_and(|it| it.size == size) && claims.keys().all(|(claimed, _)| *claimed <= size);
        if is_idle && !is_due {
            return Ok(Outcome { reached: known.map(|head| Reached { edge, ..head.into() }), ..Outcome::default() });
        }
        let from = edge.as_ref().filter(|_| known.is_some() && !is_due).map(|it| Tree::from_parts(&it.tiles, &it.tail));
        let apart = self.apart(None);
        let tree = apart.check_trail(name, claims.clone(), from.unwrap_or_default())?;
        let grown = Edge { grew_at: now, tiles: tree.tiles().into(), tail: tree.tail().into() };
        let reached = Reached { edge: if is_idle { edge } else { Some(grown) }, ..tree.head().into() };
        Ok(Outcome { reached: self.take_over(apart)?.then_some(reached), ..Outcome::default() })
    }

    /// One that knows what this one knows, and has found and named nothing yet.
    fn apart<'b>(&'b self, block: Option<Block<'b>>) -> Verifier<'b> {
        Verifier {
            archive: self.archive,
            index: self.index,
            options: self.options,
            progress: self.progress,
            catalog: self.catalog.clone(),
            tally: self.tally.clone(),
            lacking: self.lacking.clone(),
            resets: self.resets.clone(),
            hasher: self.hasher.clone(),
            waits: self.waits.clone(),
            report: Mutex::default(),
            named: Mutex::default(),
            all_named: Default::default(),
            lapsed: Mutex::default(),
            block,
            keys: Some(Mutex::default()),
        }
    }

    /// Finishes its check, adds its report to ours, and says whether that was clean.
    fn take_over(&self, apart: Verifier) -> Result<bool> {
        apart.check_named_versions()?;
        locked(&self.named).append(&mut locked(&apart.named));
        let report = apart.report.into_inner().unwrap_or_else(PoisonError::into_inner);
        let is_clean = report.findings.is_empty() && report.unchecked.is_empty();
        locked(&self.report).add(report);
        Ok(is_clean)
    }
}

impl Plan<'_> {
    /// The slices' entries, and all past the log's end.
    fn rows(&self) -> Vec<Range<u64>> {
        let mut rows = Vec::<Range<u64>>::new();
        for next in self.slices.iter().map(|it| it.entries.clone()).chain(Some(self.sealed.size()..u64::MAX)) {
            match rows.last_mut().filter(|last| last.end == next.start) {
                Some(last) => last.end = next.end,
                None => rows.push(next),
            }
        }
        rows
    }
}

impl Block<'_> {
    /// The identities of the runs before it that one of `runs` could repeat, as they concern the same time.
    pub fn earlier_runs(&self, runs: &[Sealed<Run>]) -> Result<Vec<(Digest, u64)>> {
        let (start, times) = (self.slice.entries.start, BTreeSet::from_iter(runs.iter().map(|it| it.body.slot_time())));
        let tiles = times.iter().flat_map(|it| self.sealed.tiles_concerning(Window { start: *it, end: it.plus(1) }));
        let mut earlier = Vec::new();
        for tile in BTreeSet::from_iter(tiles.filter(|tile| tile * TILE < start)) {
            for (index, leaf, entry) in unless_damaged(self.sealed.tile(tile))?.unwrap_or_default() {
                if index < start && leaf.from.is_some_and(|it| times.contains(&it)) {
                    earlier.extend(entry.open::<Run>(index).ok().map(|run| (run.body.identity, index)));
                }
            }
        }
        Ok(earlier)
    }
}
