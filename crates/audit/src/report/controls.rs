//! Each control's sign-offs and unresolved incidents.

use jiff::{ToSpan, tz::TimeZone};
use rayon::prelude::*;
use tickmark_archive::{Error, Result};
use tickmark_evidence::{
    ControlId, LogName,
    incident::{Incident, State},
    merkle::Head,
    period::Period,
    population::Freeze,
    time::DAY,
};

use super::{ControlStatus, OpenIncident, QuarterStatus, Reading, SignedAs, noting};
use crate::corrections::{Applied, Deviations};

impl Reading<'_> {
    /// The quarters that ended within the period; if none did, the last before it, which is the one being signed.
    fn quarters(&self) -> Vec<Period> {
        let (fiscal, today) = (self.frozen.settings().fiscal, self.frozen.heads.at.date_in(&TimeZone::UTC));
        let before = |day: jiff::civil::Date| fiscal.quarter_of(day).days(fiscal).0.saturating_sub(1.day());
        let last = before(self.days.1.saturating_add(1.day()).min(today));
        let ends = std::iter::successors(Some(last), |end| Some(before(*end)).filter(|end| *end >= self.days.0));
        let mut quarters: Vec<_> = ends.map(|end| fiscal.quarter_of(end)).collect();
        quarters.retain(|it| self.scope.covers(it.days(fiscal)));
        quarters.reverse();
        quarters
    }

    /// With the days whose incidents are counted: the period, and those quarters.
    pub(super) fn controls(&self, damage: &mut Vec<String>) -> Result<(Period, Vec<ControlStatus>)> {
        let quarters = self.quarters();
        let first = quarters.first().map(|it| it.days(self.frozen.settings().fiscal).0);
        let span = first.filter(|it| *it < self.days.0).map_or(self.period, |it| Period::Days(it, self.days.1));
        let pinned = self.frozen.tree.logs.iter().filter_map(|it| match &it.log {
            LogName::Control(id) if self.scope.has(id) && !id.is_built_in() => Some((id, it.head)),
            _ => None,
        });
        let read = |(id, head)| (id, self.control(id, head, &quarters, span));
        let mut controls = Vec::new();
        for (id, read) in pinned.collect::<Vec<_>>().into_par_iter().map(read).collect::<Vec<_>>() {
            let read = read.map_err(|error| match error {
                Error::Invalid(why) => Error::Invalid(tickmark_evidence::Invalid(format!("{id}: {why}"))),
                error => error,
            });
            controls.push(noting(damage, read)?.unwrap_or_else(|| ControlStatus {
                control_id: id.clone(),
                title: None,
                owner: None,
                damaged: true,
                sign_offs: Vec::new(),
                incidents: Vec::new(),
                deviations: Deviations::default(),
                corrections: Vec::new(),
            }));
        }
        Ok((span, controls))
    }

    fn control(&self, id: &ControlId, head: Head, quarters: &[Period], span: Period) -> Result<ControlStatus> {
        let (archive, now) = (self.frozen.archive, self.frozen.heads.at);
        let view = archive.signed(&LogName::Control(id.clone()))?;
        let view = view.ok_or_else(|| Error::Damaged(format!("the log of {id} is gone")))?;
        let freeze = Freeze { head, catalog_size: self.frozen.checkpoint.head.size };
        let population = archive.population(&view, id, span, freeze)?.intact()?;
        let (schedule, signed) = (&population.schedule, archive.sign_offs(&view, id, span, freeze)?);
        let status = |quarter: &Period| {
            let window = schedule.window(quarter.days(self.frozen.settings().fiscal));
            let last = signed.iter().rfind(|it| it.statement.window == window);
            let is_due = window.end <= now && schedule.asks_sign_off(window);
            let signed = last.map(|it| SignedAs {
                meaning: it.statement.meaning,
                standing: it.standing,
                by: it.statement.name.clone(),
                at: it.sealed_at,
                weaker: it.authentication.is_link(),
                not_fresh: it.authentication.is_not_fresh(),
            });
            (is_due || signed.is_some()).then_some(QuarterStatus { quarter: *quarter, signed })
        };
        let mut incidents = Incident::all(&population);
        incidents.retain(|it| it.state != State::Resolved);
        // One that was under way when the span began is older than the span shows.
        let (first, last) = span.days(self.frozen.settings().fiscal);
        let longer = (first.saturating_sub(1.year()), last);
        if let Some(cut) = incidents
            .first_mut()
            .filter(|it| population.as_corrected().next() == Some(&it.first) && self.scope.covers(longer))
        {
            let earlier = archive.population(&view, id, Period::Days(longer.0, longer.1), freeze)?.intact()?;
            if let Some(whole) = Incident::all(&earlier).into_iter().find(|it| it.last.id == cut.last.id) {
                *cut = whole;
            }
        }
        let open = |it: Incident| OpenIncident {
            since: it.first.start,
            items: it.count,
            state: it.state,
            age_days: (it.age(now) / DAY) as u64,
            overdue: it.overdue_by(now).is_some(),
        };
        Ok(ControlStatus {
            control_id: id.clone(),
            title: schedule.in_force(now).map(|it| it.title.clone()),
            owner: schedule.in_force(now).map(|it| it.owner.clone()),
            damaged: false,
            sign_offs: quarters.iter().filter_map(status).collect(),
            incidents: incidents.into_iter().map(open).collect(),
            deviations: Deviations::of(&population),
            corrections: Applied::all(&population),
        })
    }
}
