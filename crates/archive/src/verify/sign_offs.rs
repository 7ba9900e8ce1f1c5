//! Checks a control's sign-offs.

use tickmark_evidence::{
    ControlId, LogName,
    entry::Sealed,
    sign_off::{Authentication, SignOff},
    time::Window,
};

use super::{Kind, Verifier};
use crate::{Error, Result};

impl Verifier<'_> {
    pub(super) fn check_sign_off(&self, id: &ControlId, sealed: &Sealed<SignOff>) -> Result<()> {
        let (name, window) =
            (LogName::Control(id.clone()), Window { start: sealed.body.from, end: sealed.body.to.plus(1) });
        let read = || {
            let log = self.archive.log(name.clone()).snapshot()?.map(|(_, log)| log);
            let log = log.ok_or_else(|| Error::Damaged("its log has no checkpoint".into()))?;
            // A sign-off that was made during this check may name a later catalog.
            Ok((log.excerpt(id, window)?, self.archive.catalog()?, log))
        };
        let (excerpt, catalog, log) = match read() {
            // The damage is a finding of its own.
            Err(Error::Damaged(why)) => {
                self.note(format!("{id}: the sign-off in entry {} could not be checked, as {why}", sealed.index));
                return Ok(());
            }
            read => read?,
        };
        match (log.asking_extends(|extends| excerpt.check(sealed, &catalog, extends))?, &sealed.body.authentication) {
            (Err(doubt), _) => self.doubt(Kind::SignOffInvalid, format!("{name} entry {}", sealed.index), doubt),
            (Ok(Some(claims)), Authentication::SignOn { key, .. }) => {
                let (issuer, key) = (claims.issuer, key.thumbprint());
                self.note(format!("sign-offs rest on the key {key}; only {issuer} can say that it is theirs"));
            }
            _ => {}
        }
        Ok(())
    }
}
