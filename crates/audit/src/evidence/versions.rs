//! The server's word on newer versions and delete markers, which goes with a proof where the archive is a bucket.

use serde::Serialize;
use tickmark_evidence::{entry::Sealed, proof::RunProof, run::Run, verdict::Doubt};

use crate::{Control, Reader};

#[derive(Serialize)]
pub(super) struct Versions {
    doubt: Option<Doubt>,
}

impl Reader {
    /// Covers the entry, the manifest, the rules, the attachments, and the records that the proof holds.
    pub(super) fn check_versions(&self, control: &Control, run: &Sealed<Run>, proof: &RunProof) -> Option<Versions> {
        let entry = control.view.log.log.name.entry_key(run.index);
        let manifest = proof.objects.manifest.bytes().and_then(|bytes| run.body.open_manifest(bytes));
        let mut named = vec![
            (entry.as_str(), "the log entry".to_owned()),
            (run.body.manifest.key.as_str(), "the manifest".into()),
            (run.body.rules.key.as_str(), "the rule set".into()),
        ];
        if let Ok(manifest) = &manifest {
            let records = proof.objects.records.keys().filter_map(|position| manifest.records.get(*position));
            named.extend(records.map(|it| (it.object.key.as_str(), format!("record {}", it.evidence_id))));
            named.extend(
                manifest.attachments.iter().map(|it| (it.object.key.as_str(), format!("attachment {}", it.name))),
            );
        }
        let keys: Vec<_> = named.iter().map(|(key, _)| *key).collect();
        let doubt = self.library.archive.shadowed_among(&keys).map(|shadowed| match shadowed {
            Err(error) => {
                tracing::error!("versions could not be listed: {error}");
                Some(Doubt::Unchecked("the bucket did not list its versions".into()))
            }
            Ok(shadowed) => {
                let (first, name) =
                    named.iter().find_map(|(key, name)| Some((shadowed.iter().find(|it| it.key == *key)?, name)))?;
                let what = if first.newer.is_empty() { "a delete marker on" } else { "another version over" };
                let others = shadowed.len() - 1;
                let more = if others > 0 { format!(", and one or the other on {others} more") } else { String::new() };
                Some(Doubt::Failed(format!("someone put {what} {name}{more}")))
            }
        });
        doubt.map(|doubt| Versions { doubt })
    }
}
