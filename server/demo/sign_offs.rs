//! The owners' sign-offs. The demo has no provider, so they are of the weaker kind.

use anyhow::{Context, Result};
use tickmark_archive::random;
use tickmark_emitter::{Emitter, Grant};
use tickmark_evidence::{
    LogName,
    access::{CredentialKind, Role},
    incident::{Incident, State},
    period::FiscalCalendar,
    sign_off::{Authentication, Draft, Meaning, SignOff, bar_to_effective},
    time::HOUR,
};

use super::company::{Calendar, EARNINGS, PARITY, TARIFFS};

/// The first two are left for the owner among the personas.
const UNSIGNED: [&str; 3] = [EARNINGS.control, PARITY.control, TARIFFS.control];

pub fn sign(emitter: &Emitter, calendar: &Calendar) -> Result<()> {
    let (vault, mut quarters) =
        (&emitter.vault, vec![FiscalCalendar::default().quarter_of(calendar.first_day), calendar.audited]);
    quarters.dedup();
    for control in vault.controls(&*vault.catalog()?)?.into_iter().filter(|id| !id.is_built_in()) {
        for period in
            quarters.iter().copied().filter(|it| *it != calendar.audited || !UNSIGNED.contains(&control.as_str()))
        {
            let view = vault.signed(&LogName::Control(control.clone()))?.context("the demo lacks a control")?;
            let population = vault.population(&view, &control, period, view.freeze())?.intact()?;
            let Some(definition) =
                population.schedule.in_force(calendar.now).filter(|_| population.window.end <= calendar.now)
            else {
                continue;
            };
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
            let (controls, role) = (vec![control.clone()], Role::Owner);
            let grant = Grant { subject, role, controls, period: None, engagement: None, lifetime_seconds: HOUR };
            let link = emitter.redeem(&emitter.create_credential(CredentialKind::Link, grant)?.0)?;
            emitter.sign(&SignOff::new(&statement, random()?, Authentication::Link { credential: link.id() }))?;
        }
    }
    Ok(())
}
