//! The JSON API.

pub mod bundle;
pub mod controls;
pub mod emit;
pub mod evidence;
pub mod follow_ups;
pub mod openapi;
pub mod population;
pub mod row_changes;
pub mod samples;

use serde_json::json;

use super::{Portal, Problem, Reply, Request, Result};

pub fn health(_: &Portal, _: &Request) -> Result<Reply> {
    Reply::json(&json!({ "status": "ok" }))
}

pub fn ready(portal: &Portal, request: &Request) -> Result<Reply> {
    let reads = portal.archive.catalog().and_then(|_| portal.archive.grants());
    reads.map_err(|cause| Problem::unavailable("the archive does not answer", cause))?;
    health(portal, request)
}
