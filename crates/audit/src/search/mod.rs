//! Searching the index within a reader's scope.

mod indexing;

use std::cmp::Reverse;

pub(crate) use indexing::{Indexer, entries_of};
use serde::Serialize;
pub use tickmark_archive::index::Field;
use tickmark_archive::index::{Query, Row};
use tickmark_evidence::{
    ControlId, Time,
    entry::Sealed,
    period::Period,
    record::{CheckResult, parse_id},
    run::Run,
    time::Window,
};

use crate::{Control, Error, Reader, Result, scope::Searchable};

pub(crate) const UNREAD: &str = "Some records were in cold storage or lost when the index was built, so it finds them \
    by no check, dataset or hash. The operator mends that with `tickmark restore` and `tickmark reindex`.";

/// What is searched for, and which page of it.
pub struct Filter {
    pub control: Option<ControlId>,
    pub period: Option<Period>,
    pub cde: Option<String>,
    pub dataset: Option<String>,
    pub check: Option<String>,
    pub result: Option<CheckResult>,
    pub id: Option<String>,
    /// For each field, the values of which a record must have one.
    pub matching: Vec<(Field, Vec<String>)>,
    pub cursor: Option<String>,
    pub limit: usize,
}

#[derive(Serialize)]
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

    pub fn map<U>(self, each: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(each).collect(), next_cursor: self.next_cursor }
    }
}

pub(crate) fn foreign_cursor() -> Error {
    Error::Invalid("the cursor is not one that this server gave; start again from the first page".into())
}

impl Filter {
    fn after(&self) -> Result<Option<(Time, &str)>> {
        let Some(text) = &self.cursor else { return Ok(None) };
        let parsed = text.split_once('~').and_then(|(time, rest)| Some((time.parse().ok()?, rest)));
        parsed.map(Some).ok_or_else(foreign_cursor)
    }

    /// Its page of these runs, newest first.
    pub fn page_of(&self, mut runs: Vec<Sealed<Run>>) -> Result<Page<Sealed<Run>>> {
        let place = |run: &Sealed<Run>| (run.body.slot_time(), run.index);
        let after = self.after()?.map(|(time, index)| (time, index.parse().unwrap_or(0)));
        runs.retain(|run| self.result.is_none_or(|it| it == run.body.result) && after.is_none_or(|it| place(run) < it));
        runs.sort_by_key(|run| Reverse(place(run)));
        Ok(Page::cut(runs, self.limit, |run| format!("{}~{}", run.body.slot_time(), run.index)))
    }

    /// What it asks of these controls, with room for one row past the page.
    pub(crate) fn query(&self, controls: &[Control]) -> Result<Query> {
        let query = self.query_within(controls.iter().map(|it| (it.id.clone(), it.window(self.period))))?;
        Ok(Query { entries: entries_of(controls), ..query })
    }

    fn query_within(&self, windows: impl Iterator<Item = (ControlId, Window)>) -> Result<Query> {
        Ok(Query {
            within: windows.filter(|(id, _)| self.control.as_ref().is_none_or(|only| only == id)).collect(),
            entries: Vec::new(),
            cde: self.cde.as_deref().map(str::to_ascii_uppercase),
            dataset: self.dataset.clone(),
            check: self.check.clone(),
            result: self.result,
            id: self.id.clone(),
            matching: self.matching.clone(),
            envelopes: None,
            unread: false,
            after: self.after()?.map(|(time, id)| (time.to_string(), id.into())),
            limit: self.limit + 1,
        })
    }
}

/// The controls in a reader's scope, ready to be searched.
pub struct Search<'a> {
    reader: &'a Reader,
    controls: std::collections::BTreeMap<ControlId, Option<Searchable>>,
    fiscal: tickmark_evidence::period::FiscalCalendar,
}

impl Search<'_> {
    pub fn controls(&self) -> Vec<ControlId> {
        self.controls.keys().cloned().collect()
    }

    /// Also says why the hits may not be all, if they may not.
    pub fn find(&self, filter: &Filter) -> Result<(Page<Row>, Option<&'static str>)> {
        let days = filter.period.map(|period| period.days(self.fiscal));
        let window =
            |it: &Searchable| days.map_or(Window::ALL, |days| it.schedule.window(days)).shared_with(it.allowed);
        let query = filter
            .query_within(self.controls.iter().filter_map(|(id, it)| Some((id.clone(), window(it.as_ref()?)))))?;
        let entries =
            query.within.iter().filter_map(|(id, _)| Some((id.clone(), self.controls.get(id)?.as_ref()?.entries)));
        let query = Query { entries: entries.collect(), ..query };
        self.reader.await_remote_index(&query.entries)?;
        let asks_records = query.dataset.is_some() || query.check.is_some() || !query.matching.is_empty();
        let unread = asks_records.then(|| self.reader.unread_row(&query)).transpose()?.flatten();
        let page = self.reader.page_of_rows(&query)?;
        let shown = query.entries.iter().filter(|(id, _)| page.items.iter().any(|row| row.control_id == id.as_str()));
        if self.reader.still_owns(&Vec::from_iter(shown))? {
            Ok((page, unread.map(|_| UNREAD)))
        } else {
            self.reader.search()?.find(filter)
        }
    }
}

impl Reader {
    pub fn search(&self) -> Result<Search<'_>> {
        let catalog = self.library.archive.catalog()?;
        Ok(Search { reader: self, controls: self.searchable(&catalog)?, fiscal: catalog.settings().fiscal })
    }

    /// Whether an Audit Envelope may lie in the reader's scope. It decides only what the menu offers.
    pub fn may_have_lineage(&self) -> bool {
        let Ok(Some(controls)) = self.index().with_envelopes() else { return true };
        let has_one = |id: ControlId| -> Result<bool> {
            let Some(window) = self.times_of(&id, None)? else { return Ok(false) };
            let query = Query { within: vec![(id, window)], envelopes: Some(true), limit: 1, ..Query::default() };
            Ok(!self.index().search(&query)?.is_empty())
        };
        controls.into_iter().any(|id| has_one(id).unwrap_or(true))
    }

    /// A row within the query's windows whose record the index could not read. A folder has no cold storage.
    pub(crate) fn unread_row(&self, query: &Query) -> Result<Option<Row>> {
        if !self.library.archive.is_remote() {
            return Ok(None);
        }
        let (within, entries) = (query.within.clone(), query.entries.clone());
        Ok(self.search_index(&Query { within, entries, unread: true, limit: 1, ..Query::default() })?.pop())
    }

    pub(crate) fn page_of_rows(&self, query: &Query) -> Result<Page<Row>> {
        let mut rows = self.search_index(query)?;
        // A row that was moved to another control in the index still names its own in its id.
        rows.retain(|row| parse_id(&row.evidence_id).is_some_and(|(control, _)| control.as_str() == row.control_id));
        Ok(Page::cut(rows, query.limit - 1, |row| format!("{}~{}", row.slot_time, row.evidence_id)))
    }
}
