//! Tickmark's pages and documents: data in, HTML out, no I/O.

mod text;

pub use text::{count, plain_text, tally};
