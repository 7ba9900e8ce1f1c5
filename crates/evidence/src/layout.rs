//! The logs' names, and every object's key. Our own prefixes start with `_`, which no user's id can.

use std::{fmt, str::FromStr};

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{CdeId, ControlId, Digest, Invalid, Time};

pub const LOGS: &str = "_logs/";
pub const TRAIL: &str = "_trail/";
pub const HEADS: &str = "_heads/";
pub const MANIFESTS: &str = "_manifests/";
pub const ATTACHMENTS: &str = "_attachments/";
pub const DIRECT: &str = "_direct/";

/// Counting down from here makes the newest checkpoint list first.
const COUNTDOWN: u64 = 999_999_999_999;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub enum LogName {
    Catalog,
    Grants,
    /// Imported access to the bucket and the index.
    Direct,
    Control(ControlId),
    /// One portal process's trail. The id is lower-case letters, digits and `-`.
    Trail(String),
}

impl fmt::Display for LogName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Catalog => f.write_str("catalog"),
            Self::Grants => f.write_str("grants"),
            Self::Direct => f.write_str("direct"),
            Self::Control(id) => write!(f, "control/{}", id.lower()),
            Self::Trail(id) => write!(f, "trail/{id}"),
        }
    }
}

impl FromStr for LogName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let plain = |id: &str| !id.is_empty() && id.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let name = match text.split_once('/') {
            None if text == "catalog" => Some(Self::Catalog),
            None if text == "grants" => Some(Self::Grants),
            None if text == "direct" => Some(Self::Direct),
            Some(("control", id)) => id.parse().ok().map(Self::Control),
            Some(("trail", id)) if plain(id) => Some(Self::Trail(id.into())),
            _ => None,
        };
        name.filter(|name| name.to_string() == text).ok_or_else(|| Invalid(format!("{text:?} is not a log's name")))
    }
}

impl LogName {
    pub fn entries_prefix(&self) -> String {
        format!("{LOGS}{self}/entries/")
    }

    pub fn entry_key(&self, index: u64) -> String {
        format!("{}{index:012}.json", self.entries_prefix())
    }

    pub fn tile_key(&self, tile: u64) -> String {
        format!("{LOGS}{self}/tiles/{tile:09}.json")
    }

    pub fn starts_prefix(&self) -> String {
        format!("{LOGS}{self}/starts/")
    }

    /// Of the copy of the unfinished tile that the log had at this size.
    pub fn start_key(&self, size: u64) -> String {
        format!("{}{size:012}.json", self.starts_prefix())
    }

    pub fn checkpoints_prefix(&self) -> String {
        match self {
            Self::Trail(id) => format!("{TRAIL}{id}/"),
            _ => format!("{LOGS}{self}/checkpoints/"),
        }
    }

    /// `generation` counts the catalog's `keys` entries, so that a new key can sign a size that the old one has.
    /// The slash keeps a folder's listing short.
    pub fn checkpoint_key(&self, size: u64, generation: usize) -> String {
        let (left, generation) = (COUNTDOWN.saturating_sub(size), 9999_usize.saturating_sub(generation));
        format!("{}{:09}/{:03}-{generation:04}.json", self.checkpoints_prefix(), left / 1000, left % 1000)
    }

    /// The size that a checkpoint's key claims.
    pub fn checkpoint_size(&self, key: &str) -> Option<u64> {
        let (digits, _) = key.strip_prefix(&self.checkpoints_prefix())?.split_once('-')?;
        COUNTDOWN.checked_sub(digits.replace('/', "").parse().ok()?)
    }
}

pub fn record_key(cde: &CdeId, control: &ControlId, time: Time, evidence_id: &str) -> String {
    let day = time.timestamp().strftime("year=%Y/month=%m/day=%d");
    format!("{}/{}/{day}/{evidence_id}.json", cde.lower(), control.lower())
}

pub fn manifest_key(control: &ControlId, time: Time, digest: Digest) -> String {
    format!("{MANIFESTS}{}/{}/{digest}.json", control.lower(), time.month())
}

pub fn attachment_key(control: &ControlId, time: Time, digest: Digest) -> String {
    format!("{ATTACHMENTS}{}/{}/{digest}", control.lower(), time.month())
}

/// The key itself for attempt 0, and then `….1.json`, `….2.json`.
pub fn spare_key(key: &str, attempt: u32) -> String {
    match (attempt, key.strip_suffix(".json")) {
        (0, _) => key.into(),
        (_, Some(stem)) => format!("{stem}.{attempt}.json"),
        (_, None) => format!("{key}.{attempt}"),
    }
}

/// `folder` is `files`, `events` or `items`, so that a policy can treat the last apart.
pub fn direct_key(folder: &str, digest: Digest) -> String {
    format!("{DIRECT}{folder}/{digest}.json")
}

/// The control that an object's key, or a listing's prefix, names.
pub fn control_of(key: &str) -> Option<ControlId> {
    match key.split('/').collect::<Vec<_>>()[..] {
        ["_logs", "control", id, _, ..] | ["_manifests" | "_attachments", id, _, ..] => id.parse().ok(),
        [cde, id, year, ..] if year.is_empty() || year.starts_with("year=") => {
            cde.parse::<CdeId>().and(id.parse()).ok()
        }
        _ => None,
    }
}

pub fn heads_key(root: Digest) -> String {
    format!("{HEADS}{root}.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_checkpoint_lists_first() {
        let key = |size, generation| LogName::Catalog.checkpoint_key(size, generation);
        assert!(key(1000, 1) < key(999, 2) && key(5, 2) < key(5, 1));
        assert_eq!(LogName::Catalog.checkpoint_size(&key(61_000, 3)), Some(61_000));
    }
}
