//! Hostile text in every field, followed to every page, header, file name, spreadsheet and terminal.
//!
//! Alerts are in `sinks/alerts.rs`, and what the browser draws in `end2end/`.

use std::{
    collections::BTreeSet,
    fs,
    io::{Cursor, Read},
};

use serde_json::{Value, json};
use tickmark_evidence::words::is_unsafe;
use tickmark_tables::delimited::Records;

use crate::{
    routes::{
        access::ROUTES,
        caller::{Answer, Server},
    },
    support::*,
};

/// For the fields that refuse control characters.
const LINE: &str =
    "=evil();@evil,+evil \"'></textarea></title></svg><evil a=1> ../..\\up '); DROP TABLE evidence_index;-- \u{202e}";
const CONTROLS: &str = "\u{1b}[2J\u{9b}2J\u{7f}\r\nEvil: line";
const QUARTER: [&str; 4] = ["--control", "CTL-1", "--period", "2026-Q1"];

fn hostile() -> String {
    format!("{LINE}{CONTROLS}")
}

/// Runs a command, as people and as scripts read it. Gives how often the text came back.
#[track_caller]
fn in_terminal(home: &Home, args: &[&str], status: i32) -> usize {
    let shown = [&[][..], &["--json"]].map(|flags| {
        let Ran { stdout, stderr, .. } = home.run(&[args, flags].concat()).exits(status);
        let all = format!("\n{stdout}\n{stderr}");
        assert!(!all.contains(is_unsafe) && !all.contains("\nEvil"), "{args:?}: {all:?}");
        usize::from(all.contains("evil"))
    });
    shown.iter().sum()
}

/// A monthly control that fails in each month of a quarter, in a job's run too, and then passes twice. Gives a record's id.
fn company() -> (Home, String) {
    let (home, all) = (Home::empty(), hostile());
    home.ok(&["init", "--company", &all]);
    let rules = json!([{ "source": "*" }, { "check": format!("{LINE}*") }]);
    home.register("CTL-1", json!({ "frequency": "monthly", "title": LINE, "regulations": [LINE], "requires": rules }));
    let file = home.write(&all.replace('/', "_"), format!("id,\"{}\"\n1,2\n", all.replace('"', "\"\"")));
    let fill = |names: &str, mut more: Value| {
        names.split(' ').for_each(|name| more[name] = all.as_str().into());
        more
    };
    for month in [4, 5, 1, 2, 3] {
        let check = json!({
            "result": if month > 3 { "pass" } else { "fail" }, "control_id": "CTL-1", "tags": [all], "observed": { &all: all },
            "thresholds": { &all: format!("{all}{month}") },
        });
        let check =
            fill("name key rule_id rule_version severity dataset qualified_dataset column message snapshot", check);
        let run = json!({ "tickmark": 1, "started_at": format!("2026-0{month}-10T06:00:00Z"), "notes": [all], "checks": [check] });
        let run = fill("engine engine_version source source_version batch run_id runner git_sha", run);
        let run = home.write("run.json", run.to_string());
        in_terminal(&home, &["emit", &run, "--attach", &file, "--input", &file, "--key", "id"], 0);
    }
    in_terminal(&home, &["emit", "run.json", "--env", &all, "--run-id", "other"], 0);
    let job = ["--job", LINE, "--run-id", LINE, "--parent", LINE, "--prompt-version", LINE, "--input", &file];
    home.write("out.csv", "id\n1\n");
    in_terminal(&home, &[&["envelope", "seal", "out.csv", "--beside"], &job[..]].concat(), 0);
    let sealed = home.json(&["emit", "out.csv.envelope.json", "--control", "CTL-1", "--at", "2026-01-11T00:00:00Z"]);
    let terms =
        ["--person", "auditor@example.org", "--period", "2026", "--to", "2199-01-01", "--by", "admin@example.org"];
    home.ok(&[&["engagement", "create", LINE], &terms[..]].concat());
    home.ok(&["checkpoint"]);
    (home, text(&sealed["runs"][0]["evidence_ids"][0]).into())
}

#[test]
fn no_field_drives_the_terminal_or_forges_a_line() {
    let ((home, _), all) = (company(), hostile());
    let (file, seed) = (all.replace('/', "_"), ["--seed", LINE, "--size", "3", "--bundle", "bundle.zip"]);
    home.ok(&["token", "create", "--subject", LINE, "--role", "emitter"]);
    home.ok(&[&["sample", "draw"], &QUARTER[..], &seed].concat());
    let cell = format!("\"{}\"", all.replace('"', "\"\""));
    home.write(
        "T__ct.csv",
        format!("change_seq,change_oper,timestamp,id,{cell}\n1,I,{TIME},{cell},1\n2,D,{TIME},{cell},{cell}\n"),
    );
    let commands: [(&[&str], i32); _] = [
        (&["controls", "list"], 0),
        (&["controls", "suggest", "run.json"], 0),
        (&["controls", "import", &file], 2),
        (&["emit", "run.json", "--dry-run"], 0),
        (&["emit", &file], 2),
        (&["emit", &file, "--log-format", "json"], 2),
        (&["hash-input", &file, "--key", "id"], 0),
        (&["cdc", "check", "T__ct.csv", "--key", "id"], 1),
        (&["envelope", "verify", "out.csv"], 0),
        (&[&["changes"], &QUARTER[..]].concat(), 0),
        (&["bundle", "verify", "bundle.zip"], 2),
        (&["token", "list"], 0),
        (&["engagement", "list"], 0),
        (&["settings"], 0),
        (&["access", "report", "--period", "2026"], 0),
    ];
    for (args, status) in commands {
        assert_ne!(in_terminal(&home, args, status), 0, "{args:?} shows none of the text");
    }
    assert_eq!(home.json(&["settings"]).to_string().matches(&json!(all).to_string()).count(), 1);
    fs::write(home.objects("cde-1").last().unwrap(), json!({ "evidence_id": all }).to_string()).unwrap();
    home.write(&format!("archive/cde-1/ctl-1/{file}"), "{}");
    in_terminal(&home, &["verify"], 1);
}

/// What goes wrong, and the kinds of output in which the text was seen to be harmless.
#[derive(Default)]
struct Sweep {
    faults: Vec<String>,
    seen: BTreeSet<&'static str>,
}

impl Sweep {
    fn judge(&mut self, kind: &'static str, place: &str, text: &str, fault: Option<usize>) {
        self.seen.extend(text.contains("evil").then_some(kind));
        let before = |at: usize| &text[text.floor_char_boundary(at.saturating_sub(200))..at];
        self.faults.extend(fault.map(|at| format!("{kind} {place}: after {:?}", before(at))));
    }

    fn page(&mut self, place: &str, html: &str) {
        self.judge("markup", place, html, html.find("<evil").or(html.find("\"'>")));
        let parts = html.split('<').filter(|part| !part.starts_with("textarea"));
        let shown: String = parts.filter_map(|part| Some(part.split_once('>')?.1)).collect();
        self.judge("page", place, &shown, shown.find(is_unsafe));
        let drawings: String = html.split("<svg").skip(1).filter_map(|rest| rest.split("</svg>").next()).collect();
        self.judge("SVG", place, &drawings, drawings.find(is_unsafe));
    }

    fn csv(&mut self, place: &str, text: &str) {
        let text = text.replace("\r\n", "\n");
        self.judge("CSV", place, &text, text.find(is_unsafe));
        // As written, and as a spreadsheet that splits at semicolons and pays no heed to quotes reads it.
        let cells = Records::new(text.chars(), ',').flat_map(|record| record.unwrap().fields);
        for cell in cells.chain(text.split([';', '\n']).map(String::from)) {
            let is_formula = cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
            self.judge("CSV", place, &cell, is_formula.then_some(cell.len()));
        }
    }

    fn file_name(&mut self, place: &str, name: &str) {
        let is_plain =
            |part: &str| !part.starts_with('.') && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        let is_safe = name.split('/').all(|part| !part.is_empty() && is_plain(part));
        self.judge("file name", place, &name.replace("Evil", "evil"), (!is_safe).then_some(name.len()));
    }

    fn file(&mut self, name: &str, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        match name.rsplit('.').next().unwrap() {
            "csv" => self.csv(name, &text),
            "html" if !name.ends_with("verify.html") => self.page(name, &text),
            "xml" => {
                self.judge("workbook", name, &text, text.find("<evil").or(text.replace('\r', " ").find(is_unsafe)));
                let mut formulas = text.split("<f>").skip(1).filter_map(|rest| rest.split("</f>").next());
                self.faults.extend(formulas.find(|it| it.contains("evil")).map(|it| format!("formula {name}: {it}")));
            }
            ending @ ("zip" | "xlsx") => {
                let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
                for at in 0..zip.len() {
                    let (mut part, mut bytes) = (zip.by_index(at).unwrap(), Vec::new());
                    part.read_to_end(&mut bytes).unwrap();
                    let inner = String::from_utf8(part.name_raw().into()).unwrap();
                    if ending == "zip" {
                        self.file_name(name, &inner);
                    }
                    self.file(&format!("{name}/{inner}"), &bytes);
                }
            }
            _ => {}
        }
    }

    fn answer(&mut self, path: &str, answer: &Answer) {
        let is_forged = answer.headers.contains_key("evil") || answer.status >= 500;
        self.faults.extend(is_forged.then(|| format!("{path}: {} {:?}", answer.status, answer.headers)));
        if let Some(location) = answer.headers.get("location") {
            let location = location.to_str().unwrap();
            let is_ours = location.starts_with('/') && !location[1..].starts_with(['/', '\\']);
            self.judge("header", path, location, (!is_ours).then_some(location.len()));
        } else if answer.headers.contains_key("content-disposition") {
            let name = answer.header("content-disposition").strip_prefix("attachment; filename=\"").unwrap();
            let (name, rest) = name.split_once('"').unwrap();
            let full = rest.strip_prefix("; filename*=UTF-8''").unwrap_or(rest);
            assert!(full.chars().all(|c| c.is_ascii_alphanumeric() || c == '%'), "{path}: {rest}");
            self.file_name(path, name);
            self.file(name, &answer.bytes);
        } else if answer.header("content-type").starts_with("text/html") {
            self.page(path, &answer.text());
        }
    }
}

#[test]
fn no_field_is_more_than_text_in_what_the_portal_gives() {
    let ((home, job), all, mut sweep) = (company(), hostile(), Sweep::default());
    let server = Server::start(&home, &[]);
    let (owner, auditor) =
        (server.signed_in(&home, "owner", &[]), server.caller(&home, "auditor", &["--engagement", LINE]));
    let admin =
        server.with_token(text(&home.json(&["token", "create", "--subject", LINE, "--role", "admin"])["token"]));

    let follow_ups = "/api/v1/controls/CTL-1/follow-ups?period=2026-Q1";
    let incident = &owner.json(follow_ups)["incidents"][0];
    let (words, ticket) = (format!("{LINE}\nEvil: line"), "https://example.org/\"'><evil>");
    let [from, to, failure] = ["from", "to", "failure"].map(|name| (name, text(&incident[name])));
    let typed = [
        ("cause", &*words),
        ("action", &words),
        ("compensating_control", LINE),
        ("ticket", ticket),
        ("resolved", "true"),
    ];
    let fields = [from, to, failure].into_iter().chain(typed).map(|(name, it)| (name, None, it.as_bytes()));
    let name = LINE.replace(['"', '/', '\\'], "_");
    let fields = Vec::from_iter(fields.chain([("attachment", Some(name.as_str()), &b"a"[..])]));
    owner.post_multipart(&follow_ups["/api/v1".len()..], &fields).is(303);
    let pack = owner.json("/api/v1/controls/CTL-1/pack?period=2026-Q1");
    let pack = ["control_id", "period", "freeze"].map(|name| text(&pack[name])).join(" ");
    let signed = serde_urlencoded::to_string([("pack.0", &*pack), ("meaning.0", "declined"), ("words.0", &words)]);
    owner.post("/sign-offs", signed.unwrap()).is(303);
    let post = |path: &str, body: Value| auditor.with("content-type", "application/json").post(path, body.to_string());
    let draw = json!({ "period": "2026-01-01..2026-05-31", "seed": LINE, "size": 4 });
    let drawn = post("/api/v1/controls/CTL-1/samples", draw).is(201).json();
    let passed = drawn["items"].as_array().unwrap().iter().find(|it| it["status"] == "pass").unwrap();
    let replacement = json!({ "item": passed["id"], "reason": all });
    let sample = post(&format!("/api/v1/samples/{}/replace", text(&drawn["id"])), replacement).is(201).json();

    let record = auditor.json("/api/v1/evidence?result=fail")["items"][0]["evidence_id"].take();
    let follow_up =
        auditor.json("/api/v1/controls/CTL-1/population?period=2026-Q1")["items"][0]["follow_ups"][0].to_string();
    let hostile_query =
        |names: &str| serde_urlencoded::to_string(Vec::from_iter(names.split(' ').map(|it| (it, &all)))).unwrap();
    let queries = [
        String::new(),
        hostile_query("dataset job parent prompt_version table user key transaction next back seed show"),
    ];
    let mut paths = BTreeSet::new();
    for (_, pattern, _) in ROUTES.iter().filter(|(method, ..)| *method == "GET") {
        for (id, index) in [(text(&record), "1"), (&job, "4")] {
            let known = [("control", "CTL-1"), ("id", id), ("index", index), ("position", "1"), ("entry", &follow_up)];
            let known = known.into_iter().chain([("sample", text(&sample["id"]))]);
            let path = known.fold(pattern.to_string(), |path, (name, it)| path.replace(&format!("{{{name}}}"), it));
            let is_read = !path.starts_with("/api/") || path.contains("attachment") || path.ends_with("bundle");
            let is_page = !path.contains(['{', '.']) && !path.starts_with("/api/");
            let queries = &queries[..usize::from(is_page) + 1];
            if is_read && !path.contains('{') {
                paths.extend(queries.iter().map(|query| format!("{path}?period=2026-Q1&{query}")));
            }
        }
    }
    let in_path = hostile_query("a")[2..].to_owned();
    paths.extend(
        ["/controls/", "/records/", "/samples/", "/search?period=", "/search?cursor="]
            .map(|it| format!("{it}{in_path}")),
    );
    // The report of the year holds the visits above.
    let reports = ["", ".xlsx", ".csv"].map(|ending| format!("/report{ending}?period=2026-01-01..2199-01-01"));
    for mut path in paths.into_iter().chain(reports) {
        let mut callers = vec![&auditor];
        match path.split(['?', '.']).next().unwrap() {
            "/" | "/sign-offs" | "/controls/CTL-1/follow-ups" | "/controls/CTL-1/pack" => callers.push(&owner),
            "/engagements" => callers = vec![&admin],
            "/report" => {
                path = admin.post(&format!("/freeze?back={}", path.replace('?', "&")), "").header("location").into();
                callers = vec![&admin];
            }
            _ => {}
        }
        for caller in callers {
            for _redirects in 0..4 {
                let answer = caller.get(&path);
                sweep.answer(&path, &answer);
                let Some(next) = answer.headers.get("location").filter(|_| !path.starts_with("/?")) else { break };
                path = next.to_str().unwrap().into();
            }
        }
    }
    assert!(sweep.faults.is_empty(), "{}", sweep.faults.join("\n"));
    assert_eq!(Vec::from_iter(sweep.seen), ["CSV", "file name", "header", "markup", "page", "workbook"]);

    // In SQL it is a value like any other: it finds its own records, and no wildcard finds more.
    let found = |query: &str| items(&auditor.json(&format!("/api/v1/evidence?{query}"))["items"]).len();
    assert_eq!([found(&hostile_query("dataset")), found("dataset=%25"), found("dataset=%27+OR+1%3D1+--")], [6, 0, 0]);
    assert_eq!(home.findings(&[]), [""; 0]);
}
