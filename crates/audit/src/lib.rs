//! What one reader may know.
//!
//! A [`Library`] is an archive opened for reading, and shows no evidence itself. A [`Reader`] is made from it and from a
//! caller's grant, and is the only way to evidence: what lies outside the grant is [`Error::NotFound`]. Routes and
//! commands call the same functions, the latter with [`Library::operator`].

pub mod bundle;
pub mod changes;
pub mod corrections;
pub mod deliveries;
mod error;
pub mod evidence;
pub mod existing;
pub mod health;
pub mod incidents;
mod known;
mod library;
pub mod lineage;
pub mod needs;
pub mod pack;
pub mod population;
pub mod report;
mod row_changes;
pub mod sample;
mod scope;
pub mod search;
pub mod sizes;
pub mod stamps;
pub mod trail;
pub mod witnesses;

pub use error::{Error, Result};
pub use library::{Library, Sources};
pub use scope::{Control, READERS, Reader};
// Plain data that a reader gives or takes. Nothing that reads the store is among them.
pub use tickmark_archive::{
    Grants, Populated, Wanted, deadline, frozen::CheckpointId, index::Row, locked, store::Stream,
};

/// 32 bytes from the operating system, for salts and ids.
pub fn random() -> Result<tickmark_evidence::Digest> {
    Ok(tickmark_archive::random()?)
}
