//! The archive: an object store, the keys, the logs on top of both, and the index derived from them.
//!
//! [`Archive`] reads. [`Vault`] writes, and only the emitter holds one. [`trail::TrailWriter`] writes a portal's trail.

mod archive;
mod attachments;
pub mod aws;
mod changes;
mod clock;
pub mod deadline;
mod direct;
pub mod existing;
pub mod frozen;
mod grants;
mod heads;
pub mod http;
pub mod inbox;
pub mod index;
pub mod keys;
mod log;
pub mod msk;
mod outlines;
pub mod overlap;
mod places;
mod population;
pub mod posture;
mod prove;
pub mod registry;
mod reset;
pub mod retention;
mod rotation;
pub mod runtime;
pub mod samples;
mod schedules;
mod sign_offs;
pub mod sink_notes;
pub mod stamp;
pub mod store;
mod summary;
pub mod trail;
mod turns;
mod vault;
pub mod verify;
pub mod watch;
pub mod witness;
mod writer;

pub use archive::{Archive, CatalogView, LogView};
pub use clock::Clock;
pub use direct::{DirectAccess, DirectEvent};
pub use grants::Grants;
pub use log::{Listing, Log, Snapshot};
pub use outlines::Outlines;
pub use population::Populated;
pub use prove::Wanted;
pub use reset::RESET_ADVICE;
pub use summary::CatalogSummary;
use tickmark_evidence::{Digest, Invalid, verdict::Doubt};
pub use vault::{Purpose, Vault};
pub use writer::LogWriter;

/// What is said of an object in cold storage, which is never "missing".
pub const ARCHIVED: &str = "archived, restore takes up to 48 h; the operator starts it with `tickmark restore`";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("storage failed at {key}: {cause}")]
    Storage { key: String, cause: std::io::Error },
    /// The key of an object in cold storage.
    #[error("{0} is {ARCHIVED}")]
    Archived(String),
    #[error("{0}")]
    Key(String),
    #[error("the index failed: {0}; `tickmark reindex` rebuilds it from the archive")]
    Index(String),
    /// Its file is no sound database, so nothing is lost by replacing it.
    #[error(
        "the index is corrupt: {0}; `serve` or `emit` rebuilds it when it meets that, and `tickmark reindex` at once"
    )]
    IndexBroken(String),
    /// Snowflake gave no answer, or refused. That says nothing about what the index holds.
    #[error("Snowflake {0}")]
    Snowflake(String),
    /// An object is gone after this sealed date.
    #[error("{}", tickmark_evidence::retention::expired(*.0))]
    Expired(tickmark_evidence::Time),
    #[error(
        "this machine's clock says {ours}, but the archive's storage says {theirs}; nothing was sealed: set the clock, \
         and try again"
    )]
    Clock { ours: tickmark_evidence::Time, theirs: tickmark_evidence::Time },
    /// The archive is not as it was sealed.
    #[error("{0}; `tickmark verify` lists all that is wrong")]
    Damaged(String),
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl From<Doubt> for Error {
    fn from(doubt: Doubt) -> Self {
        match doubt {
            Doubt::Failed(why) => Self::Damaged(why),
            Doubt::Unchecked(why) => Self::Invalid(Invalid(why)),
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// 32 bytes from the operating system, for salts, secrets and ids.
pub fn random() -> Result<Digest> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|cause| Error::Key(format!("the system gives no random bytes: {cause}")))?;
    Ok(Digest(bytes))
}

/// What these mutexes guard is whole at every moment, so another thread's panic leaves it usable.
pub fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
