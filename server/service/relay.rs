//! A portal that runs alone writes nothing: it hands sign-ins and forms to the emitter, which checks the caller itself.

use std::{fmt::Display, io::ErrorKind, sync::mpsc, thread, time::Duration};

use axum::{
    body::Bytes,
    http::{HeaderMap, Request},
    response::{IntoResponse, Response},
};
use tickmark_app::http::{Problem, Relay};
use tickmark_archive::http;

/// For an emitter that lives. If a service hangs, it answers sooner by itself, and names that service.
const TIMEOUT: Duration = Duration::from_secs(60);
/// After each such wait the emitter must pass a probe. The two leave a page its 30 s.
const PATIENCE: Duration = Duration::from_secs(20);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const SENT: [&str; 3] = ["authorization", "content-type", "cookie"];
const KEPT: [&str; 5] = ["content-type", "location", "refresh", "retry-after", "set-cookie"];

fn down(cause: impl Display) -> Problem {
    Problem::unavailable("the emitter does not answer", cause)
}

fn only(headers: &HeaderMap, is_kept: impl Fn(&str) -> bool) -> HeaderMap {
    headers.iter().filter(|(name, _)| is_kept(name.as_str())).map(|(name, it)| (name.clone(), it.clone())).collect()
}

fn exchange(request: Request<Bytes>) -> Result<Response, ureq::Error> {
    let (parts, body) = request.into_parts();
    let response = http::agent(TIMEOUT).run(Request::from_parts(parts, &body[..]))?;
    let (status, headers) = (response.status(), only(response.headers(), |name| KEPT.contains(&name)));
    Ok((status, headers, http::answer(Ok(response))?.1).into_response())
}

fn answer_while_alive(url: &str, request: Request<Bytes>) -> Result<Response, Problem> {
    let ((done, answer), writes) = (mpsc::channel(), request.method() == "POST");
    thread::Builder::new().spawn(move || done.send(exchange(request)).is_ok()).map_err(down)?;
    loop {
        match answer.recv_timeout(PATIENCE) {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(ureq::Error::Io(cause))) if cause.kind() == ErrorKind::ConnectionRefused => return Err(down(cause)),
            Ok(Err(cause)) => return Err(down(cause).unsure_if(writes)),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                http::agent(PROBE_TIMEOUT)
                    .get(format!("{url}/healthz"))
                    .call()
                    .map_err(|it| down(it).unsure_if(writes))?;
            }
            Err(gone) => return Err(down(gone).unsure_if(writes)),
        }
    }
}

pub fn to(emitter_url: Option<String>, address_header: Option<String>) -> Relay {
    Box::new(move |request| {
        let url = emitter_url.as_deref().map(|url| url.trim_end_matches('/'));
        let url =
            url.ok_or_else(|| down("set emitter_url in tickmark.toml, as this process serves only the portal"))?;
        let target = request.uri().path_and_query().map_or("/", |it| it.as_str());
        let relayed = Request::builder().method(request.method()).uri(format!("{url}{target}"));
        let mut relayed = relayed.body(request.body().clone()).map_err(down)?;
        let is_address = |name: &str| address_header.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(name));
        *relayed.headers_mut() = only(request.headers(), |name| SENT.contains(&name) || is_address(name));
        answer_while_alive(url, relayed)
    })
}
