//! Single values. An error says what is wrong and what to do, to follow the value in a sentence.

use std::ops::RangeInclusive;

use tickmark_evidence::{
    ControlId, Invalid,
    definition::{Frequency, zone_named},
    time::{DAY, HOUR, MINUTE, describe_duration, parse_duration},
};

use crate::{
    date::{self, Spelled},
    tree::{self, Value},
};

/// For a title, a regulation or a glob. A definition is sealed for years, and sent to every reader of its log.
pub const MAX_TEXT_CHARS: usize = 1000;
/// For the rules, regulations or dates of one control; every weekend for forty years fits.
pub const MAX_ITEMS: usize = 5000;
/// Outside these a year is a slip of the hand.
const YEARS: RangeInclusive<i16> = 1990..=2200;
/// A year: a longer grace or follow-up would outlast the audit.
const MAX_DAYS: u16 = 366;
/// RFC 5321's limit.
const MAX_ADDRESS_BYTES: usize = 254;

/// What people and exports put into a cell for "empty".
pub fn means_nothing(text: &str) -> bool {
    ["-", "--", "–", "—", "n/a", "na", "nan", "null", "none", "\\n"]
        .iter()
        .any(|word| text.trim().eq_ignore_ascii_case(word))
}

pub fn single(value: &Value) -> Result<&str, String> {
    match value {
        Value::Text(text) => Ok(text.trim()),
        _ => Err("is not a single value; give one, in quotes if it starts with [ or {".into()),
    }
}

pub fn items(value: &Value, split: fn(&str) -> Vec<&str>) -> Result<Vec<String>, String> {
    let items = match value {
        Value::Text(text) if text.trim().starts_with('[') => {
            return items(&tree::from_json(text).map_err(|Invalid(cause)| cause)?.value, split);
        }
        Value::Text(text) => split(text),
        Value::List(items) => {
            let texts = items.iter().map(|item| single(&item.value)).collect::<Result<_, _>>();
            texts.map_err(|_| "has an item that is not text; remove it, or put quotes around it")?
        }
        _ => return Err("is not a list; write it like [a, b]".into()),
    };
    if items.len() > MAX_ITEMS {
        return Err(format!("has more than {MAX_ITEMS} items; remove some"));
    }
    Ok(items.into_iter().map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect())
}

/// Commas part names only where nothing stronger does, so that `GDPR Art. 5, 32; SOX` is two.
pub fn split_names(text: &str) -> Vec<&str> {
    if text.contains([';', '\n']) { text.split([';', '\n']).collect() } else { text.split(',').collect() }
}

/// A comma or a space parts dates, unless it is within one, as in `July 4, 2026`.
pub fn split_dates(text: &str) -> Vec<&str> {
    let mut parts: Vec<_> = text.split([';', '\n']).collect();
    for separator in [',', ' '] {
        let pieces = parts.into_iter().flat_map(|part| {
            let pieces: Vec<_> = part.split(separator).filter(|piece| !piece.trim().is_empty()).collect();
            let shortest_date = "1/1/2026".len();
            if pieces
                .iter()
                .all(|piece| piece.trim().len() >= shortest_date && (separator == ',' || !piece.contains(':')))
            {
                pieces
            } else {
                vec![part]
            }
        });
        parts = pieces.collect();
    }
    parts
}

/// Takes the value off the start of the message, since the report shows it.
pub fn by_evidence<T>(text: &str, parse: impl Fn(&str) -> Result<T, Invalid>) -> Result<T, String> {
    parse(text)
        .map_err(|Invalid(message)| message.rfind("\" is ").map_or(message.as_str(), |at| &message[at + 2..]).into())
}

pub fn control_id(text: &str) -> Result<ControlId, String> {
    let id: ControlId = by_evidence(text, str::parse)?;
    if id.is_built_in() {
        return Err("is one of Tickmark's built-in controls; choose another id".into());
    }
    if id.is_unassigned() { Err("is kept for checks that have no control; choose another id".into()) } else { Ok(id) }
}

/// Text on one line: wrapping and no-break spaces are layout, and must not make a new definition.
pub fn words(text: &str) -> Result<String, String> {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if words.contains(char::is_control) {
        return Err("holds a control character; remove it, or save the file as UTF-8".into());
    }
    if words.chars().count() > MAX_TEXT_CHARS {
        return Err(format!("is longer than {MAX_TEXT_CHARS} characters; shorten it"));
    }
    Ok(words)
}

pub fn owner(text: &str) -> Result<String, String> {
    let lower = text.to_lowercase();
    // After a name, as mail programs copy it or people type it: `Name <address>`, `Name (address)`.
    let marks = ["<", "(", "[", "\n", ", ", ": ", " - ", " – "];
    let named = marks.iter().filter_map(|mark| lower.rsplit_once(mark)).filter(|(name, _)| !name.contains('@'));
    let address = named.map(|(_, address)| address).min_by_key(|it| it.len()).unwrap_or(&lower);
    let address = address.trim().trim_end_matches(['>', ')', ']', ';']);
    let address = address.strip_prefix("mailto:").unwrap_or(address);
    let dotted = |part: &str, others: &str| {
        let allowed = |c: char| c.is_alphanumeric() || others.contains(c);
        part.split('.').all(|word| word.chars().all(allowed) && !word.is_empty())
    };
    match address.split_once('@') {
        Some((name, domain))
            if address.len() <= MAX_ADDRESS_BYTES
                && !name.starts_with('\'')
                && dotted(name, "-_+'&=%#")
                && dotted(domain, "-")
                && domain.contains('.') =>
        {
            Ok(address.into())
        }
        _ => Err("is not one e-mail address; give the address with which the owner signs in".into()),
    }
}

/// In finance, 3M is three months.
pub fn refuse_capital_m(text: &str) -> Result<(), String> {
    let count = text.rsplit_once('M').filter(|(_, after)| after.is_empty()).map(|(before, _)| before.trim_end());
    let is_number = |word: &str| word.parse::<u32>().is_ok();
    if count.and_then(|before| before.split_whitespace().last()).is_some_and(is_number) {
        return Err("could be minutes or months; spell the unit out".into());
    }
    Ok(())
}

pub fn time_zone(text: &str) -> Result<String, String> {
    let zone = by_evidence(&text.split_whitespace().collect::<Vec<_>>().join("_"), zone_named)?;
    Ok(zone.iana_name().unwrap_or(text).into())
}

pub fn surprise_in_zone(name: &str) -> Option<&'static str> {
    match name {
        "EST" | "MST" => Some("has no daylight saving; for local time use a name such as America/New_York"),
        _ if name.strip_prefix("Etc/GMT").is_some_and(|hours| hours.parse().is_ok_and(|hours: i8| hours != 0)) => {
            Some("has its sign reversed (Etc/GMT+5 is five hours behind UTC) and no daylight saving")
        }
        _ => None,
    }
}

pub fn date(text: &str) -> Result<Spelled, String> {
    let spelled = date::parse(text)?;
    if !YEARS.contains(&spelled.date.year()) {
        return Err(format!(
            "is not in the years {} to {}; correct the year, or give no date where there is no end",
            YEARS.start(),
            YEARS.end()
        ));
    }
    Ok(spelled)
}

pub fn yes_or_no(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" | "wahr" | "ja" | "vrai" | "oui" => Ok(true),
        "false" | "no" | "n" | "off" | "0" | "falsch" | "nein" | "faux" | "non" => Ok(false),
        _ => Err("is neither yes nor no; write yes, no, true or false".into()),
    }
}

/// A mark that says yes in a column of ticks. In the Wingdings fonts, `ü` is one.
pub fn is_tick(text: &str) -> bool {
    ["x", "X", "✓", "✔", "☑", "√", "●", "•", "ü"].contains(&text.trim()) || yes_or_no(text.trim()) == Ok(true)
}

pub fn follow_up_days(text: &str) -> Result<u16, String> {
    let lower = text.to_lowercase();
    let number = ["days", "day", "d"].iter().find_map(|unit| lower.strip_suffix(unit)).unwrap_or(&lower).trim();
    // Data frames write 5 as 5.0, but three digits after the mark could be a thousand.
    let grouped = number.split_once(['.', ',']).is_some_and(|(_, after)| after == "000");
    let value = number.replace(',', ".").parse::<f64>().ok().filter(|_| !grouped);
    let days = (0..=MAX_DAYS).find(|days| value == Some(f64::from(*days)));
    days.ok_or_else(|| format!("is not a number of days; give a whole number up to {MAX_DAYS}"))
}

pub fn grace(text: &str) -> Result<u32, String> {
    let seconds = u32::try_from(seconds(text)?).ok().filter(|seconds| i64::from(*seconds) <= i64::from(MAX_DAYS) * DAY);
    seconds.ok_or_else(|| format!("is longer than {MAX_DAYS} days; shorten it"))
}

/// In minutes. Without a frequency, which is an error of its own, the longest interval bounds it.
pub fn offset(text: &str, frequency: Option<Frequency>) -> Result<u32, String> {
    let seconds = seconds(text)?;
    let interval = match frequency {
        Some(Frequency::PerEvent) if seconds > 0 => {
            return Err("cannot apply, as a per-event control has no slots; remove it".into());
        }
        Some(Frequency::Minutes(minutes)) => i64::from(minutes) * MINUTE,
        Some(Frequency::Daily | Frequency::Weekdays) => DAY,
        Some(Frequency::Weekly) => 7 * DAY,
        _ => 28 * DAY,
    };
    if seconds >= interval {
        return Err(format!("is too long for the frequency; use less than {}", describe_duration(interval)));
    }
    let minutes = u32::try_from(seconds / MINUTE).ok().filter(|_| seconds % MINUTE == 0);
    minutes.ok_or_else(|| "is not a whole number of minutes; leave out the seconds".into())
}

/// `90m`, `2 hours`, `06:30`, `6:30 PM` or `2d 06:30`.
fn seconds(text: &str) -> Result<i64, String> {
    refuse_capital_m(text)?;
    let lower = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    if lower.parse() == Ok(0.0) {
        return Ok(0);
    }
    let read = if lower.contains(':') { days_and_clock(&lower) } else { parse_duration(&lower).ok() };
    read.ok_or_else(|| "is not a length of time with its unit; write it like 15m, 2h, 06:30 or 3d".into())
}

fn days_and_clock(text: &str) -> Option<i64> {
    let half = [("am", 0), ("pm", 12)].iter().find_map(|(mark, hours)| Some((text.strip_suffix(mark)?.trim(), *hours)));
    let text = half.map_or(text, |(text, _)| text);
    let (days, clock) = text.rsplit_once(' ').unwrap_or(("0d", text));
    let number = |part: &str| part.parse::<u16>().ok().map(i64::from);
    let sixtieths = |part: &str| number(part).filter(|count| part.len() == 2 && *count < 60);
    let (hours, minutes, seconds) = match clock.split(':').collect::<Vec<_>>()[..] {
        [hours, minutes] => (number(hours)?, sixtieths(minutes)?, 0),
        [hours, minutes, seconds] => (number(hours)?, sixtieths(minutes)?, sixtieths(seconds)?),
        _ => return None,
    };
    let hours = match half {
        Some((_, start)) => (1..=12).contains(&hours).then_some(hours % 12 + start)?,
        None => hours,
    };
    parse_duration(days).ok()?.checked_add(hours * HOUR + minutes * MINUTE + seconds)
}
