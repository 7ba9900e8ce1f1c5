//! The recipes, with real Great Expectations, dbt, Soda and Airflow.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use serde_json::json;

use crate::{
    serving::Serving,
    support::{Home, Ran, each, edit, files_in},
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const NOT_SEALED: i32 = 70;

/// `CTL-1` is due on the first `days` days of July, and requires the source `payments`.
fn company(days: u8) -> Home {
    let home = Home::new();
    let last = format!("2026-07-0{days}");
    home.register("CTL-1", json!({ "effective_from": "2026-07-01", "effective_to": last, "requires": ["payments"] }));
    home
}

fn results(home: &Home) -> String {
    each(&home.json(&["population", "--control", "CTL-1", "--period", "2026-07"])["items"], "result").join(" ")
}

/// A shell in the home, with the binary, the recipes and the environments in `tools` on its PATH, and no telemetry.
fn shell(home: &Home, tools: &[&str], line: &str) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_tickmark")).parent().unwrap().display();
    let tools: Vec<_> = tools.iter().map(|name| format!("{ROOT}/.tools/{name}/bin:")).collect();
    for folder in &tools {
        assert!(Path::new(folder.trim_end_matches(':')).exists(), "there is no {folder} run scripts/test install");
    }
    let mut command = Command::new("bash");
    command.args(["-c", line]).current_dir(home.path("")).env_clear().env("HOME", home.path(""));
    command.env("PATH", format!("{binaries}:{ROOT}/recipes:{}{}", tools.concat(), std::env::var("PATH").unwrap()));
    command.env("PYTHONPATH", format!("{ROOT}/recipes")).env("LANG", "C.UTF-8").envs(home.env.clone());
    command.envs(["AWS_EC2_METADATA_DISABLED", "DO_NOT_TRACK"].map(|name| (name, "true")));
    let telemetry = ["GX_ANALYTICS_ENABLED", "SODA_CORE_TELEMETRY_ENABLED", "DBT_SEND_ANONYMOUS_USAGE_STATS"];
    command.envs(telemetry.map(|name| (name, "false")));
    command
}

fn run(home: &Home, tools: &[&str], line: &str) -> Ran {
    Ran::of(&mut shell(home, tools, line))
}

/// Runs the command that an error offers, once its cause is mended.
fn send_again(home: &Home, failed: &Ran) {
    let offered = failed.stderr.lines().rev().find_map(|line| Some(&line[line.find("tickmark emit ")?..])).unwrap();
    run(home, &[], &offered.replace("--home nowhere", "")).exits(0);
}

fn dbt_project(home: &Home, driver: &str) {
    home.write("dbt_project.yml", "{name: payments, profile: payments}");
    home.write("profiles.yml", "payments: {target: prod, outputs: {prod: {type: duckdb, path: dbt.duckdb}}}");
    home.write("models/trips.sql", format!("select {driver} as driver"));
    let test = "{not_null: {config: {meta: {control_id: CTL-1}}}}";
    home.write(
        "models/trips.yml",
        format!("models: [{{name: trips, columns: [{{name: driver, data_tests: [{test}]}}]}}]"),
    );
}

#[test]
fn the_gx_action_seals_passes_failures_and_crashes_and_raises_if_it_cannot() {
    let home = company(5);
    let line = format!("python '{ROOT}/tests/recipes/checkpoint.py' pass fail no-table no-chat no-home");
    let ran = run(&home, &["recipes"], &line).exits(0).says("The run was not sealed: error: cannot read nowhere");
    assert_eq!(ran.stdout, "True\nFalse\nFileNotFoundError\nConnectionError\nNotSealed\n", "{}", ran.stderr);
    assert_eq!(home.records().len(), 4);
    send_again(&home, &ran);
    assert_eq!(results(&home), "pass fail exception pass pass");
    assert!(!home.stored_text("").contains("Zofia"));
}

#[test]
fn a_dbt_job_seals_a_failure_and_a_crash_and_keeps_what_it_could_not_seal() {
    let home = company(3);
    let job = |flags: &str| {
        run(&home, &["recipes"], &format!("run-and-seal.sh target/run_results.json payments {flags} -- dbt build"))
    };
    dbt_project(&home, "null");
    job("--for 2026-07-01T00:00:00Z").exits(1);
    dbt_project(&home, "'Zofia'");
    let unsealed = job("--for 2026-07-02T00:00:00Z --home nowhere").exits(NOT_SEALED).says("THE RUN WAS NOT SEALED");
    // This leaves the last run's pass in `target/`.
    home.write("profiles.yml", "{}");
    job("--for 2026-07-03T00:00:00Z").exits(2);
    fs::remove_dir_all(home.path("target")).unwrap();
    send_again(&home, &unsealed);
    assert_eq!(results(&home), "fail pass exception");
}

#[test]
fn a_soda_job_seals_a_failure_and_a_crash() {
    let home = company(2);
    let table = "import duckdb; duckdb.connect('w.duckdb').sql('create table trips as select null::text as driver')";
    run(&home, &["py"], &format!("python -c \"{table}\"")).exits(0);
    home.write("source.yml", "{type: duckdb, name: w, connection: {database: w.duckdb}}");
    let column = "{name: driver, checks: [missing: {attributes: {control_id: CTL-1}}]}";
    home.write("contract.yml", format!("{{dataset: w/main/trips, columns: [{column}]}}"));
    let soda =
        format!("python '{ROOT}/recipes/soda4.py' --data-source source.yml --contract contract.yml --output r.json");
    let job = |day| format!("run-and-seal.sh r.json payments --for 2026-07-0{day}T00:00:00Z -- {soda}");
    run(&home, &["py"], &job(1)).exits(0);
    fs::remove_file(home.path("source.yml")).unwrap();
    run(&home, &["py"], &job(2)).exits(0);
    assert_eq!(results(&home), "fail exception");
}

#[test]
fn a_job_that_is_stopped_writes_nothing_or_finds_the_server_down_is_no_success() {
    let mut home = company(3);
    let job = |day, rest| format!("exec run-and-seal.sh r.json payments --for 2026-07-0{day}T00:00:00Z {rest}");
    run(&home, &[], &job(1, "-- true")).exits(1);

    let mut stopped = shell(&home, &[], &job(2, "-- sh -c 'echo started; exec sleep 600'"));
    let mut stopped = stopped.stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(stopped.stdout.take().unwrap()).lines();
    assert_eq!(said.next().unwrap().unwrap(), "started");
    run(&home, &[], &format!("kill {}", stopped.id())).exits(0);
    assert_eq!(stopped.wait().unwrap().code(), Some(128 + 15));

    // A server of the test's own that hangs up on everyone.
    let down = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let rest = format!("--server http://{} --retries 0 -- false", down.local_addr().unwrap());
    std::thread::spawn(move || down.incoming().for_each(drop));
    home.env.push(("TICKMARK_TOKEN".into(), home.token("emitter", &[])));
    let unsealed = run(&home, &[], &job(3, &rest)).exits(NOT_SEALED).says("is not taking runs");
    assert_eq!(files_in(home.path(".local/state/tickmark/spool")).len(), 1, "{unsealed:?}");
    assert_eq!(home.records().len(), 2);
    assert!(home.stored_text("").contains("sh exited with 143 and wrote no results"));
    run(&home, &[], "run-and-seal.sh r.json payments dbt build").exits(64).says("usage");
}

#[test]
fn an_airflow_task_fills_its_slot_and_fails_if_the_checks_or_the_sealing_do() {
    let mut home = company(2);
    let (token, server) = (home.token("emitter", &[]), Serving::start(&mut home.command(&["serve"])));
    let dag = home.write("airflow/dags/controls.py", fs::read(format!("{ROOT}/recipes/airflow_dag.py")).unwrap());
    edit(dag, "/opt/dbt/payments", home.path("").to_str().unwrap());
    home.env.push(("AIRFLOW__CORE__LOAD_EXAMPLES".into(), "false".into()));
    home.env.push(("AIRFLOW_VAR_TICKMARK_SERVER".into(), format!("http://{}", server.address)));
    dbt_project(&home, "'Zofia'");
    let line = format!("airflow db migrate >&2 && python '{ROOT}/tests/recipes/dag_runs.py' {token}");
    let ran = run(&home, &["airflow", "recipes"], &line).exits(0).says("THE RUN WAS NOT SEALED");
    assert_eq!(fs::read_to_string(home.path("states")).unwrap(), "success failed failed", "{}", ran.stdout);
    assert_eq!(results(&home), "pass fail");
    assert!(home.records().iter().all(|it| it["engine"]["runner"] == "airflow/payments_controls"));
    assert!(!ran.stdout.contains(&token) && !ran.stderr.contains(&token));
}
