//! Readers of the tables that people bring.

pub mod registry;
