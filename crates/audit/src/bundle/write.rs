//! Writing a bundle. It holds one attachment, or one run's records, in memory at a time, and an error leaves no bundle at all.

use std::{
    collections::HashMap,
    io::{Seek, Write},
};

use tickmark_archive::Archive;
use tickmark_evidence::{
    Digest, Time, canonical,
    draw::{Sample, Standing},
    entry::Sealed,
    population::{Item, Population, RECENT_HEADS},
    run::{ObjectRef, Run},
    verdict::Doubt,
};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{
    CONTENTS, Contents, DAMAGED, EXPIRED, FORMAT, LISTING, MAX_TEXT_BYTES, SAMPLE, UNSEALED, attachment_path,
    entry_path, listing, proof_path, record_path,
};
use crate::{Control, Error, Result};

const PRODUCT: &str = concat!("Tickmark ", env!("CARGO_PKG_VERSION"));

fn unwritten(cause: impl std::fmt::Display) -> Error {
    Error::unavailable("the bundle could not be made", cause)
}

struct Writer<'a, W: Write + Seek> {
    archive: &'a Archive,
    zip: ZipWriter<W>,
    options: SimpleFileOptions,
    /// The files of each entry that are not as sealed.
    damaged: HashMap<u64, Vec<String>>,
    /// The date of each run that is past it, and under no hold.
    past: HashMap<u64, Time>,
}

impl Control<'_> {
    /// Gives the number of sampled items whose objects are not all as sealed.
    pub fn write_bundle(&self, sample: &Sample, verifier: &str, to: impl Write + Seek) -> Result<usize> {
        let (archive, view, made_at) = (self.archive(), &self.view, self.now);
        let utc = jiff::tz::TimeZone::UTC.to_datetime(made_at.timestamp());
        let [month, day, hour, minute] = [utc.month(), utc.day(), utc.hour(), utc.minute()].map(i8::unsigned_abs);
        let modified = zip::DateTime::from_date_and_time(utc.year().unsigned_abs(), month, day, hour, minute, 0);
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
        let options = options.last_modified_time(modified.unwrap_or_default());
        let mut writer =
            Writer { archive, zip: ZipWriter::new(to), options, damaged: HashMap::new(), past: HashMap::new() };

        // Nobody knows yet which checkpoint will be held against it.
        let recent: Vec<_> = view.catalog.pins.iter().rev().take(RECENT_HEADS).map(|(index, _)| *index).collect();
        let mut populations = Vec::new();
        for (n, draw) in sample.draws.iter().enumerate() {
            let (population, mut proof) = self.prove(draw.period, draw.freeze, &[])?;
            archive.open_heads(view, &mut proof, &recent)?;
            writer.text(&proof_path(n), serde_json::to_vec(&proof).map_err(unwritten)?)?;
            populations.push(population);
        }
        let (mut items, mut damaged) = (Vec::new(), 0);
        for (draw, population) in sample.draws.iter().zip(&populations) {
            let counted = archive.counted(draw, population)?;
            for item in &counted {
                damaged += usize::from(!writer.item(population, item)?.is_empty());
            }
            items.push(counted.iter().filter(|it| !draw.has_replaced(it)).map(|it| it.id.clone()).collect());
        }
        let Standing { superseded_by, reused_seeds } = self.reader.standing(sample)?;
        let (product, sample_id) = (PRODUCT.into(), sample.id());
        let contents =
            Contents { tickmark_bundle: FORMAT, product, made_at, sample_id, items, superseded_by, reused_seeds };
        writer.text(CONTENTS, serde_json::to_vec_pretty(&contents).map_err(unwritten)?)?;
        writer.text(SAMPLE, canonical::to_string(sample))?;
        writer.text(LISTING, listing::lines(populations.iter()).collect::<String>())?;

        let [readme, .., page] = UNSEALED;
        writer.file(readme, include_str!("README.txt").replace('\n', "\r\n").as_bytes())?;
        writer.file(page, verifier.as_bytes())?;
        writer.zip.finish().map_err(unwritten)?.flush().map_err(unwritten)?;
        Ok(damaged)
    }
}

impl<W: Write + Seek> Writer<'_, W> {
    fn file(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        self.zip.start_file(path, self.options).map_err(unwritten)?;
        self.zip.write_all(bytes).map_err(unwritten)
    }

    fn text(&mut self, path: &str, text: impl AsRef<[u8]>) -> Result<()> {
        if text.as_ref().len() as u64 > MAX_TEXT_BYTES {
            return Err(Error::Invalid(format!(
                "{path} would be too large for a verifier to read; choose a shorter period"
            )));
        }
        self.file(path, text.as_ref())
    }

    /// Gives the paths of its files that are not as sealed.
    fn item(&mut self, population: &Population, item: &Item) -> Result<Vec<String>> {
        for run in population.runs_of(&item.runs) {
            self.run(run)?;
        }
        for it in population.follow_ups.iter().filter(|it| item.follow_ups.contains(&it.index)) {
            // One follow-up can answer many items.
            if let Some(attachment) = it.body.attachment.as_ref().filter(|_| !self.damaged.contains_key(&it.index)) {
                self.object(it.index, &attachment_path(it.index, 0, attachment), &attachment.object, |_| Ok(()))?;
            }
        }
        let entries = item.runs.iter().chain(&item.follow_ups);
        Ok(entries.filter_map(|entry| self.damaged.get(entry)).flatten().cloned().collect())
    }

    fn run(&mut self, sealed: &Sealed<Run>) -> Result<()> {
        let (entry, run) = (sealed.index, &sealed.body);
        self.past.extend(self.archive.expiry(sealed)?.map(|until| (entry, until)));
        self.object(entry, &entry_path(entry, "rules.json"), &run.rules, |bytes| run.open_rules(bytes))?;
        // An altered manifest could name any object of any control, so nothing that it names is read.
        let manifest =
            self.object(entry, &entry_path(entry, "manifest.json"), &run.manifest, |it| run.open_manifest(it))?;
        let Some(manifest) = manifest else { return Ok(()) };
        let stored = self.archive.get_all(manifest.records.iter().map(|it| &it.object));
        let mut records = Vec::new();
        for (position, (it, stored)) in manifest.records.iter().zip(stored).enumerate() {
            let path = record_path(entry, position);
            records.extend(self.place(entry, &path, &it.object, stored?, |bytes| run.open_record(it, bytes))?);
        }
        self.damaged
            .entry(entry)
            .or_default()
            .extend(run.check_summary(records.iter()).err().map(|_| entry_path(entry, "")));
        for (position, it) in manifest.attachments.iter().enumerate() {
            self.object(entry, &attachment_path(entry, position, it), &it.object, |_| Ok(()))?;
        }
        Ok(())
    }

    fn object<T>(
        &mut self,
        entry: u64,
        path: &str,
        object: &ObjectRef,
        open: impl FnOnce(&[u8]) -> Result<T, Doubt>,
    ) -> Result<Option<T>> {
        self.place(entry, path, object, self.archive.get(object)?, open)
    }

    /// Bytes that are not the sealed ones could be another control's, so a note takes their place.
    fn place<T>(
        &mut self,
        entry: u64,
        path: &str,
        object: &ObjectRef,
        stored: Option<Vec<u8>>,
        open: impl FnOnce(&[u8]) -> Result<T, Doubt>,
    ) -> Result<Option<T>> {
        let opened = match stored.map(|bytes| (Digest::of(&bytes), bytes)) {
            Some((digest, bytes)) if digest == object.sha256 => {
                self.file(path, &bytes)?;
                open(&bytes).ok()
            }
            None if self.past.contains_key(&entry) => {
                let note = format!(
                    "EXPIRED\r\nIt was to be kept until {}, and has since been removed.\r\n",
                    self.past[&entry]
                );
                self.file(&format!("{path}{EXPIRED}"), note.as_bytes())?;
                return Ok(None);
            }
            found => {
                let found =
                    found.map_or("nothing".into(), |(digest, _)| format!("other bytes, whose SHA-256 is {digest}"));
                let ObjectRef { key, sha256, .. } = object;
                let note = format!(
                    "NOT AUTHENTIC\r\nSealed at {key}: SHA-256 {sha256}.\r\nThe archive now holds {found}.\r\n"
                );
                self.file(&format!("{path}{DAMAGED}"), note.as_bytes())?;
                None
            }
        };
        self.damaged.entry(entry).or_default().extend(opened.is_none().then(|| path.into()));
        Ok(opened)
    }
}
