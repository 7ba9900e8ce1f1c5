//! Entries of the `grants` log and of the trail.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_with::DeserializeFromStr;

use crate::{
    ControlId, Digest, Invalid, Time,
    action::Action,
    entry::Body,
    period::{FiscalCalendar, Period},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, DeserializeFromStr)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Auditor,
    Owner,
    Committee,
    Admin,
    Emitter,
}

impl Role {
    pub const ALL: [Self; 5] = [Self::Auditor, Self::Owner, Self::Committee, Self::Admin, Self::Emitter];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Role {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let role = Self::ALL.into_iter().find(|role| role.to_string().eq_ignore_ascii_case(text));
        role.ok_or_else(|| Invalid(format!("{text:?} is not a role; use auditor, owner, committee, admin or emitter")))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialKind {
    /// Sent as a bearer token.
    Token,
    /// Redeemed once, for a session.
    Link,
    /// What a provider's sign-on gives. It is never sealed.
    SignOn,
}

/// A token or a sign-in link. Only its secret's digest is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub kind: CredentialKind,
    pub secret_sha256: Digest,
    pub subject: String,
    pub role: Role,
    /// Empty for all that the role may see.
    pub controls: Vec<ControlId>,
    pub period: Option<Period>,
    /// The calendar in which `period` is read, so that a new fiscal year cannot move a grant.
    pub fiscal: FiscalCalendar,
    /// It is live only while this engagement is open to its subject.
    pub engagement: Option<String>,
    pub expires: Time,
}

impl Credential {
    /// Names it in lists and in the trail.
    pub fn id(&self) -> String {
        self.secret_sha256.short()
    }
}

impl Body for Credential {
    const KIND: &'static str = "credential";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Redemption {
    pub credential: String,
}

impl Body for Redemption {
    const KIND: &'static str = "redemption";
}

/// Ends a credential and every session that came of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revocation {
    pub credential: String,
    pub by: String,
}

impl Body for Revocation {
    const KIND: &'static str = "revocation";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignOut {
    pub session: String,
}

impl Body for SignOut {
    const KIND: &'static str = "sign_out";
}

/// One signed-in request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub at: Time,
    pub subject: String,
    pub role: Role,
    pub credential: String,
    pub engagement: Option<String>,
    /// The method and the route's pattern: `GET /records/{id}`.
    pub action: String,
    /// The name of its [`Action`], which outlasts a route. Earlier releases sealed none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub did: Option<String>,
    pub control_id: Option<ControlId>,
    /// Widened to whole quarters: the committee sees it, and a single day could give a sampled item away.
    pub period: Option<Period>,
    /// The HTTP status of the answer.
    pub status: u16,
    /// The salted digest of the entry's `item`, which says what exactly was read.
    pub item: Digest,
}

impl Access {
    pub fn did(&self) -> Action {
        Action::of(self.did.as_deref(), &self.action)
    }
}

impl Body for Access {
    const KIND: &'static str = "access";

    fn interval(&self) -> Option<(Time, Time)> {
        Some((self.at, self.at))
    }
}
