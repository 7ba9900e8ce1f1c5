//! Corrections within a reader's scope: who may propose and decide one, and what those that were approved did.

mod misfits;
mod strays;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use misfits::Guess;
pub use misfits::{Misfit, Slip};
use serde::Serialize;
pub use strays::Stray;
use tickmark_evidence::{
    ControlId, Time,
    access::Role,
    correction::{Act, Claim, Correction, Outcome, Proposal, ProposalId, Proposed},
    delegation::Standing,
    entry::Sealed,
    period::Period,
    population::{Item, Population},
    run::Run,
};

use crate::{Control, Error, Reader, Result};

/// An approver is shown so many of a proposal's runs, the worst first.
const SHOWN_RUNS: usize = 5;

/// An approved correction, as far as it concerns one population. `public/workbench/corrections.js` derives the same.
#[derive(Serialize)]
pub struct Applied {
    pub id: ProposalId,
    pub says: String,
    pub from: Time,
    pub to: Time,
    /// How many items it corrects.
    pub items: u64,
    pub reason: String,
    pub proposed: Act,
    pub approved: Act,
    #[serde(skip)]
    entries: BTreeSet<u64>,
}

impl Applied {
    /// In the order of their proposals.
    pub fn all(population: &Population) -> Vec<Self> {
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        population.corrections.iter().for_each(|it| by_id.entry(it.body.id).or_default().push(it));
        let applied = |entries: Vec<&Sealed<Correction>>| {
            let first = &entries[0].body;
            let applied = Self {
                id: first.id,
                says: first.claim.to_string(),
                from: entries.iter().map(|it| it.body.from).fold(first.from, Time::min),
                to: entries.iter().map(|it| it.body.to).fold(first.to, Time::max),
                items: 0,
                reason: first.reason.clone(),
                proposed: first.proposed.clone(),
                approved: first.approved.clone(),
                entries: entries.iter().map(|it| it.index).collect(),
            };
            Self { items: population.items.iter().filter(|item| applied.corrects(item)).count() as u64, ..applied }
        };
        by_id.into_values().map(applied).collect()
    }

    pub fn corrects(&self, item: &Item) -> bool {
        item.corrections.iter().any(|entry| self.entries.contains(entry))
    }
}

/// How many deviations are proposed.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Deviations {
    pub as_sealed: u64,
    pub as_corrected: u64,
}

impl Deviations {
    pub fn of(population: &Population) -> Self {
        let (as_sealed, as_corrected) = population.deviations();
        Self { as_sealed, as_corrected }
    }
}

/// A proposal that lies wholly within the reader's scope.
pub struct Listed {
    pub proposed: Proposed,
    /// Why the reader cannot approve or decline it.
    pub bar: Option<&'static str>,
    /// Its proposer may decline it, which withdraws it.
    pub may_withdraw: bool,
    /// Some of the runs that it is about, while it waits and if the reader may open them.
    pub runs: Vec<Sealed<Run>>,
}

/// The control that a proposal would move runs to.
pub fn receiver(claim: &Claim) -> Option<&ControlId> {
    if let Claim::BelongsTo { control } = claim { Some(control) } else { None }
}

fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

impl Control<'_> {
    fn is_administered(&self) -> bool {
        self.reader.grant.role == Role::Admin
    }

    pub fn may_propose(&self) -> bool {
        !self.id.is_built_in() && self.damage.is_none() && (self.is_administered() || self.standing().is_some())
    }

    fn may_decide(&self) -> bool {
        self.may_propose() && (self.is_administered() || self.standing() == Some(Standing::Owner))
    }
}

/// What the reader may do about a correction.
pub struct Rights {
    pub propose: bool,
    pub decide: bool,
}

impl Reader {
    /// Over a correction of `id` in `period`, which may move runs `to` another control. An error if it reaches past the
    /// grant. An unregistered id has no owner: those who answer for the control that it resembles may claim its runs,
    /// and only an admin gives them.
    pub fn rights(&self, id: &ControlId, period: Period, to: Option<&ControlId>) -> Result<Rights> {
        let (wide, to) = (self.beyond_ownership(), to.map(|id| self.control(id)).transpose()?);
        let (control, is_own) = match (found(self.control(id))?, &to) {
            (Some(control), None) => (control, true),
            (Some(control), Some(_)) if control.may_propose() => (control, true),
            (_, Some(to)) if to.may_propose() && self.strays()?.iter().any(|it| it.id == *id && it.resembles(to)) => {
                (wide.control(id)?, false)
            }
            (control, _) => (control.ok_or(Error::NotFound)?, true),
        };
        // Midnight comes at another time in the other control's zone.
        let is_granted = control.granted_part(period) == Some(period)
            && to.iter().all(|to| to.allowed.covers(control.times(period)));
        if let Some(granted) = self.grant.period.filter(|_| !is_granted) {
            return Err(Error::PeriodNotGranted(granted.to_string()));
        }
        Ok(Rights {
            propose: control.may_propose() && to.iter().all(Control::may_propose),
            decide: is_own && control.may_decide() && to.iter().all(Control::may_decide),
        })
    }

    fn listed(&self, proposed: &Proposed) -> Result<Listed> {
        let Proposal { control_id: id, period, claim, runs: entries, proposed: act, .. } = &proposed.proposal;
        let rights = self.rights(id, *period, receiver(claim))?;
        let bar = match () {
            () if act.is_by(&self.grant.subject) => Some("you proposed it, so someone else decides"),
            () if rights.decide => None,
            () if receiver(claim).is_some() => Some("an admin decides it, or the owner of both controls"),
            () => Some("an admin or the control's owner decides it"),
        };
        let mut runs = Vec::new();
        if proposed.outcome == Outcome::Pending
            && !entries.is_empty()
            && let Some(control) = found(self.control(id))?
        {
            runs = entries
                .iter()
                .filter_map(|entry| found(control.run(*entry)).transpose())
                .collect::<Result<Vec<_>>>()?;
            runs.sort_by_key(|it| std::cmp::Reverse(it.body.result));
            runs.truncate(SHOWN_RUNS);
        }
        Ok(Listed {
            proposed: proposed.clone(),
            bar,
            may_withdraw: rights.propose && act.is_by(&self.grant.subject),
            runs,
        })
    }

    pub fn proposal(&self, id: ProposalId) -> Result<Listed> {
        let grants = self.library.grants()?;
        match self.listed(grants.proposals.iter().find(|it| it.id == id).ok_or(Error::NotFound)?) {
            Err(Error::PeriodNotGranted(_)) => Err(Error::NotFound),
            listed => listed,
        }
    }

    /// The newest first. Those of a damaged log are left to the pages that report the damage.
    pub fn proposals(&self, is_wanted: impl Fn(&Proposed) -> bool) -> Result<Vec<Listed>> {
        let grants = self.library.grants()?;
        let all = grants.proposals.iter().rev().filter(|it| is_wanted(it)).map(|it| self.listed(it));
        all.filter(|it| it.as_ref().err().is_none_or(Error::is_passing)).collect()
    }
}
