//! One test's or source's result as a check.

use serde_json::{Map, Value};

use super::{id, manifest, status, was_not_run};
use crate::{
    Check, Former, Outcome,
    value::{Lenient, join},
};

/// With the test's arguments, these decide its status.
const CONFIG: [&str; 6] = ["error_if", "fail_calc", "limit", "severity", "warn_if", "where"];

pub fn read(result: &Value, manifest: &Value, args: &Value, is_freshness: bool) -> Check {
    let node = manifest::node(manifest, id(result));
    let metas = [&node["config"]["meta"], &node["meta"], &node["source_meta"]];
    let meta = |name: &str| metas.iter().find_map(|meta| meta[name].label());
    let mut tags = [node["tags"].texts(), node["config"]["tags"].texts()].concat();
    tags.sort();
    tags.dedup();
    let check = Check {
        key: id(result).into(),
        rule_version: meta("rule_version")
            .or_else(|| node["checksum"]["checksum"].text())
            .or_else(|| node["checksum"].text()),
        tags,
        control_id: meta("control_id"),
        cde_id: meta("cde_id"),
        duration_ms: result["execution_time"].seconds_as_ms().filter(|_| status(result) != "skipped"),
        ..Check::default()
    };
    let mut check = match is_freshness || id(result).starts_with("source.") {
        true => freshness(result, node, check),
        false => test(result, node, manifest, args, check),
    };
    if result["status"].as_str().is_some_and(|given| given != status(result)) {
        let value = check.observed.get("value").filter(|_| check.rule_id == "freshness");
        check.former = Some(Former::of(Outcome::Error, value));
    }
    if was_not_run(result) {
        check.former.get_or_insert_with(|| Former::of(Outcome::Pass, check.observed.get("value")));
        let message = "dbt did not run it, but repeated an earlier verdict or inferred one from the SQL.";
        (check.outcome, check.message) = (Outcome::Skipped, Some(message.into()));
        (check.observed, check.numerator, check.row_count, check.duration_ms) = Default::default();
    }
    check
}

fn test(result: &Value, node: &Value, manifest: &Value, args: &Value, check: Check) -> Check {
    let (outcome, message) = match &*status(result) {
        "pass" => (Outcome::Pass, None),
        "fail" => (Outcome::Fail, None),
        "warn" => (Outcome::Warn, None),
        "skipped" => (Outcome::Skipped, Some("dbt skipped the test.")),
        "success" | "no-op" | "reused" => (Outcome::Skipped, Some("dbt did not run the test.")),
        _ => (Outcome::Error, Some("dbt gave no verdict.")),
    };
    let is_unit = id(result).starts_with("unit_test.");
    let (generic, config) = (&node["test_metadata"], &node["config"]);
    let rule_id = match generic["name"].text() {
        _ if is_unit => "unit_test".into(),
        Some(name) => join([generic["namespace"].text(), Some(name)], ".").unwrap_or_default(),
        None if node.is_null() => "test".into(),
        None => "singular".into(),
    };
    let failures = Some(&result["failures"]).filter(|failures| message.is_none() && !failures.is_null());
    let mut observed: Map<_, _> =
        failures.iter().flat_map(|&n| ["failures", "value"].map(|name| (name.into(), n.clone()))).collect();
    // Under a threshold dbt reports a pass as 0 failures, however many it found.
    let has_tolerance =
        ["warn_if", "error_if"].iter().any(|name| config[name].as_str().is_some_and(|t| t.replace(' ', "") != "!=0"));
    let hides_count = outcome == Outcome::Pass && has_tolerance && result["failures"] == 0;
    if hides_count {
        observed.insert("exact".into(), false.into());
    }
    // Other tests' queries return groups or values, not the rows that broke the rule.
    let counts_rows = matches!(rule_id.as_str(), "not_null" | "relationships")
        && config["fail_calc"] == "count(*)"
        && config["limit"].is_null()
        && !hides_count;
    Check {
        name: node["name"].text().unwrap_or_else(|| name_in(id(result)).into()),
        rule_id,
        thresholds: node.is_object().then(|| thresholds(node, is_unit)),
        severity: config["severity"].text().map(|severity| severity.to_lowercase()),
        dataset: tested(node, manifest).and_then(relation),
        column: node["column_name"].text().or_else(|| generic["kwargs"]["column_name"].text()),
        outcome,
        message: message.map(|fallback| result["message"].text().unwrap_or_else(|| fallback.into())),
        observed,
        numerator: failures.and_then(Value::count).filter(|_| counts_rows),
        row_count: (args["empty"] == true && !is_unit).then_some(0),
        ..check
    }
}

fn thresholds(node: &Value, is_unit: bool) -> Map<String, Value> {
    if is_unit {
        return node.pick(&["model"]);
    }
    let mut thresholds = node["config"].pick(&CONFIG);
    if let Some(Value::String(severity)) = thresholds.get_mut("severity") {
        *severity = severity.to_lowercase();
    }
    match node["test_metadata"].get("kwargs") {
        Some(kwargs) => thresholds.insert("arguments".into(), kwargs.omit(&["model"]).into()),
        None => thresholds.insert("sql".into(), node["raw_code"].clone()),
    };
    thresholds
}

/// The name in `test.package.name[.hash]` or `unit_test.package.model.name`.
fn name_in(id: &str) -> &str {
    let parts = if id.starts_with("unit_test.") { 4 } else { 3 };
    let name = id.splitn(parts, '.').last().unwrap_or(id);
    match name.rsplit_once('.') {
        Some((name, hash)) if hash.len() == 10 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => name,
        _ => name,
    }
}

/// The node under test. A relationships test depends on two, tests of sources have no `attached_node`, and previews
/// of dbt 2 give one without the source's name or the model's version.
fn tested<'a>(test: &Value, manifest: &'a Value) -> Option<&'a Value> {
    let attached = test["attached_node"].as_str();
    if let Some(node) = attached.map(|id| manifest::node(manifest, id)).filter(|node| !node.is_null()) {
        return Some(node);
    }
    let ids = test["depends_on"]["nodes"].texts();
    if let [only] = ids.as_slice() {
        return Some(manifest::node(manifest, only));
    }
    let named = test["test_metadata"]["kwargs"]["model"].as_str().map(referred_to).or_else(|| test["model"].text());
    let names = named.as_deref().into_iter().chain(attached.and_then(|id| id.splitn(3, '.').nth(2)));
    let found = names.map(|name| format!(".{name}")).find_map(|ending| {
        let is_version = |id: &&String| id.rsplit_once(".v").is_some_and(|(model, _)| model.ends_with(&ending));
        ids.iter().find(|id| id.ends_with(&ending)).or_else(|| ids.iter().find(is_version))
    });
    found.map(|id| manifest::node(manifest, id))
}

/// `raw.trips` from `{{ get_where_subquery(source('raw', 'trips')) }}`, and `trips.v2` from `ref('trips', v=2)`.
fn referred_to(reference: &str) -> String {
    let (names, version) = reference.split_once('=').unwrap_or((reference, ""));
    let version = version.split(')').next().unwrap_or_default().trim_matches([' ', '\'', '"']);
    let names = names.split(['\'', '"']).skip(1).step_by(2).map(String::from);
    names.chain((!version.is_empty()).then(|| format!("v{version}"))).collect::<Vec<_>>().join(".")
}

fn relation(node: &Value) -> Option<String> {
    let table = ["identifier", "alias", "name"].iter().find_map(|name| node[name].text())?;
    join([node["database"].text(), node["schema"].text(), Some(table)], ".")
}

fn freshness(result: &Value, node: &Value, check: Check) -> Check {
    let (outcome, message) = match &*status(result) {
        "pass" => (Outcome::Pass, None),
        "warn" => (Outcome::Warn, None),
        // Here `error` means stale; a broken query is `runtime error`.
        "error" => (Outcome::Fail, None),
        _ => (Outcome::Error, result["error"].text().or_else(|| Some("dbt gave no verdict.".into()))),
    };
    let mut observed = result.pick(&["max_loaded_at", "max_loaded_at_time_ago_in_s"]);
    observed.extend(result.get("max_loaded_at_time_ago_in_s").map(|age| ("value".into(), age.clone())));
    let criteria = &result["criteria"];
    let is_set = |name: &str| criteria[name]["count"].is_number();
    Check {
        name: "freshness".into(),
        rule_id: "freshness".into(),
        thresholds: criteria.as_object().cloned(),
        severity: if is_set("error_after") {
            Some("error".into())
        } else {
            is_set("warn_after").then(|| "warn".into())
        },
        dataset: id(result).splitn(3, '.').nth(2).map(str::to_owned),
        qualified_dataset: relation(node),
        column: node["loaded_at_field"].text(),
        outcome,
        message,
        observed,
        snapshot_at: result["snapshotted_at"].time(),
        ..check
    }
}
