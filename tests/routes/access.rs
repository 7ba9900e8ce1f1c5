//! Roles, scope and the trail, on every route.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use serde_json::{Value, json};
use tickmark_evidence::action::Action;

use super::{
    Sealed,
    caller::{Server, trail},
};
use crate::support::{items, text};

const ANYONE: &str = "anyone";
const ALL: &str = "auditor owner committee admin emitter";
const PEOPLE: &str = "auditor owner committee admin";
const READERS: &str = "auditor owner admin";

/// Every route, with who may call it.
pub const ROUTES: &[(&str, &str, &str)] = &[
    ("GET", "/assets/{*path}", ANYONE),
    ("GET", "/healthz", ANYONE),
    ("GET", "/readyz", ANYONE),
    ("GET", "/metrics", ANYONE),
    ("GET", "/sign-in", ANYONE),
    ("POST", "/sign-in", ANYONE),
    ("GET", "/sign-in/{secret}", ANYONE),
    ("POST", "/sign-in/{secret}", ANYONE),
    ("GET", "/sign-on/{provider}", ANYONE),
    ("GET", "/callback", ANYONE),
    ("GET", "/switch", PEOPLE),
    ("POST", "/switch", PEOPLE),
    ("GET", "/registry", "admin"),
    ("POST", "/registry", "admin"),
    ("GET", "/engagements", "admin"),
    ("POST", "/engagements", "admin"),
    ("GET", "/api/v1/engagements", "admin"),
    ("POST", "/sign-out", PEOPLE),
    ("GET", "/", PEOPLE),
    ("GET", "/controls", READERS),
    ("POST", "/delegations", "owner"),
    ("POST", "/controls/{control}/changes", "owner"),
    ("POST", "/api/v1/controls/{control}/changes", "owner"),
    ("GET", "/controls/{control}/follow-ups", READERS),
    ("POST", "/controls/{control}/follow-ups", "owner"),
    ("GET", "/api/v1/controls/{control}/follow-ups", READERS),
    ("POST", "/api/v1/controls/{control}/follow-ups", "owner"),
    ("GET", "/api/v1/controls/{control}/follow-ups/{entry}/attachment", READERS),
    ("GET", "/outages", "owner"),
    ("POST", "/outages", "owner"),
    ("GET", "/api/v1/outages", "owner"),
    ("POST", "/api/v1/outages", "owner"),
    ("GET", "/trust", PEOPLE),
    ("GET", "/controls/{control}/corrections", READERS),
    ("POST", "/controls/{control}/corrections", "owner admin"),
    ("POST", "/corrections/{correction}/approve", "owner admin"),
    ("POST", "/corrections/{correction}/decline", "owner admin"),
    ("GET", "/api/v1/corrections", READERS),
    ("POST", "/api/v1/controls/{control}/corrections", "owner admin"),
    ("POST", "/api/v1/corrections/{correction}/approve", "owner admin"),
    ("POST", "/api/v1/corrections/{correction}/decline", "owner admin"),
    ("GET", "/stamp.tsr", PEOPLE),
    ("GET", "/stamp.txt", PEOPLE),
    ("GET", "/health", READERS),
    ("GET", "/api/v1/health", READERS),
    ("GET", "/report", "committee admin"),
    ("GET", "/report.xlsx", "committee admin"),
    ("GET", "/report.csv", "committee admin"),
    ("GET", "/api/v1/access", "committee admin"),
    ("GET", "/api/v1/access/proof", "committee admin"),
    ("GET", "/trail", "auditor"),
    ("GET", "/api/v1/trail", "auditor"),
    ("GET", "/api/v1/trail/proof", "auditor"),
    ("GET", "/api/v1/freeze", "auditor committee admin"),
    ("POST", "/freeze", "auditor committee admin"),
    ("POST", "/api/v1/freeze", "auditor committee admin"),
    ("GET", "/search", READERS),
    ("GET", "/controls/{control}", READERS),
    ("GET", "/controls/{control}/population", READERS),
    ("GET", "/controls/{control}/population.csv", READERS),
    ("GET", "/controls/{control}/runs/{index}", READERS),
    ("GET", "/controls/{control}/changes", READERS),
    ("GET", "/controls/{control}/pack", READERS),
    ("GET", "/controls/{control}/pack.xlsx", READERS),
    ("GET", "/controls/{control}/pack.csv", READERS),
    ("GET", "/packs.csv", READERS),
    ("GET", "/sign-offs", "owner"),
    ("POST", "/sign-offs", "owner"),
    ("GET", "/api/v1/controls/{control}/pack", READERS),
    ("GET", "/controls/{control}/samples", READERS),
    ("POST", "/controls/{control}/samples", READERS),
    ("GET", "/samples/{sample}", READERS),
    ("POST", "/samples/{sample}/extend", READERS),
    ("POST", "/samples/{sample}/replace", READERS),
    ("GET", "/records/{id}", READERS),
    ("GET", "/existing", READERS),
    ("GET", "/existing/{id}", READERS),
    ("GET", "/api/v1/existing", READERS),
    ("GET", "/api/v1/existing/{id}", READERS),
    ("GET", "/records/{id}/lineage", READERS),
    ("GET", "/records/{id}/explanation", READERS),
    ("GET", "/lineage", READERS),
    ("GET", "/api/v1/evidence/{id}/lineage", READERS),
    ("GET", "/api/v1/openapi.json", ALL),
    ("POST", "/api/v1/runs", "emitter admin"),
    ("POST", "/api/v1/lineage", "emitter admin"),
    ("GET", "/api/v1/row-changes", "emitter admin"),
    ("GET", "/controls/{control}/row-changes", READERS),
    ("GET", "/api/v1/engagement", READERS),
    ("GET", "/api/v1/export", READERS),
    ("GET", "/api/v1/controls/{control}/export", READERS),
    ("GET", "/api/v1/catalog", PEOPLE),
    ("GET", "/api/v1/controls", READERS),
    ("GET", "/api/v1/controls/{control}", READERS),
    ("GET", "/api/v1/controls/{control}/population", READERS),
    ("GET", "/api/v1/controls/{control}/population/proof", READERS),
    ("GET", "/api/v1/controls/{control}/changes", READERS),
    ("GET", "/api/v1/controls/{control}/runs", READERS),
    ("GET", "/api/v1/controls/{control}/runs/{index}", READERS),
    ("GET", "/api/v1/controls/{control}/runs/{index}/proof", READERS),
    ("GET", "/api/v1/controls/{control}/runs/{index}/attachments/{position}", READERS),
    ("GET", "/api/v1/sampling/size", READERS),
    ("GET", "/api/v1/sampling/limit", READERS),
    ("GET", "/api/v1/controls/{control}/samples", READERS),
    ("POST", "/api/v1/controls/{control}/samples", READERS),
    ("GET", "/api/v1/samples/{sample}", READERS),
    ("GET", "/api/v1/samples/{sample}/proof", READERS),
    ("GET", "/api/v1/samples/{sample}/bundle", READERS),
    ("POST", "/api/v1/samples/{sample}/extend", READERS),
    ("POST", "/api/v1/samples/{sample}/replace", READERS),
    ("POST", "/api/v1/samples/{sample}/roll-forward", READERS),
    ("GET", "/api/v1/evidence", READERS),
    ("GET", "/api/v1/evidence/{id}", READERS),
    ("GET", "/api/v1/evidence/{id}/proof", READERS),
];

fn address(pattern: &str, control: &str, index: &str, id: &str) -> String {
    let values = [
        ("{control}", control),
        ("{index}", index),
        ("{id}", id),
        ("{entry}", "0"),
        ("{position}", "0"),
        ("{*path}", "tickmark.css"),
        ("{secret}", "x"),
        ("{sample}", "0"),
        ("{correction}", "COR-0"),
        ("/sampling/limit", "/sampling/limit?size=1&deviations=0"),
        ("{provider}", "0"),
    ];
    values.iter().fold(pattern.into(), |path: String, (name, value)| path.replace(name, value))
}

fn signed_in_routes() -> impl Iterator<Item = &'static (&'static str, &'static str, &'static str)> {
    ROUTES.iter().filter(|(.., roles)| *roles != ANYONE)
}

#[test]
fn the_table_holds_every_route() {
    let folders = ["app/src", "server"].map(|it| Path::new(env!("CARGO_MANIFEST_DIR")).join(it));
    let files = folders.iter().flat_map(walkdir::WalkDir::new).flatten().filter(|it| it.file_type().is_file());
    let source: String =
        files.map(|it| fs::read_to_string(it.path()).unwrap().replace(char::is_whitespace, "")).collect();
    let declared = |method: &'static str| {
        let calls = source.split(&format!("Route::{}(\"/", method.to_lowercase())).skip(1).collect::<Vec<_>>();
        calls.into_iter().map(move |rest| (method, format!("/{}", rest.split('"').next().unwrap())))
    };
    let listed: BTreeSet<_> = ROUTES.iter().map(|(method, path, _)| (*method, path.to_string())).collect();
    assert_eq!(declared("GET").chain(declared("POST")).collect::<BTreeSet<_>>(), listed);
}

#[test]
fn each_route_admits_its_roles_and_no_others_and_is_in_the_trail() {
    let Sealed { home, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    for (method, pattern, roles) in ROUTES {
        let status =
            server.stranger().send(method, &address(pattern, "CTL-A", "2", &a_july), b"").hides("Fares").status;
        assert_eq!(status == 401, *roles != ANYONE, "{method} {pattern}: {status}");
    }
    assert_eq!(trail(&home).len(), 0, "strangers and probes leave no event");
    let mut expected = Vec::new();
    for role in ALL.split(' ') {
        let caller = server.caller(&home, role, &[]);
        for (method, pattern, roles) in signed_in_routes() {
            let status = caller.send(method, &address(pattern, "CTL-A", "2", &a_july), b"").status;
            let allowed: &[u16] = match *method {
                // `samples.rs` calls these with samples that exist.
                _ if pattern.contains("{sample}") => &[404],
                // And `follow_ups.rs` this, with a follow-up.
                _ if pattern.contains("follow-ups/") => &[404],
                // And `corrections.rs` these, with a proposal.
                _ if pattern.contains("{correction}") => &[404],
                // And `stamps` these.
                _ if pattern.starts_with("/stamp.") => &[404],
                // And `adopt/` these, with an existing archive.
                _ if pattern.contains("/existing") => &[404],
                "GET" => &[200, 303],
                _ => &[303, 400, 422],
            };
            assert!(
                if roles.contains(role) { allowed.contains(&status) } else { status == 403 },
                "{role}: {method} {pattern}: {status}"
            );
            expected.push(json!([format!("{role}@example.org"), format!("{method} {pattern}"), status]));
        }
    }
    let events: Vec<_> = trail(&home).iter().map(|it| json!([it["subject"], it["action"], it["status"]])).collect();
    assert_eq!(events, expected);
    home.ok(&["verify"]);
    // An event that was sealed with only its route means what the route now says that it does.
    for event in trail(&home).iter().filter(|it| !text(&it["action"]).ends_with("/freeze")) {
        assert_eq!(event["did"], Action::of(None, text(&event["action"])).name(), "{event}");
    }
}

#[test]
fn both_verifiers_read_an_event_as_the_same_action() {
    let routes = ROUTES.iter().flat_map(|(method, path, _)| [format!("{method} {path}"), format!("HEAD {path}")]);
    let routes = routes.chain(["draw", "access report", "DELETE (unknown)", "POST (unknown)", ""].map(String::from));
    let dids = [None, Some("opened_population"), Some("of_a_later_release")];
    let events: Vec<_> = routes.flat_map(|action| dids.map(|did| (did, action.clone()))).collect();
    let script = "import { actionOf } from './public/verifier/actions.js';
        console.log(JSON.stringify(JSON.parse(process.argv[1]).map(([did, action]) => actionOf({ did, action }))));";
    let mut node = Command::new("node");
    node.current_dir(env!("CARGO_MANIFEST_DIR")).args([
        "--input-type=module",
        "-e",
        script,
        &json!(events).to_string(),
    ]);
    let theirs: Value = serde_json::from_slice(&node.output().unwrap().stdout).unwrap();
    let ours = events.iter().map(|(did, action)| Action::of(*did, action));
    let ours = ours.map(|it| json!({ "name": it.name(), "words": it.words(), "isOfAControl": it.is_of_a_control() }));
    assert_eq!(theirs, ours.collect::<Value>());
    assert_eq!(Action::of(None, "GET /api/v1/controls/{control}/population").words(), "opened the population");
    assert_eq!(Action::of(Some("opened_run"), "GET /a/renamed/route"), Action::OpenedRun);
    assert_eq!(Action::of(Some("of_a_later_release"), "DELETE (unknown)"), Action::Unknown);
}

#[test]
fn a_period_that_cannot_be_shown_leads_to_one_that_can() {
    let Sealed { home, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &["--period", "2026-Q3"]);
    for typed in ["Q3+2026", "2026+q3", "q3/2026", "2026Q3"] {
        let answer = auditor.get(&format!("/controls/CTL-A?result=fail&period={typed}")).is(303);
        assert_eq!(answer.header("location"), "/controls/CTL-A?result=fail&period=2026-Q3");
    }
    auditor.get("/api/v1/controls/CTL-A/runs?period=Q3+2026").is(400).says("write it like 2026-Q3");
    auditor.get("/controls/CTL-A?period=Q5+2026").is(400).says("write it like 2026-Q3").says(r#"href="?""#);
    auditor.get("/controls/CTL-A/changes?period=2026-Q2").is(404).says("covers 2026-Q3").says(r#"href="?""#);
    auditor.get("/controls/CTL-A/changes?").is(200);
}

#[test]
fn pages_are_compressed_and_downloads_keep_their_length() {
    let Sealed { home, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]).with("accept-encoding", "gzip");
    assert_eq!(auditor.get("/controls").is(200).header("content-encoding"), "gzip");
    let csv = auditor.get("/controls/CTL-A/population.csv?period=2026-Q3").is(200).says("item_id");
    assert_eq!(csv.header("content-length"), csv.bytes.len().to_string());
}

#[test]
fn another_control_answers_as_if_it_did_not_exist() {
    let Sealed { home, b_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    for caller in [server.caller(&home, "auditor", &["--control", "ctl-a"]), server.caller(&home, "owner", &[])] {
        for (method, pattern, _) in
            signed_in_routes().filter(|(_, _, roles)| roles.contains("auditor") && roles.contains("owner"))
        {
            let answer = caller.send(method, &address(pattern, "CTL-B", "1", &b_july), b"");
            let answer = answer.hides("Payroll").hides("CTL-B").hides("CDE-B");
            if pattern.contains('{') {
                let absent =
                    caller.send(method, &address(pattern, "CTL-Z", "1", &b_july.replace("ctl-b", "ctl-z")), b"");
                assert_eq!(answer.is(404).text(), absent.is(404).text());
            }
        }
        assert_eq!(caller.json(&format!("/api/v1/evidence?id={b_july}"))["items"], json!([]));
        assert_eq!(caller.json("/api/v1/evidence?control=CTL-B")["items"], json!([]));
        caller.get("/api/v1/controls/CTL-A/runs/2/proof").is(200).hides("ctl-b");
    }
    let refusal = trail(&home).into_iter().find(|event| event["action"] == "GET /records/{id}").unwrap();
    assert_eq!(
        [&refusal["control_id"], &refusal["status"], &refusal["address"]],
        [&json!("CTL-B"), &json!(404), &json!(format!("/records/{b_july}"))]
    );
}

#[test]
fn a_period_ends_at_the_controls_own_midnight_and_a_new_fiscal_year_does_not_move_it() {
    let Sealed { home, a_june, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &["--period", "2026-Q3", "--control", "CTL-A"]);
    for (method, pattern, _) in ROUTES
        .iter()
        .filter(|(_, path, _)| path.contains("{index}") || path.contains("{id}") && !path.contains("/existing"))
    {
        auditor.send(method, &address(pattern, "CTL-A", "1", &a_june), b"").is(404);
        auditor.send(method, &address(pattern, "CTL-A", "2", &a_july), b"").is(200);
    }
    for list in ["/api/v1/evidence?", "/api/v1/controls/CTL-A/runs?", "/search?", "/controls/CTL-A?"] {
        auditor.get(&format!("{list}period=2026")).is(200).hides("21:59:59").says("22:00:00");
    }
    auditor.get("/?period=2026").is(200).says("population?period=2026-07-01..2026-09-30");
    // With the year starting in October, the third quarter would be April to June.
    home.ok(&["settings", "--fiscal-year-start", "10"]);
    auditor.get(&format!("/api/v1/evidence/{a_june}")).is(404);
    auditor.get(&format!("/api/v1/evidence/{a_july}")).is(200);
}

#[test]
fn with_the_trail_unwritable_no_evidence_leaves() {
    let Sealed { home, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let in_the_way = home.write("archive/_trail", "not a folder");
    for (method, pattern, _) in signed_in_routes() {
        auditor.send(method, &address(pattern, "CTL-A", "2", &a_july), b"").is(503).hides("Fares").hides("ledger");
    }
    fs::remove_file(in_the_way).unwrap();
    assert_eq!(items(&auditor.json("/api/v1/controls")["controls"]).len(), 2);
}

#[test]
fn evidence_takes_no_method_that_writes() {
    let Sealed { home, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]);
    for method in ["PUT", "DELETE", "PATCH", "POST"] {
        let answer = admin.send(method, &format!("/api/v1/evidence/{a_july}"), b"").is(405);
        assert_eq!(answer.header("content-type"), "application/problem+json");
    }
    assert_eq!(trail(&home).len(), 4);
}
