//! Sealing heads: when, and what they pin.

use std::{collections::BTreeMap, sync::Mutex};

use tickmark_evidence::{
    LogName, canonical,
    catalog::{Catalog, Heads},
    checkpoint::Checkpoint,
    entry::Entry,
    heads::{HeadsTree, Pinned},
    layout,
    merkle::Head,
    time::{DAY, HOUR, MINUTE},
};

use crate::{
    CatalogSummary, Error, LogWriter, RESET_ADVICE, Result, Vault, locked, random, store::Object,
    vault::unless_damaged, witness::Round,
};

/// Every proof carries the whole catalog, so past this many heads in a day readers wait [`HEADS_PAUSE`] for the next.
const PROMPT_HEADS_A_DAY: usize = 24;
const HEADS_PAUSE: i64 = 30 * MINUTE;
/// Those that witnesses call for are not the readers'.
const HOURLY_HEADS_A_DAY: usize = 24;

impl Vault {
    /// Pins every log's head, and gives the catalog's checkpoint, which then pins the whole archive.
    pub fn seal_heads(&self) -> Result<Checkpoint> {
        self.seal_heads_by(|writer, heads| writer.entry(&heads)).inspect(|checkpoint| self.try_to_stamp(checkpoint))
    }

    /// As [`Vault::seal_heads`], and waits for the witnesses. A stamp covers the whole note, so it comes last.
    pub fn seal_witnessed_heads(&self) -> Result<Round> {
        let checkpoint = self.seal_heads_by(|writer, heads| writer.entry(&heads))?;
        let cosigned = self.known_catalog()?.is_witnessed().then(|| self.cosign()).transpose();
        let cosigned = cosigned.inspect_err(|error| tracing::warn!("the heads are sealed, but not witnessed: {error}"));
        let round = cosigned.ok().flatten().unwrap_or(Round { checkpoint, answers: Vec::new() });
        self.try_to_stamp(&round.checkpoint);
        Ok(round)
    }

    pub(crate) fn seal_heads_by(&self, entry: impl Fn(&LogWriter, Heads) -> Result<Entry>) -> Result<Checkpoint> {
        self.finish_rotation()?;
        // An entry that a crash left without its checkpoint would look dated back once these heads lacked it.
        let logs: Vec<_> = self.controls(&*self.catalog()?)?.into_iter().map(LogName::Control).collect();
        let waiting = self.requests().try_map(&logs, |log| self.log(log.clone()).has_waiting_entry())?;
        logs.iter().zip(waiting).filter(|(_, is_waiting)| *is_waiting).try_for_each(|(log, _)| self.settle(log))?;
        if let Err(error) = self.review_registry() {
            tracing::warn!("the registry's summary was not held against the logs: {error}");
        }
        let checkpoint =
            self.append(&LogName::Catalog, |writer| Ok::<_, Error>(vec![entry(writer, self.store_heads(writer)?)?]))?;
        // What sends to the witnesses goes by the catalog as it was last read.
        if self.known_catalog()?.is_witnessed() {
            self.catalog()?;
        }
        checkpoint.ok_or_else(|| Error::Damaged("the catalog is empty".into()))
    }

    pub(crate) fn try_to_stamp(&self, checkpoint: &Checkpoint) {
        if let Err(error) = self.stamp(checkpoint) {
            tracing::warn!("the heads are sealed, but their checkpoint is not stamped: {error}");
        }
    }

    /// Seals the heads daily, and for witnesses hourly while logs change. Says whether it did.
    pub fn seal_heads_if_due(&self) -> Result<bool> {
        let now = self.clock.now();
        let has_passed = |catalog: &CatalogSummary, seconds| {
            catalog.last_heads().map_or(catalog.key_history()[0].sealed_at, |heads| heads.at).plus(seconds) <= now
        };
        let is_due = |catalog: &CatalogSummary| {
            let is_hourly = || catalog.is_witnessed() && locked(&self.idle_at).plus(HOUR) <= now;
            has_passed(catalog, DAY) || has_passed(catalog, HOUR) && is_hourly()
        };
        if let Some(heads) = self.known_summary()?.last_heads().filter(|it| now.plus(DAY) < it.at) {
            tracing::warn!(
                "the archive is dated {}, ahead of this clock, so runs count as sealed late; {RESET_ADVICE}",
                heads.at
            );
        }
        let catalog = if is_due(&*self.known_summary()?) { self.summary()? } else { return Ok(false) };
        if !is_due(&catalog) {
            return Ok(false);
        }
        if has_passed(&catalog, DAY) {
            return self.seal_heads().map(|_| true);
        }
        let catalog = self.catalog()?;
        if !self.has_changed(&catalog)? {
            *locked(&self.idle_at) = now;
            return Ok(false);
        }
        let checkpoint = self.seal_heads_by(|writer, heads| writer.entry(&heads))?;
        if self.authority.is_some() && catalog.stamps()?.last().is_none_or(|it| it.sealed_at.plus(DAY) <= now) {
            self.try_to_stamp(&checkpoint);
        }
        Ok(true)
    }

    /// Whether some log has grown since the last heads.
    fn has_changed(&self, catalog: &Catalog) -> Result<bool> {
        let (look, trails) = (self.watch.look()?, self.last_trail_index(catalog)?.unwrap_or_default());
        for log in self.logs(catalog)?.into_iter().filter(|log| !trails.is_finished(log, self.clock.now())) {
            let size = match &log {
                LogName::Control(id) => look.size(id),
                _ => self.log(log.clone()).newest_size()?,
            };
            if size > self.last_pinned(catalog, &log)?.map_or(0, |head| head.size) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// As [`Vault::seal_heads`], for readers. Those who ask too often get the catalog as it is.
    pub fn seal_heads_on_request(&self) -> Result<Checkpoint> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = locked(&TURN);
        let (catalog, now) = (self.catalog()?, self.clock.now());
        let within = |seconds| {
            let recent = catalog.pins.iter().filter(|(_, it)| it.is_some_and(|it| now < it.at.plus(seconds)));
            recent.filter_map(|(index, _)| catalog.timely_heads(*index)).count()
        };
        let prompt = PROMPT_HEADS_A_DAY + if catalog.is_witnessed() { HOURLY_HEADS_A_DAY } else { 0 };
        if within(DAY) >= prompt && within(HEADS_PAUSE) > 0 {
            return Ok(catalog.checkpoint.clone());
        }
        self.seal_heads()
    }

    /// For the `writer` of the catalog. The logs are read after all the heads before its entry, so none shrinks in these.
    pub(crate) fn store_heads(&self, writer: &LogWriter) -> Result<Heads> {
        let (catalog, _) = writer.whole_catalog()?;
        let now = self.clock.now();
        // No entry is dated before the last heads, so heads that followed a clock back would let entries follow it too.
        let at = catalog.last_heads().map_or(now, |last| now.max(last.at));
        let mut heads: BTreeMap<_, _> = catalog.logs.iter().map(|it| (it.log.clone(), it.head)).collect();
        let mut last_root = None;
        for (index, pinned) in catalog.pins.iter().rev() {
            if let Some(last) = unless_damaged(self.heads(&catalog, *index))? {
                heads.extend(last.logs.iter().map(|it| (it.log.clone(), it.head)));
                last_root = pinned.map(|it| it.root);
                break;
            }
        }
        let (trails, logs): (Vec<_>, Vec<_>) =
            self.logs(&catalog)?.into_iter().partition(|log| matches!(log, LogName::Trail(_)));
        let trails = self.pin_trails(&catalog, trails, last_root, &heads)?;
        let read = |log: &LogName| unless_damaged(self.head_after(&catalog, log, heads.get(log).copied()));
        let read = self.requests().try_map(&logs, read)?;
        // A log that is damaged, cut or rewritten keeps its old head, or pinning would launder it.
        heads.extend(logs.into_iter().zip(read).filter_map(|(log, head)| Some((log, head??))).chain(trails.heads()));
        let pinned = heads.into_iter().map(|(log, head)| Ok(Pinned { log, head, salt: random()? }));
        let tree = HeadsTree { logs: pinned.collect::<Result<_>>()? };
        let (root, text) = (tree.root(), canonical::to_string(&tree));
        let object = Object { key: &layout::heads_key(root), bytes: text.as_bytes() };
        self.store.create(&[object], self.retain_until(&catalog))?;
        let (digest, damaged_trails) = (tree.trails_digest(), trails.damaged);
        self.index_trails(&catalog, trails, tree, root)?;
        Ok(Heads { at, root, trails: Some(digest), damaged_trails, reset_from: None })
    }

    fn head_after(&self, catalog: &Catalog, log: &LogName, old: Option<Head>) -> Result<Option<Head>> {
        let Some((checkpoint, snapshot)) = self.log(log.clone()).snapshot()? else { return Ok(None) };
        self.check_signer(catalog, log, &checkpoint)?;
        Ok(old.map_or(Ok(true), |old| snapshot.extends(old))?.then_some(checkpoint.head))
    }
}
