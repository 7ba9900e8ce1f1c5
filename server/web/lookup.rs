//! Finding runs and records within a caller's scope, for pages and the API alike.

use std::cmp::Reverse;

use tickmark_archive::{
    Listing, Wanted,
    index::{Query, Row},
};
use tickmark_evidence::{
    ControlId, Time,
    entry::{Leaf, Sealed},
    existing::RUN_SPAN,
    period::Period,
    proof::RunProof,
    record::{CheckResult, parse_id},
    run::{Manifest, Run},
    time::{DAY, Window},
};

use super::{Call, Control, Problem, Result, indexing::entries_of, scope::Searchable};

const PAGE: u64 = 50;
const MAX_PAGE: u64 = 1000;
/// A browser remembers one checkpoint for a log, and a person pastes a few.
const MAX_SIZES: usize = 64;

pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    fn cut(mut items: Vec<T>, limit: usize, cursor_of: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next_cursor: items.last().filter(|_| has_more).map(cursor_of), items }
    }
}

impl Control<'_> {
    pub fn runs(&self, period: Option<Period>) -> Result<Listing<Run>> {
        let listing = self.view.log.concerning::<Run>(self.window(period))?;
        Ok(Listing { damage: self.damage.clone().or(listing.damage), ..listing })
    }

    pub fn run(&self, index: u64) -> Result<Sealed<Run>> {
        let log = &self.view.log;
        let leaf = log.stored_entry(index)?.and_then(|entry| Leaf::parse(&entry.leaf).ok());
        if index >= log.size() || leaf.is_some_and(|leaf| !leaf.is::<Run>() || !leaf.concerns(self.allowed)) {
            return Err(Problem::not_found());
        }
        // That leaf was only the stored one.
        let run: Sealed<Run> = self.outlines.body(log, index)?;
        self.allowed.holds(run.body.slot_time()).then_some(run).ok_or_else(Problem::not_found)
    }

    /// The other runs of this execution that were sealed with other results.
    pub fn conflicts(&self, run: &Run) -> Result<Vec<u64>> {
        let near = Window { start: run.slot_time().plus(-DAY), end: run.slot_time().plus(DAY) };
        Ok(self.outlines.conflicts(&self.view.log, run, near.shared_with(self.allowed))?)
    }
}

impl<'a> Call<'a> {
    pub fn manifest(&self, run: &Sealed<Run>) -> Result<Manifest> {
        Ok(run.body.open_manifest(&self.portal.archive.get_of_run(run, &run.body.manifest)?)?)
    }

    pub fn named_run(&self) -> Result<(Control<'a>, Sealed<Run>)> {
        let control = self.named_control()?;
        let run = control.run(self.request.part_as("index")?)?;
        Ok((control, run))
    }

    /// The run that holds the record which the path names, with its manifest. Outlines and the index only say where to
    /// look first.
    pub fn run_of_named_record(&self) -> Result<(Control<'a>, Sealed<Run>, Manifest)> {
        let id = self.request.part("id");
        let (control, time) = parse_id(id).ok_or_else(Problem::not_found)?;
        let control = self.control(control)?;
        let mut damage = None;
        let mut holds_it = |run: Sealed<Run>| {
            // Another emitter's id need not name its run's very second.
            let is_near = run.body.adopted && (run.body.time.second() - time.second()).abs() < DAY + RUN_SPAN;
            let manifest = (run.body.time == time || is_near)
                .then(|| self.manifest(&run).map_err(|problem| damage = Some(problem)))?
                .ok()?;
            manifest.records.iter().any(|listed| listed.evidence_id == id).then_some((run, manifest))
        };
        let instant = Window { start: time, end: time.plus(1) };
        // Where many runs share the instant, the index is quicker than their manifests.
        let known = Some(control.outlines.known_runs(&control.view.log, instant)).filter(|runs| runs.len() == 1);
        let indexed = || Some(self.index().get(&[id]).ok()?.into_iter().next()??.entry_index);
        let mut hints = known.into_iter().flatten().chain(std::iter::once_with(indexed).flatten());
        if let Some((run, manifest)) = hints.find_map(|index| holds_it(control.run(index).ok()?)) {
            return Ok((control, run, manifest));
        }
        let mut log_damage = control.damage.clone();
        for window in [instant, Window { start: Time::MIN, end: time.plus(DAY) }] {
            let listing = control.view.log.concerning::<Run>(window.shared_with(control.allowed))?;
            if let Some((run, manifest)) = listing.bodies.into_iter().find_map(&mut holds_it) {
                return Ok((control, run, manifest));
            }
            log_damage = log_damage.or(listing.damage);
        }
        Err(damage.or(log_damage.map(Problem::damaged)).unwrap_or_else(Problem::not_found))
    }

    pub fn wanted(&self) -> Result<Wanted> {
        let wanted =
            Wanted { log_sizes: self.request.numbers("since")?, catalog_sizes: self.request.numbers("catalog_sizes")? };
        if wanted.log_sizes.len().max(wanted.catalog_sizes.len()) > MAX_SIZES {
            return Err(Problem::bad(format!("ask about at most {MAX_SIZES} earlier checkpoints at once")));
        }
        Ok(wanted)
    }

    /// The proof of one record of the run, or of all.
    pub fn proof(&self, control: &Control, run: &Sealed<Run>, only: Option<&str>) -> Result<RunProof> {
        let (archive, log) = (&self.portal.archive, &control.view.log);
        let entry = log.stored_entry(run.index)?.ok_or_else(Problem::not_found)?;
        let objects = archive.run_objects(&run.body, |listed| only.is_none_or(|id| listed.evidence_id == id));
        let expiry = archive.expiry(run)?;
        Ok(RunProof {
            anchor: archive.anchor(&control.view, &self.wanted()?)?,
            index: run.index,
            leaf: entry.leaf,
            opening: entry.opening,
            inclusion: control.outlines.inclusion_proof(log, run.index)?,
            server_doubt: (!run.body.adopted).then(|| self.mac_doubt(control, expiry, &objects)).flatten(),
            objects,
        })
    }

    pub fn limit(&self) -> Result<usize> {
        Ok(self.request.number("limit")?.unwrap_or(PAGE).clamp(1, MAX_PAGE) as usize)
    }

    fn cursor(&self) -> Result<Option<(Time, &str)>> {
        let bad = || Problem::bad("the cursor is not one that this server gave; start again from the first page");
        let parse = |text: &'a str| text.split_once('~').and_then(|(time, rest)| Some((time.parse().ok()?, rest)));
        self.request.param("cursor").map(|text| parse(text).ok_or_else(bad)).transpose()
    }

    pub fn result_filter(&self) -> Result<Option<CheckResult>> {
        let parse = |text: &str| {
            let result = serde_json::from_value(text.to_ascii_lowercase().into());
            result.map_err(|_| Problem::bad(format!("{text:?} is not a result; use pass, fail or exception")))
        };
        self.request.param("result").map(parse).transpose()
    }

    /// The page of these runs that the query asks for, newest first.
    pub fn page_of_runs(&self, mut runs: Vec<Sealed<Run>>) -> Result<Page<Sealed<Run>>> {
        let (result, cursor) = (self.result_filter()?, self.cursor()?);
        let place = |run: &Sealed<Run>| (run.body.slot_time(), run.index);
        let cursor = cursor.map(|(time, index)| (time, index.parse().unwrap_or(0)));
        runs.retain(|run| result.is_none_or(|it| it == run.body.result) && cursor.is_none_or(|it| place(run) < it));
        runs.sort_by_key(|run| Reverse(place(run)));
        Ok(Page::cut(runs, self.limit()?, |run| format!("{}~{}", run.body.slot_time(), run.index)))
    }

    /// The controls in scope, and what the address asks of them.
    pub fn search(&self) -> Result<(Vec<ControlId>, Result<Page<Row>>)> {
        let catalog = self.portal.archive.catalog()?;
        let controls = self.searchable(&catalog)?;
        let query = self.query_within(|period| {
            let days = period.map(|period| period.days(catalog.settings().fiscal));
            let window =
                |it: &Searchable| days.map_or(Window::ALL, |days| it.schedule.window(days)).shared_with(it.allowed);
            controls.iter().filter_map(|(id, it)| Some((id.clone(), window(it.as_ref()?)))).collect()
        });
        let page = query.and_then(|query| {
            let entries =
                query.within.iter().filter_map(|(id, _)| Some((id.clone(), controls.get(id)?.as_ref()?.entries)));
            let query = Query { entries: entries.collect(), ..query };
            self.await_remote_index(&query.entries)?;
            self.page_of_rows(&query)
        });
        Ok((controls.into_keys().collect(), page))
    }

    /// What the address asks of these controls, with room for one row past the page.
    pub fn query(&self, controls: &[Control]) -> Result<Query> {
        let query =
            self.query_within(|period| controls.iter().map(|it| (it.id.clone(), it.window(period))).collect())?;
        Ok(Query { entries: entries_of(controls), ..query })
    }

    fn query_within(&self, windows: impl FnOnce(Option<Period>) -> Vec<(ControlId, Window)>) -> Result<Query> {
        let (request, limit) = (self.request, self.limit()?);
        let (only, period) = (request.param_as::<ControlId>("control")?, request.param_as("period")?);
        Ok(Query {
            within: windows(period).into_iter().filter(|(id, _)| only.as_ref().is_none_or(|only| only == id)).collect(),
            entries: Vec::new(),
            cde: request.param("cde").map(str::to_ascii_uppercase),
            dataset: request.param("dataset").map(String::from),
            result: self.result_filter()?,
            id: request.param("id").map(String::from),
            matching: self.lineage_filters()?,
            envelopes: None,
            after: self.cursor()?.map(|(time, id)| (time.to_string(), id.into())),
            limit: limit + 1,
        })
    }

    pub fn page_of_rows(&self, query: &Query) -> Result<Page<Row>> {
        let mut rows = self.search_index(query)?;
        // A row that was moved to another control in the index still names its own in its id.
        rows.retain(|row| parse_id(&row.evidence_id).is_some_and(|(control, _)| control.as_str() == row.control_id));
        Ok(Page::cut(rows, query.limit - 1, |row| format!("{}~{}", row.slot_time, row.evidence_id)))
    }
}
