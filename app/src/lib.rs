//! Tickmark's pages and documents: data in, HTML out, no I/O.

// The type of a page is as deep as its markup.
#![recursion_limit = "256"]

mod address;
pub mod facts;
mod frame;
mod heading;
mod incident;
pub mod item;
pub mod lineage;
pub mod pack;
mod pages;
mod parts;
mod population;
mod reperform;
pub mod report;
mod sample;
pub mod sheets;
mod sizes;
mod stamp;
mod text;
pub mod workpaper;

pub use address::Address;
pub use frame::{Frame, GOVERNANCE, Page};
pub use heading::ControlHeading;
pub use incident::{INCIDENTS_ON_A_PAGE, IncidentRow};
pub use pages::*;
pub use parts::PeriodChoice;
pub use population::{IndexTotals, PopulationPage, Show, population_csv};
pub use sample::{DrawForm, SamplesPage, WorksheetPage};
pub use sizes::SizeRow;
pub use stamp::StampNote;
pub use text::{count, is_unsafe, number, plain_text, tally};
