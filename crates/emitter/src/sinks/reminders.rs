//! What an owner is reminded of: an answer about to fall due, and a pack that waits.

use itertools::Itertools;
use jiff::ToSpan;
use tickmark_archive::{LogView, Result};
use tickmark_evidence::{
    ControlId, Digest, LogName, Time,
    definition::{DEFAULT_FOLLOW_UP_DAYS, Definition},
    incident::{Incident, State},
    period::Period,
    run::Run,
    schedule::Schedule,
    sign_off::Standing,
    time::DAY,
    words::{count, utc},
};

use super::{
    Sinks,
    alert::{Alert, Severity, listing},
};

/// Before an answer is due. A control with few days to answer gets half of them.
const NOTICE: i64 = 2 * DAY;
/// After a quarter's end, for its last runs and answers to come in.
const PACK_WAIT: i64 = 5 * DAY;
/// As many as the owner's home lists.
const QUARTERS_BACK: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Matter {
    Answer,
    Pack,
}

pub struct Reminder {
    /// The same whenever the same thing waits.
    pub key: String,
    /// It is raised only between these.
    pub from: Time,
    pub until: Time,
    matter: Matter,
    owner: String,
    line: String,
}

/// One control, as it is now.
struct Look<'a> {
    sinks: &'a Sinks,
    view: &'a LogView<'a>,
    schedule: &'a Schedule,
    definition: &'a Definition,
    now: Time,
}

impl Sinks {
    /// Those that are not due yet too.
    pub(super) fn reminders(&self, control: &ControlId, now: Time) -> Result<Vec<Reminder>> {
        let Some(view) = self.archive.signed(&LogName::Control(control.clone()))? else { return Ok(Vec::new()) };
        let schedule = view.log.schedule()?;
        let Some(definition) = schedule.in_force(now) else { return Ok(Vec::new()) };
        let look = Look { sinks: self, view: &view, schedule: &schedule, definition, now };
        Ok(look.answers()?.into_iter().chain(look.packs()?).collect())
    }

    /// One alert for each owner and matter, as an outage or a quarter's end concerns many controls at once.
    pub(super) fn by_owner(&self, all: Vec<Reminder>) -> Vec<(Alert, Vec<Reminder>)> {
        let alert = |((matter, owner), all): ((Matter, String), Vec<Reminder>)| {
            let n = all.len() as u64;
            let title = match matter {
                Matter::Answer => format!("{owner} has {} to answer soon", count(n, "incident")),
                Matter::Pack => format!("{owner} has {} to sign", count(n, "pack")),
            };
            let key = format!("reminder/{}", Digest::of(all.iter().map(|it| &it.key).join("\n")));
            let (lines, link) = (listing(all.iter().map(|it| it.line.clone()), n), format!("{}/", self.portal_url));
            (Alert { key, title, severity: Severity::Warning, lines, link: Some(link) }, all)
        };
        let groups = all.into_iter().into_group_map_by(|it| (it.matter, it.owner.clone()));
        groups.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).map(alert).collect()
    }
}

impl Look<'_> {
    fn answers(&self) -> Result<Vec<Reminder>> {
        let Self { view, schedule, definition, now, .. } = *self;
        let allowed = DAY * i64::from(definition.follow_up_days.unwrap_or(DEFAULT_FOLLOW_UP_DAYS));
        // Far enough to see that an incident is overdue already: past a slot, a grace as long, and days without slots.
        let before = |time: Time| schedule.slot_across(time).map_or(time, |slot| slot.start).plus(-1);
        let from = before(before(now.plus(-allowed - definition.grace_seconds.map_or(0, i64::from) - 7 * DAY)));
        let [first, last] = [from, now].map(|time| time.date_in(&schedule.zone_at(time)));
        let control = &definition.control_id;
        let read = self.sinks.archive.population_by(view, control, Period::Days(first, last), view.freeze(), now)?;
        let is_in_time = |it: &Incident| it.state == State::Unanswered && now <= it.due;
        let reminder = |it: Incident| Reminder {
            key: format!("answer/{control}/{}", it.due),
            from: it.due.plus(-NOTICE.min(allowed / 2)),
            until: it.due,
            matter: Matter::Answer,
            owner: definition.owner.clone(),
            line: format!("{control}: due {}. {}", utc(it.due), definition.title),
        };
        Ok(Incident::all(&read.intact()?).into_iter().filter(is_in_time).map(reminder).collect())
    }

    fn packs(&self) -> Result<Vec<Reminder>> {
        let Self { view, schedule, definition, now, .. } = *self;
        let (control, fiscal, mut all) = (&definition.control_id, view.catalog.settings().fiscal, Vec::new());
        let before = |it: &Period| Some(fiscal.quarter_of(it.days(fiscal).0.saturating_sub(1.day())));
        let present = fiscal.quarter_of(now.date_in(&schedule.zone_at(now)));
        for period in std::iter::successors(before(&present), before).take(QUARTERS_BACK) {
            let window = schedule.window(period.days(fiscal));
            if !schedule.asks_sign_off(window) {
                continue;
            }
            // A quarter from before the control came here, with no run, is nobody's task.
            let was_here = schedule.terms().iter().any(|it| it.definition.sealed_at < window.end);
            if !was_here && view.log.concerning::<Run>(window)?.bodies.is_empty() {
                continue;
            }
            let (state, entry) = match self.sinks.archive.last_sign_off(view, control, period)? {
                None => ("not signed", 0),
                Some(last) if last.standing == Standing::Overtaken => ("overtaken by late evidence", last.entry),
                Some(_) => continue,
            };
            all.push(Reminder {
                key: format!("pack/{control}/{period}/{entry}"),
                from: window.end.plus(PACK_WAIT),
                until: window.end.plus_years(2),
                matter: Matter::Pack,
                owner: definition.owner.clone(),
                line: format!("{control}, {period}: {state}. {}", definition.title),
            });
        }
        Ok(all)
    }
}
