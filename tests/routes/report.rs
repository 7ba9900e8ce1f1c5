//! The committee's report, and an auditor's own trail.

use std::fs;

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{
    Digest, LogName,
    catalog::Heads,
    sign_off::{Authentication, SignOff, Statement},
};

use super::{
    Sealed,
    caller::{Caller, Server, trail},
};
use crate::support::{Home, each, items, plain, text};

const SEED: &str = "dice 1-2-3-secret";

/// A period that holds today, and the runs of [`Sealed`].
pub fn period() -> String {
    let tomorrow = Clock::default().now().plus(86_400).to_string();
    format!("2026-04-01..{}", &tomorrow[..10])
}

/// Follows the way to a fresh checkpoint, and gives the query that names it.
fn freeze(caller: &Caller) -> String {
    let mut address = format!("/api/v1/freeze?back=/api/v1/access&period={}", period());
    address = caller.post(&address, "").is(303).header("location").into();
    address[address.find('?').unwrap()..].into()
}

fn report(caller: &Caller) -> Value {
    caller.json(&format!("/api/v1/access{}", freeze(caller)))
}

/// Every form of the report, with the workbook unpacked.
fn forms(caller: &Caller, query: &str) -> Vec<String> {
    let get = |path: &str, more: &str| caller.get(&format!("{path}{query}{more}")).is(200);
    let mut workbook = zip::ZipArchive::new(std::io::Cursor::new(get("/report.xlsx", "").bytes)).unwrap();
    let sheets = (0..workbook.len()).map(|at| std::io::read_to_string(workbook.by_index(at).unwrap()).unwrap());
    let mut forms = vec![sheets.collect()];
    let paths = [("/api/v1/access", ""), ("/report", ""), ("/report.csv", ""), ("/report.csv", "&table=samples")];
    forms.extend(paths.map(|(path, more)| get(path, more).text()));
    forms
}

/// An auditor who draws a sample, reads a record, looks at one day, exports, and is refused twice.
fn audit(home: &Home, server: &Server, record: &str, flags: &[&str]) -> Caller {
    let auditor = server.caller(home, "auditor", flags);
    let draw = json!({ "period": "2026-07-01..2026-07-03", "seed": SEED, "size": 2 }).to_string();
    auditor.with("content-type", "application/json").post("/api/v1/controls/CTL-A/samples", draw).is(201);
    auditor.get(&format!("/records/{record}")).is(200);
    auditor.get("/controls/CTL-A/population.csv?period=2026-07-02").is(200);
    auditor.get("/controls/CTL-B/runs/1").is(404);
    auditor.get("/report").is(403);
    auditor
}

fn engage(home: &Home) {
    let terms = "--person auditor@example.org,idle@example.org --control CTL-A --period 2026-Q3 --to 2199-01-01";
    home.ok(&format!("engagement create Audit {terms} --by admin@example.org").split(' ').collect::<Vec<_>>());
}

#[test]
fn it_counts_what_happened_and_a_checkpoint_always_gives_the_same() {
    let Sealed { home, a_july, .. } = Sealed::new();
    engage(&home);
    let server = Server::start(&home, &[]);
    let auditor = audit(&home, &server, &a_july, &["--engagement", "Audit"]);
    server
        .caller(&home, "emitter", &[])
        .post("/api/v1/runs", plain("CTL-A", "2026-07-05T06:00:00Z", &["pass"]).to_string())
        .is(201);
    let committee = server.caller(&home, "committee", &[]);
    assert!(committee.get("/api/v1/access?period=2026").is(303).header("location").starts_with("/api/v1/freeze?"));
    let query = freeze(&committee);
    let first = committee.json(&format!("/api/v1/access{query}"));

    let access = &first["access"];
    assert_eq!(access["total"], json!({ "requests": 6, "draws": 1, "opened": 1, "exports": 1, "refusals": 2 }));
    assert_eq!(each(&access["people"], "subject"), ["auditor@example.org", "committee@example.org"]);
    assert_eq!(
        (each(&access["covered"], "control_id"), &access["covered"][0]["populations"]),
        (vec!["CTL-A"], &json!(["2026-Q3"]))
    );
    assert_eq!(each(&access["refusals"], "what"), ["Out of scope or absent", "Not allowed"]);
    assert_eq!(access["emitters"][0]["requests"], 1);
    let unused: Vec<_> = items(&first["grants"]).iter().filter(|it| it["last_used"].is_null()).collect();
    assert_eq!(each(&json!(unused), "subject"), ["idle@example.org"]);
    let control = &first["controls"][0];
    assert_eq!(
        (&control["sign_offs"][0], &control["incidents"][0]["overdue"]),
        (&json!({ "quarter": "2026-Q2", "signed": null }), &json!(true))
    );
    committee.get(&format!("/report{query}")).says("Never verified").says("No log was imported").hides("No findings");

    let before = forms(&committee, &query);
    let workbook = committee.get(&format!("/report.xlsx{query}")).bytes;
    auditor.get("/search").is(200);
    home.emit(&plain("CTL-A", "2026-07-06T06:00:00Z", &["fail"]), &[]);
    home.register("CTL-C", json!({}));
    home.ok(&["engagement", "revoke", "Audit", "--by", "admin@example.org"]);
    home.ok(&["settings", "--fiscal-year-start", "10"]);
    home.ok(&["verify", "--seal"]);
    home.ok(&["keys", "rotate"]);
    let later = report(&committee);
    assert_eq!((&later["verification"]["findings"], &later["engagements"][0]["state"]), (&json!(0), &json!("revoked")));
    assert!(forms(&committee, &query) == before && committee.get(&format!("/report.xlsx{query}")).bytes == workbook);

    let minutes = home.write("minutes.txt", text(&first["checkpoint"]));
    let csv = home.path("events.csv");
    let command = ["access", "report", "--period", &period(), "--checkpoint", &minutes, "--csv", csv.to_str().unwrap()];
    assert_eq!((home.json(&command), fs::read_to_string(&csv).unwrap()), (first, before[3].clone()));
    for action in ["GET /api/v1/access", "GET /report.xlsx", "access report"] {
        assert!(trail(&home).iter().any(|it| it["action"] == action), "{action} is not recorded");
    }
    home.ok(&["verify"]);
}

#[test]
fn selections_are_hidden_until_the_engagement_or_the_grant_ends() {
    for flags in [["--engagement", "Audit"], ["--control", "CTL-A"]] {
        let Sealed { home, a_july, .. } = Sealed::new();
        engage(&home);
        let server = Server::start(&home, &[]);
        let auditor = audit(&home, &server, &a_july, &flags);
        let readers = ["committee", "admin"].map(|role| server.caller(&home, role, &[]));
        readers[1].get(&format!("/records/{a_july}")).is(200);
        let query = freeze(&readers[0]);
        let secrets = ["1-2-3-secret", &a_july, "2026-07-02..", "=2026-07-02", "..2026-07-03", "CTL-A/2026", "/runs/1"];
        let is_hidden = |reader: &Caller| {
            let proof = reader.get(&format!("/api/v1/access/proof{query}")).is(200).says("auditor@example.org").text();
            for form in forms(reader, &query).into_iter().chain([proof]) {
                assert_eq!(secrets.iter().find(|it| form.contains(**it)), None, "{form}");
            }
        };
        readers.iter().for_each(is_hidden);

        let checkpoint = &query[query.find("checkpoint=").unwrap()..];
        let own = auditor.json(&format!("/api/v1/trail?{checkpoint}"));
        assert_eq!(each(&own["items"], "subject"), ["auditor@example.org"; 6]);
        for path in ["/trail", "/api/v1/trail", "/api/v1/trail/proof"] {
            auditor.get(&format!("{path}?{checkpoint}")).is(200).says(SEED).says(&a_july).hides("admin@example.org");
        }

        match flags[0] {
            "--engagement" => home.ok(&["engagement", "revoke", "Audit", "--by", "admin@example.org"]),
            _ => home.ok(&["token", "revoke", text(&own["items"][0]["credential"]), "--by", "admin@example.org"]),
        };
        auditor.get("/records/of-her-next-engagement").is(401);
        let now = freeze(&readers[0]);
        let [workbook, json, page, events, samples] = &forms(&readers[0], &now)[..] else { panic!() };
        assert!([workbook, json, page, samples].iter().all(|it| it.contains(SEED) && it.contains("CTL-A/2026-0")));
        assert!([workbook, json, events].iter().all(|it| it.contains(&a_july) && !it.contains("of-her-next")));
        assert_eq!(events.lines().filter(|it| it.contains(&a_july)).count(), 1, "the admin's own reading stays hidden");
        assert!(events.contains(&format!("Check result {a_july}")));
        readers.iter().for_each(is_hidden);
    }
}

#[test]
fn a_limited_grant_is_honoured() {
    let Sealed { home, b_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    server.caller(&home, "auditor", &["--control", "CTL-B"]).get(&format!("/records/{b_july}")).is(200);
    fs::remove_file(home.record_path(&b_july)).unwrap();
    home.run(&["verify", "--seal"]).exits(1);
    home.ok(&["explain", &b_july, "--text", "CTL-B lost a record", "--by", "admin@example.org"]);
    let whole = server.caller(&home, "committee", &[]);
    let query = freeze(&whole);
    whole.get(&format!("/report{query}")).says("1 finding").says("CTL-B lost a record").says("Payroll");

    let narrow = server.caller(&home, "committee", &["--control", "CTL-A"]);
    let proof = narrow.get(&format!("/api/v1/access/proof{query}")).is(200).says(r#""limited":true"#).text();
    for form in forms(&narrow, &query).into_iter().chain([proof]) {
        assert!(!form.to_lowercase().contains("ctl-b") && !form.contains("Payroll"), "{form}");
    }
    narrow.get(&format!("/report{query}")).says("1 finding");
    let summer = server.caller(&home, "admin", &["--period", "2026-Q3"]);
    for path in ["/report", "/report.csv", "/report.xlsx", "/api/v1/access", "/api/v1/access/proof"] {
        summer.get(&format!("{path}{query}")).is(404).says("our access covers");
    }
    let within = summer.json(&format!("/api/v1/access{}", query.replace(&period(), "2026-08")));
    assert_eq!((&within["incidents_in"], &within["controls"][0]["sign_offs"]), (&json!("2026-08"), &json!([])));
}

#[test]
fn a_browser_seals_heads_only_by_post_and_a_program_gets_fresh_ones() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let (committee, auditor) = (server.signed_in(&home, "committee", &[]), server.signed_in(&home, "auditor", &[]));
    let (program, entries) = (server.caller(&home, "committee", &[]), || home.objects("_logs/catalog/entries").len());
    let size = entries();
    committee.get("/report?period=2026").is(200).says(r#"action="/freeze?period=2026&amp;back=%2Freport""#);
    auditor.get("/trail").is(200).says(r#"action="/freeze?back=%2Ftrail""#);
    committee.get("/freeze").is(405);
    committee.get("/api/v1/freeze").is(403);
    assert_eq!(entries(), size);
    let fresh = program.get(program.get("/api/v1/access?period=2026").is(303).header("location")).is(303);
    program.get(fresh.header("location")).is(200);
    assert_eq!(entries(), size + 1);
}

#[test]
fn many_requests_do_not_flood_the_catalog_and_a_portal_alone_relays_them() {
    let home = Home::new();
    let emitter = Server::start(&home, &["--only", "emitter"]);
    let settings = fs::read_to_string(home.path("tickmark.toml")).unwrap();
    home.write("tickmark.toml", format!("emitter_url = {:?}\n{settings}", emitter.url));
    let portal = Server::start(&home, &["--only", "portal"]);
    let committee = portal.caller(&home, "committee", &[]);
    let queries: std::collections::BTreeSet<_> = (0..40).map(|_| freeze(&committee)).collect();
    assert!((20..=24).contains(&queries.len()), "{}", queries.len());
    let size = home.objects("_logs/catalog/entries").len();
    committee.get(&format!("/report{}", queries.first().unwrap())).is(200);
    committee.post("/freeze?back=//example.org", "").is(400);
    committee.get("/report?checkpoint=7").is(400).says("names no checkpoint");
    committee.get(&format!("/report?checkpoint=3.{}", "0".repeat(64))).is(400).says("does not extend");
    assert_eq!(home.objects("_logs/catalog/entries").len(), size);
}

#[test]
fn a_sign_off_shows_as_it_stood_at_the_checkpoint() {
    let Sealed { home, .. } = Sealed::new();
    let (vault, control, quarter) = (home.emitter(None, Clock::default()).vault, "CTL-A".parse().unwrap(), "2026-Q3");
    let name = LogName::Control(Clone::clone(&control));
    let view = vault.signed(&name).unwrap().unwrap();
    let window = vault.population(&view, &control, quarter.parse().unwrap(), view.freeze()).unwrap().population.window;
    let pack = view.log.excerpt(&control, window).unwrap().pack(quarter.parse().unwrap(), window, view.log.size());
    let statement = json!({
        "control_id": control, "period": quarter, "window": window, "name": "owner@example.org", "role": "owner",
        "meaning": "effective_with_exceptions", "text": "", "words": "", "pack": pack.unwrap().digest,
        "freeze": view.freeze(), "time": vault.clock.now(),
    });
    let statement: Statement = serde_json::from_value(statement).unwrap();
    let by_link = Authentication::Link { credential: "c".into() };
    vault.append_one(&name, &SignOff::new(&statement, Digest::of("salt"), by_link)).unwrap();

    let minutes = home.write("minutes.txt", home.ok(&["checkpoint"]).stdout);
    home.emit(&plain("CTL-A", "2026-08-06T06:00:00Z", &["fail"]), &[]);
    let report = |more: &[&str]| home.ok(&[&["access", "report", "--period", quarter], more].concat());
    report(&[]).says("2026-Q3: Effective with exceptions, overtaken (by link)").says("2026-Q3: Not signed");
    report(&["--checkpoint", &minutes]).says("2026-Q3: Effective with exceptions (by link)");
}

#[test]
fn what_was_refused_after_a_redirect_is_not_covered() {
    let Sealed { home, .. } = Sealed::new();
    engage(&home);
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &["--engagement", "Audit"]);
    for (quarter, status) in [("2026-Q2", 404), ("2026-Q3", 200)] {
        let sent_on = auditor.get(&format!("/controls/CTL-A/population?period={quarter}")).is(303);
        auditor.get(sent_on.header("location")).is(status);
    }
    auditor.get("/search?control=CTL-B").is(200);
    home.ok(&["engagement", "revoke", "Audit", "--by", "admin@example.org"]);
    let report = report(&server.caller(&home, "committee", &[]));
    assert_eq!(each(&report["access"]["covered"], "control_id"), ["CTL-A"]);
    assert_eq!(report["access"]["covered"][0]["populations"], json!(["2026-Q3"]));
    assert!(!report["selections"].to_string().contains("2026-Q2"), "a refused address is never shown");
}

#[test]
fn heads_that_are_dated_ahead_end_nobodys_privacy() {
    for flags in [["--engagement", "Audit"], ["--control", "CTL-A"]] {
        let Sealed { home, a_july, .. } = Sealed::new();
        let now = Clock::default().now();
        let last_day = &now.plus(30 * 86_400).to_string()[..10];
        let terms = ["--person", "auditor@example.org", "--control", "CTL-A", "--period", "2026-Q3", "--to", last_day];
        home.ok(&[&["engagement", "create", "Audit", "--by", "admin@example.org"][..], &terms].concat());
        let server = Server::start(&home, &[]);
        let (auditor, committee) = (audit(&home, &server, &a_july, &flags), server.caller(&home, "committee", &[]));

        // The heads that a machine sealed while its clock was two years ahead.
        let vault = home.emitter(None, Clock::default()).vault;
        vault.seal_heads().unwrap();
        let ahead = Heads { at: now.plus(731 * 86_400), ..vault.catalog().unwrap().last_heads().unwrap() };
        let checkpoint = vault.append_one(&LogName::Catalog, &ahead).unwrap().unwrap();
        let query = format!("?period={}&checkpoint={}.{}", period(), checkpoint.head.size, checkpoint.head.root);
        auditor.get(&format!("/records/{a_july}")).is(200);
        for form in forms(&committee, &query) {
            assert!(!form.contains("1-2-3-secret") && !form.contains(&a_july), "{form}");
        }
        let report = committee.json(&format!("/api/v1/access{query}"));
        assert_eq!(json!([report["engagements"][0]["state"], report["selections"]["hidden"]]), json!(["open", 4]));
    }
}
