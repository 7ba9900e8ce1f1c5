//! Sealing a delegation, and its end.

use jiff::{ToSpan, civil::Date};
use tickmark_archive::LogWriter;
use tickmark_evidence::{
    ControlId, LogName, Time,
    definition::Definition,
    delegation::{Delegation, Standing},
    entry::Sealed,
};

use crate::{Emitter, Error, Result, email, refuse};

/// For any longer, the registry should name another owner.
const MAX_DAYS: i64 = 366;

/// The control's definition, and by what right `person` acts for it, at the moment of the commit.
pub(crate) fn standing(writer: &LogWriter, person: &str, now: Time) -> Result<(Definition, Standing)> {
    let schedule = writer.snapshot.schedule()?;
    let standing = Standing::of(person, &schedule, &writer.snapshot.delegations()?, now);
    schedule.in_force(now).cloned().zip(standing).ok_or(Error::NotAllowed(
        "only the control's owner, or their delegate within the delegation's days, may do this; ask the owner",
    ))
}

impl Emitter {
    /// Seals what `decide` makes of the definition and the unexpired delegations, if `by` is the owner.
    fn as_owner(
        &self,
        control: &ControlId,
        by: &str,
        decide: impl Fn(&Definition, Vec<&Sealed<Delegation>>) -> Result<Option<Delegation>>,
    ) -> Result<()> {
        self.vault.append(&LogName::Control(control.clone()), |writer| -> Result<_> {
            let now = self.vault.clock.now();
            let (definition, Standing::Owner) = standing(writer, by, now)? else {
                return Err(Error::NotAllowed("only the control's owner delegates, or ends a delegation; ask them"));
            };
            let (all, schedule) = (writer.snapshot.delegations()?, writer.snapshot.schedule()?);
            let body = decide(&definition, Delegation::unexpired(&all, &schedule, now).collect())?;
            Ok(body.map(|body| writer.entry(&body)).transpose()?.into_iter().collect())
        })?;
        self.follow(control);
        Ok(())
    }

    /// It starts today at the earliest, as nobody can be given a right for the past.
    pub fn delegate(&self, control: &ControlId, by: &str, to: &str, first: Option<Date>, last: Date) -> Result<()> {
        let delegate = email(to)?;
        self.as_owner(control, by, |definition, unexpired| {
            let today = self.vault.clock.now().date_in(&definition.zone()?);
            let first = first.unwrap_or(today).max(today);
            if delegate == definition.owner {
                return refuse("you own this control already; give another person's address");
            }
            if last < first {
                return refuse(format!("the delegation would end before it starts on {first}; give a later last day"));
            }
            if last >= first.saturating_add(MAX_DAYS.days()) {
                return refuse("a delegation lasts a year at most; shorten it, or have the registry name a new owner");
            }
            let body = Delegation {
                control_id: control.clone(),
                owner: definition.owner.clone(),
                delegate: delegate.clone(),
                first_day: first,
                last_day: last,
                ends: None,
            };
            Ok((!unexpired.iter().any(|it| it.body == body)).then_some(body))
        })
    }

    /// Ending one that has ended seals nothing.
    pub fn end_delegation(&self, control: &ControlId, by: &str, entry: u64) -> Result<()> {
        self.as_owner(control, by, |_, unexpired| {
            let ended = unexpired.into_iter().find(|it| it.index == entry);
            Ok(ended.map(|it| Delegation { ends: Some(entry), ..it.body.clone() }))
        })
    }
}
