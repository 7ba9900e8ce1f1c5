//! Comparing the store's real locks with what was sealed.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
};

use serde::Serialize;
use tickmark_evidence::{Time, entry::Sealed, retention::LockMode, run::Run};

use super::{Extent, Kept, Lock, Locks, expiry::kept_until, walk::Walk};
use crate::{Archive, Result};

/// A wrong bucket default can mean millions.
const FINDINGS_LISTED: usize = 1000;
/// One in this many of a sample's objects is of the logs.
const SHARE_OF_LOGS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    LockShort,
    LockAbsent,
    LockWeaker,
    ObjectGone,
    HoldAbsent,
}

impl Flaw {
    pub const ALL: [Self; 5] =
        [Self::LockShort, Self::LockAbsent, Self::LockWeaker, Self::ObjectGone, Self::HoldAbsent];
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Lock {
    /// How it falls short of `mode` until `needed`, if it does.
    pub fn flaw(self, needed: Time, mode: LockMode) -> Option<(Flaw, String)> {
        Some(match self {
            Self::Gone => (Flaw::ObjectGone, format!("it is gone, but must be kept until {needed}")),
            Self::Absent => (Flaw::LockAbsent, format!("it has no lock, but must be kept until {needed}")),
            Self::Set { mode: found, until } if found < mode => {
                (Flaw::LockWeaker, format!("it is locked in {found} mode until {until}, but {mode} mode was sealed"))
            }
            Self::Set { until, .. } if until < needed => {
                (Flaw::LockShort, format!("it is locked until {until}, but must be kept until {needed}"))
            }
            Self::Set { .. } => return None,
        })
    }
}

#[derive(Debug, Serialize)]
pub struct LockFinding {
    pub kind: Flaw,
    pub subject: String,
    pub detail: String,
}

#[derive(Debug, Default, Serialize)]
pub struct LockReport {
    pub mode: LockMode,
    pub sample: Option<usize>,
    /// How many locks were read.
    pub objects: u64,
    /// How many flags of legal holds were read.
    pub held_objects: u64,
    /// Runs past their date and under no hold, which need no lock.
    pub expired_runs: u64,
    pub counts: std::collections::BTreeMap<Flaw, u64>,
    /// The first of them.
    pub findings: Vec<LockFinding>,
    pub unchecked: Vec<String>,
}

impl LockReport {
    fn check(&mut self, locks: &dyn Locks, objects: &[Kept]) -> Result<()> {
        for (object, lock) in objects.iter().zip(locks.read(objects)?) {
            self.objects += 1;
            if let Some((kind, detail)) = lock.flaw(object.until, self.mode) {
                self.find(kind, object, detail);
            }
        }
        Ok(())
    }

    fn check_held(&mut self, locks: &dyn Locks, objects: &[Kept], now: Time) -> Result<()> {
        for (object, flag) in objects.iter().zip(locks.held(objects)?) {
            self.held_objects += 1;
            match flag {
                Some(false) => {
                    self.find(Flaw::HoldAbsent, object, "a legal hold covers it, but its flag is off".into())
                }
                // Before its date, the check of its lock says so.
                None if object.until < now => {
                    self.find(Flaw::ObjectGone, object, "it is gone, but a legal hold covers it".into());
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn find(&mut self, kind: Flaw, object: &Kept, detail: String) {
        *self.counts.entry(kind).or_default() += 1;
        if self.findings.len() < FINDINGS_LISTED {
            self.findings.push(LockFinding { kind, subject: object.key.clone(), detail });
        }
    }
}

/// A random sample of all that is offered, by keys that nobody can predict.
struct Reservoir<T> {
    items: Vec<T>,
    size: usize,
    key: fn(&T) -> &str,
    order: RandomState,
}

impl<T> Reservoir<T> {
    fn new(size: usize, key: fn(&T) -> &str) -> Self {
        Self { items: Vec::new(), size, key, order: RandomState::new() }
    }

    fn offer(&mut self, items: Vec<T>) {
        self.items.extend(items);
        if self.items.len() > self.size {
            self.items.sort_by_cached_key(|it| self.order.hash_one((self.key)(it)));
            self.items.truncate(self.size);
        }
    }
}

impl Archive {
    /// Reads every lock, or those of `sample` objects. `progress` is told how many have been read.
    pub fn check_locks(
        &self,
        locks: &dyn Locks,
        sample: Option<usize>,
        now: Time,
        progress: &dyn Fn(u64),
    ) -> Result<LockReport> {
        let mut report = LockReport { mode: self.catalog()?.settings().retention.mode(), sample, ..Default::default() };
        let (mut walk, mut expired_runs) = (Walk::new(self, Extent::default()), 0);
        let mut held = Reservoir::new(sample.unwrap_or(usize::MAX), |run: &Sealed<Run>| &run.body.manifest.key);
        let mut check = |objects: Vec<Kept>| report.check(locks, &objects).map(|()| progress(report.objects));
        let mut live_runs = |walk: &mut Walk, control| -> Result<_> {
            let (holds, mut live) = (self.holds_on(&control)?, Vec::new());
            for run in walk.runs(&control)? {
                let (is_live, placed) = (now <= kept_until(&run), holds.placed_on(&run.body));
                // A run that came after the hold has no flag yet, and needs none while its lock lasts.
                if placed.is_some_and(|placed| !is_live || run.sealed_at < placed) {
                    held.offer(vec![run.clone()]);
                }
                expired_runs += u64::from(!is_live && placed.is_none());
                live.extend(is_live.then_some(run));
            }
            Ok(live)
        };
        let mut read = || -> Result<()> {
            let Some(size) = sample else {
                for control in walk.controls()? {
                    let runs = live_runs(&mut walk, control)?;
                    walk.objects_of(runs, &mut check)?;
                }
                return walk.logs(walk.latest.max(now), &mut check);
            };
            let mut runs = Reservoir::new(size, |run: &Sealed<Run>| &run.body.manifest.key);
            for control in walk.controls()? {
                runs.offer(live_runs(&mut walk, control)?);
            }
            let mut objects = Reservoir::new(size - size / SHARE_OF_LOGS, |it: &Kept| &it.key);
            walk.objects_of(runs.items, &mut |some| {
                objects.offer(some);
                Ok(())
            })?;
            let mut logs = Reservoir::new(size - objects.items.len(), |it: &Kept| &it.key);
            walk.logs(walk.latest.max(now), &mut |some| {
                logs.offer(some);
                Ok(())
            })?;
            check([objects.items, logs.items].concat())
        };
        // What was found before a failure still counts.
        let read = read().and_then(|()| {
            let mut left = sample.unwrap_or(usize::MAX);
            walk.objects_of(held.items, &mut |objects| {
                let mut chosen = Reservoir::new(left, |it: &Kept| &it.key);
                chosen.offer(objects);
                left -= chosen.items.len();
                report.check_held(locks, &chosen.items, now)
            })
        });
        let failure = read.err().map(|error| error.to_string());
        walk.gaps.sort();
        walk.gaps.dedup();
        Ok(LockReport { expired_runs, unchecked: walk.gaps.into_iter().chain(failure).collect(), ..report })
    }
}
