//! Locks: which objects need one and for how long, what they really have, and extending it.

mod change;
mod check;
mod expiry;
mod walk;

pub use change::Changed;
pub use check::{Flaw, LockFinding, LockReport};
pub use expiry::has_expired;
use tickmark_evidence::{Time, retention::LockMode, run::ObjectRef};
pub use walk::Extent;

use crate::{Error, Result};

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
}

pub(crate) enum Change {
    Made,
    Needless,
    Gone,
    Refused(Error),
}
