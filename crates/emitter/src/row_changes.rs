//! Sealing a batch of row changes as a run. Its checks are made here, against the batches that the log holds.

use std::{collections::BTreeMap, io::Read};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tickmark_archive::Snapshot;
use tickmark_engines::{Check, Execution, Outcome};
use tickmark_evidence::{
    ControlId, Digest, Invalid, LogName, Time, canonical, layout, record::CheckResult, run::Attachment,
};
use tickmark_tables::changes::{
    Batch, Claim, ENGINE, Report, SOURCE, Tally, Verdict,
    sent::{self, Heading},
};

use crate::{
    Attached, EmitOptions, Emitter, Error, Plan, Receipt, Registry, Result, SealedRun, Submission, Why,
    earlier_batches::Earlier, refuse,
};

/// No sender can give an attachment this role.
pub(crate) const ROLE: &str = "engine_output";
pub(crate) const SUMMARY: &str = "batch.json";
pub(crate) const KEYS: &str = "keys.bin";
pub(crate) const CHUNK_PREFIX: &str = "changes-";
const FINDINGS: &str = "findings.json";
/// A record names this many findings, by their `change_seq` alone.
const NAMED_FINDINGS: usize = 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    format: u8,
    pub mask_key: Option<String>,
    pub tables: BTreeMap<String, Tally>,
}

impl Registry {
    /// The controls in the sender's scope that take row changes.
    pub fn claims(&self, now: Time) -> Vec<Claim> {
        let in_scope = self.definitions().filter(|it| it.row_changes.is_some() && self.allows(&it.control_id));
        let claims = in_scope.filter_map(|it| {
            Some(Claim {
                control_id: it.control_id.clone(),
                rules: it.match_rules.clone(),
                has_ended: it.effective_to.zip(it.zone().ok()).is_some_and(|(to, zone)| to < now.date_in(&zone)),
                settings: it.row_changes.clone()?,
            })
        });
        claims.collect()
    }
}

/// A batch that was read, with what its sender says of it.
struct Sent<'a> {
    heading: Heading,
    batch: Batch,
    /// The run's `batch`: `FIRST..LAST#DIGEST`.
    name: String,
    submission: &'a Submission<'a>,
    registry: &'a Registry,
    now: Time,
}

enum Step {
    Known(Box<SealedRun>),
    Due(Plan),
}

impl Emitter {
    /// Seals what [`sent::split`] wrote for one control.
    pub fn seal_changes(
        &self,
        from: impl Read,
        submission: &Submission,
        registry: &Registry,
        dry_run: bool,
    ) -> Result<Receipt> {
        let sent = Sent::read(from, submission, registry, self.vault.clock.now())?;
        let (control, log) = (&sent.heading.control_id, LogName::Control(sent.heading.control_id.clone()));
        let receipt_of = |run: SealedRun| Receipt { runs: vec![run], ..Receipt::default() };
        if dry_run {
            let view = self.vault.signed(&log)?.ok_or_else(|| Invalid(format!("{control} has no log")))?;
            return Ok(match self.step(&sent, &view.log)? {
                Step::Known(run) => receipt_of(*run),
                Step::Due(plan) => Receipt::dry_run(&plan),
            });
        }
        let mut receipt = Receipt::default();
        // If another writer commits first, the batch is checked again, against what that one sealed too.
        self.vault.append(&log, |writer| -> Result<_> {
            let mut plan = match self.step(&sent, &writer.snapshot)? {
                Step::Due(plan) => plan,
                Step::Known(run) => {
                    receipt = receipt_of(*run);
                    return Ok(Vec::new());
                }
            };
            let mut entries = Vec::new();
            for run in &mut plan.runs {
                let settings = writer.catalog.settings();
                let until = settings
                    .kept_until(self.vault.clock.now().max(writer.floor()), settings.years_under(&run.regulations));
                for (number, chunk) in (1..).zip(sent.batch.chunks()) {
                    let bytes = chunk?;
                    let key = layout::attachment_key(control, run.first().timestamp_utc, Digest::of(&bytes));
                    let (name, size) = (format!("{CHUNK_PREFIX}{number:04}.jsonl.gz"), bytes.len() as u64);
                    let object = self.place_until(&[(key, bytes.as_slice())], until)?.remove(0);
                    run.manifest.attachments.push(Attachment { name, role: ROLE.into(), size, object });
                }
                for stored in self.store_until(&writer.catalog, &[&*run], until)? {
                    entries.push(writer.entry_after(&stored.run, stored.run.time)?);
                }
                receipt = receipt_of(SealedRun { new: true, entry: Some(writer.snapshot.size()), ..(&*run).into() });
            }
            receipt.warnings = plan.warnings;
            Ok(entries)
        })?;
        self.follow(control);
        Ok(receipt)
    }

    fn step(&self, sent: &Sent, log: &Snapshot) -> Result<Step> {
        let earlier = Earlier::read(&self.vault, log, sent.submission.options.environment.as_deref())?;
        if let Some(run) = earlier.named(&sent.name)? {
            return Ok(Step::Known(Box::new(run)));
        }
        if let Some(key) = &sent.heading.mask_key
            && earlier.mask_key()?.is_some_and(|first| first != *key)
        {
            return refuse(format!(
                "it is masked under another key than the batches that {} holds, so no row could be followed; \
                 restore that control's mask key, which is never rotated",
                sent.heading.control_id
            ));
        }
        sent.plan(&earlier.check(&sent.batch)?).map(Step::Due)
    }
}

impl<'a> Sent<'a> {
    fn read(from: impl Read, submission: &'a Submission<'a>, registry: &'a Registry, now: Time) -> Result<Self> {
        let (options, claims) = (submission.options, registry.claims(now));
        let claim_of = |control: &ControlId| match claims.iter().find(|it| it.control_id == *control) {
            _ if !registry.allows(control) => Err(Error::OutOfScope(Some(control.clone()))),
            _ if options.control.as_ref().is_some_and(|named| named != control) => {
                refuse(format!("the batch was made for {control}; leave out the control, or name that one"))
            }
            Some(claim) => Ok(claim),
            None => refuse(format!("{control} takes no row changes; give it change_key and clear_columns")),
        };
        let (heading, batch) = sent::read(from, |control| claim_of(control).map(|claim| &claim.settings))?;
        let (claim, source) = (claim_of(&heading.control_id)?, options.source.as_deref().unwrap_or(SOURCE));
        let is_foreign = |table: &&String| options.control.is_none() && !claim.matches(source, table);
        if let Some(table) = batch.report.tables.keys().find(is_foreign) {
            return refuse(format!(
                "no match rule of {} takes the table {table:?}; emit the export again",
                claim.control_id
            ));
        }
        let name = match (batch.span(), options.at) {
            (Some((first, last)), _) => format!("{first}..{last}#{}", batch.digest),
            (None, Some(at)) => format!("..#{}", Digest::of(format!("{}\n{at}", batch.digest))),
            (None, None) => return refuse("it holds no change; to seal that, give the export's time with --at"),
        };
        Ok(Self { heading, batch, name, submission, registry, now })
    }

    fn plan(&self, report: &Report) -> Result<Plan> {
        let (given, control) = (self.submission.options, self.heading.control_id.clone());
        let execution = Execution {
            engine: ENGINE.into(),
            source: SOURCE.into(),
            run_id: Digest::of(&self.name).short(),
            batch: Some(self.name.clone()),
            started_at: self.batch.time.parse().ok().filter(|_| given.at.is_none()),
            checks: report.verdicts().iter().map(|verdict| check(verdict, report)).collect(),
            ..Execution::default()
        };
        // One export gives a batch for each of its controls, and the attached files come with every one.
        let is_for_it = given.attaching([&control].into()).is_ok();
        let attached = if is_for_it { self.submission.attached } else { &[] };
        let options = EmitOptions { control: Some(control), ..given.cleaned() };
        let submission = Submission { options: &options, attached, ..*self.submission };
        let mut plan = submission.plan_of(&[execution], self.registry, self.now)?;
        let summary = Summary { format: 1, mask_key: self.heading.mask_key.clone(), tables: report.tables.clone() };
        let findings: Vec<_> = report.findings().collect();
        let listed = canonical::to_string(&json!({ "findings": findings, "unlisted": report.unlisted }));
        let mut files = vec![(SUMMARY, canonical::to_string(&summary).into_bytes()), (KEYS, self.batch.keys.clone())];
        files.extend((!findings.is_empty()).then(|| (FINDINGS, listed.into_bytes())));
        if let Some(run) = plan.runs.first_mut() {
            run.attachments.extend(files.into_iter().map(|(name, bytes)| (ROLE, Attached::new(name, bytes))));
            run.reasons.fill(if given.control.is_some() { Why::Flag } else { Why::MatchRule });
        }
        Ok(plan)
    }
}

/// Records reach the index and alerts, so they hold counts and positions, and no value of a row.
fn check(verdict: &Verdict, report: &Report) -> Check {
    let tally = report.tables.get(&verdict.table).cloned().unwrap_or_default();
    let own = report.findings().filter(|it| it.table == verdict.table && it.kind.rule_id() == verdict.rule_id);
    let first: Vec<_> = own.take(NAMED_FINDINGS).map(|it| it.seq.as_str()).collect();
    let mut observed = match verdict.rule_id {
        "change_order" => json!({ "out_of_order": tally.out_of_order, "late": tally.late }),
        "change_repeats" => json!({ "repeats": tally.repeats }),
        _ => json!({
            "compared": tally.compared, "first_seen": tally.first_seen, "key_only_deletes": tally.key_only_deletes,
            "without_before_image": tally.without_before_image,
        }),
    };
    let has_verdict = verdict.result != CheckResult::Exception;
    if has_verdict {
        observed["value"] = verdict.found.into();
    }
    if !first.is_empty() {
        observed["first_at_change_seq"] = first.into();
    }
    Check {
        key: format!("{}/{}", verdict.table, verdict.rule_id),
        name: verdict.name.into(),
        rule_id: verdict.rule_id.into(),
        thresholds: Some(Map::from_iter([("max".into(), Value::from(0)), ("key".into(), tally.key.into())])),
        dataset: Some(verdict.table.clone()),
        outcome: match verdict.result {
            CheckResult::Pass => Outcome::Pass,
            CheckResult::Fail => Outcome::Fail,
            CheckResult::Exception => Outcome::Error,
        },
        message: verdict.doubt.as_ref().map(|why| format!("Could not be checked: {why}.")),
        observed: observed.as_object().cloned().unwrap_or_default(),
        row_count: Some(tally.changes),
        ..Check::default()
    }
}
