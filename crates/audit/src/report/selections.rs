//! Which items the company's roles may see. No other part of the report reads an event's item.

use std::collections::HashMap;

use serde_json::Value;
use tickmark_archive::{Grants, Result, samples, trail::Event};
use tickmark_evidence::{
    LogName,
    access::{Access, Role},
    draw::Sample,
};

use super::{Read, Reading, Selection, Selections, is_given, noting};

/// People's events, each with its item in words if that is no longer hidden.
type Listed = Vec<(Access, Option<String>)>;

/// An event's item in words. `public/portal/trail.js` has the same.
pub fn describe(event: &Event) -> Option<String> {
    let item: Value = serde_json::from_str(&event.item?.body).ok()?;
    if event.access.action != samples::ACTION {
        return item["address"].as_str().map(String::from);
    }
    let sample: Sample = serde_json::from_value(item).ok()?;
    let draws = sample.draws.iter().map(|it| match it.seed.as_str() {
        "" => it.period.to_string(),
        seed => format!("{} with the seed {seed}", it.period),
    });
    Some(format!("Sample of {}: {}", sample.control_id, draws.collect::<Vec<_>>().join("; ")))
}

impl Reading<'_> {
    /// Outside an engagement a firm's auditors share their samples, so all their grants must have ended. Those of
    /// `today` count as far as they were made by the checkpoint's time: one that is dated ahead lacks some.
    fn has_ended(&self, pinned: &Grants, today: &Grants, event: &Access) -> bool {
        let has_live_grant = |grants: &Grants| {
            let made = grants
                .credentials
                .iter()
                .filter(|(id, it)| pinned.credentials.contains_key(*id) || it.sealed_at <= self.frozen.heads.at);
            made.filter(|(_, it)| event.is_of_team(&it.body)).any(|(_, it)| grants.is_live(&it.body, self.grants_at))
        };
        match &event.engagement {
            Some(name) => pinned.engagement(name).is_some_and(|it| it.state(self.grants_at).is_closed()),
            None => {
                pinned.credentials.contains_key(&event.credential) && ![pinned, today].into_iter().any(has_live_grant)
            }
        }
    }

    /// An address that names no control or period could name any.
    fn is_in_scope(&self, event: &Access) -> bool {
        let fiscal = self.frozen.settings().fiscal;
        (self.scope.controls.is_empty() || event.control_id.is_some())
            && (self.scope.days.is_none() || event.period.is_some_and(|it| self.scope.covers(it.days(fiscal))))
    }

    pub(super) fn selections(
        &self,
        grants: &Grants,
        events: &[Event],
        damage: &mut Vec<String>,
    ) -> Result<(Selections, Listed)> {
        let (mut selections, mut listed, mut ended) = (Selections::default(), Vec::new(), HashMap::new());
        let today = noting(damage, self.frozen.archive.grants())?;
        for event in events {
            let it = event.access;
            // An owner opens what an auditor asks about, and a refused address may be another engagement's.
            let is_selection = it.role == Role::Auditor && is_given(it);
            let is_open = is_selection
                && self.is_in_scope(it)
                && *ended
                    .entry((&it.engagement, &it.credential))
                    .or_insert_with(|| today.as_ref().is_some_and(|today| self.has_ended(grants, today, it)));
            let item = is_open.then(|| describe(event)).flatten();
            match (&item, event.item) {
                (Some(_), Some(item)) if it.action == samples::ACTION => {
                    if let Ok(sample) = serde_json::from_str(&item.body) {
                        selections.samples.extend(noting(damage, self.drawn(&sample))?.unwrap_or_default());
                    }
                }
                (Some(address), _) => selections.reads.push(Read {
                    at: it.at,
                    subject: it.subject.clone(),
                    engagement: it.engagement.clone(),
                    address: address.clone(),
                }),
                (None, _) => selections.hidden += u64::from(is_selection),
            }
            listed.push((it.clone(), item));
        }
        Ok((selections, listed))
    }

    fn drawn(&self, sample: &Sample) -> Result<Vec<Selection>> {
        let (archive, id) = (self.frozen.archive, &sample.control_id);
        let Some(view) = archive.signed(&LogName::Control(id.clone()))? else { return Ok(Vec::new()) };
        let mut selections = Vec::new();
        for draw in sample.draws.iter().filter(|it| self.scope.covers(it.period.days(self.frozen.settings().fiscal))) {
            let population = archive.population(&view, id, draw.period, draw.freeze)?.intact()?;
            selections.push(Selection {
                sample: sample.id(),
                at: sample.drawn_at,
                subject: sample.drawn_by.clone(),
                engagement: sample.engagement.clone(),
                control_id: id.clone(),
                period: draw.period,
                method: draw.method,
                seed: draw.seed.clone(),
                items: draw.select(&population)?.into_iter().map(|it| it.id.clone()).collect(),
            });
        }
        Ok(selections)
    }
}
