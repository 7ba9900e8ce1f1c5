//! Checks the stamps that the catalog holds.

use tickmark_evidence::{entry::Sealed, time::HOUR};

use super::{Claims, Kind, Verifier};
use crate::{Error, Result};

impl Verifier<'_> {
    /// Each stamped checkpoint joins the catalog's `claims`.
    pub(super) fn check_stamps(&self, claims: &mut Claims) -> Result<()> {
        let stamps = match self.archive.catalog() {
            // That is a finding already.
            Err(Error::Damaged(_)) => return Ok(()),
            view => view?.stamps(),
        };
        let stamps = stamps.inspect_err(|error| self.find(Kind::StampInvalid, "catalog", error)).unwrap_or_default();
        for Sealed { index, sealed_at, body: stamp } in stamps.iter().filter(|it| it.index < self.catalog.head.size) {
            let (head, kinds) = (stamp.checkpoint.head, (Kind::StampMissing, Kind::StampInvalid));
            claims.entry((head.size, head.root)).or_insert_with(|| format!("the stamp in entry {index}"));
            let check = |token: &[u8]| self.archive.check_token(&self.catalog, stamp, token);
            let Some(stamped) = self.open(&stamp.token, &stamp.token.key, kinds, check) else { continue };
            if (stamped.time.second() - sealed_at.second()).abs() > HOUR {
                let time = stamped.time;
                self.note(format!(
                    "catalog entry {index} is dated {sealed_at}, but its stamp says {time}: a clock was wrong"
                ));
            }
            crate::locked(&self.report).stamps += 1;
        }
        Ok(())
    }
}
