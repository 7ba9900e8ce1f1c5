//! The one way to a handler: who is calling, whether their role may, the handler, the trail, and only then the answer.

use std::sync::Arc;

use axum::{
    Router,
    extract::{FromRequestParts, RawPathParams},
    http::{Method, StatusCode},
    response::Response,
    routing::{MethodFilter, on},
};
use serde_json::json;
use tickmark_evidence::{
    Digest,
    access::{Access, Credential},
    record::parse_id,
};

use super::{
    Call, Caller, Problem, Reply, Request, Result, Server,
    metrics::Timed,
    pages,
    relay::relay,
    routes::{self, Handler, Route},
    scope::Noted,
    trail::Receipt,
};

pub fn router(server: &Arc<Server>) -> Router {
    let handler = |route: &'static Route| {
        let server = server.clone();
        move |request| enter(server, route, request)
    };
    let served = routes::all().filter(|route| route.is_served_by(server.only));
    let router = served.fold(Router::new(), |router, route| {
        router
            .route(route.path, on(if route.is_post() { MethodFilter::POST } else { MethodFilter::GET }, handler(route)))
    });
    router.fallback(handler(&routes::NO_SUCH_PATH)).method_not_allowed_fallback(handler(&routes::NO_SUCH_METHOD))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Problem::unavailable("the server failed", cause))
}

async fn enter(server: Arc<Server>, route: &'static Route, request: axum::extract::Request) -> Response {
    // The demo's terminal is for its links.
    let timed = Timed::start(request.method(), route.path, server.portal.demo.is_none());
    let (mut head, mut body) = request.into_parts();
    let parts = RawPathParams::from_request_parts(&mut head, &()).await.ok();
    let parts = parts.iter().flatten().map(|(name, value)| (name.into(), value.into())).collect();
    let request = Request::new(head, parts);
    let reply = async {
        let (turn, gate) = (server.lanes.turn(route).await, server.clone());
        let (mut request, (caller, mut admitted)) = blocking(move || {
            let admission = gate.admit(route, &request);
            (request, admission)
        })
        .await?;
        let turn = turn.filter(|_| admitted.is_ok());
        // Nobody's upload is held in memory before they are let in.
        let mut share = None;
        if admitted.is_ok() && route.is_post() {
            admitted = request.read_body(&mut body, route, &server.room).await.map(|it| share = Some(it));
        }
        if caller.as_ref().is_some_and(|it| it.is_live) && admitted.as_ref().is_err_and(|it| it.retry_after.is_some()) {
            request.discard_body(body, route).await;
        }
        let gate = server.clone();
        let (reply, receipt, request, caller, _share) = blocking(move || {
            let (reply, receipt) = gate.answer(route, &request, caller.as_ref(), admitted);
            // A turn is not spent on waiting. Other work may have sealed something, and so outlasts a caller who leaves.
            (reply, if turn.is_some() { receipt } else { receipt.map(Receipt::settled) }, request, caller, share)
        })
        .await?;
        let Some(receipt) = receipt else { return Ok(reply) };
        match receipt.outcome().await {
            Ok(()) => Ok(reply),
            Err(problem) => blocking(move || server.refuse(&request, caller.as_ref(), problem)).await,
        }
    };
    let reply = reply.await.unwrap_or_else(|problem| problem.document());
    timed.answered(reply.status);
    reply.into_response()
}

impl Server {
    fn admit(&self, route: &Route, request: &Request) -> (Option<Caller>, Result<()>) {
        let caller = match route.roles().map(|_| Caller::of(&self.portal, request)).transpose() {
            Ok(caller) => caller.flatten(),
            Err(problem) => return (None, Err(problem)),
        };
        let is_counted = !routes::PROBES.contains(&route.path);
        if is_counted && let Err(problem) = self.rates.admit(request, caller.as_ref()) {
            return (caller, Err(problem));
        }
        let admitted = match (route.roles(), caller.as_ref().filter(|it| it.is_live)) {
            _ if request.method == Method::POST && request.is_cross_site(self.portal.public_url.as_deref()) => {
                Err(Problem::forbidden("this form was sent from another site; open the portal and send it from there"))
            }
            (Some(_), None) => Err(Caller::refusal(caller.as_ref())),
            (Some(roles), Some(caller)) if !roles.contains(&caller.credential.role) => {
                Err(Problem::forbidden(format!("this is not open to the {} role", caller.credential.role)))
            }
            (Some(_), _) if let Some(name) = route.unknown_parameter(request) => {
                Err(Problem::bad(format!("{name:?} is no parameter of this route; it takes {:?}", route.parameters)))
            }
            (_, Some(Caller { session: Some(session), .. })) if route.writes() => {
                match session.is_vouched_for(&self.portal.archive) {
                    Ok(false) => Err(Problem::forbidden("the emitter did not start this session; sign in again")),
                    vouched => vouched.map(drop),
                }
            }
            _ => Ok(()),
        };
        (caller, admitted)
    }

    fn refuse(&self, request: &Request, caller: Option<&Caller>, problem: Problem) -> Reply {
        match problem.status {
            _ if request.is_api() => problem.document(),
            StatusCode::UNAUTHORIZED => pages::sign_in::needed(&self.portal, request, caller.is_some()),
            _ => pages::problem(&self.portal, caller.filter(|caller| caller.is_live), &problem),
        }
    }

    /// The reply may leave only once its receipt, if it has one, says that the event is durable.
    fn answer(
        &self,
        route: &Route,
        request: &Request,
        caller: Option<&Caller>,
        admitted: Result<()>,
    ) -> (Reply, Option<Receipt>) {
        let live = caller.filter(|caller| caller.is_live);
        let refuse = |problem: Problem| self.refuse(request, caller, problem);
        if admitted.is_ok() && route.writes() && self.desk.is_none() {
            // The emitter writes the trail's event.
            let relayed = relay(self.emitter_url.as_deref(), self.rates.address_header.as_deref(), request);
            return (relayed.unwrap_or_else(refuse), None);
        }
        let call = live.map(|caller| Call::new(&self.portal, request, caller));
        let renew = |reply| match live.and_then(|caller| caller.session.as_ref()) {
            Some(session) => self.portal.sessions.renew(session, self.portal.clock.now(), reply),
            None => Ok(reply),
        };
        let count_failure = |problem: Problem| {
            let is_failure = match problem.status {
                StatusCode::UNAUTHORIZED => caller.is_none() && request.header("authorization").is_some(),
                status => status == StatusCode::FORBIDDEN && route.roles().is_none(),
            };
            if is_failure { self.rates.failed(request, problem) } else { problem }
        };
        let reply = admitted.and_then(|()| self.handle(route, request, call.as_ref())).and_then(renew);
        let reply = reply.map_err(count_failure).unwrap_or_else(refuse);
        if reply.status == StatusCode::TOO_MANY_REQUESTS && !caller.is_some_and(|it| self.rates.is_worth_noting(it)) {
            return (reply, None);
        }
        let Some(credential) = reply.signs_in.as_ref().or(caller.map(|it| &it.credential)) else {
            return (reply, None);
        };
        let noted = call.map(Call::into_noted).unwrap_or_default();
        let receipt = self.record(route, request, credential, reply.status, noted);
        (reply, Some(receipt))
    }

    fn handle(&self, route: &Route, request: &Request, call: Option<&Call>) -> Result<Reply> {
        match (route.handler, call, &self.desk) {
            (Handler::Open(handler), ..) => handler(&self.portal, request),
            (Handler::OpenWrite(handler), _, Some(emitter)) => handler(&self.portal, request, emitter),
            (Handler::Read(_, handler), Some(call), _) => handler(call),
            (Handler::Write(_, handler), Some(call), Some(emitter)) => handler(call, emitter),
            _ => Err(Problem::not_found()),
        }
    }

    fn record(
        &self,
        route: &Route,
        request: &Request,
        credential: &Credential,
        status: StatusCode,
        noted: Noted,
    ) -> Receipt {
        let named = request.part("control").parse().ok().or_else(|| Some(parse_id(request.part("id"))?.0));
        let access = Access {
            at: self.portal.clock.now(),
            subject: credential.subject.clone(),
            role: credential.role,
            credential: credential.id(),
            engagement: credential.engagement.clone(),
            action: format!("{} {}", request.method, route.path),
            control_id: noted.control.or(named).or_else(|| request.param("control")?.parse().ok()),
            period: noted.period.or_else(|| request.param("period")?.parse().ok()),
            status: status.as_u16(),
            item: Digest::default(),
        };
        // A sign-in's address holds its secret.
        let address = if route.roles().is_none() { route.path } else { request.address() };
        self.trail.record(access, &json!({ "address": address.chars().take(4096).collect::<String>() }))
    }
}
