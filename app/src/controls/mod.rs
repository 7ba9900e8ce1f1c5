//! The list of controls, and each one's runs.

pub mod api;
mod overview;
pub mod routes;
mod runs;
