//! `hash-input`, `emit --input`, and the recipe as the manual gives it.

use std::{fs, io::Write, process::Command};

use serde_json::json;
use tickmark_evidence::Digest;

use crate::{routes::caller::Server, support::*};

const TABLE: &str = "trip_id,city,net\nT2,,\"\"\nT1,Kraków,46.40\n";
const MANUAL: &str = include_str!("../docs/reperform.md");

fn block(language: &str) -> &'static str {
    MANUAL.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

fn table(name: &str) -> String {
    format!("{}/tests/tables/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn hash(bytes: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let folder = Home::empty();
    folder.run(&[&["hash-input", &folder.write("table", bytes)], flags].concat())
}

#[track_caller]
fn hash_of(bytes: impl AsRef<[u8]>) -> String {
    hash(bytes, &["--key", "trip_id"]).exits(0).stdout
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

fn latin(text: &str) -> Vec<u8> {
    text.chars().map(|c| c as u8).collect()
}

#[test]
fn every_spelling_of_a_table_has_the_hash_of_the_manuals_lines() {
    let utf_16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let lines =
        "{\"net\": 46.40, \"trip_id\": \"T1\", \"city\": \"Krak\\u00f3w\"}\r\n\n{\"trip_id\":\"T2\",\"net\":\"\"}";
    let spellings: [Vec<u8>; _] = [
        TABLE.into(),
        "NET; City ;TRIP_ID\r\n\"46.40\";\"Kraków\";T1\r\n\r\n\"\";;T2".into(),
        format!("\u{feff}sep=|\n{}", TABLE.replace(',', "|")).into(),
        TABLE.replace('\n', "\r").into(),
        utf_16(format!("\u{feff}{}", TABLE.replace(',', "\t"))),
        utf_16(TABLE.into()),
        latin(TABLE),
        TABLE.replace('\n', ",\n").into(),
        [gzip(&TABLE[..9]), gzip(&TABLE[9..])].concat(),
        lines.into(),
        gzip(lines),
    ];
    for bytes in spellings {
        assert_eq!(hash_of(&bytes), format!("sha256:{}\n", Digest::of(block("text"))), "{}", bytes.escape_ascii());
    }
    // Sealed records name this recipe, so this may never change.
    assert_eq!(hash_of(TABLE), "sha256:3cd36e2fb195b4c2223053baf160d6bb47fd60b559943e09e7bdb14a4dd4bdfe\n");
}

#[test]
fn any_changed_cell_or_row_changes_the_hash() {
    let edits = [
        ("T2,,", "T2,,"),
        ("T2,,", "T2,\"\","),
        ("T2,,", "T2,null,"),
        ("T2,,", "T2, ,"),
        (",\"\"", ","),
        (",,\"\"", ",\"\","),
        ("46.40", "46.4"),
        ("46.40", "9007199254740992"),
        ("46.40", "9007199254740993"),
        ("ó", "o"),
        ("T1,", "t1,"),
        ("city", "town"),
        ("T2,,\"\"\n", ""),
        ("T2,,\"\"\n", "T2,,\"\"\nT2,,\"\"\n"),
        ("T2,,\"\"\n", "T2,,\"\"\n,,\n"),
    ];
    let hashes = std::collections::BTreeSet::from(edits.map(|(from, to)| hash_of(TABLE.replace(from, to))));
    assert_eq!(hashes.len(), edits.len());
    let chosen = |text: &str| hash(text, &["--key", "trip_id", "--columns", "net"]).exits(0).stdout;
    assert_eq!(chosen(&TABLE.replace("Kraków", "Łódź")), hash_of("net,trip_id\n46.40,T1\n\"\",T2\n"));
}

#[test]
fn repeated_keys_are_kept_in_any_order_and_reported() {
    assert_eq!(hash_of("trip_id,n\n1,a\n1,b\n,c\n"), hash_of("trip_id,n\n,c\n1,b\n1,a\n"));
    let ran = hash("trip_id,n\n1,a\n2,a\n1,b\n", &["--key", "trip_id", "--json"]).says("the key is not unique");
    assert_eq!([&ran.json()["rows"], &ran.json()["repeated_keys"]], [3, 1]);
}

#[test]
fn a_long_file_reads_the_same_across_its_chunks() {
    let rows: String = (0..12_000).map(|n| format!("{n},\"a\n{}\"\n", if n > 9000 { "é" } else { "e" })).collect();
    let text = format!("trip_id,city\n{rows}");
    assert_eq!([hash_of(latin(&text)), hash_of(text.replace('\n', "\r\n"))], [hash_of(&text), hash_of(gzip(&text))]);
    let mixed = [latin(&text), latin(&rows), "1,é\n".into()].concat();
    hash(mixed, &["--key", "trip_id"]).exits(2).says("row 9003: it is not valid UTF-8");
}

#[test]
fn parquet_hashes_like_the_text_that_the_manual_gives_its_types() {
    let csv = fs::read_to_string(table("types.csv")).unwrap();
    let flags = ["--key", "id", "--columns", csv.lines().next().unwrap()];
    let [new, old] = ["types.parquet", "old.parquet"].map(|name| fs::read(table(name)).unwrap());
    for bytes in [&new, &old, &gzip(&new)] {
        assert_eq!(hash(bytes, &flags).exits(0).stdout, hash(&csv, &flags).stdout);
    }
    hash(&old, &flags[..2]).exits(2).says("\"legs\" is nested");
    hash(&new[..new.len() - 9], &flags).exits(2).says("export it again");
}

#[test]
fn the_manuals_python_gives_the_same_hashes() {
    assert_eq!(block("python").lines().count(), 10);
    let folder = Home::empty();
    let hard = "\u{feff}K,É, Z \r\na b,\"\u{1}\t\\\u{7f}\r\n\",😀\r\na,\u{2028},\r\na!,\"\",\u{ffff}\r\n\r\n,,\r\na,\u{ffff},1\r\na,😀,1";
    let mut cases = vec![
        (table("types.csv"), vec!["id"]),
        (folder.write("hard.csv", hard), vec!["k"]),
        (folder.write("hard.csv", hard), vec!["z,K", "k"]),
        (folder.write("one.csv", "k\nb\n\na\n"), vec!["k"]),
        (folder.write("end.csv", "k,\nb,\n"), vec!["k"]),
    ];
    let real = crate::reference::reference("../samples/data").into_iter().flat_map(files_in);
    cases.extend(real.map(|path| (path.to_str().unwrap().into(), vec!["trip_id"])));
    for (file, names) in cases {
        let python = format!("{}/.tools/py/bin/python", env!("CARGO_MANIFEST_DIR"));
        let theirs = Ran::of(Command::new(python).args(["-c", block("python"), &file]).args(&names)).exits(0);
        let flags = ["--key", "--columns"].into_iter().zip(names).flat_map(<[_; 2]>::from);
        let args: Vec<_> = ["hash-input", &file].into_iter().chain(flags).collect();
        assert_eq!(folder.ok(&args).stdout, theirs.stdout, "{args:?}");
    }
}

#[test]
fn what_cannot_be_read_one_way_only_is_refused() {
    let packed = gzip(TABLE);
    let cases: [(&[u8], &str); _] = [
        (b"", "it is empty"),
        (b"id,net\n1,2\n", "there is no column \"trip_id\"; the row taken for its header has \"id\", \"net\""),
        (b"trip_id,net,NET\n1,2,3\n", "two columns are named"),
        (b",trip_id\n0,1\n", "column 1 has no name"),
        (b"trip_id,net\n1,2\n3\n", "row 3 has 1 cell"),
        (b"trip_id,net\n1,2,5\n", "row 2 has 3 cells"),
        (b"trip_id,net\n1,\"2\n3,4\n", "a quote is never closed"),
        (b"trip_id,net\n1,\xc3\xa9\n2,\xc3", "row 3: it is not valid UTF-8"),
        (b"trip_id,net\n1,2\n\0\0\0", "zero byte"),
        (b"{\"trip_id\":1}\n{\"trip_id\":", "row 2 is not one JSON object"),
        (b"{\"trip_id\":1,\"trip_id\":2}\n", "row 1 has \"trip_id\" twice"),
        (b"[{\"trip_id\":1}]", "one JSON array"),
        (b"PK\x03\x04", "workbook"),
        (&packed[..packed.len() - 4], "cut short"),
    ];
    for (bytes, words) in cases {
        assert_eq!(hash(bytes, &["--key", "trip_id"]).exits(2).says(words).stdout, "");
    }
    hash(TABLE, &["--key", "trip_id,"]).exits(2).says("not a list of columns");
}

#[test]
fn emit_seals_each_datasets_hash_and_recipe_and_no_row() {
    let (home, sender) = (Home::new(), Home::empty());
    let mut run = plain("CTL-1", TIME, &["pass", "pass"]);
    run["checks"][1]["dataset"] = "marts.payouts".into();
    let (results, trips) = (sender.write("run.json", run.to_string()), sender.write("day=15/trips.csv", TABLE));
    let inputs = [format!("trips={trips}"), format!("payouts={}", table("types.parquet"))];
    let (server, token) = (Server::start(&home, &[]), home.token("emitter", &[]));
    let emit = |flags: &[&str]| {
        let args = [&["emit", &results, "--json", "--server", &server.url], flags].concat();
        Ran::of(sender.command(&args).env("TICKMARK_TOKEN", &token))
    };
    let both = ["--input", &inputs[0], "--input", &inputs[1]];
    emit(&[&both[..], &["--key", "trips=trip_id"]].concat()).exits(2).says("has no key");
    emit(&[&both[..], &["--key", "trip_id", "--columns", "trip=net"]].concat()).exits(2).says("no --input does");
    emit(&["--input", "day=15/trips.csv", "--key", "trip_id"]).exits(2).says("say which dataset");
    assert_eq!(home.records().len(), 0);

    let flags = [&both[..], &["--key", "trip_id", "--key", "payouts=id", "--columns", "payouts=NET"]].concat();
    let records = home.records_of(&emit(&flags).exits(0).json());
    let [first, second] = [0, 1].map(|at| &records[at]["input_state"]);
    assert_eq!(first["input_hash"], hash_of(TABLE).trim());
    assert_eq!(first["file_hash"], format!("sha256:{}", Digest::of(TABLE)));
    assert_eq!(second["input_recipe"], json!({ "name": "tickmark-rows-1", "key": ["id"], "columns": ["id", "net"] }));
    assert!(!home.stored_text("").contains("Kraków"));
    assert_eq!(home.emit(&run, &flags)["runs"][0]["new"], false, "the same run, sealed without the server");
}
