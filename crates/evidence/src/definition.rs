//! A control's definition: what the registry says of it, as sealed in its log.

use std::{collections::BTreeMap, fmt, str::FromStr};

use itertools::Itertools;
use jiff::{ToSpan, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay, skip_serializing_none};

use crate::{CdeId, ControlId, Invalid, time::DAY};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub control_id: ControlId,
    pub cde_id: CdeId,
    pub title: String,
    /// An e-mail address, in lower case.
    pub owner: String,
    pub frequency: Frequency,
    /// An IANA name, as the database spells it.
    pub time_zone: String,
    /// Wall-clock minutes by which every slot's start and end are moved forward; less than one interval.
    pub offset_minutes: u32,
    /// The month (1 to 12) in which the company's fiscal year starts, and so a quarter and a half-year too.
    pub quarter_start_month: u8,
    /// Days on which the control need not run; sorted.
    pub exempt_dates: Vec<Date>,
    pub effective_from: Date,
    /// The last day, included.
    pub effective_to: Option<Date>,
    /// How long after a slot's end a run may start or be sealed. `None` is the slot's own length.
    pub grace_seconds: Option<u32>,
    /// Days within which the owner answers a failure. `None` is [`DEFAULT_FOLLOW_UP_DAYS`].
    pub follow_up_days: Option<u16>,
    /// Whether warnings need a follow-up too.
    pub follow_up_warnings: bool,
    pub regulations: Vec<String>,
    /// A check that names no control goes here if any one rule matches it.
    #[serde(rename = "match")]
    pub match_rules: Vec<MatchRule>,
    pub requires: Vec<Requirement>,
    /// The opt-in to sealing row values, and reports that cannot be cleaned of them.
    pub keep_row_values: bool,
    /// Further names, such as dbt's targets, under which a run is sealed as one of production.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub production_environments: Vec<String>,
    /// Set if the control takes batches of row changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_changes: Option<RowChanges>,
    /// A slot is due by the end of so many business days after its last day. It overrides `grace_seconds`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_business_days: Option<u16>,
    /// The company's holidays, which are no business days; sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holidays: Vec<Date>,
    #[serde(default, skip_serializing_if = "About::is_empty")]
    pub about: About,
}

/// What the company's matrix says of a control. No slot or verdict follows from it.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub risks: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<String>,
    pub process: Option<String>,
    pub key: Option<bool>,
    /// Such as automated or manual.
    pub nature: Option<String>,
}

impl About {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Columns are named alone, or as `TABLE.COLUMN`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RowChanges {
    pub key: Vec<String>,
    /// Globs. Every other column is masked.
    pub clear: Vec<String>,
    /// How an export names its header columns, where that is not as usual.
    pub headers: BTreeMap<String, String>,
}

pub const DEFAULT_FOLLOW_UP_DAYS: u16 = 5;

/// The grace of a slot of a month or more, unless the registry gives one: time to close the books, and little more.
const LONG_SLOT_GRACE_DAYS: u16 = 15;

impl Definition {
    /// Whether the company's holidays bear on it.
    pub fn counts_business_days(&self) -> bool {
        self.due_business_days.is_some() || self.frequency == Frequency::Weekdays
    }

    /// As it is to be sealed, with what the registry leaves unsaid made explicit.
    #[must_use]
    pub fn with_defaults(mut self, holidays: &[Date]) -> Self {
        let days = |days: u16| u32::try_from(i64::from(days) * DAY).unwrap_or(u32::MAX);
        self.holidays.clear();
        if self.counts_business_days() {
            // A last slot and its deadline can lie long after the control's end.
            let years = if self.due_business_days.is_some() { 2 } else { 0 };
            let last = self.effective_to.map_or(Date::MAX, |last| last.saturating_add(years.years()));
            let matters = |day: &Date| (self.effective_from..=last).contains(day);
            self.holidays = holidays.iter().copied().filter(matters).sorted().dedup().collect();
        }
        self.grace_seconds = match self.due_business_days {
            // For verifiers that know no business days. Less an hour, which a change of clocks may take.
            Some(due) => Some(days(due).saturating_sub(3600)),
            None => self.grace_seconds.or(self.frequency.months().map(|_| days(LONG_SLOT_GRACE_DAYS))),
        };
        self
    }

    /// Its frequency, with its due date as accountants write it: `monthly (BD+5)`.
    pub fn cadence(&self) -> String {
        let due = self.due_business_days.map(|days| format!(" (BD+{days})"));
        format!("{}{}", self.frequency, due.unwrap_or_default())
    }

    pub fn zone(&self) -> Result<TimeZone, Invalid> {
        zone_named(&self.time_zone)
    }
}

/// Looks a zone up in the built-in database, so that every machine derives the same slots.
pub fn zone_named(name: &str) -> Result<TimeZone, Invalid> {
    jiff::tz::TimeZoneDatabase::bundled()
        .get(name)
        .ok()
        .filter(|zone| zone.iana_name().is_some())
        .ok_or_else(|| Invalid(format!("{name:?} is not a time zone; use a name such as UTC or Europe/Warsaw")))
}

/// Globs, all of which must match. A member that is absent matches anything.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MatchRule {
    pub engine: Option<String>,
    pub source: Option<String>,
    pub dataset: Option<String>,
    pub column: Option<String>,
    pub name: Option<String>,
    pub tag: Option<String>,
}

/// What a slot must hold to be complete: a run from a matching source, with a matching check if one is named.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    /// A glob on the source's name.
    pub source: Option<String>,
    /// A glob on a check's name or rule id.
    pub check: Option<String>,
    /// A glob on that check's column.
    pub column: Option<String>,
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [("source", &self.source), ("check", &self.check), ("column", &self.column)];
        f.write_str(&parts.iter().filter_map(|(what, glob)| Some(format!("{what} {}", glob.as_ref()?))).join(", "))
    }
}

/// Whether the glob is absent, or matches one of the texts.
pub fn admits(glob: &Option<String>, texts: impl IntoIterator<Item: AsRef<str>>) -> bool {
    glob.as_ref().is_none_or(|glob| texts.into_iter().any(|text| glob_matches(glob, text.as_ref())))
}

/// `*` is any run of characters and `?` any one; ASCII case is ignored. Brackets are plain, as check names hold them.
pub fn glob_matches(glob: &str, text: &str) -> bool {
    let lower = |text: &str| text.to_ascii_lowercase().chars().collect::<Vec<_>>();
    let (glob, text) = (lower(glob), lower(text));
    let (mut g, mut t, mut retry) = (0, 0, None);
    while t < text.len() {
        match (glob.get(g), retry) {
            (Some('*'), _) => (g, retry) = (g + 1, Some((g + 1, t))),
            (Some(c), _) if *c == '?' || *c == text[t] => (g, t) = (g + 1, t + 1),
            (_, Some((after_star, from))) => (g, t, retry) = (after_star, from + 1, Some((after_star, from + 1))),
            (_, None) => return false,
        }
    }
    glob[g..].iter().all(|c| *c == '*')
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum Frequency {
    /// Every so many minutes, fewer than a day's, counted anew from each midnight.
    Minutes(u16),
    Daily,
    Weekdays,
    Weekly,
    Monthly,
    Quarterly,
    SemiAnnual,
    Annual,
    PerEvent,
}

impl Frequency {
    /// The length of a slot, if it is whole months.
    pub fn months(self) -> Option<i8> {
        match self {
            Self::Monthly => Some(1),
            Self::Quarterly => Some(3),
            Self::SemiAnnual => Some(6),
            Self::Annual => Some(12),
            Self::Minutes(_) | Self::Daily | Self::Weekdays | Self::Weekly | Self::PerEvent => None,
        }
    }
}

impl fmt::Display for Frequency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Minutes(60) => "hourly".into(),
            Self::Minutes(n) if n % 60 == 0 => format!("every {} hours", n / 60),
            Self::Minutes(n) => format!("every {n} minutes"),
            Self::Daily => "daily".into(),
            Self::Weekdays => "weekdays".into(),
            Self::Weekly => "weekly".into(),
            Self::Monthly => "monthly".into(),
            Self::Quarterly => "quarterly".into(),
            Self::SemiAnnual => "semi-annual".into(),
            Self::Annual => "annual".into(),
            Self::PerEvent => "per event".to_owned(),
        })
    }
}

impl FromStr for Frequency {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let spaced = text.to_lowercase().replace('_', " ").replace("per-", "per ").replace("every-", "every ");
        let words = spaced.split_whitespace().join(" ");
        let words = words.strip_prefix("every ").unwrap_or(&words);
        Ok(match words {
            "minute" => Self::Minutes(1),
            "hourly" | "hour" => Self::Minutes(60),
            "daily" | "day" => Self::Daily,
            "weekdays" | "weekday" => Self::Weekdays,
            "weekly" | "week" => Self::Weekly,
            "monthly" | "month" => Self::Monthly,
            "quarterly" | "quarter" => Self::Quarterly,
            "semi-annual" | "semi annual" | "semiannual" => Self::SemiAnnual,
            "annual" | "annually" | "yearly" | "year" => Self::Annual,
            "per event" | "event" => Self::PerEvent,
            _ => match crate::time::parse_duration(words) {
                Ok(86_400) => Self::Daily,
                Ok(604_800) => Self::Weekly,
                Ok(seconds @ 60..86_400) if seconds % 60 == 0 => Self::Minutes((seconds / 60) as u16),
                _ => {
                    return Err(Invalid(format!(
                        "{text:?} is not a frequency; use every N minutes, every N hours (under a day), hourly, \
                         daily, weekdays, weekly, monthly, quarterly, semi-annual, annual or per event"
                    )));
                }
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frequencies_read_back_as_they_are_written() {
        for (text, sealed) in [
            ("Every 15 Minutes", "every 15 minutes"),
            ("1h", "hourly"),
            ("every 6 hours", "every 6 hours"),
            ("every 24 hours", "daily"),
            ("per_event", "per event"),
        ] {
            let frequency: Frequency = text.parse().unwrap();
            assert_eq!((frequency.to_string().as_str(), sealed.parse()), (sealed, Ok(frequency)));
        }
        assert!("every 0 minutes".parse::<Frequency>().is_err() && "every 36 hours".parse::<Frequency>().is_err());
    }

    #[test]
    fn globs() {
        assert!(glob_matches("*.FCT_*", "db.marts.fct_pay") && glob_matches("a[b]?", "a[b]ü") && glob_matches("*", ""));
        assert!(!glob_matches("fct", "fct_pay") && !glob_matches("*a*b", "ab_c") && !glob_matches("?", ""));
    }
}
