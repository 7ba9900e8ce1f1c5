//! What each kind of log is read to say.

use serde_json::json;

use super::{home, import, logs::*, read};
use crate::support::Home;

/// Each event as one line, in the order of their text.
fn told(home: &Home) -> Vec<String> {
    let tell = |it: &tickmark_archive::DirectEvent| {
        let (event, item) = (&it.event, it.item.as_deref().unwrap_or("-").replace(KEY, "KEY"));
        let flags = [(event.write, " write"), (event.refused, " refused")].map(|it| if it.0 { it.1 } else { "" });
        let who = event.own.map_or(event.who.replace(ANALYST, "analyst"), |own| format!("{own:?}"));
        let control = event.control_id.as_ref().map_or("-", |it| it.as_str());
        format!("{} {who} {control} {item}{}", event.action, flags.concat())
    };
    let mut lines: Vec<_> = read(home).events.iter().map(tell).collect();
    lines.sort();
    lines
}

#[test]
fn cloudtrail_names_every_sort_of_caller_and_request() {
    let home = home();
    let lookalike = PORTAL.replace("111122223333", "444455556666");
    let changes = [
        json!({ "requestID": "X", "userIdentity": { "type": "AWSAccount", "accountId": "1", "principalId": "AROA" } }),
        json!({ "requestID": "X" }),
        json!({ "userIdentity": { "arn": PORTAL } }),
        json!({ "userIdentity": { "arn": lookalike } }),
        json!({ "userIdentity": { "type": "AWSService", "invokedBy": "athena.amazonaws.com" } }),
        json!({
            "userIdentity": { "type": "AWSAccount", "principalId": "", "accountId": "ANONYMOUS_PRINCIPAL" },
            "errorCode": "AccessDenied",
        }),
        json!({ "eventName": "HeadObject", "errorCode": "NoSuchKey" }),
        json!({
            "eventName": "ListObjects", "requestParameters": null,
            "resources": [{ "type": "AWS::S3::Object", "ARNPrefix": "arn:aws:s3:::evidence/_logs/control/ctl-2/" }],
        }),
        json!({
            "eventName": "PutObject", "readOnly": false,
            "userIdentity": { "arn": "arn:aws:iam::111122223333:user/emitter" },
        }),
        json!({
            "eventName": "CopyObject", "readOnly": false,
            "requestParameters": { "bucketName": "mine", "key": "a", "x-amz-copy-source": format!("/evidence/{KEY}") },
        }),
        json!({ "eventSource": "kms.amazonaws.com" }),
    ];
    let records: Vec<_> = (0..).zip(changes).map(|(n, more)| record(&format!("R{n}"), "01T06:00", more)).collect();
    import(&home, &[&home.write("trail.json", cloudtrail(&records))]);
    let expected = [
        "CopyObject analyst CTL-1 KEY",
        "GetObject Portal CTL-1 KEY",
        "GetObject analyst CTL-1 KEY",
        "GetObject anonymous CTL-1 KEY refused",
        &format!("GetObject {lookalike} CTL-1 KEY"),
        "GetObject athena.amazonaws.com CTL-1 KEY",
        "HeadObject analyst CTL-1 KEY",
        "ListObjects analyst CTL-2 _logs/control/ctl-2/",
        "PutObject Emitter CTL-1 KEY write",
    ];
    assert_eq!(told(&home), expected);
}

#[test]
fn an_s3_log_is_read_in_its_old_and_new_forms() {
    let (home, key) = (home(), KEY.replace('=', "%3D"));
    let lines = [
        line("1", PORTAL, "REST.GET.OBJECT", &key, "\"GET /k?X-Amz-Signature=hunter2 HTTP/1.1\"", "200 -"),
        line("2", "-", "REST.HEAD.OBJECT", "a%2520b", "\"HEAD /a\" HTTP/1.1\"", "403 AccessDenied"),
        line("3", ANALYST, "REST.GET.BUCKET", "-", "\"GET /?list-type=2&prefix=cde-1%2Fctl-2%2F HTTP/1.1\"", "200 -"),
        line("4", ANALYST, "BATCH.DELETE.OBJECT", "a", "-", "204 -"),
        line("4", ANALYST, "BATCH.DELETE.OBJECT", "b", "-", "403 AccessDenied"),
        line("7", "arn:aws:iam::cloudfront:user/Origin Access E1", "REST.GET.OBJECT", "d", "-", "200 -"),
        line("8", ANALYST, "S3.COMPUTE.OBJECT.CHECKSUM", "e", "-", "- -"),
        line("5", ANALYST, "REST.COPY.OBJECT_GET", &key, "-", "200 -"),
        "79a5 evidence [01/Jul/2026:08:00:00 +0200] - AmazonS3 6 S3.EXPIRE.OBJECT c \"-\" - - - 9 - - \"-\" \"-\" -"
            .into(),
    ];
    import(&home, &[&home.write("2026-07-01-06-10-00-5F0C", lines.concat())]);
    let expected = [
        "BATCH.DELETE.OBJECT analyst - a write",
        "BATCH.DELETE.OBJECT analyst - b write refused",
        "REST.COPY.OBJECT_GET analyst CTL-1 KEY",
        "REST.GET.BUCKET analyst CTL-2 cde-1/ctl-2/",
        "REST.GET.OBJECT Portal CTL-1 KEY",
        "REST.GET.OBJECT arn:aws:iam::cloudfront:user/Origin Access E1 - d",
        "REST.HEAD.OBJECT anonymous - a b refused",
        "S3.COMPUTE.OBJECT.CHECKSUM analyst - e",
        "S3.EXPIRE.OBJECT AmazonS3 - c write",
    ];
    assert_eq!(told(&home), expected);
    assert!(read(&home).events.iter().all(|it| it.event.at.to_string() == "2026-07-01T06:00:00Z"));
    assert!(!home.stored_text("").contains("hunter2"));
}

#[test]
fn a_query_counts_if_it_names_the_index_and_its_text_is_not_sealed() {
    let home = home();
    let (reads, writes) = (Some(false), Some(true));
    let queries = [
        ("select *\n  from audit.evidence_index -- it's mine\n where id = 'hunter2'", reads),
        ("SELECT 'it\\'s', '--' FROM \"DW\" . \"AUDIT\".\"EVIDENCE_INDEX\"", reads),
        ("with a as (select 1 from/**/Evidence_View) select * from a", reads),
        ("select * from identifier('dw.audit.\"EVIDENCE_INDEX\"')", reads),
        ("execute immediate $$ delete from evidence_index $$", writes),
        ("insert into mine select * from evidence_index", reads),
        ("create table mine clone evidence_index", reads),
        ("copy into @stage from evidence_index", reads),
        ("copy into s3://drop/q3/ from evidence_index", reads),
        ("copy into azure://a.blob.core.windows.net/b--c/ from (select * from evidence_index)", reads),
        ("copy into @stage/a//b/* from evidence_index", reads),
        ("copy into @~/a--b from evidence_index", reads),
        ("-- note\rselect * from evidence_index", reads),
        ("create or replace transient database mine clone dw", reads),
        ("create schema if not exists mine clone dw.audit", reads),
        ("drop schema if exists audit cascade", writes),
        ("undrop database identifier('dw')", writes),
        ("alter schema mine swap with dw.audit", writes),
        ("grant select on future tables in database dw to role a", writes),
        ("grant ownership on schema audit to role a", writes),
        ("drop schema dw.sandbox; drop schema audit.evidence_index_old; drop database audit", None),
        ("use schema dw.audit; show tables in schema audit; create schema if not exists audit", None),
        ("grant usage on all stages in schema audit to role a", None),
        ("describe table evidence_index", reads),
        ("merge into evidence_index using mine on true", writes),
        ("drop table if exists identifier('evidence_index')", writes),
        ("grant select on evidence_view to role public", writes),
        ("select 'audit.evidence_index' /* evidence_index */ // evidence_index", None),
        (
            "select * from evidence_index_old, sandbox.evidence_index, dev.audit.evidence_index, dw..evidence_index",
            None,
        ),
    ];
    let time = "2026-07-01 06:00:00.000 Z";
    let rows: String = (0..).zip(queries).map(|(n, (sql, _))| query(&format!("q{n}"), sql, time)).collect();
    let more = format!(
        "a,select * from evidence_index,DW,SANDBOX,ANALYST,,{time}\nb,select * from evidence_index,,,GUEST,2003,{time}\n\
         c,select * from evidence_index,,,TICKMARK_PORTAL,000904,{time}\nd,<redacted>,,,GUEST,,{time}\n"
    );
    home.write("q.csv", format!("{HEADER}{rows}{more}"));
    home.ok(&["access", "import", "q.csv"]).says("cut or hidden, and may name the index: 1");
    let events = read(&home).events;
    for (n, (sql, expected)) in queries.iter().enumerate() {
        let event = events.iter().find(|it| it.item == Some(format!("q{n}")));
        assert_eq!(event.map(|it| it.event.write), *expected, "{sql}");
    }
    let others: Vec<_> = told(&home).into_iter().filter(|it| !it.contains(" q")).collect();
    assert_eq!(others, ["SELECT GUEST - b refused", "SELECT Portal - c"]);
    assert!(!home.stored_text("").contains("hunter2"));
}

#[test]
fn every_spelling_of_an_export_gives_the_same_time() {
    let (home, sql) = (home(), "select 1\nfrom evidence_index");
    let times = [
        "2026-07-01 23:00:00.123 -0700",
        "2026-07-02 06:00:00.000 Z",
        "2026-07-02T08:00:00.123456789+02:00",
        "2026-07-02 06:00:00 +00:00",
        "\"Wed, 01 Jul 2026 23:00:00 -0700\"",
        "1782972000.123000000 1020",
        "2026-07-02 08:00:00",
        "02.07.2026 08:00",
    ];
    let rows: String = (0..).zip(times).map(|(n, time)| query(&format!("q{n}"), sql, time)).collect();
    home.write("in/snowsight.csv", format!("{HEADER}{rows}"));
    let excel =
        format!("\u{feff}{HEADER}{},,,,,,\n", query("e", sql, times[0])).replace(',', ";").replace('\n', "\r\n");
    home.write("in/excel.csv", excel.replace("QUERY_ID", "Query Id"));
    let line = json!({ "query_id": "j", "query_text": sql, "user_name": "A", "start_time": 1_782_972_000_123_u64 });
    home.write("in/lines.json.gz", gzip(line.to_string()));
    home.run(&["access", "import", "in", "--dry-run"]).exits(2).says("row 8").says("--time-zone");
    import(&home, &["in", "--time-zone", "Europe/Paris"]);
    let read: Vec<_> = read(&home).events.iter().map(|it| it.event.at.to_string()).collect();
    assert_eq!(read, ["2026-07-02T06:00:00Z"; 10]);
    home.write("us.csv", format!("{HEADER}{}", query("u", sql, "7/2/2026 6:00")));
    home.run(&["access", "import", "us.csv", "--time-zone", "UTC"]).exits(2).says("day or the month first");
}
