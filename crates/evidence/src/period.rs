//! Periods: `2026-Q3`, `2026-09`, `2026` or `2026-07-01..2026-09-30`.

use std::{fmt, str::FromStr};

use jiff::{ToSpan, civil::Date};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Invalid;

const YEARS: std::ops::RangeInclusive<i16> = 1990..=2200;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FiscalCalendar {
    /// 1 to 12.
    pub start_month: u8,
    /// Whether fiscal 2026 starts in 2026. Otherwise it ends in 2026.
    pub named_by_start: bool,
}

impl Default for FiscalCalendar {
    fn default() -> Self {
        Self { start_month: 1, named_by_start: false }
    }
}

impl FiscalCalendar {
    /// How many months after January of its name a fiscal year starts; negative if before.
    fn shift(self) -> i32 {
        let months = i32::from(self.start_month.clamp(1, 12)) - 1;
        if months == 0 || self.named_by_start { months } else { months - 12 }
    }

    pub fn quarter_of(self, date: Date) -> Period {
        let months = i32::from(date.year()) * 12 + i32::from(date.month()) - 1 - self.shift();
        Period::Quarter((months / 12) as i16, (months % 12 / 3 + 1) as i8)
    }

    pub fn year_of(self, date: Date) -> Period {
        Period::Year(((i32::from(date.year()) * 12 + i32::from(date.month()) - 1 - self.shift()) / 12) as i16)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum Period {
    Year(i16),
    Quarter(i16, i8),
    /// A calendar month, whatever the fiscal year.
    Month(i16, i8),
    /// Both days included.
    Days(Date, Date),
}

impl Period {
    /// The first and the last day.
    pub fn days(self, fiscal: FiscalCalendar) -> (Date, Date) {
        let (year, first_month, months) = match self {
            Self::Days(first, last) => return (first, last),
            Self::Year(year) => (year, fiscal.shift(), 12),
            Self::Quarter(year, quarter) => (year, fiscal.shift() + 3 * (i32::from(quarter) - 1), 3),
            Self::Month(year, month) => (year, i32::from(month) - 1, 1),
        };
        let first = Date::new(year, 1, 1).unwrap_or(Date::ZERO).saturating_add(first_month.months());
        (first, first.saturating_add(months.months()).saturating_sub(1.day()))
    }

    /// The whole quarters that hold it.
    #[must_use]
    pub fn widened(self, fiscal: FiscalCalendar) -> Self {
        let (first, last) = self.days(fiscal);
        match (fiscal.quarter_of(first), fiscal.quarter_of(last)) {
            (from, to) if from == to => from,
            _ if matches!(self, Self::Year(_)) => self,
            (from, to) => Self::Days(from.days(fiscal).0, to.days(fiscal).1),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let year = |text: &str| text.parse().ok().filter(|year| text.len() == 4 && YEARS.contains(year));
        let day = |text: &str| text.parse::<Date>().ok().filter(|day| text.len() == 10 && YEARS.contains(&day.year()));
        if let Some((first, last)) = text.split_once("..") {
            let (first, last) = (day(first.trim())?, day(last.trim())?);
            return (first <= last).then_some(Self::Days(first, last));
        }
        let Some((first, rest)) = text.split_once('-') else { return year(text).map(Self::Year) };
        match rest.strip_prefix(['Q', 'q']) {
            Some(quarter) => Some(Self::Quarter(year(first)?, quarter.parse().ok().filter(|n| (1..=4).contains(n))?)),
            None if rest.len() == 2 => {
                Some(Self::Month(year(first)?, rest.parse().ok().filter(|n| (1..=12).contains(n))?))
            }
            None => day(text).map(|day| Self::Days(day, day)),
        }
    }
}

impl FromStr for Period {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text.trim()).ok_or_else(|| {
            Invalid(format!(
                "{text:?} is not a period; write it like 2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30, \
                 with the earlier day first"
            ))
        })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Year(year) => write!(f, "{year}"),
            Self::Quarter(year, quarter) => write!(f, "{year}-Q{quarter}"),
            Self::Month(year, month) => write!(f, "{year}-{month:02}"),
            Self::Days(first, last) => write!(f, "{first}..{last}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_fiscal_calendar() {
        let april = |named_by_start| FiscalCalendar { start_month: 4, named_by_start };
        for (period, fiscal, days) in [
            ("2026-Q3", FiscalCalendar::default(), "2026-07-01..2026-09-30"),
            ("2028-02", april(false), "2028-02-01..2028-02-29"),
            ("2026", april(false), "2025-04-01..2026-03-31"),
            ("2026-Q1", april(false), "2025-04-01..2025-06-30"),
            ("2026-Q4", april(true), "2027-01-01..2027-03-31"),
        ] {
            let period: Period = period.parse().unwrap();
            let (first, last) = period.days(fiscal);
            assert_eq!(Period::Days(first, last).to_string(), days);
            if let Period::Quarter(..) = period {
                assert_eq!((fiscal.quarter_of(first), fiscal.quarter_of(last)), (period, period));
            }
        }
    }

    #[test]
    fn other_spellings_are_refused() {
        for bad in ["", "26", "2026-Q5", "2026-13", "2026-9", "2026-09-30..2026-07-01", "Q3", "9999", "2026-02-30"] {
            assert!(bad.parse::<Period>().is_err(), "{bad}");
        }
    }
}
