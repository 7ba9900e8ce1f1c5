//! HTTP events: payload 2.0 of function URLs and HTTP APIs, and 1.0 of REST APIs.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use axum::{Router, body::Body, http::Request, response::Response};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use serde_json::{Value, json};
use tickmark_app::http::Problem;
use tower_service::Service;

pub fn method(event: &Value) -> Option<&str> {
    event["requestContext"]["http"]["method"].as_str().or(event["httpMethod"].as_str())
}

fn is_v2(event: &Value) -> bool {
    event["version"] == "2.0"
}

pub async fn answer(mut router: Router, event: &Value) -> Result<Value> {
    let response = match request(event) {
        Err(error) => Problem::bad(format!("{error:#}")).document(),
        // No proxy stands before a function to keep them private, and each instance would count only its own.
        Ok(request) if request.uri().path() == "/metrics" => {
            Problem::NotGranted("a Lambda has no /metrics; ask a portal".into()).document()
        }
        Ok(request) => router.call(request).await?,
    };
    payload(response, is_v2(event)).await
}

/// Each name with each of its values, from the first of these members that the event has.
fn pairs<'a>(event: &'a Value, members: [&str; 2]) -> Vec<(&'a str, &'a str)> {
    let named = members.iter().find_map(|member| event[member].as_object()).into_iter().flatten();
    let values = |(name, value): (&'a String, &'a Value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().filter_map(move |value| Some((name.as_str(), value.as_str()?)))
    };
    named.flat_map(values).collect()
}

fn address(event: &Value) -> Result<String> {
    let text = |member: &str| event[member].as_str().unwrap_or_default();
    let (path, query) = if is_v2(event) {
        let stage = format!("/{}", event["requestContext"]["stage"].as_str().unwrap_or("$default"));
        let within = text("rawPath").strip_prefix(&stage).filter(|rest| rest.starts_with('/'));
        (within.unwrap_or(text("rawPath")), text("rawQueryString").into())
    } else {
        let decoded = pairs(event, ["multiValueQueryStringParameters", "queryStringParameters"]);
        (text("path"), serde_urlencoded::to_string(decoded)?)
    };
    Ok(if query.is_empty() { path.into() } else { format!("{path}?{query}") })
}

fn request(event: &Value) -> Result<Request<Body>> {
    let cookies = event["cookies"].as_array().into_iter().flatten().filter_map(|it| Some(("cookie", it.as_str()?)));
    let headers = pairs(event, ["multiValueHeaders", "headers"]).into_iter().chain(cookies);
    let request = Request::builder().method(method(event).unwrap_or_default()).uri(address(event)?);
    let request = headers.fold(request, |request, (name, value)| request.header(name, value.as_bytes()));
    let body = event["body"].as_str().unwrap_or_default();
    let body = match event["isBase64Encoded"].as_bool() {
        Some(true) => BASE64.decode(body).context("the body is said to be base64, and is not")?,
        _ => body.into(),
    };
    request.body(body.into()).context("the request is malformed")
}

async fn payload(response: Response, is_v2: bool) -> Result<Value> {
    let (head, body) = response.into_parts();
    let mut headers = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in &head.headers {
        headers.entry(name.as_str()).or_default().push(String::from_utf8_lossy(value.as_bytes()));
    }
    let bytes = axum::body::to_bytes(body, usize::MAX).await?;
    // A REST API decodes base64 only for the media types that it was told of.
    let (body, is_encoded) =
        str::from_utf8(&bytes).map_or_else(|_| (BASE64.encode(&bytes), true), |it| (it.into(), false));
    let mut payload = json!({ "statusCode": head.status.as_u16(), "body": body, "isBase64Encoded": is_encoded });
    if is_v2 {
        payload["cookies"] = json!(headers.remove("set-cookie").unwrap_or_default());
        payload["headers"] = headers.into_iter().map(|(name, values)| (name, values.join(", "))).collect();
    } else {
        payload["multiValueHeaders"] = json!(headers);
    }
    Ok(payload)
}
