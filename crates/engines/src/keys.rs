//! Tells apart checks, and executions, to which an engine gives one identity.

use std::collections::{BTreeMap, BTreeSet};

use tickmark_evidence::canonical;

use crate::{Check, Execution};

pub fn make_distinct(executions: &mut [Execution]) {
    let mut seen = BTreeMap::new();
    for execution in executions {
        let identity = (execution.source.clone(), execution.run_id.clone(), execution.batch.clone());
        let count = seen.entry(identity).and_modify(|count| *count += 1).or_insert(1);
        // Two endings of one OpenLineage run are one execution with two results, as when each is posted alone.
        if *count > 1 && execution.engine != crate::openlineage::ENGINE {
            execution.batch = Some(format!("{}#{count}", execution.batch.as_deref().unwrap_or_default()));
        }
        number_twins(&mut execution.checks);
    }
}

/// Numbers them by their configuration, because engines report checks in an order that changes with the outcome.
fn number_twins(checks: &mut [Check]) {
    let mut taken: BTreeSet<_> = checks.iter().map(|check| check.key.clone()).collect();
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for check in checks {
        by_key.entry(check.key.clone()).or_default().push(check);
    }
    for (key, mut twins) in by_key.into_iter().filter(|(_, twins)| twins.len() > 1) {
        twins.sort_by_cached_key(|check| (check.control_id.clone(), canonical::to_string(&check.thresholds)));
        let free = (2_usize..).map(|number| format!("{key}#{number}")).filter(|key| taken.insert(key.clone()));
        for (check, key) in twins.into_iter().skip(1).zip(free) {
            check.key = key;
        }
    }
}
