//! Who had access in the period, and whether they used it.

use tickmark_archive::{Grants, trail::Used};
use tickmark_evidence::{ControlId, Time, access::Role, engagement::Standing};

use super::{EngagementRow, GrantRow, Reading};

fn start_of(standing: &Standing, person: &str) -> Time {
    let joined = standing.additions.iter().filter(|it| it.person == person).filter_map(|it| it.joined_at);
    joined.fold(standing.terms.opens, Time::max)
}

/// When it ends for `person`, or for everybody.
fn end_of(standing: &Standing, person: Option<&String>) -> Time {
    let ends = standing.withdrawals.iter().filter(|(_, it)| it.person.is_none() || it.person.as_ref() == person);
    ends.map(|(at, _)| *at).fold(standing.terms.closes, Time::min)
}

impl Reading<'_> {
    fn concerns(&self, controls: &[ControlId], from: Time, until: Time) -> bool {
        (controls.is_empty() || controls.iter().any(|id| self.scope.has(id)))
            && from < self.window.end
            && self.window.start < until
    }

    /// The newest first.
    fn standings<'g>(&self, grants: &'g Grants) -> impl Iterator<Item = &'g Standing> {
        grants.engagements.iter().rev().filter(|it| self.concerns(&it.terms.controls, it.terms.opens, end_of(it, None)))
    }

    pub(super) fn engagements(&self, grants: &Grants) -> Vec<EngagementRow> {
        let row = |it: &Standing| EngagementRow {
            name: it.terms.name.clone(),
            state: it.state(self.grants_at),
            people: it.people().cloned().collect(),
            controls: it.terms.controls.iter().filter(|id| self.scope.has(id)).cloned().collect(),
            period: it.terms.period,
            opens: it.terms.opens,
            closes: end_of(it, None),
            granted_until: it.terms.closes,
            additions: it.additions.clone(),
            withdrawals: it.withdrawals.clone(),
            granted_by: it.terms.granted_by.clone(),
            approved_by: it.approved_by.clone(),
        };
        self.standings(grants).map(row).collect()
    }

    pub(super) fn grants(&self, grants: &Grants, used: &Used) -> Vec<GrantRow> {
        let (now, mut rows) = (self.grants_at, Vec::new());
        for standing in self.standings(grants) {
            rows.extend(standing.people().map(|person| GrantRow {
                subject: person.clone(),
                role: Role::Auditor,
                engagement: Some(standing.terms.name.clone()),
                credential: None,
                kind: None,
                from: start_of(standing, person),
                until: end_of(standing, Some(person)),
                state: if standing.includes(person) { standing.state(now).describe() } else { "revoked" },
                last_used: used.engagements.get(&standing.terms.name).and_then(|it| it.get(person)).copied(),
            }));
        }
        let mut outside: Vec<_> = grants.credentials.iter().filter(|(_, it)| it.body.engagement.is_none()).collect();
        outside.retain(|(_, it)| self.concerns(&it.body.controls, it.sealed_at, it.body.expires));
        outside.sort_by_key(|(_, it)| it.index);
        rows.extend(outside.into_iter().map(|(id, it)| GrantRow {
            subject: it.body.subject.clone(),
            role: it.body.role,
            engagement: None,
            credential: Some(id.clone()),
            kind: Some(it.body.kind),
            from: it.sealed_at,
            until: grants.revoked.get(id).map_or(it.body.expires, |end| end.sealed_at.min(it.body.expires)),
            state: if grants.is_live(&it.body, now) { "live" } else { grants.state_of(&it.body, now) },
            last_used: used.credentials.get(id).copied(),
        }));
        rows
    }
}
