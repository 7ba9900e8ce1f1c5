//! Who is calling: a bearer token, or a session in a signed cookie.

use std::sync::Arc;

use axum::http::StatusCode;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde::{Deserialize, Serialize};
use tickmark_archive::{keys::Keyring, random};
use tickmark_evidence::{
    Digest, Time,
    access::{Credential, CredentialKind},
    canonical,
    time::HOUR,
};

use super::{Portal, Problem, Reply, Request, Result};
use crate::home::Home;

#[derive(Debug, Clone)]
pub struct Caller {
    pub credential: Credential,
    pub session: Option<String>,
    /// False once the credential or the session has ended. Such a caller is known, so its refusal is in the trail.
    pub is_live: bool,
}

#[derive(Serialize, Deserialize)]
struct Session {
    id: String,
    credential: String,
    ends: Time,
}

pub struct Sessions {
    keys: Arc<dyn Keyring>,
    key_id: String,
    seconds: i64,
    is_https: bool,
}

impl Sessions {
    pub fn new(home: &Home) -> Self {
        Self {
            keys: home.keys.clone(),
            key_id: home.config.session_key.clone(),
            seconds: i64::from(home.config.session_hours) * HOUR,
            is_https: home.config.public_url.as_deref().is_some_and(|url| url.starts_with("https://")),
        }
    }

    fn name(&self) -> &'static str {
        if self.is_https { "__Host-tickmark" } else { "tickmark" }
    }

    fn cookie(&self, value: &str, seconds: i64) -> String {
        let secure = if self.is_https { "; Secure" } else { "" };
        format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", self.name())
    }

    fn message(text: &str) -> Digest {
        Digest::of(format!("tickmark session 1\n{text}\n"))
    }

    /// Signs the credential's holder in, and sends them to `next` if that is a page of this portal.
    pub fn start(&self, credential: Credential, now: Time, next: Option<&str>) -> Result<Reply> {
        let session = Session { id: random()?.short(), credential: credential.id(), ends: now.plus(self.seconds) };
        let text = BASE64.encode(canonical::to_string(&session));
        let value = format!("{text}.{}", self.keys.mac(&self.key_id, Self::message(&text))?);
        let is_local = |path: &&str| {
            path.starts_with('/') && !path.starts_with("//") && path.bytes().all(|c| c.is_ascii_graphic() && c != b'\\')
        };
        let mut reply = Reply::redirect(next.filter(is_local).unwrap_or("/"))
            .header("set-cookie", self.cookie(&value, self.seconds));
        reply.signs_in = Some(credential);
        Ok(reply)
    }

    pub fn end(&self) -> Reply {
        Reply::redirect("/sign-in").header("set-cookie", self.cookie("", 0))
    }

    fn read(&self, request: &Request) -> Result<Option<Session>> {
        let signed = request.cookie(self.name()).and_then(|value| value.split_once('.'));
        let Some((text, Ok(mac))) = signed.map(|(text, mac)| (text, mac.parse())) else { return Ok(None) };
        if !self.keys.verify_mac(&self.key_id, Self::message(text), mac)? {
            return Ok(None);
        }
        Ok(BASE64.decode(text).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

impl Caller {
    pub fn of(portal: &Portal, request: &Request) -> Result<Option<Self>> {
        let now = portal.clock.now();
        // Damage to the grants is no verdict on the evidence that was asked for, nor a stranger's business.
        let grants =
            || portal.archive.grants().map_err(|cause| Problem::unavailable("access cannot be checked", cause));
        if let Some(header) = request.header("authorization") {
            let secret = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            let grants = grants()?;
            let token = secret
                .and_then(|(_, secret)| grants.by_secret(secret.trim()))
                .filter(|it| it.kind == CredentialKind::Token);
            return Ok(token.map(|it| Self {
                is_live: grants.is_live(it, now),
                credential: it.clone(),
                session: None,
            }));
        }
        let Some(session) = portal.sessions.read(request)? else { return Ok(None) };
        let grants = grants()?;
        Ok(grants.credentials.get(&session.credential).map(|sealed| Self {
            is_live: grants.is_live(&sealed.body, now)
                && now < session.ends
                && !grants.signed_out.contains(&session.id),
            credential: sealed.body.clone(),
            session: Some(session.id),
        }))
    }

    pub fn refusal(caller: Option<&Self>) -> Problem {
        let detail = match caller {
            Some(Self { session: Some(_), .. }) => "your session has ended; sign in again",
            Some(_) => "this token has expired or was revoked; ask for a new one",
            None => "sign in, or send a token from `tickmark token create` as `Authorization: Bearer …`",
        };
        Problem::new(StatusCode::UNAUTHORIZED, detail)
    }
}
