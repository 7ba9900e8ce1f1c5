//! The audit committee's report: its page and its sheets.

mod access;
mod charts;
pub mod freeze;
mod oversight;
mod page;
mod parts;
pub mod routes;
pub mod sheets;

use tickmark_audit::report::*;
