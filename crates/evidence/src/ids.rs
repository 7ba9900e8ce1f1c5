//! Ids that users choose. They become parts of storage keys, so they are narrow, and case never tells two apart.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Invalid, health::BuiltIn};

/// Keeps a record's file name well under the 255 bytes that file systems allow.
const MAX_LENGTH: usize = 100;
const UNASSIGNED: &str = "UNASSIGNED";

fn validate(what: &str, text: &str) -> Result<String, Invalid> {
    let text = text.trim();
    let inside = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let edge = |c: char| c.is_ascii_alphanumeric();
    if text.len() <= MAX_LENGTH && text.starts_with(edge) && text.ends_with(edge) && text.chars().all(inside) {
        return Ok(text.to_ascii_uppercase());
    }
    let shown: String = text.chars().take(MAX_LENGTH + 1).collect();
    Err(Invalid(format!(
        "{shown:?} is not a {what} id; use up to {MAX_LENGTH} letters A-Z, digits, '-', '_' and '.', \
         starting and ending with a letter or digit"
    )))
}

macro_rules! id_type {
    ($name:ident, $what:literal) => {
        #[doc = concat!("A valid ", $what, " id, held in upper case.")]
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
        pub struct $name(String);

        impl $name {
            pub fn unassigned() -> Self {
                Self(UNASSIGNED.into())
            }

            pub fn is_unassigned(&self) -> bool {
                self.0 == UNASSIGNED
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// The spelling in storage keys and log names.
            pub fn lower(&self) -> String {
                self.0.to_ascii_lowercase()
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                validate($what, text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id_type!(ControlId, "control");
id_type!(CdeId, "CDE");

impl BuiltIn {
    pub fn id(self) -> ControlId {
        ControlId(self.name().into())
    }
}

impl ControlId {
    pub fn is_built_in(&self) -> bool {
        BuiltIn::ALL.iter().any(|it| it.name() == self.0)
    }

    /// Those of `known` that it is the fewest slips of the pen from, if that is one, or two in a long id.
    pub fn nearest<'a>(&self, known: impl IntoIterator<Item = &'a Self>) -> Vec<&'a Self> {
        // Another separator, or the letter O for a zero, is the likeliest slip.
        let plain = |id: &Self| id.0.replace(['-', '_', '.'], "").replace('O', "0");
        let (ours, most) = (plain(self), if self.0.len() < 8 { 1 } else { 2 });
        let others = known.into_iter().filter(|id| *id != self && !self.is_unassigned());
        let near = others.map(|id| (strsim::osa_distance(&ours, &plain(id)), id)).filter(|(slips, _)| *slips <= most);
        near.min_set_by_key(|(slips, _)| *slips).into_iter().map(|(_, id)| id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_does_not_tell_ids_apart() {
        assert_eq!("ctl-1".parse::<ControlId>(), " CTL-1 ".parse());
    }

    #[test]
    fn ids_cannot_leave_their_folder_or_name_ours() {
        for bad in ["", "..", "a/b", "a\\b", "_logs", "a b", "é", "a.", &"x".repeat(101)] {
            assert!(bad.parse::<ControlId>().is_err(), "{bad}");
        }
    }
}
