//! Every answer but the one asked for: an RFC 9457 document for a program, a page with a next step for a person.

use axum::{
    Extension, Json,
    http::{StatusCode, header},
    response::{AppendHeaders, IntoResponse, Response},
};
use serde::Serialize;
use tickmark_audit::Error;
use tickmark_evidence::{Invalid, words::plain_text};
use utoipa::ToSchema;

/// Room for Entra ID's reasons, which end in the ids that its support asks for.
const PROVIDER_CHARS: usize = 1000;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Its text gives the cause and the next step, and is safe to show to the caller.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Problem {
    /// What was asked for is at this address.
    #[error("see {0}")]
    Elsewhere(String),
    #[error("{0}")]
    Bad(String),
    #[error("{0}")]
    SignIn(&'static str),
    #[error("{0}")]
    Forbidden(String),
    /// Also the answer for all that lies outside the caller's scope.
    #[error("{}", Error::NotFound)]
    NotFound,
    #[error("{0}")]
    NotGranted(String),
    #[error("this address does not take that method; evidence is read-only")]
    WrongMethod,
    #[error("the body took over 10 minutes; send it again")]
    TooSlow,
    #[error("{0}")]
    Damaged(String),
    #[error("{0}")]
    Expired(String),
    #[error("{0}")]
    TooLarge(String),
    /// The emitter will not seal it.
    #[error("{0}")]
    Refused(String),
    /// Not yet, by the emitter's clock.
    #[error("{0}")]
    Early(String),
    #[error("{why}; try again in {seconds} s")]
    Busy { why: String, seconds: u64 },
    #[error("{0}")]
    Unavailable(String),
}

/// An RFC 9457 problem. 409: the archive is not as it was sealed. 503: try again.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(super) struct Document {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    detail: String,
}

impl Problem {
    /// The `type` of [`Self::Early`]'s document, by which a sender knows to keep the run.
    pub const EARLY: &str = "urn:tickmark:problem:early";

    pub fn bad(detail: impl Into<String>) -> Self {
        Self::Bad(detail.into())
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::Forbidden(detail.into())
    }

    /// With the provider's own `error` and `error_description`.
    pub fn refused_by_provider(error: &str, description: Option<&str>) -> Self {
        let words: Vec<_> = description.unwrap_or_default().split_whitespace().collect();
        let said = if words.is_empty() { error.into() } else { format!("{error}: {}", words.join(" ")) };
        let said = plain_text(&said.chars().take(PROVIDER_CHARS).collect::<String>());
        let advice = "start again, and if this comes again, show it to the portal's operator";
        Self::Forbidden(format!("the provider refused this sign-in, and said “{said}”; {advice}"))
    }

    /// The cause goes to the server's log only.
    pub fn unavailable(what: &'static str, cause: impl std::fmt::Display) -> Self {
        Error::unavailable(what, cause).into()
    }

    /// For a request that was given up, and whose work may go on.
    #[must_use]
    pub fn unsure_if(self, writes: bool) -> Self {
        if writes { self.after("what you sent may still be sealed, but ") } else { self }
    }

    /// The same, with what it is about in front.
    #[must_use]
    pub fn after(mut self, words: &str) -> Self {
        use Problem::{Bad, Damaged, Early, Forbidden, Refused, TooLarge, Unavailable};
        if let Bad(why) | Forbidden(why) | Damaged(why) | TooLarge(why) | Refused(why) | Early(why) | Unavailable(why) =
            &mut self
        {
            why.insert_str(0, words);
        }
        self
    }

    fn kind(&self) -> (StatusCode, &'static str) {
        const CANNOT: &str = "That cannot be done";
        match self {
            Self::Elsewhere(_) => (StatusCode::SEE_OTHER, "See another page"),
            Self::Bad(_) => (StatusCode::BAD_REQUEST, CANNOT),
            Self::SignIn(_) => (StatusCode::UNAUTHORIZED, "Sign in first"),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, "Not allowed"),
            Self::NotFound | Self::NotGranted(_) => (StatusCode::NOT_FOUND, "Not found"),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, CANNOT),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, CANNOT),
            Self::Damaged(_) => (StatusCode::CONFLICT, "The archive is damaged"),
            Self::Expired(_) => (StatusCode::GONE, "Expired"),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "Too large"),
            Self::Refused(_) | Self::Early(_) => (StatusCode::UNPROCESSABLE_ENTITY, CANNOT),
            Self::Busy { .. } => (StatusCode::TOO_MANY_REQUESTS, "Too many requests"),
            Self::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "Not available now"),
        }
    }

    pub fn status(&self) -> StatusCode {
        self.kind().0
    }

    pub(crate) fn title(&self) -> &'static str {
        self.kind().1
    }

    /// A link's words and address, for a page that was asked for with GET. No address repeats what was asked for.
    pub(super) fn next_step(&self, has_query: bool) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Bad(_) if has_query => Some(("Open this page afresh", "?")),
            Self::NotGranted(_) => Some(("Show a period that you may see", "?")),
            Self::Damaged(_) => Some(("Check the key and checkpoints that you hold", "/trust")),
            Self::Busy { .. } | Self::Unavailable(_) => Some(("Try again", "")),
            _ => None,
        }
    }

    /// Gives a page or a document that tells of it its status and headers.
    pub(crate) fn shown_in(&self, body: impl IntoResponse) -> Response {
        let header = match self {
            Self::Elsewhere(address) => Some((header::LOCATION, address.clone())),
            Self::SignIn(_) => Some((header::WWW_AUTHENTICATE, "Bearer".into())),
            Self::Busy { seconds, .. } => Some((header::RETRY_AFTER, seconds.to_string())),
            _ => None,
        };
        (self.status(), AppendHeaders(header), body).into_response()
    }

    pub fn document(&self) -> Response {
        let (status, title) = self.kind();
        let r#type = if matches!(self, Self::Early(_)) { Self::EARLY } else { "about:blank" };
        let document = Document { r#type, title, status: status.as_u16(), detail: self.to_string() };
        self.shown_in(([(header::CONTENT_TYPE, "application/problem+json")], Json(document)))
    }
}

/// The gate takes it out again, and words it for whoever asked.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status(), Extension(self)).into_response()
    }
}

impl From<Invalid> for Problem {
    fn from(Invalid(why): Invalid) -> Self {
        Self::Bad(why)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::NotFound => return Self::NotFound,
            Error::PeriodNotGranted(_) => Self::NotGranted,
            Error::Invalid(_) => Self::Bad,
            Error::Damaged(_) => Self::Damaged,
            Error::Expired(_) => Self::Expired,
            Error::Archived(_) | Error::CatchingUp | Error::Unavailable { .. } => Self::Unavailable,
        };
        kind(error.detail())
    }
}

impl From<rust_xlsxwriter::XlsxError> for Problem {
    fn from(cause: rust_xlsxwriter::XlsxError) -> Self {
        Self::unavailable("the workbook could not be made", cause)
    }
}
