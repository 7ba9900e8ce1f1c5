//! A portal that runs alone writes nothing: it hands sign-ins and forms to the emitter, which checks the caller itself.

use std::{fmt::Display, time::Duration};

use axum::{
    http::{HeaderMap, Request},
    response::IntoResponse,
};
use tickmark_app::http::{Problem, Relay};
use tickmark_archive::http;

/// Just after the emitter's own deadline, as its answer names the service at fault.
const TIMEOUT: Duration = Duration::from_secs(28);
/// A file takes time to send and to seal.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);
const UPLOAD_BYTES: usize = 64 << 10;
const SENT: [&str; 3] = ["authorization", "content-type", "cookie"];
const KEPT: [&str; 5] = ["content-type", "location", "refresh", "retry-after", "set-cookie"];

fn down(cause: impl Display) -> Problem {
    Problem::unavailable("the emitter does not answer", cause)
}

fn only(headers: &HeaderMap, is_kept: impl Fn(&str) -> bool) -> HeaderMap {
    headers.iter().filter(|(name, _)| is_kept(name.as_str())).map(|(name, it)| (name.clone(), it.clone())).collect()
}

pub fn to(emitter_url: Option<String>, address_header: Option<String>) -> Relay {
    Box::new(move |request| {
        let url = emitter_url.as_deref().map(|url| url.trim_end_matches('/'));
        let url =
            url.ok_or_else(|| down("set emitter_url in tickmark.toml, as this process serves only the portal"))?;
        let target = request.uri().path_and_query().map_or("/", |it| it.as_str());
        let relayed = Request::builder().method(request.method()).uri(format!("{url}{target}"));
        let mut relayed = relayed.body(&request.body()[..]).map_err(down)?;
        let is_address = |name: &str| address_header.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(name));
        *relayed.headers_mut() = only(request.headers(), |name| SENT.contains(&name) || is_address(name));
        let timeout = if request.body().len() > UPLOAD_BYTES { UPLOAD_TIMEOUT } else { TIMEOUT };
        let response = http::agent(timeout).run(relayed).map_err(down)?;
        let (status, headers) = (response.status(), only(response.headers(), |name| KEPT.contains(&name)));
        Ok((status, headers, http::answer(Ok(response)).map_err(down)?.1).into_response())
    })
}
