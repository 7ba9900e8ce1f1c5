//! Services that hang, and transfers that are only slow. It is one test, so that the waits share their half minute.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::{Duration, Instant},
};

use tickmark_archive::store::Reader;

use super::{
    at_once, eventually,
    relay::{NARROW, Relay, Weather},
    run,
};
use crate::{
    keys,
    lambda::{self, runtime::Function},
    routes::caller::{Answer, Server, link_path},
    s3,
    services::{minio, ministack, snowduck},
    snowflake::Database,
    support::{Home, text},
};

/// More than the server has threads for.
const CROWD: usize = 400;

fn within(seconds: u64, ask: impl FnOnce() -> Answer) -> Answer {
    let (began, answer) = (Instant::now(), ask());
    assert!(began.elapsed().as_secs() < seconds, "{:?} for {}", began.elapsed(), answer.text());
    answer
}

fn without(service: &str, home: &Home, relay: &Relay, weather: Weather, crowd: usize) {
    let record = format!("/api/v1/evidence/{}", text(&home.emit(&run("CTL-1", 0), &[])["runs"][0]["evidence_ids"][0]));
    let server = Server::start(home, &[]);
    let ([sender, auditor], person) =
        (["emitter", "auditor"].map(|role| server.caller(home, role, &[])), server.signed_in(home, "auditor", &[]));
    eventually(|| (server.stranger().get("/readyz").status == 200).then_some(()));
    relay.set(weather);
    let _crowd = Vec::from_iter((0..crowd).map(|_| {
        let mut stream = TcpStream::connect(&server.url["http://".len()..]).unwrap();
        stream.write_all(b"GET /controls HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer any\r\n\r\n").map(|()| stream)
    }));
    let fails = |ask: &dyn Fn() -> Answer| within(30, ask).is(503).says(service).hides("ledger");
    let gauge = if service == "S3" { "tickmark_archive_up 0" } else { "tickmark_keys_up 0" };
    at_once(&[
        &|| drop(fails(&|| person.get("/controls")).says("<html")),
        &|| drop(fails(&|| auditor.get(&record))),
        &|| drop(fails(&|| sender.post("/api/v1/runs", run("CTL-1", 1).to_string()))),
        &|| {
            for _ in 0..2 {
                within(5, || server.stranger().get("/readyz")).is(503).says(service);
                within(5, || server.stranger().get("/metrics")).is(200).says(gauge).says("runs_sealed_total");
                within(5, || server.stranger().get("/healthz")).is(200);
            }
            let threads = std::fs::read_dir(format!("/proc/{}/task", server.id())).unwrap().count();
            assert!(threads < CROWD, "{threads} threads");
        },
    ]);
    relay.set(Weather::Fair);
    within(5, || server.stranger().get("/readyz")).is(200);
    eventually(|| (auditor.get(&record).status == 200).then_some(()));
}

fn without_s3(weather: Weather, crowd: usize) {
    let relay = Relay::to(minio());
    without("S3", &s3::home_on(&relay.url).0, &relay, weather, crowd);
}

fn without_kms(weather: Weather) {
    let (relay, (mut home, _)) = (Relay::to(ministack()), keys::home(&[]));
    home.env.push(("AWS_ENDPOINT_URL_KMS".into(), relay.url.clone()));
    without("KMS", &home, &relay, weather, 0);
}

fn a_stalled_listing_is_no_answer() {
    let relay = Relay::to(minio());
    relay.set(Weather::Stalling);
    let once = aws_config::retry::RetryConfig::disabled();
    let sdk = s3::sdk(&relay.url).into_builder().retry_config(once).build();
    let settings = tickmark_archive::store::S3Settings::new("s3://evidence".parse().unwrap());
    let error = tickmark_archive::store::S3::new(&sdk, &settings).unwrap().folders("").unwrap_err().to_string();
    assert!(
        error.contains("S3 gave no whole answer") && error.contains("stalled") && !error.contains("200"),
        "{error}"
    );
}

fn without_snowflake() {
    let (relay, database, home) = (Relay::to(snowduck()), Database::new(), Home::new());
    home.configure(&database.toml_at(&relay.url));
    home.emit(&run("CTL-1", 0), &[]);
    let server = Server::start(&home, &["--only", "portal"]);
    let auditor = server.caller(&home, "auditor", &[]);
    relay.set(Weather::Stalling);
    at_once(&[
        &|| drop(within(30, || auditor.get("/api/v1/evidence")).is(503).says("Snowflake")),
        &|| drop(within(30, || auditor.get("/api/v1/controls/CTL-1/population?period=2026-Q1")).is(200)),
        &|| drop(within(5, || server.stranger().get("/readyz")).is(200)),
    ]);
}

fn without_the_provider() {
    let (relay, home) = (Relay::to(minio()), Home::new());
    relay.set(Weather::Stalling);
    home.configure(&format!(
        "[[oidc]]\nname = \"Example\"\nissuer = {:?}\nclient_id = \"portal\"\ndomains = [\"example.org\"]\nroles = {{ staff = \"owner\" }}",
        relay.url
    ));
    let server = Server::start(&home, &[]);
    within(30, || server.stranger().get("/sign-on/0")).is(503).says("sign-in provider does not answer");
}

fn a_lambda_that_gave_up_is_not_frozen_in_the_middle_of_a_write() {
    let relay = Relay::to(minio());
    let home = s3::home_on(&relay.url).0;
    let (token, mut function) = (home.token("emitter", &[]), Function::start(&home, "unused"));
    let post = |n| lambda::request("POST", "/api/v1/runs", &token, run("CTL-1", n).to_string().as_bytes());
    assert_eq!(function.invoke(&post(0)).unwrap()["statusCode"], 201);
    relay.set(Weather::Hanging);
    assert_eq!((function.invoke(&post(1)).unwrap()["statusCode"].as_u64(), function.status()), (Some(503), Some(2)));
}

/// Its emitter takes 31 s for a form. One that is not `alive` answers no probe either.
fn a_portal_waits_for_its_emitter_if(alive: bool) {
    let (home, emitter) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let settings = std::fs::read_to_string(home.path("tickmark.toml")).unwrap();
    home.write("tickmark.toml", format!("emitter_url = \"http://{}\"\n{settings}", emitter.local_addr().unwrap()));
    let answer = move |mut stream: TcpStream| {
        let mut request = [0; 4096];
        let is_probe = stream.read(&mut request)? > 0 && request.starts_with(b"GET /healthz");
        thread::sleep(Duration::from_secs(if alive && is_probe { 0 } else { 31 }));
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\nConnection: close\r\n\r\ndone")
    };
    thread::spawn(move || emitter.incoming().flatten().for_each(|it| drop(thread::spawn(move || answer(it)))));
    let (link, portal) = (link_path(&home, "owner", &[]), Server::start(&home, &["--only", "portal"]));
    let post = || portal.stranger().post(&link, "");
    match alive {
        true => post().is(200).says("done"),
        false => within(30, post).is(503).says("may still be sealed, but the emitter does not answer"),
    };
}

/// The time that an upload takes is the sender's own.
fn a_slow_sender_is_heard() {
    let home = Home::new();
    let (server, token, run) = (Server::start(&home, &[]), home.token("emitter", &[]), run("CTL-1", 0).to_string());
    let (mut stream, mut answer) = (TcpStream::connect(&server.url["http://".len()..]).unwrap(), String::new());
    write!(
        stream,
        "POST /api/v1/runs HTTP/1.0\r\nAuthorization: Bearer {token}\r\nContent-Length: {}\r\n\r\n",
        run.len()
    )
    .unwrap();
    for byte in run.bytes() {
        thread::sleep(Duration::from_secs(31) / run.len() as u32);
        stream.write_all(&[byte]).unwrap();
    }
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.0 201"), "{answer}");
}

fn a_narrow_line_carries_a_large_attachment() {
    let relay = Relay::to(minio());
    let (home, bucket) = s3::home_on(&relay.url);
    let (server, bytes) = (Server::start(&home, &[]), vec![b'x'; 32 * NARROW]);
    let (sender, run) = (server.caller(&home, "emitter", &[]), run("CTL-1", 0).to_string());
    let put = s3::client(minio()).put_object().bucket(&bucket).key("large").body(bytes.clone().into());
    s3::call(put.send()).unwrap();
    relay.set(Weather::Narrow);
    let fields = [("file", Some("run.json"), run.as_bytes()), ("attach", Some("rows.csv"), &bytes)];
    at_once(&[&|| drop(sender.post_multipart("/api/v1/runs", &fields).is(201)), &|| {
        assert!(s3::store(&relay.url, &bucket).get("large", None).unwrap().unwrap() == bytes);
    }]);
}

#[test]
fn a_hang_is_named_in_time_and_slow_work_is_not_cut() {
    at_once(&[
        &|| without_s3(Weather::Hanging, CROWD),
        &|| without_s3(Weather::Stalling, 0),
        &|| without_kms(Weather::Hanging),
        &|| without_kms(Weather::Stalling),
        &a_stalled_listing_is_no_answer,
        &without_snowflake,
        &without_the_provider,
        &a_lambda_that_gave_up_is_not_frozen_in_the_middle_of_a_write,
        &|| a_portal_waits_for_its_emitter_if(true),
        &|| a_portal_waits_for_its_emitter_if(false),
        &a_slow_sender_is_heard,
        &a_narrow_line_carries_a_large_attachment,
    ]);
}
