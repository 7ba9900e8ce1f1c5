//! `recipes/soda4.py` against real Soda 4 on DuckDB.

use std::{path::Path, process::Command};

use super::*;
use crate::Outcome;

const INSTALL: &str = "python3 -m venv .tools/py && .tools/py/bin/pip install -r tests/requirements.txt";

const TABLE: &str = "import duckdb; duckdb.connect('warehouse.duckdb').sql(\"create table trips as \
    from (values (1, 'Zofia'), (2, null), (2, 'Zofia')) t(id, driver)\")";

const DATA_SOURCE: &str = "{type: duckdb, name: warehouse, connection: {database: warehouse.duckdb}}";

const CONTRACT: &str = "
dataset: warehouse/main/trips
checks:
  - row_count: {attributes: {control_id: CTL-1}}
columns:
  - name: id
    checks: [duplicate: {threshold: {level: warn, must_be: 0}}]
  - name: driver
    checks: [missing: {attributes: {control_id: CTL-2}}]
";

fn python(folder: &Path, args: &[&str]) -> std::process::Output {
    let mut command = Command::new(repository(".tools/py/bin/python"));
    command.args(args).current_dir(folder).env("SODA_CORE_TELEMETRY_ENABLED", "false");
    let output = command.env("AWS_EC2_METADATA_DISABLED", "true").output();
    output.unwrap_or_else(|error| panic!("no Python ({error}); in the repository, run: {INSTALL}"))
}

fn warehouse() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    assert!(python(folder.path(), &["-c", TABLE]).status.success(), "no DuckDB; in the repository, run: {INSTALL}");
    fs::write(folder.path().join("source.yml"), DATA_SOURCE).unwrap();
    folder
}

/// Runs the recipe after the Python statement `first`, and says whether it exited with 0.
fn verify(folder: &Path, contract: &str, first: &str) -> (bool, Execution) {
    fs::write(folder.join("contract.yml"), contract).unwrap();
    let script = format!("import runpy, sys\n{first}\nrunpy.run_path(sys.argv.pop(1), run_name='__main__')");
    let recipe = repository("recipes/soda4.py");
    let flags = ["--data-source", "source.yml", "--contract", "contract.yml", "--output", "results.json"];
    let run = python(folder, &[&["-c", &script, recipe.to_str().unwrap()][..], &flags].concat());
    let file =
        fs::read(folder.join("results.json")).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&run.stderr)));
    let output = read(&file, None).unwrap();
    assert!(!everything(&output, RowValues::Remove).contains(CELL));
    assert_eq!(output.executions[0].source, "warehouse/main/trips");
    (run.status.success(), output.executions[0].clone())
}

#[test]
fn results_are_written_and_a_killed_run_does_not_leave_them_behind() {
    let folder = warehouse();
    let (succeeded, run) = verify(folder.path(), CONTRACT, "");
    assert_eq!((succeeded, &run.error, run.engine_version.as_deref()), (true, &None, Some("4.28.0")));
    let outcomes = ["row_count", "duplicate", "missing"].map(|key| find(&run, key).outcome);
    assert_eq!(outcomes, [Outcome::Pass, Outcome::Warn, Outcome::Fail]);
    let missing = find(&run, "missing");
    assert_eq!(
        (missing.control_id.as_deref(), missing.numerator, missing.denominator),
        (Some("CTL-2"), Some(1), Some(3))
    );

    let die = "import os, soda_core.contracts as c; c.verify_contract_locally = lambda **_: os._exit(9)";
    let (succeeded, run) = verify(folder.path(), CONTRACT, die);
    assert!(!succeeded && run.checks.is_empty() && run.error.unwrap().contains("interrupted"));
}

#[test]
fn a_broken_query_is_an_error_without_the_cell() {
    let check = "  - metric: {query: 'select sum(driver::int) from trips', threshold: {must_be: 0}}\ncolumns:";
    let (_, run) = verify(warehouse().path(), &CONTRACT.replace("columns:", check), "");
    assert_eq!(find(&run, "metric").outcome, Outcome::Error);
    assert!(run.error.unwrap().contains("Could not convert string [removed]"));
}

#[test]
fn a_crash_names_the_contracts_controls() {
    let without_data_source = tempfile::tempdir().unwrap();
    let (succeeded, run) = verify(without_data_source.path(), CONTRACT, "");
    assert!(succeeded && run.error.is_some() && run.checks.is_empty() && run.started_at.is_some());
    assert_eq!(run.named_controls, ["CTL-1", "CTL-2"]);
}
