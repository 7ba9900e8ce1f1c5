//! Nothing seals which controls, period, seed and size a bundle has, so they are held against the reader's own.

use std::collections::BTreeSet;

use tickmark_evidence::{ControlId, period::Period};

use super::{Brought, CONTENTS, SampleSize, report::Report};

pub fn compare_controls(found: &BTreeSet<&ControlId>, hers: &[ControlId], report: &mut Report) {
    let hers = BTreeSet::from_iter(hers);
    for id in hers.difference(found) {
        report.fail("control", id.as_str(), "you named it, but the bundle leaves it out");
    }
    for id in found.difference(&hers).filter(|_| !hers.is_empty()) {
        report.fail("control", id.as_str(), "the bundle holds it, but it is not one that you named");
    }
}

pub fn compare_periods(found: &[Period], brought: &Brought, report: &mut Report) {
    if let Some(hers) = brought.period.filter(|it| !found.contains(it)) {
        let found = Vec::from_iter(found.iter().map(Period::to_string)).join(" and ");
        report.fail("population", CONTENTS, format!("the bundle is of {found}, not of {hers}, which you gave"));
    }
}

pub fn compare_sizes(found: Option<SampleSize>, brought: &Brought, report: &mut Report) {
    if let Some(hers) = brought.size.filter(|it| Some(*it) != found) {
        let found = found.map_or("0".into(), |it| it.to_string());
        report.fail("sample", CONTENTS, format!("the sample's size is {found}, not {hers}, which you gave"));
    }
}

/// A draw that takes no seed is not hers either, if she gave one and no draw has it.
pub fn compare_seeds(found: &[&str], file: &str, hers: &[String], report: &mut Report) {
    for seed in found.iter().filter(|seed| !hers.is_empty() && !hers.iter().any(|it| it == *seed)) {
        report.fail("seed", file, format!("a draw has the seed “{seed}”, which is not one that you gave"));
    }
    if !report.findings.iter().any(|it| it.kind == "seed") {
        for seed in hers.iter().filter(|seed| !found.contains(&seed.as_str())) {
            report.fail("seed", file, format!("no draw has your seed “{seed}”"));
        }
    }
}
