//! Sealed times. They have one spelling, `2026-07-01T00:00:00Z`, so that text order is time order.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Invalid;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// A whole second in the years 1970 to 8999; arithmetic stops at those ends.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Time(i64);

impl Time {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(221_845_391_999);

    pub fn from_second(second: i64) -> Self {
        Self(second.clamp(Self::MIN.0, Self::MAX.0))
    }

    pub fn second(self) -> i64 {
        self.0
    }

    pub fn plus(self, seconds: i64) -> Self {
        Self::from_second(self.0.saturating_add(seconds))
    }

    pub fn plus_years(self, years: u8) -> Self {
        let later = TimeZone::UTC.to_datetime(self.timestamp()).checked_add(jiff::Span::new().years(years));
        later.and_then(|later| TimeZone::UTC.to_timestamp(later)).map_or(Self::MAX, Self::from)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_second(self.0).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    pub fn date_in(self, zone: &TimeZone) -> Date {
        zone.to_datetime(self.timestamp()).date()
    }

    /// `2026-07`, in UTC.
    pub fn month(self) -> String {
        self.timestamp().strftime("%Y-%m").to_string()
    }

    /// A time as it is given, or `after` seconds past a day's start in UTC.
    pub fn from_day_or_time(text: &str, after: i64) -> Result<Self, Invalid> {
        if text.trim().len() > 10 {
            return Self::from_user(text);
        }
        let start = text.trim().parse::<Date>().and_then(|day| TimeZone::UTC.to_timestamp(day.at(0, 0, 0, 0)));
        start
            .map(|start| Self::from(start).plus(after))
            .map_err(|_| Invalid(format!("{text:?} is not a day; write it like 2027-03-31")))
    }

    /// Reads a time as a person or a scheduler writes it. It must say its offset from UTC.
    pub fn from_user(text: &str) -> Result<Self, Invalid> {
        let exact = text.trim().parse::<Timestamp>().ok().filter(|at| (0..=Self::MAX.0).contains(&at.as_second()));
        exact.map(Self::from).ok_or_else(|| {
            Invalid(format!(
                "{text:?} is not a time with its offset from UTC; \
                 write it like 2026-09-15T06:00:00Z or 2026-09-15T08:00:00+02:00"
            ))
        })
    }
}

impl From<Timestamp> for Time {
    fn from(at: Timestamp) -> Self {
        Self::from_second(at.as_second())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.timestamp())
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Time {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // Each digit is the highest that its place may hold: a leap second would be a second spelling.
        const FORM: &[u8] = b"9999-19-39T29:59:59Z";
        let fits = |(byte, form): (u8, &u8)| byte == *form || (form.is_ascii_digit() && (b'0'..*form).contains(&byte));
        Self::from_user(text)
            .ok()
            .filter(|_| text.len() == FORM.len() && text.bytes().zip(FORM).all(fits))
            .ok_or_else(|| Invalid(format!("{text:?} is not a time of the form 2026-09-15T06:00:00Z")))
    }
}

/// The times from `start` up to, but not including, `end`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub start: Time,
    pub end: Time,
}

impl Window {
    pub const ALL: Self = Self { start: Time::MIN, end: Time::MAX };

    pub fn holds(self, time: Time) -> bool {
        self.start <= time && time < self.end
    }

    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The times in both; empty if there are none.
    pub fn shared_with(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }
}

/// Reads a length of time such as `90s`, `15m`, `2 hours`, `1h30m` or `30d` into seconds. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<i64, Invalid> {
    let lengths = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text.trim().to_lowercase().parse::<jiff::Span>().and_then(|span| span.to_duration(lengths));
    span.ok()
        .map(|length| length.as_secs())
        .filter(|seconds| *seconds >= 0)
        .ok_or_else(|| Invalid(format!("{text:?} is not a length of time; write it like 15m, 2h, 1h30m or 30d")))
}

/// The inverse of [`parse_duration`], for people: `1 h 30 min`.
pub fn describe_duration(seconds: i64) -> String {
    let parts =
        [(seconds / DAY, "d"), (seconds % DAY / HOUR, "h"), (seconds % HOUR / MINUTE, "min"), (seconds % 60, "s")];
    let words: Vec<_> = parts.iter().filter(|(count, _)| *count != 0).map(|(n, unit)| format!("{n} {unit}")).collect();
    if words.is_empty() { "0 min".into() } else { words.join(" ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealed_times_have_one_spelling() {
        assert_eq!(Time::from_user("2026-09-15T08:00:00.9+02:00").unwrap().to_string(), "2026-09-15T06:00:00Z");
        assert_eq!(Time::MAX.to_string(), "8999-12-31T23:59:59Z");
        assert_eq!("8999-12-31T23:59:59Z".parse(), Ok(Time::MAX));
        for end in
            ["T08:00:00+02:00", "T23:59:60Z", "t08:00:00Z", " 08:00:00Z", "T08:00:00z", "T08:00:00.0Z", "T08:00Z"]
        {
            assert!(format!("2026-09-15{end}").parse::<Time>().is_err(), "{end}");
        }
        assert!(Time::from_user("2026-09-15T08:00:00").is_err());
    }

    #[test]
    fn durations_are_read_as_people_write_them() {
        for (text, seconds) in [("15m", 900), ("2 Hours", 7200), ("1h30m", 5400), ("30d", 30 * DAY), ("1w", 7 * DAY)] {
            assert_eq!(parse_duration(text), Ok(seconds));
        }
        assert!(parse_duration("15").is_err() && parse_duration("-1h").is_err() && parse_duration("1 month").is_err());
    }
}
