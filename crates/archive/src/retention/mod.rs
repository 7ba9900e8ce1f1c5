//! Locks: which objects need one and for how long, what they really have, and extending it.

mod change;
mod check;
mod expiry;
mod walk;

pub use change::Changed;
pub use check::{Flaw, LockFinding, LockReport};
pub(crate) use expiry::Holds;
pub use expiry::past_date;
use tickmark_evidence::{Time, catalog::Catalog, retention::LockMode, run::ObjectRef};
pub use walk::Extent;

use crate::{Error, Result};

/// The date for all but a run's own objects. Older records rest on them too, so a lowered setting does not lower it.
pub fn horizon(catalog: &Catalog, now: Time) -> Time {
    catalog.horizon(now).max(catalog.horizon_reached())
}

/// An object, and the date until which it must stay.
#[derive(Debug, Clone)]
pub struct Kept {
    pub key: String,
    /// `None` for the oldest.
    pub version: Option<String>,
    pub until: Time,
}

impl Kept {
    pub fn new(object: &ObjectRef, until: Time) -> Self {
        Self { key: object.key.clone(), version: object.version.clone(), until }
    }
}

/// What the store says of one object.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lock {
    Gone,
    Absent,
    Set { mode: LockMode, until: Time },
}

/// The reading half of a store with locks, which is all that a portal gets.
pub trait Locks: Send + Sync {
    /// One for each object, in order.
    fn read(&self, objects: &[Kept]) -> Result<Vec<Lock>>;

    /// Whether each has the flag of a legal hold; `None` if it is gone.
    fn held(&self, objects: &[Kept]) -> Result<Vec<Option<bool>>>;
}

pub(crate) enum Change {
    Made,
    Needless,
    Gone,
    Refused(Error),
}
