use serde_json::json;

use super::*;
use crate::Outcome;

const SODA_3: &str = "soda/3.5.6/fail.scan_results.json";
const SODA_4: &str = "soda/4.28.0/fail.cloud_payload.json";

fn recompute(check: &Check) -> Option<Outcome> {
    let (value, thresholds) = (check.observed.get("value")?.as_f64()?, json!(check.thresholds));
    let meets = |(name, bound): (&String, &Value)| match (name.as_str(), bound.as_f64().unwrap()) {
        ("greaterThan", bound) => value > bound,
        ("greaterThanOrEqual", bound) => value >= bound,
        ("lessThan", bound) => value < bound,
        (_, bound) => value <= bound,
    };
    let hit = |name: &str| {
        thresholds[name].as_array().into_iter().flatten().any(|r| r.as_object().unwrap().iter().all(meets))
    };
    assert!(check.severity.is_some(), "{check:?}");
    Some(if hit("fail_when") {
        Outcome::Fail
    } else if hit("warn_when") {
        Outcome::Warn
    } else {
        Outcome::Pass
    })
}

#[test]
fn verdicts_follow_from_thresholds() {
    for name in [SODA_3, SODA_4, "soda/4.0.9/fail.cloud_payload.json", "soda/3.5.6/pass.scan_results.json"] {
        for check in execution(&sample_json(name)).checks.iter().filter(|check| check.name != "Schema Check") {
            assert_eq!(recompute(check), Some(check.outcome), "{name}: {check:?}");
        }
    }
}

#[test]
fn bounds_that_soda_leaves_out_come_from_the_definition() {
    let rule = |name, index: usize, definition: &str| {
        let mut file = sample_json(name);
        file["checks"][index]["definition"] = json!(definition);
        json!(execution(&file).checks[index].thresholds)
    };
    let must = |clause: &str| rule(SODA_4, 2, &format!("checks:\n- threshold: {{{clause}}}\n"))["fail_when"].clone();
    assert_eq!(must("must_be: 5"), json!([{"lessThan": 5}, {"greaterThan": 5}]));
    assert_eq!(must("must_not_be: 5"), json!([{"greaterThanOrEqual": 5, "lessThanOrEqual": 5}]));
    assert_eq!(must("must_be: '${var.N}'"), json!(null));
    let age = rule(SODA_3, 7, "checks for t:\n  - freshness(at):\n      warn: when > 30m\n      fail: when > 1d1h\n");
    assert_eq!(
        [&age["warn_when"], &age["fail_when"]],
        [&json!([{"greaterThan": 1_800_000}]), &json!([{"greaterThan": 90_000_000}])]
    );
}

#[test]
fn thresholds_and_keys_do_not_depend_on_the_outcome() {
    let rules = |name| {
        Vec::from_iter(
            execution(&sample_json(name))
                .checks
                .into_iter()
                .map(|c| (c.key, c.thresholds.unwrap()["definition"].clone())),
        )
    };
    assert_eq!(rules(SODA_4), rules("soda/4.28.0/excluded.cloud_payload.json"));
    let run = execution(&sample_json(SODA_3));
    let check = find(&run, "missing_percent");
    assert_eq!(check.key, "fct_driver_earnings/missing_percent(city)");
    assert_eq!((check.numerator, check.denominator), (Some(2), Some(200)));
    assert_eq!(run.source, execution(&sample_json("soda/3.5.6/error.scan_results.json")).source);
}

#[test]
fn the_run_id_follows_the_results_and_not_the_token() {
    let mut file = sample_json(SODA_4);
    let id = execution(&file).run_id;
    file["token"] = json!("another");
    assert_eq!(execution(&file).run_id, id);
    file["checks"][0]["outcome"] = json!("unheard of");
    let changed = execution(&file);
    assert_ne!(changed.run_id, id);
    assert_eq!((changed.checks[0].outcome, changed.run_id_is_derived), (Outcome::Error, true));
}

#[test]
fn checks_that_soda_3_leaves_out_break_the_run_and_stay_unnamed() {
    let output = read(&sample("soda/3.5.6/error_postgres.scan_results.json"), None).unwrap();
    let error = output.executions[0].error.as_ref().unwrap();
    assert!(error.contains("left 2 of its checks") && error.contains("does not exist"), "{error}");
    assert!(!(part_text(&output, 0, &[0, 1], RowValues::Keep) + error).contains("tip_amount"));

    let mut file = sample_json("soda/3.5.6/pass.scan_results.json");
    file["logs"][1]["message"] = json!("1 check not evaluated.");
    assert!(execution(&file).error.is_some());
}

#[test]
fn row_values_and_secrets_are_removed() {
    let mut file = sample_json(SODA_3);
    file["token"] = json!(SECRET);
    file["profiling"] = json!([{"mins": [CELL]}]);
    file["logs"][1]["message"] = json!(format!("Sample: {CELL}"));
    file["logs"][2] = json!({"level": "ERROR", "message": format!("Bad value {CELL}, password: {SECRET}")});
    file["metrics"][0]["value"] = json!([{"name": CELL}]);
    file["checks"][1]["diagnostics"]["blocks"][0]["text"] = json!(CELL);
    file["checks"][1]["diagnostics"]["sample"] = json!([[CELL]]);
    file["metrics"][1] = json!({"identity": format!("metric-{CELL}"), "value": 1});
    file["checks"][0] = json!({
        "name": format!("Trips [{CELL}]"),
        "definition": format!("checks for t:\n  - trips > 0:\n      name: Trips\n      group_value: '[{CELL}]'\n"),
        "group": {"name": "Trips", "distinctLabel": CELL},
        "metrics": [format!("metric-{CELL}")],
    });
    assert_cleaned(&try_read(&file).unwrap());
}
