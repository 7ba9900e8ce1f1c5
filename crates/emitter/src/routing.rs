//! Which control a check belongs to.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tickmark_engines::{Check, Execution};
use tickmark_evidence::{
    ControlId, Time,
    definition::{Definition, MatchRule, admits},
};

use crate::Registry;

/// The engine of a crash whose sender did not name one.
pub(crate) const UNKNOWN_ENGINE: &str = "unknown";
/// Numbered ids are all about as near to the next number.
const MAX_SUGGESTED: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    Flag,
    Metadata,
    MatchRule,
    /// A run that is broken or empty concerns every control of its source.
    Source,
    NothingMatched,
}

/// Each control's checks, by their index in the execution.
pub(crate) type Routes = BTreeMap<ControlId, Vec<(usize, Why)>>;

fn matches_source(rule: &MatchRule, execution: &Execution) -> bool {
    (execution.engine == UNKNOWN_ENGINE || admits(&rule.engine, [&execution.engine]))
        && admits(&rule.source, [&execution.source])
}

/// Engines qualify a table's name differently, so a rule may name the table alone.
fn matches_table(rule: &MatchRule, check: &Check) -> bool {
    admits(&rule.dataset, check.dataset_names().filter_map(|name| name.rsplit('.').next()))
}

fn matches_check(rule: &MatchRule, execution: &Execution, check: &Check) -> bool {
    matches_source(rule, execution)
        && (admits(&rule.dataset, check.dataset_names()) || matches_table(rule, check))
        && admits(&rule.column, &check.column)
        && admits(&rule.name, [&check.name, &check.rule_id, &check.key])
        && admits(&rule.tag, &check.tags)
}

/// Whether the registry ties the control to this source, whichever checks the source runs.
fn is_registered_for(definition: &Definition, execution: &Execution) -> bool {
    let whole_engine = |rule: &MatchRule| {
        *rule == MatchRule { engine: rule.engine.clone(), ..MatchRule::default() } && execution.engine != UNKNOWN_ENGINE
    };
    let by_rule = |rule: &MatchRule| (rule.source.is_some() || whole_engine(rule)) && matches_source(rule, execution);
    definition.match_rules.iter().any(by_rule)
        || definition.requires.iter().any(|it| it.source.is_some() && admits(&it.source, [&execution.source]))
}

impl Registry {
    /// The registered ids within the sender's scope that are nearest to this one, as words.
    pub(crate) fn meant_by(&self, named: &ControlId) -> Option<String> {
        let nearest = named.nearest(self.controls.keys().filter(|id| self.allows(id)));
        (!nearest.is_empty()).then(|| nearest.iter().take(MAX_SUGGESTED).join(" or "))
    }

    pub(crate) fn route(
        &self,
        execution: &Execution,
        time: Time,
        forced: Option<&ControlId>,
        warnings: &mut BTreeSet<String>,
    ) -> Routes {
        if let Some(control) = forced {
            return Routes::from([(control.clone(), (0..execution.checks.len()).map(|at| (at, Why::Flag)).collect())]);
        }
        let has_ended =
            |it: &Definition| it.effective_to.zip(it.zone().ok()).is_some_and(|(to, zone)| to < time.date_in(&zone));
        // Checks mostly name their control, and few controls have anything to do with one source.
        let is_near = |it: &Definition| {
            it.match_rules.iter().any(|rule| matches_source(rule, execution)) || is_registered_for(it, execution)
        };
        let live = LazyCell::new(|| {
            let near = self.controls.values().filter(|it| it.all().any(is_near));
            Vec::from_iter(near.filter_map(|it| it.schedule().in_force(time)).filter(|it| !has_ended(it)))
        });
        let mut valid = |named: &String| {
            let id = named.parse::<ControlId>();
            id.map_err(|why| warnings.insert(format!("a control id in the file was not used: {why}"))).ok()
        };
        let mut routes = Routes::new();
        for (at, check) in execution.checks.iter().enumerate() {
            let matching =
                || live.iter().filter(|it| it.match_rules.iter().any(|rule| matches_check(rule, execution, check)));
            let targets: Vec<_> = match check.control_id.as_ref().and_then(&mut valid) {
                Some(named) => vec![(named, Why::Metadata)],
                None if matching().next().is_none() => vec![(ControlId::unassigned(), Why::NothingMatched)],
                None => matching().map(|it| (it.control_id.clone(), Why::MatchRule)).collect(),
            };
            targets.into_iter().for_each(|(control, why)| routes.entry(control).or_default().push((at, why)));
        }
        if execution.error.is_some() || execution.checks.is_empty() {
            let registered = live.iter().filter(|it| is_registered_for(it, execution)).map(|it| it.control_id.clone());
            for control in execution.named_controls.iter().filter_map(valid).chain(registered) {
                routes.entry(control).or_default();
            }
            if routes.is_empty() {
                routes.insert(ControlId::unassigned(), Vec::new());
            }
        }
        routes
    }
}
