//! Exports of Snowflake's QUERY_HISTORY. A query's text is searched and never kept: its literals may be secrets.

use std::path::Path;

use jiff::{Timestamp, fmt::rfc2822, tz::TimeZone};
use tickmark_evidence::{Invalid, Time, direct::Event};

use super::{AccessLog, MAX_EXPORT_EVENTS, Watch, event_id, sql};
use crate::{list::Moment, rows::Table, shown};

const NEEDED: [&str; 4] = ["QUERY_ID", "QUERY_TEXT", "USER_NAME", "START_TIME"];
const OPTIONAL: [&str; 5] = ["QUERY_TYPE", "DATABASE_NAME", "SCHEMA_NAME", "ERROR_CODE", "ERROR_MESSAGE"];
/// "Does not exist or not authorized", and "insufficient privileges".
const REFUSALS: [u32; 2] = [2003, 3001];
/// Where Excel cuts a cell, and where Snowflake cuts a query.
const CUT_AT: [usize; 3] = [32_767, 100_000, 102_400];

pub(super) fn read(path: &Path, watch: &Watch, log: &mut AccessLog) -> Result<(), Invalid> {
    let mut table = Table::open(path, &NEEDED.map(String::from))?;
    let position =
        |name: &str| table.position(name).or_else(|why| table.position(&name.replace('_', " ")).or(Err(why)));
    let mut places = NEEDED.iter().map(|name| position(name)).collect::<Result<Vec<_>, _>>()?;
    let optional = OPTIONAL.map(|name| {
        places.push(position(name).ok()?);
        Some(places.len() - 1)
    });
    log.is_witness = true;
    for row in table.rows(&places)? {
        let row = row?;
        let cell = |at: usize| row.cells[at].as_deref().map(str::trim).filter(|it| !["", "NULL", "\\N"].contains(it));
        // Excel keeps rows that were emptied.
        if (0..places.len()).all(|at| cell(at).is_none()) {
            continue;
        }
        let refuse = |why: String| Invalid(format!("row {}: {why}", row.number));
        let needed = |at: usize| cell(at).ok_or_else(|| refuse(format!("it has no {}; export it again", NEEDED[at])));
        let (id, start) = (needed(0)?, needed(3)?);
        let at =
            time(start, watch.zone.as_ref()).map_err(|why| refuse(format!("START_TIME {} {why}", shown(start))))?;
        let [kind, database, schema, code, message] = optional.map(|at| at.and_then(cell));
        log.count(at);
        let text = cell(1).unwrap_or_default();
        let Some(mention) = sql::mention(text, [database, schema], &watch.index) else {
            let length = row.cells[1].as_ref().map_or(0, |it| it.chars().count());
            log.unreadable_queries += u64::from(["", "<redacted>"].contains(&text) || CUT_AT.contains(&length));
            continue;
        };
        let (who, message) = (cell(2).unwrap_or("unknown"), message.unwrap_or_default().to_lowercase());
        let code = code.and_then(|it| it.trim_end_matches(".0").parse().ok());
        let action = kind.filter(|it| *it != "UNKNOWN").map(str::to_uppercase).or_else(|| sql::verb(text));
        let event = Event {
            id: event_id(&[&id.to_ascii_lowercase()]),
            at,
            who: who.into(),
            address: None,
            action: action.unwrap_or_else(|| "UNKNOWN".into()),
            target: mention.table.into(),
            write: mention.write,
            refused: code.is_some_and(|it| REFUSALS.contains(&it))
                || ["not authorized", "insufficient privileges"].iter().any(|it| message.contains(it)),
            control_id: None,
            own: watch.own(who),
        };
        if log.events.len() == MAX_EXPORT_EVENTS {
            return Err(Invalid(format!(
                "more than {MAX_EXPORT_EVENTS} of its queries name the index; export fewer days"
            )));
        }
        log.events.push((event, Some(id.into())));
    }
    Ok(())
}

/// The error follows the value in a sentence.
fn time(text: &str, zone: Option<&TimeZone>) -> Result<Time, &'static str> {
    let unknown =
        "is not a date and time; export it like 2026-07-01 06:00:00.000 -0700, and keep Excel from changing it";
    let joined = text.replace(" +", "+").replace(" -", "-").replace(" Z", "Z");
    let exact = match epoch(text).or_else(|| rfc2822::DateTimeParser::new().parse_timestamp(text).ok()) {
        Some(exact) => exact,
        None => match Moment::parse(&joined).ok_or(unknown)? {
            Moment::Exact(exact) => exact,
            Moment::Civil([Some(one), Some(other)], ..) if one != other => {
                return Err("may have the day or the month first; export it as year-month-day");
            }
            Moment::Civil([one, other], time, in_utc) => {
                let (day, time) = one.or(other).zip(time).ok_or(unknown)?;
                let zone = if in_utc { Some(&TimeZone::UTC) } else { zone };
                let zone = zone.ok_or("names no time zone; give the export's with --time-zone, such as UTC")?;
                zone.to_timestamp(day.to_datetime(time)).map_err(|_| unknown)?
            }
        },
    };
    Ok(exact.into())
}

/// Seconds since 1970, as the SQL API writes them, or thousandths and finer, as data frames do.
fn epoch(text: &str) -> Option<Timestamp> {
    let whole = text.split(['.', ' ']).next()?;
    let is_one =
        [10, 13, 16, 19].contains(&whole.len()) && text.bytes().all(|c| c.is_ascii_digit() || b". ".contains(&c));
    Timestamp::from_second(is_one.then(|| whole[..10].parse().ok())??).ok()
}
