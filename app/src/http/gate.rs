//! The one way to a handler: who is calling, whether their role may, the handler, the trail, and only then the answer.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::Body,
    extract::{FromRequestParts, RawPathParams, Request},
    http::{Method, StatusCode, request::Parts},
    response::{IntoResponse, Redirect, Response},
    routing::{MethodFilter, on},
};
use futures_util::FutureExt;
use tickmark_audit::{
    deadline::{self, Deadline},
    trail::Receipt,
};
use tickmark_evidence::{
    ControlId, Digest,
    access::{Access, Credential, Role},
    action::Action,
    record::parse_id,
};
use tokio::sync::Semaphore;
use tower_service::Service;

use super::{
    Caller, Portal, Posted, Problem, Result, Route, Scope, SignsIn, Visit, Writer, Writes, fields::respelled_quarter,
    openapi, reply::with_headers,
};
use crate::sign_in::sign_on;

impl Portal {
    /// Serves those of the routes that `is_served` keeps, and the OpenAPI document of them all.
    pub fn router(self: &Arc<Self>, routes: Vec<Route>, is_served: impl Fn(&Route) -> bool) -> Router {
        let own = openapi::route(&routes);
        let gate = |route: Route| {
            let (portal, route) = (self.clone(), Arc::new(route));
            move |request| pass(portal, route, request)
        };
        let unknown = |problem: Problem| gate(Route::get("(unknown)", problem).to(&Role::ALL, Action::Unknown));
        let router = routes.into_iter().filter(is_served).chain([own]).fold(Router::new(), |router, route| {
            let method = if route.method == Method::POST { MethodFilter::POST } else { MethodFilter::GET };
            router.route(route.path, on(method, gate(route)))
        });
        with_headers(
            router.fallback(unknown(Problem::NotFound)).method_not_allowed_fallback(unknown(Problem::WrongMethod)),
        )
    }
}

/// One request on its way through.
struct Passage {
    route: Arc<Route>,
    visit: Visit,
    /// The control that the path names.
    named: Option<ControlId>,
    caller: Option<Caller>,
}

/// Work that has begun goes on, and reaches the trail, as for a caller who has left. Its answer is dropped.
async fn within<T>(due: Deadline, work: impl Future<Output = T>) -> Result<T> {
    tokio::select! {
        biased;
        done = work => Ok(done),
        service = due.missed() => {
            Err(Problem::Unavailable(format!("{service} does not answer; try again, and if it lasts, tell the operator")))
        }
    }
}

async fn blocking<T: Send + 'static>(due: Deadline, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    // Half of the runtime's blocking threads. What these wait for, such as a name's address, needs the others.
    static THREADS: Semaphore = Semaphore::const_new(256);
    let thread = within(due, THREADS.acquire()).await?;
    let done = within(due, tokio::task::spawn_blocking(move || (deadline::under(Some(due), work), thread).0)).await?;
    done.map_err(|cause| Problem::unavailable("the server failed", cause))
}

async fn pass(portal: Arc<Portal>, route: Arc<Route>, request: Request) -> Response {
    // A probe waits for no thread, as a service that hangs may hold them all.
    if route.is_probe {
        let Ok(mut response) = route.handler.clone().call(request).await;
        return response.extensions_mut().remove().map_or(response, |problem: Problem| problem.document());
    }
    let (parts, body) = request.into_parts();
    let visit = Visit::new(portal, &parts);
    through(visit.clone(), route, parts, body).await.unwrap_or_else(|problem| visit.bare_problem(&problem))
}

async fn through(visit: Visit, route: Arc<Route>, mut parts: Parts, mut body: Body) -> Result<Response> {
    let (portal, due, writes) = (visit.portal.clone(), Deadline::start(), route.writes && route.method == Method::POST);
    let names = RawPathParams::from_request_parts(&mut parts, &()).await.ok();
    let named = names.iter().flatten().find_map(|(name, value)| match name {
        "control" => value.parse().ok(),
        "id" => parse_id(value).map(|(control, _)| control),
        _ => None,
    });
    let turn = within(due, portal.lanes.turn(&route)).await?;
    let mut passage = Passage { visit, route, named, caller: None };
    let (admitted, passage) = blocking(due, move || (passage.admit(), passage)).await?;
    let turn = turn.filter(|_| admitted.is_ok());
    let sending = Instant::now();
    // Nobody's upload is held in memory before they are let in.
    let posted = match admitted {
        Ok(()) if passage.route.method == Method::POST => passage.visit.read_body(&mut body, &passage.route).await,
        admitted => admitted.map(|()| Posted::default()),
    };
    if passage.live().is_some() && matches!(posted, Err(Problem::Busy { .. })) {
        passage.visit.discard_body(body, &passage.route).await;
    }
    let due = due.later_by(sending.elapsed());
    let unsure = |problem: Problem| problem.unsure_if(writes);
    let (response, receipt, passage) = blocking(due, move || {
        let (response, receipt) = passage.answer(parts, posted);
        // A turn is not spent on waiting. Other work may have sealed something, and so outlasts a caller who leaves.
        (response, if turn.is_some() { receipt } else { receipt.map(Receipt::settled) }, passage)
    })
    .await
    .map_err(unsure)?;
    let Some(receipt) = receipt else { return Ok(response) };
    match within(due, portal.library.recorded(receipt)).await.map_err(unsure)? {
        Ok(()) => Ok(response),
        Err(error) => blocking(due, move || passage.refuse(&error.into())).await.map_err(unsure),
    }
}

impl Passage {
    fn live(&self) -> Option<&Caller> {
        self.caller.as_ref().filter(|caller| caller.is_live)
    }

    fn admit(&mut self) -> Result<()> {
        if self.route.roles.is_some() {
            self.caller = Caller::of(&self.visit)?;
        }
        let Self { route, visit, .. } = &*self;
        visit.portal.rates.admit(visit, self.caller.as_ref())?;
        if visit.method == Method::POST && visit.is_cross_site() {
            return Err(Problem::forbidden(
                "this form was sent from another site; open the portal and send it from there",
            ));
        }
        let Some(roles) = route.roles else { return Ok(()) };
        let Caller { credential, session, .. } = self.live().ok_or_else(|| Caller::refusal(self.caller.as_ref()))?;
        if !roles.contains(&credential.role) {
            return Err(Problem::Forbidden(format!("this is not open to the {} role", credential.role)));
        }
        route.check_parameters(&visit.query)?;
        if let Some(session) = session.as_ref().filter(|_| route.writes)
            && !session.is_vouched_for(&visit.portal.library)?
        {
            return Err(Problem::forbidden("the emitter did not start this session; sign in again"));
        }
        match visit.query.get("period").and_then(respelled_quarter) {
            Some(quarter) if !visit.is_api() && visit.method == Method::GET => {
                Err(Problem::Elsewhere(visit.address().with("period", quarter).href()))
            }
            _ => Ok(()),
        }
    }

    fn refuse(&self, problem: &Problem) -> Response {
        match problem {
            Problem::Elsewhere(address) => Redirect::to(address).into_response(),
            _ if self.visit.is_api() => problem.document(),
            Problem::SignIn(_) => crate::sign_in::routes::needed(&self.visit, problem, self.caller.is_some()),
            Problem::Forbidden(_) if self.route.path == "/callback" => sign_on::refused(&self.visit, problem),
            Problem::Forbidden(_) => (self.live().zip(self.route.roles))
                .and_then(|(caller, roles)| sign_on::offer_switch(&self.visit.scope_of(caller)?, roles))
                .map_or_else(|| self.visit.problem_page(self.live(), problem), |page| problem.shown_in(page)),
            _ => self.visit.problem_page(self.live(), problem),
        }
    }

    /// The response may leave only once its receipt, if it has one, says that the event is durable.
    fn answer(&self, parts: Parts, posted: Result<Posted>) -> (Response, Option<Receipt>) {
        let Self { route, visit, caller, .. } = self;
        if let (Ok(posted), true, Writes::Relayed(relay)) = (&posted, route.writes, &visit.portal.writes) {
            let relayed = relay(Request::from_parts(parts, posted.bytes.clone()));
            return (relayed.unwrap_or_else(|problem| self.refuse(&problem)), None);
        }
        let scope = caller.as_ref().and_then(|caller| visit.scope_of(caller));
        let response = posted.and_then(|posted| self.handle(parts, posted, scope.clone()));
        let response = response.unwrap_or_else(|problem| self.refuse(&self.counted(problem)));
        let is_flood = response.status() == StatusCode::TOO_MANY_REQUESTS
            && !caller.as_ref().is_some_and(|it| visit.portal.rates.is_worth_noting(it));
        let signs_in = response.extensions().get().map(|SignsIn(credential)| credential);
        let credential = signs_in.or(caller.as_ref().map(|it| &it.credential)).filter(|_| !is_flood);
        let receipt = credential.map(|credential| self.record(credential, response.status(), scope));
        (response, receipt)
    }

    fn handle(&self, mut parts: Parts, posted: Posted, scope: Option<Scope>) -> Result<Response> {
        let Self { route, visit, .. } = self;
        parts.extensions.insert(visit.clone());
        parts.extensions.insert(visit.query.clone());
        parts.extensions.insert(posted);
        if let Some(scope) = scope {
            parts.extensions.insert(scope);
        }
        if let (true, Writes::Here(desk)) = (route.writes, &visit.portal.writes) {
            parts.extensions.insert(Writer(desk.clone()));
        }
        // As a GET, or axum would drop the body of a HEAD here, before its length is known.
        parts.method = route.method.clone();
        let answered = route.handler.clone().call(Request::from_parts(parts, Body::empty())).now_or_never();
        let Ok(mut response) =
            answered.ok_or_else(|| Problem::unavailable("the server failed", "a handler awaited"))?;
        if let Some(problem) = response.extensions_mut().remove() {
            return Err(problem);
        }
        if let Some(session) = self.live().and_then(|caller| caller.session.as_ref()) {
            visit.portal.sessions.renew(session, visit.portal.now(), &mut response)?;
        }
        Ok(response)
    }

    /// Counts a stranger's token or sign-in that was refused.
    fn counted(&self, problem: Problem) -> Problem {
        let is_failure = match problem {
            Problem::SignIn(_) => self.caller.is_none() && self.visit.header("authorization").is_some(),
            Problem::Forbidden(_) => self.route.roles.is_none(),
            _ => false,
        };
        if is_failure { self.visit.portal.rates.failed(&self.visit, problem) } else { problem }
    }

    fn record(&self, credential: &Credential, status: StatusCode, scope: Option<Scope>) -> Receipt {
        let Self { route, visit, .. } = self;
        let (control, period) = scope.map(|it| it.noted()).unwrap_or_default();
        let only = || visit.query.all("control").ok().filter(|all| all.len() == 1)?.pop();
        let access = Access {
            at: visit.portal.now(),
            subject: credential.subject.clone(),
            role: credential.role,
            credential: credential.id(),
            engagement: credential.engagement.clone(),
            action: format!("{} {}", visit.method, route.path),
            did: Some(route.action.name().into()),
            control_id: control.or_else(|| self.named.clone()).or_else(only),
            period: period.or_else(|| visit.query.parse("period").ok()?),
            status: status.as_u16(),
            item: Digest::default(),
        };
        // A sign-in's address holds its secret.
        let address = if route.roles.is_none() { route.path } else { visit.target() };
        visit.portal.library.record(access, address.chars().take(4096).collect())
    }
}
