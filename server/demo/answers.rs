//! What SwiftRide's owners said of their incidents, and when. A few are left for a visitor to answer.

use anyhow::{Context, Result};
use jiff::ToSpan;
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    ControlId, LogName, Time,
    definition::Definition,
    follow_up::{Answer, Handled},
    incident::Incident,
    period::Period,
    time::{HOUR, MINUTE, Window},
};

use super::{
    company::{Calendar, EARNINGS, FX_FEED, PARITY, PAYMENTS, REVENUE, Source, TARIFFS, TRIPS},
    story::{
        Run,
        When::{self, Day, DaysAgo},
    },
};

const DELEGATE: &str = "noor.haddad@swiftride.example";

#[derive(Clone, Copy, PartialEq)]
pub enum Deed {
    Resolves,
    /// The cause is known, and this control compensates.
    Explains(&'static str),
    Corrects,
    Attaches(&'static str, &'static str),
    Delegates,
    DelegateResolves,
    /// One answer for several controls, so many hours after that day began in UTC. This ticket dealt with it at once.
    Outage(&'static str),
}
use Deed::*;

/// A source; the day and local hour of the incident; the hours from its next run to the deed; the cause; the action.
type Told = (&'static Source, When, i8, i64, Deed, &'static str, &'static str);

const OUTAGE: &str = "The warehouse was unavailable in its region, so none of the night's jobs ran.";
const AFTER_OUTAGE: &str = "Reconciled that day by hand. The next night's runs covered it too, and passed.";

#[rustfmt::skip]
const TOLD: &[Told] = &[
    (&TRIPS, Day(-40), 3, 6, Resolves, "The scheduler was down for a planned upgrade.", "The next run covered the two hours. Upgrades now use the standby scheduler."),
    (&TRIPS, Day(21), 2, 7, Explains("Billing holds every trip without a fare."), "A release of the fare service times out on airport trips.", "A rollback is being prepared."),
    (&TRIPS, Day(21), 2, 30, Resolves, "A release of the fare service timed out on airport trips.", "Rolled back, and priced the affected trips again."),
    (&TRIPS, Day(36), 1, 4, Resolves, "The warehouse was unavailable in its region.", "Checked the five hours by hand once it was back; no trip lacked a fare."),
    (&TRIPS, Day(36), 6, 5, Resolves, "The warehouse was still refusing connections after its outage.", "The job now retries for 30 minutes."),
    (&TRIPS, Day(69), 13, 21, Resolves, "A new city went live before its tariff was loaded.", "Loaded the tariff and priced the trips again."),
    (&TRIPS, Day(77), 9, 25, Resolves, "A deployment paused the job over the hour.", "Deployments now wait for a run to end."),
    (&PAYMENTS, Day(-22), 6, 27, Resolves, "The processor sent some capture notices twice.", "Removed the repeats. No rider was charged twice."),
    (&PAYMENTS, Day(15), 12, 4, Resolves, "A settlement file was loaded twice.", "Removed the second load and ran the control again, which passed."),
    (&PAYMENTS, Day(36), 6, 215, Resolves, "The warehouse was unavailable in its region. The alert went to an old list.", "The next run covered the gap. Corrected the list."),
    (&PAYMENTS, Day(58), 6, 24, Resolves, "While dbt was upgraded, the job pointed at staging.", "Restored the target. The job now refuses any other."),
    (&PAYMENTS, DaysAgo(19), 18, 16, Resolves, "The worker ran out of memory.", "Doubled its memory. The next run covered the same payments."),
    (&EARNINGS, Day(12), 0, 31, Attaches("earnings-reconciliation.csv", "step,unattributed_rows\nfound by the control,all listed in the ticket\nafter the reload,0\n"),
        "A merge of driver accounts left some earnings without a driver.", "Attributed them before the weekly payout, and reconciled the totals."),
    (&EARNINGS, Day(24), 0, 9, Delegates, "", ""),
    (&EARNINGS, Day(27), 0, 10, DelegateResolves, "A column was renamed upstream, so one check could not run.", "Restored the name, and checked that day by hand."),
    (&EARNINGS, Day(36), 0, 86, Outage("INC-2207"), OUTAGE, AFTER_OUTAGE),
    (&PARITY, Day(36), 0, 86, Outage("INC-2207"), OUTAGE, AFTER_OUTAGE),
    (&EARNINGS, Day(41), 0, 58, Resolves, "A holiday bonus was paid twice to some drivers.", "Asked Payroll to review the amounts."),
    (&EARNINGS, Day(41), 0, 82, Corrects, "The holiday bonus was paid once, and correctly. It took some drivers over a limit that predates it.", "Finance approved a higher limit, which is now in the rule."),
    (&PARITY, Day(61), 0, 28, Explains("Treasury reconciles refunded payouts by hand each week."), "The ledger books a refunded payout a day after the marts do.", "A change to the ledger's posting is planned, and not yet released."),
    (&FX_FEED, Day(48), 0, 20, Resolves, "The provider's file did not arrive.", "Took that day's rates from the central bank, as the policy allows."),
    (&REVENUE, Day(20), 0, 29, Resolves, "The close started before the last day's trips were loaded.", "Loaded them and ran the control again, which passed, before the books closed."),
    (&TARIFFS, Day(33), 0, 5, Resolves, "A night tariff was entered in cents.", "The release was stopped. The corrected tariff passed."),
];

pub struct Planned {
    pub control: ControlId,
    pub at: Time,
    /// The incident is the first that has an item from here on.
    from: Time,
    told: &'static Told,
}

/// All that has been said by now, in the order of time.
pub fn plan(calendar: &Calendar, definitions: &[Definition], runs: &[Run]) -> Result<Vec<Planned>> {
    let mut planned = Vec::new();
    for told @ (source, when, hour, hours, deed, ..) in
        TOLD.iter().filter(|it| it.1.date(calendar) >= calendar.first_day)
    {
        let definition = source.definition(definitions)?;
        let from = Time::from(definition.zone()?.to_timestamp(when.date(calendar).at(*hour, 0, 0, 0))?);
        let next = runs.iter().find(|run| run.source == *source && run.time >= from);
        let since = match deed {
            Outage(_) => Some(Time::from(jiff::tz::TimeZone::UTC.to_timestamp(when.date(calendar).into())?)),
            _ => next.map(|run| run.time),
        };
        let at = since.map(|time| time.plus(hours * HOUR + 17 * MINUTE)).filter(|at| *at < calendar.now);
        planned.extend(at.map(|at| Planned { control: definition.control_id.clone(), at, from, told }));
    }
    planned.sort_by_key(|it| it.at);
    Ok(planned)
}

impl Planned {
    /// The emitter's clock is at `at`, and the control's runs are sealed up to then.
    pub fn seal(&self, emitter: &Emitter, calendar: &Calendar) -> Result<()> {
        let (Self { control, at, from, .. }, (_, when, _, _, deed, cause, action)) = (self, *self.told);
        let view = emitter.archive().signed(&LogName::Control(control.clone()))?.context("the demo lacks a control")?;
        let definition = view.log.schedule()?.latest().cloned().context("a control of the demo has no owner")?;
        if deed == Delegates {
            let last_day = calendar.today.saturating_add(30.days());
            return Ok(emitter.delegate(control, &definition.owner, DELEGATE, None, last_day)?);
        }
        let days = Period::Days(when.date(calendar), at.date_in(&definition.zone()?));
        let population = emitter.archive().population_by(&view, control, days, view.freeze(), *at)?.intact()?;
        let incident = Incident::all(&population).into_iter().find(|it| it.last.start >= *from);
        // No quirk of the calendar should keep the demo from starting.
        let Some(incident) = incident else { return Ok(()) };
        let (attachment, compensating_control) = match deed {
            Attaches(name, text) => (Some((name.into(), text.into())), None),
            Explains(control) => (None, Some(control.to_owned())),
            _ => (None, None),
        };
        let handled = if let Outage(ticket) = deed {
            Some(Handled { on: when.date(calendar), ticket: ticket.into() })
        } else {
            None
        };
        let link = format!("https://tickets.swiftride.example/DQ-{}", 1000 + from.second() / HOUR % 9000);
        let answer = Answer {
            control: control.clone(),
            from: incident.first.start,
            to: incident.last.start,
            failure: incident.first.failure.clone(),
            allowed: Window::ALL,
            cause: cause.into(),
            action: action.into(),
            ticket: handled.is_none().then_some(link),
            handled,
            drops_attachment: false,
            resolved: compensating_control.is_none(),
            compensating_control,
            attachment,
            corrects: incident.follow_ups.last().filter(|_| deed == Corrects).map(|it| it.index),
            seen: None,
        };
        emitter.follow_up(&answer, if deed == DelegateResolves { DELEGATE } else { &definition.owner })?;
        Ok(())
    }
}
