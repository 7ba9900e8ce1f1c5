//! Tells a table's controls from its headings, totals and notes, and joins the rows of one control.

use std::collections::{BTreeSet, HashMap};

use tickmark_evidence::ControlId;

use super::{
    columns::{Column, squeezed},
    entry::{Entry, Field},
    frequency,
    report::Report,
    values,
};
use crate::grid::Row;

const TOTALS: [&str; 5] = ["total", "subtotal", "grandtotal", "count", "numberof"];

/// What a row has under the columns that matter here; empty where it has nothing.
pub struct Glance<'a> {
    pub row: &'a Row,
    pub id: &'a str,
    pub words: &'a str,
    pub owner: &'a str,
    pub frequency: &'a str,
}

/// An id with its runs of letters and of digits as one sign each: "REV-01" is like "PAY-7", and unlike "REV" or "P1".
fn shape(id: &str) -> Option<Vec<char>> {
    let sign = |c: char| match c {
        '0'..='9' => '9',
        'A'..='Z' => 'A',
        _ => c,
    };
    let mut signs: Vec<_> = id.parse::<ControlId>().ok()?.as_str().chars().map(sign).collect();
    signs.dedup();
    Some(signs)
}

impl Glance<'_> {
    fn is_scheduled(&self) -> bool {
        self.owner.contains('@') || frequency::read(self.frequency).is_ok()
    }

    pub fn is_surely_a_control(&self) -> bool {
        !self.id.is_empty() && self.is_scheduled()
    }

    fn is_total(&self) -> bool {
        let first = self.row.cells.first().map(|(_, cell)| squeezed(&cell.text)).unwrap_or_default();
        TOTALS.iter().any(|word| first.starts_with(word))
    }
}

/// For each row, what it is if it is no control. One that may be a control counts as one, so that what it lacks is
/// an error: a control that is passed over would never be missed.
pub fn asides(rows: &[Glance]) -> Vec<Option<&'static str>> {
    let shapes: BTreeSet<_> = rows.iter().filter(|it| it.is_surely_a_control()).filter_map(|it| shape(it.id)).collect();
    let aside = |it: &Glance| {
        let (is_short, is_numbered) = (it.row.cells.len() <= 2, it.id.contains(char::is_numeric));
        let is_filled = ![it.words, it.owner, it.frequency].contains(&"");
        let is_lettered = it.id.contains(char::is_alphabetic);
        let is_like_others = shape(it.id).is_some_and(|it| shapes.is_empty() || shapes.contains(&it));
        let is_control = match it.id {
            "" => it.is_scheduled() && (!it.words.is_empty() || it.owner.contains('@') && !it.frequency.is_empty()),
            _ if it.is_scheduled() || is_numbered && is_filled => true,
            _ if is_numbered && is_lettered => is_like_others || !is_short && shape(it.id).is_some(),
            // Where ids are numbers, so are sections and totals.
            _ => is_like_others && !it.is_total() && (!is_short || it.row.line.is_some_and(|line| !line.ended)),
        };
        (!is_control).then_some(match is_short {
            _ if it.is_total() => "a total",
            true => "a heading or a note",
            false => "no control",
        })
    };
    rows.iter().map(aside).collect()
}

fn agree(column: Column, one: &str, other: &str) -> bool {
    let plain = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
    plain(one) == plain(other)
        || match column {
            Column::Frequency => frequency::read(one).is_ok_and(|it| frequency::read(other) == Ok(it)),
            Column::Owner => values::owner(one).is_ok_and(|it| values::owner(other) == Ok(it)),
            Column::EffectiveFrom | Column::EffectiveTo => {
                values::date(one).is_ok_and(|it| values::date(other).is_ok_and(|other| other.date == it.date))
            }
            _ => false,
        }
}

/// The columns in which two rows of one control differ, but may not.
fn conflicts(first: &Entry, next: &Entry) -> Vec<String> {
    let is_titled = first.text(Column::Title).or(next.text(Column::Title)).is_some();
    let is_single = |it: &Column| match it {
        Column::Description => !is_titled,
        Column::Due | Column::Status | Column::Active => true,
        _ => !it.is_attribute(),
    };
    let differs = |it: &Column| match it {
        // A status may also be the result of one risk's test.
        Column::Status | Column::Active => {
            let [one, other] = [first, next].map(super::about::is_retired);
            first.text(*it).is_some() && one.zip(other).is_some_and(|(one, other)| one != other)
        }
        _ => first.text(*it).zip(next.text(*it)).is_some_and(|(one, other)| !agree(*it, one, other)),
    };
    Column::all().filter(is_single).filter(differs).map(|it| it.to_string()).collect()
}

/// One entry for each control. A table may give it a row for each risk, and its rows must agree in the rest.
pub fn joined(entries: Vec<Entry>, report: &mut Report) -> Vec<Entry> {
    let (mut firsts, mut joined) = (HashMap::new(), Vec::<Entry>::new());
    for mut next in entries {
        let at = next.control_id().map_or(joined.len(), |id| *firsts.entry(id).or_insert(joined.len()));
        let Some(first) = joined.get_mut(at) else {
            joined.push(next);
            continue;
        };
        let (is_row, conflicts) = (!next.cells.is_empty(), conflicts(first, &next));
        if !is_row || !conflicts.is_empty() {
            let advice = match is_row {
                true => format!(", with another {}; make the rows agree, or give", conflicts.join(", ")),
                false => "; give".into(),
            };
            let fault = format!("is also the id in {} (case is ignored){advice} each control its own id", first.place);
            report.error(next.about(Column::ControlId, &fault));
            joined.push(next);
            continue;
        }
        first.more.append(&mut next.more);
        for column in Column::all() {
            let text = next.text(column).map(String::from);
            let Some(field) = next.fields.remove(&column) else { continue };
            match text {
                Some(text) if first.text(column).is_some() => first.more.push((column, text)),
                Some(_) => {
                    first.fields.insert(column, field);
                    first.cells.extend(next.cells.remove_entry(&column));
                }
                None => drop(first.fields.entry(column).or_insert(Field::Empty)),
            }
        }
    }
    joined
}
