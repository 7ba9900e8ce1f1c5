//! The audit committee's report: its page and its sheets.

mod access;
mod charts;
mod corrections;
pub mod freeze;
mod oversight;
mod page;
mod parts;
pub mod routes;
pub mod sheets;

use tickmark_audit::report::*;
use tickmark_evidence::sign_off::{Meaning, Standing};

/// Each revocation of an engagement, as a sentence.
fn revocations(it: &EngagementRow) -> Vec<String> {
    it.withdrawals.iter().map(|(at, it)| crate::engagements::revoked(it.person.as_deref(), &it.by, *at)).collect()
}

fn additions(it: &EngagementRow) -> Vec<String> {
    it.additions.iter().map(crate::engagements::additions::added).collect()
}

/// The quarters that have no signature which still stands.
fn unsigned(control: &ControlStatus) -> impl Iterator<Item = &QuarterStatus> {
    let stands = |it: &SignedAs| it.standing == Standing::Current && it.meaning != Meaning::Declined;
    control.sign_offs.iter().filter(move |it| !it.signed.as_ref().is_some_and(stands))
}
