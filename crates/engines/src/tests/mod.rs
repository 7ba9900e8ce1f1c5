//! Tests through the public functions, on real output where there is some.

mod dbt;
mod found;
mod gx;
mod input;
mod messages;
mod plain;
mod recipe;
mod samples;
mod soda;

use std::{fs, path::PathBuf};

use serde_json::Value;

use crate::{Check, Execution, Output, ReadError, RowValues, read};

/// Stand for a row value and a credential.
const CELL: &str = "Zofia";
const SECRET: &str = "hunter2hunter2";

fn repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn sample(name: &str) -> Vec<u8> {
    fs::read(repository("tests/samples").join(name)).unwrap()
}

fn sample_json(name: &str) -> Value {
    serde_json::from_slice(&sample(name)).unwrap()
}

fn try_read(file: &Value) -> Result<Output, ReadError> {
    read(file.to_string().as_bytes(), None)
}

fn execution(file: &Value) -> Execution {
    let output = try_read(file).unwrap();
    assert_survives_sending(&output);
    output.executions[0].clone()
}

fn find<'a>(execution: &'a Execution, key: &str) -> &'a Check {
    execution.checks.iter().find(|check| check.key.contains(key)).unwrap()
}

fn part_text(output: &Output, execution: usize, checks: &[usize], rows: RowValues) -> String {
    output.parts(rows).of(execution, checks).into_iter().map(|part| String::from_utf8(part.bytes).unwrap()).collect()
}

/// All that can leave the crate.
fn everything(output: &Output, rows: RowValues) -> String {
    let (file, manifest) = output.for_sending(rows);
    let mut text = format!("{output:?}") + str::from_utf8(&[file, manifest.unwrap_or_default()].concat()).unwrap();
    for (index, execution) in output.executions.iter().enumerate() {
        text += &part_text(output, index, &Vec::from_iter(0..execution.checks.len()), rows);
    }
    text
}

#[track_caller]
fn assert_cleaned(output: &Output) {
    let (without, with) = (everything(output, RowValues::Remove), everything(output, RowValues::Keep));
    assert!(!without.contains(CELL), "a row value is left in {without}");
    assert!(with.contains(CELL), "opting in keeps row values");
    assert!(!with.contains(SECRET) && !without.contains(SECRET), "a secret is left in {with}");
    assert_survives_sending(output);
}

#[track_caller]
fn assert_survives_sending(output: &Output) {
    for rows in [RowValues::Remove, RowValues::Keep] {
        let (file, manifest) = output.for_sending(rows);
        let again = read(&file, manifest.as_deref()).unwrap();
        assert_eq!(again.executions, output.executions);
        assert_eq!(again.for_sending(rows), (file, manifest));
    }
}
