//! Sealing an existing archive's records into their controls' logs, byte for byte and dated today.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde::Serialize;
use tickmark_archive::{
    Error, Result,
    existing::{Existing, Genuine, Surveyed},
    overlap,
    verify::{Finding, Kind, Report},
};
use tickmark_evidence::{
    ControlId, Digest, Invalid, LogName, Time,
    existing::{ExistingRecord, RUN_SPAN},
    record::Record,
    run::{Manifest, RuleSummary, Run, identity},
    schedule::Schedule,
    time::Window,
};

use crate::{Emitter, PlannedRun, Registry, records::Rules};

/// Runs that share their syncs and a checkpoint. A crash loses the work on these at most.
const RUNS_AT_ONCE: usize = 256;
const NOTE: &str = "Adopted from an existing archive. The log vouches for these records from the time of sealing, \
                    not from their own.";

/// A run's records as their emitter stored them.
#[derive(Debug)]
pub(crate) struct Originals {
    pub texts: Vec<String>,
    /// The key that signed the first.
    pub key_id: String,
}

/// What became of one control's genuine records.
#[derive(Debug, Serialize)]
pub struct Adopted {
    pub control_id: ControlId,
    pub registered: bool,
    pub runs: u64,
    pub records: u64,
    pub adopted_before: u64,
    /// Left out because their run or slot may lack a record.
    pub held_back: u64,
}

fn span(run: &[&Genuine]) -> (Time, Time) {
    (run.first().map_or(Time::MIN, |it| it.time), run.last().map_or(Time::MAX, |it| it.time))
}

/// A run goes on for [`RUN_SPAN`] at most, and ends where a check comes again later: some engines reuse a run id.
fn runs_of<'a>(records: impl Iterator<Item = &'a Genuine>) -> Vec<Vec<&'a Genuine>> {
    let (mut runs, mut open) = (Vec::<Vec<&Genuine>>::new(), HashMap::<Digest, usize>::new());
    for record in records {
        let fits = |at: &usize| {
            record.time <= span(&runs[*at]).0.plus(RUN_SPAN)
                && !runs[*at].iter().take_while(|it| it.time < record.time).any(|it| it.check == record.check)
        };
        match open.get(&record.execution).copied().filter(fits) {
            Some(at) => runs[at].push(record),
            None => {
                open.insert(record.execution, runs.len());
                runs.push(vec![record]);
            }
        }
    }
    runs
}

/// The runs that can be sealed without making a slot look better than it was.
///
/// A record in doubt may be the one that failed. So every run that it could belong to waits, as does one that may still
/// be under way, and with them the rest of their slots. Without a definition, any two runs may come to share a slot.
fn whole<'a>(
    runs: Vec<Vec<&'a Genuine>>,
    doubtful: &BTreeSet<Time>,
    schedule: &Schedule,
    now: Time,
) -> Vec<Vec<&'a Genuine>> {
    if schedule.latest().is_none() && !doubtful.is_empty() {
        return Vec::new();
    }
    let (waiting, mut whole): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| {
        let (first, last) = span(run);
        now < first.plus(RUN_SPAN) || doubtful.range(last.plus(-RUN_SPAN)..=first.plus(RUN_SPAN)).next().is_some()
    });
    let slot_of = |time: Time| {
        let starting = schedule.slots(Window { start: time, end: time.plus(1) }).next().map(|(slot, _)| slot);
        starting.or_else(|| schedule.slot_across(time)).map(|slot| (slot.start, slot.end))
    };
    let slots: BTreeSet<_> =
        waiting.iter().map(|run| span(run).0).chain(doubtful.iter().copied()).filter_map(slot_of).collect();
    whole.retain(|run| slots.range(..=(span(run).0, Time::MAX)).next_back().is_none_or(|(_, end)| *end <= span(run).0));
    whole
}

fn summary(Record { rule, input_state, .. }: &Record) -> RuleSummary {
    RuleSummary {
        key: rule.key.clone(),
        name: rule.name.clone(),
        rule_id: rule.rule_id.clone(),
        version: None,
        dataset: input_state.dataset_fqn.clone(),
        column: rule.column.clone(),
        severity: rule.severity.clone(),
        thresholds: rule.thresholds.clone(),
    }
}

/// Reads the records again, and takes only the bytes that were checked.
fn plan(existing: &Existing, control: &ControlId, registry: &Registry, run: &[&Genuine]) -> Result<PlannedRun> {
    let (mut records, mut texts) = (Vec::new(), Vec::new());
    for it in run {
        let text = existing.store.get(&it.key, None)?.filter(|bytes| Digest::of(bytes) == it.sha256);
        let changed = || Invalid(format!("{} changed while it was being adopted; run the command again", it.key));
        let text = text.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(changed)?;
        records.push(ExistingRecord::read(text.as_bytes())?.record);
        texts.push(text);
    }
    let rules = Rules::of(records.iter().map(summary));
    let cdes = records.iter().map(|it| &it.cde_id).unique().collect_vec();
    Ok(PlannedRun {
        regulations: registry.regulations(control, &cdes, span(run).0),
        control: control.clone(),
        is_registered: registry.latest(control).is_some(),
        reasons: Vec::new(),
        identity: identity(run.iter().map(|it| it.evidence_id.as_str())),
        // Where an old execution ended is our guess, so its parts must not read as a run sealed with other results.
        outcomes: run.first().map(|it| it.execution).unwrap_or_default(),
        records,
        rules,
        attachments: Vec::new(),
        manifest: Manifest { notes: vec![NOTE.into()], ..Manifest::default() },
        grounds: None,
        first_reading: None,
        originals: Some(Originals { texts, key_id: run.first().map(|it| it.signer.clone()).unwrap_or_default() }),
    })
}

impl Emitter {
    /// Checks each record, and seals those that are genuine and new. `progress` counts records checked, then sealed.
    pub fn adopt(
        &self,
        existing: &Existing,
        only: Option<&ControlId>,
        dry_run: bool,
        progress: [&(dyn Fn(u64) + Sync); 2],
    ) -> Result<(Vec<Adopted>, Report)> {
        let (mut adopted, mut report, mut findings) = (Vec::new(), Report::default(), Vec::new());
        existing.survey(only, &|_| Ok(Window::ALL), &mut report, progress[0], &mut |control, surveyed| {
            adopted.push(self.adopt_control(existing, control, &surveyed, dry_run, &mut findings, progress[1])?);
            Ok(())
        })?;
        report.findings.extend(findings);
        report.finish(&self.vault.catalog()?.explanations);
        Ok((adopted, report))
    }

    fn adopt_control(
        &self,
        existing: &Existing,
        control: &ControlId,
        Surveyed { genuine, doubtful }: &Surveyed,
        dry_run: bool,
        findings: &mut Vec<Finding>,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Adopted> {
        if control.is_built_in() {
            let why = format!("{control} is built in and cannot be adopted; name the others with --control");
            return Err(Invalid(why).into());
        }
        let sealed = self.adopted_records(control, dry_run)?;
        let changed = genuine.iter().filter(|it| sealed.get(&it.evidence_id).is_some_and(|old| *old != it.sha256));
        let why = "it is not the record that was adopted";
        findings.extend(changed.map(|it| Finding::new(Kind::ExistingRecordChanged, &it.evidence_id, why)));
        let new = || genuine.iter().filter(|it| !sealed.contains_key(&it.evidence_id));
        let schedule = self.vault.schedule_of(control)?;
        let runs = whole(runs_of(new()), &doubtful.iter().copied().collect(), &schedule, self.vault.clock.now());
        let registered = schedule.latest().is_some();
        let registry = Registry::load(&self.vault, &[])?;
        for batch in runs.chunks(RUNS_AT_ONCE).filter(|_| !dry_run) {
            let planned = existing.overlap().try_map(batch, |run| plan(existing, control, &registry, run))?;
            self.seal_control(control, &Vec::from_iter(&planned))?;
            progress(batch.iter().map(Vec::len).sum::<usize>() as u64);
        }
        let [new, records] = [new().count(), runs.iter().map(Vec::len).sum()].map(|n| n as u64);
        Ok(Adopted {
            control_id: control.clone(),
            registered,
            runs: runs.len() as u64,
            records,
            adopted_before: genuine.len() as u64 - new,
            held_back: new - records,
        })
    }

    /// The digest of each record that the control's log has adopted, by its id.
    fn adopted_records(&self, control: &ControlId, dry_run: bool) -> Result<HashMap<String, Digest>> {
        let name = LogName::Control(control.clone());
        if !dry_run {
            // A crash may have left entries that no checkpoint covers.
            self.vault.append(&name, |_| Ok::<_, Error>(Vec::new()))?;
            self.follow(control);
        }
        let Some(view) = self.vault.signed(&name)? else { return Ok(HashMap::new()) };
        let listing = view.log.concerning::<Run>(Window::ALL)?;
        listing.damage.map_or(Ok(()), |why| Err(Error::Damaged(why)))?;
        let runs = Vec::from_iter(listing.bodies.iter().map(|it| &it.body).filter(|run| run.adopted));
        let list = |run: &&Run| Ok::<_, Error>(run.open_manifest(&self.vault.get_sealed(&run.manifest)?)?.records);
        let listed = overlap::requests(self.vault.store.is_remote()).try_map(&runs, list)?;
        Ok(listed.into_iter().flatten().map(|it| (it.evidence_id, it.object.sha256)).collect())
    }
}
