//! Files past a limit are refused by a process that has far less memory than they would take.

use std::{
    fs::{self, File},
    io::{Cursor, Write},
};

use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;
use crate::support::{Ran, TIME, plain};

#[track_caller]
fn refused(home: &Home, args: &[&str], words: &str) {
    Ran::of(&mut capped(home, 128, args)).exits(2).says(words);
}

/// It starts with `start`, and takes no room on the disk.
fn sparse(home: &Home, name: &str, start: &str, mib: u64) {
    File::options().write(true).open(home.write(name, start)).unwrap().set_len(mib << 20).unwrap();
}

fn zip_bomb(name: &str, mib: usize) -> Vec<u8> {
    let (mut zip, spaces) = (ZipWriter::new(Cursor::new(Vec::new())), vec![b' '; MIB]);
    zip.start_file(name, SimpleFileOptions::default()).unwrap();
    (0..mib).for_each(|_| zip.write_all(&spaces).unwrap());
    zip.finish().unwrap().into_inner()
}

#[test]
fn results_past_a_limit_seal_nothing() {
    let home = Home::new();
    let before = home.objects("");
    for (bytes, words) in past_the_limits() {
        refused(&home, &["emit", &home.write("given.json", bytes)], words);
    }
    sparse(&home, "long.json", "{\"a\":", 257);
    refused(&home, &["emit", "long.json"], "larger than the limit of 256 MiB");

    let results = sample(DBT_RESULTS);
    sparse(&home, "huge", "{\"a\":", 1025);
    refused(&home, &["emit", &results, "--manifest", "huge"], "512 MiB");
    refused(&home, &["emit", &results, "--attach", "huge"], "1024 MiB");
    home.write("bomb", bomb("{\"a\":", " ", 513));
    refused(&home, &["emit", &results, "--manifest", "bomb"], "manifest cannot be read: decompressed");
    let metadata = json!({ "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json" });
    let id = "source.a.b.c";
    let nodes = format!(r#"{{"metadata":{metadata},"sources":{{"{id}":{{"meta":{}}}}}}}"#, list_of("{}", 1_000_001));
    let mut freshness = crate::support::read_json(sample("dbt/1.12.8/freshness/sources.json"));
    freshness["results"][0]["unique_id"] = id.into();
    let files = [home.write("sources.json", freshness.to_string()), home.write("nodes", nodes)];
    refused(&home, &["emit", &files[0], "--manifest", &files[1]], "1000000 objects");

    let mut run = plain("CTL-1", TIME, &["pass"; 300]);
    (0..300).for_each(|n| run["checks"][n]["control_id"] = format!("C{n}").into());
    let files = [home.write("many.json", run.to_string()), home.write("notes.txt", "x".repeat(8 * MIB))];
    refused(&home, &["emit", &files[0], "--attach", &files[1]], "2 GiB");
    assert_eq!(home.objects(""), before);
}

#[test]
fn a_manifest_of_200_mb_gives_the_records_that_a_small_one_does() {
    let home = Home::new();
    home.write("target/run_results.json", fs::read(sample(DBT_RESULTS)).unwrap());
    home.write("target/manifest.json", large_manifest());
    assert_eq!(Ran::of(&mut capped(&home, 300, &["emit", "target", "--json"])).exits(0).json()["new_records"], 11);
    assert_eq!(home.json(&["emit", &sample(DBT_RESULTS)])["new_records"], 0);
}

/// It is kept as text, and parsed again for each kind of control.
#[test]
fn large_results_are_cut_as_small_ones_are() {
    let home = Home::new();
    home.register("CTL-K", json!({ "keep_row_values": true }));
    let mut run = plain("CTL-K", TIME, &["fail", "fail", "pass"]);
    run["checks"][0]["rows"] = json!([{ "id": "kept", "amount": 0.1 }]);
    run["checks"][1]["control_id"] = "CTL-R".into();
    run["checks"][1]["rows"] = json!([{ "id": "removed" }]);
    let other = home.copy();
    home.emit(&run, &["--run-id", "1"]);
    run["checks"][1]["rows"] = vec![json!({ "id": "removed" }); 30_000].into();
    other.emit(&run, &["--run-id", "1"]);
    let attached = home.stored_text("_attachments");
    assert!(attached.contains("kept") && !attached.contains("removed"));
    assert_eq!(other.stored_text("_attachments"), attached);
}

#[test]
fn registries_and_lists_past_a_limit() {
    let home = Home::new();
    let alias = |n: usize| format!("a{}: &a{} {}\n", n + 1, n + 1, list_of(&format!(" *a{n} "), 10));
    for (name, bytes, words) in [
        ("aliases.yaml", format!("a0: &a0 x\n{}", String::from_iter((0..12).map(alias))).into_bytes(), "64 MiB"),
        ("deep.yaml", "- ".repeat(100_000).into(), "16 deep"),
        ("bomb.xlsx", zip_bomb("xl/sharedStrings.xml", 129), "128 MiB"),
    ] {
        Ran::of(&mut capped(&home, 256, &["controls", "import", &home.write(name, bytes)])).exits(2).says(words);
    }
    sparse(&home, "huge.csv", "control_id", 1000);
    refused(&home, &["controls", "import", "huge.csv"], "16 MiB");

    home.register("CTL-1", json!({}));
    home.emit(&plain("CTL-1", "2026-01-01T06:00:00Z", &["pass"]), &[]);
    let draw = ["sample", "draw", "--control", "CTL-1", "--period", "2026-01", "--list"];
    refused(&home, &[&draw[..], &["huge.csv"]].concat(), "8 MiB");
    home.write("cells.csv", "a\n".repeat(MIB));
    refused(&home, &[&draw[..], &["cells.csv"]].concat(), "200000 cells");
}

#[test]
fn tables_logs_and_bundles_past_a_limit() {
    let home = Home::new();
    home.write("bomb.gz", bomb("id,a\n", "1,2\n", 2000));
    refused(&home, &["hash-input", "bomb.gz", "--key", "id"], "200 times its size");
    refused(&home, &["cdc", "check", "bomb.gz", "--key", "id"], "200 times its size");
    let parquet = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tables/bomb.parquet");
    refused(&home, &["hash-input", parquet, "--key", "id"], "200 times its size");

    home.configure(crate::direct::logs::SETTINGS);
    refused(&home, &["access", "import", &home.write("trail.gz", bomb("{\"Records\":", " ", 2000))], "256 MiB");
    let record = format!("{{\"Records\":[{{\"a\":{}}}]}}", list_of("{\"a\":0}", 500_000));
    refused(&home, &["access", "import", &home.write("trail.json", record)], "2 MiB");

    home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    home.write("bomb.zip", zip_bomb("bundle.json", 129));
    refused(&home, &["bundle", "verify", "bomb.zip", "--key", "key.pem"], "far more than a bundle holds");
    sparse(&home, "huge", "", 1000);
    refused(&home, &["bundle", "verify", "bomb.zip", "--key", "key.pem", "--against", "huge"], "1 MiB");
}

#[test]
fn an_output_of_one_long_line_takes_its_envelope_in_little_memory() {
    let home = Home::empty();
    sparse(&home, "out.md", &"word ".repeat(1000), 100);
    home.write("in.txt", "input");
    Ran::of(&mut capped(&home, 64, &["envelope", "seal", "out.md", "--job", "j", "--input", "in.txt"])).exits(0);
    Ran::of(&mut capped(&home, 64, &["envelope", "verify", "out.md"])).exits(0);
}
