//! Row changes: `cdc check` on a file alone, and batches sealed one after another.

mod check;
mod sealing;
mod sending;

use std::io::Read;

use serde_json::{Value, json};

use crate::support::{Home, items, text};

const HEADER: &str = "header__change_seq,header__change_oper,header__timestamp,id,amount,name";

fn qlik(name: &str) -> String {
    format!("{}/tests/row_changes/samples/constructed.{name}", env!("CARGO_MANIFEST_DIR"))
}

fn seq(number: u32) -> String {
    format!("2026091506000000{number:019}")
}

/// A Change Table of `FARES`, from rows like `7 U 1,38.00,Ada`, with `;` between them.
fn export(home: &Home, name: &str, rows: &str) -> String {
    let line = |row: &str| {
        let [number, op, cells] = row.trim().splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let number: u32 = number.parse().unwrap();
        format!("{},{op},2026-09-15 06:{:02}:00,{cells}\n", seq(number), number % 60)
    };
    let lines: String = rows.split(';').filter(|row| !row.is_empty()).map(line).collect();
    home.write(&format!("{name}/FARES__ct.csv"), format!("{HEADER}\n{lines}"))
}

/// `CTL-1` takes `FARES`, and masks its `name`.
fn registered() -> Home {
    let home = Home::new();
    home.register("CTL-1", json!({ "match": "dataset=FARES", "change_key": "id", "clear_columns": "id, amount" }));
    home
}

/// The results of the order, the repeats and the chain.
fn results(home: &Home, report: &Value) -> String {
    home.records_of(report).iter().map(|it| text(&it["result"]).to_owned()).collect::<Vec<_>>().join(" ")
}

/// Each break's number, kind and column.
fn breaks(report: &Value) -> Vec<String> {
    let described = |it: &Value| {
        let number = text(&it["change_seq"])[16..].trim_start_matches('0');
        format!("{number} {} {}", text(&it["kind"]), it["column"].as_str().unwrap_or("-"))
    };
    items(&report["breaks"]).iter().map(described).collect()
}

/// Every file beneath a folder, as text, with whatever gzip holds in it unpacked.
fn all_text(folder: std::path::PathBuf) -> String {
    let mut all = String::new();
    for bytes in crate::support::files_in(folder).iter().map(|path| std::fs::read(path).unwrap()) {
        all += &String::from_utf8_lossy(&bytes);
        for at in (0..bytes.len()).filter(|at| bytes[*at..].starts_with(b"\x1f\x8b\x08")) {
            let _ = flate2::read::GzDecoder::new(&bytes[at..]).read_to_string(&mut all);
        }
    }
    all
}
