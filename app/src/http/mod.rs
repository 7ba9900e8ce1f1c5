//! What every route shares: the gate, the extractors, and the replies.
//!
//! A handler is an `async fn` only because axum asks for one. The gate has read the request whole, and calls the handler
//! on a thread that may block, so a handler reads the archive plainly and awaits nothing. Only a probe's must await instead.

mod body;
mod caller;
mod desk;
mod extract;
mod fields;
mod gate;
mod openapi;
mod problem;
mod rate;
mod reply;
mod route;
pub(crate) mod session;

use std::sync::Arc;

pub use body::{OnDisk, Posted, Upload};
pub(crate) use caller::Caller;
pub use desk::{Attempt, Authenticated, Desk, Relay, Write, Writes};
pub(crate) use extract::{Asked, Held, Named, Writer};
pub use extract::{Scope, Visit};
pub use fields::{Fields, percent};
pub use openapi::Member;
pub use problem::{Problem, Result};
pub use rate::Limits;
pub(crate) use reply::{Download, Entry, SignsIn, streamed};
pub use route::Route;
pub(crate) use route::{Lane, OVERSEERS, PEOPLE};
pub use session::{CookieKey, Sessions};
use tickmark_audit::Library;
use tickmark_evidence::access::Credential;

pub struct Settings {
    pub public_url: Option<String>,
    /// Each single sign-on provider's name and issuer.
    pub providers: Vec<(String, String)>,
    /// Whether every engagement needs one.
    pub second_approver: bool,
    pub limits: Limits,
    /// The address of the folder of scripts and styles.
    pub assets: &'static str,
    /// Makes `verify.html`.
    pub verifier: fn() -> String,
    pub demo: Option<Demo>,
}

pub struct Demo {
    pub personas: Vec<Persona>,
    /// What was tampered with: a sentence, and the page that shows it.
    pub tampered: Vec<(String, String)>,
}

pub struct Persona {
    pub name: String,
    pub blurb: String,
    pub credential: Credential,
}

pub struct Portal {
    pub settings: Settings,
    pub(crate) sessions: Sessions,
    /// Private, so that only the gate makes readers.
    library: Arc<Library>,
    writes: Writes,
    rates: rate::Rates,
    lanes: route::Lanes,
    room: body::Room,
}

impl Portal {
    pub fn new(library: Arc<Library>, writes: Writes, sessions: Sessions, settings: Settings) -> Self {
        Self {
            rates: rate::Rates::new(&settings.limits),
            lanes: route::Lanes::new(library.is_local()),
            room: body::Room::new(settings.limits.uploads_mib),
            settings,
            sessions,
            library,
            writes,
        }
    }

    pub fn now(&self) -> tickmark_evidence::Time {
        self.library.now()
    }

    pub fn grants(&self) -> Result<Arc<tickmark_audit::Grants>> {
        Ok(self.library.grants()?)
    }
}
