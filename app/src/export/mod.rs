//! A period's controls and their export, for programs and for the engagement page.

mod pipe;
pub mod routes;
