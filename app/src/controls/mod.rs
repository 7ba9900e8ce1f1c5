//! The list of controls, and each one's runs.

mod data;
mod overview;
mod runs;

pub use data::{PopulationSummary, RunCounts};
pub use overview::{ControlRow, OverviewPage};
pub use runs::ControlPage;
