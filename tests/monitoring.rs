//! What an operator sees of a server: its log, its metrics, its probes, and how it stops.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    routes::caller::{Caller, Server, link_path, trail},
    serving::Serving,
    support::{Home, TIME, hour, plain, text},
};

/// Each sample by its name and labels. Panics on what OpenMetrics does not allow.
pub fn metrics(server: &Server) -> BTreeMap<String, f64> {
    let answer = server.stranger().get("/metrics").is(200).hides("CTL-").hides("example.org");
    assert!(answer.header("content-type").starts_with("application/openmetrics-text; version=1.0.0"));
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_lowercase() || b == b'_');
    let (text, mut samples, mut names) = (answer.text(), BTreeMap::new(), Vec::new());
    for line in text.strip_suffix("# EOF\n").unwrap().lines().filter(|line| !line.starts_with("# HELP ")) {
        if let Some((name, kind)) = line.strip_prefix("# TYPE ").and_then(|rest| rest.split_once(' ')) {
            let endings = match kind {
                "histogram" => vec!["_bucket", "_sum", "_count"],
                "counter" => vec!["_total"],
                "info" => vec!["_info"],
                _ => vec![""],
            };
            assert!(is_name(name) && !name.ends_with("_total"), "{line}");
            names = endings.iter().map(|ending| format!("{name}{ending}")).collect();
            continue;
        }
        let (series, value) = line.rsplit_once(' ').unwrap();
        let (name, labels) = series.split_once('{').unwrap_or((series, "}"));
        assert!(names.iter().any(|it| it == name), "{line} is not under its TYPE");
        for (name, value) in
            labels.strip_suffix('}').unwrap().split_terminator(',').map(|it| it.split_once('=').unwrap())
        {
            assert!(is_name(name) && serde_json::from_str::<String>(value).is_ok(), "{line}");
        }
        assert!(samples.insert(series.replace("tickmark_", ""), value.parse().unwrap()).is_none(), "{line} repeats");
    }
    samples
}

#[test]
fn metrics_count_what_happened_and_name_no_control_or_person() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let sender = server.caller(&home, "emitter", &[]);
    let run = plain("CTL-1", TIME, &["pass", "fail", "pass"]).to_string();
    sender.post("/api/v1/runs?control=CTL-1", &run).is(201);
    sender.post("/api/v1/runs?control=CTL-1", &run).is(200);
    server.caller(&home, "auditor", &[]).get("/api/v1/controls/CTL-1/runs").is(200);
    server.stranger().send("DELETE", "/api/CTL-1/auditor@example.org", b"").is(401);
    home.write("archive/_manifests/ctl-2", "not a folder");
    sender.post("/api/v1/runs", plain("CTL-2", TIME, &["pass"]).to_string()).is(503);

    let seen = metrics(&server);
    let runs = r#"method="POST",route="/api/v1/runs""#;
    for (series, value) in [
        ("runs_sealed_total".into(), 1.0),
        ("records_sealed_total".into(), 3.0),
        ("seal_failures_total".into(), 1.0),
        ("trail_failures_total".into(), 0.0),
        ("task_deaths_total".into(), 0.0),
        ("archive_up".into(), 1.0),
        ("records_key_age_days".into(), 0.0),
        (format!(r#"http_requests_total{{{runs},status="201"}}"#), 1.0),
        (format!(r#"http_request_duration_seconds_bucket{{le="+Inf",{runs}}}"#), 3.0),
        (format!(r#"http_request_duration_seconds_bucket{{le="60.0",{runs}}}"#), 3.0),
        (r#"http_requests_total{method="GET",route="/api/v1/controls/{control}/runs",status="200"}"#.into(), 1.0),
        (r#"http_requests_total{method="other",route="(unknown)",status="401"}"#.into(), 1.0),
    ] {
        assert_eq!(seen.get(&series), Some(&value), "{series} in {seen:#?}");
    }
    assert!(seen[&format!("http_request_duration_seconds_sum{{{runs}}}")] > 0.0);

    fs::rename(home.path("archive/_trail"), home.path("trail")).unwrap();
    home.write("archive/_trail", "not a folder");
    sender.get("/api/v1/openapi.json").is(503);
    assert_eq!(metrics(&server)["trail_failures_total"], 1.0);
}

#[test]
fn metrics_tell_the_age_of_the_heads_and_what_the_last_verification_found() {
    let home = Home::new();
    let report = home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[]);
    let server = Server::start(&home, &["--only", "portal"]);
    assert!(!metrics(&server).contains_key("verification_findings"));
    home.ok(&["checkpoint"]);
    std::thread::sleep(Duration::from_secs(2));
    assert!((2.0..600.0).contains(&metrics(&server)["heads_age_seconds"]));
    fs::remove_file(home.record_path(text(&report["runs"][0]["evidence_ids"][0]))).unwrap();
    home.run(&["verify", "--seal"]).exits(1);
    let seen = metrics(&server);
    assert_eq!(seen["verification_findings"], 1.0);
    assert!(seen["verification_age_seconds"] < seen["heads_age_seconds"]);
}

#[test]
fn a_server_is_ready_only_while_the_archive_answers() {
    let home = Home::new();
    let server = Server::start(&home, &["--only", "portal"]);
    server.stranger().get("/readyz").is(200);
    fs::rename(home.path("archive"), home.path("elsewhere")).unwrap();
    server.stranger().get("/readyz").is(503).says("the archive does not answer");
    server.stranger().get("/healthz").is(200);
    let seen = metrics(&server);
    assert!(seen["archive_up"] == 0.0 && !seen.contains_key("heads_age_seconds"));
    fs::rename(home.path("elsewhere"), home.path("archive")).unwrap();
    server.stranger().get("/readyz").is(200);
}

#[test]
fn the_log_has_a_line_for_each_request_and_no_secret() {
    let home = Home::new();
    let (token, link) = (home.token("auditor", &[]), link_path(&home, "owner", &[]));
    let mut command = home.command(&["serve"]);
    let serving =
        Serving::start(command.env("TICKMARK_LOG_FORMAT", "json").stderr(File::create(home.path("log")).unwrap()));
    let stranger = Caller::new(format!("http://{}", serving.address));
    let signed_in = stranger.post(&link, "").is(303);
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    stranger.with("cookie", cookie).get("/controls").is(200);
    stranger.with("authorization", &format!("Bearer {token}")).get("/api/v1/controls/CTL-9?seed=hush").is(404);
    stranger.get(&format!("/api{link}/hush")).is(401);
    assert!(serving.stop().success());

    let log = fs::read_to_string(home.path("log")).unwrap();
    for secret in
        [token.as_str(), link.rsplit('/').next().unwrap(), cookie.rsplit('.').next().unwrap(), "hush", "CTL-9", "@"]
    {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let requests = lines.iter().filter(|it| it["message"] == "request" && it["duration_ms"].as_f64() > Some(0.0));
    assert_eq!(
        requests.map(|it| json!([it["method"], it["route"], it["status"]])).collect::<Value>(),
        json!([
            ["POST", "/sign-in/{secret}", 303],
            ["GET", "/controls", 200],
            ["GET", "/api/v1/controls/{control}", 404],
            ["GET", "(unknown)", 401],
        ])
    );

    let refused = Home::empty().run(&["serve", "--log-format", "json"]).exits(2);
    let line: Value = serde_json::from_str(&refused.stderr).unwrap();
    assert!(line["level"] == "ERROR" && text(&line["message"]).contains("tickmark init"), "{line}");
}

#[test]
fn a_request_under_way_at_sigterm_is_answered_and_its_trail_is_signed() {
    let home = Home::new();
    let (token, run) = (home.token("emitter", &[]), plain("CTL-1", TIME, &["pass"]).to_string());
    let serving = Serving::start(home.command(&["serve"]).stderr(File::create(home.path("log")).unwrap()));
    let (address, mut answer) = (serving.address.clone(), String::new());
    let [mut stream, _idle] = [(); 2].map(|()| TcpStream::connect(&address).unwrap());
    let head = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", run.len());
    write!(stream, "POST /api/v1/runs HTTP/1.1\r\n{head}\r\nExpect: 100-continue\r\n\r\n").unwrap();
    let mut go_on = [0; 25];
    stream.read_exact(&mut go_on).unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");

    let status = serving.stop_and(|| {
        let is_stopping = |_| {
            std::thread::sleep(Duration::from_millis(20));
            fs::read_to_string(home.path("log")).unwrap().contains("stopping")
        };
        assert!((0..3000).any(is_stopping));
        stream.write_all(run.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
    });
    assert!(status.success() && answer.starts_with("HTTP/1.1 201"), "{status}: {answer}");
    assert_eq!(
        trail(&home).iter().map(|it| json!([it["action"], it["status"]])).collect::<Value>(),
        json!([["POST /api/v1/runs", 201]])
    );
    // This checks that the trail's checkpoint covers its every event.
    assert_eq!(home.json(&["verify"])["records"], 1);
}
