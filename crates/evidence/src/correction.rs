//! Corrections: the company's approved statement that the registry or a run's label was wrong.
//!
//! A [`Proposal`] waits in the `grants` log, where it changes no population and no pack. Its approval seals
//! [`Correction`]s in the controls' logs. These lie over the facts: an item keeps its status, and gains `corrected`.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{
    ControlId, Digest, Invalid, LogName, Time,
    catalog::Catalog,
    definition::Frequency,
    entry::{Body, Leaf, Opening, Sealed},
    heads::HeadOpening,
    merkle::{Head, leaf_hash, verify_consistency_proof, verify_inclusion_proof},
    period::Period,
    run::{Run, is_production},
    verdict::{Doubt, require},
};

/// A proposal's entry in the `grants` log, written `COR-17`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct ProposalId(pub u64);

impl fmt::Display for ProposalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "COR-{}", self.0)
    }
}

impl FromStr for ProposalId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let entry = text.trim().to_ascii_uppercase().strip_prefix("COR-").and_then(|it| it.parse().ok());
        entry.map(Self).ok_or_else(|| Invalid(format!("{text:?} is not a correction's id; write it like COR-17")))
    }
}

/// Who proposed or decided, and when.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Act {
    pub by: String,
    pub at: Time,
    /// The name was given on the command line, so it is only the operator's statement.
    pub stated: bool,
}

impl Act {
    pub fn is_by(&self, name: &str) -> bool {
        let letters = |name: &str| name.split_ascii_whitespace().join(" ").to_ascii_lowercase();
        letters(&self.by) == letters(name)
    }
}

impl fmt::Display for Act {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.by, if self.stated { " (as the operator states)" } else { "" })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Claim {
    /// What is not given is as it was sealed.
    Schedule {
        frequency: Option<Frequency>,
        effective_to: Option<Date>,
        exempt_dates: Vec<Date>,
    },
    NotProduction {
        environment: String,
    },
    BelongsTo {
        control: ControlId,
    },
    /// The other half of `BelongsTo`, in the log of the control that the run was meant for.
    Received {
        control: ControlId,
        proof: Box<RunPlace>,
    },
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Schedule { frequency, effective_to, exempt_dates } => {
                let parts = [
                    frequency.map(|it| format!("was really due {it}")),
                    effective_to.map(|it| format!("really ended on {it}")),
                    (!exempt_dates.is_empty()).then(|| format!("was not due on {}", exempt_dates.iter().join(", "))),
                ];
                write!(f, "The control {}", parts.iter().flatten().join(", and "))
            }
            Self::NotProduction { environment } => write!(f, "The run was of {environment}, not of production"),
            Self::BelongsTo { control } => write!(f, "The run belongs to {control}"),
            Self::Received { control, .. } => write!(f, "A run that was sealed under {control} belongs here"),
        }
    }
}

/// Proves a run of another log by the catalog's heads, which tie it to the one history that the reader has pinned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunPlace {
    pub index: u64,
    pub leaf: String,
    pub opening: Opening,
    /// The catalog's entry whose heads hold the run, and the other log's place in them.
    pub heads: u64,
    pub pin: HeadOpening,
    /// A head of that log which extends the pinned one and includes the run.
    pub head: Head,
    pub consistency: Vec<Digest>,
    pub inclusion: Vec<Digest>,
}

impl RunPlace {
    /// The run, on this place's own word.
    pub fn run(&self) -> Result<Sealed<Run>, Doubt> {
        Leaf::parse(&self.leaf)?.open(self.index, Some(&self.opening))
    }

    fn verify(&self, catalog: &Catalog, control: &ControlId) -> Result<Sealed<Run>, Doubt> {
        let withheld = || Doubt::Failed(format!("the heads of catalog entry {} are withheld", self.heads));
        let heads = catalog.heads_at(self.heads).ok_or_else(withheld)?;
        let pinned = self.pin.pinned.as_ref().map(|it| it.head);
        let is_pinned = self.pin.verify(&LogName::Control(control.clone()), heads.root)
            && pinned
                .is_some_and(|it| self.index < it.size && verify_consistency_proof(&self.consistency, it, self.head))
            && verify_inclusion_proof(&self.inclusion, self.head, self.index, leaf_hash(&self.leaf));
        require(is_pinned, || format!("the log of {control} does not hold its run"))?;
        let run = self.run()?;
        run.check()?;
        require(run.body.control_id == *control && run.body.is_production(), || {
            format!("its run is no production run of {control}")
        })?;
        Ok(run)
    }
}

/// An approved correction. A proposal about several runs becomes one for each, all with its `id`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub control_id: ControlId,
    pub id: ProposalId,
    /// A schedule's is about the slots that start from `from` to `to`. For a run, both are its slot time.
    pub from: Time,
    pub to: Time,
    pub claim: Claim,
    /// The entry of the run that it takes out of this log's slots.
    pub run: Option<u64>,
    pub reason: String,
    pub proposed: Act,
    pub approved: Act,
}

impl Body for Correction {
    const KIND: &'static str = "correction";

    fn interval(&self) -> Option<(Time, Time)> {
        Some((self.from, self.to))
    }
}

impl Correction {
    pub fn check(&self, log_of: &ControlId, catalog: &Catalog) -> Result<(), Doubt> {
        require(self.control_id == *log_of, || "it is of another control".into())?;
        require(!self.proposed.is_by(&self.approved.by), || "its proposer approved it".into())?;
        let is_whole = match &self.claim {
            Claim::Schedule { .. } => self.run.is_none(),
            Claim::NotProduction { environment } => self.run.is_some() && !is_production(Some(environment)),
            Claim::BelongsTo { control } => self.run.is_some() && *control != self.control_id,
            Claim::Received { control, proof } => {
                let time = proof.verify(catalog, control)?.body.slot_time();
                self.run.is_none() && *control != self.control_id && (self.from, self.to) == (time, time)
            }
        };
        require(is_whole, || "it is malformed".into())
    }

    pub fn holds(&self, time: Time) -> bool {
        (self.from..=self.to).contains(&time)
    }

    pub fn place(&self) -> Option<&RunPlace> {
        if let Claim::Received { proof, .. } = &self.claim { Some(proof) } else { None }
    }
}

impl Sealed<Correction> {
    /// The run that it brings in. That has no entry of its own in this log, so it goes by the correction's.
    pub fn received(&self) -> Option<Sealed<Run>> {
        Some(Sealed { index: self.index, ..self.body.place()?.run().ok()? })
    }
}

/// A proposal as it was typed.
#[derive(Debug, Clone)]
pub struct Proposing {
    pub control: ControlId,
    pub period: Period,
    pub claim: Claim,
    /// As their engines name them. With none, [`Claim::BelongsTo`] is about all the period's runs.
    pub run_ids: Vec<String>,
    pub reason: String,
    pub by: String,
    /// Nobody signed in as `by`.
    pub stated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub control_id: ControlId,
    pub period: Period,
    pub claim: Claim,
    /// The entries of the runs that it is about.
    pub runs: Vec<u64>,
    pub reason: String,
    pub proposed: Act,
}

impl Body for Proposal {
    const KIND: &'static str = "proposal";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", content = "decided", rename_all = "snake_case")]
pub enum Outcome {
    Pending,
    Approved(Act),
    Declined(Act),
}

/// Takes a proposal off the approvers' queue. No population rests on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub proposal: ProposalId,
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl Body for Decision {
    const KIND: &'static str = "decision";
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Proposed {
    pub id: ProposalId,
    #[serde(flatten)]
    pub proposal: Proposal,
    #[serde(flatten)]
    pub outcome: Outcome,
}
