//! Readers of the tables that people bring, as people and Excel save them.
//!
//! Another spelling of the same table gives the same result. What has two readings is refused, with the cause.

pub mod access;
pub mod changes;
pub mod date;
pub mod delimited;
pub mod envelope;
mod grid;
mod gzip;
pub mod hash;
pub mod list;
pub mod registry;
pub mod rows;
pub mod text;
mod tree;
mod workbook;

/// Enough to recognize a value in a message.
const MAX_SHOWN_CHARS: usize = 80;

/// A user's text for a message: quoted, cut short, and harmless in a terminal.
fn shown(text: &str) -> String {
    let start: String = text.chars().take(MAX_SHOWN_CHARS).collect();
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}
