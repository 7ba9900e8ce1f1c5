//! The registry: each control's definitions.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tickmark_archive::{
    Archive,
    registry::{Controls, Defined, Routing},
};
use tickmark_evidence::{
    CdeId, ControlId, LogName, Time,
    catalog::Settings,
    definition::Definition,
    schedule::Schedule,
    time::{DAY, Window},
};

use crate::{Emitter, Result, refuse};

/// From the start of a year's slot to its deadline, at most.
const LONGEST_CLOSE: i64 = 1000 * DAY;

#[derive(Debug, Default)]
pub struct Registry {
    pub(crate) controls: Arc<Controls>,
    /// Empty if the sender may seal runs of any control.
    pub(crate) scope: Vec<ControlId>,
    pub(crate) warnings: Vec<String>,
}

/// The latest, and the one in force. Most controls have only one, and need no look at the calendar.
fn definitions_at(defined: &Defined, time: Time) -> impl Iterator<Item = &Definition> {
    [defined.latest()].into_iter().chain(defined.all().nth(1).and_then(|_| defined.schedule().in_force(time)))
}

impl Registry {
    /// From every control's log, with whole definitions. To seal runs, [`Emitter::registry`] costs far less.
    pub fn load(archive: &Archive, scope: &[ControlId]) -> tickmark_archive::Result<Self> {
        let (mut schedules, mut damaged) = (Vec::new(), BTreeMap::new());
        for (id, schedule) in archive.schedules()? {
            match schedule {
                Ok(schedule) => schedules.push((id, schedule)),
                Err(why) => drop(damaged.insert(id, why)),
            }
        }
        Ok(Self::within(scope, Routing { controls: Self::of(schedules).controls, damaged }))
    }

    /// Holds every control, so that a check of one outside `scope` is refused, and not sealed as matching nothing.
    fn within(scope: &[ControlId], Routing { controls, damaged }: Routing) -> Self {
        let registry = Self { controls, scope: scope.into(), warnings: Vec::new() };
        // One damaged log must not stop every other control's runs from being sealed.
        let told = damaged.into_iter().filter(|(id, _)| registry.allows(id));
        let warnings = told.map(|(id, why)| format!("the definition of {id} was not used: {why}")).collect();
        Self { warnings, ..registry }
    }

    /// Only such a registry can hold a built-in control, and so admit its runs.
    pub(crate) fn of(schedules: impl IntoIterator<Item = (ControlId, Schedule)>) -> Self {
        let controls = schedules.into_iter().filter_map(|(id, schedule)| Some((id, Defined::of(schedule)?)));
        Self { controls: Arc::new(controls.collect()), ..Self::default() }
    }

    /// The latest of each control.
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.controls.values().map(Defined::latest)
    }

    pub(crate) fn latest(&self, control: &ControlId) -> Option<&Definition> {
        self.controls.get(control).map(Defined::latest)
    }

    pub(crate) fn schedule(&self, control: &ControlId) -> Option<&Schedule> {
        self.controls.get(control).map(Defined::schedule)
    }

    /// The regulations of the control, and of every control of its CDE or of `cdes`, at `time` or as last registered.
    pub fn regulations(&self, control: &ControlId, cdes: &[&CdeId], time: Time) -> BTreeSet<String> {
        let own = Vec::from_iter(self.controls.get(control).into_iter().flat_map(|it| definitions_at(it, time)));
        let is_shared = |it: &&Definition| {
            !it.cde_id.is_unassigned() && (cdes.contains(&&it.cde_id) || own.iter().any(|own| own.cde_id == it.cde_id))
        };
        let near = self.controls.values().filter(|it| it.all().any(|it| is_shared(&it)));
        let related = near.flat_map(|it| definitions_at(it, time)).filter(is_shared).chain(own.iter().copied());
        related.flat_map(|it| it.regulations.iter().cloned()).collect()
    }

    /// The latest date that a run sealed `now` can get.
    pub fn longest(&self, settings: &Settings, now: Time) -> Time {
        let all = self.controls.values().flat_map(|it| definitions_at(it, now));
        let regulations: BTreeSet<_> = all.flat_map(|it| &it.regulations).collect();
        settings.kept_until(now, settings.years_under(regulations))
    }

    /// A stale slot in a scheduler would take a run out of the period in which it ran.
    pub(crate) fn check_slot(&self, control: &ControlId, slot: Time, time: Time) -> Result<Option<String>> {
        let Some(schedule) = self.schedule(control) else { return Ok(None) };
        if schedule.terms().first().is_some_and(|first| slot < first.starts.start && first.starts.start <= time) {
            return refuse(format!(
                "--for {slot} is before {control} came into effect; name the slot that this run is for"
            ));
        }
        let is_late = schedule.slot_across(slot.plus(1)).is_some_and(|it| it.deadline < time);
        Ok(is_late.then(|| {
            format!("{control}: --for names a slot whose deadline had passed, so the run counts there, as late")
        }))
    }

    /// The start of the month, quarter or year whose business days for closing hold `time`.
    pub(crate) fn slot_being_closed(&self, control: &ControlId, time: Time) -> Option<Time> {
        let schedule = self.schedule(control)?;
        let closes = |it: &Definition| it.due_business_days.is_some() && it.frequency.months().is_some();
        let terms = schedule.terms().iter().filter(|term| closes(&term.definition.body));
        let slots = terms.flat_map(|term| term.slots(Window { start: time.plus(-LONGEST_CLOSE), end: time }));
        slots.filter(|slot| (slot.end..slot.deadline).contains(&time)).last().map(|slot| slot.start)
    }

    pub(crate) fn allows(&self, control: &ControlId) -> bool {
        self.scope.is_empty() || self.scope.contains(control) || control.is_unassigned()
    }
}

impl Emitter {
    /// The registry to seal under. A log that a rotation overtook reads as damaged until the new key has signed it,
    /// and its runs would be sealed without their definition.
    pub fn registry(&self, scope: &[ControlId]) -> Result<Registry> {
        let mut routing = self.vault.routing()?;
        if !routing.damaged.is_empty() {
            self.vault.finish_rotation()?;
            routing = self.vault.routing()?;
        }
        Ok(Registry::within(scope, routing))
    }

    /// Brings the holidays of `settings` to each control that counts business days, and gives those that changed.
    pub fn apply_holidays(&self, settings: &Settings) -> Result<Vec<ControlId>> {
        self.vault.finish_rotation()?;
        let registry = Registry::load(&self.vault, &[])?;
        let changed = registry
            .definitions()
            .filter(|it| it.counts_business_days())
            .filter_map(|old| Some(old.clone().with_defaults(&settings.holidays)).filter(|new| new != old));
        let changed = Vec::from_iter(changed);
        self.define_all(&Vec::from_iter(&changed))?;
        Ok(changed.into_iter().map(|it| it.control_id).collect())
    }

    pub(crate) fn define_all(&self, definitions: &[&Definition]) -> Result<()> {
        self.vault.define_all(definitions)?;
        definitions.iter().for_each(|it| self.follow(&it.control_id));
        Ok(())
    }

    /// Seals a definition, unless it is the control's latest already.
    pub fn define(&self, definition: &Definition) -> Result<()> {
        self.vault.append(&LogName::Control(definition.control_id.clone()), |writer| -> Result<_> {
            let is_latest = writer.snapshot.schedule()?.latest() == Some(definition);
            Ok(if is_latest { Vec::new() } else { vec![writer.entry(definition)?] })
        })?;
        self.follow(&definition.control_id);
        Ok(())
    }
}
