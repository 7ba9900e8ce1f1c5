//! Sign-offs that a dishonest emitter sealed, before `verify`, `bundle verify` and the browser's verifier.

use std::process::Command;

use serde_json::{Value, json};
use tickmark_archive::Clock;

use tickmark_evidence::{
    Digest, LogName,
    entry::Opening,
    sign_off::{Authentication, Draft, Meaning, SignOff, Statement, nonce},
};

use super::{FEBRUARY, append, company, delegate, resolve};
use crate::{
    routes::caller::Server,
    support::{Home, Ran, each, items, plain, text},
};

const OWNER: &str = "owner@example.org";

fn node(home: &Home, script: &str, args: &[&str]) -> Ran {
    let script = format!("{}/tests/{script}", env!("CARGO_MANIFEST_DIR"));
    Ran::of(Command::new("node").arg(script).args(args).current_dir(home.path("")))
}

fn merged(mut usual: Value, more: &Value) -> Value {
    usual.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    usual
}

fn statement(home: &Home, name: &str) -> Statement {
    let (emitter, control) =
        (home.emitter(None, Clock::default()), "CTL-1".parse::<tickmark_evidence::ControlId>().unwrap());
    let freeze = emitter.vault.signed(&LogName::Control(control.clone())).unwrap().unwrap().freeze();
    let draft = Draft {
        control,
        period: "2026-Q1".parse().unwrap(),
        freeze,
        meaning: Meaning::NotEffective,
        words: "Zażółć".into(),
    };
    emitter.statement(&draft, name).unwrap()
}

/// Its key is added to `jwks.json`.
fn signed(home: &Home, statement: &Statement, algorithm: &str, claims: &Value) -> SignOff {
    let (salt, at) = (Digest::of("salt"), statement.time.second());
    let statements = vec![Digest::of("another pack"), Opening::new(salt, statement).digest()];
    let usual = json!({ "iss": "https://id.example", "sub": "1", "email": statement.name, "nonce": nonce(&statements), "iat": at, "auth_time": at });
    let made = node(home, "sign_off/token.js", &[algorithm, &merged(usual, claims).to_string()]).exits(0).json();
    let known = std::fs::read(home.path("jwks.json")).map(|it| serde_json::from_slice::<Value>(&it).unwrap());
    let keys = [known.as_ref().map_or(&[][..], |it| items(&it["keys"])), &[made["key"].clone()]].concat();
    home.write("jwks.json", json!({ "keys": keys }).to_string());
    let key = serde_json::from_value(made["key"].clone()).unwrap();
    let id_token = text(&made["token"]).into();
    SignOff::new(statement, salt, Authentication::SignOn { statements, id_token, key, not_fresh: false })
}

/// Signs the first quarter of CTL-1 by a link, and again through a provider.
pub fn sign_both_ways(home: &Home) {
    let (emitter, link) = (home.emitter(None, Clock::default()), Authentication::Link { credential: "l".into() });
    emitter.sign(&SignOff::new(&statement(home, OWNER), Digest::default(), link)).unwrap();
    emitter.sign(&signed(home, &statement(home, OWNER), "RS256", &json!({}))).unwrap();
}

/// What `bundle verify` says, once the browser's verifier has said the same.
pub(super) fn verify_bundle(home: &Home, flags: &[&str]) -> Value {
    home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    home.ok(&[
        "sample",
        "draw",
        "--control",
        "CTL-1",
        "--period",
        "2026",
        "--seed",
        "s",
        "--size",
        "1",
        "--bundle",
        "b.zip",
    ]);
    verify_again(home, flags)
}

fn verify_again(home: &Home, flags: &[&str]) -> Value {
    let flags = [&["b.zip", "--key", "key.pem"], flags].concat();
    let (ours, theirs) =
        (home.run(&[&["bundle", "verify", "--json"], &flags[..]].concat()), node(home, "bundle/twin.js", &flags));
    let brief = |it: &Value| {
        let is_unconfirmed = matches!(text(&it["state"]), "verified" | "not_fresh") && it["address_confirmed"] == false;
        json!({
            "entry": it["entry"], "standing": it["standing"], "late": it["late"], "state": it["state"],
            "isUnconfirmed": is_unconfirmed,
        })
    };
    let (report, twin) = (ours.json(), theirs.json());
    assert_eq!(items(&report["sign_offs"]).iter().map(brief).collect::<Value>(), twin["sign_offs"]);
    assert_eq!((ours.status, &report["findings"]), (theirs.status, &twin["findings"]));
    report
}

#[test]
fn a_sign_off_is_verified_only_under_a_pinned_key_and_never_spoils_a_bundle() {
    let home = company();
    let emitter = home.emitter(None, Clock::default());
    delegate(&home, "deputy@example.org", "2199-01-01", None);
    let next = |from| json!({ "frequency": "monthly", "owner": "next@example.org", "effective_from": from });
    home.register("CTL-1", next("2199-01-01"));
    sign_both_ways(&home);
    for (algorithm, name) in [("PS256", "deputy@example.org"), ("ES256", OWNER)] {
        let sign_off = signed(&home, &statement(&home, name), algorithm, &json!({ "xms_edov": "1" }));
        emitter.sign(&sign_off).unwrap();
        assert!(emitter.sign(&sign_off).unwrap_err().to_string().contains("signed since"), "a token is used once");
    }
    home.emit(&plain("CTL-1", "2026-03-11T06:00:00Z", &["pass"]), &[]);
    // A new owner does not undo what the old one signed.
    home.register("CTL-1", next("2026-01-01"));

    let report = verify_bundle(&home, &["--provider-key", "jwks.json"]);
    assert_eq!(each(&report["sign_offs"], "state"), ["weaker", "verified", "verified", "verified"]);
    assert_eq!(each(&report["sign_offs"], "standing"), ["superseded", "superseded", "superseded", "overtaken"]);
    let report = verify_bundle(&home, &[]);
    assert_eq!(each(&report["sign_offs"], "state"), ["weaker", "unchecked", "unchecked", "unchecked"]);
    assert_eq!(report["state"], "intact");
    let keyless = home.run(&["bundle", "verify", "b.zip", "--provider-key", "jwks.json", "--json"]).exits(2).json();
    assert_eq!(each(&keyless["sign_offs"], "state"), ["unchecked"; 4]);
    home.run(&["bundle", "verify", "b.zip", "--provider-key", "key.pem"]).exits(2).says("no provider's key");
    home.ok(&["verify"]).says("only https://id.example can say");
}

#[test]
fn every_verifier_fails_an_unsound_sign_off() {
    let (home, none) = (company(), json!({}));
    delegate(&home, "expired@example.org", "2026-04-30", None);
    delegate(&home, "ended@example.org", "2199-01-01", None);
    delegate(&home, "ended@example.org", "2199-01-01", Some(5));
    delegate(&home, "lapsed@example.org", "2199-01-01", None);
    for owner in ["interim@example.org", OWNER] {
        home.register("CTL-1", json!({ "frequency": "monthly", "time_zone": "Europe/Warsaw", "owner": owner }));
    }
    delegate(&home, "deputy@example.org", "2199-01-01", None);
    let as_delegate = |name| json!({ "name": name, "role": "delegate", "for": OWNER });
    let cases = [
        (json!({ "pack": Digest::of("") }), none.clone(), "not that of the pack"),
        (json!({ "freeze": format!("4.2.{}", Digest::of("")) }), none.clone(), "not one of this log"),
        (json!({ "period": "2026-Q2" }), none.clone(), "not those of 2026-Q2"),
        (json!({ "supersedes": null }), none.clone(), "signed again"),
        (json!({ "time": "2026-03-31T21:59:59Z" }), none.clone(), "before 2026-Q1 ended"),
        (json!({ "time": "2026-04-02T00:00:00Z" }), none.clone(), "too far from its sealing"),
        (json!({ "name": "stranger@example.org" }), none.clone(), "was not the control's owner"),
        (json!({ "name": "deputy@example.org" }), none.clone(), "was not the control's owner"),
        (as_delegate("expired@example.org"), none.clone(), "was not the control's delegate"),
        (as_delegate("lapsed@example.org"), none.clone(), "was not the control's delegate"),
        (as_delegate("ended@example.org"), none.clone(), "was not the control's delegate"),
        (none.clone(), json!({ "email": "deputy@example.org" }), "that of deputy@"),
        (none.clone(), json!({ "email_verified": false }), "not confirmed"),
        (none.clone(), json!({ "xms_edov": false }), "not confirmed"),
        (none.clone(), json!({ "email_verified": true, "xms_edov": "0" }), "not confirmed"),
        (none.clone(), json!({ "verified_email": "False" }), "not confirmed"),
        (none.clone(), json!({ "nonce": Digest::of("an ordinary sign-in") }), "not made for this"),
        (none.clone(), json!({ "auth_time": 1_770_000_000 }), "not a fresh one"),
        (none.clone(), json!({ "auth_time": null }), "did not say when"),
    ];
    let (emitter, mut expected) = (home.emitter(None, Clock::default()), Vec::new());
    let mut forge = |sign_off: SignOff, why| {
        assert!(emitter.sign(&sign_off).is_err(), "{why}");
        append(&home, &sign_off);
        expected.push(why);
    };
    for (changes, claims, why) in cases {
        let changed = serde_json::from_value(merged(json!(statement(&home, OWNER)), &changes)).unwrap();
        forge(signed(&home, &changed, "ES256", &claims), why);
    }
    let mut reworded = signed(&home, &statement(&home, OWNER), "ES256", &none);
    reworded.statement.body = reworded.statement.body.replace("Zażółć", "All is well");
    forge(reworded, "not made for this");
    let [one, other] = [(); 2].map(|()| json!(signed(&home, &statement(&home, OWNER), "ES256", &none)));
    let authentication = merged(one["authentication"].clone(), &json!({ "key": other["authentication"]["key"] }));
    forge(
        serde_json::from_value(merged(one, &json!({ "authentication": authentication }))).unwrap(),
        "not signed by the key",
    );
    let outdated = signed(&home, &statement(&home, OWNER), "ES256", &none);
    home.emit(&plain("CTL-1", "2026-03-11T06:00:00Z", &["fail"]), &[]);
    forge(outdated, "changed between the review");

    let report = verify_bundle(&home, &["--provider-key", "jwks.json"]);
    assert_eq!(each(&report["sign_offs"], "state"), vec!["failed"; expected.len()]);
    for (found, why) in each(&report["findings"], "detail").iter().zip(&expected) {
        assert!(found.contains(why), "{found}");
    }
    home.ok(&["reindex"]);
    let findings = home.findings(&[]);
    assert!(
        findings.len() == expected.len() && findings.iter().all(|it| it.starts_with("sign_off_invalid")),
        "{findings:?}"
    );
}

#[test]
fn a_sign_off_claims_no_fresher_sign_in_and_no_surer_address_than_its_token_shows() {
    let (home, google) = (company(), "https://accounts.google.com");
    let old = json!({ "email_verified": true, "auth_time": 1_770_000_000 });
    let cases = [
        (false, json!({ "email_verified": true }), "verified", true),
        (false, json!({ "email_verified": null }), "verified", false),
        (false, json!({ "iss": google, "email_verified": true }), "verified", false),
        (true, json!({ "iss": google, "email_verified": true, "hd": "example.org" }), "not_fresh", true),
        (true, json!({ "auth_time": null }), "not_fresh", false),
        (true, old.clone(), "not_fresh", true),
        (false, old, "failed", false),
        (true, json!({ "email_verified": false }), "failed", false),
        (true, json!({ "email": "deputy@example.org" }), "failed", false),
        (true, json!({ "iat": 1_770_000_000 }), "failed", false),
        (true, json!({ "iat": 4_000_000_000_u32 }), "failed", false),
        (true, json!({ "nonce": "an ordinary sign-in" }), "failed", false),
    ];
    for (not_fresh, claims, ..) in &cases {
        let mut sign_off = json!(signed(&home, &statement(&home, OWNER), "ES256", claims));
        sign_off["authentication"]["not_fresh"] = json!(not_fresh);
        append(&home, &serde_json::from_value::<SignOff>(sign_off).unwrap());
    }
    let report = verify_bundle(&home, &["--provider-key", "jwks.json"]);
    let found = items(&report["sign_offs"]).iter().map(|it| {
        assert_eq!(text(&it["detail"]).contains("this person"), it["address_confirmed"] == true, "{it}");
        (text(&it["state"]), it["address_confirmed"] == true)
    });
    assert_eq!(found.collect::<Vec<_>>(), cases.map(|(_, _, state, is_confirmed)| (state, is_confirmed)));
    assert_eq!(each(&verify_again(&home, &[])["sign_offs"], "state")[..6], ["unchecked"; 6]);
}

/// Seals "effective" on the first quarter, past the emitter's own refusal.
fn sign_effective(home: &Home) {
    let statement = Statement { meaning: Meaning::Effective, ..statement(home, OWNER) };
    append(home, &signed(home, &statement, "ES256", &json!({})));
}

#[test]
fn plain_effective_is_sound_only_if_every_incident_was_resolved_when_it_was_signed() {
    let home = company();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]).with("content-type", "application/json");
    let draw = json!({ "period": "2026-Q1", "seed": "t", "size": 1 }).to_string();
    let early = auditor.post("/api/v1/controls/CTL-1/samples", draw).is(201);
    sign_effective(&home);
    for resolved in [false, true, false] {
        resolve(&home, FEBRUARY, resolved);
        sign_effective(&home);
    }
    resolve(&home, FEBRUARY, true);

    let expect = |report: Value| {
        assert_eq!(each(&report["sign_offs"], "state"), ["failed", "failed", "verified", "failed"]);
        assert!(each(&report["findings"], "detail").iter().all(|it| it.contains("an incident was unresolved")));
    };
    expect(verify_bundle(&home, &["--provider-key", "jwks.json"]));
    // The same from a population that was frozen before any of it.
    home.write("b.zip", auditor.get(&format!("{}/bundle", early.header("location"))).is(200).bytes);
    expect(verify_again(&home, &["--provider-key", "jwks.json"]));
    home.ok(&["reindex"]);
    assert_eq!(home.findings(&[]), [10, 4, 6].map(|entry| format!("sign_off_invalid control/ctl-1 entry {entry}")));
}

#[test]
fn an_explained_gap_leaves_plain_effective_sound_and_a_slot_that_still_waits_does_not() {
    for (grace, state) in [("1d", "verified"), ("366d", "failed")] {
        let home = Home::new();
        home.register("CTL-1", json!({ "frequency": "quarterly", "grace": grace }));
        home.emit(&plain("CTL-1", "2026-04-10T06:00:00Z", &["pass"]), &[]);
        resolve(&home, "2026-01-01T00:00:00Z", true);
        sign_effective(&home);
        assert_eq!(each(&verify_bundle(&home, &["--provider-key", "jwks.json"])["sign_offs"], "state"), [state]);
        home.ok(&["reindex"]);
        assert_eq!(home.findings(&[]).len(), usize::from(state == "failed"));
    }
}
