//! The audit committee's report: what it holds, its page and its sheets.

mod access;
mod charts;
mod data;
mod figures;
mod oversight;
mod page;
mod parts;
mod sheets;

pub use data::*;
pub use figures::{Figures, is_given, is_success};
pub use page::ReportPage;
