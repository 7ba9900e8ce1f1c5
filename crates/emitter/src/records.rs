//! From an engine's checks to records.

use std::fmt;

use serde_json::Value;
use tickmark_archive::store::Content;
use tickmark_engines::{Check, Execution, Outcome, envelope};
use tickmark_evidence::{
    CdeId, ControlId, Digest, Time, canonical,
    record::{CheckResult, Count, EVIDENCE_VERSION, Engine, Exception, InputState, Record, Rule, WARN},
    run::RuleSummary,
};

use crate::{EmitOptions, ForDataset, environment};

/// Fills in what the engine did not give. The source's name is replaced, as it is the sender's to choose.
pub(crate) fn complete(execution: &Execution, options: &EmitOptions) -> Execution {
    let or = |own: &Option<String>, flag: &Option<String>| own.clone().or_else(|| flag.clone());
    let (environment, note) = environment::of(execution, options);
    let lasted = || {
        let start = execution.started_at.map(Time::from).or(options.at)?;
        u64::try_from(options.ended_at?.second() - start.second()).ok().map(|seconds| seconds * 1000)
    };
    Execution {
        duration_ms: execution.duration_ms.or_else(lasted),
        notes: execution.notes.iter().cloned().chain(note).chain(options.note.clone()).collect(),
        source: options.source.clone().unwrap_or_else(|| execution.source.clone()),
        run_id: options.run_id.clone().unwrap_or_else(|| run_id(execution, options)),
        engine_version: or(&execution.engine_version, &options.engine_version),
        source_version: or(&execution.source_version, &options.rule_version),
        runner: or(&options.runner, &execution.runner),
        git_sha: or(&execution.git_sha, &options.git_sha),
        environment,
        error: or(&execution.error, &options.error),
        checks: execution.checks.iter().map(|check| complete_check(check, options)).collect(),
        engine: execution.engine.clone(),
        batch: execution.batch.clone(),
        target: execution.target.clone(),
        named_controls: execution.named_controls.clone(),
        ..*execution
    }
}

pub(crate) fn complete_check(check: &Check, options: &EmitOptions) -> Check {
    let mut check = check.clone();
    if check.dataset_fqn().is_none() {
        check.dataset.clone_from(&options.dataset);
    }
    let pointer = ForDataset::pick(&options.snapshots, &check).cloned();
    let time = ForDataset::pick(&options.snapshot_times, &check).map(|time| time.timestamp());
    Check {
        // The sender knows the warehouse's snapshot; an engine knows at most when it read the data.
        snapshot: pointer.or(check.snapshot),
        snapshot_at: time.or(check.snapshot_at),
        rule_version: check.rule_version.or_else(|| options.rule_version.clone()),
        ..check
    }
}

/// The most that [`complete`] and [`RunContext::record`] copy into each of an execution's records.
pub(crate) fn shared_bytes(it: &Execution, options: &EmitOptions) -> usize {
    let EmitOptions { source, run_id, engine_version, rule_version, runner, git_sha, environment, dataset, .. } =
        options;
    let given = [source, run_id, engine_version, rule_version, runner, git_sha, environment, dataset];
    let own = [&it.engine_version, &it.source_version, &it.batch, &it.runner, &it.git_sha, &it.environment, &it.target];
    let texts = given.into_iter().chain(own).flatten().chain([&it.engine, &it.source, &it.run_id]);
    let snapshot = options.snapshots.iter().map(|it| it.value.len()).max();
    let input = options.inputs.iter().map(|it| canonical::to_string(&it.value).len()).max();
    texts.map(String::len).chain(snapshot).chain(input).sum()
}

/// A file with no id and no time may repeat an earlier run's to the byte, and only `--at` then tells the two apart.
fn run_id(execution: &Execution, options: &EmitOptions) -> String {
    match options.at.filter(|_| execution.run_id_is_derived && execution.started_at.is_none()) {
        Some(at) => Digest::of(format!("{}\n{at}", execution.run_id)).short(),
        None => execution.run_id.clone(),
    }
}

/// The same for one execution under any flags and any mapping, so a difference is a difference in results.
pub(crate) fn outcomes(execution: &Execution) -> Digest {
    digest_of_outcomes(execution.checks.iter().map(|it| (&it.key, it.outcome, it.observed.get("value"))), execution)
}

pub(crate) fn digest_of_outcomes<'a>(
    verdicts: impl Iterator<Item = (&'a String, Outcome, Option<&'a Value>)>,
    execution: &Execution,
) -> Digest {
    let mut each: Vec<_> = verdicts.map(|verdict| canonical::to_string(&verdict)).collect();
    each.sort();
    canonical::digest(&(each, execution.error.is_some()))
}

/// The stand-in check that says a run is broken or empty, with its exception's code.
pub(crate) fn run_exception(execution: &Execution, is_empty: bool) -> Option<(Check, &'static str)> {
    let (code, name, message) = match &execution.error {
        Some(error) => ("run_error", "The run broke", error.as_str()),
        None if is_empty => ("no_checks", "The run held no check", "The engine reported no check."),
        None => return None,
    };
    let (key, message) = (code.to_owned(), Some(message.to_owned()));
    Some((Check { rule_id: key.clone(), key, name: name.into(), message, ..Check::default() }, code))
}

pub(crate) struct RunContext<'a> {
    /// Completed, and without its checks, which are `checks`.
    pub execution: &'a Execution,
    /// As the engine gave them.
    pub checks: &'a [Check],
    pub options: &'a EmitOptions,
    pub control: &'a ControlId,
    /// From the flag or the registry.
    pub cde: Option<&'a CdeId>,
    pub time: Time,
    pub environment: Option<String>,
}

impl RunContext<'_> {
    /// The record, without its id and signature. `code` replaces the usual code of an exception.
    pub fn record(&self, check: &Check, code: Option<&str>) -> Record {
        let Self { execution, options, .. } = self;
        let exception =
            |usual: &str| Some(Exception { code: code.unwrap_or(usual).into(), message: check.message.clone() });
        let (result, exception) = match check.outcome {
            Outcome::Pass => (CheckResult::Pass, None),
            Outcome::Fail | Outcome::Warn => (CheckResult::Fail, None),
            Outcome::Error => (CheckResult::Exception, exception("check_error")),
            Outcome::Skipped => (CheckResult::Exception, exception("skipped")),
        };
        let severity = match (check.outcome, check.severity.as_deref()) {
            (Outcome::Warn, _) => Some(WARN),
            // The engine's verdict decides, so an outright failure must not read as a warning.
            (Outcome::Fail, Some(WARN)) => Some("warning"),
            (_, configured) => configured,
        };
        let own_cde = check.cde_id.as_ref().and_then(|id| id.parse().ok());
        let input = ForDataset::pick(&options.inputs, check).filter(|_| code.is_none());
        Record {
            evidence_version: EVIDENCE_VERSION.into(),
            evidence_id: String::new(),
            timestamp_utc: self.time,
            scheduled_for: options.scheduled_for,
            control_id: self.control.clone(),
            cde_id: self.cde.cloned().or(own_cde).unwrap_or_else(CdeId::unassigned),
            engine: Engine {
                tool: execution.engine.clone(),
                version: execution.engine_version.clone(),
                run_id: execution.run_id.clone(),
                expectation_suite_version: execution.source_version.clone(),
                source: execution.source.clone(),
                batch: execution.batch.clone(),
                runner: execution.runner.clone(),
                git_sha: execution.git_sha.clone(),
                environment: self.environment.clone(),
                duration_ms: execution.duration_ms.map(Count),
            },
            input_state: InputState {
                dataset_fqn: check.dataset_fqn().cloned(),
                snapshot_at: check.snapshot_at.map(Time::from),
                snapshot_pointer: check.snapshot.clone(),
                row_count: check.row_count.map(Count),
                input_hash: input.map(|it| format!("sha256:{}", it.hash)).or_else(|| check.input_hash.clone()),
                input_recipe: input.and_then(|it| it.recipe.clone()),
                file_hash: input.and_then(|it| it.file_hash).map(|hash| format!("sha256:{hash}")),
            },
            rule: Rule {
                rule_id: check.rule_id.clone(),
                key: check.key.clone(),
                name: check.name.clone(),
                version: check.rule_version.clone(),
                column: check.column.clone(),
                severity: severity.map(String::from),
                thresholds: check.thresholds.clone(),
                tags: check.tags.clone(),
            },
            result,
            observed_values: check.observed.clone(),
            numerator: check.numerator.map(Count),
            denominator: check.denominator.map(Count),
            duration_ms: check.duration_ms.map(Count),
            zero_rows: result == CheckResult::Pass && [check.row_count, check.denominator].contains(&Some(0)),
            exception,
            signature: None,
        }
    }
}

pub(crate) fn rule_of(check: Check) -> RuleSummary {
    // An output that is named by its day is no change of rules.
    let dataset = check.dataset_fqn().filter(|_| check.rule_id != envelope::RULE_ID).cloned();
    let Check { key, name, rule_id, rule_version: version, column, severity, thresholds, .. } = check;
    RuleSummary { key, name, rule_id, version, dataset, column, severity, thresholds }
}

/// A rule set's canonical text, which takes far less memory than its tree.
pub(crate) struct Rules(pub Content);

impl Rules {
    pub fn of(rules: impl Iterator<Item = RuleSummary>) -> Self {
        let mut rules: Vec<_> = rules.map(|rule| (canonical::to_string(&rule), rule.key)).collect();
        // Engines report in no fixed order.
        rules.sort_by(|a, b| (&a.1, &a.0).cmp(&(&b.1, &b.0)));
        let mut pieces = vec![r#"{"rules":["#];
        pieces.extend(rules.iter().flat_map(|(text, _)| [",", text.as_str()]).skip(1));
        pieces.push("]}");
        Self(pieces.concat().into_bytes().into())
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.sha256())
    }
}
