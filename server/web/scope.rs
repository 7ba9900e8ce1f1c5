//! What a caller may see. Handlers reach evidence through [`Call::control`], [`Call::controls`],
//! [`Call::searchable`] and [`Call::times_of`] alone.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use jiff::{civil::Date, tz::TimeZone};
use rayon::prelude::*;
use tickmark_archive::{LogView, Outlines, index::Index, locked};
use tickmark_evidence::{
    ControlId, LogName, Time,
    access::Role,
    catalog::Catalog,
    delegation::{Delegation, Standing},
    entry::Sealed,
    period::Period,
    schedule::Schedule,
    time::{DAY, Window},
};

use super::{Caller, Portal, Problem, Request, Result, known::Known, routes::READERS};

/// A signed-in request that its role may make.
pub struct Call<'a> {
    pub portal: &'a Portal,
    pub request: &'a Request,
    pub caller: &'a Caller,
    noted: Mutex<Noted>,
}

/// Opens only through [`Call::index`], so that no page can query it without naming the person.
pub struct PortalIndex(Arc<dyn Index>);

impl From<Arc<dyn Index>> for PortalIndex {
    fn from(index: Arc<dyn Index>) -> Self {
        Self(index)
    }
}

/// What the trail cannot tell from the address.
#[derive(Default)]
pub struct Noted {
    pub control: Option<ControlId>,
    pub period: Option<Period>,
    has_unknown_owner: bool,
}

/// A control in the caller's scope, at its newest checkpoint.
pub struct Control<'a> {
    pub id: ControlId,
    pub view: LogView<'a>,
    pub outlines: &'a Outlines,
    /// Empty if it is unregistered, or its definitions are damaged.
    pub schedule: Schedule,
    /// The slot times that the caller may see.
    pub allowed: Window,
    /// What the server finds wrong with the log's checkpoint or definitions.
    pub damage: Option<String>,
    pub delegations: Vec<Sealed<Delegation>>,
    pub now: Time,
}

/// As much of a control as a search needs.
pub struct Searchable {
    pub schedule: Arc<Schedule>,
    /// The slot times that the caller may see.
    pub allowed: Window,
    /// How many entries the index must have taken in.
    pub entries: u64,
}

impl<'a> Call<'a> {
    pub fn new(portal: &'a Portal, request: &'a Request, caller: &'a Caller) -> Self {
        Self { portal, request, caller, noted: Mutex::default() }
    }

    /// The index, with each query tagged with the caller.
    pub fn index(&self) -> Arc<dyn Index> {
        let PortalIndex(index) = &self.portal.index;
        index.for_person(&self.caller.credential.subject).unwrap_or_else(|| index.clone())
    }

    pub fn into_noted(self) -> Noted {
        std::mem::take(&mut locked(&self.noted))
    }

    pub fn note(&self, control: &ControlId, period: Option<Period>) {
        let mut noted = locked(&self.noted);
        (noted.control, noted.period) = (Some(control.clone()), period);
    }

    /// The control that the path names.
    pub fn named_control(&self) -> Result<Control<'a>> {
        self.control(self.request.part_as("control")?)
    }

    fn is_granted(&self, id: &ControlId) -> bool {
        let grant = &self.caller.credential;
        READERS.contains(&grant.role) && (grant.controls.is_empty() || grant.controls.contains(id))
    }

    fn must_own(&self) -> bool {
        self.caller.credential.role == Role::Owner && self.caller.credential.controls.is_empty()
    }

    /// The times of `period` that the caller may see, also of a control that only an existing archive has.
    pub fn times_of(&self, id: &ControlId, period: Option<Period>) -> Result<Option<Window>> {
        match self.control(id.clone()) {
            Ok(control) => return Ok(Some(control.window(period))),
            Err(problem) if problem.status != Problem::not_found().status => return Err(problem),
            Err(_) if self.must_own() || !self.is_granted(id) => return Ok(None),
            Err(_) => {}
        }
        // As for any unregistered control, its days are those of UTC.
        let days = |period: Option<Period>, fiscal| {
            period.map_or(Window::ALL, |it| Schedule::default().window(it.days(fiscal)))
        };
        let (grant, fiscal) = (&self.caller.credential, self.portal.archive.catalog()?.settings().fiscal);
        Ok(Some(days(period, fiscal).shared_with(days(grant.period, grant.fiscal))))
    }

    pub fn control(&self, id: ControlId) -> Result<Control<'a>> {
        self.control_if_known(id)?.ok_or_else(Problem::not_found)
    }

    /// Why a list of the caller's controls may lack one.
    pub fn list_damage(&self) -> Option<&'static str> {
        locked(&self.noted)
            .has_unknown_owner
            .then_some("the log of a control is damaged, so it is not known whether it is yours")
    }

    /// `None` if the caller must own it, and damage hides who does.
    fn control_if_known(&self, id: ControlId) -> Result<Option<Control<'a>>> {
        let (grant, archive) = (&self.caller.credential, &self.portal.archive);
        // The archive's health concerns every reader, up to today, and its runs name no other control.
        let is_shared = id.is_built_in() && READERS.contains(&grant.role);
        let must_own = self.must_own() && !is_shared;
        if !is_shared && !self.is_granted(&id) {
            return Err(Problem::not_found());
        }
        let known = self.portal.known.get(&id);
        let view = match archive.view(&LogName::Control(id.clone())).map_err(Problem::from) {
            Err(problem) if must_own && problem.is_damage() => return Ok(None),
            view => view?,
        };
        let view = view.ok_or_else(Problem::not_found)?;
        let known = known.filter(|known| known.is_of(&view));
        let (schedule, damage) = match self.portal.outlines.schedule(&view.log) {
            Ok(schedule) if known.is_some() => (Some(schedule), None),
            Ok(schedule) => (Some(schedule), archive.check_view(&view).err()),
            Err(error) => (None, Some(error)),
        };
        // Definitions under a checkpoint that is forged or outdated could say anything, so they grant nothing.
        let is_defined = damage.is_none();
        let (delegations, damage) = match self.portal.outlines.delegations(&view.log) {
            Ok(delegations) => (delegations, damage),
            Err(error) => (Vec::new(), damage.or(Some(error))),
        };
        let damage = match damage {
            None => None,
            Some(tickmark_archive::Error::Damaged(why)) => Some(why),
            Some(error) => return Err(error.into()),
        };
        let (schedule, now) = (schedule.unwrap_or_default(), self.portal.clock.now());
        let known = damage
            .is_none()
            .then(|| known.unwrap_or_else(|| Arc::new(Known::new(&view, schedule.clone(), delegations.clone()))));
        self.portal.known.set(&id, known.clone());
        let mut control = Control {
            id,
            view,
            outlines: &self.portal.outlines,
            schedule,
            allowed: Window::ALL,
            damage,
            delegations,
            now,
        };
        if must_own && !(is_defined && control.standing_of(self.caller).is_some()) {
            return if control.damage.is_some() { Ok(None) } else { Err(Problem::not_found()) };
        }
        if let Some(period) = grant.period.filter(|_| !is_shared) {
            let (days, schedule) = (period.days(grant.fiscal), &control.schedule);
            control.allowed = match known {
                Some(known) => known.reach(days),
                None if is_defined => schedule.reach(schedule.window(days)),
                None => {
                    // Its time zone is unknown, so the edges are left out.
                    let Window { start, end } = Schedule::default().window(days);
                    Window { start: start.plus(DAY), end: end.plus(-DAY) }
                }
            };
        }
        Ok(Some(control))
    }

    /// Every control in scope, but for the built-in ones. One whose log is lost comes with its problem.
    pub fn controls(&self) -> Result<Vec<(ControlId, Result<Control<'a>>)>> {
        let archive = &self.portal.archive;
        self.visible(archive.controls(&*archive.catalog()?)?.into_iter().filter(|id| !id.is_built_in()).collect())
    }

    /// The same controls, without reading those whose logs have not grown. `None` for one whose log is lost.
    pub fn searchable(&self, catalog: &Catalog) -> Result<BTreeMap<ControlId, Option<Searchable>>> {
        let (grant, now) = (&self.caller.credential, self.portal.clock.now());
        let (mut known, mut unread) = (Vec::new(), Vec::new());
        for id in self.portal.archive.controls(catalog)? {
            match self.portal.known.get(&id) {
                _ if id.is_built_in() || !self.is_granted(&id) => {}
                Some(it) => known.push((id, it)),
                None => unread.push(id),
            }
        }
        let sizes: Vec<_> =
            known.iter().map(|(id, it)| (LogName::Control(id.clone()), it.checkpoint.head.size)).collect();
        let mut found = BTreeMap::new();
        for ((id, it), has_grown) in known.into_iter().zip(self.portal.archive.have_grown(&sizes)?) {
            // Ownership is a grant, so memory may deny it, but only the log can confirm it.
            if has_grown
                || self.must_own() && Standing::of(&grant.subject, &it.schedule, &it.delegations, now).is_some()
            {
                unread.push(id);
            } else if !self.must_own() {
                let allowed = grant.period.map_or(Window::ALL, |period| it.reach(period.days(grant.fiscal)));
                found.insert(
                    id,
                    Some(Searchable { schedule: it.schedule.clone(), allowed, entries: it.checkpoint.head.size }),
                );
            }
        }
        for (id, control) in self.visible(unread)? {
            found.insert(
                id,
                control.ok().map(|it| Searchable {
                    entries: it.entries_to_index(),
                    schedule: Arc::new(it.schedule),
                    allowed: it.allowed,
                }),
            );
        }
        Ok(found)
    }

    fn visible(&self, ids: Vec<ControlId>) -> Result<Vec<(ControlId, Result<Control<'a>>)>> {
        let all: Vec<_> = ids.into_par_iter().map(|id| (id.clone(), self.control_if_known(id).transpose())).collect();
        let mut visible = Vec::new();
        for (id, control) in all {
            match control {
                None => locked(&self.noted).has_unknown_owner = true,
                Some(Err(problem)) if problem.status == Problem::not_found().status => {}
                Some(Err(problem)) if !problem.is_damage() => return Err(problem),
                Some(control) => visible.push((id, control)),
            }
        }
        Ok(visible)
    }

    /// The period asked for; or else the quarter of these controls' latest run in scope, if the grant covers all of it.
    pub fn period<'c>(&self, controls: impl IntoIterator<Item = &'c Control<'c>>) -> Result<Period> {
        let period = match self.request.param_as("period")? {
            Some(period) => period,
            None => {
                let (grant, fiscal) = (&self.caller.credential, self.portal.archive.catalog()?.settings().fiscal);
                let (first, last) = grant.period.map_or((Date::MIN, Date::MAX), |it| it.days(grant.fiscal));
                // A follow-up that still stands concerns days to come.
                let last_day = |it: &Control| {
                    it.view
                        .log
                        .last_time()
                        .map(|time| time.min(it.now))
                        .map(|time| time.date_in(&it.schedule.zone_at(time)))
                };
                let today = || self.portal.clock.now().date_in(&TimeZone::UTC);
                let quarter = fiscal.quarter_of(
                    controls.into_iter().filter_map(last_day).max().unwrap_or_else(today).clamp(first, last),
                );
                let is_granted = first <= quarter.days(fiscal).0 && quarter.days(fiscal).1 <= last;
                let as_granted = grant.period.filter(|it| it.days(fiscal) == (first, last));
                if is_granted { quarter } else { as_granted.unwrap_or(Period::Days(first, last)) }
            }
        };
        locked(&self.noted).period = Some(period);
        Ok(period)
    }
}

impl Control<'_> {
    /// `None` unless the caller acts in the owner role, and is the control's owner or their delegate today.
    pub fn standing_of(&self, caller: &Caller) -> Option<Standing> {
        let grant = Some(&caller.credential).filter(|it| it.role == Role::Owner)?;
        Standing::of(&grant.subject, &self.schedule, &self.delegations, self.now)
    }

    /// The slot times of `period`, or of all time, that the caller may see.
    pub fn window(&self, period: Option<Period>) -> Window {
        let fiscal = self.view.catalog.settings().fiscal;
        period.map_or(Window::ALL, |period| self.schedule.window(period.days(fiscal))).shared_with(self.allowed)
    }
}
