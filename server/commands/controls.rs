//! `controls import` and `suggest`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::Subcommand;
use jiff::tz::TimeZone;
use serde_json::json;
use tickmark_archive::Clock;
use tickmark_emitter::{Imported, Registry};
use tickmark_engines::{Check, Execution};
use tickmark_evidence::{
    ControlId, Time,
    definition::{MatchRule, Requirement},
    words::count,
};
use tickmark_tables::registry::{self, Suggestion};

use super::{emit, read_at_most};
use crate::{Status, cli::Global, terminal};

#[derive(Subcommand)]
pub enum Controls {
    /// Seal each new or changed definition in a registry
    Import {
        /// YAML, CSV or XLSX
        file: PathBuf,
        /// Check the file and say what would change; seal nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the controls, registered or not
    List(super::controls_list::List),
    /// Draft a registry from engines' results; needs no home
    Suggest {
        /// Result files, or folders of them
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
}

pub fn import(global: &Global, file: &Path, dry_run: bool) -> Result<Status> {
    let emitter = global.open()?.emitter();
    let quarter_start = emitter.archive().catalog()?.settings().fiscal.start_month;
    let read =
        registry::read(&file.to_string_lossy(), &read_at_most(file, registry::MAX_FILE_BYTES as u64)?, quarter_start)?;
    read.warnings.iter().for_each(|warning| complain!("warning: {warning}"));
    let before = Registry::load(emitter.archive(), &[])?.definitions;
    let mut outcomes = Vec::new();
    for definition in &read.definitions {
        let outcome = match dry_run {
            true => Imported::of(before.get(&definition.control_id), definition),
            false => emitter.define(definition)?,
        };
        outcomes.push((definition, outcome));
    }
    let controls =
        outcomes.iter().map(|(it, status)| json!({ "control_id": it.control_id, "status": status, "definition": it }));
    let controls: Vec<_> = controls.collect();
    global.report(&json!({ "controls": controls, "warnings": read.warnings, "dry_run": dry_run }), || {
        let rows = outcomes.iter().map(|(it, status)| {
            let (id, status) = (it.control_id.to_string(), format!("{status:?}").to_lowercase());
            [id, status, it.frequency.to_string(), it.time_zone.clone(), it.effective_from.to_string()]
        });
        terminal::table(["CONTROL", "STATUS", "FREQUENCY", "TIME ZONE", "FROM"], rows);
        let changed = outcomes.iter().filter(|(_, status)| *status == Imported::Changed).count() as u64;
        if changed > 0 {
            let controls = count(changed, "changed control");
            say!("For {controls}, the new definition governs only slots that start from now on.");
        }
        if dry_run {
            say!("Dry run: nothing was sealed.");
        }
    })
}

pub fn suggest(global: &Global, paths: &[PathBuf]) -> Result<Status> {
    let (mut suggestions, mut earliest) = (BTreeMap::new(), Clock::default().now());
    for input in emit::evidence_in(paths)? {
        for execution in input.read(None)?.map(|output| output.executions).unwrap_or_default() {
            earliest = execution.started_at.map_or(earliest, |at| earliest.min(Time::from(at)));
            let nothing = [Check::default()];
            for check in if execution.checks.is_empty() { &nothing } else { execution.checks.as_slice() } {
                add_suggestion(&mut suggestions, &execution, check)?;
            }
        }
    }
    ensure!(!suggestions.is_empty(), "there are no results in that folder; give a file that an engine wrote");
    let draft = registry::draft(&suggestions.into_values().collect::<Vec<_>>(), earliest.date_in(&TimeZone::UTC));
    global.report(&json!({ "registry": draft }), || say!("{}", draft.trim_end()))
}

/// A check that names its control keeps it. The others get one control for each dataset.
fn add_suggestion(all: &mut BTreeMap<ControlId, Suggestion>, execution: &Execution, check: &Check) -> Result<()> {
    let named = check.control_id.as_ref().and_then(|id| id.parse::<ControlId>().ok());
    // A job's output may have a new name in each run, so its control goes by the job.
    let is_stable = |_: &&String| check.rule_id != tickmark_engines::envelope::RULE_ID;
    let subject = check.dataset_fqn().filter(is_stable).unwrap_or(&execution.source);
    // The short name stays the same from one database to the next.
    let short = check.dataset_names().last().filter(is_stable);
    let last_part = short.unwrap_or(subject).rsplit(['.', '/']).next().unwrap_or(subject);
    let words = last_part.split(|c: char| !c.is_ascii_alphanumeric());
    let slug: String = words.filter(|word| !word.is_empty()).take(4).map(|word| format!("-{word:.20}")).collect();
    let control_id = named.clone().map_or_else(|| format!("CTL{slug}").parse(), Ok)?;
    let suggestion = all.entry(control_id.clone()).or_insert_with(|| Suggestion {
        control_id,
        cde_id: check.cde_id.as_ref().and_then(|id| id.parse().ok()),
        title: named.as_ref().map_or_else(|| format!("Checks on {subject}"), |_| check.name.clone()),
        match_rules: Vec::new(),
        requires: Vec::new(),
    });
    let source = Some(execution.source.clone());
    let requirement = Requirement { source: source.clone(), ..Requirement::default() };
    if !suggestion.requires.contains(&requirement) {
        suggestion.requires.push(requirement);
    }
    let rule = MatchRule {
        engine: Some(execution.engine.clone()),
        source,
        dataset: short.cloned(),
        // Without a dataset, only its name keeps the rule from taking the source's other checks too.
        name: Some(check.name.clone()).filter(|name| short.is_none() && !name.is_empty()),
        ..MatchRule::default()
    };
    if named.is_none() && !suggestion.match_rules.contains(&rule) {
        suggestion.match_rules.push(rule);
    }
    Ok(())
}
