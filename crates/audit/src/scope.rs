//! What a reader may see. All evidence is reached through [`Reader::control`], [`Reader::controls`],
//! `Reader::searchable` and `Reader::times_of`.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use jiff::{civil::Date, tz::TimeZone};
use tickmark_archive::{Archive, LogView, index::Index, locked, overlap};
use tickmark_evidence::{
    ControlId, Digest, LogName, Time,
    access::{Credential, CredentialKind, Role},
    catalog::Catalog,
    checkpoint::Checkpoint,
    delegation::{Delegation, Standing},
    entry::Sealed,
    period::{FiscalCalendar, Period},
    schedule::Schedule,
    time::{DAY, Window},
};

use crate::{Error, Library, Result, known::Known};

/// Those who may read evidence, each within their scope.
pub const READERS: &[Role] = &[Role::Auditor, Role::Owner, Role::Admin];

/// One person's view of the archive, for one request or command.
pub struct Reader {
    pub(crate) library: Arc<Library>,
    pub(crate) grant: Credential,
    /// Names the grant in the trail.
    pub(crate) credential: String,
    is_operator: bool,
    noted: Mutex<Noted>,
}

/// What was read, where the trail cannot tell that from an address.
#[derive(Default)]
struct Noted {
    control: Option<ControlId>,
    period: Option<Period>,
    has_unknown_owner: bool,
}

/// A control in the reader's scope, at its newest checkpoint.
pub struct Control<'a> {
    pub id: ControlId,
    pub(crate) reader: &'a Reader,
    pub(crate) view: LogView<'a>,
    /// Empty if it is unregistered, or its definitions are damaged.
    pub schedule: Schedule,
    /// The slot times that the reader may see.
    pub(crate) allowed: Window,
    /// What the server finds wrong with the log's checkpoint or definitions.
    pub damage: Option<String>,
    pub delegations: Vec<Sealed<Delegation>>,
    pub now: Time,
}

/// As much of a control as a search needs.
pub(crate) struct Searchable {
    pub schedule: Arc<Schedule>,
    /// The slot times that the reader may see.
    pub allowed: Window,
    /// How many entries the index must have taken in.
    pub entries: u64,
}

impl Library {
    /// The caller has checked that the grant is live.
    pub fn reader(self: &Arc<Self>, grant: Credential) -> Reader {
        Reader { library: self.clone(), credential: grant.id(), grant, is_operator: false, noted: Mutex::default() }
    }

    /// A reader of everything, for whoever can open the home anyway.
    pub fn operator(self: &Arc<Self>, name: &str) -> Reader {
        let grant = Credential {
            kind: CredentialKind::Token,
            secret_sha256: Digest::default(),
            subject: name.into(),
            role: Role::Admin,
            controls: Vec::new(),
            period: None,
            fiscal: FiscalCalendar::default(),
            engagement: None,
            expires: Time::MAX,
        };
        Reader { credential: Reader::COMMAND_LINE.into(), is_operator: true, ..self.reader(grant) }
    }
}

impl Reader {
    /// Stands for an operator's credential.
    pub const COMMAND_LINE: &str = "command-line";

    pub fn grant(&self) -> &Credential {
        &self.grant
    }

    pub fn now(&self) -> Time {
        self.library.now()
    }

    pub fn fiscal(&self) -> Result<FiscalCalendar> {
        Ok(self.library.archive.catalog()?.settings().fiscal)
    }

    pub(crate) fn granted_days(&self) -> Option<(Date, Date)> {
        self.grant.period.map(|it| it.days(self.grant.fiscal))
    }

    /// Whether a log was listed by the replica, which may be behind, as the bucket failed.
    pub fn is_from_replica(&self) -> bool {
        self.library.archive.replica_use().is_some_and(|used| used.listed)
    }

    /// The index, with each query tagged with the person.
    pub(crate) fn index(&self) -> Arc<dyn Index> {
        let index = &self.library.index;
        (!self.is_operator).then(|| index.for_person(&self.grant.subject)).flatten().unwrap_or_else(|| index.clone())
    }

    /// Says what is being read, for the trail.
    pub fn note(&self, control: &ControlId, period: Option<Period>) {
        let mut noted = locked(&self.noted);
        (noted.control, noted.period) = (Some(control.clone()), period);
    }

    pub fn noted(&self) -> (Option<ControlId>, Option<Period>) {
        let noted = locked(&self.noted);
        (noted.control.clone(), noted.period)
    }

    fn is_granted(&self, id: &ControlId) -> bool {
        let grant = &self.grant;
        READERS.contains(&grant.role) && (grant.controls.is_empty() || grant.controls.contains(id))
    }

    fn must_own(&self) -> bool {
        self.grant.role == Role::Owner && self.grant.controls.is_empty()
    }

    /// The times of `period` that the reader may see, also of a control that only an existing archive has.
    pub(crate) fn times_of(&self, id: &ControlId, period: Option<Period>) -> Result<Option<Window>> {
        match self.control(id) {
            Ok(control) => return Ok(Some(control.window(period))),
            Err(Error::NotFound) if self.must_own() || !self.is_granted(id) => return Ok(None),
            Err(Error::NotFound) => {}
            Err(error) => return Err(error),
        }
        // As for any unregistered control, its days are those of UTC.
        let days = |period: Option<Period>, fiscal| {
            period.map_or(Window::ALL, |it| Schedule::default().window(it.days(fiscal)))
        };
        let (grant, fiscal) = (&self.grant, self.fiscal()?);
        Ok(Some(days(period, fiscal).shared_with(days(grant.period, grant.fiscal))))
    }

    pub fn control(&self, id: &ControlId) -> Result<Control<'_>> {
        self.control_if_known(id.clone())?.ok_or(Error::NotFound)
    }

    /// Why a list of the reader's controls may lack one.
    pub fn list_damage(&self) -> Option<&'static str> {
        locked(&self.noted)
            .has_unknown_owner
            .then_some("the log of a control is damaged, so it is not known whether it is yours")
    }

    /// `None` if the reader must own it, and damage hides who does.
    fn control_if_known(&self, id: ControlId) -> Result<Option<Control<'_>>> {
        let (grant, archive) = (&self.grant, &self.library.archive);
        // The archive's health concerns every reader, up to today, and its runs name no other control.
        let is_shared = id.is_built_in() && READERS.contains(&grant.role);
        let must_own = self.must_own() && !is_shared;
        if !is_shared && !self.is_granted(&id) {
            return Err(Error::NotFound);
        }
        let known = self.library.known.get(&id);
        let view = match archive.view(&LogName::Control(id.clone())).map_err(Error::from) {
            Err(error) if must_own && error.is_damage() => return Ok(None),
            view => view?,
        };
        let view = view.ok_or(Error::NotFound)?;
        let known = known.filter(|known| known.is_of(&view));
        let (schedule, damage) = match self.library.outlines.schedule(&view.log) {
            Ok(schedule) if known.is_some() => (Some(schedule), None),
            Ok(schedule) => (Some(schedule), archive.check_view(&view).err()),
            Err(error) => (None, Some(error)),
        };
        // Definitions under a checkpoint that is forged or outdated could say anything, so they grant nothing.
        let is_defined = damage.is_none();
        let (delegations, damage) = match self.library.outlines.delegations(&view.log) {
            Ok(delegations) => (delegations, damage),
            Err(error) => (Vec::new(), damage.or(Some(error))),
        };
        let damage = match damage {
            None => None,
            Some(tickmark_archive::Error::Damaged(why)) => Some(why),
            Some(error) => return Err(error.into()),
        };
        let (schedule, now) = (schedule.unwrap_or_default(), self.now());
        let known = damage
            .is_none()
            .then(|| known.unwrap_or_else(|| Arc::new(Known::new(&view, schedule.clone(), delegations.clone()))));
        self.library.known.set(&id, known.clone());
        let mut control = Control { id, view, reader: self, schedule, allowed: Window::ALL, damage, delegations, now };
        if must_own && !(is_defined && control.standing().is_some()) {
            return if control.damage.is_some() { Ok(None) } else { Err(Error::NotFound) };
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
    pub fn controls(&self) -> Result<Vec<(ControlId, Result<Control<'_>>)>> {
        let archive = &self.library.archive;
        self.visible(archive.controls(&*archive.catalog()?)?.into_iter().filter(|id| !id.is_built_in()).collect())
    }

    /// The same controls, without reading those whose logs have not grown. `None` for one whose log is lost.
    pub(crate) fn searchable(&self, catalog: &Catalog) -> Result<BTreeMap<ControlId, Option<Searchable>>> {
        let (grant, archive, now) = (&self.grant, &self.library.archive, self.now());
        let look = archive.is_remote().then(|| self.library.watch.look()).transpose()?;
        let (mut known, mut unread) = (Vec::new(), Vec::new());
        for id in look.as_ref().map_or_else(|| archive.controls(catalog), |look| Ok(look.controls(catalog)))? {
            match self.library.known.get(&id) {
                _ if id.is_built_in() || !self.is_granted(&id) => {}
                Some(it) => known.push((id, it)),
                None => unread.push(id),
            }
        }
        let sizes = known.iter().map(|(id, it)| (id, it.checkpoint.head.size));
        let grown = match &look {
            Some(look) => sizes.map(|(id, size)| look.size(id) != size).collect(),
            None => {
                archive.have_grown(&Vec::from_iter(sizes.map(|(id, size)| (LogName::Control(id.clone()), size))))?
            }
        };
        let mut found = BTreeMap::new();
        for ((id, it), has_grown) in known.into_iter().zip(grown) {
            // Ownership is a grant, so memory may deny it, but only the log can confirm it. Where that takes a request,
            // it is left to `still_owns`, for the controls that have something to show.
            let is_theirs =
                !self.must_own() || Standing::of(&grant.subject, &it.schedule, &it.delegations, now).is_some();
            if has_grown || is_theirs && self.must_own() && look.is_none() {
                unread.push(id);
            } else if is_theirs {
                let allowed = grant.period.map_or(Window::ALL, |period| it.reach(period.days(grant.fiscal)));
                let (schedule, entries) = (it.schedule.clone(), it.checkpoint.head.size);
                found.insert(id, Some(Searchable { schedule, allowed, entries }));
            }
        }
        let read = |it: Control| Searchable {
            entries: it.entries_to_index(),
            allowed: it.allowed,
            schedule: it.schedule.into(),
        };
        found.extend(self.visible(unread)?.into_iter().map(|(id, control)| (id, control.ok().map(read))));
        Ok(found)
    }

    /// Whether the logs confirm what [`Reader::searchable`] remembered of them at these sizes.
    pub(crate) fn still_owns(&self, controls: &[&(ControlId, u64)]) -> Result<bool> {
        let archive = &self.library.archive;
        if !self.must_own() || !archive.is_remote() {
            return Ok(true);
        }
        let confirmed = overlap::requests(true).try_map(controls, |(id, size)| -> Result<bool> {
            if archive.log(LogName::Control(id.clone())).newest_size()? == *size {
                return Ok(true);
            }
            self.library.known.set(id, None);
            self.control(id).map(|_| true).or_else(|error| if error.is_passing() { Err(error) } else { Ok(false) })
        })?;
        Ok(!confirmed.contains(&false))
    }

    fn visible(&self, ids: Vec<ControlId>) -> Result<Vec<(ControlId, Result<Control<'_>>)>> {
        let read = |id: &ControlId| (id.clone(), self.control_if_known(id.clone()).transpose());
        let all = overlap::requests(self.library.archive.is_remote()).map(&ids, read);
        let mut visible = Vec::new();
        for (id, control) in all {
            match control {
                None => locked(&self.noted).has_unknown_owner = true,
                Some(Err(Error::NotFound)) => {}
                Some(Err(error)) if !error.is_damage() => return Err(error),
                Some(control) => visible.push((id, control)),
            }
        }
        Ok(visible)
    }

    /// The period asked for; or else the quarter of these controls' latest run in scope, if the grant covers all of it.
    pub fn period<'c>(
        &self,
        asked: Option<Period>,
        controls: impl IntoIterator<Item = &'c Control<'c>>,
    ) -> Result<Period> {
        let period = match asked {
            Some(period) => period,
            None => {
                let (fiscal, (first, last)) = (self.fiscal()?, self.granted_days().unwrap_or((Date::MIN, Date::MAX)));
                // A follow-up that still stands concerns days to come.
                let last_day = |it: &Control| {
                    let time = it.view.log.last_time()?.min(it.now);
                    Some(time.date_in(&it.schedule.zone_at(time)))
                };
                let latest = controls.into_iter().filter_map(last_day).max();
                let quarter =
                    fiscal.quarter_of(latest.unwrap_or(self.now().date_in(&TimeZone::UTC)).clamp(first, last));
                let is_granted = first <= quarter.days(fiscal).0 && quarter.days(fiscal).1 <= last;
                let as_granted = self.grant.period.filter(|it| it.days(fiscal) == (first, last));
                if is_granted { quarter } else { as_granted.unwrap_or(Period::Days(first, last)) }
            }
        };
        locked(&self.noted).period = Some(period);
        Ok(period)
    }
}

impl Control<'_> {
    /// `None` unless the reader acts in the owner role, and is the control's owner or their delegate today.
    pub fn standing(&self) -> Option<Standing> {
        let grant = Some(&self.reader.grant).filter(|it| it.role == Role::Owner)?;
        Standing::of(&grant.subject, &self.schedule, &self.delegations, self.now)
    }

    pub(crate) fn archive(&self) -> &Archive {
        &self.reader.library.archive
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.view.checkpoint
    }

    pub fn fiscal(&self) -> FiscalCalendar {
        self.view.catalog.settings().fiscal
    }

    pub fn check_intact(&self) -> Result<()> {
        self.damage.clone().map_or(Ok(()), |why| Err(Error::Damaged(why)))
    }

    /// Whether an entry awaits its checkpoint, and so is left out.
    pub fn has_waiting_entry(&self) -> Result<bool> {
        Ok(self.view.log.log.has_waiting_entry()?)
    }

    /// As [`Reader::period`].
    pub fn period(&self, asked: Option<Period>) -> Result<Period> {
        self.reader.period(asked, [self])
    }

    /// The slot times of `period`, whatever the grant.
    pub fn times(&self, period: Period) -> Window {
        self.schedule.window(period.days(self.fiscal()))
    }

    /// The slot times of `period`, or of all time, that the reader may see.
    pub fn window(&self, period: Option<Period>) -> Window {
        period.map_or(Window::ALL, |period| self.times(period)).shared_with(self.allowed)
    }

    /// The part of `period` that the grant covers; `None` if there is none.
    pub fn granted_part(&self, period: Period) -> Option<Period> {
        let Some((from, to)) = self.reader.granted_days() else { return Some(period) };
        let asked = period.days(self.fiscal());
        match (asked.0.max(from), asked.1.min(to)) {
            shared if shared == asked => Some(period),
            (first, last) => (first <= last).then_some(Period::Days(first, last)),
        }
    }
}
