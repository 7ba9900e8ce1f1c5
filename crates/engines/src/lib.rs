//! Readers of data-quality engines' output: bytes in, executions out.

mod model;

pub use model::*;
