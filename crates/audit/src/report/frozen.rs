//! The archive as one checkpoint of the catalog pins it: the committee's report, and an auditor's own trail.

use jiff::tz::TimeZone;
use serde_json::Value;
use tickmark_archive::{
    Wanted,
    frozen::{CheckpointId, Frozen},
    trail::{TrailsProof, Visits},
};
use tickmark_evidence::{
    Time,
    access::{Access, Role},
    period::{FiscalCalendar, Period},
    schedule::Schedule,
};

use super::{Reading, Report, Scope, is_success, selections::describe};
use crate::{Error, Reader, Result, search::Page};

const EVENTS_ON_A_PAGE: usize = 100;

pub struct Pinned<'a> {
    reader: &'a Reader,
    frozen: Frozen<'a>,
    scope: Scope,
}

/// One of a reader's own events.
pub struct OwnEvent {
    pub access: Access,
    pub item: Value,
    /// The item in words.
    pub words: Option<String>,
}

pub struct OwnTrail {
    pub events: Page<OwnEvent>,
    /// Why some may be missing.
    pub damage: Vec<String>,
}

impl Reader {
    pub fn pinned(&self, id: CheckpointId) -> Result<Pinned<'_>> {
        let scope = Scope { controls: self.grant.controls.clone(), days: self.granted_days() };
        Ok(Pinned { reader: self, frozen: self.library.archive.frozen(id).map_err(Error::of_request)?, scope })
    }
}

impl Pinned<'_> {
    pub fn id(&self) -> CheckpointId {
        self.frozen.id()
    }

    /// When its heads were taken.
    pub fn at(&self) -> Time {
        self.frozen.heads.at
    }

    pub fn fiscal(&self) -> FiscalCalendar {
        self.frozen.settings().fiscal
    }

    /// The period asked for; or else the checkpoint's quarter, if the grant covers all of it.
    pub fn period(&self, asked: Option<Period>) -> Result<Period> {
        let period = asked.unwrap_or(self.fiscal().quarter_of(self.at().date_in(&TimeZone::UTC)));
        match self.scope.days.filter(|_| !self.scope.covers(period.days(self.fiscal()))) {
            None => Ok(period),
            Some((first, last)) if asked.is_none() => Ok(Period::Days(first, last)),
            Some((first, last)) => Err(Error::PeriodNotGranted(format!("{first} to {last}"))),
        }
    }

    fn reading(&self, asked: Option<Period>) -> Result<Reading<'_>> {
        if !matches!(self.reader.grant.role, Role::Committee | Role::Admin) {
            return Err(Error::NotFound);
        }
        let (period, grants_at) = (self.period(asked)?, self.at().min(self.reader.now()));
        let days = period.days(self.fiscal());
        let window = Schedule::default().window(days);
        Ok(Reading { frozen: &self.frozen, scope: &self.scope, period, days, window, grants_at })
    }

    pub fn report(&self, period: Option<Period>) -> Result<Report> {
        self.reading(period)?.report().map_err(Error::of_request)
    }

    pub fn report_proof(&self, period: Option<Period>, wanted: &Wanted) -> Result<TrailsProof> {
        self.reading(period)?.proof(wanted).map_err(Error::of_request)
    }

    /// One page of the reader's events under her present engagement, newest first.
    fn own(&self, skipped: usize) -> Result<Visits> {
        let grant = &self.reader.grant;
        let is_hers = |it: &Access| {
            // What a wider token of hers was given stays out; what she asked for in vain she knows already.
            let is_in_scope = it.control_id.as_ref().is_none_or(|id| self.scope.has(id));
            it.subject.eq_ignore_ascii_case(&grant.subject)
                && (it.role, &it.engagement) == (grant.role, &grant.engagement)
                && (is_in_scope || !is_success(it))
        };
        self.frozen.visits(grant, &is_hers, skipped, EVENTS_ON_A_PAGE).map_err(Error::of_request)
    }

    pub fn own_trail(&self, skipped: usize) -> Result<OwnTrail> {
        let visits = self.own(skipped)?;
        let items = visits.events().map(|it| OwnEvent {
            access: it.access.clone(),
            item: it.item.and_then(|item| serde_json::from_str(&item.body).ok()).unwrap_or_default(),
            words: describe(&it),
        });
        let next_cursor = visits.has_more.then(|| (skipped + EVENTS_ON_A_PAGE).to_string());
        let events = Page { items: items.collect(), next_cursor };
        Ok(OwnTrail { events, damage: visits.damage })
    }

    pub fn own_proof(&self, skipped: usize, wanted: &Wanted) -> Result<TrailsProof> {
        Ok(self.frozen.proof_of(self.own(skipped)?, wanted)?)
    }
}
