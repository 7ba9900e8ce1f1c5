//! Tickmark's evidence: what is sealed, and how it is proven. No I/O and no clock.
//!
//! `docs/format.md` specifies every structure here.

pub mod access;
pub mod action;
pub mod canonical;
pub mod catalog;
pub mod caution;
pub mod changes;
pub mod checkpoint;
pub mod correction;
pub mod definition;
pub mod delegation;
mod digest;
pub mod direct;
pub mod draw;
pub mod engagement;
pub mod entry;
pub mod existing;
pub mod follow_up;
pub mod heads;
pub mod health;
pub mod id_token;
mod ids;
pub mod incident;
pub mod layout;
pub mod lineage;
pub mod merkle;
pub mod period;
pub mod population;
pub mod proof;
pub mod record;
pub mod retention;
pub mod run;
mod sample;
pub mod schedule;
pub mod selection;
pub mod sign_off;
pub mod statistics;
#[cfg(test)]
mod testing;
pub mod text;
pub mod time;
pub mod verdict;
pub mod witness;
pub mod words;

pub use digest::Digest;
pub use ids::{CdeId, ControlId};
pub use layout::LogName;
pub use time::Time;

/// A value that a person gave is not acceptable. The text names the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);
