//! Naming keys, at `init` and later.

use std::{process::Stdio, sync::Arc};

use serde_json::json;
use tickmark_archive::{Clock, Vault, keys::KeyFiles, store::Folder};
use tickmark_evidence::{catalog::Settings, period::FiscalCalendar, time::DAY};

use super::{Front, alias, ask, empty_home, home, home_with, key_in, mac_key, signing_key};
use crate::{
    services::{ACCESS_KEY, REGION},
    serving::Serving,
    support::{Home, files_in, hour, items, plain, text},
};

/// Seals a run, and gives the key that its record names.
fn seal(home: &Home, n: usize) -> String {
    let report = home.emit(&plain("CTL-1", &hour(n), &["pass"]), &[]);
    text(&home.records_of(&report)[0]["signature"]["key_id"]).into()
}

#[test]
fn a_moved_alias_breaks_nothing_and_a_rotation_follows_it() {
    let (first, second, log) = (mac_key(), mac_key(), signing_key());
    let (name, id) = (alias(&first), log.rsplit('/').next().unwrap());
    let home = home_with([&name, id, &key_in("eu-central-1", "ECC_NIST_P256")], &[]);
    assert_eq!(home.json(&["keys", "list"])["keys"][0]["logs"], log);
    assert_eq!(seal(&home, 0), first);
    home.run(&["keys", "rotate", "--mac-key", &name]).exits(2).says("has listed").says(&first);

    ask("UpdateAlias", json!({ "AliasName": name, "TargetKeyId": second }));
    assert_eq!(seal(&home, 1), first);
    let rotated = home.json(&["keys", "rotate", "--mac-key", &name]);
    assert_eq!([&rotated["records"], &rotated["logs"]], [&second, &log]);
    assert_eq!(seal(&home, 2), second);
    home.ok(&["keys", "rotate", "--log-key", &signing_key(), "--trail-key", &signing_key()]);
    assert_eq!(seal(&home, 3), second);
    assert_eq!(home.json(&["verify"])["records"], 4);
    assert!(!home.stored_text("").contains("alias/"));
}

#[test]
fn an_archive_moves_from_files_to_kms_by_a_rotation() {
    let (home, key) = (empty_home(), mac_key());
    home.ok(&["init"]);
    assert!(seal(&home, 0).starts_with("records-"));
    home.ok(&["keys", "rotate", "--mac-key", &key, "--log-key", &signing_key(), "--trail-key", &signing_key()]);
    assert_eq!(seal(&home, 1), key);
    assert_eq!(home.json(&["verify"])["records"], 2);
}

#[test]
fn init_refuses_keys_that_do_not_fit_and_makes_nothing() {
    let (home, mac, log, trail, disabled) = (empty_home(), mac_key(), signing_key(), signing_key(), mac_key());
    ask("DisableKey", json!({ "KeyId": disabled }));
    let cases: [([&str; 3], &str); 7] = [
        ([&log, &log, &trail], "the spec HMAC_256"),
        ([&key_in(REGION, "HMAC_512"), &log, &trail], "the spec HMAC_512"),
        ([&mac, &key_in(REGION, "ECC_NIST_P384"), &trail], "--log-key"),
        ([&mac, &log, &mac], "--trail-key"),
        ([&mac, &log, &alias(&log)], "both the logs and the trail"),
        ([&disabled, &log, &trail], "Disabled"),
        (["alias/absent", &log, &trail], "no such key"),
    ];
    for ([mac, log, trail], why) in cases {
        home.run(&["init", "--mac-key", mac, "--log-key", log, "--trail-key", trail]).exits(2).says(why);
    }
    home.run(&["init", "--mac-key", &mac]).exits(2).says("give --log-key and --trail-key too");
    let twice = ["init", "--mac-key", &mac, "--log-key", &log, "--trail-key", &trail, "--session-key", &alias(&mac)];
    home.run(&twice).exits(2).says("both records and session cookies");
    assert!(files_in(home.path("")).is_empty());
}

#[test]
fn a_rotation_refuses_keys_that_are_listed_or_cannot_be_used() {
    let (session, unusable) = (mac_key(), mac_key());
    let (mut home, [mac, log, trail]) = home(&["--session-key", &session]);
    home.ok(&["keys", "rotate", "--mac-key", &mac_key(), "--log-key", &signing_key()]);
    let front = Front::of(&mut home);
    front.set(json!({ "refuse": [[ACCESS_KEY, "GenerateMac", unusable, "AccessDeniedException"]] }));
    let cases: [(&[&str], &str); 7] = [
        (&["--mac-key", &mac], "has listed"),
        (&["--trail-key", &log], "has listed"),
        (&["--log-key", &trail], "has listed"),
        (&["--mac-key", &session], "session cookies"),
        (&["--mac-key", &unusable], "allow kms:GenerateMac"),
        (&[], "name it with --mac-key"),
        (&["--purpose", "trail"], "name it with --trail-key"),
    ];
    for (flags, why) in cases {
        home.run(&[&["keys", "rotate"], flags].concat()).exits(2).says(why);
    }
    assert_eq!(items(&home.json(&["keys", "list"])["keys"]).len(), 2);
}

/// A home with key files, made this many days ago.
pub fn home_aged(days: i64) -> Home {
    let (home, clock) = (Home::empty(), Clock::default());
    clock.set(clock.now().plus(-days * DAY));
    let (archive, company) = ("tickmark/example".into(), "Example".into());
    let settings = Settings {
        archive,
        company,
        fiscal: FiscalCalendar::default(),
        holidays: Vec::new(),
        retention_years: 7,
        retention: Default::default(),
    };
    std::fs::create_dir(home.path("archive")).unwrap();
    let (store, keys) = (Folder::new(home.path("archive")), KeyFiles::new(home.path("keys")));
    let vault = Vault::create_with(Arc::new(store), Arc::new(keys), clock, &settings, Default::default()).unwrap();
    let (first, session) = (vault.catalog().unwrap(), vault.keys.create_mac_key("sessions").unwrap());
    let fingerprint = first.first_key().fingerprint();
    home.write("tickmark.toml", format!("key_fingerprint = \"{fingerprint}\"\nsession_key = \"{session}\"\n"));
    home.ok(&["reindex"]);
    home
}

#[test]
fn an_overdue_key_gets_a_warning_and_still_seals() {
    assert_eq!(home_aged(89).ok(&["keys", "list"]).stderr, "");
    let (home, warning) = (home_aged(91), "warning: the records key is 91 days old");
    home.ok(&["emit", &home.write("run.json", plain("CTL-1", &hour(0), &["pass"]).to_string())]).says(warning);
    home.ok(&["keys", "rotate", "--purpose", "trail"]);
    assert_eq!(home.ok(&["keys", "list", "--json"]).says(warning).json()["overdue"], true);

    let log = std::fs::File::create(home.path("serve.log")).unwrap();
    drop(Serving::start(home.command(&["serve"]).stderr(Stdio::from(log))));
    assert!(std::fs::read_to_string(home.path("serve.log")).unwrap().contains(warning));

    home.ok(&["keys", "rotate", "--purpose", "records"]);
    assert_eq!(home.ok(&["keys", "list"]).stderr, "");
}
