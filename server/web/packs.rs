//! Packs within a caller's scope, and who may sign them.

use jiff::{ToSpan, tz::TimeZone};
use tickmark_app::pack::{Awaiting, Review};
use tickmark_evidence::{access::Role, incident::Incident, period::Period, sign_off::Standing};

use super::{Call, Control, Problem, Result};

/// How many finished quarters the owner is reminded of. Older packs can still be signed on their own pages.
const QUARTERS_BACK: usize = 4;

impl Call<'_> {
    /// The quarter asked for; or else the last one that has ended, if the grant covers it.
    pub fn quarter(&self) -> Result<Period> {
        let (fiscal, grant) = (self.portal.archive.catalog()?.settings().fiscal, &self.caller.credential);
        let today = self.portal.clock.now().date_in(&TimeZone::UTC);
        let ended = fiscal.quarter_of(today).days(fiscal).0.saturating_sub(1.day());
        let days = match self.request.param_as("period")? {
            Some(quarter @ Period::Quarter(..)) => return Ok(quarter),
            Some(period) if !self.request.uri.path().ends_with("/pack") || self.request.is_api() => {
                return Err(Problem::bad(format!("a pack is of one quarter, such as 2026-Q3, and not of {period}")));
            }
            // The control's other tabs take any period, and hand it on.
            period => period.map(|it| it.days(fiscal)).or(grant.period.map(|it| it.days(grant.fiscal))),
        };
        Ok(fiscal.quarter_of(days.map_or(ended, |(first, last)| ended.clamp(first, last))))
    }

    /// The pack as it is now. A damaged log has none, as a part must not be signed for the whole.
    pub fn review(&self, control: &Control, quarter: Period) -> Result<Review> {
        let view = &control.view;
        let population = self.population(control, quarter, view.freeze())?.intact()?;
        let excerpt = view.log.excerpt(&control.id, population.window)?;
        Ok(Review {
            pack: excerpt.pack(quarter, population.window, view.log.size())?,
            signed: excerpt.signed(view.log.size())?,
            incidents: Incident::all(&population)
                .into_iter()
                .map(|it| self.incident_row(&population, it))
                .collect::<Result<_>>()?,
            retention_years: view.catalog.settings().retention_years,
            population,
        })
    }

    /// The packs that the caller should sign, the newest quarter first. A damaged log is the home page's to report.
    pub fn awaiting(&self) -> Result<Vec<Awaiting>> {
        let (mut all, now) = (Vec::new(), self.portal.clock.now());
        for control in self.controls()?.into_iter().filter_map(|(_, control)| control.ok()) {
            if control.damage.is_some() {
                continue;
            }
            let (view, fiscal) = (&control.view, control.view.catalog.settings().fiscal);
            let before = |it: &Period| Some(fiscal.quarter_of(it.days(fiscal).0.saturating_sub(1.day())));
            let present = fiscal.quarter_of(now.date_in(&control.schedule.zone_at(now)));
            for period in std::iter::successors(before(&present), before).take(QUARTERS_BACK) {
                let window = control.schedule.window(period.days(fiscal));
                let is_theirs = control.standing_of(self.caller).is_some() && control.allowed.covers(window);
                let definition = control.schedule.of_period(window, now);
                let Some(definition) = definition.filter(|_| is_theirs && control.schedule.applies_in(window)) else {
                    continue;
                };
                let last = match self.portal.archive.sign_offs(view, &control.id, period, view.freeze()) {
                    Err(tickmark_archive::Error::Damaged(_)) => continue,
                    signed => signed?.pop(),
                };
                if last.as_ref().is_none_or(|it| it.standing == Standing::Overtaken) {
                    let (control, title) = (control.id.clone(), definition.title.clone());
                    all.push(Awaiting { control, title, period, overtaken: last });
                }
            }
        }
        all.sort_by_key(|it| std::cmp::Reverse(it.period.to_string()));
        Ok(all)
    }

    /// The caller's name, if they are a person who may sign at all.
    pub fn signer(&self) -> Result<&str> {
        if self.caller.session.is_none() {
            return Err(Problem::forbidden("a token never signs; sign in to the portal, and sign there"));
        }
        let own = [self.caller.credential.role];
        may_sign(self.caller.person().map_or(&own, |it| &it.roles))?;
        Ok(&self.caller.credential.subject)
    }
}

pub fn may_sign(roles: &[Role]) -> Result<()> {
    match roles.iter().find(|role| matches!(role, Role::Auditor | Role::Admin)) {
        Some(role) => Err(Problem::forbidden(format!(
            "you also have the {role} role, and auditors and admins never sign; name a delegate, or have that role taken away"
        ))),
        None if roles.contains(&Role::Owner) => Ok(()),
        None => Err(Problem::forbidden("only an owner signs, and you do not have that role")),
    }
}
