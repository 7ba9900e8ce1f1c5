mod drafts;
mod files;
mod values;
mod workbooks;

use std::collections::HashMap;

use jiff::civil::date;
use tickmark_evidence::definition::{Frequency, MatchRule, Requirement};

use super::*;

const CSV: &str = include_str!("samples/controls.csv");
const YAML: &str = include_str!("samples/controls.yaml");

fn glob(text: &str) -> Option<String> {
    Some(text.into())
}

/// What the samples say.
fn clean() -> Vec<Definition> {
    let trips = Definition {
        control_id: "CTL-TRIP-002".parse().unwrap(),
        cde_id: "CDE-TRIP".parse().unwrap(),
        title: "Trips are fresh".into(),
        owner: "trips@example.org".into(),
        frequency: Frequency::Minutes(15),
        time_zone: "UTC".into(),
        offset_minutes: 0,
        quarter_start_month: 2,
        exempt_dates: vec![],
        effective_from: date(2026, 7, 31),
        effective_to: None,
        grace_seconds: None,
        follow_up_days: None,
        follow_up_warnings: false,
        regulations: vec![],
        match_rules: vec![],
        requires: vec![],
        keep_row_values: false,
        production_environments: Vec::new(),
        row_changes: None,
        due_business_days: None,
        holidays: Vec::new(),
        about: Default::default(),
    };
    let payments = Definition {
        control_id: "CTL-PAY-001".parse().unwrap(),
        cde_id: "CDE-PAY".parse().unwrap(),
        title: "Fares, tips and café vouchers add up".into(),
        owner: "payments@example.org".into(),
        frequency: Frequency::Daily,
        time_zone: "Europe/Warsaw".into(),
        offset_minutes: 390,
        exempt_dates: vec![date(2026, 4, 6), date(2026, 12, 25)],
        effective_from: date(2026, 1, 15),
        effective_to: Some(date(2027, 3, 31)),
        grace_seconds: Some(7200),
        follow_up_days: Some(10),
        follow_up_warnings: true,
        regulations: vec!["SOX 404".into(), "BCBS 239".into()],
        match_rules: vec![
            MatchRule { engine: glob("dbt"), dataset: glob("*.fct_*"), ..Default::default() },
            MatchRule { tag: glob("sox"), ..Default::default() },
        ],
        requires: vec![
            Requirement { source: glob("payments"), ..Default::default() },
            Requirement { source: glob("trips"), check: glob("not_null*"), column: glob("fare") },
        ],
        ..trips.clone()
    };
    vec![payments, trips]
}

fn csv_rows() -> Vec<Vec<String>> {
    crate::delimited::Records::new(CSV.chars(), ',').map(|record| record.unwrap().fields).collect()
}

fn written(rows: &[Vec<String>], separator: &str) -> String {
    let cell = |text: &String| format!("\"{}\"", text.replace('"', "\"\""));
    rows.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>().join(separator) + "\n").collect()
}

#[track_caller]
fn assert_refused(file_name: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    let message = read(file_name, bytes.as_ref(), 2).expect_err(cause).0;
    assert!(message.starts_with(file_name) && message.contains(cause), "{cause:?} is not in: {message}");
}

#[track_caller]
fn assert_clean(file_name: &str, bytes: impl AsRef<[u8]>, warnings: &[&str]) {
    let registry = read(file_name, bytes.as_ref(), 2).unwrap();
    assert_eq!(registry.definitions, clean());
    let as_told = registry.remarks.warnings.iter().zip(warnings).all(|(line, part)| line.contains(part));
    assert!(as_told && registry.remarks.warnings.len() == warnings.len(), "{:?}", registry.remarks.warnings);
}
