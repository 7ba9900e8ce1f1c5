//! Damage, and what `verify`, `explain` and `reindex` make of it.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::*;

/// CTL-1 has a definition and then four runs, the second of which failed; CTL-2 has one run.
struct Sealed {
    home: Home,
    /// Of each run's one record.
    ids: Vec<String>,
}

impl Sealed {
    fn new() -> Self {
        let home = Home::new();
        home.register("CTL-1", json!({}));
        let runs = [("CTL-1", "pass"), ("CTL-1", "fail"), ("CTL-1", "pass"), ("CTL-1", "pass"), ("CTL-2", "pass")];
        let seal = |(n, (control, result)): (usize, (&str, &str))| {
            text(&home.emit(&plain(control, &hour(24 * 20 * n), &[result]), &[])["runs"][0]["evidence_ids"][0]).into()
        };
        let ids = runs.into_iter().enumerate().map(seal).collect();
        home.ok(&["checkpoint"]);
        Self { home, ids }
    }

    fn record(&self, run: usize) -> PathBuf {
        self.home.record_path(&self.ids[run])
    }

    fn entry(&self, index: u64) -> PathBuf {
        self.home.path(&format!("archive/_logs/control/ctl-1/entries/{index:012}.json"))
    }

    fn manifest_key(&self, index: u64) -> String {
        let body: Value = serde_json::from_str(text(&read_json(self.entry(index))["body"])).unwrap();
        text(&body["manifest"]["key"]).into()
    }

    fn attachment_key(&self, index: u64) -> String {
        text(&read_json(self.object(&self.manifest_key(index)))["attachments"][0]["key"]).into()
    }

    fn object(&self, key: &str) -> PathBuf {
        self.home.path("archive").join(key)
    }

    fn sql(&self, statement: &str, run: usize) {
        assert_eq!(self.home.index().execute(statement, [&self.ids[run]]).unwrap(), 1);
    }

    fn finding(&self, kind: &str, run: usize) -> String {
        format!("{kind} {}", self.ids[run])
    }
}

/// Does some damage, and gives the findings that it must cause.
type Damage = fn(&Sealed) -> Vec<String>;

const DAMAGE: &[Damage] = &[
    |it| {
        edit(it.record(1), "\"fail\"", "\"pass\"");
        vec![it.finding("record_changed", 1)]
    },
    |it| {
        fs::remove_file(it.record(4)).unwrap();
        vec![it.finding("record_missing", 4)]
    },
    |it| {
        let [a, b] = [0, 2].map(|run| fs::read(it.record(run)).unwrap());
        fs::write(it.record(0), b).unwrap();
        fs::write(it.record(2), a).unwrap();
        vec![it.finding("record_changed", 0), it.finding("record_changed", 2)]
    },
    |it| {
        edit(it.object(&it.attachment_key(2)), "\"fail\"", "\"pass\"");
        fs::remove_file(it.object(&it.attachment_key(1))).unwrap();
        vec![
            format!("attachment_changed {}", it.attachment_key(2)),
            format!("attachment_missing {}", it.attachment_key(1)),
        ]
    },
    |it| {
        it.sql("UPDATE evidence_index SET result = 'pass' WHERE evidence_id = ?", 1);
        it.sql("DELETE FROM evidence_index WHERE evidence_id = ?", 0);
        it.sql("INSERT INTO evidence_index (evidence_id, control_id, entry_index) VALUES (? || 'f', 'CTL-1', 1)", 2);
        vec![
            it.finding("index_row_changed", 1),
            it.finding("index_row_missing", 0),
            it.finding("index_row_added", 2) + "f",
        ]
    },
    |it| {
        edit(it.entry(0), "daily", "weekly");
        vec!["entry_changed control/ctl-1 entry 0".into()]
    },
    |it| {
        fs::remove_file(it.entry(4)).unwrap();
        vec!["entry_missing control/ctl-1 entry 4".into()]
    },
];

#[track_caller]
fn assert_findings(home: &Home, mut expected: Vec<String>) {
    let mut found = home.findings(&[]);
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn each_damage_is_found_alone_and_all_are_found_at_once() {
    let sealed = Sealed::new();
    sealed.home.ok(&["verify"]).says("Intact: 5 records, 5 runs");
    for damage in DAMAGE {
        let copy = Sealed { home: sealed.home.copy(), ids: sealed.ids.clone() };
        assert_findings(&copy.home, damage(&copy));
    }
    assert_findings(&sealed.home, DAMAGE.iter().flat_map(|damage| damage(&sealed)).collect());
    sealed.home.run(&["verify"]).exits(1).says("11 findings").says("tickmark explain").says("from a backup");
}

#[test]
fn no_object_can_be_changed_or_emptied_unnoticed() {
    let Sealed { home, .. } = Sealed::new();
    home.token("auditor", &[]);
    home.ok(&["keys", "rotate"]);
    // Turns and summaries are no evidence.
    let is_evidence =
        |path: &PathBuf| ["turns", "summaries"].iter().all(|it| !path.starts_with(home.path("archive/_logs").join(it)));
    for path in home.objects("").into_iter().filter(is_evidence) {
        let bytes = fs::read(&path).unwrap();
        let mut changed = bytes.clone();
        let digit = (bytes.len() / 2..).find(|at| bytes[*at].is_ascii_alphanumeric()).unwrap();
        changed[digit] = if bytes[digit] == b'1' { b'2' } else { b'1' };
        for damaged in [changed, Vec::new()] {
            fs::write(&path, &damaged).unwrap();
            assert!(!home.findings(&[]).is_empty(), "{}: {}", path.display(), String::from_utf8_lossy(&damaged));
        }
        fs::write(&path, bytes).unwrap();
    }
    home.ok(&["verify"]);
}

#[test]
fn a_changed_or_lost_manifest_is_named() {
    let it = Sealed::new();
    edit(it.object(&it.manifest_key(2)), "\"fail\"", "\"pass\"");
    fs::remove_file(it.object(&it.manifest_key(3))).unwrap();
    let expected =
        [format!("manifest_changed {}", it.manifest_key(2)), format!("manifest_missing {}", it.manifest_key(3))];
    assert_findings(&it.home, expected.into());
}

#[test]
fn a_log_that_is_cut_short_or_gone_is_found_even_after_reindex() {
    let it = Sealed::new();
    fs::remove_file(it.entry(4)).unwrap();
    fs::remove_file(&it.home.objects("_logs/control/ctl-1/checkpoints")[0]).unwrap();
    fs::remove_dir_all(it.object("_logs/control/ctl-2")).unwrap();
    it.home.run(&["reindex"]).exits(1);
    // Pinning the heads again must not make the shorter logs the true ones.
    it.home.ok(&["checkpoint"]);
    let found = it.home.findings(&[]);
    assert_eq!(found[..2], ["log_missing control/ctl-2", "log_cut_short control/ctl-1"]);

    let file = it.home.write("new.json", plain("CTL-1", TIME, &["pass"]).to_string());
    it.home.run(&["emit", &file]).exits(2).says("restore it");
    it.home.ok(&["emit", &file, "--control", "CTL-3"]);
}

#[test]
fn a_control_or_a_period_limits_what_is_read() {
    let it = Sealed::new();
    fs::remove_file(it.record(1)).unwrap();
    it.home.ok(&["verify", "--control", "ctl-2"]).says("1 record, 1 run").says("only CTL-2 was checked");
    assert_eq!(it.home.json(&["verify", "--period", "2026-03"])["records"], 2);
    assert_eq!(it.home.findings(&["--control", "CTL-1", "--period", "2026-01"]), [it.finding("record_missing", 1)]);
    it.home.run(&["verify", "--control", "CTL-9"]).exits(2).says("no control CTL-9");
}

#[test]
fn the_parts_together_find_what_the_whole_finds_and_each_thing_once() {
    let it = Sealed::new();
    (3..9).for_each(|n| drop(it.home.emit(&plain(&format!("CTL-{n}"), TIME, &["pass"]), &[])));
    it.home.token("auditor", &[]);
    let parts = || ["1/3", "2/3", "3/3"].map(|part| it.home.run(&["verify", "--json", "--part", part]).json());
    assert!(parts().iter().all(|part| part["records"] != 0 && part["findings"] == json!([])));
    it.home.ok(&["verify", "--part", "2/3"]).says("only part 2 of 3 was checked");

    DAMAGE.iter().for_each(|damage| drop(damage(&it)));
    edit(&it.home.objects("_logs/grants/entries")[0], "auditor", "auditer");
    for (id, control) in [("a", "CTL-NONE"), ("b", "no id"), ("c", "ctl-2")] {
        let sql = "INSERT INTO evidence_index (evidence_id, control_id, entry_index) VALUES (?, ?, 0)";
        it.home.index().execute(sql, [id, control]).unwrap();
    }
    (1..9).for_each(|n| drop(it.home.write(&format!("archive/_manifests/ctl-{n}/2026-01/left.json"), "{}")));
    it.home.write("archive/stray/left.json", "{}");
    let (whole, parts) = (it.home.run(&["verify", "--json"]).json(), parts());
    let mut found: Vec<_> = parts.iter().flat_map(|part| each(&part["findings"], "id")).collect();
    let mut expected = each(&whole["findings"], "id");
    found.sort_unstable();
    expected.sort_unstable();
    // Four objects were named by the lost entry alone.
    assert_eq!((expected.len(), &whole["leftovers"], found), (15, &json!(9 + 4), expected));
    for count in ["records", "runs", "leftovers"] {
        assert_eq!(whole[count], parts.iter().map(|part| part[count].as_u64().unwrap()).sum::<u64>(), "{count}");
    }
    for part in ["0/3", "4/3", "1/0", "2"] {
        it.home.run(&["verify", "--part", part]).exits(2).says("is not a part");
    }
    it.home.run(&["verify", "--part", "1/2", "--seal"]).exits(2).says("cannot be used with");
}

#[test]
fn no_cell_of_the_index_can_be_changed_unnoticed() {
    let home = Home::new();
    let run = home.emit(&plain("CTL-1", TIME, &["pass", "fail"]), &[]);
    let [a, b] = [0, 1].map(|n| text(&run["runs"][0]["evidence_ids"][n]));
    let index = home.index();
    let columns = index.prepare("SELECT * FROM evidence_index").unwrap().column_names().collect::<Vec<_>>().join(" ");
    index.execute("CREATE TABLE kept AS SELECT * FROM evidence_index", []).unwrap();
    let after = |change: &str| {
        index.execute_batch(&format!("UPDATE evidence_index SET {change}")).unwrap();
        let found = home.findings(&[]);
        index.execute_batch("DELETE FROM evidence_index; INSERT INTO evidence_index SELECT * FROM kept").unwrap();
        found
    };
    for column in columns.split(' ').skip(1) {
        let found = after(&format!("{column} = coalesce({column} || '1', '') WHERE evidence_id = '{b}'"));
        assert_eq!(found, [format!("index_row_changed {b}")], "{column}");
    }
    let found = after(&format!("evidence_id = CAST(evidence_id AS BLOB) WHERE evidence_id = '{b}'"));
    assert!(found.contains(&format!("index_row_missing {b}")), "{found:?}");
    // The run still has one pass and one failure.
    let mut swapped = [a, b].map(|id| format!("index_row_changed {id}"));
    swapped.sort();
    assert_eq!(after("result = iif(result = 'pass', 'fail', 'pass')"), swapped);
    for rowid in [i64::MIN, 0, i64::MAX] {
        index.execute("INSERT INTO evidence_index (rowid, evidence_id) VALUES (?, 'x')", [rowid]).unwrap();
        assert_eq!(after("result = result"), ["index_row_added x"]);
    }
    home.ok(&["verify"]);
}

#[test]
fn a_jobs_log_is_told_of_the_progress() {
    let it = Sealed::new();
    // A pipe in a record's place holds the check until the line has come.
    let (record, bytes) = (it.record(0), fs::read(it.record(0)).unwrap());
    fs::remove_file(&record).unwrap();
    Ran::of(Command::new("mkfifo").arg(&record)).exits(0);
    let mut verify = it.home.command(&["verify", "--control", "CTL-1", "--progress-every", "1"]);
    let mut verify = verify.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(verify.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    fs::write(record, bytes).unwrap();
    assert!(verify.wait().unwrap().success() && line.ends_with(" of 5 log entries checked"), "{line}");
}

#[test]
fn without_its_key_an_archive_is_neither_intact_nor_damaged() {
    let Sealed { home, .. } = Sealed::new();
    let key = text(&home.records()[0]["signature"]["key_id"]).to_owned();
    fs::remove_file(home.path(&format!("keys/{key}.key"))).unwrap();
    assert!(!home.run(&["verify"]).exits(2).says("could not be checked").says(&key).stdout.contains("Intact"));
    assert_eq!(home.run(&["verify", "--json"]).json()["findings"], json!([]));
}

#[test]
fn an_explained_finding_stays_and_excuses_nothing_else() {
    let it = Sealed::new();
    let explain = |finding: &str| it.home.run(&["explain", finding, "--by", "admin@example.org", "--text", "Bad disk"]);
    explain(&it.ids[1]).exits(2).says("no finding");
    edit(it.record(1), "\"fail\"", "\"faul\"");
    it.home.run(&["verify", "--accept-explained"]).exits(1);
    explain(text(&it.home.run(&["verify", "--json"]).json()["findings"][0]["id"])).exits(0);
    it.home.run(&["verify"]).exits(1).says("Bad disk").says("1 finding (1 explained)");
    assert!(!it.home.ok(&["verify", "--accept-explained"]).says("record_changed").stdout.contains("Intact"));

    edit(it.record(1), "\"faul\"", "\"pass\"");
    it.home.run(&["verify", "--accept-explained"]).exits(1).says("(0 explained)");
}

#[test]
fn a_catalog_that_does_not_verify_explains_nothing() {
    let it = Sealed::new();
    fs::remove_file(it.record(1)).unwrap();
    it.home.ok(&["explain", &it.ids[1], "--by", "admin@example.org", "--text", "Bad disk"]);
    fs::write(&it.home.objects("_logs/catalog/checkpoints")[0], "{}").unwrap();
    it.home.run(&["verify"]).exits(1).says("catalog_damaged").says("record_missing").says("(0 explained)");
}

fn rows(home: &Home) -> Vec<Vec<rusqlite::types::Value>> {
    let index = home.index();
    let mut select = index.prepare("SELECT * FROM evidence_index ORDER BY evidence_id").unwrap();
    let columns = select.column_count();
    select.query_map([], |row| (0..columns).map(|n| row.get(n)).collect()).unwrap().map(Result::unwrap).collect()
}

#[test]
fn reindex_needs_only_the_archive() {
    let Sealed { home, .. } = Sealed::new();
    home.ok(&["emit", &sample("soda")]);
    let before = rows(&home);
    fs::write(home.path("index.db"), "not a database, but long enough to look like the start of one").unwrap();
    assert_eq!(home.findings(&[]), ["index_unreadable index"]);
    fs::rename(home.path("keys"), home.path("away")).unwrap();
    assert_eq!(home.json(&["reindex"])["records"], before.len());
    assert_eq!(rows(&home), before);
    fs::rename(home.path("away"), home.path("keys")).unwrap();
    home.ok(&["verify"]);
}

#[test]
fn a_broken_index_fails_no_run() {
    let home = Home::new();
    fs::remove_file(home.path("index.db")).unwrap();
    fs::create_dir(home.path("index.db")).unwrap();
    let file = home.write("result.json", plain("CTL-1", TIME, &["fail"]).to_string());
    home.ok(&["emit", &file]).says("Sealed 1 run").says("not yet searchable");
    fs::remove_dir(home.path("index.db")).unwrap();
    assert_eq!(home.json(&["reindex"])["records"], 1);
}

#[test]
fn a_changed_start_of_a_tile_is_found_and_a_missing_one_is_none() {
    let home = Home::new();
    for hours in [0..63, 63..65, 65..66] {
        hours.for_each(|n| drop(home.write(&format!("old/{n}.json"), plain("CTL-1", &hour(n), &["pass"]).to_string())));
        home.ok(&["emit", "old"]);
    }
    let [start] = &home.objects("_logs/control/ctl-1/starts")[..] else { panic!("not one start") };
    home.ok(&["verify"]);
    let cut = home.copy();
    let log = |folder: &str| cut.objects(&format!("_logs/control/ctl-1/{folder}"));
    log("entries")[63..].iter().chain(&log("checkpoints")[..2]).for_each(|path| fs::remove_file(path).unwrap());
    cut.run(&["reindex"]).exits(1);
    assert_eq!(cut.findings(&[]), ["log_cut_short control/ctl-1"]);
    edit(start, "parity", "parody");
    assert_eq!(home.findings(&[]), ["tile_damaged _logs/control/ctl-1/starts/000000000064.json"]);
    fs::remove_file(start).unwrap();
    home.ok(&["verify"]);
}

#[test]
fn a_log_of_several_tiles_verifies_and_finds_its_repeats() {
    let home = Home::new();
    (0..530)
        .for_each(|n| drop(home.write(&format!("old/{n:03}.json"), plain("CTL-1", &hour(n), &["pass"]).to_string())));
    assert_eq!(home.json(&["emit", "old"])["new_runs"], 530);
    assert_eq!(home.json(&["emit", "old/007.json", "old/300.json", "old/529.json"])["known_runs"], 3);
    assert_eq!(home.json(&["verify"])["records"], 530);

    let log = home.path("archive/_logs/control/ctl-1");
    fs::remove_file(log.join("entries/000000000007.json")).unwrap();
    edit(log.join("tiles/000000001.json"), "parity", "parody");
    let tile = "tile_damaged _logs/control/ctl-1/tiles/000000001.json";
    assert_eq!(home.findings(&[]), ["entry_missing control/ctl-1 entry 7", tile]);
}

#[test]
fn a_second_pin_of_a_log_in_stored_heads_is_damage_and_no_later_heads_take_it_over() {
    let home = Home::new();
    home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[]);
    home.ok(&["checkpoint"]);
    let file = home.objects("_heads").remove(0);
    let mut heads = read_json(&file);
    let mut forged = items(&heads["logs"]).iter().find(|it| it["log"] == "control/ctl-1").unwrap().clone();
    forged["size"] = 1000.into();
    heads["logs"].as_array_mut().unwrap().push(forged);
    std::fs::write(file, heads.to_string()).unwrap();
    home.ok(&["checkpoint"]);
    home.emit(&plain("CTL-1", &hour(1), &["pass"]), &[]);
    assert!(matches!(&home.findings(&[])[..], [only] if only.starts_with("heads_damaged")));
}
