//! The owner's account of failed, incomplete or missed slots.

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{
    ControlId, Time,
    entry::{Body, Sealed},
    run::Attachment,
    time::{DAY, Window},
};

/// How long an unresolved follow-up can stand for more of the same failure, before the owner must give an update.
pub const STANDS_DAYS: i64 = 14;

/// It answers the items that start from `from` to `to`, as far as their runs were sealed before it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FollowUp {
    pub control_id: ControlId,
    pub from: Time,
    pub to: Time,
    /// It answers only items with this `failure`; `None` is any.
    pub failure: Option<String>,
    /// Unresolved, it also answers what fails in the same way after it, in items that start up to this time.
    /// Resolved, it stops an earlier one from doing so.
    pub until: Option<Time>,
    /// An e-mail address.
    pub by: String,
    /// The owner, if `by` is their delegate.
    pub delegate_of: Option<String>,
    pub cause: String,
    pub action: String,
    pub ticket: Option<String>,
    pub compensating_control: Option<String>,
    pub attachment: Option<Attachment>,
    /// Whether the cause is dealt with, and not only known.
    pub resolved: bool,
    /// The entry of the follow-up that this one corrects.
    pub corrects: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handled: Option<Handled>,
}

/// That it was dealt with before the follow-up was written. Nothing follows from it: only sealing is timely or late.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Handled {
    pub on: Date,
    /// Its number, or its address.
    pub ticket: String,
}

/// `public/workbench/item.js` has the same words.
impl fmt::Display for Handled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handled earlier, by the company's word: on {}, in {}", self.on, self.ticket)
    }
}

/// What a person says of an incident, before it is sealed.
#[derive(Debug, Clone)]
pub struct Answer {
    pub control: ControlId,
    /// The incident as they saw it: its first and last item's start, and its `failure`.
    pub from: Time,
    pub to: Time,
    pub failure: String,
    /// The slot times that they have access to.
    pub allowed: Window,
    pub cause: String,
    pub action: String,
    pub ticket: Option<String>,
    pub compensating_control: Option<String>,
    pub handled: Option<Handled>,
    /// Its name and its bytes.
    pub attachment: Option<(String, Vec<u8>)>,
    /// Else a correction without a file keeps that of the follow-up which it corrects.
    pub drops_attachment: bool,
    pub resolved: bool,
    pub corrects: Option<u64>,
    /// The entry of the last follow-up that they were shown, or 0 for none. A script need not say.
    pub seen: Option<u64>,
}

/// Whether a ticket may be made a link: `http` or `https`, with a host and without a login that could disguise it.
pub fn is_web_link(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else { return false };
    let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
    ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it))
        && (!host.is_empty() && !host.contains(['@', '\\']))
        && !text.contains(|c: char| c.is_whitespace() || c.is_control())
}

impl Body for FollowUp {
    const KIND: &'static str = "follow_up";

    fn interval(&self) -> Option<(Time, Time)> {
        Some((self.from, self.until.map_or(self.to, |until| until.max(self.to))))
    }
}

impl FollowUp {
    /// Who wrote it, and for whom.
    pub fn author(&self) -> String {
        self.delegate_of.as_ref().map_or(self.by.clone(), |owner| format!("{}, delegate of {owner}", self.by))
    }

    /// Those of `all` that answer an item, in the log's order. `precedes` tells one that was sealed before the
    /// item's failure. Nothing here depends on other items, so an item is judged alike in every period that holds it.
    pub(crate) fn answering<'a>(
        all: &'a [Sealed<Self>],
        start: Time,
        failure: &str,
        precedes: impl Fn(&Sealed<Self>) -> bool,
    ) -> Vec<&'a Sealed<Self>> {
        let holds = |it: &Sealed<Self>| it.body.interval().is_some_and(|(from, to)| (from..=to).contains(&start));
        let about = || all.iter().filter(|it| holds(it) && it.body.failure.as_ref().is_none_or(|it| it == failure));
        let stands = |it: &&Sealed<Self>| {
            !it.body.resolved && it.body.until.is_some() && start <= it.sealed_at.plus(STANDS_DAYS * DAY)
        };
        let standing = about().rfind(|it| it.body.failure.is_some() && precedes(it)).filter(stands);
        standing.into_iter().chain(about().filter(|it| start <= it.body.to && !precedes(it))).collect()
    }
}
