//! The emitter: the only writer of evidence. It turns engines' output into runs, and seals them.

mod adopt;
mod attached;
mod authorizations;
mod catalog;
mod controls;
mod corrections;
mod delegations;
mod direct;
mod earlier_batches;
mod engagements;
mod environment;
mod first_reading;
mod follow_ups;
mod grants;
mod health;
mod import;
mod options;
mod plan;
mod receipt;
mod records;
mod retention;
mod routing;
mod row_changes;
mod seal;
mod sign_offs;
pub mod sinks;

use std::sync::Arc;

pub use adopt::Adopted;
pub use attached::Attached;
pub use controls::Registry;
pub use direct::{AccessImport, Added};
pub use engagements::email;
pub use grants::Grant;
pub use health::HealthRun;
pub use options::{EmitOptions, ForDataset, InputHash};
pub use plan::{Plan, PlannedRun, Submission, unregistered_warning};
pub use receipt::{Receipt, RoutedCheck, SealedRun};
pub use routing::Why;

use tickmark_archive::{Archive, Vault, index::Index};
use tickmark_evidence::{Invalid, Time};

pub struct Emitter {
    pub vault: Vault,
    pub index: Arc<dyn Index>,
}

impl Emitter {
    /// For reading. Every write is a method of the emitter.
    pub fn archive(&self) -> &Archive {
        &self.vault
    }

    pub fn now(&self) -> Time {
        self.vault.clock.now()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] tickmark_engines::ReadError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// Names the control only if the sender did.
    #[error("this token may not seal runs of {}; ask for one that covers it", .0.as_ref().map_or("a control whose rules these checks match", |id| id.as_str()))]
    OutOfScope(Option<tickmark_evidence::ControlId>),
    #[error("this token may not seal runs of {named}; did you mean {meant}? If not, ask for one that covers it")]
    NearScope { named: tickmark_evidence::ControlId, meant: String },
    /// The one refusal that the same submission may outlive.
    #[error("its time, {time}, is in the future (it is now {now}); check the sender's clock and the emitter's")]
    Early { time: Time, now: Time },
    #[error("{0}")]
    NotAllowed(&'static str),
    #[error(transparent)]
    Archive(#[from] tickmark_archive::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Invalid(why.into()).into())
}
