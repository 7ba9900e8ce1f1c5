//! Putting files and original bytes into a bundle. It holds one run's records at a time, and streams large attachments.

use std::{
    collections::HashMap,
    io::{self, Read, Seek, Write},
    sync::{Mutex, PoisonError},
};

use serde::Serialize;
use tickmark_archive::{Archive, Error::Damaged, locked, store::HELD_BYTES};
use tickmark_evidence::{
    Digest, Time,
    entry::Sealed,
    follow_up::FollowUp,
    run::{Attachment, ObjectRef, Run},
    verdict::Doubt,
};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{CONTENTS, DAMAGED, EXPIRED, MAX_TEXT_BYTES, attachment_path, entry_path, record_path};
use crate::{Error, Result};

/// Most bytes are digests, on which more effort is lost.
const LEVEL: i64 = 2;
/// A browser takes longer to start inflating a record than to check it, so smaller files are stored as they are.
const LEAST_PACKED_BYTES: usize = 4096;

fn unwritten(cause: impl std::fmt::Display) -> Error {
    Error::unavailable("the bundle could not be made", cause)
}

/// A ZIP that several threads may fill.
pub struct Zip<W: Write + Seek> {
    zip: Mutex<ZipWriter<W>>,
    options: SimpleFileOptions,
}

impl<W: Write + Seek> Zip<W> {
    pub fn new(zip: ZipWriter<W>, made_at: Time) -> Self {
        let utc = jiff::tz::TimeZone::UTC.to_datetime(made_at.timestamp());
        let [month, day, hour, minute] = [utc.month(), utc.day(), utc.hour(), utc.minute()].map(i8::unsigned_abs);
        let modified = zip::DateTime::from_date_and_time(utc.year().unsigned_abs(), month, day, hour, minute, 0);
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
        let options = options.compression_level(Some(LEVEL)).last_modified_time(modified.unwrap_or_default());
        Self { zip: Mutex::new(zip), options }
    }

    pub fn file(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let stored = self.options.compression_method(CompressionMethod::Stored).compression_level(None);
        let mut zip = locked(&self.zip);
        zip.start_file(path, if bytes.len() < LEAST_PACKED_BYTES { stored } else { self.options })
            .map_err(unwritten)?;
        zip.write_all(bytes).map_err(unwritten)
    }

    fn copy(&self, path: &str, mut from: impl Read) -> Result<()> {
        let mut zip = locked(&self.zip);
        zip.start_file(path, self.options).map_err(unwritten)?;
        io::copy(&mut from, &mut *zip).map(drop).map_err(unwritten)
    }

    /// A file that a verifier reads whole.
    pub fn text(&self, path: &str, text: impl AsRef<[u8]>) -> Result<()> {
        if text.as_ref().len() as u64 > MAX_TEXT_BYTES {
            return Err(Error::Invalid(format!(
                "{path} would be too large for a verifier to read; choose a shorter period"
            )));
        }
        self.file(path, text.as_ref())
    }

    pub fn json(&self, path: &str, value: &impl Serialize) -> Result<()> {
        self.text(path, serde_json::to_vec(value).map_err(unwritten)?)
    }

    /// People read this one too.
    pub fn contents(&self, contents: &impl Serialize) -> Result<()> {
        self.text(CONTENTS, serde_json::to_vec_pretty(contents).map_err(unwritten)?)
    }

    pub fn finish(self) -> Result<()> {
        let zip = self.zip.into_inner().unwrap_or_else(PoisonError::into_inner);
        zip.finish().map_err(unwritten)?.flush().map_err(unwritten)
    }
}

/// Writes one control's evidence, each entry's once.
pub struct Writer<'a, W: Write + Seek> {
    archive: &'a Archive,
    zip: &'a Zip<W>,
    /// Starts every path.
    folder: &'a str,
    /// For each entry that is written: whether some of its files are not as sealed.
    pub altered: HashMap<u64, bool>,
    /// The date of the run in hand, if it is past it and under no hold.
    past: Option<Time>,
}

impl<'a, W: Write + Seek> Writer<'a, W> {
    pub fn new(archive: &'a Archive, zip: &'a Zip<W>, folder: &'a str) -> Self {
        Self { archive, zip, folder, altered: HashMap::new(), past: None }
    }

    pub fn follow_up(&mut self, Sealed { index, body, .. }: &Sealed<FollowUp>) -> Result<()> {
        self.past = None;
        // One follow-up can answer many items.
        let Some(it) = body.attachment.as_ref().filter(|_| !self.altered.contains_key(index)) else { return Ok(()) };
        self.attachment(*index, 0, it)
    }

    pub fn run(&mut self, sealed: &Sealed<Run>) -> Result<()> {
        let (entry, run) = (sealed.index, &sealed.body);
        self.past = self.archive.expiry(sealed)?;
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
        *self.altered.entry(entry).or_default() |= run.check_summary(records.iter()).is_err();
        manifest.attachments.iter().enumerate().try_for_each(|(position, it)| self.attachment(entry, position, it))
    }

    fn attachment(&mut self, entry: u64, position: usize, file: &Attachment) -> Result<()> {
        let path = attachment_path(entry, position, file);
        if file.size <= HELD_BYTES {
            return self.object(entry, &path, &file.object, |_| Ok(())).map(drop);
        }
        match self.archive.open_attachment(None, file) {
            Err(Damaged(_)) => self.note(entry, &path, &file.object, self.archive.attachment_digest(file)?),
            bytes => {
                self.altered.entry(entry).or_default();
                self.zip.copy(&format!("{}{path}", self.folder), bytes?)
            }
        }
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

    fn place<T>(
        &mut self,
        entry: u64,
        path: &str,
        object: &ObjectRef,
        stored: Option<Vec<u8>>,
        open: impl FnOnce(&[u8]) -> Result<T, Doubt>,
    ) -> Result<Option<T>> {
        let found = stored.as_ref().map(Digest::of);
        let Some(bytes) = stored.filter(|_| found == Some(object.sha256)) else {
            return self.note(entry, path, object, found).map(|()| None);
        };
        self.zip.file(&format!("{}{path}", self.folder), &bytes)?;
        let opened = open(&bytes).ok();
        *self.altered.entry(entry).or_default() |= opened.is_none();
        Ok(opened)
    }

    /// Bytes that are not the sealed ones could be another control's, so a note takes their place.
    fn note(&mut self, entry: u64, path: &str, object: &ObjectRef, found: Option<Digest>) -> Result<()> {
        let path = format!("{}{path}", self.folder);
        if let (None, Some(until)) = (found, self.past) {
            let note = format!("EXPIRED\r\nIt was to be kept until {until}, and has since been removed.\r\n");
            return self.zip.file(&format!("{path}{EXPIRED}"), note.as_bytes());
        }
        self.altered.insert(entry, true);
        let found = found.map_or("nothing".into(), |digest| format!("other bytes, whose SHA-256 is {digest}"));
        let ObjectRef { key, sha256, .. } = object;
        let note = format!("NOT AUTHENTIC\r\nSealed at {key}: SHA-256 {sha256}.\r\nThe archive now holds {found}.\r\n");
        self.zip.file(&format!("{path}{DAMAGED}"), note.as_bytes())
    }
}
