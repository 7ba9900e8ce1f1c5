//! The `controls` commands, and `controls suggest`.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, ensure};
use clap::Subcommand;
use jiff::tz::TimeZone;
use serde_json::json;
use tickmark_archive::Clock;
use tickmark_engines::{Check, Execution};
use tickmark_evidence::{
    ControlId, Time,
    definition::{MatchRule, Requirement},
};
use tickmark_tables::registry::{self, Suggestion};

use super::emit;
use crate::{Status, cli::Global};

#[derive(Subcommand)]
pub enum Controls {
    /// Seal each new or changed definition in a registry or a control matrix
    Import(super::controls_import::Import),
    /// List the controls, registered or not
    List(super::controls_list::List),
    /// Draft a registry from engines' results; needs no home
    Suggest {
        /// Result files, or folders of them
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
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
