//! Encodings, bad input and limits.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use tickmark_evidence::Digest;

use super::*;
use crate::{decode, limits, wants_manifest};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn with_thresholds(json: &str) -> Result<Output, ReadError> {
    let check = format!(r#"{{"name": "n", "result": "pass", "thresholds": {{"x": {json}}}}}"#);
    read(format!(r#"{{"tickmark": 1, "engine": "e", "source": "s", "checks": [{check}]}}"#).as_bytes(), None)
}

#[test]
fn encodings_read_alike() {
    for name in ["soda/4.28.0/fail.cloud_payload.json", "dbt/1.12.8/build_fail/run_results.json"] {
        let expected = read(&sample(name), None).unwrap().executions;
        let text = format!("{:#}\n", sample_json(name)).replace('\n', "\r\n");
        for text in [format!("\u{feff}{text}"), text] {
            let little: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [gzip(&little), gzip(text.as_bytes()), little, big, text.into_bytes()] {
                let output = read(&bytes, None).unwrap();
                assert_eq!(output.executions, expected);
                assert_eq!(output.original_sha256, Digest::of(&bytes));
                assert_eq!(wants_manifest(&bytes), name.starts_with("dbt"));
            }
        }
    }
}

#[test]
fn numbers_that_a_double_cannot_hold_become_strings() {
    let huge = "9".repeat(400);
    let given =
        format!(r#"[NaN, -Infinity, 9007199254740991, -9007199254740992, {huge}, 1e999, 1e20, "a\" NaN\ud83d"]"#);
    let output = with_thresholds(&given).unwrap();
    let expected =
        json!(["NaN", "-Infinity", 9007199254740991_u64, "-9007199254740992", huge, "1e999", 1e20, "a\" NaN\u{fffd}"]);
    assert_eq!(output.executions[0].checks[0].thresholds.as_ref().unwrap()["x"], expected);
    assert_survives_sending(&output);
}

#[test]
fn other_files_are_not_results() {
    let catalog = br#"{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/catalog/v1.json"}}"#;
    let suite = br#"{"name": "s", "expectations": [{"type": "t"}], "meta": {"great_expectations_version": "1.0.0"}}"#;
    let files: [&[u8]; 13] = [
        catalog,
        suite,
        b"select 1",
        b"{{ config(materialized='table') }}",
        b"[2026-09-15 06:00:00] started",
        b"{\"info\": 1}\n{\"info\": 2}\n",
        b"\x8f\xa8metadata\x00\xff",
        b"{}",
        br#"{"eventType": "COMPLETE", "run": {"runId": "1"}}"#,
        br#"{"check_runs": [{"results": {"success": true}}]}"#,
        &sample("dbt/1.9.11/build_pass/manifest.json"),
        &sample("soda/4.28.0/http_exchange.json"),
        &sample("soda/4.28.0/fail.stdout.txt"),
    ];
    for (index, file) in files.into_iter().enumerate() {
        assert!(matches!(read(file, None), Err(ReadError::NotResults(_))), "file {index}");
    }
}

#[test]
fn damaged_files_are_broken_and_say_why() {
    let whole = sample("great_expectations/1.17.1/pass.result.json");
    let zipped = gzip(&whole);
    let files: [(&[u8], &str); 10] = [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (&[0; 64], "zero bytes"),
        (&whole[..whole.len() / 2], "cut short"),
        (&zipped[..zipped.len() - 4], "gzip"),
        (&zipped[..5], "gzip"),
        (&[whole.as_slice(), &whole].concat(), "a file of its own"),
        (b"{'success': True}", "json.dump"),
        (b"{\"name\": \"Krak\xf3w\"}", "UTF-8"),
        (br#"{"success": false, "success": true}"#, "repeats a member"),
    ];
    for (file, cause) in files {
        assert!(matches!(read(file, None), Err(ReadError::Broken(text)) if text.contains(cause)), "{cause}");
    }
    for end in (0..whole.len() - 2).step_by(37) {
        assert!(matches!(read(&whole[..end], None), Err(ReadError::Broken(_))), "cut at {end}");
    }
}

#[test]
fn limits_hold() {
    let nested = |depth: usize| with_thresholds(&("[".repeat(depth) + &"]".repeat(depth)));
    assert!(nested(limits::MAX_DEPTH - 4).is_ok());
    assert!(matches!(nested(limits::MAX_DEPTH - 3), Err(ReadError::TooLarge(_))));

    let long = format!("{{{}}}", " ".repeat(5000));
    for bytes in [gzip(long.as_bytes()), long.into_bytes()] {
        assert!(decode::text(&bytes, 5002).is_ok());
        assert!(matches!(decode::text(&bytes, 5001), Err(ReadError::TooLarge(_))));
    }
    let many = json!({"definitionName": "d", "hasErrors": false, "checks": vec![0; limits::MAX_CHECKS + 1]});
    assert!(matches!(try_read(&many), Err(ReadError::TooLarge(_))));

    let validations = vec![json!({"success": true, "results": [], "statistics": {}, "meta": {}}); 10_001];
    let mut checkpoint = sample_json("great_expectations/1.17.1/checkpoint.describe.json");
    checkpoint["validation_results"] = validations.into();
    assert!(matches!(try_read(&checkpoint), Err(ReadError::TooLarge(why)) if why.contains("validations")));
}

#[test]
fn what_checks_share_counts_for_each() {
    let check = crate::Check { dataset: Some("d".repeat(limits::MIB)), ..Default::default() };
    let mut tally = limits::Tally::default();
    let taken = (0..600).take_while(|_| tally.all([check.clone()]).is_ok()).count();
    assert_eq!(taken, 128);
}

#[test]
fn a_large_gzip_reads_as_its_text() {
    let text = format!("{{\"é\": \"{}\"}}", "0123456789".repeat(limits::MIB));
    assert!(decode::text(&gzip(text.as_bytes()), text.len()).unwrap() == text);
}
