//! Secrets and row values in Soda's results.

use std::collections::HashSet;

use serde_json::Value;

use super::{LISTS, is_error, is_read};
use crate::{
    clean::{Cleaned, REMOVED, Removed},
    message, secrets,
    shape::Shape::{self, *},
    value::Lenient,
};

/// Diagnostics that are not figures, and yet no row values: ranges, times of freshness, and schemas.
const DESCRIPTIVE: &str = "actual actualTimestamp actualTimestampUtc blocks column_additions column_deletions \
    column_index_changes column_index_mismatches column_type_changes column_type_mismatches expected expectedTimestamp \
    expectedTimestampUtc fail freshness maxColumnTimestamp maxColumnTimestampUtc measure missing_column_names \
    nowTimestamp nowTimestampUtc nowVariableName preferredChart present_column_names type v4 valueLabel valueSeries \
    warn";

const COLUMN: Shape = Object(&[("columnName name sourceDataType type", Single), ("*", Figure)]);
const RANGE: Shape = Object(&[("greaterThan greaterThanOrEqual lessThan lessThanOrEqual", Single)]);
const MISMATCHES: Shape = Object(&[(
    "*",
    TextOr(&Object(&[
        ("actual_type column_on_expected_index expected_type new_type previous_type", Single),
        ("*", Figure),
    ])),
)]);

const DIAGNOSTICS: Shape = Object(&[
    ("column_additions column_deletions freshness maxColumnTimestamp maxColumnTimestampUtc measure", Single),
    ("missing_column_names nowTimestamp nowTimestampUtc nowVariableName preferredChart", Single),
    ("present_column_names type value valueLabel", Single),
    ("column_index_changes column_index_mismatches column_type_changes column_type_mismatches", MISMATCHES),
    ("fail warn", RANGE),
    ("valueSeries", Object(&[("values", Object(&[("label outcome value", Single)]))])),
    (
        "blocks",
        Object(&[
            ("failingRowsQueryName passingRowsQueryName text title type", Single),
            ("file", Object(&[("columns", COLUMN), ("*", Figure)])),
            ("*", Figure),
        ]),
    ),
    (
        "v4",
        Object(&[
            ("actualTimestamp actualTimestampUtc expectedTimestamp expectedTimestampUtc type", Single),
            ("actual expected", TextOr(&COLUMN)),
            ("*", Figure),
        ]),
    ),
    ("*", Figure),
]);

const CHECK: Shape = Object(&[
    ("checkPath checkType column dataSource datasetPrefix definition filter identity metrics name outcome", Single),
    ("source table type", Single),
    ("diagnostics", DIAGNOSTICS),
    ("group", Object(&[("distinctLabel identity name type", Single)])),
    ("identities migratedIdentities", Object(&[("v1 v2 v3 v4 vc1", Single)])),
    ("location", Object(&[("col filePath line", Single)])),
    ("outcomeReasons", Object(&[("code message severity", Single)])),
    ("resourceAttributes", Object(&[("name value", Single)])),
]);

const FILE: Shape = Object(&[
    ("controlIds dataTimestamp defaultDataSource definitionName hasErrors hasFailures hasWarnings hasWarns", Single),
    (
        "resultsIngestionMode scanEndTimestamp scanId scanStartTimestamp sodaCoreVersion sourceOwner type version",
        Single,
    ),
    ("automatedMonitoringChecks checks", CHECK),
    (
        "contract",
        Object(&[("fileId", Single), ("metadata", Object(&[("source", Object(&[("filePath type", Single)]))]))]),
    ),
    ("defaultDataSourceProperties", Object(&[("type", Single)])),
    ("logs", Object(&[("index level message thread timestamp", Single)])),
    ("metadata", Object(&[("datasetQualifiedName", Single), ("schema", COLUMN)])),
    (
        "metrics",
        Object(&[
            ("columnName dataSourceName identity metricName partitionName tableName", Single),
            ("value", TextOr(&COLUMN)),
        ]),
    ),
    ("postProcessingStages", Object(&[("name", Single)])),
    ("profiling", Any),
    ("queries", Object(&[("column dataSource duration name partition sql table", Single)])),
    ("tokenUsage", Object(&[("*", Figure)])),
]);

pub fn secrets(Cleaned { file, removed, .. }: &mut Cleaned) {
    FILE.keep(file, "", removed);
    for log in file.items_mut("logs") {
        removed.rewrite(log, "message", secrets::mask_message);
    }
    for list in LISTS {
        for check in file.items_mut(list) {
            remove_attributes(check, removed);
            check.items_mut("outcomeReasons").iter_mut().for_each(|reason| removed.mask(reason, &["message"]));
        }
    }
}

/// A check's definition repeats its attributes. It is the rule, so there only those go that are named as secrets.
fn remove_attributes(check: &mut Value, removed: &mut Removed) {
    let Some(attributes) = check.get_mut("resourceAttributes").and_then(Value::as_array_mut) else { return };
    let is_known = |it: &Value| ["cde_id", "control_id", "rule_version", "tags"].iter().any(|name| it["name"] == *name);
    let others: Vec<_> = attributes.extract_if(.., |it| !is_known(it)).collect();
    for other in others {
        let name = other["name"].as_str().unwrap_or("resourceAttributes");
        removed.note(name);
        if let Some(value) = other["value"].text().filter(|_| secrets::is_secret_name(name)) {
            removed.rewrite(check, "definition", |text| text.replace(&value, REMOVED));
        }
    }
}

pub fn rows(Cleaned { file, removed, .. }: &mut Cleaned) {
    // Profiling writes what it found into its next queries, which belong to no table's checks.
    let has_profile = !file["profiling"].items().is_empty();
    for query in file.items_mut("queries") {
        let name = query["name"].as_str().unwrap_or_default();
        if name.contains("profiling-") || name.contains("profile-") || has_profile && query["table"].is_null() {
            removed.take(query, &["sql"]);
        }
    }
    removed.take(file, &["profiling"]);
    let mut group_metrics = HashSet::new();
    for list in LISTS {
        for check in file.items_mut(list) {
            if check["group"].is_object() {
                group_metrics.extend(check["metrics"].texts());
                remove_group_label(check, removed);
            }
            removed.take(check, &["outcomeReasons"]);
            if let Some(diagnostics) = check.get_mut("diagnostics") {
                remove_samples(diagnostics, removed);
            }
        }
    }
    if let Some(metrics) = file.get_mut("metrics").and_then(Value::as_array_mut) {
        metrics.retain(|metric| !metric["identity"].as_str().is_some_and(|id| group_metrics.contains(id)));
        for metric in metrics.iter_mut().filter(|metric| metric["metricName"] != "schema") {
            if !metric["value"].is_figure() && metric["value"].time().is_none() {
                removed.take(metric, &["value"]);
            }
        }
    }
    // Samplers print failed rows to the log; the other lines only repeat the results.
    removed.retain_items(file, "logs", is_read);
    for log in file.items_mut("logs").iter_mut().filter(|log| is_error(log)) {
        removed.rewrite(log, "message", message::without_values);
    }
}

fn remove_samples(diagnostics: &mut Value, removed: &mut Removed) {
    let is_measure = |name: &str, value: &Value| value.is_figure() || DESCRIPTIVE.split(' ').any(|known| known == name);
    removed.retain(diagnostics, is_measure);
    if let Some(v4) = diagnostics.get_mut("v4") {
        removed.retain(v4, is_measure);
    }
    for block in diagnostics.items_mut("blocks") {
        let is_schema = block["title"] == "Schema";
        removed.retain(block, |name, value| match name {
            "type" | "title" | "file" | "failingRowsQueryName" | "passingRowsQueryName" => true,
            _ => is_schema || value.is_figure(),
        });
        if let Some(sample) = block.get_mut("file") {
            removed.retain(sample, |name, value| name == "columns" || value.is_figure());
        }
    }
}

/// `group by` makes a check for each value of a column, and writes the value into its name, definition and metric.
fn remove_group_label(check: &mut Value, removed: &mut Removed) {
    let name = check["group"]["name"].text().unwrap_or_default();
    removed.rewrite(check, "name", |_| format!("{name} {REMOVED}"));
    removed.rewrite(check, "definition", |text| text.split("group_value:").next().unwrap_or_default().to_owned());
    removed.take(check, &["metrics"]);
    if let Some(group) = check.get_mut("group") {
        removed.take(group, &["distinctLabel"]);
    }
}
