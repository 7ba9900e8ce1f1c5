//! A run as an OpenLineage RunEvent: one input for each dataset, with its assertions and metrics.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use tickmark_archive::Result;
use tickmark_engines::envelope::{FIELDS, RULE_ID};
use tickmark_evidence::{
    entry::Sealed,
    record::{CheckResult, Record},
    run::{ListedRecord, Run},
};

use super::Sinks;

const PRODUCER: &str = concat!("urn:tickmark:", env!("CARGO_PKG_VERSION"));
const SPEC: &str = "https://openlineage.io/spec";
/// Beneath the portal's address. What it serves there never changes.
const ENVELOPE_SCHEMA: &str = "assets/schemas/1-0-0/AuditEnvelopeRunFacet.json";

impl Sinks {
    pub(super) fn record(&self, run: &Run, listed: &ListedRecord) -> Result<Record> {
        Ok(run.open_record(listed, &self.archive.get_sealed(&listed.object)?)?)
    }

    pub(super) fn event(&self, sealed: &Sealed<Run>) -> Result<Value> {
        let (run, settings) = (&sealed.body, &self.settings);
        let (mut datasets, mut is_broken) = (BTreeMap::<_, Vec<_>>::new(), false);
        let mut envelope = None;
        for listed in &run.open_manifest(&self.archive.get_sealed(&run.manifest)?)?.records {
            let record = self.record(run, listed)?;
            is_broken |= record.exception.as_ref().is_some_and(|it| it.code == "run_error");
            if record.rule.rule_id == RULE_ID && record.observed_values.contains_key("inputs") {
                envelope = Some(record);
                continue;
            }
            let name = record.input_state.dataset_fqn.clone().unwrap_or_else(|| run.source.clone());
            datasets.entry(name).or_default().push(record);
        }
        let input = |(name, records): (String, Vec<Record>)| {
            let assertions = json!({ "assertions": records.iter().map(assertion).collect::<Vec<_>>() });
            json!({
                "namespace": settings.dataset_namespace.as_ref().unwrap_or(&settings.namespace),
                "name": name,
                "inputFacets": {
                    "dataQualityAssertions": facet("1-1-0", "DataQualityAssertionsDatasetFacet", assertions),
                    "dataQualityMetrics": facet("1-0-3", "DataQualityMetricsInputDatasetFacet", metrics(&records)),
                },
            })
        };
        // A version 8 UUID from the run's identity, so that a repeat is the same run.
        let hex = run.identity.to_string();
        let id = format!("{}-{}-8{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32]);
        let mut event = json!({
            "eventType": if is_broken { "FAIL" } else { "COMPLETE" },
            "eventTime": run.time,
            "producer": PRODUCER,
            "schemaURL": format!("{SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent"),
            "run": { "runId": id, "facets": { "tickmark_evidence": {
                "_producer": PRODUCER,
                "_schemaURL": format!("{SPEC}/2-0-2/OpenLineage.json#/$defs/RunFacet"),
                "controlId": run.control_id,
                "engine": run.engine,
                "engineRunId": run.run_id,
                "environment": run.environment,
                "result": run.result,
                "url": self.link_to(sealed),
            } } },
            "job": { "namespace": settings.namespace, "name": format!("{}.{}", run.control_id, run.source) },
            "inputs": datasets.into_iter().map(input).collect::<Vec<_>>(),
            "outputs": [],
        });
        envelope.iter().for_each(|record| self.add_envelope(&mut event, record));
        Ok(event)
    }

    /// An envelope is no assertion: it leaves as a run facet, with the files that it names.
    fn add_envelope(&self, event: &mut Value, record: &Record) {
        let member = |name: &str| record.observed_values.get(name).cloned().unwrap_or_default();
        let listed = member("inputs").as_array().cloned().unwrap_or_default();
        let namespace = self.settings.dataset_namespace.as_ref().unwrap_or(&self.settings.namespace);
        let dataset = |name: &str| json!({ "namespace": namespace, "name": name });
        if let Some(inputs) = event["inputs"].as_array_mut() {
            for name in listed.iter().filter_map(|input| input["name"].as_str()) {
                if inputs.iter().all(|input| input["name"] != name) {
                    inputs.push(dataset(name));
                }
            }
        }
        event["outputs"] = record.input_state.dataset_fqn.as_deref().map(dataset).into_iter().collect();
        let mut facet: Value = FIELDS.into_iter().map(|name| (name, member(name))).collect();
        facet["inputs"] = listed.into_iter().map(without_nulls).collect();
        facet["_producer"] = PRODUCER.into();
        facet["_schemaURL"] = format!("{}/{ENVELOPE_SCHEMA}", self.portal_url).into();
        event["run"]["facets"]["tickmark_auditEnvelope"] = without_nulls(facet);
    }
}

/// The schemas allow a member to be absent, but not null.
fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    object
}

fn facet(version: &str, name: &str, mut members: Value) -> Value {
    members["_producer"] = PRODUCER.into();
    members["_schemaURL"] = format!("{SPEC}/facets/{version}/{name}.json#/$defs/{name}").into();
    without_nulls(members)
}

/// Only a figure leaves the archive as `actual`: text may be a row's value.
fn assertion(record: &Record) -> Value {
    without_nulls(json!({
        "assertion": record.rule.rule_id,
        "success": record.result == CheckResult::Pass,
        "column": record.rule.column,
        "name": record.rule.name,
        "severity": record.rule.severity,
        "description": record.exception.as_ref().map(|it| format!("No verdict: {}", it.code)),
        "actual": figure(record).map(Value::to_string),
        "params": { "evidenceId": record.evidence_id },
    }))
}

fn figure(record: &Record) -> Option<&Value> {
    let is_exact = record.observed_values.get("exact") != Some(&Value::Bool(false));
    record.observed_values.get("value").filter(|value| value.is_number() && is_exact)
}

/// Only what the engine measured.
fn metrics(records: &[Record]) -> Value {
    let mut columns = BTreeMap::<_, Map<_, _>>::new();
    for record in records {
        let (Some(column), Some(value)) = (&record.rule.column, figure(record)) else { continue };
        let metric = match record.rule.rule_id.as_str() {
            "expect_column_values_to_not_be_null" | "not_null" if value.is_u64() => "nullCount",
            "expect_column_unique_value_count_to_be_between" if value.is_u64() => "distinctCount",
            "expect_column_min_to_be_between" | "min" => "min",
            "expect_column_max_to_be_between" | "max" => "max",
            "expect_column_sum_to_be_between" | "sum" => "sum",
            _ => continue,
        };
        columns.entry(column).or_default().insert(metric.into(), value.clone());
    }
    json!({ "rowCount": records.iter().filter_map(|it| Some(it.input_state.row_count?.0)).max(), "columnMetrics": columns })
}
