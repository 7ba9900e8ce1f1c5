//! A run as it is sealed: its entry, its manifest and its rule set.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    ControlId, Digest, Time, canonical,
    entry::{Body, Sealed},
    existing::{ExistingRecord, RUN_SPAN},
    record::{CheckResult, Hashed, Record},
    time::MINUTE,
    verdict::{Doubt, require},
};

/// How far two machines' clocks may differ before a time counts as being in the future.
pub const CLOCK_SKEW: i64 = 5 * MINUTE;

/// Where an object lies and what it must hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ObjectRef {
    pub key: String,
    pub sha256: Digest,
    /// The store's version id, where it has them.
    pub version: Option<String>,
}

/// `fail` leaves out the warnings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub pass: u32,
    pub fail: u32,
    pub warn: u32,
    pub exception: u32,
}

impl Counts {
    /// Counts results, each with whether it is a warning.
    pub fn of(results: impl IntoIterator<Item = (CheckResult, bool)>) -> Self {
        let mut counts = Self::default();
        for result in results {
            *match result {
                (CheckResult::Pass, _) => &mut counts.pass,
                (CheckResult::Fail, false) => &mut counts.fail,
                (CheckResult::Fail, true) => &mut counts.warn,
                (CheckResult::Exception, _) => &mut counts.exception,
            } += 1;
        }
        counts
    }

    pub fn total(self) -> u64 {
        [self.pass, self.fail, self.warn, self.exception].into_iter().map(u64::from).sum()
    }

    pub fn result(self) -> CheckResult {
        match self {
            Self { fail: 0, warn: 0, exception: 0, pass: 1.. } => CheckResult::Pass,
            Self { fail: 0, warn: 0, .. } => CheckResult::Exception,
            _ => CheckResult::Fail,
        }
    }
}

/// The body of a `run` entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub control_id: ControlId,
    /// See [`identity`].
    pub identity: Digest,
    pub time: Time,
    pub scheduled_for: Option<Time>,
    pub environment: Option<String>,
    pub engine: String,
    pub engine_version: Option<String>,
    pub source: String,
    pub source_version: Option<String>,
    pub batch: Option<String>,
    pub run_id: String,
    /// A digest of all the execution's outcomes, whatever controls and flags they were sealed under.
    pub outcomes: Digest,
    pub result: CheckResult,
    pub counts: Counts,
    /// A digest of which checks did not pass; `None` if all did.
    pub failing: Option<Digest>,
    /// How many records carry an input hash.
    pub inputs_hashed: u32,
    /// The key that signed the records.
    pub key_id: String,
    pub rules: ObjectRef,
    pub manifest: ObjectRef,
    pub retention_expires: Time,
    /// Another emitter wrote its records, and the log vouches for them only from this entry's sealing on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
}

impl Body for Run {
    const KIND: &'static str = "run";

    fn interval(&self) -> Option<(Time, Time)> {
        Some((self.slot_time(), self.slot_time()))
    }
}

/// The digest of a run's record ids, each followed by a line feed.
pub fn identity<'a>(evidence_ids: impl IntoIterator<Item = &'a str>) -> Digest {
    Digest::of(evidence_ids.into_iter().flat_map(|id| [id, "\n"]).collect::<String>())
}

/// A run's `failing` and `inputs_hashed`.
pub fn summary_of<'a>(records: impl Iterator<Item = &'a Record> + Clone) -> (Option<Digest>, u32) {
    let failing: BTreeSet<_> =
        records.clone().filter(|it| it.result != CheckResult::Pass).map(|it| &it.rule.key).collect();
    let hashed = records.filter(|it| it.input_state.input_hash.is_some()).count() as u32;
    ((!failing.is_empty()).then(|| canonical::digest(&failing)), hashed)
}

/// A run that names no environment counts as production.
pub fn is_production(environment: Option<&str>) -> bool {
    environment.is_none_or(|name| ["production", "prod", "prd"].iter().any(|it| name.eq_ignore_ascii_case(it)))
}

/// The entries among `runs` whose execution is also sealed with other results.
pub fn conflicting<'a>(runs: impl IntoIterator<Item = &'a Sealed<Run>>) -> BTreeSet<u64> {
    let executions = runs.into_iter().into_group_map_by(|run| run.body.execution());
    let disagreeing = executions.into_values().filter(|runs| !runs.iter().map(|it| it.body.outcomes).all_equal());
    disagreeing.flatten().map(|run| run.index).collect()
}

impl Sealed<Run> {
    /// All that can be checked without its objects.
    pub fn check(&self) -> Result<(), Doubt> {
        self.check_time()?;
        require(self.body.adds_up(), || "its result does not follow from its counts".into())
    }

    /// Fails if it was sealed before it ran, or ran before the slot that it claims, by more than an emitter allows.
    pub fn check_time(&self) -> Result<(), Doubt> {
        let (Self { sealed_at, body: run, .. }, slot) = (self, self.body.slot_time());
        require(run.time <= sealed_at.plus(CLOCK_SKEW), || {
            format!("it claims to have run at {}, but was sealed before that, at {sealed_at}", run.time)
        })?;
        require(slot <= run.time.plus(CLOCK_SKEW), || {
            format!("it claims the slot at {slot}, but ran before that, at {}", run.time)
        })
    }
}

impl Run {
    /// The time that decides its slot and its period.
    pub fn slot_time(&self) -> Time {
        self.scheduled_for.unwrap_or(self.time)
    }

    pub fn is_production(&self) -> bool {
        is_production(self.environment.as_deref())
    }

    /// Runs that agree in this come from one execution.
    pub fn execution(&self) -> (&str, Option<&str>, &str) {
        (&self.source, self.batch.as_deref(), &self.run_id)
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.execution() == other.execution() && self.outcomes != other.outcomes
    }

    /// A run that held no check has one record that says so.
    fn adds_up(&self) -> bool {
        let (result, total) = (self.counts.result(), self.counts.total());
        (self.result, self.failing.is_none()) == (result, result == CheckResult::Pass)
            && u64::from(self.inputs_hashed).max(1) <= total
    }

    /// The manifest, if these are its bytes and it says of the run what the entry says.
    pub fn open_manifest(&self, bytes: &[u8]) -> Result<Manifest, Doubt> {
        require(Digest::of(bytes) == self.manifest.sha256, || "the manifest is not the one that was sealed".into())?;
        let manifest: Manifest = from_json(bytes).ok_or_else(|| Doubt::Failed("the manifest is malformed".into()))?;
        let counts = Counts::of(manifest.records.iter().map(|it| (it.result, it.warning)));
        let agrees = identity(manifest.records.iter().map(|it| it.evidence_id.as_str())) == self.identity
            && counts == self.counts
            && self.adds_up();
        require(agrees, || "the log entry and the manifest disagree on the run's records or result".into())?;
        Ok(manifest)
    }

    /// The record, if these are its bytes and it says what the manifest and the entry say.
    pub fn open_record(&self, listed: &ListedRecord, bytes: &[u8]) -> Result<Record, Doubt> {
        self.open_hashed(listed, &Hashed::new(bytes))
    }

    pub fn open_hashed(&self, listed: &ListedRecord, hashed: &Hashed) -> Result<Record, Doubt> {
        let Hashed { bytes, sha256: found, .. } = *hashed;
        require(found == listed.object.sha256, || {
            format!("its SHA-256 is {found}, but {} was sealed", listed.object.sha256)
        })?;
        let (record, span) = match self.adopted {
            true => (ExistingRecord::read(bytes).ok().map(|it| it.record), RUN_SPAN),
            false => (from_json(bytes), 0),
        };
        let record: Record = record.ok_or_else(|| Doubt::Failed("it is malformed".into()))?;
        let agrees = (&record.evidence_id, record.result, record.is_warning())
            == (&listed.evidence_id, listed.result, listed.warning)
            && (&record.control_id, record.scheduled_for) == (&self.control_id, self.scheduled_for)
            && (self.time..=self.time.plus(span)).contains(&record.timestamp_utc)
            && (&record.engine.source, &record.engine.environment) == (&self.source, &self.environment);
        require(agrees, || "it disagrees with its run on its id, control, time, source or result".into())?;
        Ok(record)
    }

    /// Fails unless the entry sums these records up truly. It says nothing unless they are all of the run's.
    pub fn check_summary<'a>(&self, records: impl Iterator<Item = &'a Record> + Clone) -> Result<(), Doubt> {
        let is_whole = records.clone().count() as u64 == self.counts.total();
        require(!is_whole || summary_of(records) == (self.failing, self.inputs_hashed), || {
            "the log entry and the records disagree on which checks did not pass, or on how many inputs are hashed"
                .into()
        })
    }

    pub fn open_rules(&self, bytes: &[u8]) -> Result<RuleSet, Doubt> {
        require(Digest::of(bytes) == self.rules.sha256, || "the rule set is not the one that was sealed".into())?;
        serde_json::from_slice(bytes).map_err(|_| Doubt::Failed("the rule set is malformed".into()))
    }
}

/// Checking the encoding once is faster than string by string.
fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_str(str::from_utf8(bytes).ok()?).ok()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub records: Vec<ListedRecord>,
    pub attachments: Vec<Attachment>,
    /// The digest of the engine's file as it was given; `None` for a crash that left none.
    pub original_sha256: Option<Digest>,
    /// The names of what was removed from it.
    pub removed: Vec<String>,
    pub notes: Vec<String>,
    /// The token's subject, where the run came through the API.
    pub sent_by: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "FlatRecord")]
pub struct ListedRecord {
    pub evidence_id: String,
    pub result: CheckResult,
    pub warning: bool,
    #[serde(flatten)]
    pub object: ObjectRef,
}

/// Reading through `flatten` buffers every member first.
#[derive(Deserialize)]
struct FlatRecord {
    evidence_id: String,
    result: CheckResult,
    warning: bool,
    key: String,
    sha256: Digest,
    version: Option<String>,
}

impl From<FlatRecord> for ListedRecord {
    fn from(FlatRecord { evidence_id, result, warning, key, sha256, version }: FlatRecord) -> Self {
        Self { evidence_id, result, warning, object: ObjectRef { key, sha256, version } }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    /// `engine_output` or `attached`.
    pub role: String,
    pub size: u64,
    #[serde(flatten)]
    pub object: ObjectRef,
}

/// What a run checked, without what it found. It stays the same for as long as nobody changes the rules.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleSet {
    pub rules: Vec<RuleSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleSummary {
    pub key: String,
    pub name: String,
    pub rule_id: String,
    pub version: Option<String>,
    pub dataset: Option<String>,
    pub column: Option<String>,
    /// As configured, whatever the outcome.
    pub severity: Option<String>,
    pub thresholds: Option<Map<String, Value>>,
}
