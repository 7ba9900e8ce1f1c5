//! Writing the `grants` log: tokens, sign-in links, and their ends.

use tickmark_archive::{Grants, random};
use tickmark_evidence::{
    ControlId, Digest, LogName,
    access::{Credential, CredentialKind, Redemption, Revocation, Role, SignOut},
    period::Period,
};

use crate::{Emitter, Result, refuse};

/// An e-mail address's limit.
const MAX_NAME_LENGTH: usize = 254;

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
        let is_name =
            |name: &str| !name.trim().is_empty() && name.len() <= MAX_NAME_LENGTH && !name.contains(char::is_control);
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
        let credential = Credential {
            kind,
            secret_sha256: Digest::of(&secret),
            subject: subject.trim().into(),
            role,
            controls,
            period,
            engagement,
            expires: self.vault.clock.now().plus(lifetime_seconds),
        };
        self.vault.append_one(&LogName::Grants, &credential)?;
        Ok((secret, credential))
    }

    /// Uses up a link. Of any number of racing callers, one succeeds.
    pub fn redeem(&self, secret: &str) -> Result<Credential> {
        let usable = |grants: &Grants| {
            let link = grants.by_secret(secret).filter(|it| it.kind == CredentialKind::Link);
            match link.filter(|it| grants.is_live(it, self.vault.clock.now()) && !grants.redeemed.contains(&it.id())) {
                Some(link) => Ok(link.clone()),
                None => refuse("this link has been used, has expired, or is not whole; ask for a new one"),
            }
        };
        let link = usable(&*self.vault.grants()?)?;
        self.vault.append(&LogName::Grants, |writer| -> Result<_> {
            Ok(vec![writer.entry(&Redemption { credential: usable(&Grants::read(&writer.snapshot)?)?.id() })?])
        })?;
        Ok(link)
    }

    pub fn revoke(&self, credential: &str, by: &str) -> Result<()> {
        let grants = self.vault.grants()?;
        if !grants.credentials.contains_key(credential) {
            return refuse(format!("there is no token or link {credential:?}; `tickmark token list` shows their ids"));
        }
        if !grants.revoked.contains(credential) {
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
