//! `doctor`.

mod bucket;

use std::{fs, net::UdpSocket, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{LogName, entry::Leaf, time::HOUR};

use crate::{
    keys::{self, Front, ask, home_aged, mac_key},
    support::{Home, hour, items, plain, read_json, text},
};

/// What `doctor` said. Its exit status must agree, and all that is not fine must come with a fix.
struct Said(Value);

impl Said {
    #[track_caller]
    fn by(home: &Home, flags: &[&str]) -> Self {
        let ran = home.run(&[&["doctor", "--json"], flags].concat());
        let checks = ran.json()["checks"].clone();
        assert!(items(&checks).iter().all(|it| (it["outcome"] == "ok") == it["fix"].is_null()), "{checks:#}");
        let has = |outcome: &str| items(&checks).iter().any(|it| it["outcome"] == outcome);
        ran.exits(if has("problem") { 1 } else { 2 * i32::from(has("unchecked")) });
        Self(checks)
    }

    #[track_caller]
    fn is(self, name: &str, outcome: &str, words: &str) -> Self {
        let check = items(&self.0).iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("{:#}", self.0));
        assert!(check["outcome"] == outcome && check.to_string().contains(words), "{check:#}");
        self
    }
}

#[test]
fn a_folder_gets_the_checks_that_apply() {
    let home = home_aged(91);
    home.ok(&["doctor"]).says("0 problems and 4 warnings");
    (Said::by(&home, &[]).is("storage", "warning", "tamper-evident").is("clock", "warning", "time_server"))
        .is("key ages", "warning", "keys rotate --purpose records")
        .is("key states", "ok", "all 4");

    let old = home.path(&format!("keys/{}.key", text(&home.json(&["keys", "list"])["keys"][0]["records"])));
    home.ok(&["keys", "rotate"]);
    fs::set_permissions(&old, fs::Permissions::from_mode(0o644)).unwrap();
    Said::by(&home, &[]).is("key ages", "ok", "records 0 d").is("key states", "problem", "chmod 600");
    fs::remove_file(old).unwrap();
    Said::by(&home, &[]).is("key states", "problem", "backup");
    fs::write(&home.objects("_logs/catalog/entries")[0], "{}").unwrap();
    Said::by(&home, &[]).is("catalog", "problem", "tickmark verify");
}

#[test]
fn an_old_key_that_awaits_deletion_is_a_problem() {
    let (home, [old, ..]) = keys::home(&[]);
    home.ok(&["keys", "rotate", "--mac-key", &mac_key()]);
    Said::by(&home, &[]).is("key states", "ok", "all 5").is("portal's keys", "unchecked", "--portal-profile");
    ask("ScheduleKeyDeletion", json!({ "KeyId": old, "PendingWindowInDays": 7 }));
    Said::by(&home, &[]).is("key states", "problem", &format!("cancel-key-deletion --key-id {old}"));
}

#[test]
fn the_portal_must_not_sign_evidence() {
    let (mut home, _) = keys::home(&[]);
    home.write(".aws/credentials", "[portal]\naws_access_key_id = portal\naws_secret_access_key = dummy\n");
    let (front, flags) = (Front::of(&mut home), ["--portal-profile", "portal"]);
    let [mac, sign, check] = ["GenerateMac", "Sign", "VerifyMac"].map(|it| ["portal", it, "", "AccessDeniedException"]);
    let cases = [
        (vec![mac], "problem", "kms:Sign"),
        (vec![sign], "problem", "kms:GenerateMac"),
        (vec![mac, sign, check], "unchecked", "cannot check a record"),
        (vec![mac, ["portal", "Sign", "", "DisabledException"]], "unchecked", "disabled"),
        (vec![mac, sign], "ok", "may sign neither"),
    ];
    for (refuse, outcome, words) in cases {
        front.set(json!({ "refuse": refuse }));
        Said::by(&home, &flags).is("portal's keys", outcome, words);
    }
    Said::by(&home, &["--as-portal"]).is("portal's keys", "problem", "may sign evidence");
    Said::by(&home, &["--portal-profile", "absent"]).is("portal's keys", "unchecked", "absent");
}

/// A home whose time server is `ahead` milliseconds ahead, and whose answers are then changed.
fn timed(ahead: i128, change: fn(&mut [u8])) -> Home {
    let (home, socket) = (Home::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    home.configure(&format!("[doctor]\ntime_server = \"{}\"", socket.local_addr().unwrap()));
    std::thread::spawn(move || {
        let mut packet = [0; 48];
        while let Ok((_, from)) = socket.recv_from(&mut packet) {
            let millis = i128::from(Clock::exact().as_millisecond()) + ahead + 2_208_988_800_000;
            let time = (((millis << 32) / 1000) as u64).to_be_bytes();
            let mut answer = [&[0x24, 2][..], &[0; 22], &packet[40..], &time, &time].concat();
            change(&mut answer);
            socket.send_to(&answer, from).unwrap();
        }
    });
    home
}

#[test]
fn the_clock_is_measured_against_the_named_server() {
    type Change = fn(&mut [u8]);
    let cases: [(i128, Change, _, _); 6] = [
        (0, |_| (), "ok", "127.0.0.1"),
        (400, |_| (), "warning", "behind"),
        (-400, |_| (), "warning", "ahead of"),
        (0, |answer| answer[1] = 0, "unchecked", "refuses"),
        (0, |answer| answer[0] |= 0xc0, "unchecked", "not synchronized"),
        (0, |answer| answer[24] ^= 1, "unchecked", "not to our request"),
    ];
    for (ahead, change, outcome, words) in cases {
        // A busy machine can make a measurement too rough, which doctor then says.
        let home = timed(ahead, change);
        let said = (0..20).map(|_| Said::by(&home, &[])).find(|said| !said.0.to_string().contains("too rough"));
        said.unwrap().is("clock", outcome, words);
    }
}

#[test]
fn sealing_time_never_goes_backwards_and_a_clock_that_did_is_a_problem() {
    let (home, clock) = (Home::new(), Clock::default());
    home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[]);
    Said::by(&home, &[]).is("sealing time", "ok", "");
    let later = clock.now().plus(HOUR);
    clock.set(later);
    let vault = home.emitter(None, clock).vault;
    vault.seal_heads().unwrap();
    Said::by(&home, &[]).is("sealing time", "problem", "ahead of this clock");

    home.emit(&plain("CTL-1", &hour(1), &["pass"]), &[]);
    home.ok(&["checkpoint"]);
    for log in [LogName::Catalog, LogName::Control("CTL-1".parse().unwrap())] {
        let sealed_at = |entry| Leaf::parse(text(&read_json(entry)["leaf"])).unwrap().sealed_at;
        let times: Vec<_> = home.objects(&log.entries_prefix()).into_iter().map(sealed_at).collect();
        assert!(times.is_sorted() && times.last() == Some(&later), "{log}: {times:?}");
    }
    home.ok(&["verify"]);
}
