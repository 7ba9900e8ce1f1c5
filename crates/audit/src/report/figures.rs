//! The access figures of a period. `public/verifier/visits.js` computes the same from the same events.

use std::{cmp::Reverse, collections::HashMap, hash::Hash};

use jiff::{ToSpan, civil::Date};
use serde::Serialize;
use tickmark_evidence::{
    ControlId, Time,
    access::{Access, Role},
    action::Action,
    time::{DAY, Window},
};

/// A quarter has a bar for each day.
const MAX_BARS: i64 = 92;
const OF_POPULATIONS: [Action; 4] =
    [Action::Drew, Action::OpenedPopulation, Action::CheckedPopulation, Action::ExportedPopulation];

#[derive(Serialize)]
pub struct Figures {
    /// Of people. Emitters' tokens are counted apart.
    pub total: Tally,
    pub days_per_bar: i64,
    pub bars: Vec<Bar>,
    /// Auditors first, then the busiest.
    pub people: Vec<Visitor>,
    /// By auditors, the busiest first.
    pub covered: Vec<Covered>,
    pub exports: Vec<Repeated>,
    pub refusals: Vec<Repeated>,
    pub emitters: Vec<Visitor>,
}

#[derive(Serialize)]
pub struct Tally {
    pub requests: u64,
    /// Samples drawn or changed.
    pub draws: u64,
    /// Runs and records opened.
    pub opened: u64,
    pub exports: u64,
    pub refusals: u64,
}

#[derive(Serialize)]
pub struct Bar {
    pub from: Date,
    pub auditors: u64,
    pub company: u64,
}

#[derive(Serialize)]
pub struct Visitor {
    pub subject: String,
    pub role: Role,
    pub engagement: Option<String>,
    pub first: Time,
    pub last: Time,
    pub days: u64,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Serialize)]
pub struct Covered {
    pub control_id: ControlId,
    /// The quarters of the populations that were opened or drawn from.
    pub populations: Vec<String>,
    #[serde(flatten)]
    pub tally: Tally,
}

/// One person's exports of one kind, or refusals for one reason.
#[derive(Serialize)]
pub struct Repeated {
    pub subject: String,
    pub what: &'static str,
    pub count: u64,
    pub last: Time,
}

/// The caller was let in, if only to be sent on.
pub fn is_success(event: &Access) -> bool {
    event.status < 400
}

/// The caller got what the event names. A redirect gives nothing, and the address that it leads to may be refused.
pub fn is_given(event: &Access) -> bool {
    event.status < 300
}

/// A search is answered whatever control it names, in scope or not, so only these show that one was looked at.
fn is_coverage(event: &Access) -> bool {
    event.role == Role::Auditor && is_given(event) && event.did().is_of_a_control()
}

/// It is written beside the request that made the draw, so it is no request itself.
fn is_draw(event: &Access) -> bool {
    event.did() == Action::Drew
}

fn is_opening(event: &Access) -> bool {
    is_given(event) && matches!(event.did(), Action::OpenedRun | Action::OpenedRecord)
}

pub fn export_kind(event: &Access) -> Option<&'static str> {
    match event.did() {
        _ if event.status != 200 => None,
        Action::ExportedBundle => Some("Sample bundle"),
        Action::ExportedPeriod => Some("A period's evidence"),
        Action::DownloadedAttachment => Some("Attachment"),
        Action::ExportedPopulation => Some("Population"),
        Action::ExportedReport => Some("This report"),
        Action::ExportedPack | Action::ExportedPacks => Some("Workbook or CSV"),
        _ => None,
    }
}

pub fn refusal_reason(event: &Access) -> Option<&'static str> {
    match event.status {
        401 => Some("Access had ended"),
        403 => Some("Not allowed"),
        404 if event.did() != Action::Unknown => Some("Out of scope or absent"),
        _ => None,
    }
}

/// In the order in which each key first comes. No group is empty.
fn grouped<'a, K: Clone + Eq + Hash>(
    events: &[&'a Access],
    key: impl Fn(&'a Access) -> Option<K>,
) -> Vec<(K, Vec<&'a Access>)> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for (key, event) in events.iter().filter_map(|event| Some((key(event)?, *event))) {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(event);
    }
    groups
}

impl Tally {
    fn of(events: &[&Access]) -> Self {
        let count = |test: fn(&Access) -> bool| events.iter().filter(|it| test(it)).count() as u64;
        Self {
            requests: count(|it| !is_draw(it)),
            draws: count(is_draw),
            opened: count(is_opening),
            exports: count(|it| export_kind(it).is_some()),
            refusals: count(|it| refusal_reason(it).is_some()),
        }
    }
}

fn visitors(events: &[&Access]) -> Vec<Visitor> {
    let groups = grouped(events, |it| Some((&it.subject, it.role.to_string(), &it.engagement)));
    let visitor = |(_, events): (_, Vec<&Access>)| Visitor {
        subject: events[0].subject.clone(),
        role: events[0].role,
        engagement: events[0].engagement.clone(),
        first: events[0].at,
        last: events[events.len() - 1].at,
        days: grouped(&events, |it| Some(it.at.second() / DAY)).len() as u64,
        tally: Tally::of(&events),
    };
    let mut visitors: Vec<_> = groups.into_iter().map(visitor).collect();
    visitors.sort_by_key(|it| (it.role != Role::Auditor, Reverse(it.tally.requests)));
    visitors
}

fn covered(events: &[&Access]) -> Vec<Covered> {
    let groups = grouped(events, |it| it.control_id.as_ref().filter(|_| is_coverage(it)));
    let row = |(id, events): (&ControlId, Vec<&Access>)| {
        let period = |it: &Access| it.period.filter(|_| OF_POPULATIONS.contains(&it.did()));
        let periods = grouped(&events, |it| Some(period(it)?.to_string()));
        let mut populations: Vec<_> = periods.into_iter().map(|(period, _)| period).collect();
        populations.sort();
        Covered { control_id: id.clone(), populations, tally: Tally::of(&events) }
    };
    let mut covered: Vec<_> = groups.into_iter().map(row).collect();
    covered.sort_by_key(|it| Reverse(it.tally.requests));
    covered
}

fn repeated(events: &[&Access], what: fn(&Access) -> Option<&'static str>) -> Vec<Repeated> {
    let row = |((subject, what), events): ((&String, _), Vec<&Access>)| Repeated {
        subject: subject.clone(),
        what,
        count: events.len() as u64,
        last: events[events.len() - 1].at,
    };
    let mut rows: Vec<_> = grouped(events, |it| Some((&it.subject, what(it)?))).into_iter().map(row).collect();
    rows.sort_by_key(|it| Reverse(it.count));
    rows
}

impl Figures {
    /// `events` are those of `window`, oldest first. It starts with `first_day`.
    pub fn of(events: &[&Access], first_day: Date, window: Window) -> Self {
        let (emitters, people): (Vec<&Access>, Vec<_>) = events.iter().partition(|it| it.role == Role::Emitter);
        let days = (window.end.second() - window.start.second()) / DAY;
        let days_per_bar = (days + MAX_BARS - 1) / MAX_BARS;
        let bar = |at: i64| Bar { from: first_day.saturating_add(at.days()), auditors: 0, company: 0 };
        let mut bars: Vec<_> = (0..days).step_by(days_per_bar as usize).map(bar).collect();
        for event in people.iter().filter(|it| !is_draw(it)) {
            let bar = &mut bars[((event.at.second() - window.start.second()) / DAY / days_per_bar) as usize];
            *if event.role == Role::Auditor { &mut bar.auditors } else { &mut bar.company } += 1;
        }
        Self {
            total: Tally::of(&people),
            days_per_bar,
            bars,
            people: visitors(&people),
            covered: covered(&people),
            exports: repeated(&people, export_kind),
            refusals: repeated(&people, refusal_reason),
            emitters: visitors(&emitters),
        }
    }
}
