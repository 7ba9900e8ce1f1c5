//! A portal that runs alone writes nothing: it hands sign-ins and forms to the emitter, which checks the caller itself.

use std::time::Duration;

use axum::http::StatusCode;

use super::{Problem, Reply, Request, Result};

const TIMEOUT: Duration = Duration::from_secs(60);

pub fn relay(emitter_url: Option<&str>, address_header: Option<&str>, request: &Request) -> Result<Reply> {
    let down = |cause: &dyn std::fmt::Display| Problem::unavailable("the emitter does not answer", cause);
    let url =
        emitter_url.ok_or_else(|| down(&"set emitter_url in tickmark.toml, as this process serves only the portal"))?;
    let mut relayed = axum::http::Request::builder().method(&request.method).uri(format!(
        "{}{}",
        url.trim_end_matches('/'),
        request.address()
    ));
    for name in ["authorization", "content-type", "cookie"].into_iter().chain(address_header) {
        relayed = request.headers.get_all(name).iter().fold(relayed, |relayed, value| relayed.header(name, value));
    }
    let relayed = relayed.body(&request.body[..]).map_err(|cause| down(&cause))?;
    let response = tickmark_archive::http::agent(TIMEOUT).run(relayed).map_err(|cause| down(&cause))?;
    let headers = response.headers().clone();
    let (status, body) = tickmark_archive::http::answer(Ok(response)).map_err(|cause| down(&cause))?;
    let text = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    let reply = Reply::new(text("content-type").next().unwrap_or("text/plain"), body);
    let kept = ["location", "refresh", "retry-after", "set-cookie"]
        .into_iter()
        .flat_map(|name| text(name).map(move |value| (name, value)));
    let reply = kept.fold(reply, |reply, (name, value)| reply.header(name, value));
    Ok(reply.status(StatusCode::from_u16(status).map_err(|cause| down(&cause))?))
}
