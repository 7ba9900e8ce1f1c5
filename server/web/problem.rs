//! Refusals and errors: RFC 9457 documents for the API, pages for people.

use axum::http::StatusCode;
use serde_json::json;
use tickmark_evidence::{Invalid, verdict::Doubt};

use super::Reply;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    /// The cause and the next step.
    pub detail: String,
    /// In seconds.
    pub retry_after: Option<u64>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), retry_after: None }
    }

    /// Also the answer for all that lies outside the caller's scope.
    pub fn not_found() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "there is nothing here that you have access to; check the address, or ask your contact at the company",
        )
    }

    pub fn bad(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn busy(why: impl std::fmt::Display, seconds: u64) -> Self {
        let detail = format!("{why}; try again in {seconds} s");
        Self { retry_after: Some(seconds), ..Self::new(StatusCode::TOO_MANY_REQUESTS, detail) }
    }

    pub fn damaged(detail: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::CONFLICT, format!("the archive is not as it was sealed: {detail}"))
    }

    /// The cause goes to the server's log only, as it can name paths and other people's controls.
    pub fn unavailable(what: &str, cause: impl std::fmt::Display) -> Self {
        tracing::error!("{what}: {}", tickmark_app::plain_text(&cause.to_string()));
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{what}; try again, and if it lasts, tell the operator, whose log has the cause"),
        )
    }

    pub fn is_damage(&self) -> bool {
        self.status == StatusCode::CONFLICT
    }

    pub fn is_expiry(&self) -> bool {
        self.status == StatusCode::GONE
    }

    pub fn title(&self) -> &'static str {
        match self.status.as_u16() {
            401 => "Sign in first",
            403 => "Not allowed",
            404 => "Not found",
            409 => "The archive is damaged",
            410 => "Expired",
            413 => "Too large",
            429 => "Too many requests",
            500.. => "Not available now",
            _ => "That cannot be done",
        }
    }

    /// Gives a page or a document that tells of it its status and headers.
    pub fn mark(&self, reply: Reply) -> Reply {
        let reply = reply.status(self.status);
        self.retry_after.into_iter().fold(reply, |reply, seconds| reply.header("retry-after", seconds.to_string()))
    }

    pub fn document(&self) -> Reply {
        let document = json!({ "type": "about:blank", "title": self.title(), "status": self.status.as_u16(), "detail": self.detail });
        let reply = self.mark(Reply::new("application/problem+json", document.to_string()));
        if self.status == StatusCode::UNAUTHORIZED { reply.header("www-authenticate", "Bearer") } else { reply }
    }
}

impl From<Invalid> for Problem {
    fn from(Invalid(why): Invalid) -> Self {
        Self::bad(why)
    }
}

impl From<Doubt> for Problem {
    fn from(doubt: Doubt) -> Self {
        match doubt {
            Doubt::Failed(why) => Self::damaged(why),
            Doubt::Unchecked(why) => Self::unavailable("the archive could not be read", why),
        }
    }
}

impl From<tickmark_archive::Error> for Problem {
    fn from(error: tickmark_archive::Error) -> Self {
        match error {
            tickmark_archive::Error::Damaged(why) => Self::damaged(why),
            tickmark_archive::Error::Archived(_) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("what this needs is {}", tickmark_archive::ARCHIVED))
            }
            tickmark_archive::Error::Expired(_) => {
                Self::new(StatusCode::GONE, format!("evidence that this needs is gone, as {error}; that is no finding"))
            }
            tickmark_archive::Error::Index(_)
            | tickmark_archive::Error::IndexBroken(_)
            | tickmark_archive::Error::Snowflake(_) => Self::unavailable("the search index does not answer", error),
            _ => Self::unavailable("the archive does not answer", error),
        }
    }
}

impl From<tickmark_emitter::Error> for Problem {
    fn from(error: tickmark_emitter::Error) -> Self {
        use tickmark_emitter::Error;
        match error {
            Error::Archive(error) => error.into(),
            Error::Read(tickmark_engines::ReadError::TooLarge(why)) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, why),
            Error::OutOfScope(_) | Error::NotAllowed(_) => Self::forbidden(error.to_string()),
            _ => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error.to_string()),
        }
    }
}
