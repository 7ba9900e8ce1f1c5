//! The audit committee's report: its page and its sheets.

mod access;
mod charts;
pub mod freeze;
pub mod routes;

mod oversight;
mod page;
mod parts;
pub mod sheets;

pub use page::ReportPage;
use tickmark_audit::report::*;
