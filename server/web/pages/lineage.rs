//! The search for jobs, a record's graph, and the account of how an output was produced.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::json;
use tickmark_app::lineage::{LineagePage, LineageSearchPage};
use tickmark_archive::index::{Field, Query};
use tickmark_evidence::lineage::{Activity, Graph};

use crate::web::{
    Call, Problem, Reply, Result,
    lineage::{Finder, Walk},
};

/// How many inputs, readers and checks are followed. The browser proves every record, so there is a most.
const GRAPH_SIZE: u64 = 12;
const EXPLANATION_SIZE: u64 = 48;
const MAX_SIZE: u64 = 192;
/// Of the jobs that made the content searched for.
const MAKERS: usize = 5;

fn gather(call: &Call, explains: bool) -> Result<LineagePage> {
    let usual = if explains { EXPLANATION_SIZE } else { GRAPH_SIZE };
    let size = call.request.number("size")?.unwrap_or(usual).clamp(1, MAX_SIZE);
    let (control, run, _) = call.run_of_named_record()?;
    let focus = call.activity(&run, call.request.part("id"))?;
    let finder = Finder::new(call)?;
    let Walk { records, is_cut, .. } = Walk::around(&finder, focus, size as usize, !explains)?;
    let hidden = finder.hidden(&records)?;
    Ok(LineagePage {
        address: call.address(),
        graph: Graph::of(records),
        explains,
        is_cut,
        larger: (size < MAX_SIZE).then(|| MAX_SIZE.min(2 * size) as usize),
        unreadable: finder.unreadable(),
        damage: control.damage.clone().or_else(|| finder.damage.clone()).or(hidden),
    })
}

pub fn graph(call: &Call) -> Result<Reply> {
    call.render(gather(call, false)?)
}

pub fn explanation(call: &Call) -> Result<Reply> {
    call.render(gather(call, true)?)
}

pub fn json(call: &Call) -> Result<Reply> {
    let LineagePage { graph: Graph { records, nodes, edges }, is_cut, unreadable, damage, .. } = gather(call, false)?;
    let unreadable = BTreeMap::from_iter(unreadable);
    Reply::json(&json!({
        "records": records, "nodes": nodes, "edges": edges, "cut": is_cut, "unreadable": unreadable, "damage": damage,
    }))
}

fn find(call: &Call) -> Result<LineageSearchPage> {
    let finder = Finder::new(call)?;
    let open = |query: &Query| -> Result<(Vec<Activity>, Option<String>)> {
        let page = call.page_of_rows(query)?;
        let opened: Vec<_> = page.items.par_iter().map(|row| finder.open(row, query)).collect::<Result<_>>()?;
        Ok((opened.into_iter().flatten().collect(), page.next_cursor))
    };
    let query = call.query(&finder.controls)?;
    let hashes = query.matching.iter().find(|(field, _)| *field == Field::Hash).map(|(_, values)| values.clone());
    let query = Query { envelopes: hashes.is_none().then_some(true), ..query };
    // Apart, as thousands of later readers would push the maker off the first page.
    let made = |hashes| {
        let within = finder.controls.iter().map(|it| (it.id.clone(), it.allowed)).collect();
        let entries = crate::web::indexing::entries_of(&finder.controls);
        open(&Query { within, entries, matching: vec![(Field::Output, hashes)], limit: MAKERS + 1, ..Query::default() })
    };
    // A dropped file that holds an envelope gives its content's hash and then its own, which only its true maker has.
    let whole = hashes.as_ref().filter(|it| it.len() == 2).map(|it| made(it[1..].to_vec())).transpose()?;
    let is_envelope_sealed = whole.as_ref().map(|(makers, _)| !makers.is_empty());
    let makers = whole.filter(|(makers, _)| !makers.is_empty()).map(Ok).or_else(|| hashes.map(made));
    let makers = makers.transpose()?.map(|(makers, next)| (makers, next.is_some()));
    let (hits, next_cursor) = open(&query)?;
    Ok(LineageSearchPage {
        address: call.address(),
        makers,
        is_envelope_sealed,
        hits,
        next_cursor,
        unreadable: finder.unreadable(),
        refusal: None,
    })
}

pub fn search(call: &Call) -> Result<Reply> {
    match find(call) {
        Ok(page) => call.render(page),
        Err(Problem { status, detail, .. }) => {
            let page = LineageSearchPage { address: call.address(), refusal: Some(detail), ..Default::default() };
            Ok(call.render(page)?.status(status))
        }
    }
}
