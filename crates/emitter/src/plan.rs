//! Turns one file into the runs that it would seal. Whatever is refused is refused here, before anything is written.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use tickmark_engines::{Check, Document, Execution, Output, RowValues, limits};
use tickmark_evidence::{
    ControlId, Digest, Time,
    changes::Grounds,
    record::{Record, assign_ids},
    run::{CLOCK_SKEW, Counts, Manifest, identity},
};
use tickmark_tables::{changes::ENGINE, registry::MAX_CONTROLS};

use crate::{
    Attached, EmitOptions, Error, Registry, Result, Why,
    first_reading::FirstReading,
    options::names_dataset,
    records::{Rules, RunContext, complete, complete_check, outcomes, rule_of, run_exception, shared_bytes},
    refuse,
    routing::UNKNOWN_ENGINE,
};

/// 1990. An earlier time is a zero that stood for "unknown".
const EARLIEST_SECOND: i64 = 631_152_000;
/// Each run holds its own copy of what was attached, and of what its engine's output shares among checks.
const MAX_ATTACHED_BYTES: u64 = 2 << 30;
/// The copies of the engine's output, which are in memory.
const MAX_PARTS_BYTES: usize = 512 << 20;

pub struct Submission<'a> {
    /// `None` for a crash that left no file.
    pub output: Option<&'a Output>,
    pub options: &'a EmitOptions,
    pub attached: &'a [Attached],
    pub sent_by: Option<&'a str>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub runs: Vec<PlannedRun>,
    pub warnings: BTreeSet<String>,
}

#[derive(Debug)]
pub struct PlannedRun {
    pub control: ControlId,
    pub is_registered: bool,
    /// At least one, and all of one execution.
    pub(crate) records: Vec<Record>,
    /// Why each record is under this control.
    pub reasons: Vec<Why>,
    pub(crate) identity: Digest,
    pub(crate) outcomes: Digest,
    pub(crate) rules: Rules,
    /// They decide how long it is kept.
    pub(crate) regulations: BTreeSet<String>,
    /// Each with its role.
    pub(crate) attachments: Vec<(&'static str, Attached)>,
    /// As yet without the records and `attachments`. It lists what is stored already, as it is too large to hold.
    pub(crate) manifest: Manifest,
    /// The pipeline's, in case the run shows a change. They are no part of the run.
    pub(crate) grounds: Option<Grounds>,
    pub(crate) first_reading: Option<FirstReading>,
    /// For an adopted run, whose records are stored as they are and not signed again.
    pub(crate) originals: Option<crate::adopt::Originals>,
}

impl PlannedRun {
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    pub fn first(&self) -> &Record {
        &self.records[0]
    }

    pub fn slot_time(&self) -> Time {
        self.first().scheduled_for.unwrap_or(self.first().timestamp_utc)
    }

    pub fn attached_bytes(&self) -> u64 {
        self.attachments.iter().map(|(_, file)| file.content.size()).sum()
    }

    pub fn counts(&self) -> Counts {
        Counts::of(self.records.iter().map(|record| (record.result, record.is_warning())))
    }
}

impl Submission<'_> {
    pub fn plan(&self, registry: &Registry, now: Time) -> Result<Plan> {
        let cleaned = Submission { options: &self.options.cleaned(), ..*self };
        let crash;
        // Events that hold no run must not swallow the sender's word of a crash.
        let executions = match self.output.filter(|it| !it.executions.is_empty() || self.options.error.is_none()) {
            Some(output) => output.executions.as_slice(),
            None => {
                crash = [cleaned.crash(now)?];
                &crash
            }
        };
        // Auditors take a batch's checks as the emitter's own.
        if executions.iter().any(|it| it.engine == ENGINE && (it.batch.is_some() || !it.checks.is_empty())) {
            return refuse(format!(
                "the engine {ENGINE} is kept for row changes; emit the export, or use another name"
            ));
        }
        cleaned.plan_of(executions, registry, now)
    }

    pub(crate) fn plan_of(&self, executions: &[Execution], registry: &Registry, now: Time) -> Result<Plan> {
        let mut plan = Plan { runs: Vec::new(), warnings: registry.warnings.iter().cloned().collect() };
        plan.warnings.extend(self.output.iter().flat_map(|output| output.notes.clone()));
        // A run is never refused for them.
        let flaw = self.options.grounds().and_then(Result::err);
        plan.warnings.extend(flaw.map(|why| format!("no change is authorized, as {why}")));
        let copies = |it: &Execution| 1 + it.checks.len() + it.named_controls.len();
        limits::check_text(executions.iter().map(|it| copies(it) * shared_bytes(it, self.options)).sum())?;
        let (attached, mut held) = (self.attached.iter().map(|file| file.content.size()).sum::<u64>(), 0);
        let mut completed: Vec<_> = executions.iter().map(|given| complete(given, self.options)).collect();
        self.check_datasets(&completed)?;
        let mut routed = Vec::new();
        for execution in &mut completed {
            let time = self.time_of(execution, now, &mut plan.warnings)?;
            // By the slot, or a late run for a control's last day would find that the control has ended.
            let due = self.options.scheduled_for.unwrap_or(time);
            let routes = registry.route(execution, due, self.options.control.as_ref(), &mut plan.warnings);
            if routes.len() > MAX_CONTROLS {
                return refuse(format!("it names more than the limit of {MAX_CONTROLS} controls; split the run"));
            }
            check_held(routes.len() as u64 * attached)?;
            // Each is completed again for its record, so that they are not all held three times.
            execution.checks = Vec::new();
            routed.push((time, due, routes));
        }
        let attaching = self.attaching(registry, routed.iter().flat_map(|(.., routes)| routes.keys()).collect())?;
        let all = routed.iter().enumerate();
        let mut parts =
            self.parts(registry, all.flat_map(|(at, (.., routes))| routes.iter().map(move |it| (at, it))))?;
        for (position, (execution, (time, due, routes))) in completed.into_iter().zip(routed).enumerate() {
            let given = &executions[position];
            let (outcomes, first_reading) =
                (outcomes(given), FirstReading::of(given, self.output.is_none(), self.options));
            for (control, checks) in routes {
                if control.is_built_in() && registry.latest(&control).is_none() {
                    return refuse(format!(
                        "{control} is built in, and only Tickmark seals its runs; name another control"
                    ));
                }
                if !registry.allows(&control) {
                    let is_named = checks.iter().any(|(_, why)| matches!(why, Why::Flag | Why::Metadata));
                    return Err(match registry.meant_by(&control).filter(|_| is_named) {
                        Some(meant) => Error::NearScope { named: control, meant },
                        None => Error::OutOfScope(is_named.then_some(control)),
                    });
                }
                if registry.latest(&control).is_none() {
                    plan.warnings.extend(registry.meant_by(&control).map(|meant| {
                        format!("did you mean {meant} for {control}? If so, mend the id, and move its runs with `tickmark correction propose`")
                    }));
                }
                if let Some(slot) = self.options.scheduled_for {
                    plan.warnings.extend(registry.check_slot(&control, slot, time)?);
                }
                let in_force = registry.schedule(&control).and_then(|it| it.in_force(time));
                let cde = in_force.map(|it| &it.cde_id).filter(|cde| !cde.is_unassigned());
                let cde = self.options.cde.as_ref().or(cde);
                let (environment, note) = registry.environment(&control, execution.environment.as_deref(), due);
                let closed =
                    registry.slot_being_closed(&control, time).filter(|_| self.options.scheduled_for.is_none());
                let closing = closed.map(|slot| EmitOptions { scheduled_for: Some(slot), ..self.options.clone() });
                let context = RunContext {
                    execution: &execution,
                    checks: &given.checks,
                    options: closing.as_ref().unwrap_or(self.options),
                    control: &control,
                    cde,
                    time,
                    environment,
                };
                let own =
                    Submission { attached: if attaching.contains(&control) { self.attached } else { &[] }, ..*self };
                let part = parts.remove(&(position, control.clone())).unwrap_or_default();
                let mut run = own.run(registry, &context, part, &checks, outcomes);
                run.manifest.notes.extend(note);
                run.manifest.notes.extend(closed.map(|slot| {
                    format!("It named no slot, and counts for the one from {slot}, in whose business days it started.")
                }));
                run.first_reading = Some(first_reading.clone());
                plan.warnings.extend(registry.why_no_slot(&run).into_iter().chain(why_no_schedule(&run)));
                held += run.attached_bytes();
                check_held(held)?;
                plan.runs.push(run);
            }
            plan.warnings.extend(execution.notes);
        }
        Ok(plan)
    }

    /// The engine's output for each execution's controls. They are cut before any record is made, as the file's tree
    /// and its records are too much to hold together.
    fn parts<'r>(
        &self,
        registry: &Registry,
        routes: impl Iterator<Item = (usize, (&'r ControlId, &'r Vec<(usize, Why)>))>,
    ) -> Result<HashMap<(usize, ControlId), Vec<Document>>> {
        let (mut cut, mut bytes) = (HashMap::new(), 0);
        let Some(output) = self.output else { return Ok(cut) };
        let (kept, removed): (Vec<_>, Vec<_>) =
            routes.partition(|(_, (id, _))| rows_of(registry, id) == RowValues::Keep);
        for (rows, routes) in [(RowValues::Keep, kept), (RowValues::Remove, removed)] {
            let Some(parts) = (!routes.is_empty()).then(|| output.parts(rows)) else { continue };
            for (position, (control, checks)) in routes {
                let part = parts.of(position, &Vec::from_iter(checks.iter().map(|(at, _)| *at)));
                bytes += part.iter().map(|it| it.bytes.len()).sum::<usize>();
                if bytes > MAX_PARTS_BYTES {
                    return refuse(format!(
                        "its runs' copies of the engine's output would take more than the limit of {} MiB; split the run",
                        MAX_PARTS_BYTES >> 20
                    ));
                }
                cut.insert((position, control.clone()), part);
            }
        }
        Ok(cut)
    }

    fn crash(&self, now: Time) -> Result<Execution> {
        let (Some(error), Some(source)) = (&self.options.error, &self.options.source) else {
            return refuse("there is nothing to seal; give a results file, or --error TEXT --source NAME for a crash");
        };
        let time = self.options.at.unwrap_or(now);
        Ok(Execution {
            engine: self.options.engine.clone().unwrap_or_else(|| UNKNOWN_ENGINE.into()),
            source: source.clone(),
            run_id: format!("crash-{}", Digest::of(format!("{time}\n{source}\n{error}")).short()),
            started_at: Some(time.timestamp()),
            error: Some(error.clone()),
            ..Execution::default()
        })
    }

    fn time_of(&self, execution: &Execution, now: Time, warnings: &mut BTreeSet<String>) -> Result<Time> {
        let Some(time) = execution.started_at.map(Time::from).or(self.options.at) else {
            return refuse("it has no time of its own; give the run's start with --at, like --at 2026-09-15T06:00:00Z");
        };
        if self.options.at.is_some_and(|at| at != time) {
            warnings.insert("--at was not used, as the file has a time of its own; --for names a run's slot".into());
        }
        if time > now.plus(CLOCK_SKEW) {
            return Err(crate::Error::Early { time, now });
        }
        match self.options.scheduled_for {
            Some(slot) if slot > time.plus(CLOCK_SKEW) => {
                refuse(format!("--for {slot} is later than the run itself ({time}); a run cannot fill a future slot"))
            }
            slot if slot.unwrap_or(time).min(time).second() < EARLIEST_SECOND => {
                refuse("its time is before 1990; check the sender's clock")
            }
            _ => Ok(time),
        }
    }

    fn run(
        &self,
        registry: &Registry,
        context: &RunContext,
        part: Vec<Document>,
        checks: &[(usize, Why)],
        outcomes: Digest,
    ) -> PlannedRun {
        let (execution, definition) = (context.execution, registry.latest(context.control));
        let (indexes, mut reasons): (Vec<_>, Vec<_>) = checks.iter().copied().unzip();
        let own_checks = || indexes.iter().map(|at| complete_check(&context.checks[*at], self.options));
        let mut records: Vec<_> = own_checks().map(|check| context.record(&check, None)).collect();
        if let Some((check, code)) = run_exception(execution, context.checks.is_empty()) {
            records.push(context.record(&check, Some(code)));
            reasons.push(if self.options.control.is_some() { Why::Flag } else { Why::Source });
        }
        assign_ids(&mut records, &self.attached.iter().map(|file| file.content.sha256()).collect::<Vec<_>>());

        let rows = rows_of(registry, context.control);
        let part = part.into_iter().map(|it| ("engine_output", Attached::new(it.name, it.bytes)));
        let removed = self.output.map(|output| output.removed_under(rows)).unwrap_or_default();
        let manifest = Manifest {
            original_sha256: self.options.original_sha256.or(self.output.map(|output| output.original_sha256)),
            removed: removed.into_iter().chain(self.options.removed.clone()).sorted().dedup().collect(),
            notes: execution.notes.clone(),
            sent_by: self.sent_by.map(String::from),
            ..Manifest::default()
        };
        let cdes = records.iter().map(|record| &record.cde_id).unique().collect_vec();
        PlannedRun {
            regulations: registry.regulations(context.control, &cdes, context.time),
            control: context.control.clone(),
            is_registered: definition.is_some(),
            identity: identity(records.iter().map(|record| record.evidence_id.as_str())),
            records,
            reasons,
            outcomes,
            rules: Rules::of(own_checks().map(rule_of)),
            attachments: part.chain(self.attached.iter().map(|file| ("attached", file.clone()))).collect(),
            manifest,
            grounds: self.options.grounds().and_then(Result::ok),
            first_reading: None,
            originals: None,
        }
    }

    /// A misspelt dataset would otherwise be sealed for good without its hash or snapshot.
    fn check_datasets(&self, executions: &[Execution]) -> Result<()> {
        let checks = || executions.iter().flat_map(|execution| &execution.checks);
        let datasets: BTreeSet<_> = checks().filter_map(Check::dataset_fqn).map(String::as_str).collect();
        let listed = || datasets.iter().join(", ");
        let EmitOptions { snapshots, snapshot_times, inputs, .. } = self.options;
        let named = (snapshots.iter().map(|it| &it.dataset))
            .chain(snapshot_times.iter().map(|it| &it.dataset))
            .chain(inputs.iter().map(|it| &it.dataset));
        // A broken run may have lost the very checks that named the dataset, and must still be sealed.
        let is_broken = executions.iter().any(|execution| execution.error.is_some());
        match named.flatten().find(|name| !checks().any(|check| names_dataset(name, check))) {
            Some(name) if !is_broken && !datasets.is_empty() => {
                refuse(format!("no check ran on the dataset {name:?}; the file has {}", listed()))
            }
            _ if datasets.len() > 1 && inputs.iter().any(|input| input.dataset.is_none()) => {
                refuse(format!("say which dataset the input is, as DATASET=…; the file has {}", listed()))
            }
            _ => Ok(()),
        }
    }
}

fn rows_of(registry: &Registry, control: &ControlId) -> RowValues {
    let is_kept = registry.latest(control).is_some_and(|it| it.keep_row_values);
    if is_kept { RowValues::Keep } else { RowValues::Remove }
}

fn check_held(bytes: u64) -> Result<()> {
    if bytes > MAX_ATTACHED_BYTES {
        return refuse(format!(
            "its runs, each with its own copy, would attach more than the limit of {} GiB; attach less, or split the run",
            MAX_ATTACHED_BYTES >> 30
        ));
    }
    Ok(())
}

pub fn unregistered_warning(control: &ControlId) -> String {
    format!("{control} is unregistered, so it has no schedule; see `tickmark controls import`")
}

fn why_no_schedule(run: &PlannedRun) -> Option<String> {
    if run.control.is_unassigned() {
        let advice = "use --control, or `tickmark controls suggest FILE`";
        return Some(format!("checks that name no control and match no rule go under UNASSIGNED; {advice}"));
    }
    (!run.is_registered).then(|| unregistered_warning(&run.control))
}
