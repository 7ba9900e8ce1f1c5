//! The records around one: back through its inputs, on through its readers, and the checks of all that content.

use std::collections::HashSet;

use tickmark_archive::index::{Field, Query, Row};
use tickmark_evidence::{
    Time,
    lineage::{Activity, Input, Origin, Want},
    record::CheckResult,
    time::Window,
};

use super::Finder;
use crate::{Control, Result, search::entries_of};

/// How many rows are tried for the job that reveals a break, and how many more than there is room for.
const SPARE_ROWS: usize = 20;
/// How many runs that made one content are looked through for the jobs among them, and how many of those are opened.
const MAKING_RUNS: usize = 2000;
const OPENED_RUNS: usize = 100;
/// Keeps a statement well within what SQLite takes.
const HASHES_AT_ONCE: usize = 100;

/// The jobs that may have supplied a record.
struct Suppliers {
    records: Vec<Activity>,
    origin: Origin,
    /// False if a record that might be one could not be read, or there were too many to tell.
    is_sure: bool,
    is_cut: bool,
}

pub(super) struct Walk<'a> {
    finder: &'a Finder<'a>,
    /// How many inputs, how many readers and how many checks it follows.
    size: usize,
    /// How many jobs it has added that are only candidates.
    candidates: usize,
    pub records: Vec<Activity>,
    /// Whether it left out something in scope.
    pub is_cut: bool,
}

impl<'a> Walk<'a> {
    pub(super) fn around(finder: &'a Finder<'a>, focus: Activity, size: usize, with_readers: bool) -> Result<Self> {
        let mut walk = Self { finder, size, candidates: 0, records: vec![focus], is_cut: false };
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
            entries: entries_of(&self.finder.controls),
            matching: vec![(field, values.into())],
            envelopes: Some(true),
            limit: SPARE_ROWS,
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

    fn suppliers(&self, to: &Activity, want: Want) -> Result<Suppliers> {
        let (field, values) = match want {
            Want::Input(input) => (Field::Output, vec![input.hash.clone()]),
            Want::Checked => (Field::Output, to.contents()),
            Want::Parent => {
                let parent = to.parent_invocation.as_deref().unwrap_or_default();
                let after_job = parent.match_indices('/').take(SPARE_ROWS).map(|(at, _)| &parent[at + 1..]);
                (Field::Run, after_job.chain([parent]).map(String::from).collect())
            }
        };
        let (mut records, mut is_readable, mut is_cut) = (Vec::new(), true, false);
        for end in [to.time.plus(1), Window::ALL.end] {
            let query = Query { limit: MAKING_RUNS, ..self.query(field, &values, end) };
            let rows = self.finder.reader.search_index(&query)?;
            is_cut |= rows.len() == MAKING_RUNS;
            // Rows come newest first, and a job's latest run stands for its others.
            let (mut known, mut opened) = (HashSet::new(), 0);
            let job_of = |row: &Row| (row.job_id.clone(), row.dataset_fqn.clone());
            for row in rows.iter().filter(|row| row.evidence_id != to.evidence_id) {
                if known.contains(&job_of(row)) {
                    continue;
                }
                opened += 1;
                if opened > OPENED_RUNS.max(self.size) {
                    is_cut = true;
                    break;
                }
                let found = self.finder.open(row, &query)?;
                is_readable &= !self.finder.is_unreadable(row);
                let is_final =
                    |it: &Activity| it.environment == to.environment && (it.time <= to.time || end == Window::ALL.end);
                known.extend(found.as_ref().filter(|it| is_final(it)).map(|_| job_of(row)));
                records.extend(found);
            }
            if !to.origin(want, &records).jobs.is_empty() {
                break;
            }
        }
        let origin = to.origin(want, &records);
        Ok(Suppliers { is_sure: is_readable && (origin.fits || !is_cut), is_cut, origin, records })
    }

    /// Adds them, as many as there is room for but never only one of several, and gives the one that is credited.
    fn add_suppliers(&mut self, found: &Suppliers) -> Option<usize> {
        let room = self.size.saturating_sub(self.candidates).max(2);
        self.is_cut |= found.is_cut || found.origin.jobs.len() > room;
        let places: Vec<_> =
            found.origin.jobs.iter().take(room).map(|at| self.add(found.records[*at].clone())).collect();
        self.candidates += found.origin.sole().map_or(places.len(), |_| 0);
        found.origin.sole().and(places.first().copied())
    }

    /// Adds the jobs that may have made the input, and any that shows it to be a break. Says whether it could tell, and the maker.
    fn trace(&mut self, job: &Activity, input: &Input) -> Result<(bool, Option<usize>)> {
        let found = self.suppliers(job, Want::Input(input))?;
        if !found.is_sure {
            return Ok((false, None));
        }
        let maker = self.add_suppliers(&found);
        if found.origin.fits {
            return Ok((true, maker));
        }
        // A later version of a dataset reveals no break.
        let (query, mut is_sure) = (self.query(Field::OutputName, input.name.as_slice(), job.time.plus(1)), true);
        for row in self.finder.reader.search_index(&query)?.iter().filter(|row| row.evidence_id != job.evidence_id) {
            if let Some(witness) = self.finder.open(row, &query)?.filter(|it| it.contradicts(job, input)) {
                self.add(witness);
                return Ok((true, None));
            }
            is_sure &= !self.finder.is_unreadable(row);
        }
        Ok((is_sure, None))
    }

    /// Adds the jobs that may have started the record, or made what it checked, and gives the one that is credited.
    fn add_origin(&mut self, record: &Activity, want: Want) -> Result<Option<usize>> {
        let found = self.suppliers(record, want)?;
        Ok(if found.is_sure { self.add_suppliers(&found) } else { None })
    }

    /// Gives the hashes that it passed. Each job is visited once, so a cycle ends.
    fn back(&mut self) -> Result<Vec<String>> {
        let (focus, mut queue, mut contents) = (self.records[0].clone(), vec![0], Vec::new());
        if !focus.is_job {
            queue.extend(self.add_origin(&focus, Want::Checked)?);
        }
        let (mut next, mut followed) = (0, 0);
        while let Some(&at) = queue.get(next) {
            next += 1;
            let job = self.records[at].clone();
            contents.extend(job.contents());
            if job.parent_invocation.is_some() {
                self.add_origin(&job, Want::Parent)?;
            }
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

    /// Adds the query's records that it lacks and that `belongs` keeps, while there is room, and gives their places.
    fn take(
        &mut self,
        query: Query,
        room: &mut usize,
        belongs: impl Fn(&Self, &Activity) -> Result<Option<Vec<Suppliers>>>,
    ) -> Result<Vec<usize>> {
        let query = Query { limit: self.records.len() + *room + OPENED_RUNS, ..query };
        let (rows, mut added) = (self.finder.reader.search_index(&query)?, Vec::new());
        self.is_cut |= rows.len() == query.limit;
        for row in rows {
            if self.place_of(&row.evidence_id).is_some() {
                continue;
            }
            let Some(record) = self.finder.open(&row, &query)? else { continue };
            let Some(rivals) = belongs(self, &record)? else { continue };
            if *room == 0 {
                self.is_cut = true;
                break;
            }
            *room -= 1;
            added.push(self.add(record));
            for found in &rivals {
                self.add_suppliers(found);
            }
        }
        Ok(added)
    }

    /// If one of `jobs` may have supplied the reader, all that may have: without its rivals it would be credited.
    fn supplied_by(&self, jobs: &[Activity], reader: &Activity) -> Result<Option<Vec<Suppliers>>> {
        let is_of_jobs = |want: &Want| !reader.origin(*want, jobs).jobs.is_empty();
        let wants = reader.inputs.iter().map(Want::Input).chain([Want::Parent]).filter(is_of_jobs);
        let all = wants.map(|want| self.suppliers(reader, want)).collect::<Result<Vec<_>>>()?;
        let is_ours = |found: &Suppliers| {
            found.origin.jobs.iter().any(|at| jobs.iter().any(|it| it.evidence_id == found.records[*at].evidence_id))
        };
        Ok((all.iter().all(|it| it.is_sure) && all.iter().any(is_ours)).then_some(all))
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
                for (field, values) in [(Field::Input, made), (Field::Parent, invocations)] {
                    let query = self.query(field, &values, Window::ALL.end);
                    added.extend(self.take(query, &mut room, |walk, it| walk.supplied_by(jobs, it))?);
                }
            }
            jobs = added.into_iter().map(|at| self.records[at].clone()).collect();
            contents.extend(jobs.iter().flat_map(Activity::contents));
        }
        Ok(contents)
    }

    /// Only those of the first record's environment. What did not pass comes first, so that a cut list never looks better than the whole.
    fn checks(&mut self, mut contents: Vec<String>) -> Result<()> {
        contents.sort();
        contents.dedup();
        let mut room = self.size;
        let is_near = |walk: &Self, it: &Activity| Ok((it.environment == walk.records[0].environment).then(Vec::new));
        for result in [CheckResult::Fail, CheckResult::Exception, CheckResult::Pass] {
            for hashes in contents.chunks(HASHES_AT_ONCE) {
                let query = self.query(Field::Hash, hashes, Window::ALL.end);
                self.take(Query { envelopes: Some(false), result: Some(result), ..query }, &mut room, is_near)?;
            }
        }
        Ok(())
    }
}
