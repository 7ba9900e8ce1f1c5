//! Listing versions and delete markers.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
};

use aws_sdk_s3::{operation::list_object_versions::ListObjectVersionsOutput, types::ObjectVersion};
use tickmark_evidence::Time;

use super::{S3, failed, fault::storage, run};
use crate::{Result, store::Shadowed};

/// Most listings look for a log's newest checkpoint, which comes first.
const FIRST_PAGE: i32 = 20;
/// S3's most.
const PAGE: i32 = 1000;
/// From this many keys in one folder on, one listing of their range is cheaper than a listing of each.
const RANGE_FROM: usize = 4;

/// All that a key has held.
#[derive(Debug, Clone, Default)]
pub struct History {
    pub key: String,
    /// Oldest first.
    pub versions: Vec<Version>,
    pub delete_markers: Vec<String>,
}

impl History {
    pub(super) fn shadowed(self) -> Option<Shadowed> {
        let newer: Vec<_> = self.versions.get(1..)?.iter().map(|it| it.id.clone()).collect();
        let is_shadowed = !newer.is_empty() || !self.delete_markers.is_empty();
        is_shadowed.then_some(Shadowed { key: self.key, newer, delete_markers: self.delete_markers })
    }
}

#[derive(Debug, Clone)]
pub struct Version {
    pub id: String,
    pub stored_at: Time,
    pub class: String,
}

impl From<ObjectVersion> for Version {
    fn from(listed: ObjectVersion) -> Self {
        let stored_at = Time::from_second(listed.last_modified.map_or(0, |it| it.secs()));
        let class = listed.storage_class.map(|it| it.as_str().to_owned()).unwrap_or_default();
        Self { id: listed.version_id.unwrap_or_else(|| "null".into()), stored_at, class }
    }
}

/// Where a listing stands.
#[derive(Default)]
struct Cursor {
    prefix: String,
    delimiter: Option<String>,
    key_marker: Option<String>,
    version_marker: Option<String>,
    /// The last key of a page, whose older versions may be on the next.
    unfinished: Option<History>,
    done: bool,
}

impl Cursor {
    async fn page(&mut self, s3: &S3, size: i32) -> Result<ListObjectVersionsOutput> {
        let request = (s3.client.list_object_versions().bucket(&s3.bucket).prefix(&self.prefix).max_keys(size))
            .set_delimiter(self.delimiter.clone())
            .set_key_marker(self.key_marker.take())
            .set_version_id_marker(self.version_marker.take());
        let page =
            request.send().await.map_err(|error| failed(&format!("s3://{}/{}", s3.bucket, self.prefix), &error))?;
        self.key_marker = page.next_key_marker.clone().filter(|it| !it.is_empty());
        self.version_marker = page.next_version_id_marker.clone().filter(|it| !it.is_empty());
        // An answer that does not say that it is whole must never pass for "there is nothing more".
        self.done = page.is_truncated == Some(false);
        if !self.done && self.key_marker.is_none() {
            return Err(storage(&self.prefix, "the answer is not a whole listing; check the S3 endpoint"));
        }
        Ok(page)
    }

    /// The next keys, in ascending order, each with its whole history.
    async fn histories(&mut self, s3: &S3, size: i32) -> Result<Vec<History>> {
        let page = self.page(s3, size).await?;
        let mut found: BTreeMap<_, _> = self.unfinished.take().map(|it| (it.key.clone(), it)).into_iter().collect();
        // S3 lists a key's newest version first.
        for mut listed in page.versions.unwrap_or_default() {
            found.entry(listed.key.take().unwrap_or_default()).or_default().versions.insert(0, listed.into());
        }
        for marker in page.delete_markers.unwrap_or_default() {
            let history = found.entry(marker.key.unwrap_or_default()).or_default();
            history.delete_markers.push(marker.version_id.unwrap_or_else(|| "null".into()));
        }
        let mut found: Vec<_> = found.into_iter().map(|(key, history)| History { key, ..history }).collect();
        self.unfinished = if self.done { None } else { found.pop() };
        Ok(found)
    }
}

impl S3 {
    /// Visits every key that starts with `prefix`, in ascending order.
    pub(crate) fn histories(&self, prefix: &str, visit: &mut dyn FnMut(History) -> ControlFlow<()>) -> Result<()> {
        self.histories_after(prefix, None, visit)
    }

    pub(super) fn histories_after(
        &self,
        prefix: &str,
        after: Option<&str>,
        visit: &mut dyn FnMut(History) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut cursor = Cursor { prefix: prefix.into(), key_marker: after.map(String::from), ..Cursor::default() };
        let mut size = if after.is_some() { PAGE } else { FIRST_PAGE };
        while !cursor.done {
            let s3 = self.clone();
            let (found, next) = run(prefix, async move { Ok((cursor.histories(&s3, size).await?, cursor)) })?;
            if found.into_iter().try_for_each(&mut *visit).is_break() {
                break;
            }
            (cursor, size) = (next, PAGE);
        }
        Ok(())
    }

    pub(super) async fn first_histories(self, prefix: String) -> Result<Vec<History>> {
        Cursor { prefix, ..Cursor::default() }.histories(&self, FIRST_PAGE).await
    }

    /// The history of each of `keys` that has one, in few listings.
    pub(crate) async fn histories_of(&self, keys: Vec<String>) -> Result<BTreeMap<String, History>> {
        let mut folders = BTreeMap::<String, Vec<_>>::new();
        for key in BTreeSet::from_iter(keys) {
            folders.entry(key.rsplit_once('/').map_or("", |(folder, _)| folder).into()).or_default().push(key);
        }
        let mut ranges = Vec::new();
        for keys in folders.into_values() {
            ranges.extend(keys.chunks(if keys.len() < RANGE_FROM { 1 } else { keys.len() }).map(<[_]>::to_vec));
        }
        let found = self.each(ranges, Self::list_range).await?;
        Ok(found.into_iter().flatten().map(|it| (it.key.clone(), it)).collect())
    }

    /// `keys` are in ascending order.
    pub(super) async fn list_range(self, keys: Vec<String>) -> Result<Vec<History>> {
        let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return Ok(Vec::new()) };
        let prefix: String = first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        // A listing starts after its marker, and a key without its last letter comes just before the key.
        let before = first.char_indices().last().map(|(at, _)| first[..at].to_owned());
        let mut cursor =
            Cursor { key_marker: before.filter(|it| it.len() > prefix.len()), prefix, ..Cursor::default() };
        let mut found = Vec::new();
        while !cursor.done && cursor.unfinished.as_ref().is_none_or(|it| it.key <= *last) {
            let page = cursor.histories(&self, PAGE).await?;
            found.extend(page.into_iter().filter(|it| keys.binary_search(&it.key).is_ok()));
        }
        Ok(found)
    }

    pub(super) async fn list_folders(self, prefix: String) -> Result<Vec<String>> {
        let mut cursor = Cursor { prefix: prefix.clone(), delimiter: Some("/".into()), ..Cursor::default() };
        let mut folders = BTreeSet::new();
        while !cursor.done {
            let page = cursor.page(&self, PAGE).await?;
            folders.extend(page.common_prefixes.unwrap_or_default().into_iter().filter_map(|it| it.prefix));
        }
        Ok(folders.iter().filter_map(|it| Some(it.strip_prefix(&prefix)?.strip_suffix('/')?.into())).collect())
    }
}
