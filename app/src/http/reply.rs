//! Replies that axum lacks, and the headers of all.

use std::io::{self, Read};

use axum::{
    Router,
    body::Body,
    http::{HeaderName, HeaderValue, header},
    response::{IntoResponse, Response},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use tickmark_evidence::{Time, access::Credential, entry::Sealed};
use tower_http::set_header::SetResponseHeaderLayer;

use crate::text::saved_name;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const CHUNK_BYTES: u64 = 256 << 10;

pub(super) fn with_headers(router: Router) -> Router {
    let always = [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
    ];
    let router = always.into_iter().fold(router, |router, (name, value)| {
        router.layer(SetResponseHeaderLayer::appending(HeaderName::from_static(name), HeaderValue::from_static(value)))
    });
    // A cached page would be read without a trace in the trail.
    router.layer(SetResponseHeaderLayer::if_not_present(header::CACHE_CONTROL, HeaderValue::from_static("no-store")))
}

/// A file's name and bytes. It is saved, never shown: an HTML report must not run in the portal's origin.
pub struct Download<B = Vec<u8>>(pub String, pub B);

impl<B: Into<Body>> IntoResponse for Download<B> {
    fn into_response(self) -> Response {
        let name = saved_name(&self.0);
        let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
        let mut disposition = format!("attachment; filename=\"{plain}\"");
        // RFC 6266: browsers prefer this one.
        if plain != name {
            disposition += &format!("; filename*=UTF-8''{}", utf8_percent_encode(&name, NON_ALPHANUMERIC));
        }
        let headers = [
            (header::CONTENT_TYPE, "application/octet-stream".into()),
            (header::CONTENT_DISPOSITION, disposition),
            (header::CONTENT_SECURITY_POLICY, "sandbox".into()),
        ];
        (headers, self.1.into()).into_response()
    }
}

/// A download that is read as it leaves. Its length is announced, so a client can tell one that breaks off.
pub fn streamed(name: String, length: u64, from: impl Read + Send + 'static) -> Response {
    let chunks = futures_util::stream::try_unfold(from, |mut from| async {
        let read = move || -> io::Result<_> {
            let mut chunk = Vec::new();
            from.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            Ok((!chunk.is_empty()).then_some((chunk, from)))
        };
        tokio::task::spawn_blocking(read).await?
    });
    ([(header::CONTENT_LENGTH, length.to_string())], Download(name, Body::from_stream(chunks))).into_response()
}

/// Whom an answer signs in, for the trail.
#[derive(Clone)]
pub struct SignsIn(pub Credential);

/// A log's entry as the API gives it: the members of its body, with its place and its time.
#[derive(Serialize)]
pub struct Entry<B> {
    #[serde(flatten)]
    body: B,
    entry: u64,
    sealed_at: Time,
}

impl<B> From<Sealed<B>> for Entry<B> {
    fn from(Sealed { index, sealed_at, body }: Sealed<B>) -> Self {
        Self { body, entry: index, sealed_at }
    }
}
