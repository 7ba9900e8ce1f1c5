//! `demo`. Each build takes seconds, so each test asks much of one.

use std::{collections::BTreeSet, fs, net::TcpListener};

use serde_json::Value;

use crate::{
    serving::Serving,
    support::{Home, each, files_in, items, read_json, text},
};

/// Each entry of a log, as its leaf and its body.
fn entries(home: &Home, log: &str) -> Vec<(Value, Value)> {
    let parts = |entry: Value| ["leaf", "body"].map(|part| serde_json::from_str(text(&entry[part])).unwrap()).into();
    home.objects(&format!("_logs/{log}/entries")).into_iter().map(read_json).map(parts).collect()
}

fn bodies<'a>(entries: &'a [(Value, Value)], kind: &str) -> Vec<&'a Value> {
    entries.iter().filter(|(leaf, _)| leaf["kind"] == kind).map(|(_, body)| body).collect()
}

fn distinct(bodies: &[&Value], pointer: &str) -> usize {
    bodies.iter().map(|body| body.pointer(pointer).unwrap().to_string()).collect::<BTreeSet<_>>().len()
}

#[test]
fn the_demo_verifies_and_tells_its_story() {
    let home = Home::empty();
    let built = home.json(&["demo", "--no-serve", "--home", "."]);
    let report = home.json(&["verify"]);
    assert!(built["trust"].is_null() && report["cosignatures"] == 0, "no witness is on its PATH");
    assert_eq!((&report["records"], &report["runs"]), (&built["records"], &built["runs"]));
    assert!(items(&report["findings"]).is_empty() && report["leftovers"] == 0, "{report}");
    assert_eq!(report["health_runs"], 2 * 39, "forty days of two daily checks, with one day missed");

    let days = format!("2000-01-01..{}", &tickmark_archive::Clock::default().now().to_string()[..10]);
    let committee = home.json(&["access", "report", "--period", &days]);
    assert_eq!(crate::support::each(&committee["engagements"], "state"), ["open", "open", "expired"]);
    assert_eq!(items(&committee["selections"]["samples"]).len(), 2, "only the closed engagement's");
    let direct = &committee["direct_access"];
    assert!(direct["own_requests"] != 0 && !direct["visitors"].to_string().contains("tickmark-portal"), "{direct}");
    assert!(direct["visitors"].to_string().contains("data-engineer"), "{direct}");

    let logs =
        ["001-001", "002-001", "003-002", "003-003", "004-001", "005-001", "006-001", "007-001", "008-001", "009-001"]
            .map(|id| entries(&home, &format!("control/ctl-cde-swr-{id}")));
    let [trips, payments, earnings, parity, ..] = &logs;
    let runs: Vec<_> = logs.iter().flat_map(|log| bodies(log, "run")).collect();
    let slips = ["010-001", "011-001", "01o-001"].map(|id| entries(&home, &format!("control/ctl-cde-swr-{id}")));
    assert_eq!(built["runs"], runs.len() + slips.iter().map(|log| bodies(log, "run").len()).sum::<usize>());
    let claims = slips.iter().flat_map(|log| bodies(log, "correction")).map(|it| text(&it["claim"]["kind"]));
    assert_eq!(Vec::from_iter(claims), ["schedule", "not_production", "received", "schedule", "belongs_to"]);
    let grants = entries(&home, "grants");
    assert_eq!([bodies(&grants, "proposal").len(), bodies(&grants, "decision").len()], [5, 4], "one waits");
    for control in ["CTL-CDE-SWR-010-001", "CTL-CDE-SWR-011-001"] {
        let population = home.json(&["population", "--control", control, "--period", text(&built["period"])]);
        let missed: Vec<_> = items(&population["items"]).iter().filter(|it| it["status"] == "missed").collect();
        assert!(missed.len() > 3 && missed.iter().all(|it| it["corrected"] == "not_due" || it["corrected"] == "pass"));
    }
    assert_eq!([distinct(&runs, "/engine"), distinct(&runs, "/result"), distinct(&runs, "/environment")], [7, 3, 2]);
    let batches: Vec<_> = bodies(&logs[8], "run").iter().map(|run| text(&run["result"])).collect();
    assert_eq!(batches, ["pass", "pass", "fail"], "one break in the row changes");
    assert!(bodies(trips, "run").iter().any(|run| run["counts"]["warn"] == 1));
    assert_eq!(distinct(&bodies(payments, "definition"), "/owner"), 2);
    assert_eq!(distinct(&bodies(payments, "run"), "/engine_version"), 2);
    assert_eq!(distinct(&bodies(earnings, "run"), "/rules/sha256"), 2, "one change of a threshold");
    assert_eq!(bodies(earnings, "authorization").len(), 1);
    assert_eq!(bodies(parity, "run").iter().filter(|run| run["scheduled_for"].is_string()).count(), 1);
    assert!(bodies(parity, "run").iter().all(|run| run["inputs_hashed"] == 2));
    let answers: Vec<_> = logs.iter().flat_map(|log| bodies(log, "follow_up")).collect();
    assert!(answers.len() >= 17, "{}", answers.len());
    let having = |member: &str| answers.iter().filter(|it| !it[member].is_null()).count();
    assert_eq!(["corrects", "attachment", "delegate_of", "handled"].map(having), [1, 1, 1, 2]);
    let today = tickmark_archive::Clock::default().now().date_in(&jiff::tz::TimeZone::UTC);
    let is_early = today.month() % 3 == 1 && today.day() <= 7;
    let followed_up = |control: &str| {
        let control = format!("CTL-CDE-SWR-{control}");
        let population = home.json(&["population", "--control", &control, "--period", text(&built["period"])]);
        let needed = each(&population["items"], "followed_up").into_iter();
        // Early in a quarter, the last one's final failures still have time.
        let needed = needed.filter(|it| *it != "not_needed" && !(is_early && *it == "not_yet_due"));
        Vec::from_iter(needed.collect::<BTreeSet<_>>()).join(" ")
    };
    assert_eq!(["002-001", "003-002", "006-001"].map(followed_up), ["in_time late", "in_time overdue", "in_time"]);
    let standings = |control: &str| {
        let (control, zip) = (format!("CTL-CDE-SWR-{control}"), ["--size", "1", "--seed", "s", "--bundle", "b.zip"]);
        home.ok(&[&["sample", "draw", "--control", &control, "--period", text(&built["period"])], &zip[..]].concat());
        let report = home.json(&["bundle", "verify", "b.zip", "--key", text(&built["key_fingerprint"])]);
        each(&report["sign_offs"], "standing").join(" ")
    };
    // On a quarter's first day, the last may not have ended in the control's time zone.
    let signed = ["005-001", "006-001", "003-002"].map(standings);
    assert!(
        signed == ["current", "overtaken", ""]
            || signed[1].is_empty() && tickmark_archive::Clock::default().now().to_string().contains("-01T"),
        "{signed:?}"
    );
    let inputs = home.objects("cde-swr-004").into_iter().rev().map(|path| read_json(path)["input_state"].take());
    let input = inputs.into_iter().find(|input| input["input_recipe"].is_object()).unwrap();
    let is_table = |path: &std::path::PathBuf| path.to_str().unwrap().contains(&text(&input["file_hash"])[7..]);
    let table = home.objects("").into_iter().find(is_table).unwrap();
    let again = home.json(&["hash-input", table.to_str().unwrap(), "--key", "currency_pair"]);
    assert_eq!([&again["input_hash"], &again["rows"]], [&input["input_hash"], &input["row_count"]]);
    assert_eq!(distinct(&bodies(&entries(&home, "direct"), "access_import"), "/kind"), 2, "S3's logs stay unimported");
    home.ok(&["envelope", "verify", "pipeline/gold_payout_holds.json"]);
    home.run(&["envelope", "verify", "pipeline/silver_driver_risk.csv"]).exits(1);
    assert_eq!(bodies(&entries(&home, "catalog"), "keys").len(), 2);
    for (leaf, run) in logs.iter().flatten().filter(|(leaf, _)| leaf["kind"] == "run") {
        let [ran, sealed] = [&run["time"], &leaf["sealed_at"]].map(|it| text(it).parse::<jiff::Timestamp>().unwrap());
        assert!((1..300).contains(&(sealed.as_second() - ran.as_second())), "{leaf}");
    }
}

#[test]
fn both_tamperings_are_found() {
    let home = Home::empty();
    let built = home.json(&["demo", "--no-serve", "--tamper", "--home", "."]);
    let report = home.run(&["verify", "--json"]).exits(1).json();
    let ([hidden, altered], [record_page, control_page]) = (items(&report["findings"]), items(&built["tampered"]))
    else {
        panic!("{report}\n{built}")
    };
    assert_eq!([&hidden["kind"], &altered["kind"]], ["entry_missing", "record_changed"]);
    assert!(text(&hidden["subject"]).starts_with("control/ctl-cde-swr-003-003 entry "));
    assert_eq!(
        control_page["path"],
        format!("/controls/CTL-CDE-SWR-003-003/population?period={}", text(&built["period"]))
    );
    assert_eq!(record_page["path"], format!("/records/{}", text(&altered["subject"])));
    assert_eq!(read_json(home.record_path(text(&altered["subject"])))["result"], "pass");

    let index = rusqlite::Connection::open(home.path("index.db")).unwrap();
    let rows: i64 = index
        .query_row("SELECT count(*) FROM evidence_index WHERE control_id LIKE 'CTL-%'", [], |row| row.get(0))
        .unwrap();
    assert_eq!(built["records"], rows + 2);
}

#[test]
fn it_serves_from_a_folder_of_its_own_and_removes_it() {
    let (real, scratch) = (Home::new(), Home::empty());
    let before = files_in(real.path(""));
    let (log, mut command) = (Home::empty(), real.command(&["demo"]));
    command.stderr(fs::File::create(log.path("stderr")).unwrap());
    let demo = Serving::start(command.env("TICKMARK_HOME", real.path("")).env("TMPDIR", scratch.path("")));
    let page = demo.get("/sign-in", None);
    assert!(page.contains("Maya Brandt (fictional)"), "{page}");

    let folders = || fs::read_dir(scratch.path("")).unwrap().count();
    assert_eq!(folders(), 1);
    assert!(demo.stop().success());
    assert_eq!((folders(), files_in(real.path(""))), (0, before));
    // Its first verification is still under way when the home goes.
    let said = fs::read_to_string(log.path("stderr")).unwrap();
    assert!(said.lines().last().unwrap().starts_with("Removing") && !said.contains("WARN"), "{said}");
}

#[test]
fn it_refuses_a_home_in_use_and_an_address_that_it_should_not_take() {
    let home = Home::new();
    let before = files_in(home.path(""));
    home.run(&["demo", "--no-serve", "--home", "."]).exits(2).says("exists already");
    home.run(&["--home", ".", "demo", "--no-serve"]).exits(2).says("exists already");
    for address in ["0.0.0.0:0", "[::]:0", "8080", "localhost:x"] {
        home.run(&["demo", "--listen", address]).exits(2).says("not a loopback address");
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    home.run(&["demo", "--listen", &taken.local_addr().unwrap().to_string()]).exits(2).says("cannot listen");
    assert_eq!(files_in(home.path("")), before);
}
