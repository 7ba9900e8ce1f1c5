//! A control's pack for a quarter: as a page, a workbook, a line of CSV and JSON.

mod data;
mod exports;
mod facts;
mod pages;

pub use data::{Awaiting, Review};
pub use exports::packs_csv;
pub(crate) use facts::{SIGN_OFFS, sign_off_row};
pub use pages::{AwaitingPacks, Choice, PackPage, ProviderPage, SigningPage};
