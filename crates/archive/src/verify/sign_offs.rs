//! Checks a control's sign-offs.

use tickmark_evidence::{
    ControlId, LogName,
    entry::Sealed,
    sign_off::{Authentication, Meaning, SignOff, check_nothing_open},
    time::Window,
    verdict::Doubt,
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
        let mut checked = log.asking_extends(|extends| excerpt.check(sealed, &catalog, extends))?;
        if checked.is_ok() {
            checked = self.check_meaning(id, sealed).and(checked);
        }
        match (checked, &sealed.body.authentication) {
            (Err(doubt), _) => self.doubt(Kind::SignOffInvalid, format!("{name} entry {}", sealed.index), doubt),
            (Ok(Some(claims)), Authentication::SignOn { key, not_fresh, .. }) => {
                let (issuer, key) = (claims.issuer, key.thumbprint());
                self.note(format!("sign-offs rest on the key {key}; only {issuer} can say that it is theirs"));
                if *not_fresh {
                    self.note(format!("some sign-offs through {issuer} came with no fresh sign-in, and say so"));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check_meaning(&self, id: &ControlId, sealed: &Sealed<SignOff>) -> Result<(), Doubt> {
        let statement = sealed.body.open()?;
        let signed = || {
            let view = self.archive.view(&LogName::Control(id.clone()))?;
            let view = view.ok_or_else(|| Error::Damaged("its log has no checkpoint".into()))?;
            self.archive.population_by(&view, id, statement.period, statement.freeze, sealed.sealed_at)?.intact()
        };
        match (statement.meaning == Meaning::Effective).then(signed) {
            None => Ok(()),
            Some(Ok(population)) => check_nothing_open(&population),
            // Damage is a finding of its own, and what has expired is none.
            Some(Err(why @ (Error::Damaged(_) | Error::Expired(_)))) => {
                self.note(format!("{id}: the sign-off in entry {} could not be checked, as {why}", sealed.index));
                Ok(())
            }
            Some(Err(error)) => Err(Doubt::Unchecked(error.to_string())),
        }
    }
}
