//! S3 server access logs: one request on each line.
//!
//! ```text
//! owner bucket [time] address requester request-id operation key "request" status error … "referrer" "agent" …
//! ```
//!
//! Nothing past the error code is used. Callers choose their referrer and agent, whose quotes S3 does not escape.

use jiff::Timestamp;
use tickmark_evidence::Invalid;

use super::{AccessLog, Request, Watch, check_size, url_decoded};
use crate::shown;

/// From the error code to the agent, which the oldest form of the log ends with.
const FIELDS_AFTER_STATUS: usize = 7;

pub(super) fn is_line(line: &str) -> bool {
    let fields: Vec<_> = line.split_whitespace().take(4).collect();
    matches!(fields[..], [_, _, time, zone] if time.starts_with('[') && time.contains('/') && zone.ends_with(']'))
}

pub(super) fn read(text: &str, watch: &Watch, log: &mut AccessLog) -> Result<(), Invalid> {
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        take(line, watch, log)
            .map_err(|why| Invalid(format!("line {number}: {why}; give the file as it was delivered")))?;
    }
    // Each bucket has a log of its own, which says nothing of any other.
    log.is_witness = !log.events.is_empty();
    Ok(())
}

fn given(field: &str) -> Option<&str> {
    (field != "-").then_some(field)
}

/// `REST.GET.OBJECT`, `S3.COMPUTE.OBJECT.CHECKSUM`, `SOAP.ListBucket`.
fn is_operation(field: &str) -> bool {
    field.split_once('.').is_some_and(|(kind, rest)| {
        ["BATCH", "REST", "S3", "SOAP", "WEBSITE"].contains(&kind) && rest.starts_with(|c: char| c.is_ascii_uppercase())
    })
}

fn take(line: &str, watch: &Watch, log: &mut AccessLog) -> Result<(), String> {
    let cut = || "it is cut short, or is no line of an S3 server access log".to_owned();
    check_size(line)?;
    let fields: Vec<_> = line.split_ascii_whitespace().collect();
    let [_, bucket, time, zone, address, ref rest @ ..] = fields[..] else { return Err(cut()) };
    // A requester's ARN may hold spaces, and is not quoted.
    let words =
        rest.iter().skip(2).take_while(|it| !it.starts_with('"')).position(|it| is_operation(it)).unwrap_or(0) + 1;
    let (who, rest) = rest.split_at_checked(words).ok_or_else(cut)?;
    let ([id, action, key, rest @ ..], who) = (rest, who.join(" ")) else { return Err(cut()) };
    let time = format!("{time} {zone}");
    let at = Timestamp::strptime("[%d/%b/%Y:%H:%M:%S %z]", &time)
        .map_err(|_| format!("{} is not a time like [01/Jul/2026:06:00:00 +0000]", shown(&time)))?;
    // The request is `-`, `"-"` or `"GET /path HTTP/1.1"`, and its path may end with a quote too.
    let is_status = |it: &str| it == "-" || it.len() == 3 && it.bytes().all(|c| c.is_ascii_digit());
    let ends = |pair: &[&str]| (pair[0] == "-" || pair[0].ends_with('"')) && is_status(pair[1]);
    let (request, rest) = rest.split_at(rest.windows(2).position(ends).ok_or_else(cut)? + 1);
    if rest.len() <= FIELDS_AFTER_STATUS {
        return Err(cut());
    }
    let query = request.get(1).and_then(|path| path.split_once('?')).map_or("", |(_, query)| query);
    let prefix = query.split('&').find_map(|pair| pair.strip_prefix("prefix=")).map(url_decoded);
    // S3 encodes the key as it stood in the URL, and so `=` can come as `%3D` or `%253D`.
    let key = given(key).map(|key| url_decoded(&url_decoded(key)));
    let verb = action.split('.').nth(1).unwrap_or_default();
    let gets = matches!(verb, "GET" | "HEAD" | "OPTIONS") || action.ends_with("_GET") || action.ends_with(".SELECT");
    let reads = gets
        || ["COMPUTE", "GET", "LIST", "SELECT"].iter().any(|it| verb.to_ascii_uppercase().starts_with(it))
        || action.contains(".SELECT");
    log.count(at.into());
    let request = Request {
        id: given(id).unwrap_or(line.trim()),
        at: at.into(),
        who: given(&who).filter(|it| *it != "Anonymous").unwrap_or("anonymous"),
        address: given(address),
        action,
        bucket,
        key: key.as_deref(),
        prefix: prefix.as_deref(),
        write: !reads,
        is_source: gets,
        refused: matches!(rest[0], "401" | "403") || matches!(rest[1], "AccessDenied" | "ExpiredToken"),
    };
    log.take(watch, request);
    Ok(())
}
