//! `access import`: what is sealed, once, and what it covers.

mod formats;
pub mod logs;
mod scanners;

use std::fs;

use logs::*;
use serde_json::{Value, json};
use tickmark_archive::{Clock, DirectAccess};
use tickmark_evidence::{Digest, direct::LogKind, time::Window};

use crate::support::{Home, edit};

pub fn home() -> Home {
    let home = Home::new();
    home.write("tickmark.toml", fs::read_to_string(home.path("tickmark.toml")).unwrap() + SETTINGS);
    home
}

fn import(home: &Home, args: &[&str]) -> Value {
    home.json(&[&["access", "import"], args].concat())
}

/// The first ten days of July 2026.
fn read_at(home: &Home, catalog_size: u64, with_items: bool) -> tickmark_archive::Result<DirectAccess> {
    let [start, end] = ["2026-07-01T00:00:00Z", "2026-07-11T00:00:00Z"].map(|it| it.parse().unwrap());
    home.emitter(None, Clock::default()).vault.direct_access(catalog_size, Window { start, end }, with_items)
}

fn read(home: &Home) -> DirectAccess {
    read_at(home, u64::MAX, true).unwrap()
}

/// The days of July that are covered, stated, partly covered and not covered.
fn days(home: &Home, kind: LogKind) -> [Vec<(i8, i8)>; 4] {
    let it = read(home).coverage.remove(&kind).unwrap();
    [it.covered, it.stated, it.partly_covered, it.not_covered]
        .map(|days| days.iter().map(|(first, last)| (first.day(), last.day())).collect())
}

#[test]
fn a_request_is_sealed_once_whatever_repeats_it() {
    let home = home();
    let [a, b, c] = [("A", "01T06:00"), ("B", "01T05:00"), ("C", "20T00:00")].map(|it| record(it.0, it.1, json!({})));
    let bytes = gzip(cloudtrail(&[a.clone(), b.clone(), a.clone()]));
    home.write("logs/1.json.gz", &bytes);
    home.write("logs/2.json", cloudtrail(std::slice::from_ref(&b)));
    home.write("logs/digest.json.gz", gzip(r#"{"awsAccountId":"1","digestStartTime":"2026-07-01T00:00:00Z"}"#));
    home.ok(&["access", "import", "logs", "--dry-run"]).says("Would seal 2 events").says("1 CloudTrail digest file");
    assert!(home.objects("_direct").is_empty() && home.objects("_logs/direct").is_empty());

    let first = &import(&home, &["logs"])["imports"][0];
    assert_eq!([&first["records"], &first["events"], &first["repeats"]], [4, 2, 2]);
    assert!(home.stored_text("_direct/files").contains(&Digest::of(&bytes).to_string()));
    let (stored, size) = (home.objects(""), home.emitter(None, Clock::default()).vault.catalog().unwrap().head.size);
    home.ok(&["access", "import", "logs"]).says("Nothing new");
    assert_eq!(home.objects(""), stored);

    home.write("more/3.json", cloudtrail(&[c, b, record("D", "02T00:00", json!({}))]));
    let key = KEY.replace('=', "%253D");
    home.write("more/s3", line("A", ANALYST, "REST.GET.OBJECT", &key, "\"GET /x HTTP/1.1\"", "200 -"));
    assert_eq!(import(&home, &["more"])["imports"][0]["events"], 2);
    let events = read(&home).events;
    let times: Vec<_> = events.iter().map(|it| (it.kind, it.event.at.to_string()[8..13].to_owned())).collect();
    assert_eq!(times, ["01T05", "01T06", "02T00"].map(|it| (LogKind::Cloudtrail, it.to_owned())));

    // An earlier checkpoint goes on giving what it gave, and items come only when asked for.
    let earlier = read_at(&home, size, false).unwrap().events;
    assert_eq!(earlier.iter().map(|it| it.item.clone()).collect::<Vec<_>>(), [None, None]);
    assert!(!(home.stored_text("_logs") + &home.stored_text("_direct/events")).contains("ev_2026"));
    assert_eq!(home.json(&["verify"])["leftovers"], 0);
}

#[test]
fn many_events_are_one_entry_and_keep_their_items() {
    let home = home();
    let request =
        |n: u32| line(&format!("R{n}"), &format!("user-{n}"), "REST.GET.OBJECT", &n.to_string(), "-", "200 -");
    import(&home, &[&home.write("s3", (0..20_001).map(request).collect::<String>())]);
    let DirectAccess { events, imports, .. } = read(&home);
    assert_eq!((events.len(), imports.len(), imports[0].body.parts.len()), (20_001, 1, 2));
    assert!(events.iter().all(|it| it.event.who.strip_prefix("user-") == it.item.as_deref()));
}

#[test]
fn racing_imports_seal_one_entry() {
    let home = home();
    home.write("1.json", cloudtrail(&[record("A", "01T06:00", json!({}))]));
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| import(&home, &["1.json"])))));
    assert_eq!((home.objects("_logs/direct/entries").len(), read(&home).events.len()), (1, 1));
}

#[test]
fn only_what_the_files_show_is_covered() {
    let home = home();
    let nothing = [vec![], vec![], vec![], vec![(1, 10)]];
    assert_eq!(days(&home, LogKind::Cloudtrail), nothing);
    let whole = |day: &str, more: Value| {
        let records = ["00:10", "23:50"].map(|at| record(&format!("{day}{at}"), &format!("{day}T{at}"), more.clone()));
        home.write(&format!("{day}.json"), cloudtrail(&records))
    };
    let stated = ["--from", "2026-07-08", "--to", "2026-07-09", "--by", "admin@example.org"];
    let policy = json!({ "eventName": "GetBucketPolicy", "eventCategory": "Management" });
    let writes = json!({ "eventName": "PutObject", "readOnly": false });
    for file in [whole("02", policy), whole("05", writes)] {
        home.ok(&[&["access", "import", &file], &stated[..]].concat()).says("prove nothing about reads");
    }
    assert_eq!((days(&home, LogKind::Cloudtrail), read(&home).events.len()), (nothing.clone(), 4));

    let elsewhere = json!({ "requestParameters": { "bucketName": "evidence-2", "key": "secret-plan" } });
    let hour = home.write("hour.json", cloudtrail(&[record("H", "04T12:00", elsewhere.clone())]));
    let files = [whole("01", elsewhere.clone()), whole("03", elsewhere), hour];
    home.ok(&["access", "import", &files[0], &files[1], &files[2]]).says("Sealed 0 events").says("may not be logged");
    assert!(!home.stored_text("").contains("secret-plan"));
    import(&home, &[&[&*files[0]], &stated[..]].concat());
    let expected = [vec![(1, 1), (3, 3)], vec![(8, 9)], vec![(4, 4)], vec![(2, 2), (5, 7), (10, 10)]];
    assert_eq!(days(&home, LogKind::Cloudtrail), expected);
    assert_eq!(read(&home).imports.last().unwrap().body.stated.as_ref().unwrap().by, "admin@example.org");

    home.write("other", line("A", "-", "REST.GET.OBJECT", "k", "-", "200 -").replace(" evidence ", " other "));
    home.ok(&["access", "import", "other"]).says("of other buckets");
    assert_eq!(days(&home, LogKind::S3AccessLog), nothing);
    home.write("none.csv", HEADER);
    import(&home, &[&["none.csv"], &stated[..]].concat());
    assert_eq!(days(&home, LogKind::SnowflakeQueryHistory), [vec![], vec![(8, 9)], vec![], vec![(1, 7), (10, 10)]]);
    home.run(&["access", "import", "none.csv", "--from", "2026-07-01", "--to", "2199-01-01"])
        .exits(2)
        .says("not ended");
}

#[test]
fn nothing_is_sealed_until_the_bucket_and_the_principals_are_named() {
    let home = Home::new();
    home.write("1.json", cloudtrail(&[record("A", "01T06:00", json!({}))]));
    home.write("q.csv", HEADER);
    home.run(&["access", "import", "1.json"]).exits(2).says("--bucket").says("Buckets in these files: evidence");
    home.run(&["access", "import", "1.json", "--bucket", "evidence"]).exits(2).says("--portal").says(ANALYST);
    let named = ["access", "import", "1.json", "--bucket", "s3://evidence/", "--portal", PORTAL];
    home.run(&[&named[..], &["q.csv"]].concat()).exits(2).says("--index");
    assert!(home.objects("_direct").is_empty());
    home.ok(&named).says("1 direct");
}

#[test]
fn a_bad_file_seals_nothing_and_stops_no_other() {
    let home = home();
    let good = record("B", "02T06:00", json!({}));
    let packed = gzip(cloudtrail(std::slice::from_ref(&good)));
    let s3 = line("S", "-", "REST.GET.OBJECT", "k", "\"GET /k HTTP/1.1\"", "200 -");
    let row = query("q", "select * from evidence_index", "2026-07-01T00:00:00Z");
    let bomb = [gzip("{\"Records\":["), gzip(" ".repeat(1 << 20)).repeat(257)].concat();
    let bad: [(Vec<u8>, &str); 9] = [
        (packed[..packed.len() - 9].into(), "cut short"),
        (format!("{{\"Records\":[{good},\n{{\"eventTime\":\"soon\"}}]}}").into(), "line 2, record 2: its eventTime"),
        (format!("{{\"Records\":[\n{good}").into(), "at line 2"),
        (format!("{s3}{}", &s3[..110]).into(), "line 2: it is cut short"),
        (format!("{HEADER}{row}{}", query("r", "", "00:12.3")).into(), "row 3: START_TIME \"00:12.3\""),
        ("QUERY_ID,QUERY_TEXT\n".into(), "no column \"USER_NAME\""),
        ("hello".into(), "not a CloudTrail file"),
        (Vec::new(), "it is empty"),
        (bomb, "more than 256 MiB"),
    ];
    home.write("logs/good.json", cloudtrail(&[record("A", "01T06:00", json!({}))]));
    (0..).zip(&bad).for_each(|(n, (bytes, _))| drop(home.write(&format!("logs/bad-{n}"), bytes)));
    let ran = home.run(&["access", "import", "logs", "--from", "2026-07-01", "--to", "2026-07-10"]).exits(2);
    for (n, (_, cause)) in bad.iter().enumerate() {
        let said = ran.stderr.lines().any(|it| it.contains(&format!("bad-{n}")) && it.contains(cause));
        assert!(said, "{cause} is not in {}", ran.stderr);
    }
    assert_eq!(read(&home).events.len(), 1);
    assert_eq!(days(&home, LogKind::Cloudtrail), [vec![], vec![], vec![(1, 1)], vec![(2, 10)]]);
}

#[test]
fn a_changed_or_lost_import_is_found_and_never_read_as_silence() {
    let sealed = home();
    import(&sealed, &[&sealed.write("1.json", cloudtrail(&[record("A", "01T06:00", json!({}))]))]);
    type Damage = fn(&Home);
    let damages: [(Damage, &str); 4] = [
        (|it| edit(&it.objects("_direct/events")[0], "analyst", "portal"), "import_changed _direct/events/"),
        (|it| fs::remove_file(&it.objects("_direct/items")[0]).unwrap(), "import_missing _direct/items/"),
        (|it| edit(&it.objects("_logs/direct/entries")[0], "T07:", "T09:"), "entry_changed direct entry 0"),
        (|it| fs::remove_dir_all(it.path("archive/_logs/direct")).unwrap(), "log_missing direct"),
    ];
    for (damage, finding) in damages {
        let home = sealed.copy();
        damage(&home);
        assert!(home.findings(&[])[0].starts_with(finding), "{finding}");
        assert!(read_at(&home, u64::MAX, true).is_err(), "{finding}");
    }
}
