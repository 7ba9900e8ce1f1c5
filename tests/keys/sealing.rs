//! Sealing, verifying and serving with keys in KMS.

use serde_json::json;
use tickmark_archive::{Archive, keys::Keyring, store::Folder};
use tickmark_evidence::{Digest, entry::Mac, verdict::Doubt};

use super::{Front, ask, home, kms, mac_key, signing_key};
use crate::{
    routes::caller::Server,
    services::{ACCESS_KEY, aws_env, minio, ministack},
    support::{Home, TIME, edit, files_in, hour, items, plain, text},
};

#[track_caller]
fn could_not_be_checked(home: &Home, why: &str) {
    let report = home.run(&["verify", "--json"]).exits(2).json();
    assert_eq!(report["findings"], json!([]));
    assert_eq!(items(&report["unchecked"]).len(), 1, "{report}");
    assert!(text(&report["unchecked"][0]["reason"]).contains(why), "{report}");
}

#[test]
fn a_mismatch_fails_and_a_key_out_of_reach_could_not_be_checked() {
    let (mut home, [key, ..]) = home(&[]);
    home.emit(&plain("CTL-1", TIME, &["pass", "fail"]), &[]);
    let front = Front::of(&mut home);
    for (code, why) in
        [("AccessDeniedException", "allow kms:VerifyMac"), ("ThrottlingException", "throttling"), ("", "malformed")]
    {
        front.set(json!({ "refuse": [[ACCESS_KEY, "VerifyMac", "", code]] }));
        could_not_be_checked(&home, why);
    }
    front.set(json!({}));

    ask("DisableKey", json!({ "KeyId": key }));
    could_not_be_checked(&home, "disabled");
    let next = home.write("next.json", plain("CTL-1", &hour(0), &["pass"]).to_string());
    home.run(&["emit", &next]).exits(2).says("disabled");
    ask("EnableKey", json!({ "KeyId": key }));
    home.ok(&["emit", &next]);
    assert_eq!(home.json(&["verify"])["records"], 3);

    // An entry's MAC lies outside its leaf, so only KMS can tell that it is wrong.
    let entry = &home.objects("_logs/control/ctl-1/entries")[0];
    edit(entry, text(&crate::support::read_json(entry)["mac"]["value"]), &"0".repeat(64));
    home.run(&["verify"]).exits(1).says("its MAC does not match");
}

#[test]
fn a_valid_mac_from_an_unlisted_key_fails() {
    let ((home, [listed, ..]), unlisted, message) = (home(&[]), mac_key(), Digest::of("a record"));
    let fingerprint = text(&home.json(&["keys", "list"])["fingerprint"]).parse().unwrap();
    let archive = Archive::new(
        std::sync::Arc::new(Folder::new(home.path("archive"))),
        std::sync::Arc::new(kms()),
        Default::default(),
        fingerprint,
    );
    let check = |key_id: String| {
        let mac = Mac { value: kms().mac(&key_id, message).unwrap(), key_id };
        archive.check_mac(&archive.catalog().unwrap(), Some(&mac), message)
    };
    assert!(check(listed).is_ok());
    assert!(matches!(check(unlisted), Err(Doubt::Failed(why)) if why.contains("does not list")));
}

#[test]
fn the_macs_of_a_run_are_asked_for_at_once() {
    let (mut home, _) = home(&[]);
    let front = Front::of(&mut home);
    front.set(json!({ "delay": 0.5 }));
    home.emit(&plain("CTL-1", TIME, &["pass"; 40]), &[]);
    assert_eq!(home.json(&["verify"])["records"], 40);
    for action in ["GenerateMac", "VerifyMac"] {
        assert!(front.calls(action).into_iter().max() > Some(8), "{action}: {:?}", front.calls(action));
    }
}

#[test]
fn portals_share_sessions_without_a_file_and_make_no_mac_of_a_record() {
    let (mut home, [records, log, _]) = home(&["--session-key", &mac_key()]);
    assert_eq!(files_in(home.path("keys")), [home.path("keys/.gitignore")]);
    let id = text(&home.emit(&plain("CTL-1", TIME, &["pass"]), &[])["runs"][0]["evidence_ids"][0]).to_owned();
    let auditor = Server::start(&home, &[]).signed_in(&home, "auditor", &[]);

    let (front, denied) = (Front::of(&mut home), "AccessDeniedException");
    let rules = json!({ "refuse": [[ACCESS_KEY, "GenerateMac", records, denied], [ACCESS_KEY, "Sign", log, denied]] });
    front.set(rules.clone());
    let portal = Server::start(&home, &["--only", "portal"]);
    assert_eq!(front.calls("GenerateMac").len(), 1);
    front.set(rules);
    auditor.at(&portal).get(&format!("/api/v1/evidence/{id}/proof")).is(200);
    portal
        .stranger()
        .with("cookie", &format!("tickmark-session=e30.{}", Digest::default()))
        .get("/api/v1/controls")
        .is(401);
    // The record's MAC, and the hints of the grants and of the control.
    assert_eq!(["GenerateMac", "VerifyMac", "Sign"].map(|action| front.calls(action).len()), [0, 3, 1]);
}

#[test]
fn a_bucket_and_kms_leave_no_secret_and_no_evidence_in_the_home() {
    let (mut home, url) = (Home::empty(), format!("s3://{}", crate::s3::bucket(minio())));
    home.env = aws_env(minio(), ministack());
    let (macs, signing) = ([mac_key(), mac_key()], [signing_key(), signing_key()]);
    let keys = ["--mac-key", &macs[0], "--session-key", &macs[1], "--log-key", &signing[0], "--trail-key", &signing[1]];
    home.ok(&[&["init", "--archive", &url, "--yes"], &keys[..]].concat());
    home.emit(&plain("CTL-1", TIME, &["pass", "fail"]), &[]);
    home.ok(&["keys", "rotate", "--mac-key", &mac_key()]);
    assert_eq!(home.json(&["verify"])["records"], 2);
    assert!(!home.path("archive").exists() && files_in(home.path("keys")) == [home.path("keys/.gitignore")]);
}
