//! Which job supplied a record. Equal content is not enough: an empty table is the same whoever writes it.

use std::{collections::BTreeMap, slice};

use itertools::Itertools;

use super::{Activity, Input};

/// What a record took from a job.
#[derive(Clone, Copy)]
pub enum Want<'a> {
    Input(&'a Input),
    /// The content that a check looked at.
    Checked,
    Parent,
}

/// Some jobs, by their places. Of the runs of one job that fit equally, the latest stands for all.
pub struct Origin {
    pub jobs: Vec<usize>,
    /// Whether they fit in full. If not, each made the content under another name or in production, and the input is loose.
    pub fits: bool,
}

impl Origin {
    /// The job that is credited. Any others are only candidates.
    pub fn sole(&self) -> Option<usize> {
        self.jobs.first().copied().filter(|_| self.fits && self.jobs.len() == 1)
    }
}

/// From the best down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Named,
    /// A check or a parent names no file.
    Earlier,
    Doubtful,
    /// It fits, but ran after the record.
    Later,
}

impl Activity {
    fn fit(&self, job: &Self, want: Want) -> Option<Fit> {
        let (supplies, name) = match want {
            Want::Input(input) => (job.made(slice::from_ref(&input.hash)), input.name.as_ref()),
            Want::Checked => (job.made(&self.contents()), self.dataset.as_ref()),
            Want::Parent => (job.started(self), None),
        };
        let (is_near, is_earlier) = (job.environment == self.environment, job.time <= self.time);
        let is_named = name.is_none() || job.dataset.is_none() || name == job.dataset.as_ref();
        let is_input = matches!(want, Want::Input(_));
        match () {
            () if !supplies || job.evidence_id == self.evidence_id => None,
            () if is_near && (is_named || !is_input) && !is_earlier => Some(Fit::Later),
            () if is_near && is_named => Some(Fit::Named),
            () if is_near && !is_input => Some(Fit::Earlier),
            () => (is_earlier && (is_near || job.is_production)).then_some(Fit::Doubtful),
        }
    }

    /// Among `records`, the jobs that fit best.
    pub fn origin(&self, want: Want, records: &[Self]) -> Origin {
        let fitting = records.iter().enumerate().filter_map(|(at, it)| Some((self.fit(it, want)?, at)));
        let best = fitting.min_set_by_key(|(fit, _)| *fit);
        let runs = best.iter().map(|(_, at)| *at).sorted_by_key(|at| (records[*at].time, &records[*at].evidence_id));
        let job = |it: &'_ Self| {
            // A parent is a run, whatever it made.
            let output = it.dataset.clone().filter(|_| !matches!(want, Want::Parent));
            (it.name.clone(), output, it.environment.clone())
        };
        let latest: BTreeMap<_, _> = runs.map(|at| (job(&records[at]), at)).collect();
        let fits = best.first().is_some_and(|(fit, _)| *fit != Fit::Doubtful);
        Origin { jobs: latest.into_values().sorted().collect(), fits }
    }
}
