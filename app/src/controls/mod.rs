//! The list of controls, and each one's runs.

pub mod api;
mod data;
mod overview;
pub mod routes;
mod runs;

pub use data::{PopulationSummary, RunCounts};
pub use overview::{ControlRow, OverviewPage};
pub use runs::ControlPage;
