//! AWS's own scanners in the committee's report.

use serde_json::{Value, json};

use super::{home, import, logs::*};
use crate::{
    routes::caller::Server,
    support::{items, text},
};

fn role(name: &str) -> String {
    format!("arn:aws:sts::111122223333:assumed-role/{name}")
}

#[test]
fn scanners_are_counted_and_push_no_reader_off_the_page() {
    let (home, mut records) = (home(), vec![record("read", "01T06:00", json!({}))]);
    let (config, scanner, settings) = ("config.amazonaws.com", "AWS's own scanner", "AWS's own scanner; settings only");
    // In the report's order, after those who only borrow a scanner's name or reach.
    let callers = [
        (role("AWSServiceRoleForConfig/impostor"), "192.0.2.9", "GetObject", 4, ""),
        (role("AWSServiceRoleForConfig/by-athena"), "athena.amazonaws.com", "GetObject", 3, ""),
        (role("thief/AWSServiceRoleForConfig"), config, "ListObjects", 2, ""),
        (ANALYST.into(), "", "", 0, ""),
        (role("AWSServiceRoleForAmazonMacie/fetcher"), "macie.amazonaws.com", "GetObject", 10, scanner),
        (role("vendor-posture/scan"), "192.0.2.8", "GetBucketPolicy", 20, "Settings only"),
        (role("AWSServiceRoleForConfig/AWSConfig-Describe"), config, "HeadBucket", 50, settings),
        (role("AWSServiceRoleForAccessAnalyzer/scan"), "access-analyzer.amazonaws.com", "GetBucketAcl", 40, settings),
        (config.into(), config, "GetBucketObjectLockConfiguration", 30, settings),
    ];
    for (who, address, action, times, _) in &callers {
        let identity = match who.starts_with("arn:") {
            true => json!({ "type": "AssumedRole", "arn": who }),
            false => json!({ "type": "AWSService", "invokedBy": who }),
        };
        let key = if *action == "GetObject" { KEY.into() } else { Value::Null };
        let call = json!({
            "userIdentity": identity, "sourceIPAddress": address, "eventName": action, "userAgent": config,
            "requestParameters": { "bucketName": "evidence", "key": key },
        });
        records.extend((0..*times).map(|n| record(&format!("{who}{n}"), "01T06:00", call.clone())));
    }
    let lines = (0..5).map(|n| line(&format!("S{n}"), "svc:scan", "REST.GET.VERSIONING", "-", "-", "200 -"));
    import(&home, &[&home.write("trail.json", cloudtrail(&records)), &home.write("s3", lines.collect::<String>())]);

    let server = Server::start(&home, &[]);
    let committee = server.caller(&home, "committee", &[]);
    let address = committee.post("/api/v1/freeze?back=/api/v1/access&period=2026-07", "").is(303);
    let query = address.header("location").split_once('?').unwrap().1;
    let report = committee.json(&format!("/api/v1/access?{query}"));
    let visitors = items(&report["direct_access"]["visitors"]);
    let mut expected = Vec::from_iter(callers.iter().map(|it| (&*it.0, it.4)));
    expected.insert(6, ("svc:scan", "Settings only"));
    assert!(visitors.iter().map(|it| text(&it["who"])).eq(expected.iter().map(|it| it.0)), "{visitors:#?}");
    assert_eq!(visitors.iter().filter_map(|it| it["reads"].as_u64()).sum::<u64>(), 165);
    let sheet = committee.get(&format!("/report.csv?{query}&table=direct")).is(200).text();
    for (who, remark) in expected {
        let row = sheet.lines().find(|it| it.starts_with(who)).unwrap();
        assert_eq!(row.replace('"', "").rsplit(',').next(), Some(remark), "{row}");
    }
    let page = committee.get(&format!("/report?{query}")).is(200).says("own scanners made 130 requests");
    page.says("/impostor").says("/by-athena").says("/thief/").says("7 more in the workbook");
}
