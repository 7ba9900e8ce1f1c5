//! Checks an archive, whole or what is due of it, and reports every finding.

mod coverage;
mod direct;
mod existing;
mod index;
mod logs;
mod part;
mod progress;
mod report;
mod runs;
mod sealed;
mod share;
mod sign_offs;
mod stamps;
mod tally;
mod versions;
mod witnesses;

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, OnceLock, PoisonError, atomic::AtomicU32},
};

pub use coverage::Coverage;
pub use part::Part;
use rayon::prelude::*;
pub use report::{Explained, Finding, Kind, Report, Unchecked};
pub(crate) use sealed::Partial;
pub use sealed::{Extent, Listed, Verification};
use tickmark_evidence::{
    ControlId, Digest, Invalid, LogName, Time,
    catalog::{Catalog, Heads},
    checkpoint::Checkpoint,
    entry::{Entry, FORMAT, Leaf},
    layout,
    merkle::{Head, Tree},
    period::Period,
    time::Window,
    verdict::Doubt,
};

use self::{share::Block, tally::Tally};
use crate::{Archive, Error, Result, index::Index, locked, overlap, vault::unless_damaged};

#[derive(Debug, Default)]
pub struct Options {
    pub control: Option<ControlId>,
    pub part: Option<Part>,
    pub period: Option<Period>,
    /// Checkpoints kept elsewhere, which the archive must extend.
    pub against: Vec<Checkpoint>,
    /// Counts an attachment in cold storage as `archived` even if the store has no checksum for it.
    pub passes_cold_attachments: bool,
}

impl Options {
    /// Whether what is of this control, or of none, is to be checked.
    pub fn takes(&self, control: Option<&ControlId>) -> bool {
        self.control.as_ref().is_none_or(|chosen| Some(chosen) == control)
            && self.part.is_none_or(|it| it.takes(control))
    }

    fn takes_key(&self, key: &str) -> bool {
        self.part.is_none_or(|part| part.takes(layout::control_of(key).as_ref()))
    }
}

fn control_of(log: &LogName) -> Option<&ControlId> {
    if let LogName::Control(id) = log { Some(id) } else { None }
}

const GIVEN: &str = "the checkpoint that you gave";

/// The sizes and roots that someone has signed of a log, and who.
type Claims = BTreeMap<(u64, Digest), String>;

/// A log, its size when the clock was set back, and the heads that did so.
type Reset = (LogName, u64, Heads);

/// What a verifier is to do.
type Task<'a> = &'a (dyn Fn(&Verifier) -> Result<()> + Sync);

struct Verifier<'a> {
    archive: &'a Archive,
    /// `None` once it has proven unreadable.
    index: Option<&'a dyn Index>,
    catalog: Arc<Catalog>,
    options: &'a Options,
    progress: &'a (dyn Fn(u64) + Sync),
    report: Mutex<Report>,
    tally: Arc<Tally>,
    /// Keyed hashes of every key that an entry names, and of every evidence id whose rows were looked up: 8 bytes
    /// each, and not forgeable.
    named: Mutex<Vec<u64>>,
    /// The same, sorted, once all logs are checked.
    all_named: OnceLock<Vec<u64>>,
    /// Those of the keys that have expired. They name nothing any more, so a lifecycle rule's marker there is no finding.
    lapsed: Mutex<BTreeSet<u64>>,
    /// For an entry of a control's log, the last heads that ended just before it.
    lacking: Arc<Mutex<BTreeMap<(LogName, u64), Heads>>>,
    resets: Arc<Mutex<Vec<Reset>>>,
    hasher: RandomState,
    /// How often it has waited for the index, over all controls.
    waits: Arc<AtomicU32>,
    /// All that it checks of its one log.
    block: Option<Block<'a>>,
    /// The named keys themselves, where they are few and the store is not listed.
    keys: Option<Mutex<Vec<String>>>,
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
    /// How many entries the chosen controls' logs have now.
    pub fn entries_to_verify(&self, options: &Options) -> Result<u64> {
        let controls = self.controls(&*self.catalog()?)?.into_iter().filter(|id| options.takes(Some(id)));
        let logs = Vec::from_iter(controls.map(|id| self.log(LogName::Control(id))));
        Ok(self.requests().try_map(&logs, |log| log.newest_size())?.iter().sum())
    }

    /// `progress` is told of each further number of those entries that it is done with, and of 0 as it begins.
    pub fn verify(&self, index: &dyn Index, options: &Options, progress: &(dyn Fn(u64) + Sync)) -> Result<Report> {
        self.verify_by(index, options, progress, &|it| it.run())
    }

    fn verify_by(
        &self,
        index: &dyn Index,
        options: &Options,
        progress: &(dyn Fn(u64) + Sync),
        task: Task,
    ) -> Result<Report> {
        let generation = || unless_damaged(self.catalog().map(|catalog| catalog.key_history().len()));
        loop {
            let before = generation()?;
            let mut report = self.verify_once(index, options, progress, task)?;
            self.allow_for_the_replica(&mut report);
            // To a check that began before a rotation, whatever the new keys signed looks forged.
            if report.findings.is_empty() || generation()? == before {
                return Ok(report);
            }
        }
    }

    fn verify_once(
        &self,
        index: &dyn Index,
        options: &Options,
        progress: &(dyn Fn(u64) + Sync),
        task: Task,
    ) -> Result<Report> {
        let mut report = Report::default();
        let catalog = match self.catalog() {
            Ok(view) => Catalog::clone(&view),
            Err(Error::Damaged(why)) => {
                report.find(Kind::CatalogDamaged, "catalog", why);
                let Some(mut catalog) = self.salvage_catalog()? else { return Ok(report) };
                // No checkpoint vouches for a salvaged entry, so anyone may have written its explanations.
                catalog.explanations.clear();
                catalog
            }
            Err(error) => return Err(error),
        };
        if let Some(id) = &options.control
            && !self.controls(&catalog)?.contains(id)
        {
            return Err(Invalid(format!("the archive has no control {id}; `tickmark controls list` names them")).into());
        }
        report.extent.began_at_size = catalog.head.size;
        let index = index.get(&[""]).map(|_| index).inspect_err(|error| report.add_index_error(error));
        let verifier = Verifier {
            archive: self,
            index: index.ok(),
            catalog: catalog.into(),
            options,
            progress,
            report: Mutex::new(report),
            tally: Arc::default(),
            named: Mutex::default(),
            all_named: OnceLock::new(),
            lapsed: Mutex::default(),
            lacking: Arc::default(),
            resets: Arc::default(),
            hasher: RandomState::new(),
            waits: Arc::default(),
            block: None,
            keys: None,
        };
        overlap::apart(crate::keys::is_in_kms(&verifier.catalog.keys().records), || task(&verifier))?;
        let mut report = verifier.report.into_inner().unwrap_or_else(PoisonError::into_inner);
        report.notes.sort();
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
    /// The logs to check, and what has been signed of them.
    fn claimed_logs(&self) -> Result<(BTreeSet<LogName>, BTreeMap<LogName, Claims>)> {
        let mut claims = self.claims()?;
        self.check_stamps(claims.entry(LogName::Catalog).or_default())?;
        self.check_witnesses(claims.entry(LogName::Catalog).or_default())?;
        let mut logs = self.archive.logs(&self.catalog)?;
        logs.extend(claims.keys().cloned().chain([LogName::Catalog]));
        let is_compared = |log: &LogName| self.options.against.iter().any(|it| it.origin == self.catalog.origin(log));
        logs.retain(|log| self.options.takes(control_of(log)) || is_compared(log) || *log == LogName::Catalog);
        Ok((logs, claims))
    }

    fn run(&self) -> Result<()> {
        (self.progress)(0);
        let (logs, mut claims) = self.claimed_logs()?;
        let selection = self.selection(&logs)?;
        self.scan(selection, &|row| self.tally.add(row));
        // A bridge gives a thread one log at a time, which bounds the memory.
        let logs = logs.into_iter().map(|log| (claims.remove(&log).unwrap_or_default(), log)).par_bridge();
        let checked = logs.filter_map(|(claims, log)| self.check(log, claims).transpose()).collect::<Result<_>>()?;

        self.sort_names();
        self.check_versions()?;
        self.check_index_surplus(selection, &checked)?;
        if self.options.control.is_none() && self.options.period.is_none() {
            self.count_leftovers()?;
        }
        Ok(())
    }

    fn check(&self, log: LogName, claims: Claims) -> Result<Option<(ControlId, Checked)>> {
        match &log {
            LogName::Control(id) if self.options.takes(Some(id)) => {
                return Ok(Some((id.clone(), self.check_control(id, claims)?)));
            }
            LogName::Direct => self.check_direct(claims)?,
            LogName::Trail(_) => drop(self.check_trail(&log, claims, Tree::default())?),
            _ => drop(self.check_log(&log, claims, &mut |_| Ok(()))?),
        }
        Ok(None)
    }

    /// Every head that the catalog has pinned, and those that the caller brought.
    fn claims(&self) -> Result<BTreeMap<LogName, Claims>> {
        let mut claims = BTreeMap::<LogName, Claims>::new();
        let mut claim = |log: &LogName, head: Head, by: &str| {
            claims.entry(log.clone()).or_default().entry((head.size, head.root)).or_insert_with(|| by.into());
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
        let mut sizes = vec![0; controls.len()];
        for (index, heads) in &self.catalog.pins {
            let (subject, timely) = (format!("catalog entry {index}"), self.catalog.timely_heads(*index));
            let read = self.archive.read_heads(&self.catalog, *index);
            let Some(tree) = self.find_damage(Kind::HeadsDamaged, &subject, read)? else { continue };
            tree.logs.iter().for_each(|it| claim(&it.log, it.head, &subject));
            for (log, size) in controls.iter().zip(&mut sizes) {
                let next = tree.get(log).map_or(0, |it| it.head.size);
                locked(&self.lacking).extend(timely.map(|heads| ((log.clone(), next), heads)));
                if next < std::mem::replace(size, next) {
                    self.find(Kind::HeadsDamaged, &subject, format!("it pins less of {log} than earlier heads did"));
                }
            }
            if let Some(heads @ Heads { at, reset_from: Some(from), .. }) = *heads {
                self.note(format!("{subject} set the archive's clock back from {from} to {at}"));
                let pinned = tree.logs.iter().map(|it| (it.log.clone(), it.head.size, heads));
                locked(&self.resets).extend(pinned.chain([(LogName::Catalog, *index, heads)]));
            }
        }
        Ok(claims)
    }

    fn count_leftovers(&self) -> Result<()> {
        let prefixes = self.archive.store.folders("")?.into_par_iter().map(|folder| folder + "/");
        let prefixes = prefixes.filter(|prefix| ![layout::LOGS, layout::TRAIL, layout::HEADS].contains(&&**prefix));
        prefixes.try_for_each(|prefix| {
            self.archive.store.list_unordered(&prefix, &|key| {
                if !self.is_named(Name::Key(key)) && self.options.takes_key(key) {
                    locked(&self.report).add_leftover(key);
                }
            })
        })
    }

    /// What [`Verifier::named`] holds of a key.
    fn name_key(&self, key: &str) -> u64 {
        self.keys.iter().for_each(|keys| locked(keys).push(key.into()));
        self.hasher.hash_one(Name::Key(key))
    }

    fn sort_names(&self) {
        let (lapsed, mut named) = (locked(&self.lapsed).clone(), std::mem::take(&mut *locked(&self.named)));
        named.retain(|name| !lapsed.contains(name));
        named.par_sort_unstable();
        self.all_named.get_or_init(|| named);
    }

    fn is_named(&self, name: Name) -> bool {
        self.all_named.get().is_some_and(|named| named.binary_search(&self.hasher.hash_one(name)).is_ok())
    }

    fn find(&self, kind: Kind, subject: impl ToString, detail: impl ToString) {
        locked(&self.report).find(kind, subject, detail);
    }

    /// Damage is a finding, and any other error ends the check.
    fn find_damage<T>(&self, kind: Kind, subject: &str, read: Result<T>) -> Result<Option<T>> {
        if let Err(Error::Damaged(why)) = &read {
            self.find(kind, subject, why);
        }
        unless_damaged(read)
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
