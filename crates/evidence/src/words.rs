//! Numbers, times and users' text in sentences.

use itertools::Itertools;
use jiff::tz::TimeZone;

use crate::{Time, population::Item, run::Counts};

/// `2,208`.
pub fn number(n: u64) -> String {
    n.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// `1 run`, `2,208 runs`, `3 entries`.
pub fn count(n: u64, noun: &str) -> String {
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        _ if n == 1 => format!("1 {noun}"),
        Some(stem) => format!("{} {stem}ies", number(n)),
        None => format!("{} {noun}s", number(n)),
    }
}

/// Whether it could move a cursor or reorder the text around it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shows each unsafe character as `\u{…}`.
pub fn plain_text(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { plain.extend(c.escape_unicode()) } else { plain.push(c) }
    }
    plain
}

/// `7 passed, 1 failed`.
pub fn tally(counts: Counts) -> String {
    let Counts { pass, fail, warn, exception } = counts;
    let parts = [(pass, "passed"), (fail, "failed"), (warn, "warned"), (exception, "gave no result")];
    parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{} {what}", number((*n).into()))).join(", ")
}

/// `2026-09-15 06:00:00 UTC`.
pub fn utc(time: Time) -> String {
    time.to_string().replace('T', " ").replace('Z', " UTC")
}

/// What the zone's clocks show, as if they were UTC's. Spreadsheets know no zones.
pub fn wall_time(time: Time, zone: &TimeZone) -> Time {
    time.plus(zone.to_offset(time.timestamp()).seconds().into())
}

/// `2026-09-15 08:00 CEST`.
pub fn local_time(time: Time, zone: &TimeZone) -> String {
    time.timestamp().to_zoned_datetime(zone.clone()).strftime("%F %H:%M %Z").to_string()
}

/// An occurrence's day, `2026-07-01`, or days, `2026-07-01 to 2026-07-31`, or else its hour. An event has its second.
pub fn occurrence_name(Item { start, end, .. }: &Item, zone: &TimeZone) -> String {
    let opens_day = |time: &Time| time.plus(-1).date_in(zone) < time.date_in(zone);
    match (start.date_in(zone), end.plus(-1).date_in(zone)) {
        _ if start == end => start.timestamp().to_zoned_datetime(zone.clone()).strftime("%F %T %Z").to_string(),
        _ if !opens_day(start) || !opens_day(end) => local_time(*start, zone),
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first} to {last}"),
    }
}
