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
    /// No part was last checked before this.
    pub since: Time,
    /// The time in which the daily check is to see every part.
    pub within_days: u64,
    /// Whether some objects were in cold storage, and so were not read.
    pub some_archived: bool,
}

impl Coverage {
    /// After the last of these.
    pub fn of(all: &[Verification]) -> Option<Self> {
        let last = all.last()?;
        let since = last.since.unwrap_or(last.at);
        let some_archived = all.iter().any(|it| it.at >= since && it.archived > 0);
        Some(Self { whole: last.since.is_none(), since, within_days: SHARES, some_archived })
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        days_between(self.since, now) > self.within_days
    }

    pub fn words(&self, now: Time) -> String {
        let (day, within) = (self.since.date_in(&TimeZone::UTC), count(self.within_days, "day"));
        let mut words = match self.whole {
            true => format!("The whole archive was checked on {day}."),
            false => format!(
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
