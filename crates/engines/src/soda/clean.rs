//! Secrets and row values in Soda's results.

use std::collections::HashSet;

use serde_json::Value;

use super::{LISTS, is_error, left_out_in, version_in};
use crate::{
    clean::{Cleaned, REMOVED, Removed},
    message, secrets,
    value::Lenient,
};

/// Diagnostics that are not figures, and yet no row values: ranges, times of freshness, and schemas.
const DESCRIPTIVE: &str = "actual actualTimestamp actualTimestampUtc blocks column_additions column_deletions \
    column_index_changes column_index_mismatches column_type_changes column_type_mismatches expected expectedTimestamp \
    expectedTimestampUtc fail freshness maxColumnTimestamp maxColumnTimestampUtc measure missing_column_names \
    nowTimestamp nowTimestampUtc nowVariableName preferredChart present_column_names type v4 valueLabel valueSeries \
    warn";

/// The login token goes with the secrets that any file may hold.
pub fn secrets(Cleaned { file, removed, .. }: &mut Cleaned) {
    if let Some(properties) = file.get_mut("defaultDataSourceProperties") {
        removed.retain(properties, |name, _| name == "type");
    }
    for log in file.items_mut("logs") {
        removed.take(log, &["exception"]);
        removed.rewrite(log, "message", secrets::mask_message);
    }
    file.items_mut("queries").iter_mut().for_each(|query| removed.take(query, &["exception"]));
}

pub fn rows(Cleaned { file, removed, .. }: &mut Cleaned) {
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
    if let Some(logs) = file.get_mut("logs").and_then(Value::as_array_mut) {
        let before = logs.len();
        logs.retain(|log| is_error(log) || version_in(log).is_some() || left_out_in(log).is_some());
        if logs.len() < before {
            removed.note("logs");
        }
        for log in logs.iter_mut().filter(|log| is_error(log)) {
            removed.rewrite(log, "message", message::without_values);
        }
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
