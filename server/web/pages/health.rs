//! The health page: the built-in controls' recent slots, read from their logs.

use jiff::{ToSpan, tz::TimeZone};
use tickmark_app::{HealthCheck, HealthPage, HealthRow};
use tickmark_evidence::{health::BuiltIn, period::Period, population::Population};

use crate::web::{Call, Problem, Reply, Result};

/// How far back the page looks, unless it is given a period.
fn recent(control: BuiltIn, today: jiff::civil::Date) -> Period {
    let first = match control {
        BuiltIn::Integrity | BuiltIn::Posture => today.saturating_sub(90.days()),
        BuiltIn::SomeLocks => today.first_of_month().saturating_sub(23.months()),
        BuiltIn::AllLocks => today.first_of_year().saturating_sub(9.years()),
    };
    Period::Days(first, today)
}

/// The checks of the population's last run.
fn last_checks(call: &Call, population: &Population) -> Result<Vec<HealthCheck>> {
    let Some(run) = population.runs.values().max_by_key(|it| (it.body.time, it.index)) else { return Ok(Vec::new()) };
    let open = |listed| {
        let listed: &tickmark_evidence::run::ListedRecord = listed;
        Ok(HealthCheck::of(&run.body.open_record(listed, &call.portal.archive.get_of_run(run, &listed.object)?)?))
    };
    call.manifest(run)?.records.iter().map(open).collect()
}

fn row(call: &Call, control: BuiltIn, period: Period) -> Result<HealthRow> {
    let now = call.portal.clock.now();
    let read = call.control(control.id()).and_then(|log| {
        // Slots lapse while nothing is sealed, and a silent archive is what this page must show.
        let population = call.population_by(&log, period, log.view.freeze(), now)?.intact()?;
        Ok((last_checks(call, &population)?, population))
    });
    let row = HealthRow { control, period, population: None, checks: Vec::new(), problem: None };
    match read {
        Ok((checks, population)) => Ok(HealthRow { population: Some(population), checks, ..row }),
        Err(problem) if problem.status == Problem::not_found().status => Ok(row),
        Err(problem) if problem.is_damage() || problem.is_expiry() => {
            Ok(HealthRow { problem: Some((problem.is_damage(), problem.detail)), ..row })
        }
        Err(problem) => Err(problem),
    }
}

pub fn page(call: &Call) -> Result<Reply> {
    let (asked, now) = (call.request.param_as::<Period>("period")?, call.portal.clock.now());
    let period = |control| asked.unwrap_or_else(|| recent(control, now.date_in(&TimeZone::UTC)));
    let catalog = call.portal.archive.catalog()?;
    call.render(HealthPage {
        rows: BuiltIn::ALL.into_iter().map(|it| row(call, it, period(it))).collect::<Result<_>>()?,
        asked,
        now,
        created: catalog.key_history().first().map_or(now, |it| it.sealed_at),
        settings: catalog.settings().clone(),
        has_locks: call.portal.locks.is_some(),
    })
}
