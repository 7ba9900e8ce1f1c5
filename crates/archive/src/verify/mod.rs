//! Checks a whole archive, and reports every finding.

mod direct;
mod existing;
mod index;
mod logs;
mod report;
mod runs;
mod sealed;
mod sign_offs;
mod stamps;
mod versions;

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    ops::ControlFlow,
    sync::{Mutex, PoisonError, atomic::AtomicU32},
};

pub use report::{Explained, Finding, Kind, Report, Unchecked};
pub use sealed::{Listed, Verification};
use tickmark_evidence::{
    ControlId, Digest, Invalid, LogName, Time,
    catalog::{Catalog, Heads},
    checkpoint::Checkpoint,
    entry::{Entry, FORMAT, Leaf},
    layout,
    merkle::Head,
    period::Period,
    time::Window,
    verdict::Doubt,
};

use crate::{Archive, Error, Result, index::Index, locked};

#[derive(Debug, Default)]
pub struct Options {
    pub control: Option<ControlId>,
    pub period: Option<Period>,
    /// Checkpoints kept elsewhere, which the archive must extend.
    pub against: Vec<Checkpoint>,
}

const GIVEN: &str = "the checkpoint that you gave";

/// What someone has signed of a log, and who.
type Claims = BTreeMap<u64, BTreeMap<Digest, String>>;

struct Verifier<'a> {
    archive: &'a Archive,
    /// `None` once it has proven unreadable.
    index: Option<&'a dyn Index>,
    catalog: Catalog,
    options: &'a Options,
    progress: &'a (dyn Fn(u64) + Sync),
    report: Mutex<Report>,
    /// Keyed hashes of every key and evidence id that an entry names: 8 bytes each, and not forgeable.
    named: Mutex<Vec<u64>>,
    /// Those of the keys that have expired. They name nothing any more, so a lifecycle rule's marker there is no finding.
    lapsed: Mutex<BTreeSet<u64>>,
    /// For an entry of a control's log, the last heads that ended just before it.
    lacking: Mutex<BTreeMap<(LogName, u64), Heads>>,
    hasher: RandomState,
    /// How often it has waited for the index, over all controls.
    waits: AtomicU32,
}

#[derive(Hash)]
enum Name<'a> {
    Key(&'a str),
    EvidenceId(&'a str),
}

/// What checking one control leaves for the checks that come after all of them.
struct Checked {
    size: u64,
    window: Window,
    /// Entries whose records could not be listed.
    unreadable: BTreeSet<u64>,
}

impl Archive {
    /// `progress` is told of each further number of records checked.
    pub fn verify(&self, index: &dyn Index, options: &Options, progress: &(dyn Fn(u64) + Sync)) -> Result<Report> {
        let generation = || match self.catalog() {
            Err(Error::Damaged(_)) => Ok(None),
            catalog => catalog.map(|catalog| Some(catalog.key_history().len())),
        };
        loop {
            let before = generation()?;
            let mut report = self.verify_once(index, options, progress)?;
            self.allow_for_the_replica(&mut report);
            // To a check that began before a rotation, whatever the new keys signed looks forged.
            if report.findings.is_empty() || generation()? == before {
                return Ok(report);
            }
        }
    }

    fn verify_once(&self, index: &dyn Index, options: &Options, progress: &(dyn Fn(u64) + Sync)) -> Result<Report> {
        let mut report = Report::default();
        let catalog = match self.catalog() {
            Ok(view) => Catalog::clone(&view),
            Err(Error::Damaged(why)) => {
                report.findings.push(Finding::new(Kind::CatalogDamaged, "catalog", why));
                match self.salvage_catalog()? {
                    // No checkpoint vouches for a salvaged entry, so anyone may have written its explanations.
                    Some(mut catalog) => {
                        catalog.explanations.clear();
                        catalog
                    }
                    None => return Ok(report),
                }
            }
            Err(error) => return Err(error),
        };
        if let Some(id) = &options.control
            && !self.controls(&catalog)?.contains(id)
        {
            return Err(Invalid(format!("the archive has no control {id}; `tickmark controls list` names them")).into());
        }
        let index = index.get(&[""]).map(|_| index).inspect_err(|error| report.add_index_error(error));
        let verifier = Verifier {
            archive: self,
            index: index.ok(),
            catalog,
            options,
            progress,
            report: Mutex::new(report),
            named: Mutex::default(),
            lapsed: Mutex::default(),
            lacking: Mutex::default(),
            hasher: RandomState::new(),
            waits: AtomicU32::new(0),
        };
        crate::keys::apart(&verifier.catalog.keys().records, || verifier.run())?;
        let mut report = verifier.report.into_inner().unwrap_or_else(PoisonError::into_inner);
        report.finish(&verifier.catalog.explanations);
        Ok(report)
    }

    /// As much of a damaged catalog as still reads, so that the other logs can be checked.
    fn salvage_catalog(&self) -> Result<Option<Catalog>> {
        let log = self.log(LogName::Catalog);
        let lost =
            Leaf { v: FORMAT, kind: "lost".into(), from: None, to: None, sealed_at: Time::MIN, digest: Digest::of("") };
        let lost = tickmark_evidence::canonical::to_string(&lost);
        let mut entries = Vec::new();
        for index in 0..=self.store.keys(&log.name.entries_prefix())?.len() as u64 {
            entries.push(log.read::<Entry>(&log.name.entry_key(index))?.filter(|entry| entry.checked_leaf().is_ok()));
        }
        let read = |size: usize| {
            Catalog::read(entries[..size].iter().map(|entry| entry.as_ref().map_or((&*lost, None), Entry::opened))).ok()
        };
        Ok((0..=entries.len()).rev().find_map(read))
    }
}

impl Verifier<'_> {
    fn run(&self) -> Result<()> {
        let mut claims = self.claims()?;
        self.check_stamps(claims.entry(LogName::Catalog).or_default())?;
        let mut logs = self.archive.logs(&self.catalog)?;
        logs.extend(claims.keys().cloned().chain([LogName::Catalog]));
        let mut checked = BTreeMap::new();
        for log in logs {
            let chosen = self.options.control.as_ref().is_none_or(|id| log == LogName::Control(id.clone()));
            let is_compared = self.options.against.iter().any(|it| it.origin == self.catalog.origin(&log));
            let claims = claims.remove(&log).unwrap_or_default();
            match &log {
                _ if !chosen && !is_compared && log != LogName::Catalog => continue,
                LogName::Control(id) if chosen => drop(checked.insert(id.clone(), self.check_control(id, claims)?)),
                LogName::Direct => self.check_direct(claims)?,
                LogName::Trail(_) => self.check_trail(&log, claims)?,
                _ => drop(self.check_log(&log, claims, &mut |_| Ok(()))?),
            }
        }
        let lapsed = std::mem::take(&mut *locked(&self.lapsed));
        locked(&self.named).retain(|name| !lapsed.contains(name));
        locked(&self.named).sort_unstable();
        self.check_versions()?;
        self.check_index_surplus(&checked)?;
        if self.options.control.is_none() && self.options.period.is_none() {
            self.count_leftovers()?;
        }
        Ok(())
    }

    /// Every head that the catalog has pinned, and those that the caller brought.
    fn claims(&self) -> Result<BTreeMap<LogName, Claims>> {
        let mut claims = BTreeMap::<LogName, Claims>::new();
        let mut claim = |log: &LogName, head: Head, by: &str| {
            let roots = claims.entry(log.clone()).or_default().entry(head.size).or_default();
            roots.entry(head.root).or_insert_with(|| by.into());
        };
        for checkpoint in &self.options.against {
            let log = self.catalog.log_of(&checkpoint.origin);
            match log.filter(|log| self.catalog.signer_of(log, checkpoint).is_ok()) {
                Some(log) => claim(&log, checkpoint.head, GIVEN),
                None => self.find(
                    Kind::HistoryRewritten,
                    &checkpoint.origin,
                    "no key of this archive signed the checkpoint that you gave: the archive was replaced, \
                     or the checkpoint is mistyped or another archive's",
                ),
            }
        }
        self.catalog.logs.iter().for_each(|created| claim(&created.log, created.head, "the catalog"));
        let controls: Vec<_> = self.archive.controls(&self.catalog)?.into_iter().map(LogName::Control).collect();
        for (index, heads) in &self.catalog.pins {
            match self.archive.read_heads(&self.catalog, *index) {
                Ok(tree) => {
                    tree.logs.iter().for_each(|it| claim(&it.log, it.head, &format!("catalog entry {index}")));
                    for log in &controls {
                        let next = tree.get(log).map_or(0, |it| it.head.size);
                        locked(&self.lacking).extend(heads.map(|heads| ((log.clone(), next), heads)));
                    }
                }
                Err(Error::Damaged(why)) => self.find(Kind::HeadsDamaged, format!("catalog entry {index}"), why),
                Err(error) => return Err(error),
            }
        }
        Ok(claims)
    }

    fn count_leftovers(&self) -> Result<()> {
        let mut report = locked(&self.report);
        let prefixes = self.archive.store.folders("")?.into_iter().map(|folder| folder + "/");
        for prefix in prefixes.filter(|prefix| ![layout::LOGS, layout::TRAIL, layout::HEADS].contains(&&**prefix)) {
            self.archive.store.list(&prefix, &mut |key| {
                if !self.is_named(Name::Key(key)) {
                    report.add_leftover(key);
                }
                ControlFlow::Continue(())
            })?;
        }
        Ok(())
    }

    fn is_named(&self, name: Name) -> bool {
        locked(&self.named).binary_search(&self.hasher.hash_one(name)).is_ok()
    }

    fn find(&self, kind: Kind, subject: impl ToString, detail: impl ToString) {
        locked(&self.report).findings.push(Finding::new(kind, subject, detail));
    }

    /// A failure is a finding; what could not be checked never is.
    fn doubt(&self, kind: Kind, subject: impl ToString, doubt: Doubt) {
        match doubt {
            Doubt::Failed(detail) => self.find(kind, subject, detail),
            Doubt::Unchecked(reason) => locked(&self.report).add_unchecked(subject.to_string(), reason),
        }
    }

    fn note(&self, note: String) {
        let notes = &mut locked(&self.report).notes;
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
