//! The emitter, behind the portal's desk.

use std::sync::Arc;

use tickmark_app::http::{self, Attempt, Authenticated, Problem, Result, Write};
use tickmark_audit::CheckpointId;
use tickmark_emitter::{Emitter, Error};
use tickmark_evidence::{
    ControlId, Digest,
    access::{Credential, Role},
    changes::Grounds,
    correction::{ProposalId, Proposing},
    engagement::Binding,
    entry::Mac,
    follow_up::Answer,
    sign_off::{Draft, Statement},
};
use tickmark_tables::registry;

use crate::provider::{Provider, shut_out};

pub struct Desk {
    pub emitter: Arc<Emitter>,
    pub providers: Vec<Provider>,
}

pub fn problem(error: impl Into<Error>) -> Problem {
    match error.into() {
        Error::Archive(error) => tickmark_audit::Error::from(error).into(),
        Error::Read(tickmark_engines::ReadError::TooLarge(why)) => Problem::TooLarge(why),
        error @ (Error::OutOfScope(_) | Error::NearScope { .. } | Error::NotAllowed(_)) => {
            Problem::Forbidden(error.to_string())
        }
        error @ Error::Early { .. } => Problem::Early(error.to_string()),
        error => Problem::Refused(error.to_string()),
    }
}

impl Desk {
    fn provider(&self, issuer: &str) -> Result<&Provider> {
        let gone = || Problem::forbidden("this sign-in's provider is no longer in use here; start again");
        self.providers.iter().find(|it| it.issuer == issuer).ok_or_else(gone)
    }

    fn check_way_in(&self, people: &[String], role: Role, otherwise: &str) -> Result<()> {
        let why = shut_out(&self.providers, &self.emitter, people, role).map_err(problem)?;
        why.map_or(Ok(()), |why| Err(Problem::Refused(format!("{why}, or {otherwise}"))))
    }
}

impl http::Desk for Desk {
    fn seal(&self, by: &str, write: Write) -> Result<()> {
        let emitter = &self.emitter;
        let sealed = match write {
            Write::Grant { terms, by_link } => {
                if !by_link {
                    self.check_way_in(&terms.people, Role::Auditor, "tick that they will get a sign-in link")?;
                }
                emitter.grant(terms)
            }
            Write::Approve { engagement } => emitter.approve(engagement, by),
            Write::AddPerson { engagement, person, by_link, always_approve } => {
                if !by_link {
                    self.check_way_in(&[person.into()], Role::Auditor, "tick that they will get a sign-in link")?;
                }
                emitter.add_person(engagement, person, by, always_approve)
            }
            Write::ApprovePerson { engagement, person } => emitter.approve_person(engagement, person, by),
            Write::Withdraw { engagement, person } => emitter.withdraw(engagement, person, by),
            Write::Revoke { credential } => emitter.revoke(credential, by),
            Write::Unbind { email } => emitter.unbind(email, by),
            Write::Delegate { control, to, first, last } => {
                self.check_way_in(
                    &[to.into()],
                    Role::Owner,
                    "first have the portal's operator make them a sign-in link",
                )?;
                emitter.delegate(control, by, to, first, last)
            }
            Write::EndDelegation { control, entry } => emitter.end_delegation(control, by, entry),
            Write::Decide { proposal, approves: true } => emitter.approve_correction(&proposal, by, false),
            Write::Decide { proposal, approves: false } => emitter.decline_correction(&proposal, by, false),
            Write::SignOff(sign_off) => emitter.sign(sign_off),
            Write::SignOut { session } => emitter.sign_out(session),
        };
        sealed.map_err(problem)
    }

    fn follow_up(&self, by: &str, answer: &Answer) -> Result<(u64, bool)> {
        self.emitter.follow_up(answer, by).map_err(problem)
    }

    fn authorize(&self, by: &str, control: &ControlId, change: (&str, u64), grounds: &Grounds) -> Result<(u64, bool)> {
        self.emitter.authorize(control, by, change, grounds).map_err(problem)
    }

    fn propose(&self, correction: &Proposing) -> Result<ProposalId> {
        self.emitter.propose(correction).map_err(problem)
    }

    fn statement(&self, by: &str, draft: &Draft) -> Result<Statement> {
        self.emitter.statement(draft, by).map_err(problem)
    }

    fn plan_import(
        &self,
        name: &str,
        file: &[u8],
        options: &registry::Options,
        results: Option<(&[u8], Option<&[u8]>)>,
    ) -> Result<registry::Plan> {
        let output = results.map(|(bytes, manifest)| tickmark_engines::read(bytes, manifest)).transpose();
        let output = output.map_err(|why| Problem::Refused(format!("the engine's results: {why}")))?;
        self.emitter
            .plan_import(name, file, options, &output.map(|it| it.executions).unwrap_or_default())
            .map_err(problem)
    }

    fn import(&self, plan: &registry::Plan) -> Result<()> {
        self.emitter.import(plan).map_err(problem)
    }

    fn freeze(&self) -> Result<CheckpointId> {
        Ok(CheckpointId(self.emitter.seal_heads_on_request().map_err(problem)?.head))
    }

    fn redeem(&self, secret: &str) -> Result<Credential> {
        self.emitter.redeem(secret).map_err(|error| match error {
            Error::Invalid(why) => Problem::Forbidden(why.0),
            cause => Problem::unavailable("the link cannot be checked", cause),
        })
    }

    fn bind(&self, binding: &Binding) -> Result<u64> {
        self.emitter.bind(binding).map_err(problem)
    }

    fn vouch(&self, message: Digest) -> Result<Mac> {
        self.emitter.vouch(message).map_err(problem)
    }

    fn begin_sign_on(&self, issuer: &str, redirect: String, fresh_for: Option<String>) -> Result<(String, Attempt)> {
        self.provider(issuer)?.begin(redirect, fresh_for)
    }

    fn finish_sign_on(&self, attempt: &Attempt, code: &str) -> Result<Authenticated> {
        self.provider(&attempt.issuer)?.finish(attempt, code)
    }
}
