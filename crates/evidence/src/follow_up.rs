//! The owner's account of failed, incomplete or missed slots.

use serde::{Deserialize, Serialize};

use crate::{ControlId, Time, entry::Body, run::Attachment};

/// It answers the items that start from `from` to `to`, as far as their runs were sealed before it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FollowUp {
    pub control_id: ControlId,
    pub from: Time,
    pub to: Time,
    /// An e-mail address.
    pub by: String,
    pub cause: String,
    pub action: String,
    pub ticket: Option<String>,
    pub compensating_control: Option<String>,
    pub attachment: Option<Attachment>,
    /// Whether the cause is dealt with, and not only known.
    pub resolved: bool,
    /// The entry of the follow-up that this one corrects.
    pub corrects: Option<u64>,
}

impl Body for FollowUp {
    const KIND: &'static str = "follow_up";

    fn interval(&self) -> Option<(Time, Time)> {
        Some((self.from, self.to))
    }
}
