//! Who is calling: a bearer token, or a session. Both are checked against the grants at every request.

use tickmark_audit::Grants;
use tickmark_evidence::{
    Digest, Time,
    access::{Credential, CredentialKind, Role},
    period::FiscalCalendar,
};

use super::{
    Portal, Problem, Result, Visit,
    session::{Holder, Person, SESSION, Session},
};

#[derive(Debug, Clone)]
pub struct Caller {
    pub credential: Credential,
    pub session: Option<Session>,
    /// False once the credential or the session has ended. Such a caller is known, so its refusal is in the trail.
    pub is_live: bool,
}

impl Person {
    /// Each role that they can act in now, an auditor's once for each open engagement.
    pub fn capacities(&self, grants: &Grants, now: Time) -> Vec<(Role, Option<String>)> {
        let engagements = grants
            .engagements
            .iter()
            .rev()
            .filter(|it| self.roles.contains(&Role::Auditor) && it.admits(&self.email, now));
        let others = self.roles.iter().filter(|role| **role != Role::Auditor).map(|role| (*role, None));
        engagements.map(|it| (Role::Auditor, Some(it.terms.name.clone()))).chain(others).collect()
    }

    /// What they may see, in the shape of a token's grant. It is sealed nowhere, and no secret leads to it.
    pub fn credential(&self, grants: &Grants, session_ends: Time) -> Credential {
        let terms = self.engagement.as_deref().and_then(|name| grants.engagement(name)).map(|it| &it.terms);
        Credential {
            kind: CredentialKind::SignOn,
            secret_sha256: Digest::of(format!("binding {}", self.binding)),
            subject: self.email.clone(),
            role: self.role,
            controls: terms.map(|it| it.controls.clone()).unwrap_or_default(),
            period: terms.map(|it| it.period),
            fiscal: terms.map_or(FiscalCalendar::default(), |it| it.fiscal),
            engagement: self.engagement.clone(),
            expires: terms.map_or(session_ends, |it| it.closes),
        }
    }

    fn is_admitted(&self, portal: &Portal, grants: &Grants, now: Time) -> bool {
        let binding = grants.bindings.get(&self.email).filter(|it| it.index == self.binding);
        binding.is_some_and(|it| portal.settings.providers.iter().any(|(_, issuer)| *issuer == it.body.issuer))
            && self.capacities(grants, now).contains(&(self.role, self.engagement.clone()))
    }
}

impl Caller {
    pub fn of(visit: &Visit) -> Result<Option<Self>> {
        let (portal, now) = (&visit.portal, visit.portal.now());
        if let Some(header) = visit.header("authorization") {
            let secret = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            let grants = portal.grants()?;
            let token = secret
                .and_then(|(_, secret)| grants.by_secret(secret.trim()))
                .filter(|it| it.kind == CredentialKind::Token);
            let caller = |it| Self { is_live: grants.is_live(&it, now), credential: it, session: None };
            return Ok(token.cloned().map(caller));
        }
        let Some(session) = portal.sessions.read_cookie::<Session>(SESSION, visit)? else { return Ok(None) };
        let grants = portal.grants()?;
        let known = match &session.holder {
            Holder::Link(id) => grants.credentials.get(id).map(|it| (it.body.clone(), grants.is_live(&it.body, now))),
            Holder::Person(it) => {
                Some((it.credential(&grants, portal.sessions.ends(&session)), it.is_admitted(portal, &grants, now)))
            }
        };
        let is_current = portal.sessions.is_current(&session, now) && !grants.signed_out.contains(&session.id);
        Ok(known.map(|(credential, is_admitted)| Self {
            credential,
            session: Some(session),
            is_live: is_admitted && is_current,
        }))
    }

    /// `None` unless they came through a provider.
    pub fn person(&self) -> Option<&Person> {
        match &self.session.as_ref()?.holder {
            Holder::Person(person) => Some(person),
            Holder::Link(_) => None,
        }
    }

    pub fn refusal(caller: Option<&Self>) -> Problem {
        let detail = match caller {
            Some(Self { session: Some(_), .. }) => "your session has ended; sign in again",
            Some(_) => "this token has expired or was revoked, or its engagement is not open; ask for a new one",
            None => "sign in, or send a token from `tickmark token create` as `Authorization: Bearer …`",
        };
        Problem::SignIn(detail)
    }
}
