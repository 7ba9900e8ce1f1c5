//! Why a source's rules changed, and who approved of it.

use serde::{Deserialize, Serialize};

use crate::{
    ControlId, Invalid, Time,
    entry::{Body, Sealed},
    words::utc,
};

/// A few paragraphs. The rest belongs in the ticket.
const MAX_TEXT_CHARS: usize = 2_000;

/// All three are the company's word: the approver signs nothing here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grounds {
    pub reason: String,
    /// Its number, or its address.
    pub ticket: String,
    pub approver: String,
}

impl Grounds {
    pub fn new(reason: Option<&str>, ticket: Option<&str>, approver: Option<&str>) -> Result<Self, Invalid> {
        let text = |name: &str, given: Option<&str>| match given.unwrap_or_default().trim() {
            "" => Err(Invalid(format!("the change's {name} is empty; give a reason, a ticket and an approver"))),
            long if long.chars().count() > MAX_TEXT_CHARS => {
                Err(Invalid(format!("the change's {name} is over {MAX_TEXT_CHARS} characters; shorten it")))
            }
            text => Ok(text.replace("\r\n", "\n")),
        };
        Ok(Self {
            reason: text("reason", reason)?,
            ticket: text("ticket", ticket)?,
            approver: text("approver", approver)?,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    Owner,
    Delegate,
    Pipeline,
}

/// The body of an `authorization` entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Authorization {
    pub control_id: ControlId,
    /// The entry of the first run that shows the change.
    pub run: u64,
    /// That run's.
    pub slot_time: Time,
    /// The source that changed. One that stopped shows in another's run.
    pub source: String,
    #[serde(flatten)]
    pub grounds: Grounds,
    pub role: Speaker,
    /// An e-mail address, or a token's subject; `None` for a pipeline that sealed without a server.
    pub by: Option<String>,
}

impl Body for Authorization {
    const KIND: &'static str = "authorization";

    fn interval(&self) -> Option<(Time, Time)> {
        Some((self.slot_time, self.slot_time))
    }
}

/// An authorization with its place in the log.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Authorized {
    pub entry: u64,
    pub sealed_at: Time,
    #[serde(flatten)]
    pub body: Authorization,
}

impl From<&Sealed<Authorization>> for Authorized {
    fn from(it: &Sealed<Authorization>) -> Self {
        Self { entry: it.index, sealed_at: it.sealed_at, body: it.body.clone() }
    }
}

impl Authorized {
    /// Who said so, and when.
    pub fn statement(&self) -> String {
        let who = match self.body.role {
            Speaker::Owner => "the owner",
            Speaker::Delegate => "the owner's delegate",
            Speaker::Pipeline => "the pipeline",
        };
        let by = self.body.by.as_ref().map(|by| format!(" ({by})")).unwrap_or_default();
        format!("Stated by {who}{by}, sealed at {}.", utc(self.sealed_at))
    }

    pub fn words(&self) -> String {
        let Grounds { reason, ticket, approver } = &self.body.grounds;
        format!("Approved by {approver} (the company's word), ticket {ticket}. {} Reason: {reason}", self.statement())
    }
}
