//! Seals the story through the emitter, with a clock that replays it.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result, ensure};
use jiff::{ToSpan, civil::Date, tz::TimeZone};
use rayon::prelude::*;
use tickmark_archive::{Clock, Purpose};
use tickmark_emitter::{EmitOptions, Emitter, Plan, Registry, SealedRun, Submission};
use tickmark_evidence::{
    ControlId, Digest, Time,
    definition::Definition,
    time::{DAY, MINUTE},
};

use super::{
    answers,
    company::{self, Calendar},
    engines::{self, DATABASE, SCHEMA},
    pipeline,
    story::{self, CHANGES, Change, Run},
    table,
};
use crate::{commands::init::new_settings, home::Home, terminal};

/// From a run's start to its sealing.
pub const LAG: i64 = MINUTE + 15;

pub struct History {
    pub home: Home,
    pub controls: usize,
    pub runs: Vec<(Run, SealedRun)>,
    /// The pipeline's runs, the batches of row changes, and the runs around the slips.
    pub others: Vec<SealedRun>,
}

fn noon(day: Date) -> Result<Time> {
    Ok(TimeZone::UTC.to_timestamp(day.at(12, 0, 0, 0))?.into())
}

/// Gives up between batches once `stop` is set.
pub fn seal(folder: &Path, calendar: &Calendar, stop: &AtomicBool) -> Result<History> {
    let clock = Clock::replaying(LAG);
    clock.set(noon(calendar.first_day)?.plus(-3 * DAY));
    let home = Home::create(folder, None, Default::default(), &new_settings(company::NAME)?, clock.clone())?;
    let (emitter, definitions) = (home.emitter_with(clock.clone()), calendar.definitions()?);
    for definition in &definitions {
        emitter.define(definition)?;
    }

    // A batch ends on the first of each month, at each change, and now.
    let months = calendar.first_day.series(1.month()).skip(1).take_while(|day| *day < calendar.today);
    let days = months.map(|day| (day, None)).chain(CHANGES.map(|(when, change)| (when.date(calendar), Some(change))));
    let mut ends = days.map(|(day, change)| Ok((noon(day)?, change))).collect::<Result<Vec<_>>>()?;
    ends.push((calendar.now, None));
    ends.sort_by_key(|(end, _)| *end);

    let mut runs = story::runs(calendar, &definitions)?;
    runs.retain(|run| run.time.plus(LAG) <= calendar.now);
    let mut answers = answers::plan(calendar, &definitions, &runs)?.into_iter().peekable();
    let (progress, mut sealed) = (terminal::progress(Some(runs.len() as u64), "runs"), BTreeMap::new());
    let (night, mut pipeline) = (pipeline::night(calendar)?, Vec::<SealedRun>::new());
    let (mut since, mut slips) = (Time::MIN, Vec::<SealedRun>::new());
    let mut batches = Vec::<SealedRun>::new();
    for (end, change) in ends {
        ensure!(!stop.load(Ordering::Relaxed), "stopped before the demo was ready");
        let registry = Registry::load(emitter.archive(), &[])?;
        let mut catch_up = |until: Time, only: Option<&ControlId>| -> Result<()> {
            clock.set(until);
            let is_due =
                |run: &Run| run.time.plus(LAG) <= until && only.is_none_or(|it| it.as_str() == run.source.control);
            let (places, due): (Vec<_>, Vec<_>) =
                runs.iter().enumerate().filter(|(at, run)| is_due(run) && !sealed.contains_key(at)).unzip();
            sealed.extend(places.into_iter().zip(seal_batch(&emitter, &registry, &due)?));
            Ok(())
        };
        // An answer comes between its control's runs; the other controls' can wait for the batch.
        while let Some(answer) = answers.next_if(|it| it.at <= end) {
            catch_up(answer.at, Some(&answer.control))?;
            answer.seal(&emitter, calendar)?;
        }
        catch_up(end, None)?;
        super::row_changes::seal(&emitter, &registry, calendar, end.plus(-LAG), &mut batches)?;
        slips.extend(super::slips::seal(&emitter, calendar, &definitions, (since, end))?);
        if pipeline.is_empty() && night < end {
            pipeline = pipeline::seal(folder, &emitter, &registry, night)?;
        }
        let so_far = || sealed.values().chain(&pipeline).chain(&batches).chain(&slips);
        let records_by = |time| so_far().filter(|it| it.time < time).map(|it| it.counts.total()).sum();
        super::health::seal(&home, &emitter, (std::mem::replace(&mut since, end), end), calendar.now, records_by)?;
        match change {
            Some(Change::Owner(source, owner)) => {
                emitter.define(&Definition { owner: owner.into(), ..source.definition(&definitions)?.clone() })?;
            }
            Some(Change::Keys) => drop(emitter.rotate(Default::default(), &Purpose::ALL)?),
            None => {}
        }
        emitter.seal_heads()?;
        progress.set_position(sealed.len() as u64);
    }
    super::sign_offs::sign(&emitter, calendar)?;
    let late = story::overtaking(&runs, calendar, calendar.now.plus(-LAG)).context("the demo lacks a month's close")?;
    sealed.extend((runs.len()..).zip(seal_batch(&emitter, &Registry::load(emitter.archive(), &[])?, &[&late])?));
    runs.push(late);
    emitter.seal_heads()?;
    progress.finish_and_clear();
    let runs = runs.into_iter().zip(sealed.into_values()).collect();
    Ok(History { home, controls: definitions.len(), runs, others: [pipeline, batches, slips].concat() })
}

fn seal_batch(emitter: &Emitter, registry: &Registry, runs: &[&Run]) -> Result<Vec<SealedRun>> {
    let now = emitter.now();
    let plans: Vec<_> = runs.par_iter().map(|run| plan(run, registry, now)).collect::<Result<_>>()?;
    ensure!(plans.iter().all(|plan| plan.runs.len() == 1), "a file of the demo does not hold exactly one run");
    let sealed = emitter.seal(&plans.iter().flat_map(|plan| &plan.runs).collect::<Vec<_>>());
    sealed.into_iter().map(|run| run.map_err(anyhow::Error::msg)).collect()
}

fn plan(run: &Run, registry: &Registry, now: Time) -> Result<Plan> {
    let read = || {
        let (results, manifest) = engines::files(run);
        let manifest = manifest.map(|manifest| manifest.to_string());
        tickmark_engines::read(results.to_string().as_bytes(), manifest.as_ref().map(String::as_bytes))
    };
    let output = run.crash.is_none().then(read).transpose()?;
    let has_table = run.crash.is_none() && run.source.name == company::FX_FEED.name;
    let (inputs, attached): (Vec<_>, Vec<_>) = has_table.then(|| table::input(run)).transpose()?.into_iter().unzip();
    let mut options = flags(run)?;
    options.inputs.extend(inputs);
    let submission = Submission { output: output.as_ref(), options: &options, attached: &attached, sent_by: None };
    Ok(submission.plan(registry, now)?)
}

/// What the scheduler's job would give `emit`.
fn flags(run: &Run) -> Result<EmitOptions> {
    let source = run.source;
    let commit = Digest::of(format!("{} {} {}", source.name, run.rule_version, run.engine_version));
    let mut options = EmitOptions {
        scheduled_for: run.scheduled_for,
        environment: Some(run.environment.into()),
        runner: Some(format!("airflow/{}", source.name)),
        rule_version: Some(run.rule_version.into()),
        git_sha: Some(hex::encode(&commit.0[..20])),
        ..EmitOptions::default()
    };
    // The job keeps these flags from the day of its new tolerance on.
    if run.rule_version == story::RAISED_LIMIT {
        options.set("change-reason", "Airport trips with tolls now pass the old limit, so Finance raised it.")?;
        options.set("change-ticket", "CHG-2041")?;
        options.set("change-approver", "Noor Haddad")?;
    }
    if let Some(why) = run.crash {
        options.set("error", why)?;
        options.set("source", source.name)?;
        options.set("engine", source.engine.name_and_version().0)?;
        options.set("engine-version", run.engine_version)?;
        options.at = Some(run.time);
    } else if source.pins_input {
        let (table, at) = (format!("{DATABASE}.{SCHEMA}.{}", source.table), run.time.plus(-MINUTE));
        options.set("snapshot", &format!("snowflake://{table}@{at}"))?;
        options.set("snapshot-at", &at.to_string())?;
        // No table lies behind it, so this hash cannot be reperformed.
        options.set("input-hash", &Digest::of(format!("{table} {at}")).to_string())?;
    }
    Ok(options)
}
