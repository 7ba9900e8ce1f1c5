//! Entries of the `grants` log about people: engagements, and who a sign-on's e-mail address is.

use serde::{Deserialize, Serialize};

use crate::{
    ControlId, Time,
    entry::Body,
    period::{FiscalCalendar, Period},
};

/// A grant to auditors. People join and leave it, but its scope and dates never change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Engagement {
    /// No other engagement has it, in any case of letters.
    pub name: String,
    /// E-mail addresses, in lower case.
    pub people: Vec<String>,
    /// Empty for all.
    pub controls: Vec<ControlId>,
    pub period: Period,
    /// The calendar in which `period` is read.
    pub fiscal: FiscalCalendar,
    pub opens: Time,
    /// The first moment without access.
    pub closes: Time,
    pub granted_by: String,
    pub needs_approval: bool,
}

impl Body for Engagement {
    const KIND: &'static str = "engagement";
}

/// A second person's consent to an engagement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub engagement: String,
    pub by: String,
}

impl Body for Approval {
    const KIND: &'static str = "approval";
}

/// Puts one more person on an engagement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Addition {
    pub engagement: String,
    pub person: String,
    pub by: String,
    pub needs_approval: bool,
}

impl Body for Addition {
    const KIND: &'static str = "addition";
}

/// A second person's consent to an addition. As an [`Approval`], earlier releases would open the engagement on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AdditionApproval {
    pub engagement: String,
    pub person: String,
    pub by: String,
}

impl Body for AdditionApproval {
    const KIND: &'static str = "addition_approval";
}

/// An addition, and what became of it.
#[derive(Debug, Clone, Serialize)]
pub struct Added {
    pub person: String,
    pub added_by: String,
    pub added_at: Time,
    pub approved_by: Option<String>,
    /// `None` until it has the approval that it needs.
    pub joined_at: Option<Time>,
}

/// Revokes an engagement, or one person's part in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Withdrawal {
    pub engagement: String,
    pub person: Option<String>,
    pub by: String,
}

impl Body for Withdrawal {
    const KIND: &'static str = "withdrawal";
}

/// Ties an e-mail address to one account at one provider, from its first sign-in on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub email: String,
    pub issuer: String,
    pub subject: String,
}

impl Body for Binding {
    const KIND: &'static str = "binding";
}

/// Frees an address for another account, and ends its sessions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unbinding {
    pub email: String,
    pub by: String,
}

impl Body for Unbinding {
    const KIND: &'static str = "unbinding";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    AwaitingApproval,
    NotYetOpen,
    Open,
    Expired,
    Revoked,
}

impl State {
    /// Whether it can never be open again.
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Expired | Self::Revoked)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::AwaitingApproval => "awaiting approval",
            Self::NotYetOpen => "not yet open",
            Self::Open => "open",
            Self::Expired => "expired",
            Self::Revoked => "revoked",
        }
    }
}

/// An engagement with all that was sealed about it since.
#[derive(Debug, Clone, Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub terms: Engagement,
    pub granted_at: Time,
    pub approved_by: Option<String>,
    pub additions: Vec<Added>,
    pub withdrawals: Vec<(Time, Withdrawal)>,
}

impl Standing {
    pub fn state(&self, now: Time) -> State {
        match () {
            () if self.withdrawals.iter().any(|(_, it)| it.person.is_none()) => State::Revoked,
            () if now >= self.terms.closes => State::Expired,
            () if self.terms.needs_approval && self.approved_by.is_none() => State::AwaitingApproval,
            () if now < self.terms.opens => State::NotYetOpen,
            () => State::Open,
        }
    }

    /// Those who were granted it or have joined since, even if they were taken off later.
    pub fn people(&self) -> impl Iterator<Item = &String> {
        self.terms.people.iter().chain(self.additions.iter().filter(|it| it.joined_at.is_some()).map(|it| &it.person))
    }

    /// Whether the person was ever put on it, with approval or not.
    pub fn names(&self, email: &str) -> bool {
        self.terms
            .people
            .iter()
            .chain(self.additions.iter().map(|it| &it.person))
            .any(|it| it.eq_ignore_ascii_case(email))
    }

    pub fn has_taken_off(&self, email: &str) -> bool {
        self.withdrawals.iter().any(|(_, it)| it.person.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(email)))
    }

    /// The additions that wait for a second admin.
    pub fn waiting(&self) -> impl Iterator<Item = &Added> {
        self.additions.iter().filter(|it| it.joined_at.is_none() && !self.has_taken_off(&it.person))
    }

    /// Whether the person is on it now.
    pub fn includes(&self, email: &str) -> bool {
        self.people().any(|it| it.eq_ignore_ascii_case(email)) && !self.has_taken_off(email)
    }

    pub fn admits(&self, email: &str, now: Time) -> bool {
        self.state(now) == State::Open && self.includes(email)
    }
}
