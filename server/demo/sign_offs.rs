//! The owners' sign-offs. The demo has no provider, so they are of the weaker kind.

use anyhow::{Context, Result};
use tickmark_archive::random;
use tickmark_emitter::{Emitter, Grant};
use tickmark_evidence::{
    LogName,
    access::Role,
    incident::{Incident, State},
    period::FiscalCalendar,
    sign_off::{Authentication, Draft, Meaning, SignOff, bar_to_effective},
    time::HOUR,
};

use super::company::{Calendar, EARNINGS, PARITY, TARIFFS, grant, sign_in};

/// The first two are left for the owner among the personas.
const UNSIGNED: [&str; 3] = [EARNINGS.control, PARITY.control, TARIFFS.control];

pub fn sign(emitter: &Emitter, calendar: &Calendar) -> Result<()> {
    let archive = emitter.archive();
    let mut quarters = vec![FiscalCalendar::default().quarter_of(calendar.first_day), calendar.audited];
    quarters.dedup();
    for control in archive.controls(&*archive.catalog()?)?.into_iter().filter(|id| !id.is_built_in()) {
        let is_signed = |it: &_| *it != calendar.audited || !UNSIGNED.contains(&control.as_str());
        for period in quarters.iter().copied().filter(is_signed) {
            let view = archive.signed(&LogName::Control(control.clone()))?.context("the demo lacks a control")?;
            let population = archive.population(&view, &control, period, view.freeze())?.intact()?;
            let in_force = population.schedule.in_force(calendar.now);
            let Some(definition) = in_force.filter(|_| population.window.end <= calendar.now) else { continue };
            let incidents = Incident::all(&population);
            let (meaning, words) = match (bar_to_effective(&population), incidents.len()) {
                (None, 0..=2) => (Meaning::Effective, ""),
                (None, _) => (Meaning::EffectiveWithExceptions, "Each incident is resolved, but there were too many."),
                _ if incidents.iter().all(|it| it.state == State::Resolved) => {
                    (Meaning::EffectiveWithExceptions, "Each gap in the schedule is explained in its follow-up.")
                }
                _ => (Meaning::EffectiveWithExceptions, "What is still open is tracked with the data platform team."),
            };
            let subject = definition.owner.clone();
            let draft = Draft { control: control.clone(), period, freeze: view.freeze(), meaning, words: words.into() };
            let statement = emitter.statement(&draft, &subject)?;
            let link =
                sign_in(emitter, Grant { controls: vec![control.clone()], ..grant(subject, Role::Owner, HOUR) })?;
            emitter.sign(&SignOff::new(&statement, random()?, Authentication::Link { credential: link.id() }))?;
        }
    }
    Ok(())
}
