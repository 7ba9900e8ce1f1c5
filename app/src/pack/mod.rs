//! A control's pack for a quarter: as a page, a workbook, a line of CSV and JSON.

mod exports;
mod facts;
mod follow_ups;
mod pages;
pub mod routes;
pub mod signing_routes;

pub use pages::AwaitingPacks;
pub(crate) use tickmark_audit::pack::{Awaiting, Review};
