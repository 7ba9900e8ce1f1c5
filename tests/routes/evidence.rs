//! Reading controls, runs and records.

use std::{collections::BTreeSet, fs};

use serde_json::json;

use super::{
    Sealed,
    caller::{Caller, Server},
};
use crate::support::{Home, items, plain, text};

fn walk(caller: &Caller, path: &str, member: &str) -> Vec<String> {
    let (mut found, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = caller.json(&format!("{path}&cursor={cursor}"));
        found.extend(items(&page["items"]).iter().map(|item| item[member].to_string()));
        let Some(next) = page["next_cursor"].as_str() else { return found };
        cursor = next.into();
    }
}

#[test]
fn search_filters_and_pages_without_loss_or_repeats() {
    let Sealed { home, a_july, b_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let found = |query: &str| walk(&auditor, &format!("/api/v1/evidence?limit=2&{query}"), "evidence_id");
    assert_eq!((found("").len(), BTreeSet::from_iter(found("")).len()), (5, 5));
    assert_eq!(found("")[0], json!(b_july).to_string());
    assert_eq!(found("result=fail"), [json!(a_july).to_string()]);
    let counts = ["control=ctl-a", "cde=cde-b", "period=2026-Q2", "period=2026-07", "dataset=RIP", "dataset=%25"]
        .map(|it| found(it).len());
    assert_eq!(counts, [4, 1, 1, 4, 5, 0]);
    assert_eq!(walk(&auditor, "/api/v1/controls/CTL-A/runs?limit=1", "entry"), ["2", "1"]);
    auditor.get("/api/v1/evidence?contrl=CTL-A").is(400).says("contrl");
    for bad in ["period=Q3", "result=good", "cursor=1", "limit=-1"] {
        auditor.get(&format!("/api/v1/evidence?{bad}")).is(400);
        auditor.get(&format!("/search?{bad}")).is(400).says("No search was made");
    }
}

#[test]
fn a_record_is_its_stored_bytes_and_needs_no_index() {
    let Sealed { home, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &["--only", "portal"]);
    let auditor = server.caller(&home, "auditor", &[]);
    let late = home.emit(&plain("CTL-A", "2026-08-09T06:00:00Z", &["pass"]), &["--for", "2026-08-01T06:00:00Z"]);
    home.write("index.db", "not a database");
    for id in [&a_july, text(&late["runs"][0]["evidence_ids"][0])] {
        assert_eq!(
            auditor.get(&format!("/api/v1/evidence/{id}")).is(200).bytes,
            fs::read(home.record_path(id)).unwrap()
        );
    }
    auditor.get("/controls/CTL-A").is(200).says("2026-08-09 06:00:00 UTC");
}

#[test]
fn damage_is_never_served_as_evidence() {
    let Sealed { home, a_july, b_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &["--control", "CTL-A"]);
    fs::copy(home.record_path(&b_july), home.record_path(&a_july)).unwrap();
    auditor.get(&format!("/api/v1/evidence/{a_july}")).is(409).hides("ctl-b");
    auditor.get(&format!("/api/v1/evidence/{a_july}/proof")).is(200).hides("ctl-b");
    for page in [format!("/records/{a_july}"), "/controls/CTL-A/runs/2".into()] {
        auditor.get(&page).says("finds the archive damaged").hides("ctl-b");
    }
    fs::remove_file(home.path("archive/_logs/control/ctl-a/entries/000000000002.json")).unwrap();
    auditor.get("/api/v1/controls/CTL-A/runs").is(409).says("entry 2");
    auditor.get("/controls/CTL-A?period=2026").says("finds the archive damaged");
    fs::remove_dir_all(home.path("archive/_logs/control/ctl-a")).unwrap();
    auditor.get("/").is(200).says("Archive damaged");
}

#[test]
fn pages_keep_users_text_as_text_and_never_say_verified() {
    let home = Home::new();
    let hostile = "</title></textarea><script>alert(1)</script>\"'<!>";
    home.register("CTL-A", json!({ "title": hostile, "regulations": [hostile] }));
    let mut run = plain("CTL-A", "2026-07-01T06:00:00Z", &["fail"]);
    (run["source"], run["checks"][0]["name"], run["checks"][0]["dataset"]) =
        (json!(hostile), json!(hostile), json!(hostile));
    let record = format!("/records/{}", text(&home.emit(&run, &["--runner", hostile])["runs"][0]["evidence_ids"][0]));
    let server = Server::start(&home, &[]);
    let terms =
        ["--person", "auditor@example.org", "--period", "2026", "--to", "2199-01-01", "--by", "admin@example.org"];
    home.ok(&[&["engagement", "create", hostile], &terms[..]].concat());
    server
        .caller(&home, "admin", &[])
        .get("/engagements")
        .is(200)
        .hides("<script>alert")
        .says("&lt;script&gt;alert(1)");
    let auditor = server.caller(&home, "auditor", &["--engagement", hostile]);
    for path in ["/", "/search?dataset=%22%3E%3Cscript%3Ealert", "/controls/CTL-A", "/controls/CTL-A/runs/1", &record] {
        let page = auditor
            .get(path)
            .is(200)
            .hides("<script>alert")
            .says("&lt;script&gt;alert(1)")
            .says("&lt;!&gt;")
            .hides("verified");
        assert!(page.header("content-security-policy").starts_with("default-src 'none'; script-src 'self';"));
    }
}

#[test]
fn unregistered_controls_and_conflicts_are_flagged() {
    let home = Home::new();
    for result in ["fail", "pass"] {
        home.emit(&plain("CTL-A", "2026-07-01T06:00:00Z", &[result]), &["--run-id", "same"]);
    }
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    auditor.get("/controls/CTL-A").says("unregistered").says("Sealed with two results");
    auditor.get("/controls/CTL-A/runs/1").says("unregistered").says("Open entry 0");
    assert_eq!(auditor.json("/api/v1/controls/CTL-A/runs/0")["conflicts_with"], json!([1]));
}

#[test]
fn the_openapi_document_describes_what_is_answered() {
    let Sealed { home, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let document = auditor.json("/api/v1/openapi.json");
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    let mut checked = 0;
    for (pattern, item) in document["paths"].as_object().unwrap() {
        let mut parameters = item.as_object().unwrap().values().flat_map(|operation| items(&operation["parameters"]));
        assert!(parameters.all(|it| it["description"].is_string()), "{pattern}");
        let Some(schema) = item["get"]["responses"]["2XX"]["content"]["application/json"]["schema"]["$ref"].as_str()
        else {
            continue;
        };
        let answer =
            auditor.get(&pattern.replace("{control}", "CTL-A").replace("{index}", "2").replace("{id}", &a_july));
        if answer.status == 200 {
            let (answer, required) = (answer.json(), document.pointer(&format!("{}/required", &schema[1..])));
            assert!(required.into_iter().flat_map(items).all(|name| answer.get(text(name)).is_some()), "{pattern}");
            checked += 1;
        }
    }
    assert!(checked >= 12, "{checked}");
}

#[test]
fn a_long_run_is_paged_with_what_did_not_pass_first() {
    let home = Home::new();
    let mut results = ["pass"; 502];
    results[501] = "fail";
    home.emit(&plain("CTL-1", "2026-07-01T06:00:00Z", &results), &[]);
    let server = Server::start(&home, &[]);
    let (auditor, page) = (server.caller(&home, "auditor", &[]), "/controls/CTL-1/runs/0");
    let first = auditor.get(page).is(200).says("1 to 500 of 502").says("?cursor=500").hides("check 499<").text();
    assert!(first.find("check 501<").unwrap() < first.find("check 0<").unwrap());
    auditor.get(&format!("{page}?cursor=500")).is(200).says("check 499<").hides("check 501<").hides("Next page");
    auditor.get(&format!("{page}?cursor=502")).is(404);

    let proof = |query: &str| {
        let proof = auditor.json(&format!("/api/v1{page}/proof{query}"));
        (Vec::from_iter(proof["records"].as_object().unwrap().keys().cloned()), proof.get("next_cursor").cloned())
    };
    let (all, one) = (proof(""), proof("?cursor=0"));
    assert_eq!((all.0.len(), all.1, one.0.len(), one.1), (502, None, 500, Some("500".into())));
    assert!(one.0.contains(&"501".into()));
    assert_eq!(proof("?cursor=500"), (vec!["499".into(), "500".into()], Some(serde_json::Value::Null)));
}
