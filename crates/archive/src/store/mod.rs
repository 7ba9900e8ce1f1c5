//! Object storage. Nothing here can replace or delete an object.

pub(crate) mod content;
mod folder;
pub mod s3;
mod sweep;

use std::{io::Cursor, ops::ControlFlow};

pub use content::{Content, HELD_BYTES, Stream};
pub use folder::Folder;
use rayon::prelude::*;
pub use s3::{S3, S3Settings};
use tickmark_evidence::{Digest, Invalid, Time, catalog::Settings, retention::LockMode, run::ObjectRef};

use crate::{Error, Result};

/// How many small objects are read together, where there may be any number.
pub(crate) const KEYS_AT_ONCE: usize = 256;

pub trait Reader: Send + Sync {
    /// The object at `key`: the given version, or else the oldest. `None` only if it surely does not exist.
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>>;

    /// Visits the keys under `prefix`, which is empty or ends in `/`, in ascending order.
    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()>;

    /// As [`Reader::list`], from the first key that sorts after `after`.
    fn list_after(&self, prefix: &str, after: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.list(prefix, &mut |key| if key > after { visit(key) } else { ControlFlow::Continue(()) })
    }

    /// As [`Reader::list`], in any order, and maybe on several threads.
    fn list_unordered(&self, prefix: &str, visit: &(dyn Fn(&str) + Sync)) -> Result<()> {
        self.list(prefix, &mut |key| {
            visit(key);
            ControlFlow::Continue(())
        })
    }

    /// The names of the folders directly under `prefix`, in ascending order.
    fn folders(&self, prefix: &str) -> Result<Vec<String>>;

    /// As [`Reader::get`] for each, in order, and in as few round trips as the store allows.
    fn get_many(&self, wanted: &[Want]) -> Vec<Result<Option<Vec<u8>>>> {
        wanted.par_iter().map(|want| self.get(want.key, want.version)).collect()
    }

    fn get_one(&self, want: Want) -> Result<Option<Vec<u8>>> {
        self.get_many(&[want]).pop().unwrap_or_else(|| self.get(want.key, want.version))
    }

    /// As [`Reader::get_one`], for an object that may be too large to hold.
    fn stream(&self, want: Want) -> Result<Option<Stream>> {
        Ok(self.get_one(want)?.map(|bytes| Box::new(Cursor::new(bytes)) as Stream))
    }

    /// The first key under `prefix` that `picks` accepts.
    fn first(&self, prefix: &str, picks: &dyn Fn(&str) -> bool) -> Result<Option<Listed>> {
        let mut first = None;
        self.list(prefix, &mut |key| {
            first = picks(key).then(|| Listed { key: key.into(), version: None });
            if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(first)
    }

    /// As [`Reader::get`]. The listing has shown that it exists, so its bytes may come from memory.
    fn get_listed(&self, listed: &Listed) -> Result<Option<Vec<u8>>> {
        self.get(&listed.key, listed.version.as_deref())
    }

    /// Any version at `key`, if the store can give one for less than the oldest. For a caller that knows the digest,
    /// and goes on to [`Reader::get`] unless it fits. `None` says nothing.
    fn peek(&self, _key: &str) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Whether a call waits for the network, so that it pays to make many at once.
    fn is_remote(&self) -> bool {
        false
    }

    /// The SHA-256 that the store itself verified when the version was put, if it keeps one.
    fn checksum(&self, _key: &str, _version: &str) -> Result<Option<Digest>> {
        Ok(None)
    }

    /// The objects under `prefix` that have a newer version or a delete marker.
    fn shadowed(&self, _prefix: &str) -> Result<Vec<Shadowed>> {
        Ok(Vec::new())
    }

    /// The same among `keys`. `None` if the store has no versions.
    fn shadowed_among(&self, _keys: &[&str]) -> Option<Result<Vec<Shadowed>>> {
        None
    }

    /// Whether any answer so far came from a replica.
    fn replica_use(&self) -> Option<ReplicaUse> {
        None
    }

    /// What the operator should know of the store, though it is no finding.
    fn warning(&self, _now: Time) -> Option<String> {
        None
    }
}

/// A key, and its oldest version if the listing told it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub key: String,
    pub version: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Want<'a> {
    pub key: &'a str,
    pub version: Option<&'a str>,
    /// What was sealed, by which to pick a replica's copy. The caller still has to check it.
    pub sha256: Option<Digest>,
}

impl<'a> From<&'a ObjectRef> for Want<'a> {
    fn from(object: &'a ObjectRef) -> Self {
        Self { key: &object.key, version: object.version.as_deref(), sha256: Some(object.sha256) }
    }
}

/// An object, and the ids of what was put over it.
#[derive(Debug, Clone)]
pub struct Shadowed {
    pub key: String,
    pub newer: Vec<String>,
    pub delete_markers: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct ReplicaUse {
    /// How the bucket failed.
    pub why: String,
    /// Whether a listing came from the replica too, so that a log may seem shorter than it is.
    pub listed: bool,
}

/// When a call returns `Ok`, every object that it reports on is whole and survives a power cut, whoever made it.
/// After an `Err`, each object is whole or absent.
pub trait Store: Reader {
    /// Creates each object unless its key is taken, and keeps it until `retain_until` at least.
    fn create(&self, objects: &[Object], retain_until: Time) -> Result<Vec<Created>>;

    /// As [`Store::create`], for objects that are only ever read by the version that this gives. That version is the
    /// oldest, unless someone both put and deleted the key during the call.
    fn create_named(&self, objects: &[Object], retain_until: Time) -> Result<Vec<Created>> {
        self.create(objects, retain_until)
    }

    /// As [`Store::create_named`], for one object that may be too large to hold. `None` if the key holds other bytes.
    /// Content that has changed since it was hashed is an error, and is not stored.
    fn create_streamed(&self, key: &str, content: &Content, retain_until: Time) -> Result<Option<Created>> {
        let bytes = content.to_vec().map_err(at(key))?;
        Ok(self
            .create_named(&[Object { key, bytes: &bytes }], retain_until)?
            .pop()
            .filter(|it| it.other_bytes.is_none()))
    }

    /// As [`Store::create`], and calls `then` as soon as every key is taken, which may be before it is known by whom.
    fn create_then(&self, objects: &[Object], retain_until: Time, then: &(dyn Fn() + Sync)) -> Result<Vec<Created>> {
        self.create(objects, retain_until).inspect(|_| then())
    }

    /// Creates the objects one after another, stops at the first key that is taken, and says how many it made.
    /// A key that holds the very same bytes may count as made.
    fn create_in_order(&self, objects: &[Object], retain_until: Time) -> Result<usize>;

    /// The time by its own clock, if it has one.
    fn time(&self) -> Result<Option<Time>> {
        Ok(None)
    }

    /// The mode in which it locks what it creates, if it has locks.
    fn lock_mode(&self) -> Option<LockMode> {
        None
    }
}

pub(crate) fn at(key: &str) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Storage { key: key.into(), cause }
}

/// Pages say the sealed mode, so nothing may be written in another.
pub(crate) fn check_mode(store: &dyn Store, settings: &Settings) -> Result<()> {
    let sealed = settings.retention.mode();
    let Some(mode) = store.lock_mode().filter(|mode| *mode != sealed) else { return Ok(()) };
    let fix = format!("set lock_mode = {:?} under [archive] in tickmark.toml", sealed.to_string().to_lowercase());
    Err(Invalid(format!("this archive was made in {sealed} mode, but {mode} mode is configured; {fix}")).into())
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

impl dyn Reader + '_ {
    /// Of the object's bytes as they are now, which it reads in chunks.
    pub(crate) fn digest(&self, want: Want) -> Result<Option<Digest>> {
        self.stream(want)?.map(content::digest_of).transpose().map_err(at(want.key))
    }

    /// The oldest version of each.
    pub fn get_keys(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let wanted: Vec<_> = keys.iter().map(|key| Want { key, version: None, sha256: None }).collect();
        self.get_many(&wanted).into_iter().collect()
    }

    pub fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        self.list(prefix, &mut |key| {
            keys.push(key.to_owned());
            ControlFlow::Continue(())
        })?;
        Ok(keys)
    }
}
