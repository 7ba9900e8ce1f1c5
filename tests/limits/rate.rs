//! The limits on how often a caller may ask.

use serde_json::json;

use crate::{
    routes::caller::{Answer, Server, link_path, trail},
    scripted::{Scripted, says},
    support::{Home, Ran, TIME, hour, plain},
};

const CONTROLS: &str = "/api/v1/controls";

fn limited(settings: &str) -> (Home, Server) {
    let home = Home::new();
    home.configure(&format!("[limits]\n{settings}"));
    let server = Server::start(&home, &[]);
    (home, server)
}

/// Asks until the answer is 429. An allowance refills meanwhile, so the number of requests varies.
#[track_caller]
fn flood(usual: u16, ask: impl Fn() -> Answer) -> Answer {
    let answer = (0..200).map(|_| ask()).find(|answer| answer.status != usual).unwrap().is(429);
    assert!((1..=60).contains(&answer.header("retry-after").parse::<u64>().unwrap()));
    answer
}

#[test]
fn each_caller_has_a_limit_of_their_own() {
    let (home, server) = limited("requests_per_minute = 2");
    let (program, person) = (server.caller(&home, "admin", &[]), server.signed_in(&home, "auditor", &[]));
    program.get(CONTROLS).is(200);
    assert_eq!(flood(200, || program.get(CONTROLS)).says("2 a minute").json()["title"], "Too many requests");
    (0..10).for_each(|_| drop(program.get(CONTROLS)));
    assert!((1..4).contains(&trail(&home).iter().filter(|event| event["status"] == 429).count()));

    person.get("/controls").is(200);
    flood(200, || person.get("/controls")).says("<h1>Too many requests").says("try again in");
    (0..5).for_each(|_| drop(server.stranger().get("/sign-in").is(200)));
}

#[test]
fn a_strangers_failures_shut_nobody_else_out() {
    let (home, server) = limited("failures_per_minute = 2");
    let guesser = server.with_token("tmt_guess");
    guesser.get(CONTROLS).is(401);
    flood(401, || guesser.get(CONTROLS)).says("unknown tokens");
    flood(403, || server.stranger().post("/sign-in/tml_guess", "")).says("failed sign-ins");

    (0..5).for_each(|_| drop(server.stranger().get("/controls").is(401)));
    server.stranger().post(&link_path(&home, "owner", &[]), "").is(303);
    server.caller(&home, "admin", &[]).get(CONTROLS).is(200);
}

#[test]
fn a_revoked_token_cannot_fill_the_trail() {
    let (home, server) = limited("failures_per_minute = 2");
    let revoked = server.caller(&home, "admin", &[]);
    home.ok(&["token", "revoke", home.json(&["token", "list"])["tokens"][0]["id"].as_str().unwrap()]);
    flood(401, || revoked.get(CONTROLS)).says("has ended");
    (0..20).for_each(|_| drop(revoked.get(CONTROLS)));
    assert!((3..10).contains(&trail(&home).len()));
}

#[test]
fn strangers_are_told_apart_by_what_the_proxy_wrote() {
    let (_home, server) = limited("requests_per_minute = 2\naddress_header = \"X-Forwarded-For\"");
    let from = |chain: &str, path| server.stranger().with("x-forwarded-for", chain).get(path);
    flood(200, || from("2001:db8::1", "/sign-in")).says("from your address");
    from("192.0.2.9, 2001:db8::2", "/sign-in").is(429);
    from("2001:db8::1", "/healthz").is(200);
    from("2001:db8::1, 192.0.2.9", "/sign-in").is(200);
}

#[test]
fn zero_is_no_limit() {
    let (home, server) = limited("requests_per_minute = 0\nfailures_per_minute = 0\nuploads_mib = 0");
    (0..320).for_each(|_| drop(server.with_token("tmt_guess").get(CONTROLS).is(401)));
    let padded = plain("CTL-1", TIME, &["pass"]).to_string() + &" ".repeat(100_000);
    server.caller(&home, "emitter", &[]).post("/api/v1/runs", padded).is(201);
}

fn send(home: &Home, url: &str, token: &str) -> Ran {
    let mut command =
        home.command(&["emit", "runs", "--server", url, "--retries", "0", "--json", "--fail-if-spooled=false"]);
    Ran::of(command.env("TICKMARK_TOKEN", token)).exits(0)
}

#[test]
fn a_sender_waits_its_turn() {
    let (home, server) = limited("requests_per_minute = 30");
    let token = home.token("emitter", &[]);
    (0..3).for_each(|n| drop(home.write(&format!("runs/{n}.json"), plain("CTL-1", &hour(n), &["pass"]).to_string())));
    flood(403, || server.with_token(&token).get(CONTROLS));
    assert_eq!(send(&home, &server.url, &token).json()["new_runs"], 3);
}

#[test]
fn a_sender_that_is_told_to_wait_too_long_keeps_its_run() {
    let home = Home::empty();
    home.write("runs/1.json", plain("CTL-1", TIME, &["pass"]).to_string());
    let busy = |header| (429, header, says(429, json!({ "detail": "slow down" })).2);
    let server = Scripted::in_turn(vec![busy("Retry-After: 1\r\n"), busy("Retry-After: 3600\r\n")]);
    assert_eq!(send(&home, &server.url, "tmt_a").says("slow down").json()["spooled"], 1);
    assert_eq!(server.heard().len(), 2);
}
