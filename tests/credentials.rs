//! `init`, `keys export`, tokens and links.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn init_keeps_keys_private_and_never_overwrites() {
    let home = Home::empty();
    let made = home.json(&["init", "--home", "a/b"]);
    let exported = Ran::of(home.command(&["keys", "export", "--json"]).env("TICKMARK_HOME", "a/b")).exits(0).json();
    assert_eq!(exported["fingerprint"], made["key_fingerprint"]);
    assert!(text(&exported["pem"]).starts_with("-----BEGIN PUBLIC KEY-----"));

    let keys = files_in(home.path("a/b/keys"));
    #[cfg(unix)]
    for key in keys.iter().filter(|path| path.extension().is_some()) {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(key).unwrap()) & 0o777, 0o600);
    }
    home.run(&["init", "--home", "a/b"]).exits(2).says("exists already");
    assert_eq!(files_in(home.path("a/b/keys")), keys);
}

#[test]
fn a_secret_is_printed_once_and_stored_nowhere() {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    let token = home.token("auditor", &["--control", "ctl-1", "--period", "2026-Q3"]);
    let link = home.ok(&["link", "create", "--subject", "owner@example.org", "--role", "owner"]).stdout;
    let secret = link.trim().strip_prefix("http://127.0.0.1:8080/sign-in/").unwrap();
    let stored = home.stored_text("");
    assert!(!stored.contains(&token[4..]) && !stored.contains(&secret[4..]));

    let listed = home.json(&["token", "list"]);
    assert_eq!(listed["tokens"][0]["controls"], json!(["CTL-1"]));
    home.ok(&["token", "revoke", text(&listed["tokens"][0]["id"])]);
    assert_eq!(each(&home.json(&["token", "list"])["tokens"], "state"), ["revoked", "live"]);
    home.run(&["token", "revoke", "0000"]).exits(2).says("token list");
    home.run(&["link", "create", "--subject", "airflow", "--role", "emitter"]).exits(2).says("token create");
    home.ok(&["verify"]);
}
