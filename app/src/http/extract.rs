//! A handler's arguments. The gate puts a [`Scope`] only into a request that its route's roles admit.

use std::{ops::Deref, sync::Arc};

use axum::{
    extract::{FromRequestParts, Path},
    http::{HeaderMap, Method, Uri, request::Parts},
    response::{Html, Response},
};
use serde::de::DeserializeOwned;
use tickmark_audit::{Control, Reader, Wanted};
use tickmark_evidence::{period::Period, population::Freeze, retention::LockMode};

use super::{Caller, Desk, Fields, Portal, Posted, Problem, Result};
use crate::{Address, Frame, Page, ProblemPage};

/// A browser remembers one checkpoint for a log, and a person pastes a few.
const MAX_SIZES: usize = 64;

/// Anyone's request. It leads to no evidence.
#[derive(Clone)]
pub struct Visit {
    pub portal: Arc<Portal>,
    pub method: Method,
    pub uri: Uri,
    pub query: Fields,
    pub(super) headers: HeaderMap,
}

/// A signed-in request, and as a [`Reader`] its only way to evidence.
#[derive(Clone)]
pub struct Scope {
    pub visit: Visit,
    pub(crate) caller: Caller,
    reader: Arc<Reader>,
}

/// Only for a route that is declared to write.
#[derive(Clone)]
pub struct Writer(pub Arc<dyn Desk>);

macro_rules! from_the_gate {
    ($($extractor:ty),*) => {$(
        impl<S: Sync> FromRequestParts<S> for $extractor {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
                parts.extensions.get().cloned().ok_or(Problem::NotFound)
            }
        }
    )*};
}

from_the_gate!(Visit, Scope, Writer, Posted, Fields);

/// The `{names}` of the route's pattern. One that cannot be what it should be names nothing.
pub struct Named<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Named<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Path::from_request_parts(parts, state).await.map(|Path(it)| Self(it)).map_err(|_| Problem::NotFound)
    }
}

/// The query's `period` and `freeze`.
#[derive(Clone, Copy)]
pub struct Asked {
    pub period: Option<Period>,
    pub freeze: Option<Freeze>,
}

impl Asked {
    /// Or else the control's latest quarter, and its log as it is now.
    pub fn of(self, control: &Control) -> Result<(Period, Freeze)> {
        Ok((control.period(self.period)?, self.freeze.unwrap_or(control.freeze())))
    }
}

impl<S: Sync> FromRequestParts<S> for Asked {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let query = Fields::from_request_parts(parts, state).await?;
        Ok(Self { period: query.parse("period")?, freeze: query.parse("freeze")? })
    }
}

/// The sizes of the earlier checkpoints that the caller holds, which a proof must link to.
pub struct Held(pub Wanted);

impl<S: Sync> FromRequestParts<S> for Held {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let query = Fields::from_request_parts(parts, state).await?;
        let (log_sizes, catalog_sizes) = (query.numbers("since")?, query.numbers("catalog_sizes")?);
        if log_sizes.len().max(catalog_sizes.len()) > MAX_SIZES {
            return Err(Problem::Bad(format!("ask about at most {MAX_SIZES} earlier checkpoints at once")));
        }
        Ok(Self(Wanted { log_sizes, catalog_sizes }))
    }
}

impl Visit {
    pub(super) fn new(portal: Arc<Portal>, parts: &Parts) -> Self {
        let query = Fields::decode(parts.uri.query().unwrap_or_default().as_bytes());
        Self { portal, method: parts.method.clone(), uri: parts.uri.clone(), query, headers: parts.headers.clone() }
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn is_api(&self) -> bool {
        self.uri.path().starts_with("/api/")
    }

    /// Its path and query, as they were sent.
    pub(crate) fn target(&self) -> &str {
        self.uri.path_and_query().map_or("/", |it| it.as_str())
    }

    /// The same, for links that change one parameter.
    pub(crate) fn address(&self) -> Address {
        Address { path: self.uri.path().into(), query: self.query.0.clone() }
    }

    /// The page to come back to after a detour: this one, or the one whose form was sent.
    pub(crate) fn way_back(&self) -> Option<String> {
        if self.method == Method::GET {
            return Some(self.target().into());
        }
        let form: Uri = self.header("referer").filter(|_| self.uri.path() != "/sign-out")?.parse().ok()?;
        // These show a refused form, but cannot be opened.
        Some(match form.path() {
            "/callback" => "/sign-offs".into(),
            "/delegations" => "/".into(),
            _ => form.path_and_query()?.to_string(),
        })
    }

    /// The `Host` header, if it names this machine. Another site can point its own name at the loopback address.
    pub(crate) fn loopback_host(&self) -> Option<&str> {
        let host = self.header("host")?;
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        (name == "localhost"
            || name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback()))
        .then_some(host)
    }

    /// Whether a browser sent this for a page of another site. Programs send neither header.
    pub(super) fn is_cross_site(&self) -> bool {
        match (self.header("sec-fetch-site"), self.header("origin")) {
            (Some(site), _) => !["same-origin", "none"].contains(&site),
            (None, Some(origin)) => {
                Some(origin) != self.portal.settings.public_url.as_deref()
                    && origin.split_once("://").map(|(_, host)| host) != self.header("host")
            }
            (None, None) => false,
        }
    }

    /// `None` once the caller's credential or session has ended.
    pub(crate) fn scope_of(&self, caller: &Caller) -> Option<Scope> {
        let reader = caller.is_live.then(|| self.portal.library.reader(caller.credential.clone()))?;
        Some(Scope { visit: self.clone(), caller: caller.clone(), reader: reader.into() })
    }

    fn frame(&self, caller: Option<&Caller>) -> Frame {
        self.frame_of(self.portal.library.company().ok(), caller)
    }

    fn frame_of(
        &self,
        company: Option<(String, tickmark_evidence::catalog::Settings)>,
        caller: Option<&Caller>,
    ) -> Frame {
        let Portal { settings, library, .. } = &*self.portal;
        let is_governance = company.as_ref().is_some_and(|(_, it)| it.retention.mode() == LockMode::Governance);
        // A stranger is not told whose portal this is.
        let (archive, company) = company.filter(|_| caller.is_some() || settings.demo.is_some()).unzip();
        let person = caller.and_then(Caller::person);
        Frame {
            damage: None,
            is_governance,
            company: company.map(|it| it.company),
            archive,
            viewer: caller.map(|caller| caller.credential.clone()),
            can_switch: person
                .is_some_and(|it| library.grants().is_ok_and(|all| it.capacities(&all, library.now()).len() > 1)),
            assets: settings.assets,
            has_existing: library.has_existing(),
            has_lineage: false,
            is_demo: settings.demo.is_some(),
        }
    }

    /// For someone who is not signed in.
    pub(crate) fn render(&self, page: impl Page) -> Html<String> {
        Html(self.frame(None).render(page))
    }

    pub(crate) fn problem_page(&self, caller: Option<&Caller>, problem: &Problem) -> Response {
        self.problem_in(self.frame(caller), problem)
    }

    /// Reads nothing, so it can be made while the archive hangs.
    pub(super) fn bare_problem(&self, problem: &Problem) -> Response {
        if self.is_api() { problem.document() } else { self.problem_in(self.frame_of(None, None), problem) }
    }

    fn problem_in(&self, frame: Frame, problem: &Problem) -> Response {
        // Another visit to a sign-in's address would only be refused.
        let next = problem
            .next_step(!self.query.0.is_empty())
            .filter(|_| self.method == Method::GET && self.uri.path() != "/callback");
        problem.shown_in(Html(frame.render(ProblemPage { problem, next })))
    }
}

impl Deref for Scope {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

impl Scope {
    pub fn has_session(&self) -> bool {
        self.caller.session.is_some()
    }

    pub(crate) fn render(&self, page: impl Page) -> Html<String> {
        let damage = self.list_damage();
        let has_lineage = tickmark_audit::READERS.contains(&self.grant().role) && self.may_have_lineage();
        Html(Frame { damage, has_lineage, ..self.visit.frame(Some(&self.caller)) }.render(page))
    }

    pub(crate) fn address(&self) -> Address {
        self.visit.address()
    }

    /// A page's script proves what the address names, so the address names it in full and in its one spelling.
    pub(crate) fn stay_at(&self, stable: &Address) -> Result<()> {
        if stable.href() == self.address().href() { Ok(()) } else { Err(Problem::Elsewhere(stable.href())) }
    }
}
