//! Engines' output.

use tickmark_engines::{Output, RowValues, clean_message, read, read_events, wants_manifest, without_credentials};

const DBT_RESULTS: &[u8] = include_bytes!("../../tests/samples/dbt/1.12.8/build_fail/run_results.json");

/// A server reads what a sender has cleaned, and must seal the same runs as the sender would.
fn survives_sending(output: &Output) {
    let (file, manifest) = output.for_sending(RowValues::Remove);
    for (at, execution) in output.executions.iter().enumerate() {
        output.parts(RowValues::Keep).of(at, &[0]);
        output.parts(RowValues::Remove).of(at, &Vec::from_iter(0..execution.checks.len()));
    }
    if !output.executions.is_empty() {
        assert_eq!(read(&file, manifest.as_deref()).unwrap().executions, output.executions);
    }
}

pub fn results(bytes: &[u8]) {
    wants_manifest(bytes);
    match read(bytes, None) {
        Ok(output) => survives_sending(&output),
        Err(_) => assert!(read_events(bytes).is_err()),
    }
}

pub fn manifest(bytes: &[u8]) {
    read(DBT_RESULTS, Some(bytes)).iter().for_each(survives_sending);
}

pub fn message(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    without_credentials(&text);
    let cleaned = clean_message(&text);
    assert_eq!(clean_message(&cleaned), cleaned);
}
