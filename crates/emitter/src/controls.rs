//! The registry: each control's definitions.

use std::collections::{BTreeMap, BTreeSet};

use tickmark_archive::Archive;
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
    /// The latest of each.
    pub definitions: BTreeMap<ControlId, Definition>,
    pub(crate) schedules: BTreeMap<ControlId, Schedule>,
    /// Empty if the sender may seal runs of any control.
    pub(crate) scope: Vec<ControlId>,
    pub(crate) warnings: Vec<String>,
}

impl Registry {
    /// Holds every control, so that a check of one outside `scope` is refused, and not sealed as matching nothing.
    pub fn load(archive: &Archive, scope: &[ControlId]) -> tickmark_archive::Result<Self> {
        let mut registry = Self { scope: scope.into(), ..Self::default() };
        for (id, schedule) in archive.schedules()? {
            match schedule {
                Ok(schedule) => {
                    registry.definitions.extend(schedule.latest().map(|it| (id.clone(), it.clone())));
                    registry.schedules.insert(id, schedule);
                }
                // One damaged log must not stop every other control's runs from being sealed.
                Err(why) if registry.allows(&id) => {
                    registry.warnings.push(format!("the definition of {id} was not used: {why}"));
                }
                Err(_) => {}
            }
        }
        Ok(registry)
    }

    /// The only registry under which a run of a built-in control is planned.
    pub(crate) fn of_built_in(id: ControlId, schedule: Schedule) -> Self {
        let definitions = schedule.latest().map(|it| (id.clone(), it.clone())).into_iter().collect();
        Self { definitions, schedules: [(id, schedule)].into(), ..Self::default() }
    }

    /// The regulations of the control, and of every control of its CDE or of `cdes`, at `time` or as last registered.
    pub fn regulations(&self, control: &ControlId, cdes: &[&CdeId], time: Time) -> BTreeSet<String> {
        let own: Vec<_> =
            self.definitions_at(time).filter(|it| it.control_id == *control).map(|it| &it.cde_id).collect();
        let is_shared = |cde: &CdeId| !cde.is_unassigned() && (cdes.contains(&cde) || own.contains(&cde));
        let related = self.definitions_at(time).filter(|it| it.control_id == *control || is_shared(&it.cde_id));
        related.flat_map(|it| it.regulations.iter().cloned()).collect()
    }

    /// The latest date that a run sealed `now` can get.
    pub fn longest(&self, settings: &Settings, now: Time) -> Time {
        let regulations: BTreeSet<_> = self.definitions_at(now).flat_map(|it| &it.regulations).collect();
        settings.kept_until(now, settings.years_under(regulations))
    }

    fn definitions_at(&self, time: Time) -> impl Iterator<Item = &Definition> {
        // Most controls have one definition, and need no look at the calendar.
        let redefined = self.schedules.values().filter(|it| it.terms().len() > 1);
        self.definitions.values().chain(redefined.filter_map(move |it| it.in_force(time)))
    }

    /// A stale slot in a scheduler would take a run out of the period in which it ran.
    pub(crate) fn check_slot(&self, control: &ControlId, slot: Time, time: Time) -> Result<Option<String>> {
        let Some(schedule) = self.schedules.get(control) else { return Ok(None) };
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
        let schedule = self.schedules.get(control)?;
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
        let registry = Registry::load(&self.vault, scope)?;
        if registry.warnings.is_empty() {
            return Ok(registry);
        }
        self.vault.finish_rotation()?;
        Ok(Registry::load(&self.vault, scope)?)
    }

    /// Brings the holidays of `settings` to each control that counts business days, and gives those that changed.
    pub fn apply_holidays(&self, settings: &Settings) -> Result<Vec<ControlId>> {
        let mut changed = Vec::new();
        for (id, old) in self.registry(&[])?.definitions.into_iter().filter(|(_, it)| it.counts_business_days()) {
            let new = old.clone().with_defaults(&settings.holidays);
            if new != old {
                self.define(&new)?;
                changed.push(id);
            }
        }
        Ok(changed)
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
