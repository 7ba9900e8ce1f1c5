//! Checking the original bytes against what the proven entries say of them.

use std::collections::HashMap;

use tickmark_archive::retention::past_date;
use tickmark_evidence::{
    Time,
    entry::Sealed,
    follow_up::FollowUp,
    population::{Item, Population},
    run::{Attachment, Run},
    verdict::{Doubt, require},
};

use super::{DAMAGED, EXPIRED, Files, attachment_path, entry_path, record_path, report::Report, unzip::Result};

pub struct Objects<'a> {
    files: &'a mut Files,
    /// Where those files lie in the bundle.
    folder: &'a str,
    pub report: &'a mut Report,
    /// Whether each entry's objects are as sealed; `None` if some have expired, and the rest are.
    entries: HashMap<u64, Option<bool>>,
    /// The sealed date of the run in hand, if it has passed.
    past: Option<Time>,
    now: Time,
}

impl<'a> Objects<'a> {
    pub fn new(files: &'a mut Files, folder: &'a str, report: &'a mut Report, now: Time) -> Self {
        Self { files, folder, report, entries: HashMap::new(), past: None, now }
    }

    /// Whether the objects of its runs and follow-ups are all as sealed; `None` if it has no run, or one expired.
    pub fn check(&mut self, population: &Population, item: &Item) -> Result<Option<bool>> {
        let mut verdicts = Vec::new();
        for run in population.runs_of(&item.runs) {
            verdicts.push(self.check_run(run)?);
        }
        for it in population.follow_ups.iter().filter(|it| item.follow_ups.contains(&it.index)) {
            verdicts.push(self.check_follow_up(it)?);
        }
        if verdicts.contains(&Some(false)) {
            return Ok(Some(false));
        }
        Ok((!verdicts.contains(&None) && !item.runs.is_empty()).then_some(true))
    }

    pub fn check_run(&mut self, run: &Sealed<Run>) -> Result<Option<bool>> {
        self.once(run.index, |this| this.run(run))
    }

    pub fn check_follow_up(&mut self, Sealed { index, body, .. }: &Sealed<FollowUp>) -> Result<Option<bool>> {
        self.once(*index, |this| body.attachment.iter().try_for_each(|it| this.attachment(*index, 0, it)))
    }

    fn note<T>(&mut self, path: &str, checked: Result<T, Doubt>) -> Option<T> {
        self.report.note("object", &format!("{}{path}", self.folder), checked)
    }

    /// Whether the bundle has files of its runs that are yet to be checked.
    pub fn holds(&self, item: &Item) -> bool {
        let has = |run: &u64| self.files.unread().iter().any(|path| path.starts_with(&entry_path(*run, "")));
        item.runs.iter().any(has)
    }

    fn once(&mut self, entry: u64, check: impl FnOnce(&mut Self) -> Result<()>) -> Result<Option<bool>> {
        if !self.entries.contains_key(&entry) {
            let (findings, unchecked) = (self.report.findings.len(), self.report.unchecked.len());
            check(self)?;
            self.past = None;
            let is_sealed = self.report.findings.len() == findings;
            self.entries.insert(entry, (!is_sealed || self.report.unchecked.len() == unchecked).then_some(is_sealed));
        }
        Ok(self.entries[&entry])
    }

    fn run(&mut self, sealed: &Sealed<Run>) -> Result<()> {
        let (entry, run) = (sealed.index, &sealed.body);
        self.past = past_date(sealed, self.now);
        self.open(&entry_path(entry, "rules.json"), |bytes| run.open_rules(bytes))?;
        let Some(manifest) = self.open(&entry_path(entry, "manifest.json"), |bytes| run.open_manifest(bytes))? else {
            // Nothing says what else belongs in its folder.
            let folder = entry_path(entry, "");
            let rest: Vec<_> = self.files.unread().iter().filter(|it| it.starts_with(&folder)).cloned().collect();
            for path in rest {
                self.files.size(&path);
            }
            return Ok(());
        };
        let mut records = Vec::new();
        for (position, listed) in manifest.records.iter().enumerate() {
            records.extend(self.open(&record_path(entry, position), |bytes| run.open_record(listed, bytes))?);
        }
        self.note(&entry_path(entry, ""), run.check_summary(records.iter()));
        manifest.attachments.iter().enumerate().try_for_each(|(position, it)| self.attachment(entry, position, it))
    }

    fn open<T>(&mut self, path: &str, open: impl FnOnce(&[u8]) -> Result<T, Doubt>) -> Result<Option<T>> {
        let opened = self.files.read(path)?.map_or_else(|| Err(self.absent(path)), |bytes| open(&bytes));
        self.report.objects += 1;
        Ok(self.note(path, opened))
    }

    fn attachment(&mut self, entry: u64, position: usize, attachment: &Attachment) -> Result<()> {
        let path = attachment_path(entry, position, attachment);
        let checked = match self.files.size(&path) {
            None => Err(self.absent(&path)),
            Some(size) => {
                let is_sealed = size == attachment.size && self.files.digest(&path)? == attachment.object.sha256;
                require(is_sealed, || "it is not what was sealed".into())
            }
        };
        self.report.objects += 1;
        self.note(&path, checked);
        Ok(())
    }

    fn absent(&mut self, path: &str) -> Doubt {
        // The note alone excuses nothing: the date is the proven entry's, and the clock is the reader's.
        if let Some((_, until)) = self.files.size(&format!("{path}{EXPIRED}")).zip(self.past) {
            return Doubt::Unchecked(tickmark_evidence::retention::expired(until));
        }
        Doubt::Failed(match self.files.size(&format!("{path}{DAMAGED}")) {
            Some(_) => "it is missing; a note in its place says that the archive had lost or changed it".into(),
            None => "it is missing from the bundle".into(),
        })
    }
}
