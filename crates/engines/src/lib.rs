//! Readers of what users bring: engines' output, registries and tables. Bytes in, values out.

mod model;
pub mod registry;

pub use model::*;
