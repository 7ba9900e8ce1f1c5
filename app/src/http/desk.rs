//! The portal cannot write evidence. It hands each request to write on to a [`Desk`].

use std::sync::Arc;

use axum::{body::Bytes, http::Request, response::Response};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use tickmark_audit::CheckpointId;
use tickmark_evidence::{
    ControlId, Digest,
    access::{Credential, Role},
    changes::Grounds,
    correction::{ProposalId, Proposing},
    engagement::{Binding, Engagement},
    entry::Mac,
    follow_up::Answer,
    id_token::ProviderKey,
    sign_off::{Draft, SignOff, Statement},
};
use tickmark_tables::registry;

use super::Result;

/// The emitter, as the portal knows it. What it will not do is [`Problem::Refused`](super::Problem::Refused).
pub trait Desk: Send + Sync {
    fn seal(&self, by: &str, write: Write) -> Result<()>;
    /// Gives its entry, and whether it is new.
    fn follow_up(&self, by: &str, answer: &Answer) -> Result<(u64, bool)>;
    /// The same for a change, which is named by its source and the entry of the first run that shows it.
    fn authorize(&self, by: &str, control: &ControlId, change: (&str, u64), grounds: &Grounds) -> Result<(u64, bool)>;
    fn propose(&self, correction: &Proposing) -> Result<ProposalId>;
    /// What `by` would sign. Nothing is sealed.
    fn statement(&self, by: &str, draft: &Draft) -> Result<Statement>;
    /// What importing a registry would do. `results` are an engine's, with dbt's manifest. Nothing is sealed.
    fn plan_import(
        &self,
        name: &str,
        file: &[u8],
        options: &registry::Options,
        results: Option<(&[u8], Option<&[u8]>)>,
    ) -> Result<registry::Plan>;
    fn import(&self, plan: &registry::Plan) -> Result<()>;
    /// Seals fresh heads.
    fn freeze(&self) -> Result<CheckpointId>;
    /// Uses up a sign-in link.
    fn redeem(&self, secret: &str) -> Result<Credential>;
    /// Gives the entry that ties an address to an account.
    fn bind(&self, binding: &Binding) -> Result<u64>;
    /// A MAC that no portal could make.
    fn vouch(&self, message: Digest) -> Result<Mac>;
    /// Gives the address to send the browser to. With `fresh_for` as the nonce, the person must sign in anew.
    fn begin_sign_on(&self, issuer: &str, redirect: String, fresh_for: Option<String>) -> Result<(String, Attempt)>;
    fn finish_sign_on(&self, attempt: &Attempt, code: &str) -> Result<Authenticated>;
}

/// Sends a whole request to another process's emitter, which checks the caller and writes the trail's event itself.
pub type Relay = Box<dyn Fn(Request<Bytes>) -> Result<Response> + Send + Sync>;

pub enum Writes {
    Here(Arc<dyn Desk>),
    Relayed(Relay),
}

pub enum Write<'a> {
    Grant { terms: Engagement, by_link: bool },
    Approve { engagement: &'a str },
    AddPerson { engagement: &'a str, person: &'a str, by_link: bool, always_approve: bool },
    ApprovePerson { engagement: &'a str, person: &'a str },
    Withdraw { engagement: &'a str, person: Option<&'a str> },
    Revoke { credential: &'a str },
    Unbind { email: &'a str },
    Delegate { control: &'a ControlId, to: &'a str, first: Option<Date>, last: Date },
    EndDelegation { control: &'a ControlId, entry: u64 },
    Decide { proposal: ProposalId, approves: bool },
    SignOff(&'a SignOff),
    SignOut { session: &'a str },
}

/// One trip to a provider. The browser carries it in a signed cookie, so that any process can finish it.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub issuer: String,
    pub state: String,
    pub nonce: String,
    pub verifier: String,
    pub redirect: String,
}

/// What a provider vouched for.
pub struct Authenticated {
    pub binding: Binding,
    pub roles: Vec<Role>,
    pub id_token: String,
    /// The provider's key that signed it; `None` if a sign-off's verifiers would not take it.
    pub key: Option<ProviderKey>,
    /// Whether the provider can be asked to sign someone in afresh.
    pub reauthenticates: bool,
}
