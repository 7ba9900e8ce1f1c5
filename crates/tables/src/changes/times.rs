//! The times of an export's changes, however they are spelled.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil, tz::TimeZone};
use tickmark_evidence::Time;

use super::change::SEQ_DIGITS;
use crate::{
    list::moment::{Moment, has_full_year},
    shown,
};

pub(super) const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%.6fZ";
const NO_SECONDS: &str =
    "has no seconds, and is taken as it is; use the export as it came, not one saved from a spreadsheet";
const CLOCKS_CHANGE: &str = "is repeated or skipped as the clocks change, and is read by the clocks before that; \
                             export times in UTC, or with their offset";

pub(super) struct Times {
    zone: TimeZone,
    /// The last one, as it was written and as it is sealed.
    last: Option<(String, String)>,
    /// Each with the first row that it is true of.
    doubts: BTreeMap<&'static str, u64>,
}

/// The one day that a text can mean. The day with which a `change_seq` starts, in any zone, settles a doubt.
fn day_of(readings: [Option<civil::Date>; 2], is_sure_of_year: bool, seq: Option<&str>) -> Option<civil::Date> {
    let [one, other] = readings;
    let told = seq.and_then(|seq| seq[..8].parse::<civil::Date>().ok());
    let is_near = |day: &civil::Date| told.is_some_and(|told| day.duration_since(told).as_hours().abs() <= 24);
    let only = one.xor(other).or(one.filter(|_| one == other)).filter(|_| is_sure_of_year);
    only.or_else(|| readings.into_iter().flatten().find(is_near))
}

impl Times {
    /// `zone` is that of times which give none.
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, last: None, doubts: BTreeMap::new() }
    }

    fn moment(&mut self, row: u64, text: &str, seq: Option<&str>) -> Option<Timestamp> {
        let local = match (text.parse::<Timestamp>(), text.parse::<civil::DateTime>()) {
            (Ok(exact), _) => return Some(exact),
            (_, Ok(local)) => local,
            _ => match Moment::parse(text)? {
                Moment::Exact(exact) => return Some(exact),
                Moment::Civil(readings, time, in_utc) => {
                    let local = day_of(readings, has_full_year(text), seq)?.to_datetime(time?);
                    if in_utc {
                        return TimeZone::UTC.to_timestamp(local).ok();
                    }
                    local
                }
            },
        };
        let instant = self.zone.to_ambiguous_timestamp(local);
        if instant.is_ambiguous() {
            self.doubts.entry(CLOCKS_CHANGE).or_insert(row);
        }
        instant.compatible().ok()
    }

    /// As it is sealed. Where none is given, a `change_seq` starts with the time, to the hundredth of a second.
    pub fn read(&mut self, row: u64, given: Option<&str>, seq: Option<&str>) -> Result<String, String> {
        let seq = seq.filter(|seq| seq.len() == SEQ_DIGITS);
        let from_seq =
            seq.filter(|_| given.is_none()).map(|seq| format!("{}T{}.{}", &seq[..8], &seq[8..14], &seq[14..16]));
        let text = given.or(from_seq.as_deref()).ok_or("the change has no time; export its timestamp")?;
        if let Some((_, sealed)) = self.last.as_ref().filter(|(last, _)| last == text) {
            return Ok(sealed.clone());
        }
        let at = self.moment(row, text, seq).filter(|at| (0..=Time::MAX.second()).contains(&at.as_second()));
        let at = at.ok_or_else(|| {
            let cause = match Moment::parse(text) {
                Some(Moment::Civil(_, None, _)) => "has no time of day",
                Some(Moment::Civil(..)) if !has_full_year(text) => "has no year of four digits",
                Some(Moment::Civil([Some(one), Some(other)], ..)) if one != other => {
                    "is ambiguous, as the day or the month may come first"
                }
                _ => "is not a date and time",
            };
            format!("the time {} {cause}; write it like 2026-09-15 06:00:00.000000", shown(text))
        })?;
        if text.matches(':').count() < 2 && at.as_nanosecond() % 60_000_000_000 == 0 && given.is_some() {
            self.doubts.entry(NO_SECONDS).or_insert(row);
        }
        Ok(self.last.insert((text.into(), at.strftime(TIME_FORMAT).to_string())).1.clone())
    }

    pub fn notes(self) -> impl Iterator<Item = String> {
        self.doubts.into_iter().map(|(doubt, row)| format!("row {row}: the time {doubt}"))
    }
}
