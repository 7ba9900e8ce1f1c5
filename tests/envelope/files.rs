//! Sealing and verifying without a home.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use serde_json::{Value, json};
use tickmark_tables::envelope::check;

use super::{INPUT, seal, sha256, verify};
use crate::support::*;

/// Each with what stands before its envelope.
const EMBEDDED: &[(&str, &str, &str)] = &[
    ("pretty.json", "{", "\n    \"n\": 12345678901234567890.10,\n    \"inner\": {\"audit\": \"}\\\"\"}\n}\n"),
    ("windows.JSON", "\u{feff}{", "\r\n\t\"é\": NaN\r\n}"),
    ("compact.json", " {", "\"a\":[1,{}],\"b\":\"audit\"}"),
    ("empty.json", "{", " }"),
    ("plain.yaml", "", "a: 1.10  # kept\nb:\n  audit: no\nc: |\n  audit: text"),
    (
        "documents.yml",
        "\u{feff}%YAML 1.2\r\n--- # first\r\n# note\r\n\r\n",
        "a: &x [1]\r\nb: *x\r\n---\r\naudit: 2\r\n",
    ),
    ("front.md", "---\n# note\n", "title: 'Q3'\n---\n\n# Report: a: b\n\n---\naudit: no\n"),
    ("bare.md", "\u{feff}", "# Report\r\n\r\nText\r\n"),
    ("rule.markdown", "", "---\nA rule, and no front matter\n"),
    ("empty.md", "", ""),
];

const BESIDE: &[(&str, &[u8])] = &[
    ("table.csv", b"a,b\r\n1,2\r\n"),
    ("part.parquet", b"PAR1\0\xff\xfePAR1"),
    ("list.json", b"[{\"audit\": 1}]"),
    ("lines.json", b"{\"a\": 1}\n{\"a\": 2}\n"),
    ("own.json", b"{\"a\": 1, \"audit\": {\"firm\": \"x\"}}"),
    ("own.yaml", b"audit:\n  firm: x\n"),
    ("quoted.yaml", b"a: [audit]\n\"audit\": 1\n"),
    ("list.yaml", b"- a\n- b\n"),
    ("flow.yaml", b"{a: 1}\n"),
    ("indented.yaml", b"  a: 1\n"),
    ("toml.md", b"+++\na = 1\n+++\n"),
    ("hollow.md", b"---\n---\nText\n"),
    ("wide.md", b"\xff\xfe#\0 \0A\0"),
];

fn sealed_files() -> Home {
    let home = Home::empty();
    let embedded = EMBEDDED.iter().map(|(name, before, after)| (*name, [*before, *after].concat().into_bytes()));
    for (name, bytes) in embedded.chain(BESIDE.iter().map(|(name, bytes)| (*name, bytes.to_vec()))) {
        home.write(name, &bytes);
        let report = seal(&home, name, &["--parent", "dag/\"tâsk\": #1\n\u{2028}", "--prompt-version", "1.10"]);
        assert_eq!(report["audit"]["output_hash"], sha256(&bytes), "{name}");
        assert_eq!(report["beside"].is_string(), BESIDE.iter().any(|it| it.0 == name), "{name}");
        assert_eq!(home.json(&["envelope", "verify", name])["audit"], report["audit"], "{name}");
    }
    home
}

#[test]
fn sealing_adds_the_envelope_and_changes_nothing_else() {
    let home = sealed_files();
    for (name, before, after) in EMBEDDED {
        let original = sha256([*before, *after].concat());
        assert_eq!(seal(&home, name, &["--run-id", "again"])["audit"]["output_hash"], original, "{name}");
        let sealed = fs::read_to_string(home.path(name)).unwrap();
        let added = sealed.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).expect(name);
        assert!(
            added.matches("job_id").count() == 1 && added.contains("\"again\"") && !added.contains("1.10"),
            "{added}"
        );
        assert!(!after.contains('\r') || !added.replace("\r\n", "").contains('\n'), "{name}");
    }
    for name in ["pretty.json", "compact.json", "empty.json"] {
        assert_eq!(read_json(home.path(name))["audit"]["input_hash"], sha256(INPUT));
    }
    for (name, bytes) in BESIDE {
        assert_eq!(fs::read(home.path(name)).unwrap(), *bytes);
        assert_eq!(read_json(home.path(&format!("{name}.envelope.json")))["audit"]["output_hash"], sha256(bytes));
    }
    assert_eq!(files_in(home.path("")).len(), EMBEDDED.len() + 2 * BESIDE.len() + 1);
    verify(&home, "table.csv.envelope.json").exits(0).says("The hash has no key");
}

/// Each byte changed, dropped, and with a space before it; and one more at the end.
fn edits(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let with = move |at: usize, new: &[u8], old: usize| [&bytes[..at], new, &bytes[at + old..]].concat();
    let each =
        (0..bytes.len()).flat_map(move |at| [with(at, &[bytes[at] ^ 1], 1), with(at, b"", 1), with(at, b" ", 0)]);
    each.chain([with(bytes.len(), b"\n", 0)])
}

#[test]
fn every_edit_shows_and_the_browser_hashes_each_file_alike() {
    let home = sealed_files();
    let mut paths = files_in(home.path(""));
    for name in ["compact.json", "documents.yml", "front.md", "bare.md", "table.csv", "table.csv.envelope.json"] {
        let (bytes, output) = (fs::read(home.path(name)).unwrap(), home.path(name.trim_end_matches(".envelope.json")));
        for (number, edited) in edits(&bytes).enumerate() {
            home.write(name, &edited);
            assert!(!check(&output).unwrap().edits.is_empty(), "{name}: {}", String::from_utf8_lossy(&edited));
            if number < 150 || number + 300 > 3 * bytes.len() {
                paths.push(home.write(&format!("{number}-{name}"), &edited).into());
            }
        }
        home.write(name, bytes);
    }
    let twin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/envelope/twin.js");
    let hashes = Ran::of(Command::new("node").arg(twin).args(&paths)).exits(0).json();
    assert_eq!(items(&hashes).len(), paths.len());
    for (path, hash) in paths.iter().zip(items(&hashes)) {
        assert_eq!(*hash, check(path).unwrap().content_hash, "{}", path.display());
    }
}

#[test]
fn verify_exits_with_1_after_an_edit_and_2_without_an_envelope() {
    let home = Home::empty();
    for (from, to, why) in [("fare: 9", "fare: 8", "its content"), ("ingest", "digest", "envelope_hash")] {
        home.write("out.yaml", "fare: 9\n");
        verify(&home, "out.yaml").exits(2).says("no filled envelope");
        seal(&home, "out.yaml", &[]);
        edit(home.path("out.yaml"), from, to);
        verify(&home, "out.yaml").exits(1).says(why);
    }
    seal(&home, "out.yaml", &[]);
    let sealed = fs::read_to_string(home.path("out.yaml")).unwrap();
    home.write("out.yaml", format!("fare: 9\n{}", sealed.replace("fare: 9\n", "")));
    verify(&home, "out.yaml").exits(1).says("moved");
    verify(&home, "absent.csv").exits(2).says("absent.csv");
}

#[test]
fn a_header_that_the_job_began_is_filled_where_it_stands() {
    let home = Home::empty();
    let header = json!({ "job_id": "ingest", "run_id": "r1", "output_hash": null, "prompt_version": "v3" });
    home.write("out.json", format!("{{\"a\": 1, \"audit\": {header} }}"));
    home.write(
        "out.yaml",
        "a: 1\naudit:\n  job_id: x\n\n  output_hash: null # last\n  prompt_version: v3\n# b\nb: 2\n",
    );
    for (name, content) in [("out.json", "{\"a\": 1 }"), ("out.yaml", "a: 1\n# b\nb: 2\n")] {
        verify(&home, name).exits(2);
        let audit = &seal(&home, name, &[])["audit"];
        assert_eq!((text(&audit["output_hash"]), text(&audit["prompt_version"])), (&*sha256(content), "v3"));
        verify(&home, name).exits(0);
    }
    assert_eq!(read_json(home.path("out.json"))["audit"]["run_id"], "r1");
}

#[test]
fn inputs_are_hashed_as_outputs_are_whatever_their_order() {
    let home = Home::empty();
    home.write("bronze.json", "{\"a\": 1}");
    home.write("silver.csv", "a\n1\n");
    let bronze = seal(&home, "bronze.json", &[])["audit"]["output_hash"].clone();
    let silver = |inputs: &[&str]| {
        let flags = ["envelope", "seal", "silver.csv", "--job", "refine", "--run-id", "r1", "--input"];
        home.json(&[&flags, inputs].concat())
    };
    let first = silver(&["bronze.json", "./in.csv"]);
    let inputs = json!([{ "name": "bronze.json", "hash": bronze }, { "name": "in.csv", "hash": sha256(INPUT) }]);
    assert_eq!(first["audit"]["inputs"], inputs);
    let mut hashes = each(&inputs, "hash");
    hashes.sort();
    assert_eq!(first["audit"]["input_hash"], sha256(hashes.join("\n") + "\n"));
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let again = silver(&["in.csv", "--input", "bronze.json"]);
    assert_eq!((&again["audit"], &again["replaced_run_id"]), (&first["audit"], &Value::Null));
}

#[test]
fn the_mode_and_a_link_stay_and_a_refusal_changes_nothing() {
    let home = Home::empty();
    let target = home.write("runs/1.json", "{}");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o440)).unwrap();
    symlink(&target, home.path("latest.json")).unwrap();
    seal(&home, "latest.json", &[]);
    assert!(home.path("latest.json").is_symlink());
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o440);
    verify(&home, &target).exits(0);

    home.write("taken.csv.envelope.json", "{}");
    for (name, content, input, why) in [
        ("cut.json", "{\"a\": [1", "in.csv", "cut short"),
        ("bad.yaml", "a: 1\nb: c: d\n", "in.csv", "line 2"),
        ("more.yaml", "audit:\n  job_id: a\n  output_hash:\n  reviewer: b\n", "in.csv", "reviewer"),
        ("taken.csv", "a", "in.csv", "in the way"),
        ("good.json", "{}", "absent.csv", "absent.csv"),
        ("good.json", "{}", "runs", "a folder"),
    ] {
        home.write(name, content);
        let before = files_in(home.path(""));
        home.run(&["envelope", "seal", name, "--job", "ingest", "--input", input]).exits(2).says(why);
        assert_eq!((&*fs::read_to_string(home.path(name)).unwrap(), files_in(home.path(""))), (content, before));
    }
    assert!(seal(&home, "cut.json", &["--beside"])["beside"].is_string());
}
