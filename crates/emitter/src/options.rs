//! What a sender adds to an engine's output. The command line's flags and the API's parameters are these.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tickmark_engines::{Check, clean_message, without_credentials};
use tickmark_evidence::{
    CdeId, ControlId, Digest, Invalid, Time, changes::Grounds, definition::glob_matches, record::Recipe,
};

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
    /// For a run whose file gives no duration.
    pub ended_at: Option<Time>,
    /// Globs on the controls that get the attached files.
    pub attach_to: Vec<String>,
    /// With the next two, the authorization of a change that the run may show.
    pub change_reason: Option<String>,
    pub change_ticket: Option<String>,
    pub change_approver: Option<String>,
    /// A sentence for the reader of the run, which only the server sets.
    #[serde(skip)]
    pub note: Option<String>,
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

impl EmitOptions {
    /// Without the secrets and row values that a pasted error or a signed URL may hold.
    pub fn cleaned(&self) -> Self {
        let mut clean = Self { error: self.error.as_deref().map(clean_message), ..self.clone() };
        clean.snapshots.iter_mut().for_each(|it| it.value = without_credentials(&it.value));
        for text in [&mut clean.change_reason, &mut clean.change_ticket, &mut clean.change_approver] {
            *text = text.as_deref().map(without_credentials);
        }
        let Self { source, run_id, runner, git_sha, dataset, rule_version, engine_version, removed, .. } = &mut clean;
        let texts = [
            ("--source", source),
            ("--run-id", run_id),
            ("--runner", runner),
            ("--git-sha", git_sha),
            ("--dataset", dataset),
            ("--rule-version", rule_version),
            ("--engine-version", engine_version),
        ];
        for (name, text) in texts {
            let masked = text.as_deref().map(without_credentials);
            removed.extend((masked != *text).then(|| name.to_owned()));
            *text = masked;
        }
        let [given, left] =
            [self, &clean].map(|it| Vec::from_iter(it.error.iter().flat_map(|it| it.split_whitespace())));
        let changed = [("--error", given != left), ("--snapshot", clean.snapshots != self.snapshots)];
        clean.removed.extend(changed.iter().filter(|(_, changed)| *changed).map(|(name, _)| name.to_string()));
        clean
    }

    /// `None` if none of the three is given.
    pub(crate) fn grounds(&self) -> Option<Result<Grounds, Invalid>> {
        let given = [&self.change_reason, &self.change_ticket, &self.change_approver].map(|it| it.as_deref());
        given.iter().any(Option::is_some).then(|| Grounds::new(given[0], given[1], given[2]))
    }

    /// Sets one option by its flag's name, with `-` or `_`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Invalid> {
        let text = Some(value.to_owned()).filter(|it| !it.trim().is_empty());
        // A job passes these from variables that are empty on most days.
        if text.is_none() && !name.starts_with("change") {
            return Err(Invalid(format!("{name} is empty; give it a value, or leave it out")));
        }
        match name.replace('_', "-").as_str() {
            "control" => self.control = Some(value.parse()?),
            "cde" => self.cde = Some(value.parse()?),
            "at" => self.at = Some(Time::from_user(value)?),
            "for" => self.scheduled_for = Some(Time::from_user(value)?),
            "ended-at" => self.ended_at = Some(Time::from_user(value)?),
            "attach-to" => self.attach_to.extend(value.split(',').map(|id| id.trim().to_owned())),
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
            "change-reason" => self.change_reason = text,
            "change-ticket" => self.change_ticket = text,
            "change-approver" => self.change_approver = text,
            "error" => self.error = text,
            _ => return Err(Invalid(format!("{name:?} is not an option; `tickmark emit --help` lists them"))),
        }
        Ok(())
    }
}
