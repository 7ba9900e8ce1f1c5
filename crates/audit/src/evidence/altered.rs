//! Altered and missing objects: a run's attachments, and what the list of controls can know without reading them all.

use std::{cmp::Reverse, collections::BTreeSet, sync::Mutex};

use tickmark_archive::{
    Error::Damaged,
    locked,
    verify::{Listed, Verification},
};
use tickmark_evidence::{
    ControlId,
    entry::Sealed,
    layout,
    period::Period,
    record::{CheckResult, parse_id},
    run::{Manifest, Run},
    verdict::Doubt,
};

use crate::{Control, Error, Reader, Result};

/// Objects that one list of controls reads from a folder: a tenth of a second from a warm cache.
const OBJECTS_READ: u64 = 10_000;
/// So many bytes of an attachment cost as much as one more object.
const BYTES_AN_OBJECT: u64 = 16 << 10;

/// The runs in which a page has met damage. They only say where to look first.
#[derive(Default)]
pub(crate) struct Suspects(Mutex<BTreeSet<(ControlId, u64)>>);

impl Reader {
    /// Reads the run's attachments and its rule set. Damage to one comes before any other trouble.
    pub(super) fn check_attachments(&self, run: &Sealed<Run>, manifest: &Manifest) -> Result<()> {
        let archive = &self.library.archive;
        let files = manifest.attachments.iter();
        let files = files.map(|it| (format!("the attachment {}", it.name), archive.check_attachment(Some(run), it)));
        let rules = ("the rule set".into(), archive.get_of_run(run, &run.body.rules).map(drop));
        let errors = files.chain([rules]).filter_map(|(name, checked)| match checked.err()? {
            Damaged(_) => Some(Error::Damaged(format!("{name} is missing or is not what was sealed"))),
            error => Some(error.into()),
        });
        errors.min_by_key(|it| !it.is_damage()).map_or(Ok(()), Err)
    }

    /// The server's word on them, for a proof.
    pub(super) fn attachment_doubt(&self, run: &Sealed<Run>) -> Option<Doubt> {
        let error = self.manifest(run).and_then(|manifest| self.check_attachments(run, &manifest)).err()?;
        self.suspect(run, &error);
        Some(if error.is_damage() { Doubt::Failed(error.detail()) } else { Doubt::Unchecked(error.detail()) })
    }

    /// Has the list of controls look at this run, if the error is damage.
    pub(super) fn suspect(&self, run: &Sealed<Run>, error: &Error) {
        if error.is_damage() {
            locked(&self.library.suspects.0).insert((run.body.control_id.clone(), run.index));
        }
    }

    /// Whether an object of the run is altered or missing. Attachments are read as far as `budget` goes.
    fn is_altered(&self, run: &Sealed<Run>, budget: &mut u64) -> bool {
        let manifest = match self.manifest(run) {
            Ok(manifest) => manifest,
            Err(error) => return error.is_damage(),
        };
        *budget = budget.saturating_sub(1 + manifest.records.len() as u64);
        let attachments = manifest.attachments.iter().filter(|it| {
            let left = budget.checked_sub(1 + it.size / BYTES_AN_OBJECT);
            left.inspect(|left| *budget = *left).is_some()
        });
        let archive = &self.library.archive;
        let records = manifest.records.iter().map(|it| archive.get_of_run(run, &it.object).map(drop));
        records
            .chain(attachments.map(|it| archive.check_attachment(Some(run), it)))
            .any(|it| matches!(it, Err(Damaged(_))))
    }
}

/// One look over the controls of a list.
pub struct Survey {
    last_verification: Option<Verification>,
    /// Objects to read for each control. None in a bucket, where each is a request and the sealed version is locked.
    share: u64,
}

impl Survey {
    pub fn new(reader: &Reader, controls: usize) -> Result<Self> {
        let catalog = reader.library.archive.catalog()?;
        let share = if reader.library.locks.is_some() { 0 } else { OBJECTS_READ / controls.max(1) as u64 };
        Ok(Self { last_verification: catalog.verifications(catalog.head.size)?.pop(), share })
    }

    /// What is known to be altered or missing within the reader's access, and the page that shows it.
    pub fn altered(&self, control: &Control, period: Period) -> Result<Option<(String, String)>> {
        let page = |entry| format!("/controls/{}/runs/{entry}", control.id);
        Ok(match self.altered_run(control, period)? {
            Some(entry) => Some(("A run has altered or missing evidence".into(), page(entry))),
            None => self.last_verification.as_ref().and_then(|it| {
                let href = it.listed.iter().find_map(|finding| page_of(finding, control))?;
                Some((format!("Found by the verification of {}", &it.at.to_string()[..10]), href))
            }),
        })
    }

    fn altered_run(&self, control: &Control, period: Period) -> Result<Option<u64>> {
        let reader = control.reader;
        let suspects = &reader.library.suspects.0;
        let ours: Vec<_> = locked(suspects).iter().filter(|(id, _)| *id == control.id).cloned().collect();
        for suspect @ (_, entry) in &ours {
            let Ok(run) = control.run(*entry) else { continue };
            if reader.is_altered(&run, &mut { u64::MAX }) {
                return Ok(Some(*entry));
            }
            locked(suspects).remove(suspect);
        }
        if self.share == 0 {
            return Ok(None);
        }
        let mut runs = control.runs(Some(period).filter(|_| control.view.log.size() > self.share))?.bodies;
        // A failure is what somebody would want to alter.
        runs.sort_by_key(|run| (run.body.result == CheckResult::Pass, Reverse(run.index)));
        let mut budget = self.share;
        Ok(runs.iter().find(|run| budget > 0 && reader.is_altered(run, &mut budget)).map(|run| run.index))
    }
}

/// Where a finding shows, if it is of this control and of a time that the reader may see.
fn page_of(Listed { kind, subject, .. }: &Listed, control: &Control) -> Option<String> {
    if !["record_", "manifest_", "attachment_"].iter().any(|it| kind.starts_with(it)) {
        return None;
    }
    if let Some((id, time)) = parse_id(subject) {
        return (id == control.id && control.allowed.holds(time)).then(|| format!("/records/{subject}"));
    }
    let month: Period = subject.split('/').nth(2)?.parse().ok()?;
    let times = control.window(Some(month));
    (layout::control_of(subject)? == control.id && times.start < times.end).then(|| "/health".into())
}
