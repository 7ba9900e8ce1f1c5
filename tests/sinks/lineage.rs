use std::{fs, process::Command};

use serde_json::{Value, json};

use super::accepting;
use crate::{reference::reference, services, support::*};

fn sealed(sink: &str) -> Home {
    let mut home = Home::new();
    let mut counted = plain("CTL-A", TIME, &["fail", "error"]);
    counted["checks"][0] = json!({
        "name": "fare is given", "result": "fail", "control_id": "CTL-A", "dataset": "trips", "column": "fare",
        "rule_id": "not_null", "observed": { "value": 3 }, "row_count": 120,
    });
    home.emit(&counted, &[]);
    for file in ["great_expectations/1.17.1/fail.result.json", "soda/3.5.6/fail.scan_results.json"] {
        home.ok(&["emit", &sample(file), "--control", "CTL-B"]);
    }
    home.configure(sink);
    home.env.push(("LINEAGE_KEY".into(), "key".into()));
    home
}

#[test]
fn events_over_http_are_valid_and_repeat_alike() {
    let server = accepting();
    let home = sealed(&format!("[sinks.openlineage]\nurl = \"{}\"\napi_key_env = \"LINEAGE_KEY\"", server.url));
    home.ok(&["sinks", "deliver"]).says("sent 3");
    let first = &server.heard()[0];
    assert_eq!((&*first.line, &*first.headers["authorization"]), ("POST /api/v1/lineage", "Bearer key"));
    let facets = &first.json["inputs"][0]["inputFacets"];
    assert_eq!(facets["dataQualityMetrics"]["rowCount"], 120);
    assert_eq!(facets["dataQualityMetrics"]["columnMetrics"], json!({ "fare": { "nullCount": 3 } }));
    assert!(
        items(&facets["dataQualityAssertions"]["assertions"]).iter().map(|it| &it["success"]).eq([false; 2].iter())
    );
    fs::remove_dir_all(home.path("sinks")).unwrap();
    home.ok(&["sinks", "deliver"]);
    let events: Vec<_> = server.heard().into_iter().map(|it| it.json).collect();
    assert_eq!(events[..3], events[3..]);
    let (Some(schemas), root) = (reference("openlineage"), env!("CARGO_MANIFEST_DIR")) else { return };
    let mut validate = Command::new(format!("{root}/.tools/py/bin/python"));
    validate.arg(format!("{root}/tests/sinks/validate.py")).arg(schemas);
    Ran::of(validate.arg(home.write("events.json", json!(events).to_string()))).exits(0).says("6 events");
}

#[test]
fn events_reach_the_kafka_topic() {
    let home = sealed(&format!("[sinks.kafka]\nbrokers = [\"{}\"]", services::kafka()));
    assert_eq!(home.ok(&["sinks", "deliver"]).says("kafka: sent 3").stderr, "");
    let consumed =
        Ran::of(services::python("sinks/consume.py").args([services::kafka(), "openlineage.runs", "3"])).exits(0);
    let consumed: Value = consumed.json();
    let ours = items(&consumed).iter().find(|it| it["key"] == "run:tickmark/CTL-A.ledger").unwrap();
    assert_eq!((text(&ours["event"]["eventTime"]), text(&ours["event"]["inputs"][0]["name"])), (TIME, "trips"));
}
