//! `docs/format.md` and `schemas/` against real archives, by way of programs that share no code with the binary.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use serde_json::json;
use tickmark_archive::{Clock, Vault, index::Sqlite, keys::KeyFiles, store::Folder};
use tickmark_emitter::Emitter;
use tickmark_evidence::{LogName, delegation::Delegation, follow_up::FollowUp};

use crate::{
    direct::logs::{cloudtrail, record},
    scripted::Scripted,
    serving::Serving,
    support::{Home, Ran, files_in, plain, read_json, sample, text},
};

const LOG: &str = "_logs/control/ctl-1";
const WITNESS: &str = "witness.example+249508c7+BLUA1edkYgGS5L41trWmZQbe0d/GGMMZWZHdK+mlT49y";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn python(home: &Home, args: &[&str]) -> Ran {
    let python = repository(".tools/py/bin/python");
    assert!(python.exists(), "there is no .tools/py; run: scripts/test install");
    Ran::of(Command::new(python).args(args).current_dir(home.path("")))
}

fn independent(home: &Home, program: &str, args: &[&str]) -> Ran {
    let program = repository("tests/independent").join(program);
    python(home, &[&[program.to_str().unwrap(), "archive"], args].concat())
}

/// What the independent verifier says of a home's archive.
pub fn independently(home: &Home) -> Ran {
    home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    independent(home, "verify.py", &["key.pem"])
}

/// A full tile, a trail, grants and a rotation; `key.pem` and the last checkpoint, `kept`, lie beside the archive.
fn archive() -> Home {
    let home = Home::new();
    home.register("CTL-1", json!({"match": {"source": "ledger"}, "requires": ["ledger"], "grace": "1h"}));
    for n in 0..258 {
        let run = plain("CTL-1", &format!("2026-01-01T{:02}:{:02}:00Z", n / 60, n % 60), &["pass"]);
        home.write(&format!("runs/{n:03}.json"), run.to_string());
    }
    home.ok(&["emit", "runs"]);
    let token = home.token("auditor", &["--control", "CTL-1", "--period", "2026-Q1"]);
    let server = Serving::start(&mut home.command(&["serve"]));
    server.get("/api/v1/controls", Some(&token));
    server.get("/api/v1/controls/CTL-1/runs/1/proof", Some(&token));
    server.stop();
    home.write("trail.json", cloudtrail(&[record("A", "01T06:00", json!({}))]));
    let flags = ["--bucket", "evidence", "--portal", "portal", "--from", "2026-07-01", "--to", "2026-07-02"];
    home.ok(&[&["access", "import", "trail.json"], &flags[..]].concat());
    home.ok(&["keys", "rotate"]);
    let flags = ["--for", "2026-01-02T00:00:00Z", "--attach", &home.write("note.txt", "Zażółć\n")];
    home.emit(&plain("CTL-1", "2026-01-03T06:00:00Z", &["fail", "warn", "error", "pass"]), &flags);
    home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    home.ok(&["verify", "--seal"]);
    home.write("kept", home.ok(&["checkpoint"]).stdout);
    home
}

fn replace_in(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{old} is not in {}", file.display());
    fs::write(file, text.replacen(old, new, 1)).unwrap();
}

fn remove(file: &Path) {
    fs::remove_file(file).unwrap();
}

#[test]
fn a_verifier_written_from_the_format_agrees_with_ours() {
    let home = archive();
    let verify = |home: &Home, more: &[&str]| independent(home, "verify.py", &[&["key.pem"], more].concat());
    verify(&home, &["--against", "kept", "--secrets", "keys"]).exits(0).says("Intact: 262 records");

    type Damage = fn(&Home);
    let damages: [(Damage, &str); 11] = [
        (|it| replace_in(&it.objects("_direct/events")[0], "analyst", "portal"), "_direct/events/"),
        (|it| replace_in(&it.objects("cde-1")[0], r#""result":"pass""#, r#""result":"fail""#), "not what was sealed"),
        (|it| replace_in(&it.objects("_manifests")[0], "pass", "fail"), "_manifests/ctl-1"),
        (|it| remove(&it.objects("_attachments")[0]), "attachment:"),
        (|it| replace_in(&it.objects(LOG)[7], "ledger", "legder"), "its body is not the one"),
        (|it| remove(&it.path(&format!("archive/{LOG}/entries/000000000259.json"))), "control/ctl-1 entry 259"),
        (|it| remove(&it.objects(&format!("{LOG}/checkpoints"))[0]), "has 259 entries, but once had 260"),
        (|it| replace_in(&it.objects(&format!("{LOG}/tiles"))[0], "ledger", "legder"), "tile 0"),
        (|it| replace_in(&it.objects("_heads")[0], r#""size":1"#, r#""size":3"#), "they were changed"),
        (|it| replace_in(&it.objects("_trail")[0], "auditor@", "someone@"), "its body is not the one"),
        (|it| replace_in(&it.objects("_logs/grants/checkpoints")[0], r"grants\n1\n", r"grants\n2\n"), "no listed key"),
    ];
    for (damage, words) in damages {
        let copy = home.copy();
        damage(&copy);
        verify(&copy, &[]).exits(1).says(words);
        copy.run(&["verify"]).exits(1);
    }

    // Only a checkpoint kept elsewhere shows a catalog that lost its end.
    let copy = home.copy();
    remove(&copy.objects("_logs/catalog/checkpoints")[0]);
    remove(copy.objects("_logs/catalog/entries").last().unwrap());
    verify(&copy, &[]).exits(0);
    verify(&copy, &["--against", "kept"]).exits(1).says("catalog: it has");

    home.write("key.pem", Home::new().ok(&["keys", "export"]).stdout);
    verify(&home, &[]).exits(1).says("first log key is not the one given");
}

#[test]
fn every_object_fits_its_schema() {
    let home = archive();
    for file in ["great_expectations/1.17.1/nonfinite.store.json", "soda/3.5.6/error.scan_results.json"] {
        home.ok(&["emit", &sample(file)]);
    }
    home.ok(&["emit", &sample("dbt/1.9.11/build_fail"), &sample("soda/4.28.0/fail.cloud_payload.json")]);
    home.ok(&["emit", "--error", "out of memory", "--source", "ledger"]);
    let link = home.json(&["link", "create", "--subject", "owner@example.org", "--role", "owner"]);
    home.ok(&["token", "revoke", text(&link["id"]), "--by", "admin@example.org"]);
    home.ok(&["sample", "draw", "--control", "CTL-1", "--period", "2026-01", "--seed", "a", "--size", "2"]);
    let lost = &home.objects("cde-1")[0];
    remove(lost);
    let lost = lost.file_stem().unwrap().to_str().unwrap();
    home.ok(&["explain", lost, "--text", "A disk failed.", "--by", "admin@example.org"]);
    let draw = ["sample", "draw", "--control", "CTL-1", "--period", "2026-01", "--seed", "s", "--size", "2"];
    home.ok(&[&draw[..], &["--bundle", "drawn.zip"]].concat());
    home.run(&[&["bundle", "export", "--output", "export.zip"], &draw[2..]].concat()).says("2 sampled items");

    let (token, server) = (home.token("auditor", &[]), Serving::start(&mut home.command(&["serve"])));
    home.write("whole", server.get("/api/v1/controls/CTL-1/runs/259/proof", Some(&token)));
    home.write("damaged", server.get(&format!("/api/v1/evidence/{lost}/proof"), Some(&token)));
    let population = "/api/v1/controls/CTL-1/population";
    home.write("population", server.get(&format!("{population}?period=2026-01"), Some(&token)));
    home.write("proof", server.get(&format!("{population}/proof?period=2026-01"), Some(&token)));
    server.stop();
    let emitter = Emitter {
        vault: Vault::new(
            Arc::new(Folder::new(home.path("archive"))),
            Arc::new(KeyFiles::new(home.path("keys"))),
            Clock::default(),
            text(&home.json(&["keys", "export"])["fingerprint"]).parse().unwrap(),
        ),
        index: Arc::new(Sqlite::new(home.path("index.db"))),
    };
    let link = home.json(&["link", "create", "--subject", "owner@example.org", "--role", "owner"]);
    emitter.redeem(text(&link["link"]).rsplit('/').next().unwrap()).unwrap();
    emitter.sign_out("a session").unwrap();
    let terms = ["--person", "a@example.org", "--period", "2026", "--to", "2199-01-01", "--second-approver"];
    home.ok(&[&["engagement", "create", "Audit", "--by", "admin@example.org"], &terms[..]].concat());
    emitter.approve("Audit", "second@example.org").unwrap();
    emitter.add_person("Audit", "b@example.org", "admin@example.org", false).unwrap();
    emitter.approve_person("Audit", "b@example.org", "second@example.org").unwrap();
    emitter.withdraw("Audit", None, "admin@example.org").unwrap();
    let [email, issuer, subject] = ["a@example.org", "https://example.org", "a"].map(String::from);
    emitter.bind(&tickmark_evidence::engagement::Binding { email, issuer, subject }).unwrap();
    emitter.unbind("a@example.org", "admin@example.org").unwrap();
    let follow_up = json!({
        "control_id": "CTL-1", "from": "2026-01-02T00:00:00Z", "to": "2026-01-02T00:00:00Z", "by": "owner@example.org",
        "cause": "A late feed", "action": "Loaded again", "resolved": true,
    });
    let follow_up: FollowUp = serde_json::from_value(follow_up).unwrap();
    emitter.vault.append_one(&LogName::Control(follow_up.control_id.clone()), &follow_up).unwrap();
    crate::sign_off::sign_both_ways(&home);
    let delegation = json!({
        "control_id": "CTL-1", "owner": "owner@example.org", "delegate": "deputy@example.org",
        "first_day": "2026-01-01", "last_day": "2026-01-31",
    });
    let delegation: Delegation = serde_json::from_value(delegation).unwrap();
    emitter.vault.append_one(&LogName::Control(delegation.control_id.clone()), &delegation).unwrap();

    home.register("CTL-2", json!({}));
    let slip = ["--control", "CTL-1", "--period", "2026-01-02..2026-01-02", "--belongs-to", "CTL-2"];
    let proposal = home.json(&[&["correction", "propose", "--reason", "A typo", "--by", "Ann"], &slip[..]].concat());
    home.ok(&["correction", "approve", text(&proposal["id"]), "--by", "Bo"]);
    home.emit(&plain("CTL-2", "2026-02-01T06:00:00Z", &["pass"]), &[]);
    let grounds = ["--change-reason", "A second check", "--change-ticket", "CHG-1", "--change-approver", "Bo"];
    home.emit(&plain("CTL-2", "2026-02-02T06:00:00Z", &["pass", "pass"]), &grounds);

    // No witness is needed for the form of its entries.
    let log = home.json(&["witness", "log"]);
    let refusing = Scripted::in_turn(vec![(409, "", b"1000000\n".into())]);
    home.run(&["witness", "add", &refusing.url, "--key", WITNESS]).exits(1);
    home.ok(&["witness", "remove", &refusing.url]);
    let checkpoint = home.ok(&["checkpoint"]).says(text(&log["origin"])).stdout.parse().unwrap();
    emitter.vault.append_one(&LogName::Catalog, &tickmark_evidence::witness::Cosigned { checkpoint }).unwrap();

    let _authority = crate::stamps::authority::stamping(&home);
    home.ok(&["checkpoint"]).says("Stamped");
    let hold = serde_json::json!({ "name": "m", "controls": [], "period": "2026", "released": false, "by": "a", "reason": "r" });
    let hold: tickmark_evidence::retention::Hold = serde_json::from_value(hold).unwrap();
    let horizon = tickmark_evidence::retention::Horizon { until: emitter.vault.clock.now(), reached: true };
    emitter.vault.append_one(&LogName::Catalog, &hold).unwrap();
    emitter.vault.append_one(&LogName::Catalog, &horizon).unwrap();

    for _ in ["whole", "a share"] {
        let mut report = emitter.vault.verify_due(&*emitter.index, 0).unwrap();
        emitter.seal_verification(&mut report, emitter.now(), 0).unwrap();
    }

    // Every schema has met an object.
    let used = independent(&home, "validate.py", &["whole", "damaged", "population", "proof"]).exits(0).stdout;
    let files = files_in(repository("schemas"));
    let names = files.iter().filter_map(|file| file.file_name()?.to_str()?.strip_suffix(".schema.json"));
    let names = names.filter(|name| !["body", "common", "plain"].contains(name)).map(String::from);
    let bodies = read_json(repository("schemas/body.schema.json"));
    let kinds = bodies["$defs"].as_object().unwrap().keys().map(|kind| format!("body/{kind}"));
    assert_eq!(used.lines().map(String::from).collect::<BTreeSet<_>>(), names.chain(kinds).collect());

    replace_in(&home.objects("cde-1")[0], r#""result":"pass""#, r#""result":"ok""#);
    independent(&home, "validate.py", &[]).exits(1).says("'ok' is not one of");
}

#[test]
fn the_worked_example_runs() {
    let example = repository("tests/independent/example.py");
    python(&Home::empty(), &[example.to_str().unwrap()]).exits(0).says("Verified OK");
}

/// A crate embeds only what lies beneath its own folder, so the published DDL is a copy.
#[test]
fn the_published_ddl_is_the_one_in_use() {
    let read = |path| fs::read_to_string(repository(path)).unwrap();
    assert_eq!(read("schemas/index.sqlite.sql"), read("crates/archive/src/index/sqlite.sql"));
}
