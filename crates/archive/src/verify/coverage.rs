//! How much of the archive the sealed verifications have seen, and how long ago.

use jiff::tz::TimeZone;
use serde::Serialize;
use tickmark_evidence::{Time, words::count};

use super::{
    Verification,
    progress::{SHARES, days_between},
};

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Coverage {
    /// Whether the last verification read everything, and not a share.
    pub whole: bool,
    /// No part was last checked before this. `None` until a verification leaves nothing unchecked.
    pub since: Option<Time>,
    /// The time in which the daily check is to see every part.
    pub within_days: u64,
    /// Whether some objects were in cold storage, and so were not read.
    pub some_archived: bool,
    /// Whether the last verification could not check something, and so does not count for `since`.
    pub some_unchecked: bool,
}

impl Coverage {
    /// After the last of these.
    pub fn of(all: &[Verification]) -> Option<Self> {
        let last = all.last()?;
        let since = all.iter().rfind(|it| it.unchecked == 0).map(|it| it.since.unwrap_or(it.at));
        let some_archived = all.iter().any(|it| Some(it.at) >= since && it.archived > 0);
        let (whole, some_unchecked) = (last.since.is_none(), last.unchecked > 0);
        Some(Self { whole, since, within_days: SHARES, some_archived, some_unchecked })
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        self.since.is_none_or(|since| days_between(since, now) > self.within_days)
    }

    pub fn words(&self, now: Time) -> String {
        let Some(since) = self.since else { return "No verification has yet been able to check every part.".into() };
        let (day, within) = (since.date_in(&TimeZone::UTC), count(self.within_days, "day"));
        let mut words = match (self.some_unchecked, self.whole) {
            (true, _) => {
                format!("The last verification could not check everything. Some parts may have waited since {day}.")
            }
            (_, true) => format!("The whole archive was checked on {day}."),
            _ => format!(
                "The daily check reads what is new and a share of the rest, to see every part within {within}. \
                 The part that has waited longest was checked on {day}."
            ),
        };
        if self.is_overdue(now) {
            words += &format!(" That is more than {within} ago.");
        }
        if self.some_archived {
            words += " Objects in cold storage were not read.";
        }
        words
    }
}
