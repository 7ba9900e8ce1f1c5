//! Each refusal and what became of it. Removing the witness changes nothing here.

use serde::Serialize;
use tickmark_evidence::{
    Time,
    entry::Sealed,
    witness::{Cosigned, Refusal, VerifierKey},
    words::utc,
};

use crate::{CatalogView, Result};

pub const REFUSAL_ADVICE: &str = "find out whether the archive was put back from a backup, or a copy of it is running, \
                                  and tell the auditors; see docs/witnesses.md";

#[derive(Debug, Clone, Serialize)]
pub struct Refused {
    /// Of the catalog.
    pub entry: u64,
    pub at: Time,
    pub name: String,
    pub key: VerifierKey,
    /// Of the checkpoint that it was sent, and of its own if it gave that.
    pub size: u64,
    pub theirs: Option<u64>,
    pub stands: bool,
    /// When its next cosignature was sealed.
    pub lifted_at: Option<Time>,
}

impl Refused {
    /// The same for as long as it stands, so that an explanation keeps its finding.
    pub fn words(&self) -> String {
        format!("the witness {} refused this archive at {}, as it has seen another history", self.name, utc(self.at))
    }
}

impl CatalogView {
    /// Oldest first.
    pub fn refusal_history(&self) -> Result<Vec<Refused>> {
        let refused = |Sealed { index, sealed_at, body: Refusal { witness, size, theirs } }: Sealed<Refusal>| {
            let lifted_at = self.cosigned_after(index, &witness)?;
            let (name, stands) = (witness.name().into(), lifted_at.is_none());
            Ok(Refused { entry: index, at: sealed_at, name, key: witness, size, theirs, stands, lifted_at })
        };
        self.refusals()?.into_iter().map(refused).collect()
    }

    /// Of every witness that was ever listed.
    pub(crate) fn witness_keys(&self) -> Result<Vec<VerifierKey>> {
        let mut keys = Vec::new();
        for witness in self.witness_history()?.into_iter().flat_map(|it| it.body.witnesses) {
            if !keys.contains(&witness.key) {
                keys.push(witness.key);
            }
        }
        Ok(keys)
    }

    /// Only a checkpoint that holds the entry counts, as an old one can be sealed again. The witness may have come back
    /// under another name.
    pub(super) fn cosigned_after(&self, entry: u64, witness: &VerifierKey) -> Result<Option<Time>> {
        let (keys, all) = (self.witness_keys()?, &self.witnessing.cosigned);
        for sealed in self.at::<Cosigned>(&all[all.partition_point(|it| *it < entry)..]) {
            let Sealed { sealed_at, body: Cosigned { checkpoint }, .. } = sealed?;
            let signs = |key: &VerifierKey| key.is_same(witness) && matches!(checkpoint.cosigned_at(key), Ok(Some(_)));
            if entry < checkpoint.head.size && keys.iter().any(signs) && self.extends(checkpoint.head) {
                return Ok(Some(sealed_at));
            }
        }
        Ok(None)
    }
}
