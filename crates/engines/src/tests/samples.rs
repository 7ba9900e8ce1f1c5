//! What holds for every sample.

use serde_json::{Value, json};

use super::*;
use crate::{is_manifest, wants_manifest};

fn each_sample(mut test: impl FnMut(&str, &Value, Output)) {
    let expected = sample_json("expected.json");
    let files = expected["files"].as_object().unwrap();
    assert!(files.len() > 40);
    for (name, expected) in files {
        let manifest = expected["manifest"].as_str().map(sample);
        test(
            name,
            expected,
            read(&sample(name), manifest.as_deref()).unwrap_or_else(|error| panic!("{name}: {error}")),
        );
    }
}

fn matches(check: &Check, expected: &Value) -> bool {
    let value = check.observed.get("value").unwrap_or(&Value::Null);
    let where_given = |name: &str, found: Value| expected.get(name).is_none_or(|expected| *expected == found);
    expected["name"] == check.name
        && expected["outcome"] == json!(check.outcome)
        && expected["dataset"] == json!(check.dataset)
        && expected["column"] == json!(check.column)
        && expected["control_id"] == json!(check.control_id)
        && (expected["observed"] == *value
            || value.is_number() && expected["observed"].as_f64() == value.as_f64()
            || check.name == "freshness")
        && where_given("path", json!(check.key))
        && where_given("rows", json!(check.row_count))
        && where_given("severity", json!(check.severity))
}

#[test]
fn checks_are_as_expected() {
    each_sample(|name, expected, output| {
        let mut checks: Vec<_> = output.executions.iter().flat_map(|execution| &execution.checks).collect();
        for result in expected["results"].as_array().unwrap() {
            let at = checks.iter().position(|check| matches(check, result));
            checks.remove(at.unwrap_or_else(|| panic!("{name}: {result} is not in {checks:#?}")));
        }
        assert!(checks.is_empty(), "{name}: {checks:#?}");
        for execution in &output.executions {
            assert_eq!(expected["engine"], execution.engine, "{name}");
            assert_eq!(execution.error.is_some(), expected["run_error"] == true, "{name}");
            assert_eq!(execution.started_at.is_none(), name.contains("describe"), "{name}");
            let has_version = !name.contains("describe") && !name.contains("cloud_payload");
            assert_eq!(execution.engine_version.as_deref(), expected["version"].as_str().filter(|_| has_version));
            assert_eq!(execution.environment, None);
        }
    });
}

#[test]
fn what_is_sent_reads_as_the_original() {
    each_sample(|_, _, output| assert_survives_sending(&output));
}

#[test]
fn no_row_value_or_token_is_left() {
    each_sample(|name, _, output| {
        let text = everything(&output, RowValues::Remove);
        for value in ["T100", "D00", "XXX", "-36.56", "Kraków", "example-token", "Traceback", "/srv/dq", "u001b"] {
            assert!(!text.contains(value), "{name} shows {value}");
        }
        assert!(!everything(&output, RowValues::Keep).contains("example-token"), "{name}");
    });
}

#[test]
fn a_part_shows_only_its_own_checks() {
    each_sample(|name, _, output| {
        for (number, execution) in output.executions.iter().enumerate() {
            for (index, own) in execution.checks.iter().enumerate() {
                let text = part_text(&output, number, &[index], RowValues::Keep);
                let is_own = |mark: &str| format!("{own:?}").contains(mark);
                let others = execution.checks.iter().flat_map(|other| [Some(&other.name), other.control_id.as_ref()]);
                for mark in others.flatten().filter(|mark| !is_own(mark)) {
                    assert!(!text.contains(mark), "{name}: the part for {} shows {mark}", own.key);
                }
                assert!(!text.contains("statistics") && !text.contains("hasFailures"), "{name}");

                let parts = output.parts(RowValues::Remove).of(number, &[index]);
                let alone = read(&parts[0].bytes, parts.get(1).map(|part| part.bytes.as_slice())).unwrap();
                let [check] = alone.executions[0].checks.as_slice() else { panic!("{name}: not one check") };
                assert_eq!((check.outcome, &check.dataset), (own.outcome, &own.dataset), "{name}");
                assert_eq!((&check.thresholds, &check.observed), (&own.thresholds, &own.observed), "{name}");
            }
            let text = part_text(&output, number, &[], RowValues::Keep);
            assert!(!text.is_empty() && !text.contains("CTL-") && !text.contains("tip_amount"), "{name}: {text}");
        }
        assert!(output.parts(RowValues::Keep).of(output.executions.len(), &[0]).is_empty());
    });
}

#[test]
fn only_dbt_files_want_a_manifest() {
    each_sample(|name, expected, output| {
        assert_eq!(wants_manifest(&sample(name)), name.starts_with("dbt/"), "{name}");
        assert!(!is_manifest(&sample(name)));
        let (file, manifest) = output.for_sending(RowValues::Remove);
        assert_eq!(wants_manifest(&file), name.starts_with("dbt/"), "{name}");
        for manifest in manifest.into_iter().chain(expected["manifest"].as_str().map(sample)) {
            assert!(is_manifest(&manifest) && !wants_manifest(&manifest));
        }
        if !name.starts_with("dbt/") {
            assert_eq!(read(&sample(name), Some(b"{")).unwrap().executions, output.executions);
        }
    });
}

/// Puts a value of another type in place of each member in turn.
#[test]
fn damage_never_panics_or_adds_a_pass() {
    fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
        found.push(at.into());
        let members = value.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member));
        for (name, child) in members.chain(value.get(0).map(|first| ("0", first))) {
            pointers(child, &format!("{at}/{}", name.replace('/', "~1")), found);
        }
    }
    let passes = |output: &Output| {
        output
            .executions
            .iter()
            .flat_map(|run| &run.checks)
            .filter(|check| check.outcome == crate::Outcome::Pass)
            .count()
    };
    for name in [
        "great_expectations/0.18.22/error.store.json",
        "soda/3.5.6/warn.scan_results.json",
        "soda/4.28.0/missing_column.cloud_payload.json",
        "dbt/1.12.8/freshness/sources.json",
        "dbt/1.9.11/test_fail/run_results.json",
    ] {
        let file = sample_json(name);
        let before = passes(&try_read(&file).unwrap());
        let mut found = Vec::new();
        pointers(&file, "", &mut found);
        for (pointer, other) in found.iter().flat_map(|at| [(at, json!("é")), (at, json!([-1e300]))]) {
            let mut damaged = file.clone();
            *damaged.pointer_mut(pointer).unwrap() = other;
            if let Ok(output) = try_read(&damaged) {
                assert!(passes(&output) <= before, "{name} at {pointer}");
                assert!(!output.parts(RowValues::Keep).of(0, &[0, 99]).is_empty());
            }
        }
    }
}
