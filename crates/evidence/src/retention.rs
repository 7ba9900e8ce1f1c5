//! How long things are kept, and under which kind of lock.

use std::{collections::BTreeMap, fmt};

use jiff::{ToSpan, civil::date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    ControlId, Time,
    catalog::{Catalog, Settings},
    entry::Body,
    period::Period,
    time::DAY,
};

/// GDPR and labour law have no one figure, so the company sets them.
const USUAL_YEARS: [(&str, u8); 4] = [("EU AI Act", 10), ("IRS", 7), ("PCI DSS", 1), ("SOX", 7)];
/// How long before a record would outlast the logs their locks are extended.
const LEAD: i64 = 31 * DAY;

/// Ordered from weaker to stronger.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LockMode {
    /// Whoever may bypass it can delete the object.
    Governance,
    #[default]
    Compliance,
}

impl fmt::Display for LockMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Governance { "GOVERNANCE" } else { "COMPLIANCE" })
    }
}

/// The settings' members on retention, beside `retention_years`.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// `None` is the usual table.
    pub regulation_years: Option<BTreeMap<String, u8>>,
    pub retention_margin_months: Option<u8>,
    /// `None` is compliance.
    pub lock_mode: Option<LockMode>,
}

/// In lower case. A word ends at anything but a letter or digit, and where letters meet digits.
fn words(text: &str) -> Vec<String> {
    let letters: Vec<_> = text.to_lowercase().chars().collect();
    let words = letters.chunk_by(|a, b| a.is_alphabetic() && b.is_alphabetic() || a.is_numeric() && b.is_numeric());
    words.filter(|word| word[0].is_alphanumeric()).map(String::from_iter).collect()
}

/// What is left of a name in the table without case, spaces and punctuation.
pub fn bare_name(name: &str) -> String {
    words(name).concat()
}

/// `SOX` is named by `sox-404` and `US SOX404`, but `IRS` not by `First line`.
fn is_named(name: &str, regulation: &str) -> bool {
    let (name, words) = (bare_name(name), words(regulation));
    (1..=words.len()).any(|length| words.windows(length).any(|run| run.concat() == name))
}

impl Policy {
    pub fn table(&self) -> BTreeMap<String, u8> {
        self.regulation_years.clone().unwrap_or_else(|| USUAL_YEARS.map(|(name, years)| (name.into(), years)).into())
    }

    /// `None` if the table lacks it.
    pub fn years_of(&self, regulation: &str) -> Option<u8> {
        self.table().into_iter().filter(|(name, _)| is_named(name, regulation)).map(|(_, years)| years).max()
    }

    pub fn mode(&self) -> LockMode {
        self.lock_mode.unwrap_or_default()
    }
}

impl Settings {
    /// The longest wins, and no regulation lowers the company's own figure.
    pub fn years_under<'a>(&self, regulations: impl IntoIterator<Item = &'a String>) -> u8 {
        regulations.into_iter().filter_map(|it| self.retention.years_of(it)).fold(self.retention_years, u8::max)
    }

    /// The end of `years` and the margin.
    pub fn kept_until(&self, sealed_at: Time, years: u8) -> Time {
        let margin = i32::from(self.retention.retention_margin_months.unwrap_or(0)).months();
        let end = TimeZone::UTC.to_datetime(sealed_at.plus_years(years).timestamp()).checked_add(margin);
        end.and_then(|end| TimeZone::UTC.to_timestamp(end)).map_or(Time::MAX, Time::from)
    }
}

/// A date for logs that outlasts a record kept until `needed`. It is always a 1 January, so it moves once a year.
pub fn horizon_after(needed: Time) -> Time {
    let year = needed.plus(LEAD).date_in(&TimeZone::UTC).year();
    TimeZone::UTC.to_timestamp(date(year + 1, 1, 1).at(0, 0, 0, 0)).map_or(Time::MAX, Time::from)
}

impl Catalog {
    /// The date for what is written `now` and is no run's own: later records will depend on it too.
    pub fn horizon(&self, now: Time) -> Time {
        let settings = self.settings();
        let usual = horizon_after(settings.kept_until(now, settings.retention_years));
        self.horizons.iter().map(|it| it.until).fold(usual, Time::max)
    }

    /// The date that every log's locks have been given.
    pub fn horizon_reached(&self) -> Time {
        let (first, made) = (self.settings_at(1), self.key_history()[0].sealed_at);
        let at_first = horizon_after(first.kept_until(made, first.retention_years));
        self.horizons.iter().filter(|it| it.reached).map(|it| it.until).fold(at_first, Time::max)
    }
}

/// Sealed before the logs' locks are extended, so that writers use the new date, and again once they all are.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Horizon {
    pub until: Time,
    pub reached: bool,
}

impl Body for Horizon {
    const KIND: &'static str = "horizon";
}

/// A legal hold, or its release. The last entry of a name counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub name: String,
    /// Empty for all.
    pub controls: Vec<ControlId>,
    pub period: Option<Period>,
    pub released: bool,
    pub by: String,
    pub reason: String,
}

impl Body for Hold {
    const KIND: &'static str = "hold";
}

/// Why an object that is gone after its sealed date is neither verified nor a finding.
pub fn expired(kept_until: Time) -> String {
    format!("it has expired: it was to be kept until {kept_until}, and has since been removed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_regulation_is_known_however_it_is_spelt() {
        let years = |regulation| Policy::default().years_of(regulation);
        assert_eq!(["sox-404", "US SOX404", "PCI-DSS v4.0", "pcidss"].map(years), [7, 7, 1, 1].map(Some));
        assert_eq!(["EU_AI_ACT Art. 10", "SOX and EU AI Act"].map(years), [Some(10); 2]);
        assert_eq!(["First line", "GDPR", "", "-"].map(years), [None; 4]);
    }

    #[test]
    fn the_horizon_moves_a_month_before_it_would_be_passed() {
        let after = |time: &str| horizon_after(time.parse().unwrap()).to_string();
        assert_eq!(after("2033-11-30T23:59:59Z"), "2034-01-01T00:00:00Z");
        assert_eq!(after("2033-12-01T00:00:00Z"), "2035-01-01T00:00:00Z");
        assert_eq!(horizon_after(Time::MAX), Time::MAX);
    }
}
