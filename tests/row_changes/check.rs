//! `cdc check`.

use super::*;
use crate::support::{Ran, each};

fn check(file: &str, flags: &[&str]) -> Ran {
    Home::empty().run(&[&["cdc", "check", file, "--json", "--key"], flags].concat())
}

#[test]
fn the_samples_get_their_right_answers() {
    for name in [
        "DRIVER_EARNINGS__ct.csv",
        "DRIVER_EARNINGS__ct.with_user.jsonl",
        "audit_table.csv",
        "audit_table.b_rows.jsonl",
    ] {
        let report = check(&qlik(name), &["trip_id"]).exits(0).json();
        assert_eq!([&report["changes"], &report["breaks"]], [&json!(10), &json!([])], "{name}");
        assert_eq!(report["tables"].as_object().unwrap().values().next().unwrap()["compared"], 7, "{name}");
    }
    for name in ["DRIVER_EARNINGS__ct.broken_chain.csv", "audit_table.broken_chain.jsonl"] {
        let report = check(&qlik(name), &["trip_id"]).exits(1).json();
        let [found] = items(&report["breaks"]) else { panic!("{report}") };
        assert_eq!(
            ["change_seq", "key", "column", "last_recorded", "before_image"].map(|member| text(&found[member])),
            ["20260915060006850000000000000001013", "T100001", "net_amount", "38.00", "380.00"]
        );
    }
    let blind = check(&qlik("DRIVER_EARNINGS__ct.after_image_only.csv"), &["trip_id"]).exits(2).json();
    assert_eq!((each(&blind["checks"], "result"), &blind["changes"]), (vec!["pass", "pass", "exception"], &json!(10)));
}

#[test]
fn each_history_gets_its_verdicts() {
    let home = Home::empty();
    let cases: &[(&str, &str, &[&str])] = &[
        // NULL is not the empty string, and no number is rounded.
        ("1 I 1,5,; 2 B 1,5,\"\"; 2 U 1,6,a", "pass pass fail", &["2 changed name"]),
        ("1 I 1,9007199254740993,a; 2 D 1,9007199254740992,a", "pass pass fail", &["2 changed amount"]),
        ("1 I 9007199254740993,1,a; 2 I 9007199254740992,2,a; 3 D 9007199254740993,1,a", "pass pass pass", &[]),
        // A key moves, and frees the old one.
        ("1 I 1,5,a; 2 B 1,5,a; 2 U 2,5,a; 3 I 1,7,b; 4 D 2,6,a", "pass pass fail", &["4 changed amount"]),
        ("1 I 1,5,a; 2 I 2,5,a; 3 B 1,5,a; 3 U 2,5,a", "pass pass fail", &["3 vanished -"]),
        ("1 I 1,5,a; 2 D 1,,; 3 I 1,6,a", "pass pass pass", &[]),
        ("1 I 1,5,a; 2 D 1,,; 3 B 1,5,a; 3 U 1,6,a", "pass pass fail", &["3 appeared -"]),
        ("1 I 1,5,a; 2 I 2,5,a; 3 TRUNCATE ,,; 4 I 1,6,a; 5 D 2,5,a", "pass pass fail", &["5 appeared -"]),
        // The two rows of an update come in either order, and a redelivery is no finding.
        ("1 I 1,5,a; 2 U 1,6,a; 2 B 1,5,a; 1 I 1,5,a; 2 B 1,5,a; 2 U 1,6,a; 9 D 1,6,a", "pass pass pass", &[]),
        ("1 I 1,5,a; 1 I 1,50,a", "pass fail pass", &[]),
        ("1 I 1,5,a; 2 B 1,5,a; 2 U 1,6,a; 2 B 1,4,a", "pass fail pass", &[]),
        ("2 B 1,5,a; 2 U 1,6,a; 1 I 1,5,a", "fail pass pass", &[]),
        ("2 B 1,5,a; 2 U 1,6,a", "pass pass exception", &[]),
        ("1 I 1,5,a; 2 B 1,5,a", "pass pass exception", &[]),
    ];
    for (rows, verdicts, found) in cases {
        let status = if verdicts.contains("fail") { 1 } else { 2 * i32::from(verdicts.contains("exception")) };
        let report = check(&export(&home, "a", rows), &["id"]).exits(status).json();
        assert_eq!(each(&report["checks"], "result").join(" "), *verdicts, "{rows}");
        assert_eq!(breaks(&report), *found, "{rows}");
    }
}

#[test]
fn other_prefixes_target_tables_and_parquet_are_read() {
    let home = Home::empty();
    let original = std::fs::read_to_string(qlik("DRIVER_EARNINGS__ct.broken_chain.csv")).unwrap();
    let renamed = home.write("EARNINGS_log.csv", original.replace("header__", "CDC_"));
    let report = check(&renamed, &["TRIP_ID,currency", "--header", "suffix=_log"]).exits(1).json();
    assert_eq!([&report["breaks"][0]["table"], &report["breaks"][0]["key"]], ["EARNINGS", "T100001,BRL"]);

    let target = home.write(
        "fares.csv",
        "id,amount,op,at,who\n1,5,INSERT,2026-09-15 06:00:00,a\n1,6,UPDATE,2026-09-15 06:00:01,b\n",
    );
    check(&target, &["id"]).exits(2).says("row 1").says("operation=COLUMN");
    let report = check(&target, &["id", "--header", "operation=op", "--header", "time=at", "--header", "user=who"])
        .exits(2)
        .json();
    assert_eq!((each(&report["checks"], "result"), &report["changes"]), (vec!["exception"; 3], &json!(2)));

    let parquet = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tables/FARES__ct.parquet");
    let found = &check(parquet, &["id"]).exits(1).json()["breaks"][0];
    assert_eq!(
        [&found["key"], &found["last_recorded"], &found["before_image"]],
        ["9007199254740993", "38.00", "380.00"]
    );
}

#[test]
fn bad_input_is_named_by_its_row() {
    let home = Home::empty();
    check(&export(&home, "a", "1 I 1,5,a"), &["trip_id"]).exits(2).says("row 2: there is no key column \"trip_id\"");
    check(&export(&home, "a", "1 I 1,5,a; 2 I ,5,a"), &["id"]).exits(2).says("row 3: the key column \"id\" is NULL");
    check(&export(&home, "a", "1 X 1,5,a"), &["id"]).exits(2).says("row 2: the operation is \"X\"");
    check(&export(&home, "a", ""), &["id"]).exits(2).says("no change");
    let rounded = home.write("b.csv", format!("{HEADER}\n2.02609E+34,I,2026-09-15 06:00:00,1,5,a\n"));
    check(&rounded, &["id"]).exits(2).says("row 2: the change_seq");
    let audit = std::fs::read_to_string(qlik("audit_table.csv")).unwrap();
    let broken = home.write("c.csv", audit.replacen("\"\"14.73\"\",", "\"\"14.73\"\"", 1));
    let ran = check(&broken, &["trip_id"]).exits(2).says("row 3: change_record holds broken JSON");
    assert!(!ran.stderr.contains("14.73"));
}
