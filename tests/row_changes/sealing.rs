//! `emit` of row changes, into a home.

use std::{fs, process::Stdio};

use super::*;
use crate::support::{each, plain};

fn emit(home: &Home, rows: &str) -> String {
    results(home, &home.json(&["emit", &export(home, "next", rows)]))
}

#[test]
fn the_chain_runs_across_batches_and_needs_no_index() {
    let home = registered();
    assert_eq!(emit(&home, "1 I 1,38.00,Secret; 2 I 2,5,Secret; 3 I 3,5,Secret"), "pass pass pass");
    assert_eq!(emit(&home, "4 B 2,5,Secret; 4 U 4,6,Secret"), "pass pass pass");
    home.emit(&plain("CTL-1", "2026-09-15T06:04:00Z", &["pass"]), &[]);
    fs::remove_file(home.path("index.db")).unwrap();
    assert_eq!(emit(&home, "5 B 1,380.00,Secret; 5 U 1,1,Secret"), "pass pass fail");
    assert_eq!(emit(&home, "6 D 4,6,Secret; 7 I 2,5,Secret"), "pass pass pass");
    assert_eq!(emit(&home, "8 D 3,5,Secret too"), "pass pass fail", "a masked column is checked too");
    assert_eq!(emit(&home, "9 TRUNCATE ,,"), "pass pass pass");
    assert_eq!(emit(&home, "10 I 1,5,Secret"), "pass pass pass");
    assert_eq!(emit(&home, "11 D 2,5,Secret"), "pass pass fail");
    assert_eq!(emit(&home, "12 U 1,6,Secret"), "pass pass exception");
    home.ok(&["reindex"]);
    assert_eq!(home.findings(&[]), [""; 0]);
    assert_eq!(home.json(&["verify"])["leftovers"], 0);
    let stored = all_text(home.path("archive"));
    assert!(stored.contains(r#""last_recorded":"38.00""#) && stored.contains(r#""amount":"380.00""#));
    assert!(
        !stored.contains("Secret")
            && !String::from_utf8_lossy(&fs::read(home.path("index.db")).unwrap()).contains("Secret")
    );

    home.ok(&[
        "sample",
        "draw",
        "--control",
        "CTL-1",
        "--period",
        "2026-09-15..2026-09-15",
        "--seed",
        "s",
        "--size",
        "1",
        "--bundle",
        "b.zip",
    ]);
    let key = home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    home.ok(&["bundle", "verify", "b.zip", "--key", &key]);
}

#[test]
fn batches_that_repeat_overlap_or_come_late() {
    let home = registered();
    let first = export(&home, "first", "1 I 1,5,a; 2 B 1,5,a; 2 U 1,6,a");
    assert_eq!(home.json(&["emit", &first, "--dry-run"])["runs"][0]["result"], "pass");
    let [once, again] = [(); 2].map(|()| home.json(&["emit", &first])["runs"][0].take());
    assert_eq!(
        [&once["new"], &again["new"], &again["evidence_ids"]],
        [&json!(true), &json!(false), &once["evidence_ids"]]
    );
    assert_eq!(emit(&home, "2 B 1,5,a; 2 U 1,6,a; 3 B 1,6,a; 3 U 1,7,a"), "pass pass pass");
    assert_eq!(emit(&home, "3 B 1,6,a; 3 U 1,70,a"), "pass fail pass");
    assert_eq!(emit(&home, "6 B 1,7,a; 6 U 1,8,a"), "pass pass pass", "the version that was sealed first counts");
    // It comes late, and shows that the before-image of change 6 was not the last state after all.
    assert_eq!(emit(&home, "4 B 1,7,a; 4 U 1,9,a"), "fail pass fail");
    assert_eq!(emit(&home, "7 D 1,8,a"), "pass pass pass", "the last state is the last by change_seq");
    let staging = home.json(&["emit", &export(&home, "next", "8 I 1,1,a"), "--env", "staging"]);
    assert_eq!([results(&home, &staging), emit(&home, "9 I 1,2,a")], ["pass pass pass"; 2]);

    let empty = export(&home, "next", "");
    home.run(&["emit", &empty]).exits(2).says("--at");
    let quiet = home.json(&["emit", &empty, "--at", "2026-09-16T06:00:00Z"]);
    assert!(home.records_of(&quiet).iter().all(|record| record["zero_rows"] == true));
}

#[test]
fn racing_senders_are_each_checked_against_the_others() {
    let home = registered();
    // Whichever comes first, the others state its change differently. Two of the six are the same batch.
    let files = [0, 0, 1, 2, 3, 4].map(|n| export(&home, &format!("f{n}"), &format!("1 I 1,{n},a")));
    let racing = files.map(|file| home.command(&["emit", &file]).stdout(Stdio::null()).spawn().unwrap());
    assert!(racing.map(|mut child| child.wait().unwrap().success()).iter().all(|ok| *ok));
    let count = |result: &str| {
        let query = "SELECT count(*) FROM evidence_index WHERE check_name LIKE 'No change is%' AND result = ?";
        home.index().query_row(query, [result], |row| row.get::<_, i64>(0)).unwrap()
    };
    home.ok(&["reindex"]);
    assert_eq!([count("pass"), count("fail")], [1, 4]);
    assert_eq!(home.findings(&[]), [""; 0]);
}

#[test]
fn another_mask_key_is_refused_and_lost_history_is_no_pass() {
    let home = registered();
    emit(&home, "1 I 1,5,a");
    let (next, before) = (export(&home, "next", "2 D 1,5,a"), home.objects(""));
    home.run(&["emit", &next, "--mask-keys", "other"]).exits(2).says("cdc new-key");
    home.ok(&["cdc", "new-key", "--control", "CTL-1", "--mask-keys", "other"]);
    home.run(&["cdc", "new-key", "--control", "CTL-1", "--mask-keys", "other"]).exits(2).says("never rotated");
    home.run(&["emit", &next, "--mask-keys", "other"]).exits(2).says("masked under another key");
    home.run(&["emit", &export(&home, "bad", "2 I 2,5,a; 3 I ,5,a")]).exits(2).says("row 3");
    home.run(&["emit", &home.write("other.csv", "a,b\n1,2\n")]).exits(2).says("row 1: this is no Audit Table");
    let mut forged = plain("CTL-1", "2026-09-15T06:04:00Z", &["pass"]);
    forged["engine"] = "qlik_replicate".into();
    home.run(&["emit", &home.write("forged.json", forged.to_string())]).exits(2).says("kept for row changes");
    assert_eq!(home.objects(""), before);

    let unmasked = home.copy();
    unmasked.register("CTL-1", json!({ "match": "dataset=FARES", "change_key": "id", "clear_columns": "*" }));
    assert_eq!(emit(&unmasked, "2 D 1,5,a"), "pass pass exception");
    fs::remove_file(before.iter().find(|path| fs::read(path).unwrap().starts_with(b"\x1f\x8b")).unwrap()).unwrap();
    assert_eq!(emit(&home, "2 D 1,5,a"), "exception exception exception");
}

#[test]
fn each_control_gets_only_its_own_tables_of_an_audit_table() {
    let home = Home::new();
    home.register("CTL-1", json!({ "match": "dataset=FARES", "change_key": "id", "clear_columns": "*" }));
    home.register(
        "CTL-2",
        json!({ "match": "dataset=HR.*", "change_key": "id, WAGES.person", "clear_columns": "WAGES.*" }),
    );
    let row = |(number, (schema, table, record)): (u32, (&str, &str, Value))| {
        let row = json!({ "change_seq": seq(number), "operation": "INSERT", "schema_name": schema, "table_name": table, "change_record": record });
        format!("{row}\n")
    };
    let rows = [
        ("PAY", "FARES", json!({ "id": 1, "note": "a fare" })),
        ("HR", "WAGES", json!({ "person": 1, "note": "a wage" })),
        ("HR", "NOTES", json!({ "id": 1, "note": "a secret" })),
        ("PAY", "OTHER", json!({ "note": "unclaimed" })),
    ];
    let report = home.json(&["emit", &home.write("audit.jsonl", (1..).zip(rows).map(row).collect::<String>())]);
    assert_eq!(each(&report["runs"], "control_id"), ["CTL-1", "CTL-2"]);
    assert!(report["warnings"].to_string().contains(r#"\"PAY.OTHER\" are NOT sealed"#), "{report}");
    let holders = |words: &str| {
        let holds = |path: &&std::path::PathBuf| all_text(path.to_path_buf()).contains(words);
        Vec::from_iter(home.objects("").iter().filter(holds).map(|path| path.to_str().unwrap().contains("ctl-1")))
    };
    assert_eq!(["a fare", "a wage", "a secret", "unclaimed"].map(holders), [vec![true], vec![false], vec![], vec![]]);
    assert!(holders("WAGES").iter().all(|is_first| !is_first));
}

#[test]
fn a_target_table_is_known_by_its_controls_settings() {
    let home = Home::new();
    let headers =
        json!({ "operation": "op", "time": "at", "user": "who", "table": "fares", "time_zone": "Europe/Warsaw" });
    home.register("CTL-1", json!({ "match": "dataset=FARES", "change_key": "id", "change_headers": headers }));
    let report =
        home.json(&["emit", &home.write("t.csv", "id,amount,op,at,who\nSecret,5,U,2026-09-15 08:00:00,dba\n")]);
    assert_eq!([&report["runs"][0]["time"], &report["runs"][0]["result"]], ["2026-09-15T06:00:00Z", "exception"]);
    let stored = all_text(home.path("archive"));
    assert!(stored.contains(r#""user":"dba""#) && !stored.contains("Secret"));
}

#[test]
fn a_partial_update_does_not_hide_an_earlier_state() {
    let home = registered();
    emit(&home, "1 I 1,38,a");
    let rows = ["B", "U"].map(|op| format!("{},{op},2026-09-15 06:02:00,1,a\n", seq(2))).concat();
    home.ok(&["emit", &home.write("FARES__ct.csv", format!("{}\n{rows}", HEADER.replace(",amount", "")))]);
    assert_eq!(emit(&home, "3 B 1,380,a; 3 U 1,381,a"), "pass pass fail");
}

#[test]
fn a_load_that_contradicts_the_trail_is_no_pass() {
    let home = registered();
    assert_eq!(emit(&home, "1 I 1,38,a; 2 REFRESH 1,38,a; 3 B 1,38,a; 3 U 1,39,a"), "pass pass pass");
    assert_eq!(emit(&home, "4 REFRESH 1,390,a; 5 B 1,390,a; 5 U 1,391,a"), "pass pass exception");
}

#[test]
fn no_control_takes_another_tables_export() {
    let home = Home::new();
    for (control, table) in [("CTL-A", "PAY.FARES"), ("CTL-B", "TARGET"), ("CTL-C", "OTHER")] {
        let (rule, headers) = (format!("dataset={table}"), format!("table={table}"));
        home.register(
            control,
            json!({ "match": rule, "change_key": "id", "clear_columns": "*", "change_headers": headers }),
        );
    }
    let rows = fs::read(export(&home, "first", "1 I 1,38,a")).unwrap();
    assert_eq!(each(&home.json(&["emit", "first/FARES__ct.csv"])["runs"], "control_id"), ["CTL-A"]);
    home.run(&["emit", &home.write("HR.FARES__ct.csv", &rows)]).exits(2).says("no control takes");
    home.run(&["emit", &home.write("nameless.csv", &rows)]).exits(2).says("say which with --dataset");
}

#[test]
fn a_table_under_another_name_does_not_start_anew_and_pass() {
    let home = registered();
    let emit_as = |name: &str, rows: &str| {
        let report = home.json(&["emit", &home.write(name, fs::read(export(&home, "rows", rows)).unwrap())]);
        (results(&home, &report), json!([report["warnings"], home.records_of(&report)[2]["exception"]]).to_string())
    };
    assert_eq!(emit_as("PAY.FARES__ct.csv", "1 I 1,38,a").0, "pass pass pass");
    assert_eq!(emit_as("pay.fares__CT.csv", "2 B 1,380,a; 2 U 1,39,a").0, "pass pass fail");
    let (results, said) = emit_as("pay.FARES__ct.csv", "3 I 2,5,b; 4 D 2,5,b; 5 D 1,390,a");
    assert_eq!(results, "exception exception exception");
    assert!(said.contains("not taken for the schema") && said.contains("the trail also has PAY.FARES"), "{said}");
    assert_eq!(emit_as("FARES__ct.csv", "6 I 3,5,c").0, "pass pass pass");
    assert_eq!(emit_as("PAY.FARES__ct.csv", "7 I 4,5,d").0, "exception exception exception");
    assert_eq!(emit_as("HR.FARES__ct.csv", "8 I 1,5,e; 9 D 1,5,e").0, "exception exception exception");
    assert_eq!(emit_as("HR.FARES__ct.csv", "10 I 1,5,e").0, "pass pass pass");
}

#[test]
fn a_table_without_its_schema_goes_to_no_two_tables_controls() {
    let home = Home::new();
    for (control, rule) in [("CTL-A", "dataset=PAY.FARES"), ("CTL-B", "dataset=HR.FARES"), ("CTL-C", "dataset=*.FARES")]
    {
        home.register(control, json!({ "match": rule, "change_key": "id", "clear_columns": "*" }));
    }
    let file = export(&home, "a", "1 I 1,38,a");
    home.run(&["emit", &file]).exits(2).says("the export of \"HR.FARES\" and of \"PAY.FARES\"");
    let audit =
        format!("change_seq,operation,table_name,change_record\n{},INSERT,FARES,\"{{\"\"id\"\":1}}\"\n", seq(1));
    home.run(&["emit", &home.write("audit.csv", audit)]).exits(2).says("export its schema_name");
    assert_eq!(home.records().len(), 0);
    assert_eq!(each(&home.json(&["emit", &file, "--dataset", "pay.fares"])["runs"], "control_id"), ["CTL-A", "CTL-C"]);
}
