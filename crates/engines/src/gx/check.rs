//! One expectation's result as a check.

use serde_json::{Map, Value};

use super::{config, kind, rows_in};
use crate::{
    Check, Former, Outcome,
    value::{Lenient, join},
};

/// Arguments that say where to run and how to report, not what to expect.
const NOT_THE_RULE: [&str; 4] = ["batch_id", "catch_exceptions", "include_config", "result_format"];

pub fn read(entry: &Value, parameters: &Value, shared: &Check) -> Check {
    let (config, result) = (config(entry), &entry["result"]);
    let (kwargs, meta) = (&config["kwargs"], &config["meta"]);
    let kind = kind(entry).unwrap_or_else(|| "unknown_expectation".into());
    let columns = ["column", "column_A", "column_B", "column_list"].into_iter().flat_map(|name| kwargs[name].texts());
    let columns = join(columns.map(Some), ",");
    let (outcome, message) = verdict(entry);

    let mut observed = result.omit(&[]);
    let headline = [&result["observed_value"], &result["unexpected_count"]].into_iter().find(|value| !value.is_null());
    observed.extend(headline.map(|value| ("value".to_owned(), value.clone())));
    let rows = rows_in(&result["observed_value"]);
    observed.extend(rows.map(|rows| ("value".to_owned(), rows.into())));
    let (elements, figure) = (result["element_count"].count(), result["observed_value"].count());
    let counts_rows =
        matches!(kind.as_str(), "expect_table_row_count_to_be_between" | "expect_table_row_count_to_equal");
    Check {
        key: match columns.clone().or_else(|| config["description"].text()) {
            Some(subject) => format!("{kind}[{subject}]"),
            None => kind.clone(),
        },
        rule_version: meta["rule_version"].label(),
        thresholds: kwargs.is_object().then(|| thresholds(kwargs, parameters)),
        severity: config["severity"].text().map(|severity| severity.to_lowercase()),
        column: kwargs["column"].text().or(columns),
        tags: meta["tags"].texts(),
        control_id: meta["control_id"].label(),
        cde_id: meta["cde_id"].label(),
        outcome,
        message,
        observed,
        // Without `element_count`, `unexpected_count` counts distinct values and not rows.
        numerator: match kind.as_str() {
            _ if rows.is_some() => rows,
            "unexpected_rows_expectation" => figure,
            _ => elements.and(result["unexpected_count"].count()),
        },
        // Nulls are not tested, and `mostly` is a share of the rest.
        denominator: elements.and_then(|all| all.checked_sub(result["missing_count"].count().unwrap_or(0))),
        row_count: elements.or(figure.filter(|_| counts_rows)),
        former: rows.map(|_| Former::of(outcome, result.get("unexpected_count"))),
        name: kind.clone(),
        rule_id: kind,
        ..shared.clone()
    }
}

fn thresholds(kwargs: &Value, parameters: &Value) -> Map<String, Value> {
    let mut thresholds = kwargs.omit(&NOT_THE_RULE);
    for value in thresholds.values_mut() {
        if let Some(given) = value["$PARAMETER"].as_str().and_then(|name| parameters.get(name)) {
            *value = given.clone();
        }
    }
    thresholds
}

/// An exception is one flat object, or one for each metric that broke; either way `success` is false, as in a failure.
fn verdict(entry: &Value) -> (Outcome, Option<String>) {
    let info = &entry["exception_info"];
    let nested = info.as_object().into_iter().flat_map(Map::values);
    let raised = |info: &&Value| info["raised_exception"] == true || info["exception_message"].text().is_some();
    if let Some(exception) = [info].into_iter().chain(nested).find(raised) {
        let message = exception["exception_message"].text();
        return (Outcome::Error, message.or_else(|| Some("The expectation raised an exception.".into())));
    }
    match entry["success"].as_bool() {
        Some(true) => (Outcome::Pass, None),
        Some(false) => (Outcome::Fail, None),
        None => (Outcome::Error, Some("Great Expectations gave no verdict.".into())),
    }
}
