//! Checks the cosignatures that the catalog holds, and reports each refusal that stands.

use tickmark_evidence::{LogName, entry::Sealed};

use super::{Claims, Kind, Verifier};
use crate::{CatalogView, Error, Result};

impl Verifier<'_> {
    /// Each cosigned checkpoint joins the catalog's `claims`.
    pub(super) fn check_witnesses(&self, claims: &mut Claims) -> Result<()> {
        let view = match self.archive.catalog() {
            // That is a finding already.
            Err(Error::Damaged(_)) => return Ok(()),
            view => view?,
        };
        self.find_damage(Kind::CosignatureInvalid, "catalog", self.check_cosigned(&view, claims))?;
        let refusals = self.find_damage(Kind::CosignatureInvalid, "catalog", view.refusal_history())?;
        for it in refusals.iter().flatten().filter(|it| it.stands) {
            self.find(Kind::WitnessRefused, &it.name, it.words());
        }
        Ok(())
    }

    fn check_cosigned(&self, view: &CatalogView, claims: &mut Claims) -> Result<()> {
        // One that was removed since still counts for whoever has pinned it.
        let (keys, origin) = (view.witness_keys()?, view.origin(&LogName::Catalog));
        for Sealed { index, body, .. } in view.cosigned()?.iter().filter(|it| it.index < self.catalog.head.size) {
            let (subject, checkpoint, head) =
                (format!("catalog entry {index}"), &body.checkpoint, body.checkpoint.head);
            if checkpoint.origin != origin || *index < head.size {
                self.find(Kind::CosignatureInvalid, &subject, "its checkpoint is no earlier one of this catalog");
                continue;
            }
            claims.entry((head.size, head.root)).or_insert_with(|| format!("the cosigned checkpoint in entry {index}"));
            for key in &keys {
                match checkpoint.cosigned_at(key) {
                    Ok(time) => crate::locked(&self.report).cosignatures += u64::from(time.is_some()),
                    Err(doubt) => self.doubt(Kind::CosignatureInvalid, &subject, doubt),
                }
            }
        }
        Ok(())
    }
}
