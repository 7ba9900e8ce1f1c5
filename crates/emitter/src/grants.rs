//! Writing the `grants` log: tokens, sign-in links, and their ends.

use tickmark_archive::{Grants, random};
use tickmark_evidence::{
    ControlId, Digest, LogName,
    access::{Credential, CredentialKind, Redemption, Revocation, Role, SignOut},
    engagement::Standing,
    period::Period,
};

use crate::{Emitter, Result, engagements::named, refuse};

/// An e-mail address's limit.
const MAX_NAME_LENGTH: usize = 254;

pub(crate) fn is_name(name: &str) -> bool {
    !name.trim().is_empty() && name.chars().count() <= MAX_NAME_LENGTH && !name.contains(char::is_control)
}

#[derive(Debug, Clone)]
pub struct Grant {
    pub subject: String,
    pub role: Role,
    pub controls: Vec<ControlId>,
    pub period: Option<Period>,
    pub engagement: Option<String>,
    pub lifetime_seconds: i64,
}

impl Emitter {
    /// Seals a credential and returns it with its secret, which is stored nowhere.
    pub fn create_credential(&self, kind: CredentialKind, grant: Grant) -> Result<(String, Credential)> {
        let Grant { subject, role, controls, period, engagement, lifetime_seconds } = grant;
        if !is_name(&subject) || !engagement.as_deref().is_none_or(is_name) {
            return refuse("a subject or an engagement is one line of text, such as an e-mail address");
        }
        if lifetime_seconds == 0 {
            return refuse("it would expire at once; give --expires a length such as 30d");
        }
        if role == Role::Emitter && (kind == CredentialKind::Link || period.is_some()) {
            return refuse("an emitter has no pages and no period; use `tickmark token create` without --period");
        }
        let secret = format!("{}_{}", if kind == CredentialKind::Token { "tmk" } else { "tml" }, random()?);
        let mut credential = Credential {
            kind,
            secret_sha256: Digest::of(&secret),
            subject: subject.trim().into(),
            role,
            controls,
            period,
            fiscal: self.vault.catalog()?.settings().fiscal,
            engagement,
            expires: self.vault.clock.now().plus(lifetime_seconds),
        };
        if let Some(name) = credential.engagement.clone() {
            self.confine(&mut credential, named(&*self.vault.grants()?, &name)?)?;
        }
        self.vault.append_one(&LogName::Grants, &credential)?;
        Ok((secret, credential))
    }

    /// Gives a credential its engagement's scope, or checks that its own is narrower.
    fn confine(&self, credential: &mut Credential, standing: &Standing) -> Result<()> {
        let (terms, state) = (&standing.terms, standing.state(self.vault.clock.now()));
        if state.is_closed() {
            return refuse(format!("that engagement is {}; grant a new one", state.describe()));
        }
        if credential.role != Role::Auditor || !standing.includes(&credential.subject) {
            let people = Vec::from_iter(standing.people().filter(|it| standing.includes(it)).cloned()).join(", ");
            return refuse(format!(
                "that engagement is only for these auditors: {people}; add another with `tickmark engagement add`, \
                 and have that approved if it must be"
            ));
        }
        let period = credential.period.unwrap_or(terms.period);
        let ((first, last), (from, to)) = (period.days(terms.fiscal), terms.period.days(terms.fiscal));
        if first < from
            || to < last
            || !terms.controls.is_empty() && credential.controls.iter().any(|id| !terms.controls.contains(id))
        {
            return refuse("that reaches past the engagement's controls or period; leave --control and --period out");
        }
        if credential.controls.is_empty() {
            credential.controls.clone_from(&terms.controls);
        }
        (credential.period, credential.fiscal, credential.engagement) =
            (Some(period), terms.fiscal, Some(terms.name.clone()));
        credential.expires = credential.expires.min(terms.closes);
        Ok(())
    }

    /// Uses up a link. Of any number of racing callers, one succeeds.
    pub fn redeem(&self, secret: &str) -> Result<Credential> {
        let usable = |grants: &Grants| {
            let link = grants.by_secret(secret).filter(|it| it.kind == CredentialKind::Link);
            match link.filter(|it| grants.is_live(it, self.vault.clock.now()) && !grants.redeemed.contains(&it.id())) {
                Some(link) => Ok(link.clone()),
                None => refuse(
                    "this link has been used, has expired, is not whole, or its engagement is not open; ask for a new one",
                ),
            }
        };
        let link = usable(&*self.vault.grants()?)?;
        self.amend(|grants| Ok(Some(Redemption { credential: usable(grants)?.id() })))?;
        Ok(link)
    }

    pub fn revoke(&self, credential: &str, by: &str) -> Result<()> {
        let grants = self.vault.grants()?;
        if !grants.credentials.contains_key(credential) {
            return refuse(format!("there is no token or link {credential:?}; `tickmark token list` shows their ids"));
        }
        if !grants.revoked.contains_key(credential) {
            self.vault.append_one(&LogName::Grants, &Revocation { credential: credential.into(), by: by.into() })?;
        }
        Ok(())
    }

    pub fn sign_out(&self, session: &str) -> Result<()> {
        if !self.vault.grants()?.signed_out.contains(session) {
            self.vault.append_one(&LogName::Grants, &SignOut { session: session.into() })?;
        }
        Ok(())
    }
}
