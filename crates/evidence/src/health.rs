//! The built-in controls, whose runs are Tickmark's checks of its own archive. Every reader may see them.

use crate::definition::Frequency;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuiltIn {
    Integrity,
    Posture,
    SomeLocks,
    AllLocks,
}

impl BuiltIn {
    pub const ALL: [Self; 4] = [Self::Integrity, Self::Posture, Self::SomeLocks, Self::AllLocks];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Integrity => "TICKMARK-INTEGRITY",
            Self::Posture => "TICKMARK-POSTURE",
            Self::SomeLocks => "TICKMARK-LOCKS",
            Self::AllLocks => "TICKMARK-ALL-LOCKS",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Integrity => "The archive is as it was sealed",
            Self::Posture => "Storage, keys and clock are set up safely",
            Self::SomeLocks => "A sample of locks holds",
            Self::AllLocks => "Every lock holds",
        }
    }

    /// The format has no yearly slots, so that check's items are its runs.
    pub fn frequency(self) -> Frequency {
        match self {
            Self::Integrity | Self::Posture => Frequency::Daily,
            Self::SomeLocks => Frequency::Monthly,
            Self::AllLocks => Frequency::PerEvent,
        }
    }

    pub fn is_of_locks(self) -> bool {
        matches!(self, Self::SomeLocks | Self::AllLocks)
    }
}
