//! Which items the company's roles may see. No other part of the report reads an event's item.

use std::collections::HashMap;

use serde_json::Value;
use tickmark_app::report::{Read, Selection, Selections, is_success};
use tickmark_archive::{Grants, Result, frozen::Event, samples};
use tickmark_evidence::{
    LogName, Time,
    access::{Access, Role},
    draw::Sample,
};

use super::{Reading, noting};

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

/// Outside an engagement a firm's auditors share their samples, so all their grants must have ended.
fn has_ended(grants: &Grants, event: &Access, now: Time) -> bool {
    match &event.engagement {
        Some(name) => grants.engagement(name).is_some_and(|it| it.state(now).is_closed()),
        None => {
            grants.credentials.contains_key(&event.credential)
                && !grants.credentials.values().any(|it| event.is_of_team(&it.body) && grants.is_live(&it.body, now))
        }
    }
}

impl Reading<'_> {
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
        for event in events {
            let it = event.access;
            // An owner opens what an auditor asks about, and a refused address may be another engagement's.
            let is_selection = it.role == Role::Auditor && is_success(it);
            let is_open = is_selection
                && self.is_in_scope(it)
                && *ended
                    .entry((&it.engagement, &it.credential))
                    .or_insert_with(|| has_ended(grants, it, self.frozen.heads.at));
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
