//! Searching for jobs, and the graph that their hashes make.

use serde_json::{Value, json};
use tickmark_evidence::Digest;

use super::caller::{Caller, Server, trail};
use crate::support::*;

fn hash(content: &str) -> String {
    format!("sha256:{}", Digest::of(content))
}

/// A content such as `silver#2` is the second version of the dataset `silver`.
fn name(content: &str) -> &str {
    content.split('#').next().unwrap()
}

/// A control, and a file to seal under it.
type Sent = (&'static str, Value);

/// An envelope as `emit` sends it. Its run is `JOB-HOUR`.
fn job(control: &'static str, at: usize, id: &str, inputs: &[&str], output: &str) -> Sent {
    let all = hash(&inputs.concat());
    let inputs: Vec<_> = inputs.iter().map(|it| json!({ "name": name(it), "hash": hash(it) })).collect();
    let audit = json!({
        "job_id": id, "run_id": format!("{id}-{at}"), "timestamp_utc": hour(at), "input_hash": all,
        "output_hash": hash(output), "inputs": inputs,
    });
    let file_hash = hash(&format!("{output} sealed"));
    (control, json!({ "tickmark_envelope": 1, "output": name(output), "file_hash": file_hash, "audit": audit }))
}

fn with(mut job: Sent, field: &str, value: &str) -> Sent {
    job.1["audit"][field] = value.into();
    job
}

fn check(control: &'static str, at: usize, results: &[&str], content: &str) -> Sent {
    let mut run = plain(control, &hour(at), results);
    run["checks"].as_array_mut().unwrap().iter_mut().for_each(|it| it["input_hash"] = hash(content).into());
    (control, run)
}

fn seal(home: &Home, (control, file): Sent) -> String {
    // In a file called JSON, `audit` would be the envelope of that very file.
    let path = home.write("sent.report", file.to_string());
    text(&home.json(&["emit", &path, "--control", control])["runs"][0]["evidence_ids"][0]).into()
}

fn graph(caller: &Caller, id: &str) -> Value {
    caller.json(&format!("/api/v1/evidence/{id}/lineage"))
}

/// Each edge as `job:clean read_by job:score`, sorted.
fn edges(graph: &Value) -> Vec<String> {
    let end = |at: &Value| {
        let node = &graph["nodes"][at.as_u64().unwrap() as usize];
        format!("{}:{}", text(&node["kind"]), text(&node["name"]))
    };
    let one = |it: &Value| format!("{} {} {}", end(&it["from"]), text(&it["relation"]), end(&it["to"]));
    let mut edges: Vec<_> = items(&graph["edges"]).iter().map(one).collect();
    edges.sort();
    edges
}

/// Bronze under `CTL-A`; silver, gold and the checks under `CTL-B`.
fn chain(home: &Home) -> [String; 3] {
    seal(home, check("CTL-B", 1, &["pass"], "raw"));
    seal(home, check("CTL-B", 5, &["fail"], "silver sealed"));
    seal(home, check("CTL-B", 6, &["pass"], "unrelated"));
    [
        with(job("CTL-A", 2, "ingest", &["raw"], "bronze"), "parent_invocation", "nightly/ingest"),
        job("CTL-B", 3, "clean", &["bronze", "rates"], "silver"),
        with(
            with(job("CTL-B", 4, "score", &["silver"], "gold"), "prompt_version", "v3"),
            "parent_invocation",
            "clean/clean-3",
        ),
    ]
    .map(|run| seal(home, run))
}

#[test]
fn hashes_join_jobs_parents_and_checks_and_each_read_is_in_the_trail() {
    let home = Home::new();
    let [bronze, _, gold] = chain(&home);
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let mut whole = vec![
        "job:clean checked_by check:check 0",
        "job:clean read_by job:score",
        "job:clean started job:score",
        "job:ingest read_by job:clean",
        "parent:nightly/ingest started job:ingest",
        "source:rates read_by job:clean",
        "source:raw checked_by check:check 0",
        "source:raw read_by job:ingest",
    ];
    assert_eq!(edges(&graph(&auditor, &gold)), whole);
    let onward = graph(&auditor, &bronze);
    whole.retain(|edge| !edge.contains("rates"));
    assert_eq!(edges(&onward), whole, "a reader's other inputs are not followed, so none is called a source");
    assert_eq!(onward["nodes"][1]["unshown"], 1);

    auditor.get(&format!("/records/{gold}/explanation")).is(200).says(&bronze);
    auditor.get(&format!("/records/{gold}")).says(&format!("/records/{gold}/lineage"));
    let event = &trail(&home)[2];
    assert_eq!([&event["action"], &event["control_id"]], ["GET /records/{id}/explanation", "CTL-B"]);
}

#[test]
fn each_field_and_hash_is_searched_in_the_portal_and_the_api() {
    let home = Home::new();
    let ids = chain(&home);
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let bare = hash("gold")[7..].to_uppercase();
    for (query, wanted) in [
        ("job=clean".into(), [false, true, false]),
        ("id=score-4".into(), [false, false, true]),
        ("prompt_version=v3".into(), [false, false, true]),
        ("prompt_version=v3&job=clean".into(), [false; 3]),
        ("parent=nightly%2Fingest".into(), [true, false, false]),
        (format!("envelope_time={}", hour(3)), [false, true, false]),
        (format!("input_hash={}", hash("rates")), [false, true, false]),
        (format!("output_hash={}", hash("bronze")), [true, false, false]),
        (format!("hash={}", hash("bronze")), [true, true, false]),
        (format!("hash={bare},{}", hash("bronze sealed")), [true, false, true]),
    ] {
        for path in ["/api/v1/evidence", "/lineage"] {
            let answer = auditor.get(&format!("{path}?{query}")).is(200).text();
            assert_eq!(ids.each_ref().map(|id| answer.contains(id)), wanted, "{path}?{query}");
        }
    }
    auditor.get(&format!("/lineage?hash={}", hash("raw"))).says("No sealed job in your scope made").says("check 0");
    for path in ["/api/v1/evidence", "/lineage"] {
        auditor.get(&format!("{path}?hash=abc")).is(400).says("all 64 hex digits");
    }
}

#[test]
fn an_input_is_a_break_only_if_its_dataset_had_been_made_otherwise() {
    let home = Home::new();
    let early = seal(&home, job("CTL-A", 1, "early", &["bronze#0"], "a"));
    seal(&home, job("CTL-A", 2, "ingest", &["raw"], "bronze#1"));
    let late = seal(&home, job("CTL-A", 3, "late", &["bronze#edited"], "b"));
    let in_place = seal(&home, job("CTL-A", 4, "tidy", &["notes#1"], "notes#2"));
    let copy = seal(&home, job("CTL-A", 5, "copy", &["same"], "same"));
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    assert_eq!(edges(&graph(&auditor, &late)), ["break:bronze read_by job:late", "job:ingest differs break:bronze"]);
    assert_eq!(edges(&graph(&auditor, &early)), ["source:bronze read_by job:early"]);
    assert_eq!(edges(&graph(&auditor, &in_place)), ["source:notes read_by job:tidy"]);
    assert_eq!(edges(&graph(&auditor, &copy)), ["source:same read_by job:copy"]);
}

#[test]
fn what_is_out_of_scope_changes_no_answer() {
    // The same run in two archives, of which one also holds its maker, another version, readers and checks.
    let [bare, full] = [Home::new(), Home::new()];
    let run = job("CTL-B", 30, "clean", &["bronze", "rates#2"], "silver");
    let [id, _] = [&bare, &full].map(|home| seal(home, with(run.clone(), "parent_invocation", "ingest-2")));
    for (control, at) in [("CTL-A", 26), ("CTL-B", 2)] {
        seal(&full, job(control, at, "ingest", &["raw"], "bronze"));
        seal(&full, job(control, at, "fetch", &["feed"], "rates#1"));
    }
    for (control, at) in [("CTL-A", 31), ("CTL-B", 50), ("CTL-B", 51)] {
        seal(&full, job(control, at, "score", &["silver"], "gold"));
        seal(&full, check(control, at, &["fail"], "silver"));
    }
    let answers = |home: &Home, flags: &[&str]| {
        let server = Server::start(home, &[]);
        let caller = server.caller(home, "auditor", flags);
        let main = |path: String| {
            let page = caller.get(&path).is(200).text();
            page[page.find("<h1>").unwrap()..page.find("</main>").unwrap()].to_owned()
        };
        let pages = ["lineage", "lineage?size=2", "explanation"].map(|page| main(format!("/records/{id}/{page}")));
        (graph(&caller, &id), pages, main(format!("/lineage?hash={}", hash("bronze"))), main("/lineage".into()))
    };
    let narrow = ["--control", "CTL-B", "--period", "2026-01-02..2026-01-02"];
    let alone = answers(&bare, &narrow);
    assert_eq!(answers(&full, &narrow), alone);
    assert!(edges(&answers(&full, &[]).0).contains(&"break:rates read_by job:clean".into()));

    // Nor if the index says that they are in scope.
    let moved = format!(
        "UPDATE evidence_index SET control_id = 'CTL-B', slot_time = '{}' WHERE evidence_id <> '{id}'",
        hour(29)
    );
    full.index().execute(&moved, []).unwrap();
    assert_eq!(answers(&full, &narrow), alone);
}

#[test]
fn an_edited_index_forges_no_edge_and_verify_finds_each_column() {
    let home = Home::new();
    let other = seal(&home, job("CTL-A", 1, "other", &["x"], "y"));
    let checked = seal(&home, check("CTL-A", 1, &["pass"], "y"));
    let id = seal(&home, job("CTL-A", 2, "clean", &["bronze"], "silver"));
    let hashes = ["input_hash", "input_hashes", "output_hash", "file_hash"];
    let of_jobs = ["job_id", "envelope_run_id", "envelope_time", "prompt_version", "parent_invocation"];
    for column in hashes.into_iter().chain(of_jobs) {
        let copy = home.copy();
        copy.index()
            .execute(&format!("UPDATE evidence_index SET {column} = 'z' WHERE evidence_id = ?"), [&id])
            .unwrap();
        assert_eq!(copy.findings(&[]), [format!("index_row_changed {id}")], "{column}");
    }
    let forge =
        "UPDATE evidence_index SET output_hash = ?1, input_hash = ?2, dataset_fqn = 'bronze', prompt_version = 'v3'
                 WHERE evidence_id IN (?3, ?4)";
    assert_eq!(home.index().execute(forge, [&hash("bronze"), &hash("silver"), &other, &checked]).unwrap(), 2);
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let found = graph(&auditor, &id);
    assert_eq!((edges(&found), items(&found["records"]).len()), (vec!["source:bronze read_by job:clean".into()], 1));
    auditor.get("/lineage?prompt_version=v3").is(200).hides(&other);
    auditor.get(&format!("/lineage?hash={}", hash("bronze"))).is(200).hides(&other);
}

#[test]
fn a_damaged_maker_is_named_and_its_output_is_no_source() {
    let home = Home::new();
    let [bronze, silver, _] = chain(&home);
    edit(home.record_path(&bronze), "nightly", "weekly");
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let found = graph(&auditor, &silver);
    assert!(found["unreadable"][&bronze].is_string() && !edges(&found).concat().contains("bronze"), "{found}");
    assert_eq!(found["nodes"][0]["unshown"], 2, "its inputs are not followed, so the account is incomplete");
    auditor.get(&format!("/records/{silver}/explanation")).says("could not be opened");
}

#[test]
fn cycles_and_thousands_of_runs_give_a_bounded_graph() {
    let home = Home::new();
    // A ring of 1,000 jobs, and 1,000 readers of the first one's output.
    for n in 0..1000 {
        let (input, output) = (format!("t{n}"), format!("t{}", (n + 1) % 1000));
        let step = job("CTL-A", n, &format!("step{n}"), &[&input], &output);
        for (control, file) in [step, job("CTL-B", n + 2, "reader", &["t1"], &format!("r{n}"))] {
            home.write(&format!("{control}/{n}.report"), file.to_string());
        }
    }
    for control in ["CTL-A", "CTL-B"] {
        home.ok(&["emit", control, "--control", control]);
    }
    let mut results = vec!["pass"; 40];
    results[17] = "fail";
    seal(&home, check("CTL-A", 1, &results, "t1"));
    let ping = seal(&home, job("CTL-C", 1, "ping", &["p"], "q"));
    seal(&home, job("CTL-C", 2, "pong", &["q"], "p"));
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    assert_eq!(edges(&graph(&auditor, &ping)), ["job:ping read_by job:pong", "job:pong read_by job:ping"]);
    auditor.get(&format!("/records/{ping}/lineage")).says("pong").hides("Show more");

    let first = text(&auditor.json("/api/v1/evidence?job=step0")["items"][0]["evidence_id"]).to_owned();
    for (size, records) in [("", 37), ("24", 73), ("1000000", 1 + 192 + 192 + 40)] {
        let found = auditor.json(&format!("/api/v1/evidence/{first}/lineage?size={size}"));
        assert_eq!((items(&found["records"]).len(), &found["cut"]), (records, &json!(true)));
        assert_eq!(items(&found["nodes"]).len(), records, "where it stops is no source");
        assert!(each(&found["records"], "result").contains(&"fail"));
    }
    auditor.get(&format!("/records/{first}/lineage")).says("size=24\">Show more");
    auditor.get(&format!("/lineage?hash={}", hash("t1"))).says(&first).says("Next page");
}

fn seal_in(home: &Home, environment: &str, (control, file): Sent) -> String {
    let path = home.write("sent.report", file.to_string());
    let sealed = home.json(&["emit", &path, "--control", control, "--environment", environment]);
    text(&sealed["runs"][0]["evidence_ids"][0]).into()
}

/// The same content, under another name.
fn renamed(mut job: Sent, output: &str) -> Sent {
    job.1["output"] = output.into();
    job
}

#[test]
fn equal_content_alone_credits_no_job() {
    let home = Home::new();
    seal(&home, job("CTL-A", 0, "clean", &["raw"], "silver"));
    let latest = seal(&home, job("CTL-A", 1, "clean", &["raw"], "silver"));
    let unrelated = seal(&home, renamed(job("CTL-B", 2, "payroll", &["salaries"], "silver"), "bonuses"));
    let staged = seal_in(&home, "staging", job("CTL-A", 3, "trial", &["fixtures"], "silver"));
    seal_in(&home, "staging", job("CTL-A", 3, "clean", &["fixtures"], "silver"));
    seal_in(&home, "staging", check("CTL-A", 3, &["pass"], "silver"));
    let gold = seal(&home, job("CTL-A", 4, "score", &["silver"], "gold"));
    // Staging made the very bytes that production read, which production had not made.
    seal(&home, job("CTL-A", 5, "fetch", &["feed"], "rates#1"));
    seal_in(&home, "staging", job("CTL-A", 6, "fetch", &["feed"], "rates#2"));
    let broken = seal(&home, job("CTL-A", 7, "convert", &["rates#2"], "euros"));
    seal(&home, renamed(job("CTL-B", 8, "export", &["ledger"], "empty"), "refunds"));
    let loose = seal(&home, job("CTL-A", 9, "count", &["empty"], "total"));
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);

    let found = graph(&auditor, &gold);
    assert_eq!(edges(&found), ["job:clean read_by job:score", "source:raw read_by job:clean"]);
    assert_eq!(each(&found["records"], "evidence_id"), [&gold, &latest]);
    auditor.get(&format!("/records/{gold}/explanation")).says(&latest).hides(&staged);
    for other in [unrelated, staged] {
        assert!(!edges(&graph(&auditor, &other)).concat().contains("score"));
    }
    assert_eq!(edges(&graph(&auditor, &broken)), ["break:rates read_by job:convert", "job:fetch differs break:rates"]);
    assert_eq!(edges(&graph(&auditor, &loose)), ["job:export candidate job:count", "source:empty read_by job:count"]);
}

#[test]
fn jobs_that_fit_equally_are_all_candidates() {
    let home = Home::new();
    let first = seal(&home, with(job("CTL-A", 1, "clean", &["raw"], "silver"), "run_id", "night"));
    seal(&home, with(with(job("CTL-B", 2, "guess", &["notes"], "silver"), "run_id", "night"), "prompt_version", "v9"));
    let gold = seal(&home, with(job("CTL-A", 3, "score", &["silver"], "gold"), "parent_invocation", "night"));
    let checked = seal(&home, check("CTL-A", 4, &["fail"], "silver"));
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    for (from, to) in [(&gold, "job:score"), (&first, "job:score"), (&checked, "check:check 0")] {
        let mut all = edges(&graph(&auditor, from));
        all.retain(|edge| edge.starts_with("job:") && edge.ends_with(to));
        all.dedup();
        assert_eq!(all, ["clean", "guess"].map(|job| format!("job:{job} candidate {to}")));
    }
    auditor.get(&format!("/lineage?hash={}", hash("silver"))).says("Each is only a candidate");
}
