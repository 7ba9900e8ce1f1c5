//! An owner lets another person answer and sign for a control, in that person's own name and within dates.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{
    ControlId, Time,
    entry::{Body, Sealed},
    schedule::Schedule,
};

/// Its leaf is undated, so that it is opened to every reader of the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub control_id: ControlId,
    /// E-mail addresses, in lower case.
    pub owner: String,
    pub delegate: String,
    /// In the control's time zone; both days are included.
    pub first_day: Date,
    pub last_day: Date,
    /// The entry of the delegation that this one repeats in order to end it. Such an entry grants nothing.
    pub ends: Option<u64>,
}

impl Body for Delegation {
    const KIND: &'static str = "delegation";
}

/// By what right a person answers or signs for a control.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Owner,
    /// `entry` is the delegation's.
    Delegate {
        of: String,
        entry: u64,
        last_day: Date,
    },
}

impl Delegation {
    /// Those that last at `at` or have yet to start. A delegation lapses for good when the control gets another owner.
    pub fn unexpired<'a>(
        all: &'a [Sealed<Self>],
        schedule: &'a Schedule,
        at: Time,
    ) -> impl Iterator<Item = &'a Sealed<Self>> {
        let definition = schedule.in_force(at);
        let today = definition.and_then(|it| it.zone().ok()).map(|zone| at.date_in(&zone));
        let known = move || all.iter().filter(move |it| it.sealed_at <= at);
        let has_lapsed = move |it: &Sealed<Self>| {
            let mut later =
                schedule.terms().iter().filter(|term| term.definition.index > it.index && term.effective() <= at);
            later.any(|term| term.definition.body.owner != it.body.owner)
        };
        known().filter(move |it| {
            (it.body.ends.is_none() && definition.is_some_and(|now| now.owner == it.body.owner) && !has_lapsed(it))
                && today.is_some_and(|today| today <= it.body.last_day)
                && !known().any(|end| end.body.ends == Some(it.index))
        })
    }
}

impl Standing {
    /// `None` for someone who is neither owner nor delegate at `at`.
    pub fn of(person: &str, schedule: &Schedule, delegations: &[Sealed<Delegation>], at: Time) -> Option<Self> {
        let definition = schedule.in_force(at)?;
        if definition.owner.eq_ignore_ascii_case(person) {
            return Some(Self::Owner);
        }
        let today = at.date_in(&definition.zone().ok()?);
        Delegation::unexpired(delegations, schedule, at)
            .filter(|it| it.body.delegate.eq_ignore_ascii_case(person) && it.body.first_day <= today)
            .max_by_key(|it| it.body.last_day)
            .map(|it| Self::Delegate { of: it.body.owner.clone(), entry: it.index, last_day: it.body.last_day })
    }

    /// The owner for whom a delegate acts.
    pub fn delegate_of(&self) -> Option<&str> {
        match self {
            Self::Owner => None,
            Self::Delegate { of, .. } => Some(of),
        }
    }
}
