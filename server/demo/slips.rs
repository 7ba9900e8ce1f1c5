//! Four clerical slips, each with its correction, and one more whose correction still waits.

use anyhow::{Context, Result};
use jiff::{
    ToSpan,
    civil::{Date, Weekday},
    tz::TimeZone,
};
use serde_json::json;
use tickmark_emitter::{EmitOptions, Emitter, Registry, SealedRun, Submission};
use tickmark_evidence::{
    Time,
    correction::{Claim, Proposing},
    definition::{Definition, Frequency},
    period::Period,
    time::HOUR,
};

use super::{company::Calendar, history::LAG};

const CREDITS: &str = "CTL-CDE-SWR-010-001";
const MISTYPED: &str = "CTL-CDE-SWR-01O-001";
const CASH: &str = "CTL-CDE-SWR-011-001";

fn morning(day: Date) -> Result<Time> {
    Ok(TimeZone::UTC.to_timestamp(day.at(6, 0, 0, 0))?.into())
}

fn emit(emitter: &Emitter, runs: &[(Time, &str, String, &str)]) -> Result<Vec<SealedRun>> {
    let registry = Registry::load(emitter.archive(), &[])?;
    let options = EmitOptions { environment: Some("production".into()), ..EmitOptions::default() };
    let mut planned = Vec::new();
    for (time, control, run_id, result) in runs {
        let (source, dataset) = if *control == CASH {
            ("cash_vs_deposits", "fct_cash_fares")
        } else {
            ("credits_vs_ledger", "fct_credits")
        };
        let file = json!({
            "tickmark": 1, "engine": "parity.py", "source": source, "run_id": run_id, "started_at": time,
            "checks": [{ "name": "Totals agree", "result": result, "control_id": control, "dataset": dataset }],
        });
        let output = tickmark_engines::read(file.to_string().as_bytes(), None)?;
        let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: None };
        planned.extend(submission.plan(&registry, emitter.now())?.runs);
    }
    emitter.seal(&Vec::from_iter(&planned)).into_iter().map(|run| run.map_err(anyhow::Error::msg)).collect()
}

/// All that happens after `since`, up to `end`, which is the emitter's time.
pub fn seal(
    emitter: &Emitter,
    calendar: &Calendar,
    definitions: &[Definition],
    (since, end): (Time, Time),
) -> Result<Vec<SealedRun>> {
    let day = |number: i64| calendar.audited_from.saturating_add(number.days());
    let is_now = |time: Time| since < time.plus(LAG) && time.plus(LAG) <= end;
    let (last_cash, tested, mistyped) =
        (day(20).nth_weekday(1, Weekday::Sunday)?, day(52), day(66).nth_weekday(1, Weekday::Monday)?);
    let tested_again = calendar.today.saturating_sub(3.days());

    let mut runs = Vec::new();
    let mondays = calendar.first_day.series(1.day()).filter(|it| it.weekday() == Weekday::Monday);
    for monday in mondays.take_while(|it| *it <= calendar.today) {
        let controls =
            [Some(if monday == mistyped { MISTYPED } else { CREDITS }), (monday <= last_cash).then_some(CASH)];
        for control in controls.into_iter().flatten() {
            runs.push((morning(monday)?, control, format!("weekly-{monday}"), "pass"));
        }
    }
    for day in [tested, tested_again] {
        runs.push((morning(day)?.plus(3 * HOUR), CREDITS, format!("manual-{day}"), "fail"));
    }
    runs.retain(|(time, ..)| is_now(*time));
    runs.sort();
    let sealed = emit(emitter, &runs)?;

    let registered = |id: &str| {
        definitions.iter().find(|it| it.control_id.as_str() == id).cloned().context("the demo lacks a control")
    };
    let person = |name: &str| format!("{name}@swiftride.example");
    let propose = |control: &str, period, claim, run: Option<Date>, by, reason: &str| -> Result<_> {
        let (control, run_ids) = (control.parse()?, Vec::from_iter(run.map(|day| format!("manual-{day}"))));
        let (reason, by) = (reason.into(), person(by));
        Ok(emitter.propose(&Proposing { control, period, claim, run_ids, reason, by, stated: false })?)
    };
    let approve = |id, by| emitter.approve_correction(&id, &person(by), false);
    let schedule = |frequency, effective_to| Claim::Schedule { frequency, effective_to, exempt_dates: Vec::new() };
    // A run goes with the day on which its slot began.
    let week_to = |day: Date| Period::Days(day.saturating_sub(6.days()), day);
    let test = || Claim::NotProduction { environment: "development".into() };
    let (today, is_day) = (end.date_in(&TimeZone::UTC), |number| morning(day(number)).map(is_now));

    if is_day(20)? {
        emitter.define(&Definition { frequency: Frequency::Weekly, ..registered(CREDITS)? })?;
    }
    if is_day(40)? {
        let (days, weekly) = (Period::Days(calendar.first_day, day(39)), schedule(Some(Frequency::Weekly), None));
        let reason = "The control matrix has always said weekly. The registry's row was copied from a daily control.";
        approve(propose(CREDITS, days, weekly, None, "amara.okafor", reason)?, "ravi.menon")?;
    }
    if is_day(55)? {
        let reason = "An engineer tried the job on made-up rows, with the production settings.";
        approve(propose(CREDITS, week_to(tested), test(), Some(tested), "ravi.menon", reason)?, "amara.okafor")?;
        emitter.define(&Definition { effective_to: Some(last_cash), ..registered(CASH)? })?;
        let (days, ended) = (Period::Days(last_cash, today), schedule(None, Some(last_cash)));
        let reason = "We stopped taking cash, and the job was switched off. Nobody told the registry.";
        approve(propose(CASH, days, ended, None, "tomas.lind", reason)?, "ravi.menon")?;
    }
    if is_day(80)? {
        let (days, ours) = (Period::Days(mistyped, mistyped), Claim::BelongsTo { control: CREDITS.parse()? });
        let reason = "The job's id was retyped with the letter O for a zero, and mended the week after.";
        approve(propose(MISTYPED, days, ours, None, "amara.okafor", reason)?, "ravi.menon")?;
    }
    if end == calendar.now {
        let reason = "I tested a change on an empty copy of the table, and forgot to name the environment.";
        propose(CREDITS, week_to(tested_again), test(), Some(tested_again), "priya.nair", reason)?;
    }
    Ok(sealed)
}
