//! What the report holds.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Serialize;
use tickmark_archive::verify::Listed;
use tickmark_evidence::{
    ControlId, Time,
    access::{Access, CredentialKind, Role},
    checkpoint::Checkpoint,
    direct::{Coverage, LogKind},
    draw::Method,
    engagement::{Added, State, Withdrawal},
    incident,
    period::Period,
    sign_off::{Meaning, Standing},
    words::count,
};

use super::{Figures, Witnessed};
use crate::corrections::{Applied, Deviations};

/// All of it follows from the checkpoint, the period and the reader's scope, but for damage and witnesses' refusals.
#[derive(Serialize)]
pub struct Report {
    pub company: String,
    pub period: Period,
    /// In UTC.
    pub first_day: Date,
    pub last_day: Date,
    pub checkpoint: Checkpoint,
    /// The checkpoint as an address names it.
    pub checkpoint_id: String,
    /// When its heads were taken.
    pub as_of: Time,
    /// The reader's controls; empty for all.
    pub limited_to: Vec<ControlId>,
    pub access: Figures,
    pub engagements: Vec<EngagementRow>,
    pub grants: Vec<GrantRow>,
    pub selections: Selections,
    /// The days whose incidents are counted.
    pub incidents_in: Period,
    pub controls: Vec<ControlStatus>,
    /// `None` if it could not be read, which `damage` then explains.
    pub direct_access: Option<Direct>,
    /// `None` if the archive was never verified.
    pub verification: Option<Verified>,
    pub explanations: Vec<Explained>,
    pub witnesses: Witnessed,
    /// What was found damaged while this report was read.
    pub damage: Vec<String>,
    /// People's events, each with its item if that is no longer hidden.
    #[serde(skip)]
    pub events: Vec<(Access, Option<String>)>,
}

#[derive(Serialize)]
pub struct EngagementRow {
    pub name: String,
    pub state: State,
    pub people: Vec<String>,
    /// Empty for all.
    pub controls: Vec<ControlId>,
    pub period: Period,
    pub opens: Time,
    /// When it ends, which a revocation brings forward from `granted_until`.
    pub closes: Time,
    pub granted_until: Time,
    pub additions: Vec<Added>,
    pub withdrawals: Vec<(Time, Withdrawal)>,
    pub granted_by: String,
    pub approved_by: Option<String>,
}

/// One person's part in an engagement, or a token or link outside any.
#[derive(Serialize)]
pub struct GrantRow {
    pub subject: String,
    pub role: Role,
    pub engagement: Option<String>,
    pub credential: Option<String>,
    pub kind: Option<CredentialKind>,
    pub from: Time,
    pub until: Time,
    pub state: &'static str,
    /// `None` if it was never used.
    pub last_used: Option<Time>,
}

/// What auditors selected, once their access has ended.
#[derive(Default, Serialize)]
pub struct Selections {
    /// How many of the auditors' events keep their item hidden.
    pub hidden: u64,
    pub samples: Vec<Selection>,
    pub reads: Vec<Read>,
}

#[derive(Serialize)]
pub struct Selection {
    pub sample: String,
    pub at: Time,
    pub subject: String,
    pub engagement: Option<String>,
    pub control_id: ControlId,
    pub period: Period,
    pub method: Method,
    pub seed: String,
    pub items: Vec<String>,
}

#[derive(Serialize)]
pub struct Read {
    pub at: Time,
    pub subject: String,
    pub engagement: Option<String>,
    pub address: String,
}

#[derive(Serialize)]
pub struct ControlStatus {
    pub control_id: ControlId,
    pub title: Option<String>,
    pub owner: Option<String>,
    /// If so, its sign-offs and incidents are unknown.
    pub damaged: bool,
    /// One for each quarter that has ended and in which it was in effect.
    pub sign_offs: Vec<QuarterStatus>,
    /// Those not resolved, oldest first.
    pub incidents: Vec<OpenIncident>,
    /// In the days whose incidents are counted.
    pub deviations: Deviations,
    pub corrections: Vec<Applied>,
}

#[derive(Serialize)]
pub struct QuarterStatus {
    pub quarter: Period,
    pub signed: Option<SignedAs>,
}

#[derive(Serialize)]
pub struct SignedAs {
    pub meaning: Meaning,
    pub standing: Standing,
    pub by: String,
    pub at: Time,
    /// Made with a one-time link.
    pub weaker: bool,
    /// Made through a provider that cannot sign someone in afresh.
    pub not_fresh: bool,
}

#[derive(Serialize)]
pub struct OpenIncident {
    pub since: Time,
    pub items: u64,
    pub state: incident::State,
    pub age_days: u64,
    pub overdue: bool,
}

#[derive(Serialize)]
pub struct Direct {
    pub coverage: BTreeMap<LogKind, Coverage>,
    /// The gravest first, and of those the busiest.
    pub visitors: Vec<DirectVisitor>,
    /// The requests of Tickmark's own portal and emitter.
    pub own_requests: u64,
    pub caveats: Vec<String>,
}

#[derive(Serialize)]
pub struct DirectVisitor {
    pub who: String,
    pub target: String,
    pub reads: u64,
    pub writes: u64,
    pub refused: u64,
    pub first: Time,
    pub last: Time,
    /// Every request was a read by one of AWS's own scanners.
    pub scanner: bool,
    /// Every request was a look at the bucket's settings.
    pub settings_only: bool,
}

/// The last sealed verification.
#[derive(Serialize)]
pub struct Verified {
    pub at: Time,
    pub records: u64,
    pub findings: u64,
    pub unchecked: u64,
    pub coverage: tickmark_archive::verify::Coverage,
    /// Empty for a reader with a limited scope.
    pub listed: Vec<Listed>,
    /// How many earlier ones, from the period's start on, had findings.
    pub earlier_with_findings: u64,
}

#[derive(Serialize)]
pub struct Explained {
    pub finding_id: String,
    pub kind: String,
    pub subject: String,
    pub text: String,
    pub by: String,
    pub at: Time,
}

impl GrantRow {
    pub fn is_token(&self) -> bool {
        self.kind == Some(CredentialKind::Token)
    }

    /// Why the committee should look at it, if it should.
    pub fn remarks(&self) -> Vec<&'static str> {
        let is_outside =
            self.engagement.is_none() && (self.role == Role::Auditor || self.is_token() && self.role != Role::Emitter);
        let remarks = [
            (is_outside, "outside any engagement"),
            (self.last_used.is_none(), "unused"),
            (["expired", "revoked"].contains(&self.state), self.state),
        ];
        remarks.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
    }
}

impl QuarterStatus {
    pub fn words(&self) -> String {
        let Some(it) = &self.signed else { return "Not signed".into() };
        let overtaken = if it.standing == Standing::Current { "" } else { ", overtaken" };
        let how = match () {
            () if it.weaker => " (by link)",
            () if it.not_fresh => " (no fresh sign-in)",
            () => "",
        };
        format!("{}{overtaken}{how}", it.meaning.words())
    }
}

impl Report {
    /// What is known of findings, and whether all is well.
    pub fn verdict(&self) -> (bool, String) {
        let (is_well, words) = self.last_verification();
        match self.witnesses.alarms().next() {
            Some(_) => (false, format!("A witness's refusal stands. {words}")),
            None => (is_well, words),
        }
    }

    fn last_verification(&self) -> (bool, String) {
        let Some(it) = &self.verification else {
            return (false, "Never verified: nothing is known about findings. Run `tickmark verify --seal`.".into());
        };
        let found = match (it.findings, it.unchecked) {
            (0, 0) => "No findings".into(),
            (0, n) => format!("No findings, but {} could not be checked,", count(n, "object")),
            (n, _) => count(n, "finding"),
        };
        let days = (self.as_of.second() - it.at.second()).max(0) / tickmark_evidence::time::DAY;
        let is_stale = days >= 2;
        let share = if it.coverage.whole { "" } else { ", a part of the archive," };
        let mut words = format!("{found} when {}{share} were checked on {}", count(it.records, "record"), day(it.at));
        words += &if is_stale { format!(", {days} days before this checkpoint.") } else { ".".into() };
        if !it.coverage.whole || it.coverage.some_archived {
            words += &format!(" {}", it.coverage.words(self.as_of));
        }
        if it.earlier_with_findings > 0 {
            words += &format!(" {} had findings.", count(it.earlier_with_findings, "earlier verification"));
        }
        (
            it.findings + it.unchecked + it.earlier_with_findings == 0
                && !is_stale
                && !it.coverage.is_overdue(self.as_of),
            words,
        )
    }

    /// Each as its kind, subject, detail and explanation: today's damage, the last findings, then those explained before.
    pub fn finding_rows(&self) -> Vec<[String; 4]> {
        let said = |it: &Explained| format!("{} ({}, {})", it.text, it.by, day(it.at));
        let kind = |kind: &str| kind.replace('_', " ");
        let listed = || self.verification.iter().flat_map(|it| &it.listed);
        let met = self.damage.iter().map(|why| ["met while reading".into(), why.clone(), why.clone(), "None".into()]);
        let found = listed().map(|it| {
            let explained = self.explanations.iter().rfind(|said| said.finding_id == it.id);
            [kind(&it.kind), it.subject.clone(), it.detail.clone(), explained.map_or("None".into(), said)]
        });
        let others = self.explanations.iter().filter(|said| listed().all(|it| it.id != said.finding_id));
        met.chain(found).chain(others.map(|it| [kind(&it.kind), it.subject.clone(), String::new(), said(it)])).collect()
    }
}

/// `Covers 2026-07-01 to 2026-07-31; 61 days not imported`.
pub fn covered_days(coverage: &Coverage) -> String {
    let days = |spans: &[(Date, Date)]| spans.iter().map(|(from, to)| (*to - *from).get_days() as u64 + 1).sum::<u64>();
    if [&coverage.covered, &coverage.stated, &coverage.partly_covered].iter().all(|it| it.is_empty()) {
        return "Not imported: nothing is known".into();
    }
    let some = |words: &str, spans: &[(Date, Date)]| match spans {
        [] => None,
        [(from, to)] if from != to => Some(format!("{from} to {to} {words}")),
        _ => Some(format!("{} {words}", count(days(spans), "day"))),
    };
    let parts = [
        (!coverage.not_covered.is_empty())
            .then(|| format!("{} not imported", count(days(&coverage.not_covered), "day"))),
        some("covered", &coverage.covered),
        some("on the operator's word", &coverage.stated),
        some("in part", &coverage.partly_covered),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// `2026-09-15`, in UTC.
pub fn day(time: Time) -> String {
    time.date_in(&jiff::tz::TimeZone::UTC).to_string()
}
