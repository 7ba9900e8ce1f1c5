//! Links, sessions and tokens.

use std::fs;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use tickmark_archive::keys::{KeyFiles, Keyring};
use tickmark_evidence::Digest;

use super::caller::{Server, link_path, trail};
use crate::support::{Home, text};

#[test]
fn a_link_signs_in_once_and_opening_it_does_not_use_it() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let (link, stranger) = (link_path(&home, "auditor", &[]), server.stranger());
    stranger.get(&link).is(200);
    let mut statuses: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> = (0..4).map(|_| scope.spawn(|| stranger.post(&link, "").status)).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    statuses.sort();
    assert_eq!(statuses, [303, 403, 403, 403]);
    let secret = link.rsplit('/').next().unwrap();
    server.with_token(secret).get("/api/v1/controls").is(401);
    assert_eq!(trail(&home)[0]["action"], "POST /sign-in/{secret}");
    assert!(!home.stored_text("").contains(secret));
}

#[test]
fn a_session_works_on_every_process_until_sign_out() {
    let home = Home::new();
    let [one, other] = [(); 2].map(|()| Server::start(&home, &[]));
    let auditor = one.signed_in(&home, "auditor", &[]);
    auditor.at(&other).get("/").is(200).says("auditor@example.org");
    auditor.with("sec-fetch-site", "cross-site").post("/sign-out", "").is(403);
    auditor.with("origin", "http://127.0.0.1:1").post("/sign-out", "").is(403);
    auditor.with("origin", &one.url).post("/sign-out", "").is(303);
    auditor.at(&other).get("/").is(401).says("Your session has ended");
}

#[test]
fn a_changed_cookie_is_no_session_and_no_redirect_leaves_the_portal() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    for next in ["//example.org", "/%5Cexample.org", "https://example.org", "/%09/example.org"] {
        let answer = server.stranger().post(&format!("{}?next={next}", link_path(&home, "auditor", &[])), "").is(303);
        assert_eq!(answer.header("location"), "/");
        let (cookie, attributes) = answer.header("set-cookie").split_once(';').unwrap();
        assert!(attributes.contains("HttpOnly") && attributes.contains("SameSite=Lax"));
        let changed = format!("{}{}", &cookie[..cookie.len() - 1], if cookie.ends_with('0') { '1' } else { '0' });
        server.stranger().with("cookie", cookie).get("/").is(200);
        server.stranger().with("cookie", &changed).get("/").is(401);
    }
    server.stranger().post("/sign-in", "persona=0").is(404);
}

#[test]
fn a_revoked_or_expired_token_is_refused_at_once_and_that_is_in_the_trail() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let brief = server.caller(&home, "admin", &["--expires", "1s"]);
    let created = home.json(&["token", "create", "--subject", "a@example.org", "--role", "auditor"]);
    let auditor = server.with_token(text(&created["token"]));
    auditor.get("/api/v1/controls").is(200);
    home.ok(&["token", "revoke", text(&created["id"])]);
    auditor.get("/api/v1/controls").is(401).says("revoked");
    assert_eq!(trail(&home)[1]["status"], 401);
    std::thread::sleep(std::time::Duration::from_secs(1));
    brief.get("/api/v1/controls").is(401).says("expired");
}

#[test]
fn a_portal_alone_seals_nothing_and_signs_in_through_the_emitter() {
    let home = Home::new();
    let emitter = Server::start(&home, &["--only", "emitter"]);
    emitter.caller(&home, "auditor", &[]).get("/api/v1/controls").is(404);
    Server::start(&home, &["--only", "portal"]).stranger().post(&link_path(&home, "auditor", &[]), "").is(503);
    let config = fs::read_to_string(home.path("tickmark.toml")).unwrap();
    home.write("tickmark.toml", format!("emitter_url = {:?}\n{config}", emitter.url));
    let portal = Server::start(&home, &["--only", "portal"]);
    portal.caller(&home, "emitter", &[]).post("/api/v1/runs", "{}").is(404);
    let auditor = portal.signed_in(&home, "auditor", &[]);
    auditor.get("/").is(200);
    auditor.post("/sign-out", "").is(303);
    auditor.get("/").is(401);
}

#[test]
fn the_emitter_takes_no_session_that_only_a_portals_key_signed() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let admin = home.json(&["link", "create", "--subject", "admin@example.org", "--role", "admin"]);
    let answer = server.stranger().post(&link_path(&home, "auditor", &[]), "");
    let (name, value) = answer.header("set-cookie").split_once('=').unwrap();
    let mut session: serde_json::Value =
        serde_json::from_slice(&BASE64.decode(value.split('.').next().unwrap()).unwrap()).unwrap();
    session["holder"]["Link"] = admin["id"].clone();
    let settings: toml::Table = fs::read_to_string(home.path("tickmark.toml")).unwrap().parse().unwrap();
    let forged = BASE64.encode(session.to_string());
    let message = Digest::of(format!("tickmark cookie 1\nsession\n{forged}\n"));
    let mac = KeyFiles::new(home.path("keys")).mac(settings["session_key"].as_str().unwrap(), message).unwrap();
    let captured = server.stranger().with("cookie", &format!("{name}={forged}.{mac}"));
    let form = "action=grant&name=A&people=a@example.org&period=2026&to=2199-01-01&all_controls=yes";
    captured.post("/engagements", form).is(403).says("did not start this session");
    server.signed_in(&home, "admin", &[]).post("/engagements", form).is(303);
}
