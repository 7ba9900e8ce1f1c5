//! Why a reader got no answer.

use tickmark_evidence::{Invalid, Time, verdict::Doubt};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Those that anyone may be told of.
const SERVICES: [&str; 3] = ["S3", "KMS", "Snowflake"];

/// Its text is for the operator. [`Error::detail`] is what anyone else is told.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Also the answer for all that lies outside the reader's scope.
    #[error("there is nothing here that you have access to; check the address, or ask your contact at the company")]
    NotFound,
    /// With the days that the grant covers.
    #[error("your access covers {0}; choose a period within it")]
    PeriodNotGranted(String),
    #[error("{0}")]
    Invalid(String),

    #[error("{0}; `tickmark verify` lists all that is wrong")]
    Damaged(String),
    #[error("{}", tickmark_evidence::retention::expired(*.0))]
    Expired(Time),
    /// The key of an object in cold storage.
    #[error("{0} is {archived}", archived = tickmark_archive::ARCHIVED)]
    Archived(String),
    #[error(
        "the search index is catching up with the archive, so a search would miss records; try again shortly. \
         Records, populations and proofs do not need the index"
    )]
    CatchingUp,
    #[error("{what}: {cause}")]
    Unavailable { what: &'static str, cause: String },
}

impl Error {
    pub fn unavailable(what: &'static str, cause: impl std::fmt::Display) -> Self {
        Self::Unavailable { what, cause: cause.to_string() }
    }

    /// For a read whose parameters are the reader's own, so that she can mend what is invalid.
    pub(crate) fn of_request(error: tickmark_archive::Error) -> Self {
        match error {
            tickmark_archive::Error::Invalid(why) => why.into(),
            error => error.into(),
        }
    }

    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged(_))
    }

    pub fn is_expiry(&self) -> bool {
        matches!(self, Self::Expired(_))
    }

    /// Whether it says nothing of the evidence or of the request, so that asking again may help.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Archived(_) | Self::CatchingUp | Self::Unavailable { .. })
    }

    /// A cause or a key can name paths and other people's controls, so they go to the log only.
    pub fn detail(&self) -> String {
        match self {
            Self::Damaged(why) => format!("the archive is not as it was sealed: {why}"),
            Self::Expired(_) => format!("evidence that this needs is gone, as {self}; that is no finding"),
            Self::Archived(_) => format!("what this needs is {}", tickmark_archive::ARCHIVED),
            Self::Unavailable { what, cause } => {
                tracing::error!("{}", tickmark_evidence::words::plain_text(&self.to_string()));
                // Causes come as text, through the trail's queue and as doubts.
                let service = cause.split(' ').find(|word| SERVICES.contains(word));
                let blame = service.map(|service| format!(", as {service} failed")).unwrap_or_default();
                format!("{what}{blame}; try again, and if it lasts, tell the operator, whose log has the cause")
            }
            _ => self.to_string(),
        }
    }
}

impl From<Invalid> for Error {
    fn from(Invalid(why): Invalid) -> Self {
        Self::Invalid(why)
    }
}

impl From<Doubt> for Error {
    fn from(doubt: Doubt) -> Self {
        match doubt {
            Doubt::Failed(why) => Self::Damaged(why),
            Doubt::Unchecked(why) => Self::unavailable("the archive could not be read", why),
        }
    }
}

impl From<tickmark_archive::Error> for Error {
    fn from(error: tickmark_archive::Error) -> Self {
        use tickmark_archive::Error::{Archived, Damaged, Expired, Index, IndexBroken, Snowflake};
        match error {
            Damaged(why) => Self::Damaged(why),
            Archived(key) => Self::Archived(key),
            Expired(until) => Self::Expired(until),
            Index(_) | IndexBroken(_) | Snowflake(_) => Self::unavailable("the search index does not answer", error),
            _ => Self::unavailable("the archive does not answer", error),
        }
    }
}
