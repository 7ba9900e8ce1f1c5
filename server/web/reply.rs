//! An answer, held back until its access is in the trail.

use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode},
    response::Response,
};
use tickmark_evidence::access::Credential;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const ALWAYS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub struct Reply {
    pub status: StatusCode,
    headers: Vec<(&'static str, String)>,
    body: Body,
    caching: &'static str,
    /// Whom this answer signs in.
    pub signs_in: Option<Credential>,
}

impl Reply {
    pub fn new(content_type: &str, body: impl Into<Body>) -> Self {
        let headers = vec![("content-type", content_type.into())];
        // A cached page would be read without a trace in the trail.
        Self { status: StatusCode::OK, headers, body: body.into(), caching: "no-store", signs_in: None }
    }

    pub fn html(page: String) -> Self {
        Self::new("text/html; charset=utf-8", page)
    }

    pub fn json(value: &impl serde::Serialize) -> super::Result<Self> {
        let bytes = serde_json::to_vec(value)
            .map_err(|cause| super::Problem::unavailable("the answer could not be written", cause))?;
        Ok(Self::new("application/json", bytes))
    }

    pub fn redirect(path: &str) -> Self {
        Self::new("text/plain", "").status(StatusCode::SEE_OTHER).header("location", path)
    }

    /// Saved, never shown: an HTML report must not run in the portal's origin.
    pub fn download(name: &str, body: impl Into<Body>) -> Self {
        let name = name.rsplit(['/', '\\']).next().unwrap_or_default().trim_start_matches('.');
        let safe = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
        let name: String = name.chars().map(safe).collect();
        Self::new("application/octet-stream", body)
            .header("content-disposition", format!("attachment; filename=\"{name}\""))
            .header("content-security-policy", "sandbox")
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// For what is no evidence, and never changes at its address.
    pub fn kept(self) -> Self {
        Self { caching: "public, max-age=31536000, immutable", ..self }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn sets_cookie(&self) -> bool {
        self.headers.iter().any(|(name, _)| *name == "set-cookie")
    }

    pub fn into_response(self) -> Response {
        let mut response = Response::new(self.body);
        *response.status_mut() = self.status;
        let own = self.headers.iter().map(|(name, value)| (*name, value.as_str()));
        for (name, value) in ALWAYS.into_iter().chain([("cache-control", self.caching)]).chain(own) {
            if let Ok(value) = HeaderValue::from_str(value) {
                response.headers_mut().append(HeaderName::from_static(name), value);
            }
        }
        response
    }
}
