//! Log files constructed from AWS's and Snowflake's documented formats. None is from a real account.

use std::io::Write;

use serde_json::{Value, json};

pub const KEY: &str = "cde-1/ctl-1/year=2026/month=07/day=01/ev_2026070106000000_ctl-1_5f0c1e9ab3d47c20.json";
pub const ANALYST: &str = "arn:aws:sts::111122223333:assumed-role/analyst/a@example.org";
pub const PORTAL: &str = "arn:aws:sts::111122223333:assumed-role/portal/task-1";
pub const SETTINGS: &str = r#"
[access]
buckets = ["evidence"]
index = ["dw.audit.evidence_index", "audit.evidence_view"]
portal = ["arn:aws:iam::111122223333:role/service/portal", "tickmark_portal"]
emitter = ["arn:aws:iam::111122223333:user/emitter"]
"#;
pub const HEADER: &str = "QUERY_ID,QUERY_TEXT,DATABASE_NAME,SCHEMA_NAME,USER_NAME,ERROR_CODE,START_TIME\n";

pub fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// The analyst's read of `KEY`, at a time in July 2026 such as `01T06:00`. `more` replaces members.
pub fn record(id: &str, time: &str, more: Value) -> Value {
    let mut record = json!({
        "eventVersion": "1.09", "eventTime": format!("2026-07-{time}:00Z"), "eventSource": "s3.amazonaws.com",
        "eventName": "GetObject", "userIdentity": { "type": "AssumedRole", "arn": ANALYST },
        "sourceIPAddress": "192.0.2.3", "requestParameters": { "bucketName": "evidence", "key": KEY },
        "requestID": id, "eventID": format!("event-{id}"), "readOnly": true, "eventCategory": "Data",
    });
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

pub fn cloudtrail(records: &[Value]) -> String {
    json!({ "Records": records }).to_string()
}

/// A line of the newer form, on 1 July 2026 at 06:00.
pub fn line(id: &str, who: &str, operation: &str, key: &str, request: &str, outcome: &str) -> String {
    format!(
        "79a5 evidence [01/Jul/2026:06:00:00 +0000] 192.0.2.3 {who} {id} {operation} {key} {request} {outcome} 113 113 7 \
         6 \"-\" \"tool \"x\" 403 - [1]\" - aG9zdA== SigV4 TLS_AES_128_GCM_SHA256 AuthHeader s3.example TLSv1.3 - Yes -\n"
    )
}

pub fn query(id: &str, sql: &str, time: &str) -> String {
    format!("{id},\"{}\",DW,AUDIT,ANALYST,,{time}\n", sql.replace('"', "\"\""))
}
