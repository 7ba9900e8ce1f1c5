//! The two ways in which a check does not end in "verified".

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "state", content = "reason", rename_all = "snake_case")]
pub enum Doubt {
    /// The evidence is not what was sealed.
    #[error("{0}")]
    Failed(String),
    /// Nothing is known either way. Never call this tampering.
    #[error("{0}")]
    Unchecked(String),
}

impl Doubt {
    /// Says what the reason is about: "entry 7: …".
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Failed(why) => Self::Failed(format!("{subject}: {why}")),
            Self::Unchecked(why) => Self::Unchecked(format!("{subject}: {why}")),
        }
    }
}

/// Fails with the reason unless the condition holds.
pub fn require(condition: bool, otherwise: impl FnOnce() -> String) -> Result<(), Doubt> {
    if condition { Ok(()) } else { Err(Doubt::Failed(otherwise())) }
}
