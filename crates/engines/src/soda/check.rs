//! One entry of Soda's `checks` as a check.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::thresholds;
use crate::{
    Check, Outcome,
    value::{Lenient, join},
};

pub struct Reader<'a> {
    file: &'a Value,
    metrics: HashMap<&'a str, &'a Value>,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a Value) -> Self {
        let metrics = file["metrics"].items().iter().filter_map(|metric| Some((metric["identity"].as_str()?, metric)));
        Self { file, metrics: metrics.collect() }
    }

    pub fn read(&self, entry: &Value) -> Check {
        let attributes = entry["resourceAttributes"].items();
        let attribute =
            |name: &str| attributes.iter().find(|a| a["name"] == name).map_or(&Value::Null, |a| &a["value"]);
        let (outcome, message) = match entry["outcome"].as_str() {
            Some("pass") => (Outcome::Pass, None),
            Some("fail") => (Outcome::Fail, None),
            Some("warn") => (Outcome::Warn, None),
            Some("excluded") => (Outcome::Skipped, Some("The check was excluded from this run.")),
            Some("unevaluated") => (Outcome::Error, Some("Soda could not evaluate the check.")),
            _ => (Outcome::Error, Some("Soda gave no verdict that is known.")),
        };
        let prefix = entry["datasetPrefix"].texts().into_iter().map(Some);
        let mut check = Check {
            name: entry["name"].text().unwrap_or_else(|| "unnamed check".into()),
            rule_version: attribute("rule_version").label(),
            dataset: entry["table"].text(),
            qualified_dataset: entry["table"].text().and_then(|table| {
                join([entry["dataSource"].text()].into_iter().chain(prefix).chain([Some(table)]), ".")
            }),
            column: entry["column"].text(),
            tags: attribute("tags").texts(),
            control_id: attribute("control_id").label(),
            cde_id: attribute("cde_id").label(),
            outcome,
            // Soda 4 makes up a value of 0 for a check without a verdict.
            observed: if message.is_none() { observed(&entry["diagnostics"]) } else { Map::new() },
            message: message.map(str::to_owned),
            snapshot_at: self.file["dataTimestamp"].time(),
            ..Check::default()
        };
        match entry["checkPath"].text() {
            Some(path) => version_4(entry, path, &mut check),
            None => self.version_3(entry, &mut check),
        }
        thresholds::read(entry, &mut check);
        check
    }

    fn version_3(&self, entry: &Value, check: &mut Check) {
        let definition = entry["definition"].as_str().unwrap_or_default();
        let mut lines = definition.lines();
        let header = lines.next().unwrap_or_default().trim_start_matches("checks for ").trim_end_matches(':');
        let measure = lines.next().map(without_threshold).filter(|measure| !measure.is_empty()).unwrap_or(&check.name);
        check.rule_id = match measure.split_once('(') {
            _ if measure.starts_with("values in ") => "reference",
            Some((function, _)) => function.trim(),
            None => measure,
        }
        .to_owned();
        // Soda's own identity is a hash that changes with the threshold.
        let is_named = !measure.contains('(') && definition.contains(" name: ");
        check.key =
            if is_named { format!("{header}/{measure}[{}]", check.name) } else { format!("{header}/{measure}") };

        for metric in entry["metrics"].items().iter().filter_map(|id| self.metrics.get(id.as_str()?)) {
            if let Some(name) = metric["metricName"].text().filter(|_| metric["value"].is_number()) {
                // Soda calls the rows that meet a fail condition `row_count` too.
                if check.rule_id != "failed rows" {
                    check.observed.entry(name).or_insert_with(|| metric["value"].clone());
                }
            }
        }
        let diagnostics = &entry["diagnostics"];
        check.numerator = match check.rule_id.as_str() {
            "missing_count" | "invalid_count" | "failed rows" | "reference" => diagnostics["value"].count(),
            "missing_percent" | "invalid_percent" => {
                diagnostics["blocks"].items().iter().find_map(|block| block["totalFailingRows"].count())
            }
            _ => None,
        };
        // The table's row count is there only if some check needed it, and is not the count behind a filter or a query.
        if !header.contains('[') && !definition.contains("filter:") && !definition.contains("query:") {
            let parts = [&self.file["definitionName"], &entry["dataSource"], &entry["table"]].map(Value::text);
            let id = format!("metric-{}-row_count", join(parts, "-").unwrap_or_default());
            check.row_count = self.metrics.get(id.as_str()).and_then(|metric| metric["value"].count());
            check.denominator = check.numerator.and(check.row_count);
        }
    }
}

fn version_4(entry: &Value, path: String, check: &mut Check) {
    let count = |name: &str| check.observed.get(name).and_then(Value::count);
    (check.numerator, check.denominator, check.row_count) =
        (count("failedRowsCount"), count("checkRowsTested"), count("datasetRowsTested"));
    check.rule_id = entry["checkType"].text().unwrap_or_else(|| path.clone());
    check.key = path;
}

/// `missing_count(city)` from `  - missing_count(city) < 5:`.
fn without_threshold(line: &str) -> &str {
    let line = line.trim_start_matches([' ', '-', '?', '\'', '"']);
    let ends = ["<", ">", "!=", "=", " not between ", " between ", ":"].iter().filter_map(|mark| line.find(mark));
    line[..ends.min().unwrap_or(line.len())].trim()
}

fn observed(diagnostics: &Value) -> Map<String, Value> {
    let mut observed =
        diagnostics.omit(&["blocks", "fail", "preferredChart", "v4", "valueLabel", "valueSeries", "warn"]);
    observed.extend(diagnostics["v4"].omit(&["expected", "type", "value"]));
    observed.retain(|_, value| !value.is_null());
    observed
}
