//! The embedded scripts and styles, and the schema of our OpenLineage facet.

mod verifier;

use std::sync::LazyLock;

use axum::{
    extract::Path,
    response::{IntoResponse, Response},
};
use tickmark_app::http::{Problem, Result, Route};
use tickmark_evidence::Digest;
pub use verifier::verify_html;

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Every file of `style/`, in the order of their names.
pub fn stylesheet() -> String {
    STYLE.iter().map(|(_, text)| *text).collect()
}

/// Where pages look for them. It names their digest, so a browser may keep them, and fetches another release's afresh.
pub fn folder() -> &'static str {
    static FOLDER: LazyLock<String> = LazyLock::new(|| {
        let parts: Vec<_> =
            PUBLIC.iter().chain(STYLE).flat_map(|(name, text)| [name.as_bytes(), text.as_bytes()]).collect();
        format!("/assets/{}", Digest::of_parts(&parts).short())
    });
    &FOLDER
}

pub fn routes() -> Vec<Route> {
    vec![Route::get("/assets/{*path}", get).open()]
}

async fn get(Path(path): Path<String>) -> Result<Response> {
    match path.split_once('/').filter(|(digest, _)| digest.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        Some((digest, name)) if folder().strip_prefix("/assets/") == Some(digest) => {
            Ok(([("cache-control", "public, max-age=31536000, immutable")], file(name)?).into_response())
        }
        // The page came from another release. Our script would word it otherwise, and take the difference for forgery.
        Some((_, name)) if name.ends_with(".js") => {
            Ok(typed(SCRIPT, format!("import \"{}/portal/outdated.js\";\n", folder())))
        }
        Some((_, name)) => file(name),
        None => file(&path),
    }
}

fn file(name: &str) -> Result<Response> {
    if name == "tickmark.css" {
        return Ok(typed("text/css; charset=utf-8", stylesheet()));
    }
    let (_, text) = PUBLIC.iter().find(|(path, _)| *path == name).ok_or(Problem::NotFound)?;
    let kind = match name.rsplit('.').next() {
        Some("svg") => "image/svg+xml",
        Some("json") => "application/schema+json",
        _ => SCRIPT,
    };
    Ok(typed(kind, *text))
}

fn typed(kind: &'static str, text: impl IntoResponse) -> Response {
    ([("content-type", kind)], text).into_response()
}
