//! The `[snowflake]` table of `tickmark.toml`.

use std::{fmt, path::PathBuf, str::FromStr};

use serde::Deserialize;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use tickmark_evidence::Invalid;

use crate::http::Endpoint;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SnowflakeSettings {
    /// `myorg-myaccount`, or a locator with its region.
    pub account: String,
    pub user: String,
    /// An unencrypted PKCS #8 key, in a file or in a variable.
    pub private_key_file: Option<PathBuf>,
    pub private_key_env: Option<String>,
    /// For a private link. By default it follows from the account.
    pub url: Option<Endpoint>,
    pub database: Identifier,
    #[serde(default = "Identifier::audit")]
    pub schema: Identifier,
    /// By default the user's own, as is the role.
    pub warehouse: Option<Identifier>,
    pub role: Option<Identifier>,
    /// Reads rows, where `role` can only insert them.
    pub read_role: Option<Identifier>,
    /// Empties the tables, for `reindex` alone.
    pub reindex_role: Option<Identifier>,
    /// Whether rows are added through the stored procedures.
    #[serde(default = "yes")]
    pub procedures: bool,
    /// For one statement, with its retries.
    #[serde(default = "minute")]
    pub timeout_seconds: u32,
    /// No setting: the file by which one process tells the next that Snowflake hangs.
    #[serde(skip)]
    pub hang_note: Option<PathBuf>,
}

fn yes() -> bool {
    true
}

fn minute() -> u32 {
    60
}

/// A name that needs no quotes, in the upper case in which Snowflake keeps such names. It is safe within SQL.
#[derive(Debug, Clone, SerializeDisplay, DeserializeFromStr)]
pub struct Identifier(String);

impl Identifier {
    pub fn audit() -> Self {
        Self("AUDIT".into())
    }
}

impl FromStr for Identifier {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let starts_well = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        if starts_well && text.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c)) {
            return Ok(Self(text.to_ascii_uppercase()));
        }
        Err(Invalid(format!("{text:?} is not a plain Snowflake name; use a letter, then letters, digits, _ and $")))
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
