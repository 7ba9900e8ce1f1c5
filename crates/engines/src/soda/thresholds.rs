//! A Soda check's rule: its definition, and the values at which it fails or warns.
//!
//! `fail_when` and `warn_when` are lists of ranges. A value is in a range if it meets all of the range's bounds.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value, json};

use crate::{Check, secrets::pattern, value::Lenient};

const LOWER: [&str; 2] = ["greaterThan", "greaterThanOrEqual"];
const UPPER: [&str; 2] = ["lessThan", "lessThanOrEqual"];

static WARN_LEVEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\blevel:\s+['\x22]?(?i:warn)"));
static EQUALITY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bmust_(not_)?be:\s+(-?[\d.]+)[\s,}]"));
static UNIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bunit:\s+(\w+)"));
static AGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\) |fail: when |warn: when )([<>]=?) ?(?:(\d+)d)?(?:(\d+)h)?(?:(\d+)m)?(?:[\s:,}]|$)"));

pub fn read(entry: &Value, check: &mut Check) {
    let (definition, diagnostics) = (entry["definition"].as_str().unwrap_or_default(), &entry["diagnostics"]);
    let mut fail = ranges(&diagnostics["fail"], definition);
    let mut warn = ranges(&diagnostics["warn"], definition);
    let mut only_warns = diagnostics["warn"].is_object() && !diagnostics["fail"].is_object();
    if entry.get("checkPath").is_some() {
        // Soda 4.0 puts a warning's range under `fail` too.
        if !diagnostics["warn"].is_object() && definition.contains("level:") && WARN_LEVEL.is_match(definition) {
            (warn, only_warns) = (fail.take(), true);
        }
    } else if check.rule_id == "freshness" {
        (fail, warn) = (age(definition, false), age(definition, true));
        only_warns = warn.is_some() && fail.is_none();
    } else if matches!(check.rule_id.as_str(), "failed rows" | "reference") && !definition.contains(": when ") {
        fail = fail.or_else(|| Some(json!([{"greaterThan": 0}])));
    }
    check.severity = if only_warns { Some("warn".into()) } else { fail.is_some().then(|| "fail".into()) };

    let unit = match check.rule_id.as_str() {
        _ if diagnostics["measure"] == "time" => Some("millisecond".into()),
        "freshness" => UNIT.captures(definition).map(|found| found[1].into()),
        _ => None,
    };
    let members = [
        ("definition", entry["definition"].text().map(Value::from)),
        ("fail_when", fail),
        ("warn_when", warn),
        ("unit", unit),
    ];
    let thresholds: Map<_, _> = members.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
    check.thresholds = (!thresholds.is_empty()).then_some(thresholds);
    // The expected columns are the rule, but Soda reports them only with a verdict; thresholds must not depend on that.
    if let Some(expected) = diagnostics["v4"].get("expected").filter(|_| !check.observed.is_empty()) {
        check.observed.insert("expected".into(), expected.clone());
    }
}

/// Soda writes "outside 1 to 5" and "inside 1 to 5" alike as two bounds; only their order tells which.
fn ranges(bounds: &Value, definition: &str) -> Option<Value> {
    bounds.as_object()?;
    let side = |names: [&'static str; 2]| {
        names.into_iter().find_map(|name| Some((name, bounds.get(name)?)).filter(|(_, v)| !v.is_null()))
    };
    Some(match (side(LOWER), side(UPPER)) {
        (Some((above, low)), Some((below, high))) => {
            let is_point = low.as_f64() == high.as_f64() && above == LOWER[1] && below == UPPER[1];
            match is_point || low.as_f64()? < high.as_f64()? {
                true => json!([{above: low, below: high}]),
                false => json!([{below: high}, {above: low}]),
            }
        }
        (Some((name, bound)), None) | (None, Some((name, bound))) => json!([{name: bound}]),
        (None, None) => equality(definition)?,
    })
}

/// Soda 4 gives no bounds for `must_be`, `must_not_be` and the default, which is `must_be: 0`.
fn equality(definition: &str) -> Option<Value> {
    let (negated, value) = match definition.matches("must_").count() {
        0 if definition.starts_with("checks for ") || definition.is_empty() => return None,
        0 => (false, json!(0)),
        1 => EQUALITY.captures(definition).and_then(|found| Some((found.get(1).is_some(), found[2].parse().ok()?)))?,
        _ => return None,
    };
    Some(match negated {
        true => json!([{"greaterThanOrEqual": value, "lessThanOrEqual": value}]),
        false => json!([{"lessThan": value}, {"greaterThan": value}]),
    })
}

/// Soda 3 gives a freshness threshold only in the definition: `freshness(x) < 1d6h`, or `warn: when > 30m`.
fn age(definition: &str, warning: bool) -> Option<Value> {
    let found = AGE.captures_iter(definition).find(|found| found[1].starts_with("warn") == warning)?;
    let bound = match (&found[1], &found[2]) {
        (") ", "<") => "greaterThanOrEqual",
        (") ", "<=") => "greaterThan",
        (") ", _) => return None,
        (_, ">") => "greaterThan",
        (_, ">=") => "greaterThanOrEqual",
        _ => return None,
    };
    let mut milliseconds = None;
    for (group, unit) in [(3, 86_400_000), (4, 3_600_000), (5, 60_000)] {
        if let Some(amount) = found.get(group) {
            *milliseconds.get_or_insert(0) += u64::from(amount.as_str().parse::<u32>().ok()?) * unit;
        }
    }
    Some(json!([{bound: milliseconds?}]))
}
