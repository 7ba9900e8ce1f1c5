//! `emit` into a home.

use std::{
    collections::BTreeSet,
    sync::mpsc::{self, SyncSender},
    thread,
};

use anyhow::{Context, Result, anyhow};
use rayon::{ThreadPoolBuilder, prelude::*};
use tickmark_emitter::{Emitter, Plan, Receipt, Registry};

use super::{Extras, Summary, files::Input};
use crate::{commands::sinks, home::Home};

/// Files read at once, on all cores.
const READ_AT_ONCE: usize = 32;
/// A control's runs in a batch share their syncs and a checkpoint, so a batch of many controls is larger.
const RECORDS_OF_A_CONTROL: usize = 8_000;
/// These bound the memory that a batch takes.
const BATCH_RECORDS: usize = 30_000;
/// A run of one check takes as much as this many records of a long one.
const RUN_AS_RECORDS: usize = 4;
const BATCH_BYTES: u64 = 64 << 20;
/// More than most machines have cores, so that some controls are written while others wait for their syncs.
const WRITERS: usize = 12;

/// What a file would seal; `None` if it holds no results.
type Planned = Result<Option<Plan>>;
type Read<'a> = Vec<(&'a Input, Planned)>;

pub fn seal(home: &Home, inputs: &[Input], extras: &Extras, summary: &mut Summary) -> Result<()> {
    let (emitter, mut controls) = (&home.emitter(), BTreeSet::from_iter(summary.sealed_controls()));
    let registry = emitter.registry(&[])?;
    let planned = |input: &Input| plan(input, extras, &registry, emitter.now());
    let mut seal = |read: Read| {
        let mut batch = Vec::new();
        for (input, plan) in read {
            summary.step();
            match plan {
                Ok(None) => summary.pass_over(input),
                Ok(Some(plan)) if extras.dry_run => summary.add(Receipt::dry_run(&plan)),
                Ok(Some(plan)) => {
                    controls.extend(plan.runs.iter().map(|run| run.control.clone()));
                    batch.push((input, plan));
                }
                Err(error) => summary.refuse(input, &error),
            }
        }
        flush(emitter, batch, summary);
    };
    if let [input] = inputs {
        // One file gains nothing from the threads below, which take long to start.
        seal(vec![(input, planned(input))]);
    } else {
        // The next batch is read while this one waits for the disk.
        let (readers, writers) =
            (ThreadPoolBuilder::new().build()?, ThreadPoolBuilder::new().num_threads(WRITERS).build()?);
        let (sender, batches) = mpsc::sync_channel(0);
        thread::scope(|scope| {
            scope.spawn(|| readers.install(|| read_batches(inputs, planned, sender)));
            for read in batches {
                writers.install(|| seal(read));
            }
        });
    }
    crate::commands::keys::warn_if_overdue(emitter.archive());
    // A home that no server runs on gets its heads here.
    if summary.has_sealed()
        && let Err(error) = crate::commands::witness::seal_and_send(home, emitter)
    {
        complain!("warning: the runs are sealed, but {error:#}");
    }
    // Its index too. In a bucket, that costs too much for one run.
    if !controls.is_empty()
        && home.bucket.is_none()
        && home.index.file().is_some()
        && let Err(error) = emitter.archive().catch_up_if_behind(&*home.index)
    {
        complain!("warning: not all that is sealed is searchable yet: {error}");
    }
    if !controls.is_empty() {
        sinks::try_briefly(home, controls.into_iter().collect());
    }
    Ok(())
}

fn read_batches<'a>(inputs: &'a [Input], plan: impl Fn(&Input) -> Planned + Sync, to: SyncSender<Read<'a>>) {
    let (mut batch, mut controls, mut records, mut bytes) = (Vec::new(), BTreeSet::new(), 0, 0);
    let mut rest = inputs;
    while !rest.is_empty() {
        let small = rest.iter().take(READ_AT_ONCE).take_while(|input| inputs.len() == 1 || !input.is_large()).count();
        // A large file is read alone, and not while a batch is sealed: an empty one is taken only after that.
        if small == 0 && to.send(Vec::new()).is_err() {
            return;
        }
        let now;
        (now, rest) = rest.split_at(small.max(1));
        let read: Read = now.par_iter().map(|input| (input, plan(input))).collect();
        for run in read.iter().filter_map(|(_, plan)| plan.as_ref().ok()?.as_ref()).flat_map(|plan| &plan.runs) {
            (records, bytes) = (records + run.records().len().max(RUN_AS_RECORDS), bytes + run.attached_bytes());
            controls.insert(run.control.clone());
        }
        batch.extend(read);
        if records >= BATCH_RECORDS.min(RECORDS_OF_A_CONTROL * controls.len().max(1)) || bytes >= BATCH_BYTES {
            (controls, records, bytes) = (BTreeSet::new(), 0, 0);
            if to.send(std::mem::take(&mut batch)).is_err() {
                return;
            }
        }
    }
    let _ = to.send(batch);
}

fn plan(input: &Input, extras: &Extras, registry: &Registry, now: tickmark_evidence::Time) -> Planned {
    let output = input.read(extras.manifest.as_deref())?;
    if output.is_none() && !matches!(input, Input::Crash) {
        return Ok(None);
    }
    extras.submission(output.as_ref()).plan(registry, now).map(Some).with_context(|| input.to_string())
}

fn flush(emitter: &Emitter, batch: Vec<(&Input, Plan)>, summary: &mut Summary) {
    let mut outcomes = emitter.seal(&batch.iter().flat_map(|(_, plan)| &plan.runs).collect::<Vec<_>>()).into_iter();
    for (input, plan) in batch {
        let (receipt, failure) = Receipt::of(&plan, &mut outcomes);
        match failure {
            None => summary.add(receipt),
            Some(why) => {
                summary.keep(receipt);
                let why = anyhow!("{input}: {why}. Emit it again once that is mended; nothing is sealed twice");
                summary.refuse(input, &why);
            }
        }
    }
}
