//! What only a bucket can suffer: newer versions, delete markers, and answers that came from its replica.

use std::hash::BuildHasher;

use tickmark_evidence::{LogName, layout, record::parse_id};

use super::{Kind, Name, Report, Verifier};
use crate::{Archive, Result, locked, store::Shadowed};

const UNCHANGED: &str = "Tickmark still reads the sealed version, but other tools do not";

impl Verifier<'_> {
    pub(super) fn check_versions(&self) -> Result<()> {
        let is_of_a_log = |key: &str| [layout::LOGS, layout::TRAIL, layout::HEADS].iter().any(|it| key.starts_with(it));
        for prefix in self.prefixes()? {
            for it in self.archive.store.shadowed(&prefix)? {
                if is_of_a_log(&it.key) && self.options.takes_key(&it.key) || self.is_named(Name::Key(&it.key)) {
                    self.find_shadow(it);
                }
            }
        }
        Ok(())
    }

    /// As [`Self::check_versions`], for the keys that it has kept.
    pub(super) fn check_named_versions(&self) -> Result<()> {
        let Some(keys) = &self.keys else { return Ok(()) };
        let (keys, lapsed) = (std::mem::take(&mut *locked(keys)), locked(&self.lapsed).clone());
        let kept =
            keys.iter().map(String::as_str).filter(|key| !lapsed.contains(&self.hasher.hash_one(Name::Key(key))));
        let found = self.archive.shadowed_among(&Vec::from_iter(kept)).transpose()?;
        found.into_iter().flatten().for_each(|it| self.find_shadow(it));
        Ok(())
    }

    pub(super) fn find_shadow(&self, Shadowed { key, newer, delete_markers }: Shadowed) {
        // The ids make each further one a new finding.
        for (kind, ids, what) in [
            (Kind::NewerVersion, newer, "another version was put over"),
            (Kind::DeleteMarker, delete_markers, "a delete marker was put on"),
        ] {
            if !ids.is_empty() {
                self.find(kind, subject(&key), format!("{what} {key} ({}); {UNCHANGED}", ids.join(", ")));
            }
        }
    }

    fn prefixes(&self) -> Result<Vec<String>> {
        let Some(id) = &self.options.control else { return Ok(vec![String::new()]) };
        let logs = [LogName::Catalog, LogName::Control(id.clone())].map(|log| format!("{}{log}/", layout::LOGS));
        // Records, manifests and attachments all have the control as the second part of their keys.
        let folders = self.archive.store.folders("")?.into_iter().map(|folder| format!("{folder}/{}/", id.lower()));
        Ok(folders.chain(logs).chain([layout::HEADS.into()]).collect())
    }
}

/// A record goes by its id, as in every other finding.
fn subject(key: &str) -> &str {
    let stem = key.rsplit('/').next().and_then(|name| name.strip_suffix(".json"));
    stem.filter(|stem| parse_id(stem).is_some()).unwrap_or(key)
}

impl Archive {
    /// What was read from the replica says nothing of the bucket, and what the replica lacks may be on its way.
    pub(super) fn allow_for_the_replica(&self, report: &mut Report) {
        report.notes.extend(self.store.warning(self.clock.now()));
        let Some(used) = self.store.replica_use() else { return };
        let reason = format!("the replica was read in its place, and may be behind: {}", used.why);
        report.add_unchecked("the bucket".into(), reason);
        if used.listed {
            (report.leftovers, report.leftover_keys) = (0, Vec::new());
            for finding in std::mem::take(&mut report.findings) {
                let reason = "the replica alone cannot confirm it; verify again when the bucket answers";
                report.add_unchecked(finding.subject, reason.into());
            }
        }
    }
}
