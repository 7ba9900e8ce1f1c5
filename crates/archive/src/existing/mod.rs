//! An archive that another emitter wrote: its objects, its nine-column index and its keys. Nothing here writes.

mod index;
mod keys;
mod survey;

use std::sync::Arc;

pub use index::{Database, ExistingIndex, ExistingQuery, ExistingRow};
pub use keys::{DatedKey, Secret};
pub use survey::{Genuine, Surveyed};
use tickmark_evidence::{
    Digest,
    existing::ExistingRecord,
    record::Record,
    verdict::{Doubt, require},
};

use crate::{
    Error,
    overlap::{self, Overlap},
    store::{Reader, Shadowed},
    verify::Kind,
};

pub struct Existing {
    pub store: Arc<dyn Reader>,
    pub index: ExistingIndex,
    pub keys: Vec<DatedKey>,
}

/// A record as it is now.
pub struct Examined {
    /// `None` unless the object is a record, and has the id that was asked for.
    pub contents: Option<Contents>,
    /// The key under which its MAC matches, if its digest does too.
    pub signer: Result<String, (Kind, Doubt)>,
}

pub struct Contents {
    pub text: String,
    pub sha256: Digest,
    pub record: Record,
}

fn unread(error: Error) -> (Kind, Doubt) {
    (Kind::ExistingRecordChanged, Doubt::Unchecked(error.to_string()))
}

impl Existing {
    /// How to examine many records.
    pub fn overlap(&self) -> Overlap {
        overlap::requests(self.store.is_remote() || self.keys.iter().any(|key| crate::keys::is_in_kms(&key.name)))
    }

    /// Checks the object that a row names.
    pub fn examine(&self, row: &ExistingRow) -> Examined {
        let Examined { contents, signer } = self.examine_at(&row.s3_key, &row.evidence_id, Some(&row.evidence_sha256));
        let signer = signer.and_then(|signer| {
            let shadowed = self.store.shadowed_among(&[&row.s3_key]).transpose().map_err(unread)?;
            for (shadowed, contents) in shadowed.iter().flatten().zip(&contents) {
                self.check_versions(shadowed, contents.sha256)?;
            }
            Ok(signer)
        });
        Examined { contents, signer }
    }

    /// Two checks of one instant share an id and a key, so the version put over a record may be the one that failed.
    fn check_versions(&self, shadowed: &Shadowed, sha256: Digest) -> Result<(), (Kind, Doubt)> {
        for version in &shadowed.newer {
            let bytes = self.store.get(&shadowed.key, Some(version)).map_err(unread)?;
            if bytes.is_some_and(|bytes| Digest::of(bytes) != sha256) {
                let why = format!("its newer version {version} holds other bytes");
                return Err((Kind::ExistingRecordChanged, Doubt::Failed(why)));
            }
        }
        Ok(())
    }

    fn examine_at(&self, key: &str, id: &str, indexed: Option<&str>) -> Examined {
        let changed = |doubt| (Kind::ExistingRecordChanged, doubt);
        let bytes = match self.store.get(key, None) {
            Ok(Some(bytes)) => bytes,
            Ok(None) => {
                let doubt = Doubt::Failed("the index lists it, but its object is gone".into());
                return Examined { contents: None, signer: Err((Kind::ExistingRecordMissing, doubt)) };
            }
            Err(error) => return Examined { contents: None, signer: Err(unread(error)) },
        };
        let sha256 = Digest::of(&bytes);
        let digest = indexed.map_or(Ok(()), |indexed| {
            let indexed = indexed.to_ascii_lowercase().trim_start_matches("sha256:").parse::<Digest>();
            let indexed = indexed.map_err(|_| Doubt::Unchecked("the index gives no SHA-256 for it".into()))?;
            require(indexed == sha256, || format!("its SHA-256 is {sha256}, but the index has {indexed}"))
        });
        let read = ExistingRecord::read(&bytes).and_then(|it| {
            require(it.record.evidence_id == id, || "its object holds another record".into()).map(|()| it)
        });
        let signer = digest
            .and(read.as_ref().map_err(Doubt::clone))
            .map_err(changed)
            .and_then(|read| keys::signer(&self.keys, read).map_err(|doubt| (Kind::ExistingMacInvalid, doubt)));
        let contents = read.ok().zip(String::from_utf8(bytes).ok());
        Examined { contents: contents.map(|(it, text)| Contents { text, sha256, record: it.record }), signer }
    }
}
