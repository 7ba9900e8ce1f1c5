//! The file that each engine would have written for a run.

use serde_json::{Value, json};
use tickmark_evidence::Digest;

use super::{
    company::{Engine, Rule, TOLERATED},
    story::Run,
};

pub const DATABASE: &str = "warehouse";
pub const SCHEMA: &str = "marts";

/// The results, and dbt's manifest.
pub fn files(run: &Run) -> (Value, Option<Value>) {
    match run.source.engine {
        Engine::GreatExpectations => (great_expectations(run), None),
        Engine::Soda => (soda(run), None),
        Engine::Dbt => dbt(run),
        Engine::Parity => (parity(run), None),
    }
}

fn uuid(run: &Run) -> String {
    let hex = Digest::of(format!("{} {}", run.source.name, run.time)).to_string();
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

fn great_expectations(run: &Run) -> Value {
    let (source, rows) = (run.source, run.rows());
    let result = |(rule, bad): &(Rule, Option<u64>)| {
        let mut kwargs = json!({"batch_id": format!("{DATABASE}-{}", source.table), "column": rule.column()});
        let kind = match rule {
            Rule::Unique(_) => "expect_column_values_to_be_unique",
            Rule::AtMost(_, limit) => {
                (kwargs["min_value"], kwargs["max_value"]) = (0.into(), (*limit).into());
                "expect_column_values_to_be_between"
            }
            _ => "expect_column_values_to_not_be_null",
        };
        let broken = format!("Error: The column \"{}\" in BatchData does not exist.", rule.column());
        json!({
            "success": *bad == Some(0),
            "expectation_config": {
                "type": kind, "kwargs": kwargs, "severity": "critical",
                "meta": {"control_id": source.control, "rule_version": run.rule_version},
            },
            "result": bad.map_or(json!({}), |bad| json!({
                "element_count": rows, "unexpected_count": bad, "unexpected_percent": bad as f64 * 100.0 / rows as f64,
                "missing_count": 0,
            })),
            "exception_info": {
                "raised_exception": bad.is_none(), "exception_message": bad.is_none().then_some(broken),
                "exception_traceback": null,
            },
            "meta": {},
        })
    };
    let (all, passed) = (run.checks.len(), run.checks.iter().filter(|(_, bad)| *bad == Some(0)).count());
    json!({
        "success": passed == all,
        "suite_name": source.name,
        "suite_parameters": {},
        "results": run.checks.iter().map(result).collect::<Value>(),
        "statistics": {
            "evaluated_expectations": all, "successful_expectations": passed,
            "unsuccessful_expectations": all - passed, "success_percent": passed as f64 * 100.0 / all as f64,
        },
        "meta": {
            "great_expectations_version": run.engine_version,
            "run_id": {"run_name": "scheduled", "run_time": run.time},
            "validation_time": run.time,
            "active_batch_definition": {
                "datasource_name": DATABASE, "data_connector_name": "fluent", "data_asset_name": source.table,
                "batch_identifiers": {},
            },
            "batch_spec": {"type": "table", "schema_name": SCHEMA, "table_name": source.table, "batch_identifiers": {}},
            "batch_markers": {"ge_load_time": run.time.timestamp().strftime("%Y%m%dT%H%M%S.000000Z").to_string()},
        },
    })
}

fn soda(run: &Run) -> Value {
    let (source, table) = (run.source, run.source.table);
    let prefix = format!("metric-{}-{DATABASE}-{table}", source.name);
    let mut metrics =
        vec![json!({"identity": format!("{prefix}-row_count"), "metricName": "row_count", "value": run.rows()})];
    let mut checks = Vec::new();
    for (rule, bad) in &run.checks {
        let (column, bad) = (rule.column(), bad.unwrap_or(0));
        let (metric, name, options) = match rule {
            Rule::Unique(_) => ("duplicate_count", format!("{column} is unique"), String::new()),
            Rule::AtMost(_, limit) => (
                "invalid_count",
                format!("{column} is within limits"),
                format!("      valid min: 0\n      valid max: {limit}\n"),
            ),
            _ => ("missing_count", format!("{column} is filled"), String::new()),
        };
        let limits: &[_] = if rule.is_tolerant() { &[("warn", 0), ("fail", TOLERATED)] } else { &[("fail", 0)] };
        let mut definition = format!("checks for {table}:\n  - {metric}({column}):\n      name: {name}\n{options}");
        let mut diagnostics = json!({"blocks": [], "value": bad});
        for (level, limit) in limits {
            definition += &format!("      {level}: when > {limit}\n");
            diagnostics[level] = json!({"greaterThan": *limit as f64});
        }
        let identity = format!("{prefix}-{column}-{metric}");
        checks.push(json!({
            "identity": format!("{:.8}", Digest::of(&definition).short()),
            "name": name, "type": "generic", "definition": definition,
            "resourceAttributes": [{"name": "control_id", "value": source.control}],
            "dataSource": DATABASE, "table": table, "column": column, "metrics": [identity],
            "outcome": rule.outcome(bad), "diagnostics": diagnostics,
        }));
        metrics.push(json!({"identity": identity, "metricName": metric, "value": bad}));
    }
    let has = |outcome: &str| checks.iter().any(|check| check["outcome"] == outcome);
    let mut scan = json!({
        "definitionName": source.name, "defaultDataSource": DATABASE,
        "dataTimestamp": run.time, "scanStartTimestamp": run.time,
        "scanEndTimestamp": run.time.plus(run.about(12, "seconds") as i64),
        "hasErrors": false, "hasWarnings": has("warn"), "hasFailures": has("fail"),
        "logs": [{"level": "info", "message": format!("Soda Core {}", run.engine_version), "index": 1}],
    });
    (scan["metrics"], scan["checks"]) = (metrics.into(), checks.into());
    scan
}

fn dbt(run: &Run) -> (Value, Option<Value>) {
    let (source, project, table) = (run.source, run.source.name, run.source.table);
    let (model, seconds) = (format!("model.{project}.{table}"), run.about(40, "seconds"));
    let mut nodes = json!({&model: {
        "unique_id": model, "resource_type": "model", "name": table, "database": DATABASE, "schema": SCHEMA,
    }});
    let mut results = Vec::new();
    for (rule, bad) in &run.checks {
        let (column, bad) = (rule.column(), bad.unwrap_or(0));
        let mut kwargs = json!({"column_name": column});
        let (namespace, test) = match rule {
            Rule::Unique(_) => (None, "unique"),
            Rule::AtMost(_, limit) => {
                (kwargs["min_value"], kwargs["max_value"]) = (0.into(), (*limit).into());
                (Some("dbt_utils"), "accepted_range")
            }
            _ => (None, "not_null"),
        };
        let status = rule.outcome(bad);
        let error_if = if rule.is_tolerant() { format!("> {TOLERATED}") } else { "!= 0".into() };
        let name = format!("{test}_{table}_{column}");
        let id = format!("test.{project}.{name}.{:.10}", Digest::of(&name).short());
        nodes[&id] = json!({
            "unique_id": id, "resource_type": "test", "name": name, "column_name": column, "attached_node": model,
            "test_metadata": {"name": test, "namespace": namespace, "kwargs": kwargs},
            "config": {
                "meta": {"control_id": source.control}, "severity": "ERROR",
                "fail_calc": "count(*)", "warn_if": "!= 0", "error_if": error_if,
            },
        });
        results.push(json!({
            "unique_id": id, "status": status, "failures": bad,
            "message": (bad > 0).then(|| format!("Got {bad} results, configured to {status} if != 0")),
            "execution_time": run.about(6_000, column) as f64 / 1000.0,
        }));
    }
    let metadata = |artifact: &str| {
        json!({
            "dbt_schema_version": format!("https://schemas.getdbt.com/dbt/{artifact}.json"),
            "dbt_version": run.engine_version, "invocation_id": uuid(run), "generated_at": run.time.plus(seconds as i64),
        })
    };
    let mut manifest = json!({"metadata": metadata("manifest/v12")});
    (manifest["metadata"]["project_name"], manifest["nodes"]) = (project.into(), nodes);
    let file = json!({
        "metadata": metadata("run-results/v6"), "results": results, "elapsed_time": seconds, "args": {"which": "test"},
    });
    (file, Some(manifest))
}

fn parity(run: &Run) -> Value {
    let rows = run.rows();
    let check = |(rule, bad): &(Rule, Option<u64>)| {
        json!({
            "name": format!("{} agrees with the ledger", rule.column()), "rule_id": "parity",
            "result": bad.map_or("error", |bad| rule.outcome(bad)),
            "control_id": run.source.control,
            "dataset": format!("{DATABASE}.{SCHEMA}.{}", run.source.table), "column": rule.column(),
            "thresholds": {"fail_when": [{"greaterThan": 0}]}, "observed": {"value": bad},
            "numerator": bad, "denominator": rows, "row_count": rows,
        })
    };
    json!({
        "tickmark": 1, "engine": Engine::Parity.name_and_version().0, "engine_version": run.engine_version, "source": run.source.name,
        "run_id": uuid(run), "started_at": run.time, "duration_ms": run.about(48_000, "milliseconds"),
        "checks": run.checks.iter().map(check).collect::<Value>(),
    })
}
