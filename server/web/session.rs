//! Signed cookies. They hold all of a session, so that every process can read it.

use std::{io::Read, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use flate2::{
    Compression,
    read::{DeflateDecoder, DeflateEncoder},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tickmark_archive::{
    Archive,
    keys::{KeyFiles, Keyring, is_in_kms},
    random,
};
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    Digest, Time,
    access::{Credential, Role},
    canonical,
    entry::Mac,
    time::MINUTE,
    verdict::Doubt,
};

use super::{Problem, Reply, Request, Result};
use crate::home::Home;

const SESSION: &str = "session";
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

    pub fn open(emitter: &Emitter, holder: Holder) -> Result<Self> {
        let (id, now, key_id) =
            (random()?.short(), emitter.vault.clock.now(), emitter.vault.catalog()?.keys().records.clone());
        let value = emitter.vault.keys.mac(&key_id, Self::message(&id, &holder, now))?;
        Ok(Self { id, holder, started: now, seen: now, voucher: Mac { key_id, value } })
    }

    pub fn is_vouched_for(&self, archive: &Archive) -> Result<bool> {
        match archive.check_mac(
            &*archive.catalog()?,
            Some(&self.voucher),
            Self::message(&self.id, &self.holder, self.started),
        ) {
            Err(doubt @ Doubt::Unchecked(_)) => Err(doubt.into()),
            checked => Ok(checked.is_ok()),
        }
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

pub struct Sessions {
    keys: Arc<dyn Keyring>,
    key_id: String,
    longest: i64,
    idle: i64,
    is_https: bool,
}

/// `next`, if it is a page of this portal.
pub fn local(next: Option<&str>) -> &str {
    let is_local = |path: &&str| {
        path.starts_with('/') && !path.starts_with("//") && path.bytes().all(|c| c.is_ascii_graphic() && c != b'\\')
    };
    next.filter(is_local).unwrap_or("/")
}

impl Sessions {
    pub fn new(home: &Home) -> tickmark_archive::Result<Self> {
        let key_id = home.config.session_key.clone();
        Ok(Self {
            // Or every request with a cookie, a stranger's too, would cost a call to KMS.
            keys: if is_in_kms(&key_id) {
                Arc::new(KeyFiles::derived(&*home.keys, &key_id)?)
            } else {
                home.keys.clone()
            },
            key_id,
            longest: home.config.session_limit.0,
            idle: home.config.session_idle_limit.0,
            is_https: home.config.public_url.as_deref().is_some_and(|url| url.starts_with("https://")),
        })
    }

    fn name(&self, purpose: &str) -> String {
        format!("{}tickmark-{purpose}", if self.is_https { "__Host-" } else { "" })
    }

    fn header(&self, purpose: &str, value: &str, seconds: i64) -> String {
        let secure = if self.is_https { "; Secure" } else { "" };
        format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", self.name(purpose))
    }

    /// The purpose is signed too, so that one kind of cookie cannot pass for another.
    fn message(purpose: &str, text: &str) -> Digest {
        Digest::of(format!("tickmark cookie 1\n{purpose}\n{text}\n"))
    }

    fn signed(&self, purpose: &str, bytes: &[u8]) -> Result<String> {
        let text = BASE64.encode(bytes);
        Ok(format!("{text}.{}", self.keys.mac(&self.key_id, Self::message(purpose, &text))?))
    }

    fn opened(&self, purpose: &str, value: &str) -> Result<Option<Vec<u8>>> {
        let Some((text, Ok(mac))) = value.split_once('.').map(|(text, mac)| (text, mac.parse())) else {
            return Ok(None);
        };
        let is_ours = self.keys.verify_mac(&self.key_id, Self::message(purpose, text), mac)?;
        Ok(BASE64.decode(text).ok().filter(|_| is_ours))
    }

    /// A `Set-Cookie` header.
    pub fn cookie(&self, purpose: &str, value: &impl Serialize, seconds: i64) -> Result<String> {
        Ok(self.header(purpose, &self.signed(purpose, canonical::to_string(value).as_bytes())?, seconds))
    }

    pub fn no_cookie(&self, purpose: &str) -> String {
        self.header(purpose, "", 0)
    }

    pub fn read_cookie<T: DeserializeOwned>(&self, purpose: &str, request: &Request) -> Result<Option<T>> {
        let bytes = self.opened(purpose, request.cookie(&self.name(purpose)).unwrap_or_default())?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    fn pieces(purpose: &str) -> impl Iterator<Item = String> {
        (1..=PIECES).map(move |n| format!("{purpose}-{n}"))
    }

    /// A large value, compressed and spread over several cookies. `None` if it is too large even so.
    pub fn parcel(&self, purpose: &str, value: &impl Serialize, seconds: i64) -> Result<Option<Vec<String>>> {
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

    pub fn no_parcel(&self, purpose: &str) -> Vec<String> {
        Self::pieces(purpose).map(|name| self.no_cookie(&name)).collect()
    }

    pub fn read_parcel<T: DeserializeOwned>(&self, purpose: &str, request: &Request) -> Result<Option<T>> {
        let joined: String = Self::pieces(purpose).filter_map(|name| request.cookie(&self.name(&name))).collect();
        let bytes = self.opened(purpose, &joined)?;
        Ok(bytes.and_then(|bytes| serde_json::from_reader(DeflateDecoder::new(&bytes[..])).ok()))
    }

    pub fn read(&self, request: &Request) -> Result<Option<Session>> {
        self.read_cookie(SESSION, request)
    }

    pub fn ends(&self, session: &Session) -> Time {
        session.started.plus(self.longest)
    }

    pub fn is_current(&self, session: &Session, now: Time) -> bool {
        // Or a clock that steps back would lengthen every session by as much.
        let is_from_the_future = now.plus(CLOCK_SKEW) < session.seen;
        now < self.ends(session) && now <= session.seen.plus(self.idle) && !is_from_the_future
    }

    /// Gives the browser the session, and sends it on.
    pub fn enter(&self, session: &Session, credential: Credential, next: Option<&str>) -> Result<Reply> {
        let mut reply = Reply::redirect(local(next)).header("set-cookie", self.cookie(SESSION, session, self.longest)?);
        reply.signs_in = Some(credential);
        Ok(reply)
    }

    pub fn enter_by_link(&self, emitter: &Emitter, credential: Credential, next: Option<&str>) -> Result<Reply> {
        self.enter(&Session::open(emitter, Holder::Link(credential.id()))?, credential, next)
    }

    /// Starts the idle time anew, though not at every request.
    pub fn renew(&self, session: &Session, now: Time, reply: Reply) -> Result<Reply> {
        if reply.sets_cookie() || now <= session.seen.plus(MINUTE.min(self.idle / 10)) {
            return Ok(reply);
        }
        Ok(reply.header("set-cookie", self.cookie(SESSION, &Session { seen: now, ..session.clone() }, self.longest)?))
    }

    pub fn end(&self) -> Reply {
        Reply::redirect("/sign-in").header("set-cookie", self.no_cookie(SESSION))
    }
}
