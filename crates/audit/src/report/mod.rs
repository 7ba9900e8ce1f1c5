//! Gathering the committee's report. It reads nothing that the checkpoint does not pin, but to keep hidden what a
//! wrong sealed time would show, and to show a witness's refusal.

mod controls;
mod data;
mod direct;
mod figures;
mod frozen;
mod grants;
mod scanners;
mod selections;
mod witnesses;

pub use data::*;
pub use figures::*;
pub use frozen::{OwnEvent, OwnTrail, Pinned};
use jiff::civil::Date;
use tickmark_archive::{Error, Result, Wanted, frozen::Frozen, trail::TrailsProof, verify::Coverage};
use tickmark_evidence::{
    ControlId, Time,
    access::{Access, Role},
    period::Period,
    time::Window,
};
pub use witnesses::{WitnessChange, Witnessed};

/// What the reader may see.
struct Scope {
    /// Empty for all.
    controls: Vec<ControlId>,
    /// The first and the last day.
    days: Option<(Date, Date)>,
}

impl Scope {
    fn has(&self, control: &ControlId) -> bool {
        self.controls.is_empty() || self.controls.contains(control)
    }

    fn covers(&self, (first, last): (Date, Date)) -> bool {
        self.days.is_none_or(|(from, to)| from <= first && last <= to)
    }

    fn is_whole(&self) -> bool {
        self.controls.is_empty() && self.days.is_none()
    }
}

struct Reading<'a> {
    frozen: &'a Frozen<'a>,
    scope: &'a Scope,
    period: Period,
    days: (Date, Date),
    /// The period's days in UTC.
    window: Window,
    /// When grants are judged: the checkpoint's time, unless the clock has not reached it. A sealed time ends no access.
    grants_at: Time,
}

/// Gives `None` for what is damaged, and notes why.
fn noting<T>(damage: &mut Vec<String>, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Damaged(why)) => {
            damage.push(why);
            Ok(None)
        }
        result => result.map(Some),
    }
}

impl Reading<'_> {
    fn shows(&self, event: &Access) -> bool {
        event.control_id.as_ref().is_none_or(|id| self.scope.has(id))
    }

    fn proof(&self, held: &Wanted) -> Result<TrailsProof> {
        let mut proof = self.frozen.events_of(self.window)?.proof(|it| self.shows(it), held)?;
        proof.limited = !self.scope.controls.is_empty();
        Ok(proof)
    }

    fn report(&self) -> Result<Report> {
        let Self { frozen, scope, period, days: (first_day, last_day), window, .. } = *self;
        let trails = frozen.events_of(window)?;
        let (mut events, mut damage) = (trails.events(), trails.damage());
        events.retain(|it| self.shows(it.access));
        let access = Figures::of(&events.iter().map(|it| it.access).collect::<Vec<_>>(), first_day, window);
        let grants = noting(&mut damage, frozen.grants())?.unwrap_or_default();
        let people: Vec<_> = events.into_iter().filter(|it| it.access.role != Role::Emitter).collect();
        let (selections, events) = self.selections(&grants, &people, &mut damage)?;
        let (incidents_in, controls) = self.controls(&mut damage)?;
        let direct_access = noting(&mut damage, self.direct())?;
        let verification = self.verification()?;
        let witnesses = noting(&mut damage, self.witnessed())?.unwrap_or_default();
        damage.dedup();
        Ok(Report {
            company: frozen.settings().company.clone(),
            period,
            first_day,
            last_day,
            checkpoint: frozen.checkpoint.clone(),
            checkpoint_id: frozen.id().to_string(),
            as_of: frozen.heads.at,
            limited_to: scope.controls.clone(),
            access,
            engagements: self.engagements(&grants),
            grants: self.grants(&grants, &trails.used()),
            selections,
            incidents_in,
            controls,
            direct_access,
            verification,
            explanations: self.explanations(),
            witnesses,
            damage,
            events,
        })
    }

    /// A finding can name any control and any time, so a reader with a limited scope gets only their number.
    fn verification(&self) -> Result<Option<Verified>> {
        let mut all = self.frozen.catalog.verifications(self.frozen.checkpoint.head.size)?;
        let (Some(coverage), Some(last)) = (Coverage::of(&all), all.pop()) else { return Ok(None) };
        let listed = last.listed.into_iter().filter(|_| self.scope.is_whole());
        let earlier = all.iter().filter(|it| it.at >= self.window.start && it.findings > 0);
        Ok(Some(Verified {
            at: last.at,
            records: last.records,
            findings: last.findings,
            unchecked: last.unchecked,
            coverage,
            listed: listed.collect(),
            earlier_with_findings: earlier.count() as u64,
        }))
    }

    fn explanations(&self) -> Vec<Explained> {
        let sealed = self.frozen.catalog.explanations.iter();
        let sealed = sealed.filter(|it| it.index < self.frozen.checkpoint.head.size && self.scope.is_whole());
        let explained = sealed.cloned().map(|it| Explained {
            finding_id: it.body.finding_id,
            kind: it.body.kind,
            subject: it.body.subject,
            text: it.body.text,
            by: it.body.by,
            at: it.sealed_at,
        });
        explained.collect()
    }
}
