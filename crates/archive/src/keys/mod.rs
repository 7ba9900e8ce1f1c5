//! Secret keys, named by their permanent ids. An `Err` always means "could not", never "does not match".

mod chain;
mod files;
mod kms;
mod named;

use std::sync::LazyLock;

pub use chain::{Keychain, kms};
pub use files::KeyFiles;
pub use kms::{Described, Kms};
pub use named::{Named, ROTATE_AFTER_DAYS, bare_id};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use tickmark_evidence::{Digest, catalog::SigningKey};

use crate::Result;

/// A large run's records share one round trip. At 180 ms for each, some 530 requests a second: far below KMS's quotas.
const REQUESTS_AT_ONCE: usize = 96;

pub fn is_in_kms(key_id: &str) -> bool {
    key_id.starts_with("arn:")
}

/// KMS costs waiting, not cores, so it gets many more threads.
fn waiters() -> Option<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(REQUESTS_AT_ONCE).build().ok()
}

fn within<T: Send>(pool: Option<&ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// Runs `work`, which uses this key in parallel iterators, on threads enough for it.
pub fn at_once<T: Send>(key_id: &str, work: impl FnOnce() -> T + Send) -> T {
    static SHARED: LazyLock<Option<ThreadPool>> = LazyLock::new(waiters);
    let needs_more = is_in_kms(key_id) && rayon::current_num_threads() < REQUESTS_AT_ONCE;
    within(needs_more.then(|| SHARED.as_ref()).flatten(), work)
}

/// As [`at_once`], for hours of work, behind which no run and no page must queue.
pub fn apart<T: Send>(key_id: &str, work: impl FnOnce() -> T + Send) -> T {
    let own = if is_in_kms(key_id) { waiters() } else { ThreadPoolBuilder::new().build().ok() };
    within(own.as_ref(), work)
}

/// Applies `work`, which uses this key, to each item: to all at once if the key is in KMS.
pub fn map_at_once<T: Sync, U: Send>(key_id: &str, items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    if items.len() < 2 || !is_in_kms(key_id) {
        return items.iter().map(work).collect();
    }
    at_once(key_id, || items.par_iter().with_max_len(1).map(&work).collect())
}

/// All that a reader needs.
pub trait MacChecker: Send + Sync {
    fn verify_mac(&self, key_id: &str, message: Digest, mac: Digest) -> Result<bool>;
}

pub trait Keyring: MacChecker {
    /// HMAC-SHA256.
    fn mac(&self, key_id: &str, message: Digest) -> Result<Digest>;

    /// ECDSA P-256 over the message's SHA-256, in DER.
    fn sign(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>>;

    /// The new key is durable when this returns. `label` helps people to tell keys apart.
    fn create_mac_key(&self, label: &str) -> Result<String>;

    fn create_signing_key(&self, label: &str) -> Result<SigningKey>;
}
