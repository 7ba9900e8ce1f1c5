//! CSV and its kin as rows. Nothing between two separators is NULL, and `""` is the empty string.

use std::cmp::Reverse;

use tickmark_evidence::Invalid;

use super::{Row, Rows, Score, Source, chars::Text};
use crate::delimited::{MAX_HEADER_ROW, Record, Records, SEPARATORS, declared_separator};

/// A label and its value. A row change has at least three: its time, its operation and its key.
const MAX_TITLE_CELLS: usize = 2;

pub(super) struct Layout {
    pub text: Text,
    separator: char,
    /// Whether the first line is `sep=;`.
    is_declared: bool,
    pub header_row: usize,
    first_title: Option<usize>,
}

impl Layout {
    pub fn warning(&self) -> Option<String> {
        let header = self.header_row;
        let words = |row| format!("the header is row {header}; from row {row} to there, all is passed over as a title");
        self.first_title.map(words)
    }
}

fn is_blank(record: &Record) -> bool {
    matches!((&record.fields[..], &record.quoted[..]), ([only], [false]) if only.trim().is_empty())
}

/// From the first line that is not empty.
fn records(source: &Source, layout: &Layout) -> Result<impl Iterator<Item = Result<Record, Invalid>> + use<>, Invalid> {
    let mut chars = layout.text.chars(source)?;
    if layout.is_declared {
        chars.find(|c| *c == '\n');
    }
    let all = chars.watch.clone().numbered(Records::new(chars, layout.separator)).map(|record| record?.1);
    Ok(all.skip_while(|record| record.as_ref().is_ok_and(is_blank)))
}

fn filled(record: &Record) -> usize {
    record.fields.iter().filter(|field| !field.trim().is_empty()).count()
}

/// The separator and the row of the first that `score` takes for a header, or else of the first that is not empty.
fn find_header(start: &str, separators: &[char], score: Score) -> Option<(char, usize)> {
    let first = |is_header: &dyn Fn(&Record) -> bool| {
        let found = separators.iter().filter_map(|separator| {
            let mut records = Records::new(start.chars(), *separator).flatten().filter(|it| !is_blank(it));
            Some((*separator, records.by_ref().take(MAX_HEADER_ROW).find(is_header)?))
        });
        let best = found.min_by_key(|(_, it)| (it.row, Reverse((score(&it.fields), it.fields.len()))));
        best.map(|(separator, record)| (separator, record.row))
    };
    let has_words = |it: &Record| it.fields.iter().any(|field| !field.trim().trim_matches(SEPARATORS).is_empty());
    first(&|it| score(&it.fields) > 0).or_else(|| first(&has_words))
}

pub(super) fn header(source: &Source, text: Text, start: &str, score: Score) -> Result<(Vec<String>, Layout), Invalid> {
    let declared = declared_separator(start);
    let (separators, start) = declared.map_or((SEPARATORS.into(), start), |(it, rest)| (vec![it], rest));
    let (separator, header_row) = find_header(start, &separators, score).unwrap_or((separators[0], 1));
    let mut layout = Layout { text, separator, is_declared: declared.is_some(), header_row, first_title: None };
    let mut titles = Vec::new();
    for record in records(source, &layout)? {
        let record = record?;
        if record.row < header_row {
            titles.extend((filled(&record) > 0).then_some(record));
            continue;
        }
        // Sorting a sheet can move its header down among the rows.
        let is_data = |it: &&Record| {
            it.fields.len() == record.fields.len() && (filled(it) > MAX_TITLE_CELLS || filled(it) >= filled(&record))
        };
        if let Some(above) = titles.iter().find(is_data) {
            return Err(Invalid(format!(
                "row {} stands above the header in row {}, and could be a title or a row of the table; remove it, or \
                 move it below",
                above.row, record.row
            )));
        }
        layout.first_title = titles.first().map(|it| it.row);
        return Ok((record.fields.iter().map(|name| name.trim_matches(' ').into()).collect(), layout));
    }
    Err(Invalid("it has no header; export the table again, with its header".into()))
}

pub(super) fn rows(source: &Source, layout: &Layout, width: usize, chosen: Vec<usize>) -> Result<Rows, Invalid> {
    let row = move |record: Result<Record, Invalid>| {
        let Record { row, fields, quoted, .. } = record?;
        if fields.len() != width {
            return Err(Invalid(format!(
                "row {row} has {} cell{}, and the header has {width}; put quotes around a cell that holds the \
                 separator, or export the file again if it is cut short",
                fields.len(),
                if fields.len() == 1 { "" } else { "s" }
            )));
        }
        let cell = |at: &usize| (quoted[*at] || !fields[*at].is_empty()).then(|| fields[*at].clone());
        Ok(Row { number: row as u64, cells: chosen.iter().map(cell).collect() })
    };
    // In a table of one column, an empty line is a row that holds NULL.
    let counts = move |record: &Result<Record, Invalid>| width == 1 || !record.as_ref().is_ok_and(is_blank);
    let header = layout.header_row;
    let is_above = move |record: &Result<Record, Invalid>| record.as_ref().is_ok_and(|it| it.row < header);
    Ok(Box::new(records(source, layout)?.skip_while(is_above).skip(1).filter(counts).map(row)))
}
