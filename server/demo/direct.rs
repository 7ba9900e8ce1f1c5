//! Imported access: CloudTrail for the audited quarter's first six weeks, and Snowflake for its first month.

use anyhow::{Context, Result};
use jiff::{ToSpan, tz::TimeZone};
use serde_json::{Value, json};
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    Time,
    direct::Statement,
    time::{DAY, HOUR, MINUTE, Window},
};
use tickmark_tables::access::{self, Watch};

use super::company::Calendar;
use crate::commands::access::import::gather;

const BUCKET: &str = "swiftride-evidence";
const ACCOUNT: &str = "111122223333";
const CLOUDTRAIL_DAYS: i64 = 42;

pub fn import(emitter: &Emitter, calendar: &Calendar) -> Result<()> {
    let role = |name: &str| format!("arn:aws:iam::{ACCOUNT}:role/{name}");
    let watch = Watch {
        buckets: vec![BUCKET.into()],
        index: vec!["AUDIT.EVIDENCE_INDEX".into()],
        portal: vec![role("tickmark-portal"), "TICKMARK_PORTAL".into()],
        emitter: vec![role("tickmark-emitter"), "TICKMARK_EMITTER".into()],
        zone: None,
    };
    let midnight = |day: jiff::civil::Date| TimeZone::UTC.to_timestamp(day.into()).map(Time::from);
    let (start, end) = (midnight(calendar.audited_from)?, midnight(calendar.audited_from.saturating_add(1.month()))?);
    let stated = Statement { span: Window { start, end }, by: "ravi.menon@swiftride.example".into() };
    let folder = tempfile::tempdir()?;
    for (name, text, stated) in
        [("cloudtrail.json", cloudtrail(start), None), ("query_history.csv", query_history(start), Some(stated))]
    {
        let path = folder.path().join(name);
        std::fs::write(&path, text)?;
        let log = access::read(&path, &watch)?.context("a log of the demo holds no events")?;
        emitter.import_access(&gather(log.kind, vec![log], &watch, stated, 0))?;
    }
    Ok(emitter.seal_heads().map(drop)?)
}

fn cloudtrail(start: Time) -> String {
    let record = |at: Time, session: &str, action: &str, member: &str, item: &str| {
        json!({
            "eventTime": at, "eventSource": "s3.amazonaws.com", "eventName": action, "eventCategory": "Data",
            "requestID": format!("{:X}", at.second()), "sourceIPAddress": "192.0.2.40",
            "userIdentity": { "arn": format!("arn:aws:sts::{ACCOUNT}:assumed-role/{session}") },
            "requestParameters": { "bucketName": BUCKET, member: item },
            "errorCode": (action == "DeleteObject").then_some("AccessDenied"),
        })
    };
    let (log, catalog) = ("_logs/control/ctl-cde-swr-003-002/", "_logs/catalog/checkpoints/");
    let (entry, later) = (format!("{log}entries/000000000001.json"), start.plus(11 * DAY + 14 * HOUR));
    let mut records: Vec<Value> = vec![
        record(later, "data-engineer/on-call", "ListObjects", "prefix", log),
        record(later.plus(MINUTE), "data-engineer/on-call", "GetObject", "key", &entry),
        record(start.plus(26 * DAY + 2 * HOUR), "storage-cleanup/nightly", "DeleteObject", "key", &entry),
    ];
    for day in (0..CLOUDTRAIL_DAYS).map(|n| start.plus(n * DAY)) {
        records.push(record(day.plus(MINUTE), "tickmark-emitter/task", "ListObjects", "prefix", catalog));
        records.push(record(day.plus(23 * HOUR), "tickmark-portal/task", "ListObjects", "prefix", catalog));
    }
    json!({ "Records": records }).to_string()
}

fn query_history(start: Time) -> String {
    let queries = [
        (3, "TICKMARK_PORTAL", "select * from audit.evidence_index limit 50", ""),
        (12, "BI_DASHBOARDS", "select count(*) from audit.evidence_index where result = 'fail'", ""),
        (19, "MARKETING_ANALYST", "select * from audit.evidence_index", "002003"),
    ];
    let rows = queries
        .map(|(day, user, sql, code)| format!("q{day},{sql},{user},{code},{}\n", start.plus(day * DAY + 9 * HOUR)));
    format!("QUERY_ID,QUERY_TEXT,USER_NAME,ERROR_CODE,START_TIME\n{}", rows.concat())
}
