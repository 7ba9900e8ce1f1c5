//! Object storage. Nothing here can replace or delete an object.

mod folder;
pub mod s3;

use std::ops::ControlFlow;

pub use folder::Folder;
pub use s3::{S3, S3Settings};
use tickmark_evidence::Time;

use crate::Result;

pub trait Reader: Send + Sync {
    /// The object at `key`: the given version, or else the oldest. `None` only if it surely does not exist.
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>>;

    /// Visits the keys under `prefix`, which is empty or ends in `/`, in ascending order.
    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()>;

    /// The names of the folders directly under `prefix`, in ascending order.
    fn folders(&self, prefix: &str) -> Result<Vec<String>>;
}

/// When a call returns `Ok`, every object that it reports on is whole and survives a power cut, whoever made it.
/// After an `Err`, each object is whole or absent.
pub trait Store: Reader {
    /// Creates each object unless its key is taken, and keeps it until `retain_until` at least.
    fn create(&self, objects: &[Object], retain_until: Time) -> Result<Vec<Created>>;

    /// Creates the objects one after another, stops at the first key that is taken, and says how many it made.
    /// A key that holds the very same bytes may count as made.
    fn create_in_order(&self, objects: &[Object], retain_until: Time) -> Result<usize>;
}

#[derive(Debug, Clone, Copy)]
pub struct Object<'a> {
    pub key: &'a str,
    pub bytes: &'a [u8],
}

#[derive(Debug, Default)]
pub struct Created {
    pub version: Option<String>,
    /// What the key holds, if it was taken and holds other bytes.
    pub other_bytes: Option<Vec<u8>>,
}

impl dyn Reader {
    pub fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        self.list(prefix, &mut |key| {
            keys.push(key.to_owned());
            ControlFlow::Continue(())
        })?;
        Ok(keys)
    }
}
