//! Dates as people spell them. Each is read alone: other rows may have been typed by someone else.

use jiff::civil::Date;

/// In English, German and French, with the short forms that are no start of a name.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier",
    "february februar février fevrier",
    "march märz maerz mrz mars",
    "april avril",
    "may mai",
    "june juni juin",
    "july juli juillet",
    "august août aout",
    "september septembre",
    "october oktober octobre",
    "november novembre",
    "december dezember décembre decembre",
];
const WEEKDAYS: [&str; 7] = [
    "monday montag lundi",
    "tuesday dienstag mardi",
    "wednesday mittwoch mercredi",
    "thursday donnerstag jeudi",
    "friday freitag vendredi",
    "saturday samstag samedi",
    "sunday sonntag dimanche",
];
const MIDNIGHTS: [&str; 6] = ["00:00", "0:00", "00:00:00", "0:00:00", "12:00 am", "12:00:00 am"];

#[derive(Debug, PartialEq)]
pub struct Spelled {
    pub date: Date,
    /// Only the custom that dots put the day first tells this date from another.
    pub by_custom: bool,
}

/// Reads a date. The error says what is wrong with it, to follow the value in a sentence.
pub fn parse(text: &str) -> Result<Spelled, String> {
    let refuse = |cause: &str| format!("{cause}; write it as year-month-day, like 2026-07-31");
    let lower = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let day = without_midnight(&lower);
    if day.contains(':') {
        return Err(refuse("has a time of day or an offset, where a whole day is meant"));
    }
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<_> = day.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).collect();
    let weekday = parts.first().filter(|_| parts.len() == 4).and_then(|word| weekday_named(word));
    let is_year = |part: &str| part.len() == 4 && digits(part);
    let named = |part: &str| month_named(part).is_some();
    let dotted = day.contains('.') && !day.contains(['/', '-']);
    let (date, by_custom) = match parts[usize::from(weekday.is_some())..] {
        [all] if digits(all) && all.len() == 8 => (date(&all[..4], &all[4..6], &all[6..]), false),
        [all] if digits(all) && all.len() == 5 => {
            return Err(refuse("looks like a spreadsheet's day number, which depends on the workbook"));
        }
        [year, month, day] if is_year(year) => (date(year, month, day), false),
        [month, day, year] if is_year(year) && named(month) => (date(year, month, day), false),
        [day, month, year] if is_year(year) && named(month) => (date(year, month, day), false),
        [first, second, year] if is_year(year) => match (date(year, second, first), date(year, first, second)) {
            (one, other) if dotted => (one, other.is_some() && one != other),
            (Some(one), Some(other)) if one != other => {
                return Err(format!("is ambiguous, as the day or the month may come first; write {one} or {other}"));
            }
            (one, other) => (one.or(other), false),
        },
        [_, _, last] if last.len() <= 2 && digits(last) => return Err(refuse("has no year of four digits")),
        _ => (None, false),
    };
    if date.zip(weekday).is_some_and(|(date, weekday)| date.weekday().to_monday_one_offset() != weekday) {
        return Err(refuse("does not fall on that day of the week"));
    }
    date.map(|date| Spelled { date, by_custom }).ok_or_else(|| refuse("is not a date"))
}

/// Databases and data frames write a day as its midnight.
fn without_midnight(text: &str) -> &str {
    let whole_seconds = text.trim_end_matches('0').strip_suffix('.').unwrap_or(text);
    MIDNIGHTS.iter().find_map(|time| whole_seconds.strip_suffix(time)?.strip_suffix([' ', 't'])).unwrap_or(text)
}

/// Counted from 1. A word in lower case may be cut short, while it fits only one: `jui` is `juin` or `juillet`.
fn number_among(all: &[&str], word: &str) -> Option<i8> {
    let fits = |names: &str| word.len() >= 3 && names.split(' ').any(|name| name.starts_with(word));
    let mut fitting = (1..).zip(all).filter(|(_, names)| fits(names)).map(|(number, _)| number);
    fitting.next().filter(|_| fitting.next().is_none())
}

pub(crate) fn month_named(word: &str) -> Option<i8> {
    number_among(&MONTHS, word)
}

pub(crate) fn weekday_named(word: &str) -> Option<i8> {
    number_among(&WEEKDAYS, word)
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    let day = ["st", "nd", "rd", "th", "er"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
    Date::new(year.parse().ok()?, month_named(month).or(month.parse().ok())?, day.parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_with_one_meaning() {
        let all = "2026-07-31|2026/7/31|20260731|31/07/2026|7/31/2026|31.07.2026|31. 7. 2026|31 Jul 2026|31-JUL-2026|\
                   July 31st, 2026|2026-07-31T00:00:00.000|7/31/2026 12:00:00 AM|2026-07-31 0:00|31. Juli 2026|\
                   31-juil.-2026|vendredi 31 juillet 2026|Friday, July 31, 2026|Jul. 31, 2026";
        for text in all.split('|') {
            assert_eq!(parse(text), Ok(Spelled { date: jiff::civil::date(2026, 7, 31), by_custom: false }), "{text}");
        }
        assert_eq!(parse("01/01/2026").unwrap().date, jiff::civil::date(2026, 1, 1));
        assert_eq!(parse("01.02.2026"), Ok(Spelled { date: jiff::civil::date(2026, 2, 1), by_custom: true }));
    }

    #[test]
    fn others_are_refused_with_their_cause() {
        for (text, cause) in [
            ("01/02/2026", "write 2026-02-01 or 2026-01-02"),
            ("01-02-2026", "ambiguous"),
            ("31-Jul-26", "four digits"),
            ("46234", "day number"),
            ("2026-07-31 10:00", "time of day"),
            ("2026-07-31T00:00:00Z", "offset"),
            ("2026-02-30", "not a date"),
            ("07.31.2026", "not a date"),
            ("2026-07", "not a date"),
            ("1 jui 2026", "not a date"),
            ("Monday, July 31, 2026", "day of the week"),
            ("éééé", "not a date"),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
