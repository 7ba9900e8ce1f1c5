//! CloudTrail: `{"Records":[…]}`, several of those joined, or one record on each line.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tickmark_evidence::{Invalid, Time};

use super::{AccessLog, Request, Watch, check_size, url_decoded};

const REFUSALS: [&str; 7] = [
    "AccessDenied",
    "AllAccessDisabled",
    "ExpiredToken",
    "Forbidden",
    "InvalidAccessKeyId",
    "SignatureDoesNotMatch",
    "Unauthorized",
];

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow, rename = "Records")]
    records: Option<Vec<&'a RawValue>>,
    #[serde(borrow, rename = "digestStartTime")]
    digest: Option<&'a RawValue>,
}

/// False for a digest file.
pub(super) fn read(text: &str, watch: &Watch, log: &mut AccessLog) -> Result<bool, Invalid> {
    let line_of = |part: &RawValue| {
        let offset = part.get().as_ptr().addr() - text.as_ptr().addr();
        1 + text[..offset].matches('\n').count()
    };
    let mut has_records = false;
    for raw in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let raw = raw.map_err(|why| Invalid(format!("its JSON is damaged or cut short ({why}); copy it again")))?;
        let document: Document = serde_json::from_str(raw.get())
            .map_err(|_| Invalid(format!("line {}: it has no list of Records; copy it again", line_of(raw))))?;
        if document.digest.is_some() {
            continue;
        }
        has_records = true;
        for record in document.records.unwrap_or_else(|| vec![raw]) {
            let number = log.file.records + 1;
            let taken = check_size(record.get())
                .and_then(|()| serde_json::from_str(record.get()).map_err(|why| why.to_string()));
            taken.and_then(|it| take(&it, watch, log)).map_err(|why| {
                Invalid(format!("line {}, record {number}: {why}; give the file as it was delivered", line_of(record)))
            })?;
        }
    }
    Ok(has_records)
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|it| !it.is_empty())
}

fn take(record: &Value, watch: &Watch, log: &mut AccessLog) -> Result<(), String> {
    let needed = |name: &str| text(&record[name]).ok_or_else(|| format!("it has no {name}"));
    let at = Time::from_user(needed("eventTime")?).map_err(|_| "its eventTime is not like 2026-07-01T06:00:00Z")?;
    log.count(at);
    // Insights and other summaries name no source.
    if record["insightDetails"].is_object() || needed("eventSource")? != "s3.amazonaws.com" {
        return Ok(());
    }
    let (action, given) = (needed("eventName")?, &record["requestParameters"]);
    let resources = record["resources"].as_array().map_or(&[][..], Vec::as_slice);
    let reads = ["Get", "Head", "List", "Select"].iter().any(|verb| action.starts_with(verb));
    let write = !record["readOnly"].as_bool().unwrap_or(reads);
    let is_data = match text(&record["eventCategory"]) {
        Some(category) => category == "Data",
        None => record["managementEvent"] == false || resources.iter().any(|it| it["type"] == "AWS::S3::Object"),
    };
    log.is_witness |= is_data;
    log.has_data_read |= is_data && !write;

    // A denied call may come without its parameters.
    let named = |member: &'static str| {
        let paths = resources.iter().filter_map(move |it| Some(text(&it[member])?.split_once(":s3:::")?.1));
        paths.map(|path| path.split_once('/').map_or((path, None), |(bucket, rest)| (bucket, Some(rest))))
    };
    let Some(bucket) = text(&given["bucketName"]).or_else(|| Some(named("ARN").chain(named("ARNPrefix")).next()?.0))
    else {
        return Ok(());
    };
    let within = |member| named(member).filter(|(it, _)| *it == bucket).find_map(|(_, rest)| rest);
    let request = Request {
        id: needed("requestID").or(needed("eventID"))?,
        at,
        who: &who(&record["userIdentity"]),
        address: text(&record["sourceIPAddress"]),
        action,
        bucket,
        key: text(&given["key"]).or_else(|| within("ARN")),
        prefix: text(&given["prefix"]).or_else(|| within("ARNPrefix")),
        write,
        is_source: !write,
        refused: text(&record["errorCode"]).is_some_and(|code| REFUSALS.iter().any(|it| code.contains(it))),
    };
    // A copy to any other bucket is a read of its source.
    let source = text(&given["x-amz-copy-source"]).map(|it| url_decoded(it.split('?').next().unwrap_or(it)));
    if let Some((bucket, key)) = source.as_deref().and_then(|it| it.trim_start_matches('/').split_once('/')) {
        log.take(watch, Request { bucket, key: Some(key), prefix: None, write: false, is_source: true, ..request });
    }
    log.take(watch, request);
    Ok(())
}

fn who(identity: &Value) -> String {
    let account = text(&identity["accountId"]);
    let person = text(&identity["arn"]).or(text(&identity["onBehalfOf"]["userId"]));
    match (person.or(text(&identity["invokedBy"])), account, text(&identity["principalId"])) {
        (Some(name), ..) => name.into(),
        (_, Some("anonymous" | "ANONYMOUS_PRINCIPAL"), _) => "anonymous".into(),
        (_, Some(account), Some(principal)) => format!("{principal} of account {account}"),
        (_, Some(account), None) => format!("account {account}"),
        (_, None, principal) => principal.unwrap_or("unknown").into(),
    }
}
