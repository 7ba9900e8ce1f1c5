//! What never reaches the archive, or another control's part of it.

use std::fs;

use serde_json::{Value, json};
use tickmark_evidence::Digest;

use crate::support::*;

#[test]
fn row_values_are_sealed_only_for_the_control_that_opts_in() {
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["fail", "fail"]));
    home.register("CTL-2", json!({ "keep_row_values": true }));
    run["checks"][0]["rows"] = json!([{ "driver": "first-driver" }]);
    run["checks"][1]["rows"] = json!([{ "driver": "second-driver", "password": "hunter2" }]);
    run["checks"][1]["control_id"] = "CTL-2".into();
    home.emit(&run, &[]);
    let all = home.stored_text("");
    assert!(!all.contains("first-driver") && !all.contains("hunter2"));
    assert!(home.stored_text("_attachments/ctl-2").contains("second-driver"));
    assert_eq!(all.matches("second-driver").count(), 1);

    let manifest = read_json(&home.objects("_manifests/ctl-1")[0]);
    assert!(items(&manifest["removed"]).contains(&json!("rows")));
    assert_eq!(manifest["original_sha256"], Digest::of(run.to_string()).to_string());
}

#[test]
fn each_kind_of_github_token_is_removed() {
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["pass"]));
    let tokens = ["gho", "ghp", "ghr", "ghs", "ghu"].map(|kind| format!("{kind}_{}", "Zq7".repeat(12)));
    run["checks"][0]["thresholds"] = json!({ "allowed": tokens });
    home.emit(&run, &[]);
    assert_eq!(home.records()[0]["rule"]["thresholds"]["allowed"], json!(vec!["[removed]"; 5]));
    assert!(!home.stored_text("").contains("Zq7"));
}

#[test]
fn dbts_vars_and_environment_are_removed() {
    let (home, mut results) = (Home::new(), read_json(sample("dbt/1.12.8/build_fail/run_results.json")));
    results["args"]["vars"] = json!({ "salt": "secret-in-vars" });
    results["args"]["invocation_command"] = "dbt build --vars '{salt: secret-in-vars}'".into();
    results["metadata"]["env"] = json!({ "JOB": "secret-in-env" });
    home.emit(&results, &["--manifest", &sample("dbt/1.12.8/build_fail/manifest.json")]);
    assert_eq!(home.records().len(), 11);
    assert!(!home.stored_text("").contains("secret-in-"));
}

#[test]
fn secrets_in_flags_are_removed() {
    let home = Home::new();
    let error = "no connection to postgres://dq:hunter2@db.example.org/dw\ntoken: hunter3\ncannot cast 'Jo Doe' to int";
    let report = home.json(&["emit", "--error", error, "--source", "ledger"]);
    assert!(text(&home.records_of(&report)[0]["exception"]["message"]).starts_with("no connection to postgres://"));
    home.emit(&plain("CTL-1", TIME, &["pass"]), &["--snapshot", "https://files.example.org/v7?sig=hunter4"]);
    let all = home.stored_text("");
    assert!(all.contains("files.example.org/v7") && all.contains("\"--error\"") && all.contains("\"--snapshot\""));
    assert!(!all.contains("hunter") && !all.contains("Doe"));
}

#[test]
fn a_controls_objects_never_name_another_control() {
    let home = Home::new();
    home.run(&["emit", &sample("")]).exits(2).says("2 files refused");
    let controls = home.json(&["controls", "list"]);
    let controls = each(&controls["controls"], "control_id");
    assert!(controls.len() > 5);
    for own in &controls {
        let prefixes = ["_attachments", "_manifests", "_logs/control", "unassigned"];
        let stored = prefixes.map(|prefix| home.stored_text(&format!("{prefix}/{}", own.to_lowercase())));
        assert!(stored.iter().all(|text| !text.is_empty()), "{own}");
        for other in controls.iter().filter(|other| *other != own && **other != "UNASSIGNED") {
            assert!(!stored.concat().contains(other), "{own} shows {other}");
        }
    }
    let name = "assert_net_equals_gross_minus_commission";
    let shows = |id: &&str| home.stored_text(&format!("_attachments/{}", id.to_lowercase())).contains(name);
    // One of dbt-ol's events has this test as an assertion that names no control.
    assert_eq!(Vec::from_iter(controls.iter().copied().filter(shows)), ["CTL-CDE-SWR-003-003", "UNASSIGNED"]);
}

#[test]
fn a_report_needs_the_opt_in_and_raw_output_is_never_attached() {
    let home = Home::new();
    let file = home.write("result.json", plain("CTL-1", TIME, &["pass"]).to_string());
    let (report, rules) = (home.write("docs.html", "<html>rows</html>"), home.write("rules.yml", "max: 0"));
    home.run(&["emit", &file, "--attach", &report]).exits(2).says("keep_row_values");
    home.run(&["emit", &file, "--attach", &sample("soda/4.28.0/fail.cloud_payload.json")]).exits(2).says("secrets");
    assert!(home.objects("_attachments").is_empty());

    home.register("CTL-1", json!({ "keep_row_values": true }));
    home.ok(&["emit", &file, "--attach", &report, "--attach", &rules]);
    for path in [report, rules] {
        let bytes = fs::read(path).unwrap();
        let key = format!("archive/_attachments/ctl-1/2026-09/{}", Digest::of(&bytes));
        assert_eq!(fs::read(home.path(&key)).unwrap(), bytes);
    }
}

/// Each holds `Zq7` wherever it is secret, and the host `db.example.org`.
const ADDRESSES: [&str; 30] = [
    "postgresql://etl:Zq7/Zq7@db.example.org:5432/ledger",
    "postgresql://etl:12/Zq7@db.example.org/ledger",
    "postgresql://etl:Zq7@Zq7#Zq7?Zq7@db.example.org/ledger",
    "postgresql://etl:Zq7 Zq7'Zq7@db.example.org/ledger",
    "postgresql://db.example.org/ledger?user=a@b&sslpassword=Zq7@Zq7.com&Zq7",
    "mongodb+srv://etl:Zq7@db.example.org/?authMechanismProperties=AWS_SESSION_TOKEN:Zq7",
    "redis://:Zq7@db.example.org:6379/0",
    "https://Zq7@db.example.org/a.csv",
    "https://db.example.org/a.csv?sv=1&code=Zq7#access=Zq7",
    "https://db.example.org/api/webhooks/1/Zq7",
    "abfss://marts@db.example.org/a?sp=r&sig=Zq7",
    "mssql+pyodbc://db.example.org/?odbc_connect=UID%3Ddq%3BPWD%3DZq7",
    "mssql+pyodbc://db.example.org/?odbc_connect=DRIVER={ODBC Driver 18};Phrase=Zq7 Zq7",
    "jdbc:sqlserver://db.example.org:1433;user=a@b;password={Zq7}}Zq7; Zq7@Zq7};databaseName=a",
    "jdbc:databricks://db.example.org:443/default;AuthMech=11;Auth_Thing=Zq7;ssl=1",
    "jdbc:snowflake://db.example.org/?db=a&private_key_base64=Zq7",
    "jdbc:db2://db.example.org:50000/LEDGER:user=dq;phrase=Zq7;",
    "jdbc:teradata://db.example.org/USER=dq,LOGDATA=Zq7",
    "jdbc:bigquery://https://db.example.org/bigquery/v2:443;OAuthPvtKey=Zq7",
    "jdbc:mysql://etl:Zq7@db.example.org/a",
    "jdbc:exa:db.example.org:8563;user=dq;phrase=Zq7",
    "jdbc:oracle:thin:billing/Zq7@//db.example.org:1521/FIN",
    "jdbc:oracle:thin:billing/\"Zq7@Zq7/Zq7\"@db.example.org:1521:FIN",
    "oracle+cx_oracle://billing:Zq7@db.example.org:1521/?service_name=FIN",
    "billing/Zq7@db.example.org:1521/FIN",
    "etl:Zq7@tcp(db.example.org:3306)/ledger",
    "Driver={ODBC Driver 18};Server=tcp:db.example.org,1433;Uid=dq;Phrase={Zq7; Zq7}",
    "Phrase=Zq7;Data Source=db.example.org;User ID=dq;Password=Zq7 Zq7",
    "Endpoint=sb://db.example.org/;SharedAccessKeyName=a;SharedAccessKey=Zq7",
    "host=db.example.org port=5432 sslphrase='Zq7 Zq7'",
];

#[test]
fn no_drivers_secret_is_sealed_and_a_message_keeps_the_host() {
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["error"; ADDRESSES.len()]));
    for (n, address) in ADDRESSES.iter().enumerate() {
        run["checks"][n]["message"] = format!("no answer from {address} (twice)").into();
        run["checks"][n]["snapshot"] = (*address).into();
        run["checks"][n]["thresholds"] = json!({ *address: 1, "sql": format!("attach '{address}' as ledger") });
    }
    run["notes"] = json!(ADDRESSES);
    let records = home.records_of(&home.emit(&run, &["--runner", ADDRESSES[0]]));
    let is_right = |record: &&Value| {
        let message = text(&record["exception"]["message"]);
        !record.to_string().contains("Zq7")
            && message.contains("db.example.org")
            && !["ledger", "FIN", "etl", "a.csv", "dq"].iter().any(|it| message.contains(it))
    };
    let wrong = records.iter().filter(|it| !is_right(it));
    let shown = |it: &Value| {
        json!([it["exception"]["message"], it["input_state"]["snapshot_pointer"], it["rule"]["thresholds"]]).to_string()
    };
    assert_eq!(Vec::from_iter(wrong.map(shown)), [""; 0]);
    assert!(!home.stored_text("").contains("Zq7"));

    // A server cleans again what its sender has cleaned, and must read the same.
    let log = |it| json!({ "level": "error", "message": format!("could not connect to {it} with the driver") });
    let scan = json!({ "scanStartTimestamp": TIME, "logs": ADDRESSES.map(log) });
    for file in [run, scan] {
        let output = tickmark_engines::read(file.to_string().as_bytes(), None).unwrap();
        let sent = output.for_sending(tickmark_engines::RowValues::Remove).0;
        assert_eq!(tickmark_engines::read(&sent, None).unwrap().executions, output.executions);
        let sent = String::from_utf8(sent).unwrap();
        assert!(sent.contains("postgresql://db.example.org/[removed]") && !sent.contains("Zq7"));
    }

    for pointer in [
        "scott/Zq7@ORCL",
        "dq:Zq7@xy123/dw",
        "md:dw?duck_token=Zq7",
        "Account=xy;Phrase=Zq7",
        "Phrase = Zq7; Server = a",
    ] {
        home.emit(&plain("CTL-1", TIME, &["pass"]), &["--snapshot", &format!("trips={pointer}"), "--error", pointer]);
        assert!(!home.stored_text("").contains("Zq7"), "{pointer}");
    }
    for error in [
        "HTTPSConnectionPool(host='chat.example.org', port=443): Max retries exceeded with url: /services/Zq7",
        "404 for url: chat.example.org/services/Zq7",
        "cannot parse postgresql://etl:Zq7",
        "password: Zq7 Zq7",
        "failed: snowsql --password Zq7",
        "next=postgresql%3A%2F%2Fetl%3AZq7%40db",
    ] {
        home.ok(&["emit", "--error", error, "--source", "ledger"]);
        assert!(!home.stored_text("").contains("Zq7"), "{error}");
    }
}

#[test]
fn what_only_looks_like_an_address_with_a_secret_stays() {
    let kept = [
        "abfss://marts@lake.dfs.core.windows.net/trips/year=2026/a@b.parquet",
        "s3://lake/webhooks/trips.parquet?versionId=3HL4",
        "snowflake://dw.marts.trips@2026-09-15T06:00:00Z",
        "delta://marts.trips@v12",
        "jdbc:postgresql://db.example.org:5432/ledger",
        "https://example.org/spec.json#/$defs/Event",
        "registry.example.org/dq:1.2@sha256:00ff",
        "org/repo/.github/workflows/dq.yml@refs/heads/main",
        r"^https?://[^@]+@\w+$",
        "select 1 from t where host='a' and port=5 and url like 'http://%' and mail like '%@example.org'",
        "checks for t:\n  - missing_count(token) = 0",
    ];
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["pass"]));
    run["checks"][0]["thresholds"] = json!({ "values": kept });
    home.emit(&run, &[]);
    assert_eq!(home.records()[0]["rule"]["thresholds"]["values"], json!(kept));
}

/// Puts an unknown member into every object, but for those whose names are the user's.
fn plant(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(plant),
        Value::Object(members) => {
            let users = ["batch_identifiers", "expect", "given", "kwargs", "params", "profiling"];
            members.iter_mut().filter(|(name, _)| !users.contains(&name.as_str())).for_each(|(_, it)| plant(it));
            if !members.keys().any(|name| name.contains("::")) {
                members.insert("novel".into(), json!({ "phrase": "Zq7" }));
            }
        }
        _ => {}
    }
}

#[test]
fn a_member_that_is_not_known_is_named_and_not_sealed_at_any_depth() {
    for name in [
        "anomalo/constructed.get_run_result.json",
        "dbt/1.12.8/build_fail/run_results.json",
        "dbt/1.12.8/freshness/sources.json",
        "great_expectations/0.18.22/fail.checkpoint.json",
        "great_expectations/1.25.0/error.result.json",
        "openlineage/python-1.56.0/http_plain.body.json",
        "soda/3.5.6/fail.scan_results.json",
        "soda/4.28.0/fail.cloud_payload.json",
    ] {
        let (home, mut file) = (Home::new(), read_json(sample(name)));
        let mut manifest = read_json(sample("dbt/1.12.8/build_fail/manifest.json"));
        [&mut file, &mut manifest].into_iter().for_each(plant);
        home.write("manifest.json", manifest.to_string());
        home.emit(&file, &["--control", "CTL-1"]);
        let stored = home.stored_text("");
        assert_eq!(stored.find("Zq7").map(|at| &stored[at - 200..at]), None, "{name}");
        assert!(items(&read_json(&home.objects("_manifests")[0])["removed"]).contains(&json!("novel")), "{name}");
    }
}

#[test]
fn the_sql_of_sodas_profiling_is_a_row_value() {
    let (home, mut scan) = (Home::new(), read_json(sample("soda/3.5.6/pass.scan_results.json")));
    scan["queries"][0] = json!({ "name": "1.dw.profiling-pay-net-histogram", "sql": "select 98765.0 <= net" });
    home.emit(&scan, &["--control", "CTL-1"]);
    let stored = home.stored_text("_attachments");
    assert!(!stored.contains("98765.0") && stored.contains("SELECT"));
}

#[test]
fn a_file_that_holds_a_credential_is_not_attached() {
    let home = Home::new();
    let file = home.write("result.json", plain("CTL-1", TIME, &["pass"]).to_string());
    let profile = "shop:\n  outputs:\n    prod:\n      user: dq\n      password: Zq7\n";
    let mut zipped = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zipped.start_file("profiles.yml", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut zipped, profile.as_bytes()).unwrap();
    for (name, bytes) in [
        ("profiles.yml", profile.as_bytes().to_vec()),
        ("profiles.yml", profile.replace("password", "pass").into()),
        ("profiles.yml", profile.replace("Zq7", "\"{{ env_var('PASSWORD', 'Zq7') }}\"").into()),
        ("profiles.yml", profile.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("profiles.yml.gz", crate::direct::logs::gzip(profile)),
        ("project.zip", zipped.finish().unwrap().into_inner()),
        (".env", "export AWS_SECRET_ACCESS_KEY=Zq7".into()),
        (".pgpass", "db:5432:dw:dq:Zq7".into()),
        ("account.json", r#"{"private_key": "Zq7"}"#.into()),
        ("id", "-----BEGIN OPENSSH PRIVATE KEY-----\nZq7".into()),
        ("job.log", format!("connecting to {}", ADDRESSES[0]).into()),
        ("job.log", ADDRESSES[13].into()),
    ] {
        let ran = home.run(&["emit", &file, "--attach", &home.write(name, bytes)]).exits(2).says("credential");
        assert!(!ran.stderr.contains("Zq7"));
    }
    assert!(home.objects("_attachments").is_empty());
    let harmless = "password: \"{{ env_var('PASSWORD') }}\"\ntoken: ${TOKEN}\nDone. PASS=8 WARN=0\n\
                    - missing_count(password) = 0\nsee https://example.org:8443/a?page=2";
    home.ok(&["emit", &file, "--attach", &home.write("notes.txt", harmless)]);
}

#[test]
fn an_attachment_goes_only_to_the_controls_that_the_sender_names() {
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["pass", "pass"]));
    run["checks"][1]["control_id"] = "CTL-2".into();
    let args = ["emit", &home.write("result.json", run.to_string()), "--attach", &home.write("pay.txt", "salaries")];
    home.run(&args).exits(2).says("CTL-1, CTL-2").says("--attach-to");
    home.run(&[&args[..], &["--attach-to", "CTL-3"]].concat()).exits(2).says("none of its controls");
    assert!(home.records().is_empty());
    home.ok(&[&args[..], &["--attach-to", "ctl-2"]].concat()).says("Sealed 2 runs");
    assert!(home.stored_text("_attachments/ctl-2").contains("salaries"));
    assert!(!home.stored_text("_attachments/ctl-1").contains("salaries"));
    assert!(!home.stored_text("_manifests/ctl-1").contains("pay.txt"));
}
