//! The embedded scripts and styles, and the schema of our OpenLineage facet.

use super::{Portal, Problem, Reply, Request, Result};

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// Every file of `style/`, in the order of their names.
pub fn stylesheet() -> String {
    STYLE.iter().map(|(_, text)| *text).collect()
}

pub fn get(_: &Portal, request: &Request) -> Result<Reply> {
    let name = request.part("path");
    if name == "tickmark.css" {
        return Ok(Reply::new("text/css; charset=utf-8", stylesheet()));
    }
    let (_, text) = PUBLIC.iter().find(|(path, _)| *path == name).ok_or_else(Problem::not_found)?;
    let kind = match name.rsplit('.').next() {
        Some("svg") => "image/svg+xml",
        Some("json") => "application/schema+json",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(Reply::new(kind, *text))
}
