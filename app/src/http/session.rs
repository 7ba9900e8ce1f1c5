//! Signed cookies. They hold all of a session, so that every process can read it.

use std::io::Read;

use axum::{
    Extension,
    http::header::{COOKIE, SET_COOKIE},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use cookie::{Cookie, SameSite, time::Duration};
use flate2::{
    Compression,
    read::{DeflateDecoder, DeflateEncoder},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tickmark_audit::{Library, random};
use tickmark_evidence::{
    Digest, Time,
    access::{Credential, Role},
    canonical,
    entry::Mac,
    time::MINUTE,
};

use super::{Desk, Problem, Result, SignsIn, Visit};

pub(super) const SESSION: &str = "session";
/// A browser keeps 4,096 bytes of a cookie, and common proxies take 8 KiB for all of a request's.
const PIECES: usize = 2;
const PIECE_BYTES: usize = 3500;
/// How far two portals' clocks may differ.
const CLOCK_SKEW: i64 = 5 * MINUTE;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub holder: Holder,
    pub started: Time,
    pub seen: Time,
    /// The emitter's word for who signed in. A portal signs cookies too, so the emitter trusts only this.
    voucher: Mac,
}

impl Session {
    /// Leaves out the role and engagement in use, which a portal changes within these.
    fn message(id: &str, holder: &Holder, started: Time) -> Digest {
        let who = match holder {
            Holder::Link(id) => canonical::digest(id),
            Holder::Person(it) => canonical::digest(&(&it.email, it.binding, &it.roles)),
        };
        Digest::of(format!("tickmark session 1\n{id}\n{started}\n{who}\n"))
    }

    pub fn open(desk: &dyn Desk, holder: Holder, now: Time) -> Result<Self> {
        let id = random()?.short();
        Ok(Self { voucher: desk.vouch(Self::message(&id, &holder, now))?, id, holder, started: now, seen: now })
    }

    pub fn is_vouched_for(&self, library: &Library) -> Result<bool> {
        Ok(library.is_emitters(&self.voucher, Self::message(&self.id, &self.holder, self.started))?)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Holder {
    /// The id of the link that was redeemed.
    Link(String),
    Person(Person),
}

/// Someone whom a provider vouched for. They act in one role, and under one engagement, at a time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Person {
    pub email: String,
    /// The entry that bound the address to their account.
    pub binding: u64,
    /// All that the provider gave them.
    pub roles: Vec<Role>,
    pub role: Role,
    pub engagement: Option<String>,
}

/// The session key. It may be one that cannot be exported, which is why the cookie library does not sign.
pub trait CookieKey: Send + Sync {
    fn mac(&self, message: Digest) -> tickmark_audit::Result<Digest>;
    fn is_mac(&self, message: Digest, mac: Digest) -> tickmark_audit::Result<bool>;
}

pub struct Sessions {
    pub key: Box<dyn CookieKey>,
    /// In seconds.
    pub longest: i64,
    pub idle: i64,
    pub is_https: bool,
}

/// Adds `Set-Cookie` headers to a reply.
pub fn setting(cookies: impl IntoIterator<Item = String>, reply: impl IntoResponse) -> Response {
    (AppendHeaders(cookies.into_iter().map(|cookie| (SET_COOKIE, cookie))), reply).into_response()
}

/// `next`, if it is a page of this portal.
pub fn local(next: Option<&str>) -> &str {
    let is_local = |path: &&str| {
        path.starts_with('/') && !path.starts_with("//") && path.bytes().all(|c| c.is_ascii_graphic() && c != b'\\')
    };
    next.filter(is_local).unwrap_or("/")
}

impl Sessions {
    fn name(&self, purpose: &str) -> String {
        format!("{}tickmark-{purpose}", if self.is_https { "__Host-" } else { "" })
    }

    fn header(&self, purpose: &str, value: &str, seconds: i64) -> String {
        let cookie = Cookie::build((self.name(purpose), value)).path("/").max_age(Duration::seconds(seconds));
        cookie.http_only(true).same_site(SameSite::Lax).secure(self.is_https).to_string()
    }

    fn value(&self, purpose: &str, visit: &Visit) -> Option<String> {
        let (name, lines) =
            (self.name(purpose), visit.headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok()));
        lines.flat_map(Cookie::split_parse).flatten().find(|it| it.name() == name).map(|it| it.value().into())
    }

    /// The purpose is signed too, so that one kind of cookie cannot pass for another.
    fn message(purpose: &str, text: &str) -> Digest {
        Digest::of(format!("tickmark cookie 1\n{purpose}\n{text}\n"))
    }

    fn signed(&self, purpose: &str, bytes: &[u8]) -> Result<String> {
        let text = BASE64.encode(bytes);
        Ok(format!("{text}.{}", self.key.mac(Self::message(purpose, &text))?))
    }

    fn opened(&self, purpose: &str, value: &str) -> Result<Option<Vec<u8>>> {
        let Some((text, Ok(mac))) = value.split_once('.').map(|(text, mac)| (text, mac.parse())) else {
            return Ok(None);
        };
        let is_ours = self.key.is_mac(Self::message(purpose, text), mac)?;
        Ok(BASE64.decode(text).ok().filter(|_| is_ours))
    }

    /// A `Set-Cookie` header.
    pub(crate) fn cookie(&self, purpose: &str, value: &impl Serialize, seconds: i64) -> Result<String> {
        Ok(self.header(purpose, &self.signed(purpose, canonical::to_string(value).as_bytes())?, seconds))
    }

    pub(crate) fn no_cookie(&self, purpose: &str) -> String {
        self.header(purpose, "", 0)
    }

    pub(crate) fn read_cookie<T: DeserializeOwned>(&self, purpose: &str, visit: &Visit) -> Result<Option<T>> {
        let bytes = self.opened(purpose, &self.value(purpose, visit).unwrap_or_default())?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    fn pieces(purpose: &str) -> impl Iterator<Item = String> {
        (1..=PIECES).map(move |n| format!("{purpose}-{n}"))
    }

    /// A large value, compressed and spread over several cookies. `None` if it is too large even so.
    pub(crate) fn parcel(&self, purpose: &str, value: &impl Serialize, seconds: i64) -> Result<Option<Vec<String>>> {
        let (text, mut bytes) = (canonical::to_string(value), Vec::new());
        let packed = DeflateEncoder::new(text.as_bytes(), Compression::best()).read_to_end(&mut bytes);
        packed.map_err(|cause| Problem::unavailable("the server failed", cause))?;
        let signed = self.signed(purpose, &bytes)?;
        let mut rest = signed.as_str();
        let header = |name: String| {
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(PIECE_BYTES));
            self.header(&name, piece, if piece.is_empty() { 0 } else { seconds })
        };
        Ok(Some(Self::pieces(purpose).map(header).collect()).filter(|_| signed.len() <= PIECES * PIECE_BYTES))
    }

    pub(crate) fn no_parcel(&self, purpose: &str) -> Vec<String> {
        Self::pieces(purpose).map(|name| self.no_cookie(&name)).collect()
    }

    pub(crate) fn read_parcel<T: DeserializeOwned>(&self, purpose: &str, visit: &Visit) -> Result<Option<T>> {
        let joined: String = Self::pieces(purpose).filter_map(|name| self.value(&name, visit)).collect();
        let bytes = self.opened(purpose, &joined)?;
        Ok(bytes.and_then(|bytes| serde_json::from_reader(DeflateDecoder::new(&bytes[..])).ok()))
    }

    pub(crate) fn ends(&self, session: &Session) -> Time {
        session.started.plus(self.longest)
    }

    pub(crate) fn is_current(&self, session: &Session, now: Time) -> bool {
        // Or a clock that steps back would lengthen every session by as much.
        let is_from_the_future = now.plus(CLOCK_SKEW) < session.seen;
        now < self.ends(session) && now <= session.seen.plus(self.idle) && !is_from_the_future
    }

    /// Gives the browser the session, and sends it on.
    pub(crate) fn enter(&self, session: &Session, credential: Credential, next: Option<&str>) -> Result<Response> {
        let cookie = self.cookie(SESSION, session, self.longest)?;
        Ok(setting([cookie], (Extension(SignsIn(credential)), Redirect::to(local(next)))))
    }

    /// Starts the idle time anew, though not at every request.
    pub(crate) fn renew(&self, session: &Session, now: Time, response: &mut Response) -> Result<()> {
        if !response.headers().contains_key(SET_COOKIE) && session.seen.plus(MINUTE.min(self.idle / 10)) < now {
            let cookie = self.cookie(SESSION, &Session { seen: now, ..session.clone() }, self.longest)?;
            *response = setting([cookie], std::mem::take(response));
        }
        Ok(())
    }

    pub(crate) fn end(&self) -> Response {
        setting([self.no_cookie(SESSION)], Redirect::to("/sign-in"))
    }
}
