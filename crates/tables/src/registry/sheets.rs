//! Finds the sheets of a workbook that hold the registry: one, or one for each process.

use std::collections::BTreeSet;

use tickmark_evidence::Invalid;

use super::{
    columns::{Column, squeezed},
    entry::Entry,
    header::Map,
    report::Report,
    table::{self, header_in, no_header, texts},
};
use crate::{shown, workbook::Sheet};

/// A sheet with such a word in its name may have the registry's columns and still not be it.
const ASIDES: &str = "retired removed deleted obsolete archive archived old prior previous py example examples sample \
                      template instructions test tests testing walkthrough log history deficiencies backup";

pub fn entries(sheets: &[Sheet], wanted: &[String], map: &Map, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let is_named = |sheet: &Sheet, name: &String| sheet.name.trim().eq_ignore_ascii_case(name.trim());
    if let Some(name) = wanted.iter().find(|name| !sheets.iter().any(|sheet| is_named(sheet, name))) {
        let all: Vec<_> = sheets.iter().map(|sheet| shown(&sheet.name)).collect();
        return Err(Invalid(format!("there is no sheet {}; choose among {}", shown(name), all.join(", "))));
    }
    let rank = |sheet: &Sheet| {
        let header = header_in(&sheet.rows, map)?;
        let known = map.known(&texts(&sheet.rows[header]));
        let has = |it: &&Column| known.contains(it) || **it == Column::Title && known.contains(&Column::Description);
        let is_aside = sheet.name.split([' ', '_', '-']).any(|word| ASIDES.split(' ').any(|it| it == squeezed(word)));
        Some((header + 1 < sheet.rows.len(), Column::REQUIRED.iter().filter(has).count(), !sheet.hidden, !is_aside))
    };
    let ranks: Vec<_> = sheets.iter().map(rank).collect();
    let best = ranks.iter().flatten().max().ok_or_else(no_header)?;
    let is_read = |(sheet, rank): &(&Sheet, &Option<_>)| match wanted {
        [] => rank.as_ref() == Some(best),
        _ => wanted.iter().any(|name| is_named(sheet, name)),
    };
    let (chosen, others): (Vec<_>, Vec<_>) = sheets.iter().zip(&ranks).partition(is_read);
    let names: Vec<_> = chosen.iter().map(|(sheet, _)| shown(&sheet.name)).collect();
    for (sheet, rank) in others.into_iter().filter(|(sheet, _)| !sheet.rows.is_empty()) {
        let (other, read) = (shown(&sheet.name), names.join(", "));
        if wanted.is_empty() && rank.is_some_and(|(has_rows, required, ..)| has_rows && required + 1 >= best.1) {
            report.warn(format!("sheet {other} has some of the registry's columns, but only sheet {read} is read"));
        }
        report.pass_over(format!("sheet {other}"));
    }
    let (mut entries, mut earlier) = (Vec::new(), Vec::<(&String, BTreeSet<_>)>::new());
    for ((sheet, _), name) in chosen.into_iter().zip(&names) {
        if sheet.hidden {
            report.warn(format!("the registry is read from the hidden sheet {name}"));
        }
        let read = table::entries(&sheet.rows, &format!("sheet {name}, "), map, report)?;
        let ids: BTreeSet<_> = read.iter().filter_map(Entry::control_id).collect();
        // Processes share a few controls; two versions of one matrix share most.
        let repeats = |other: &BTreeSet<_>| ids.intersection(other).count() * 2 > ids.len().min(other.len());
        if let Some((other, _)) = earlier.iter().find(|(_, other)| wanted.is_empty() && repeats(other)) {
            return Err(Invalid(format!(
                "the sheets {other} and {name} both look like the registry; choose with --sheet"
            )));
        }
        earlier.push((name, ids));
        entries.extend(read);
    }
    Ok(entries)
}
