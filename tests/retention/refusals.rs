//! A bucket that refuses dates or reads, and legal holds on runs that are past their date.

use std::sync::Arc;

use aws_sdk_s3::types::{DefaultRetention, ObjectLockConfiguration, ObjectLockLegalHold, ObjectLockRule};
use serde_json::json;
use tickmark_archive::Clock;
use tickmark_emitter::Emitter;
use tickmark_evidence::{LogName, health::BuiltIn, run::Run, time::Window};

use super::expiry::seal_in_2015;
use crate::{
    s3::{self, call, client, proxy::Action},
    services::minio,
    support::{Home, TIME, each, plain},
};

fn emitter(home: &Home, bucket: &str) -> Emitter {
    home.emitter(Some(Arc::new(s3::store(minio(), bucket))), Clock::default())
}

#[test]
fn a_date_that_the_bucket_refuses_is_never_sealed() {
    let (home, bucket, proxy) = s3::home_behind(minio());
    home.register("CTL-A", json!({ "regulations": ["GDPR"] }));
    home.emit(&plain("CTL-A", TIME, &["pass"]), &[]);
    let vault = emitter(&home, &bucket).vault;
    let before = vault.catalog().unwrap().head;
    proxy.script(|it| if it.puts("?retention") { Action::Refuse(403, "AccessDenied") } else { Action::Pass });
    let day = &vault.clock.now().plus_years(40).to_string()[..10];
    home.run(&["retention", "extend", "--until", day, "--yes"]).exits(2).says("was not sealed");
    for flag in [["--regulation", "GDPR=30"], ["--retention-years", "30"], ["--retention-margin", "240"]] {
        home.run(&["settings", flag[0], flag[1]]).exits(2).says("was not sealed");
    }
    assert_eq!(vault.catalog().unwrap().head, before);

    // A regulation may come into use after it was set.
    home.ok(&["settings", "--regulation", "Mining=30"]);
    home.register("CTL-B", json!({ "cde_id": "CDE-2", "regulations": ["Mining"] }));
    home.run(&["retention", "extend"]).exits(2).says("was not sealed");
    assert!(vault.catalog().unwrap().horizons.is_empty());
    proxy.script(|_| Action::Pass);
    home.ok(&["retention", "extend"]);
    assert!(vault.catalog().unwrap().horizon_reached() > vault.clock.now().plus_years(30));
}

#[test]
fn a_lowered_figure_shortens_no_log_and_stops_at_the_bucket_s_default() {
    let (home, bucket) = s3::home();
    home.emit(&plain("CTL-A", TIME, &["pass"]), &[]);
    let default = DefaultRetention::builder().mode("COMPLIANCE".into()).years(3).build();
    let locks = (ObjectLockConfiguration::builder().object_lock_enabled("Enabled".into()))
        .rule(ObjectLockRule::builder().default_retention(default).build());
    let request = client(minio()).put_object_lock_configuration().bucket(&bucket);
    call(request.object_lock_configuration(locks.build()).send()).unwrap();
    home.run(&["settings", "--retention-years", "2"]).exits(2).says("1095 days by default");
    home.ok(&["settings", "--retention-years", "3"]);
    home.emit(&plain("CTL-A", "2026-09-16T06:00:00Z", &["pass"]), &[]);
    home.ok(&["retention", "check"]).says("Locked as sealed");
}

#[test]
fn a_check_that_left_something_unread_seals_no_pass() {
    let (home, bucket, proxy) = s3::home_behind(minio());
    home.emit(&plain("CTL-A", TIME, &["pass"]), &[]);
    proxy.script(|it| {
        // The logs' locks, which are read last, and the record's bytes.
        let part_of_key = if it.target.contains("?retention") { "/_logs/" } else { "/unassigned/ctl-a/" };
        if it.method == "GET" && it.target.contains(part_of_key) {
            Action::Refuse(403, "AccessDenied")
        } else {
            Action::Pass
        }
    });
    home.run(&["retention", "check", "--seal"]).exits(2).says("No findings in 4 objects");
    home.run(&["verify", "--seal"]).exits(2);
    let vault = emitter(&home, &bucket).vault;
    for control in [BuiltIn::AllLocks, BuiltIn::Integrity] {
        let view = vault.signed(&LogName::Control(control.id())).unwrap().unwrap();
        let counts = view.log.concerning::<Run>(Window::ALL).unwrap().bodies[0].body.counts;
        assert_eq!((counts.pass, counts.exception), (0, 2), "{control:?}");
    }
}

#[test]
fn the_check_reads_a_hold_s_flags_and_a_hold_says_what_it_cannot_list() {
    let (home, bucket) = s3::home();
    // S3 takes no date in the past, so the run comes from a folder. Only its rule set is left.
    let old = Home::new();
    seal_in_2015(&old);
    let mut run = super::runs_of(&old, "CTL-OLD").remove(0).body;
    for object in [&mut run.manifest, &mut run.rules] {
        let bytes = std::fs::read(old.path("archive").join(&object.key)).unwrap();
        let request = client(minio()).put_object().bucket(&bucket).key(&object.key).body(bytes.into());
        object.version = call(request.send()).unwrap().version_id;
    }
    let request = client(minio()).delete_object().bucket(&bucket).key(&run.manifest.key);
    call(request.set_version_id(run.manifest.version.clone()).send()).unwrap();
    let vault = emitter(&home, &bucket).vault;
    let entry = tickmark_evidence::entry::Entry::new(&run, run.identity, run.time);
    let mut entries = vec![entry];
    vault
        .append(&LogName::Control(run.control_id.clone()), |_| {
            Ok::<_, tickmark_archive::Error>(std::mem::take(&mut entries))
        })
        .unwrap();
    assert_eq!(home.json(&["retention", "check"])["expired_runs"], 1);

    let matter =
        |verb: &str| home.run(&["retention", verb, "m", "--by", "counsel@example.org", "--reason", "Subpoena"]);
    matter("hold").exits(2).says("entry 0 of CTL-OLD is gone");
    let lifted = ObjectLockLegalHold::builder().status("OFF".into()).build();
    let findings = || each(&home.run(&["retention", "check", "--json"]).exits(1).json()["findings"], "kind").join(" ");
    assert_eq!(findings(), "object_gone");
    call(client(minio()).put_object_legal_hold().bucket(&bucket).key(&run.rules.key).legal_hold(lifted).send())
        .unwrap();
    assert_eq!(findings(), "object_gone hold_absent");
    matter("release").exits(0);
    home.ok(&["retention", "check"]);
}
