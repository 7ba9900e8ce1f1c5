//! What a reader pins, and the one line that holds it all. It is also the end of a link, after `#`.
//!
//! ```text
//! key=FINGERPRINT&archive=NAME&witness=VKEY&witness=VKEY&quorum=2
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::{Policy, VerifierKey, Witness};
use crate::{
    Digest, Invalid,
    catalog::Catalog,
    verdict::{Doubt, require},
};

/// What would end a value, or change it.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'#').add(b'%').add(b'&');

#[derive(Debug, Clone, Default)]
pub struct Trust {
    /// A log key's fingerprint.
    pub key: Option<Digest>,
    /// The archive must have one of these names, if there are any.
    pub archives: Vec<String>,
    pub witnesses: Option<Policy>,
}

impl Trust {
    /// Witnesses know an archive by its catalog's origin, so that does as well as its name.
    pub fn archive_named(text: &str) -> String {
        text.trim().strip_suffix("/catalog").unwrap_or(text.trim()).into()
    }

    /// A policy, or only witnesses' keys, of which all are then needed.
    pub fn of_witnesses(text: &str) -> Result<Self, Invalid> {
        let words = text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
        if words.clone().all(|word| word.contains('+')) {
            let keys = words.map(VerifierKey::of_witness).try_collect()?;
            return Ok(Self { witnesses: Some(Policy::of_keys(keys, None)?), ..Self::default() });
        }
        Policy::read(text).map(|(policy, archives)| Self { key: None, archives, witnesses: Some(policy) })
    }

    pub fn of_line(text: &str) -> Result<Self, Invalid> {
        let refuse = |why: String| Invalid(format!("the line {why}; copy all of it again from the engagement letter"));
        // A letter wraps it.
        let text: String = text.split_whitespace().collect();
        let (mut once, mut witnesses) = (BTreeMap::new(), Vec::new());
        for member in text.split_once('#').map_or(&text[..], |(_, line)| line).split('&') {
            let (name, value) = member.split_once('=').unwrap_or((member, ""));
            let value = percent_decode_str(value).decode_utf8().ok().filter(|it| !it.is_empty());
            match (name, value) {
                ("witness", Some(value)) => witnesses.push(VerifierKey::of_witness(&value)?),
                ("key" | "archive" | "quorum", Some(value)) if !once.contains_key(name) => {
                    drop(once.insert(name, value))
                }
                _ => return Err(refuse(format!("has a part that is unknown, empty or repeated, {member:?}"))),
            }
        }
        let key = once.get("key").map(|it| it.to_ascii_lowercase().parse()).transpose();
        let quorum = once.get("quorum").map(AsRef::as_ref);
        let has_policy = quorum.is_some() || !witnesses.is_empty();
        Ok(Self {
            key: key.map_err(|_| refuse("has a key that is not 64 hex digits".into()))?,
            archives: once.get("archive").iter().map(|it| Self::archive_named(it)).collect(),
            witnesses: has_policy.then(|| Policy::of_keys(witnesses, quorum)).transpose()?,
        })
    }

    /// The line that pins this catalog and all these witnesses.
    pub fn line(catalog: &Catalog, witnesses: &[Witness]) -> String {
        let ours = [("key", catalog.first_key().fingerprint().to_string()), ("archive", catalog.archive().into())];
        let members = ours.into_iter().chain(witnesses.iter().map(|it| ("witness", it.key.to_string())));
        members.map(|(name, value)| format!("{name}={}", utf8_percent_encode(&value, ESCAPED))).join("&")
    }

    /// A witness keeps one history for each name, so a second name would get a second history.
    pub fn check_name(&self, catalog: &Catalog) -> Result<(), Doubt> {
        let found = catalog.archive();
        require(self.archives.is_empty() || self.archives.iter().any(|it| it == found), || {
            format!("the archive is named {found}, not {}, which you gave", self.archives.join(" or "))
        })
    }
}
