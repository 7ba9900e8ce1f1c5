//! Runs, records, attachments and their proofs, within a reader's scope.

mod altered;
mod locks;
mod versions;

pub use altered::Survey;
pub(crate) use altered::Suspects;
use serde::Serialize;
use tickmark_archive::{Archive, Listing, Wanted};
use tickmark_evidence::{
    Time,
    checkpoint::Checkpoint,
    entry::{Body, Leaf, Sealed},
    existing::RUN_SPAN,
    period::Period,
    proof::{Leaves, RunProof},
    record::{CheckResult, Record, parse_id},
    run::{Attachment, ListedRecord, Manifest, Run},
    time::{DAY, Window},
    verdict::Doubt,
};

use crate::{Control, Error, Reader, Result, Stream};

/// `public/verifier/proof.js` has the same.
const RECORDS_A_PAGE: usize = 500;

/// The positions of the records on one page of a run. What did not pass comes first.
fn page(records: &[ListedRecord], skipped: usize) -> Vec<usize> {
    let those = |passed| (0..records.len()).filter(move |at| (records[*at].result == CheckResult::Pass) == passed);
    those(false).chain(those(true)).skip(skipped).take(RECORDS_A_PAGE).collect()
}

/// Where the page after this one starts. One past the run's end is not found.
fn next_cursor(Run { counts, .. }: &Run, skipped: usize) -> Result<Option<String>> {
    let all: usize = [counts.pass, counts.fail, counts.warn, counts.exception].iter().map(|it| *it as usize).sum();
    match all.saturating_sub(skipped) {
        0 => Err(Error::NotFound),
        left => Ok((left > RECORDS_A_PAGE).then(|| (skipped + RECORDS_A_PAGE).to_string())),
    }
}

/// A proof, with what only the server can say of the storage.
#[derive(Serialize)]
pub struct Proof {
    #[serde(flatten)]
    proof: RunProof,
    /// Left out for a folder, which has neither versions nor locks.
    #[serde(skip_serializing_if = "Option::is_none")]
    versions: Option<versions::Versions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lock: Option<locks::LockCheck>,
    /// The run is past its date, and yet has not expired. A browser cannot open the holds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    held: bool,
    /// Only in the proof of a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    attachment_doubt: Option<Option<Doubt>>,
    /// Only in the proof of one page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<Option<String>>,
}

#[derive(Serialize)]
pub struct CatalogProof {
    catalog_checkpoint: Checkpoint,
    catalog: Leaves,
}

/// One page of a run in the reader's scope, as far as it can be read.
pub struct OpenRun {
    pub run: Sealed<Run>,
    pub manifest: Manifest,
    /// Each by its position in the manifest; `None` for one that is damaged.
    pub records: Vec<(usize, Option<Record>)>,
    pub skipped: usize,
    pub next_cursor: Option<String>,
    /// The first damage to a record or an attachment.
    pub damage: Option<String>,
}

/// A record in the reader's scope, not yet read.
pub struct Located<'a> {
    pub control: Control<'a>,
    pub run: Sealed<Run>,
    pub manifest: Manifest,
    pub listed: ListedRecord,
}

impl Located<'_> {
    pub fn open(&self) -> Result<Record> {
        self.control.reader.open_record(&self.run, &self.listed, self.control.archive().get(&self.listed.object)?)
    }

    /// As they were sealed.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        Ok(self.control.archive().get_of_run(&self.run, &self.listed.object)?)
    }

    pub fn proof(&self, wanted: &Wanted) -> Result<Proof> {
        let id = &self.listed.evidence_id;
        self.control.proof(&self.run, |all| (0..all.len()).filter(|at| all[*at].evidence_id == *id).collect(), wanted)
    }
}

impl Control<'_> {
    pub fn runs(&self, period: Option<Period>) -> Result<Listing<Run>> {
        let listing = self.view.log.concerning::<Run>(self.window(period))?;
        Ok(Listing { damage: self.damage.clone().or(listing.damage), ..listing })
    }

    /// An entry of another kind, or outside the reader's times, is not found.
    pub(crate) fn check_shown<B: Body>(&self, index: u64) -> Result<()> {
        let log = &self.view.log;
        let leaf = log.stored_entry(index)?.and_then(|entry| Leaf::parse(&entry.leaf).ok());
        let is_hidden = index >= log.size() || leaf.is_some_and(|leaf| !leaf.is::<B>() || !leaf.concerns(self.allowed));
        if is_hidden { Err(Error::NotFound) } else { Ok(()) }
    }

    pub fn run(&self, index: u64) -> Result<Sealed<Run>> {
        self.check_shown::<Run>(index)?;
        // That leaf was only the stored one.
        let run: Sealed<Run> = self.reader.library.outlines.body(&self.view.log, index)?;
        self.allowed.holds(run.body.slot_time()).then_some(run).ok_or(Error::NotFound)
    }

    /// The other runs of this execution that were sealed with other results.
    pub fn conflicts(&self, run: &Run) -> Result<Vec<u64>> {
        let near = Window { start: run.slot_time().plus(-DAY), end: run.slot_time().plus(DAY) };
        Ok(self.reader.library.outlines.conflicts(&self.view.log, run, near.shared_with(self.allowed))?)
    }

    pub fn manifest(&self, entry: u64) -> Result<(Sealed<Run>, Manifest)> {
        let run = self.run(entry)?;
        self.reader.manifest(&run).map(|manifest| (run, manifest))
    }

    /// Only damage leaves a part: any other trouble, and expiry, is an error.
    pub fn open_run(&self, entry: u64, skipped: usize) -> Result<OpenRun> {
        let (reader, (run, manifest)) = (self.reader, self.manifest(entry)?);
        let (next_cursor, positions) = (next_cursor(&run.body, skipped)?, page(&manifest.records, skipped));
        let listed = positions.iter().map(|at| &manifest.records[*at]);
        let stored = listed.clone().zip(self.archive().get_all(listed.map(|it| &it.object)));
        let records: Vec<_> = stored.map(|(listed, stored)| reader.open_record(&run, listed, stored?)).collect();
        let damage = match records.iter().filter_map(|it| it.as_ref().err()).min_by_key(|it| it.is_expiry()).cloned() {
            Some(error) if !error.is_damage() => return Err(error),
            None => reader.check_attachments(&run, &manifest).err().filter(Error::is_damage),
            damage => damage,
        };
        let records = positions.into_iter().zip(records.into_iter().map(Result::ok)).collect();
        Ok(OpenRun { run, manifest, records, skipped, next_cursor, damage: damage.map(|it| it.detail()) })
    }

    pub fn attachment(&self, entry: u64, position: usize) -> Result<(Attachment, Stream)> {
        let (run, manifest) = self.manifest(entry)?;
        let attachment = manifest.attachments.into_iter().nth(position).ok_or(Error::NotFound)?;
        Ok(self.archive().open_attachment(Some(&run), &attachment).map(|bytes| (attachment, bytes))?)
    }

    /// With all its records, or with the page that follows those `skipped`.
    pub fn run_proof(&self, entry: u64, skipped: Option<usize>, wanted: &Wanted) -> Result<Proof> {
        let run = self.run(entry)?;
        let next_cursor = skipped.map(|skipped| next_cursor(&run.body, skipped)).transpose()?;
        let pick = |all: &[ListedRecord]| skipped.map_or_else(|| (0..all.len()).collect(), |it| page(all, it));
        let proof = self.proof(&run, pick, wanted)?;
        Ok(Proof { attachment_doubt: Some(self.reader.attachment_doubt(&run)), next_cursor, ..proof })
    }

    /// The proof of the records at the positions that `pick` gives.
    fn proof(&self, run: &Sealed<Run>, pick: impl Fn(&[ListedRecord]) -> Vec<usize>, wanted: &Wanted) -> Result<Proof> {
        let (reader, archive, log) = (self.reader, self.archive(), &self.view.log);
        let entry = log.stored_entry(run.index)?.ok_or(Error::NotFound)?;
        let objects = archive.run_objects_at(&run.body, pick);
        let expiry = archive.expiry(run)?;
        let proof = RunProof {
            anchor: archive.anchor(&self.view, wanted)?,
            index: run.index,
            leaf: entry.leaf,
            opening: entry.opening,
            inclusion: reader.library.outlines.inclusion_proof(log, run.index)?,
            server_doubt: (!run.body.adopted).then(|| reader.mac_doubt(self, expiry, &objects)).flatten(),
            objects,
        };
        Ok(Proof {
            lock: reader.check_lock(self, run, &proof),
            held: archive.is_held_past_date(run),
            versions: reader.check_versions(self, run, &proof),
            attachment_doubt: None,
            next_cursor: None,
            proof,
        })
    }
}

impl Reader {
    pub fn catalog_proof(&self, wanted: &Wanted) -> Result<CatalogProof> {
        let catalog = self.library.archive.catalog()?;
        let leaves = catalog.leaves(&catalog.last_pins(wanted));
        Ok(CatalogProof { catalog_checkpoint: catalog.checkpoint.clone(), catalog: leaves })
    }

    pub(crate) fn manifest(&self, run: &Sealed<Run>) -> Result<Manifest> {
        Ok(run.body.open_manifest(&self.library.archive.get_of_run(run, &run.body.manifest)?)?)
    }

    pub(crate) fn open_record(
        &self,
        run: &Sealed<Run>,
        listed: &ListedRecord,
        stored: Option<Vec<u8>>,
    ) -> Result<Record> {
        if stored.is_none()
            && let Some(until) = self.library.archive.expiry(run)?
        {
            return Err(Error::Expired(until));
        }
        let record = Archive::found(Ok(stored)).bytes().and_then(|bytes| run.body.open_record(listed, bytes));
        record.map_err(|doubt| doubt.about(&listed.evidence_id).into()).inspect_err(|error| self.suspect(run, error))
    }

    /// Outlines and the index only say where to look first.
    pub fn record(&self, id: &str) -> Result<Located<'_>> {
        let (control, time) = parse_id(id).ok_or(Error::NotFound)?;
        let control = self.control(&control)?;
        let mut damage = None;
        let mut holds_it = |run: Sealed<Run>| {
            // Another emitter's id need not name its run's very second.
            let is_near = run.body.adopted && (run.body.time.second() - time.second()).abs() < DAY + RUN_SPAN;
            let manifest = (run.body.time == time || is_near)
                .then(|| self.manifest(&run).map_err(|error| damage = Some(error)))?
                .ok()?;
            let listed = manifest.records.iter().find(|listed| listed.evidence_id == id)?.clone();
            Some((run, manifest, listed))
        };
        let instant = Window { start: time, end: time.plus(1) };
        // Where many runs share the instant, the index is quicker than their manifests.
        let known = Some(self.library.outlines.known_runs(&control.view.log, instant)).filter(|runs| runs.len() == 1);
        let indexed = || Some(self.index().get(&[id]).ok()?.into_iter().next()??.entry_index);
        let mut hints = known.into_iter().flatten().chain(std::iter::once_with(indexed).flatten());
        if let Some((run, manifest, listed)) = hints.find_map(|index| holds_it(control.run(index).ok()?)) {
            return Ok(Located { control, run, manifest, listed });
        }
        let mut log_damage = control.damage.clone();
        for window in [instant, Window { start: Time::MIN, end: time.plus(DAY) }] {
            let listing = control.view.log.concerning::<Run>(window.shared_with(control.allowed))?;
            if let Some((run, manifest, listed)) = listing.bodies.into_iter().find_map(&mut holds_it) {
                return Ok(Located { control, run, manifest, listed });
            }
            log_damage = log_damage.or(listing.damage);
        }
        Err(damage.or(log_damage.map(Error::Damaged)).unwrap_or(Error::NotFound))
    }
}
