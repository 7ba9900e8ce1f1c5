//! The search for jobs, and for what made some content.

use rayon::prelude::*;
use tickmark_archive::index::{Field, Query};
use tickmark_evidence::lineage::Activity;

use super::Finder;
use crate::{
    Reader, Result,
    search::{Filter, Page, entries_of},
};

/// Of the jobs that made the content searched for.
const MAKERS: usize = 5;

pub struct Jobs {
    pub hits: Page<Activity>,
    /// In a search by hash: the jobs that made that content, and whether there are more.
    pub makers: Option<(Vec<Activity>, bool)>,
    /// For a file that holds an envelope: whether a job made that very file.
    pub is_envelope_sealed: Option<bool>,
    pub unreadable: Vec<(String, String)>,
}

impl Reader {
    pub fn find_jobs(&self, filter: &Filter) -> Result<Jobs> {
        let finder = Finder::new(self)?;
        let open = |query: &Query| -> Result<Page<Activity>> {
            let page = self.page_of_rows(query)?;
            let opened: Vec<_> = page.items.par_iter().map(|row| finder.open(row, query)).collect::<Result<_>>()?;
            Ok(Page { items: opened.into_iter().flatten().collect(), next_cursor: page.next_cursor })
        };
        let hashes = filter.matching.iter().find(|(field, _)| *field == Field::Hash).map(|(_, values)| values.clone());
        let query = Query { envelopes: hashes.is_none().then_some(true), ..filter.query(&finder.controls)? };
        // Apart, as thousands of later readers would push the maker off the first page.
        let made = |hashes| {
            let within = finder.controls.iter().map(|it| (it.id.clone(), it.allowed)).collect();
            let (entries, matching) = (entries_of(&finder.controls), vec![(Field::Output, hashes)]);
            open(&Query { within, entries, matching, limit: MAKERS + 1, ..Query::default() })
        };
        // A dropped file that holds an envelope gives its content's hash and then its own, which only its true maker has.
        let whole = hashes.as_ref().filter(|it| it.len() == 2).map(|it| made(it[1..].to_vec())).transpose()?;
        let is_envelope_sealed = whole.as_ref().map(|makers| !makers.items.is_empty());
        let makers = whole.filter(|makers| !makers.items.is_empty()).map(Ok).or_else(|| hashes.map(made));
        let makers = makers.transpose()?.map(|makers| (makers.items, makers.next_cursor.is_some()));
        Ok(Jobs { hits: open(&query)?, makers, is_envelope_sealed, unreadable: finder.unreadable() })
    }
}
