//! What a sender adds to an engine's output. The command line's flags and the API's parameters are these.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use tickmark_engines::{Check, clean_message, without_credentials};
use tickmark_evidence::{CdeId, ControlId, Digest, Invalid, Time, definition::glob_matches, record::Recipe};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EmitOptions {
    pub control: Option<ControlId>,
    pub cde: Option<CdeId>,
    pub at: Option<Time>,
    pub scheduled_for: Option<Time>,
    pub source: Option<String>,
    pub engine: Option<String>,
    pub engine_version: Option<String>,
    pub run_id: Option<String>,
    pub runner: Option<String>,
    pub git_sha: Option<String>,
    pub environment: Option<String>,
    pub rule_version: Option<String>,
    pub dataset: Option<String>,
    pub snapshots: Vec<ForDataset<String>>,
    pub snapshot_times: Vec<ForDataset<Time>>,
    pub inputs: Vec<ForDataset<InputHash>>,
    /// A crash that left no file.
    pub error: Option<String>,
    /// Set by a sender that cleaned the file before sending it.
    pub original_sha256: Option<Digest>,
    pub removed: Vec<String>,
}

/// A value for the datasets that a name or glob picks, or for all: `fct_trips=…` or just `…`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ForDataset<T> {
    pub dataset: Option<String>,
    pub value: T,
}

impl<T> ForDataset<T> {
    pub fn parse(text: &str, value: impl Fn(&str) -> Result<T, Invalid>) -> Result<Self, Invalid> {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "._-*/$".contains(c));
        Ok(match text.split_once('=').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => Self { dataset: Some(name.into()), value: value(rest)? },
            None => Self { dataset: None, value: value(text)? },
        })
    }

    /// The value for a check's dataset; one that names it wins over one for all.
    pub fn pick<'a>(all: &'a [Self], check: &Check) -> Option<&'a T> {
        let fitting = all.iter().filter(|it| it.dataset.as_ref().is_none_or(|name| names_dataset(name, check)));
        fitting.max_by_key(|it| it.dataset.is_some()).map(|it| &it.value)
    }
}

/// A name picks the dataset that it is, or that ends in it: `fct_trips` picks `warehouse.marts.fct_trips`.
pub(crate) fn names_dataset(name: &str, check: &Check) -> bool {
    let globs = [name.to_owned(), format!("*.{name}"), format!("*/{name}")];
    check.dataset_names().any(|dataset| globs.iter().any(|glob| glob_matches(glob, dataset)))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InputHash {
    pub hash: Digest,
    pub recipe: Option<Recipe>,
    pub file_hash: Option<Digest>,
}

impl FromStr for InputHash {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let hash = text.trim().to_ascii_lowercase().trim_start_matches("sha256:").parse();
        let hash =
            hash.map_err(|_| Invalid(format!("{text:?} is not an input hash; write sha256: and 64 hex digits")))?;
        Ok(Self { hash, recipe: None, file_hash: None })
    }
}

/// A file that the sender attaches.
#[derive(Clone, PartialEq)]
pub struct Attached {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Attached {
    pub fn check_is_not_output(&self) -> Result<(), Invalid> {
        if tickmark_engines::read(&self.bytes, None).is_ok() || tickmark_engines::is_manifest(&self.bytes) {
            return Err(Invalid(format!(
                "{} is an engine's own output, which may hold secrets; leave it out, as a cleaned copy of what you \
                 emit is attached anyway",
                self.name
            )));
        }
        Ok(())
    }

    /// Whether it is an HTML report, such as Data Docs, by its name or by how it starts.
    pub fn is_report(&self) -> bool {
        let start: Vec<_> =
            self.bytes.iter().take(2048).filter(|byte| **byte != 0).map(u8::to_ascii_lowercase).collect();
        let (start, name) = (String::from_utf8_lossy(&start), self.name.to_ascii_lowercase());
        ["<!doctype html", "<html"].iter().any(|mark| start.contains(mark))
            || [".html", ".htm", ".xhtml"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
    }
}

impl fmt::Debug for Attached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({} bytes)", self.name, self.bytes.len())
    }
}

impl EmitOptions {
    /// Without the secrets and row values that a pasted error or a signed URL may hold.
    pub fn cleaned(&self) -> Self {
        let mut clean = Self { error: self.error.as_deref().map(clean_message), ..self.clone() };
        clean.snapshots.iter_mut().for_each(|it| it.value = without_credentials(&it.value));
        let [given, left] =
            [self, &clean].map(|it| Vec::from_iter(it.error.iter().flat_map(|it| it.split_whitespace())));
        let changed = [("--error", given != left), ("--snapshot", clean.snapshots != self.snapshots)];
        clean.removed.extend(changed.iter().filter(|(_, changed)| *changed).map(|(name, _)| name.to_string()));
        clean
    }

    /// Sets one option by its flag's name, with `-` or `_`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Invalid> {
        if value.trim().is_empty() {
            return Err(Invalid(format!("{name} is empty; give it a value, or leave it out")));
        }
        let text = Some(value.to_owned());
        match name.replace('_', "-").as_str() {
            "control" => self.control = Some(value.parse()?),
            "cde" => self.cde = Some(value.parse()?),
            "at" => self.at = Some(Time::from_user(value)?),
            "for" => self.scheduled_for = Some(Time::from_user(value)?),
            "source" => self.source = text,
            "engine" => self.engine = text,
            "engine-version" => self.engine_version = text,
            "run-id" => self.run_id = text,
            "runner" => self.runner = text,
            "git-sha" => self.git_sha = text,
            "environment" | "env" => self.environment = text,
            "rule-version" => self.rule_version = text,
            "dataset" => self.dataset = text,
            "snapshot" => self.snapshots.push(ForDataset::parse(value, |pointer| Ok(pointer.into()))?),
            "snapshot-at" => self.snapshot_times.push(ForDataset::parse(value, Time::from_user)?),
            "input-hash" => self.inputs.push(ForDataset::parse(value, str::parse)?),
            "error" => self.error = text,
            _ => return Err(Invalid(format!("{name:?} is not an option; `tickmark emit --help` lists them"))),
        }
        Ok(())
    }
}
