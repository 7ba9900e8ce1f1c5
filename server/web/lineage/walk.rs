//! The records around one: back through its inputs, on through its readers, and the checks of all that content.

use std::slice;

use tickmark_archive::index::{Field, Query};
use tickmark_evidence::{
    Time,
    lineage::{Activity, Input},
    record::CheckResult,
    time::Window,
};

use super::Finder;
use crate::web::{Control, Result};

/// How many rows are tried for one record. The first nearly always fits.
const CANDIDATES: usize = 20;
/// Keeps a statement well within what SQLite takes.
const HASHES_AT_ONCE: usize = 100;

enum Nearest {
    Found(Box<Activity>),
    Absent,
    /// A record that might be it could not be read, or too many did not fit.
    Unknown,
}

pub struct Walk<'a> {
    finder: &'a Finder<'a>,
    /// How many inputs, how many readers and how many checks it follows.
    size: usize,
    pub records: Vec<Activity>,
    /// Whether it left out something in scope.
    pub is_cut: bool,
}

impl<'a> Walk<'a> {
    pub fn around(finder: &'a Finder<'a>, focus: Activity, size: usize, with_readers: bool) -> Result<Self> {
        let mut walk = Self { finder, size, records: vec![focus], is_cut: false };
        let mut contents = walk.back()?;
        if with_readers {
            contents.extend(walk.onward()?);
        }
        walk.checks(contents)?;
        Ok(walk)
    }

    fn query(&self, field: Field, values: &[String], end: Time) -> Query {
        let until = Window { start: Time::MIN, end };
        let within = |it: &Control| (it.id.clone(), it.allowed.shared_with(until));
        Query {
            within: self.finder.controls.iter().map(within).collect(),
            entries: crate::web::indexing::entries_of(&self.finder.controls),
            matching: vec![(field, values.into())],
            envelopes: Some(true),
            limit: CANDIDATES,
            ..Query::default()
        }
    }

    fn place_of(&self, evidence_id: &str) -> Option<usize> {
        self.records.iter().position(|it| it.evidence_id == evidence_id)
    }

    fn add(&mut self, record: Activity) -> usize {
        self.place_of(&record.evidence_id).unwrap_or_else(|| {
            self.records.push(record);
            self.records.len() - 1
        })
    }

    /// The latest other job that fits and ran no later than `to`, or else the latest.
    fn nearest(
        &self,
        to: &Activity,
        field: Field,
        values: &[String],
        fits: impl Fn(&Activity) -> bool,
    ) -> Result<Nearest> {
        let mut is_sure = true;
        // A later version of a dataset reveals no break.
        let ends = [Some(to.time.plus(1)), (field != Field::OutputName).then_some(Window::ALL.end)];
        for end in ends.into_iter().flatten() {
            let query = self.query(field, values, end);
            let rows = self.finder.call.search_index(&query)?;
            for row in rows.iter().filter(|row| row.evidence_id != to.evidence_id) {
                if let Some(found) = self.finder.open(row, &query)?.filter(&fits) {
                    return Ok(Nearest::Found(Box::new(found)));
                }
                is_sure &= !self.finder.is_unreadable(row);
            }
            is_sure &= rows.len() < CANDIDATES || field == Field::OutputName;
        }
        Ok(if is_sure { Nearest::Absent } else { Nearest::Unknown })
    }

    /// Adds the input's maker, or else the job that shows it to be a break. Says whether it could tell, and the maker.
    fn trace(&mut self, job: &Activity, input: &Input) -> Result<(bool, Option<usize>)> {
        match self.nearest(job, Field::Output, slice::from_ref(&input.hash), |_| true)? {
            Nearest::Found(maker) => return Ok((true, Some(self.add(*maker)))),
            Nearest::Unknown => return Ok((false, None)),
            Nearest::Absent => {}
        }
        let witness = self.nearest(job, Field::OutputName, input.name.as_slice(), |it| it.contradicts(job, input))?;
        let is_sure = !matches!(witness, Nearest::Unknown);
        if let Nearest::Found(witness) = witness {
            self.add(*witness);
        }
        Ok((is_sure, None))
    }

    fn add_parent(&mut self, job: &Activity) -> Result<()> {
        let Some(parent) = &job.parent_invocation else { return Ok(()) };
        let after_job = parent.match_indices('/').take(CANDIDATES).map(|(at, _)| parent[at + 1..].to_owned());
        let runs: Vec<_> = after_job.chain([parent.clone()]).collect();
        if let Nearest::Found(parent) = self.nearest(job, Field::Run, &runs, |it| it.started(job))? {
            self.add(*parent);
        }
        Ok(())
    }

    /// Gives the hashes that it passed. Each job is visited once, so a cycle ends.
    fn back(&mut self) -> Result<Vec<String>> {
        let (focus, mut queue, mut contents) = (self.records[0].clone(), vec![0], Vec::new());
        if !focus.is_job
            && let Nearest::Found(maker) = self.nearest(&focus, Field::Output, &focus.contents(), |_| true)?
        {
            queue.push(self.add(*maker));
        }
        let (mut next, mut followed) = (0, 0);
        while let Some(&at) = queue.get(next) {
            next += 1;
            let job = self.records[at].clone();
            contents.extend(job.contents());
            self.add_parent(&job)?;
            let room = self.size - followed;
            self.is_cut |= job.inputs.len() > room;
            for (position, input) in job.inputs.iter().take(room).enumerate() {
                followed += 1;
                contents.push(input.hash.clone());
                let (is_sure, maker) = self.trace(&job, input)?;
                self.records[at].traced += usize::from(is_sure && self.records[at].traced == position);
                queue.extend(maker.filter(|maker| !queue.contains(maker)));
            }
        }
        Ok(contents)
    }

    /// Adds the query's records that it lacks, while there is room, and gives their places.
    fn take(&mut self, query: Query, room: &mut usize) -> Result<Vec<usize>> {
        let query = Query { limit: self.records.len() + *room + CANDIDATES, ..query };
        let mut added = Vec::new();
        for row in self.finder.call.search_index(&query)? {
            if self.place_of(&row.evidence_id).is_some() {
                continue;
            }
            let Some(record) = self.finder.open(&row, &query)? else { continue };
            if *room == 0 {
                self.is_cut = true;
                break;
            }
            *room -= 1;
            added.push(self.add(record));
        }
        Ok(added)
    }

    /// Gives the hashes of what the readers made.
    fn onward(&mut self) -> Result<Vec<String>> {
        let (mut room, mut contents) = (self.size, Vec::new());
        let mut jobs: Vec<_> = self.records.iter().take(1).filter(|it| it.is_job).cloned().collect();
        while !jobs.is_empty() {
            let mut added = Vec::new();
            for jobs in jobs.chunks(HASHES_AT_ONCE / 2) {
                let made: Vec<_> = jobs.iter().flat_map(Activity::contents).collect();
                let invocations: Vec<_> = jobs.iter().flat_map(Activity::invocations).collect();
                added.extend(self.take(self.query(Field::Input, &made, Window::ALL.end), &mut room)?);
                added.extend(self.take(self.query(Field::Parent, &invocations, Window::ALL.end), &mut room)?);
            }
            jobs = added.into_iter().map(|at| self.records[at].clone()).collect();
            contents.extend(jobs.iter().flat_map(Activity::contents));
        }
        Ok(contents)
    }

    /// What did not pass comes first, so that a cut list never looks better than the whole.
    fn checks(&mut self, mut contents: Vec<String>) -> Result<()> {
        contents.sort();
        contents.dedup();
        let mut room = self.size;
        for result in [CheckResult::Fail, CheckResult::Exception, CheckResult::Pass] {
            for hashes in contents.chunks(HASHES_AT_ONCE) {
                let query = self.query(Field::Hash, hashes, Window::ALL.end);
                self.take(Query { envelopes: Some(false), result: Some(result), ..query }, &mut room)?;
            }
        }
        Ok(())
    }
}
