//! CSV and its kin as rows. Nothing between two separators is NULL, and `""` is the empty string.

use tickmark_evidence::Invalid;

use super::{Row, Rows, Source, chars::Text, folded};
use crate::delimited::{Record, Records, declared_separator, detect_separator};

pub(super) struct Layout {
    pub text: Text,
    separator: char,
    /// Whether the first line is `sep=;`.
    is_declared: bool,
}

fn is_blank(record: &Record) -> bool {
    matches!((&record.fields[..], &record.quoted[..]), ([only], [false]) if only.trim().is_empty())
}

/// From the header on.
fn records(source: &Source, layout: &Layout) -> Result<impl Iterator<Item = Result<Record, Invalid>> + use<>, Invalid> {
    let mut chars = layout.text.chars(source)?;
    if layout.is_declared {
        chars.find(|c| *c == '\n');
    }
    let (watch, mut number) = (chars.watch.clone(), 0);
    let mut records = Records::new(chars, layout.separator);
    let all = std::iter::from_fn(move || {
        let record = records.next();
        number += 1;
        watch.end_row(number).err().map(Err).or(record)
    });
    Ok(all.skip_while(|record| record.as_ref().is_ok_and(is_blank)))
}

pub(super) fn header(
    source: &Source,
    text: Text,
    start: &str,
    expected: &[String],
) -> Result<(Vec<String>, Layout), Invalid> {
    let declared = declared_separator(start).map(|(separator, _)| separator);
    let first_line = start.trim_start().lines().next().unwrap_or_default();
    let score = |fields: &[String]| {
        let found = expected.iter().filter(|name| fields.iter().any(|it| folded(it) == folded(name))).count();
        found * crate::delimited::MAX_COLUMNS + fields.len()
    };
    let separator = declared.unwrap_or_else(|| detect_separator(first_line, score));
    let layout = Layout { text, separator, is_declared: declared.is_some() };
    let header = records(source, &layout)?.next().transpose()?;
    let header = header.ok_or_else(|| Invalid("it has no header; export the table again, with its header".into()))?;
    Ok((header.fields.iter().map(|name| name.trim_matches(' ').into()).collect(), layout))
}

pub(super) fn rows(
    source: &Source,
    layout: &Layout,
    width: usize,
    chosen: Vec<usize>,
) -> Result<Rows<'static>, Invalid> {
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
    Ok(Box::new(records(source, layout)?.skip(1).filter(counts).map(row)))
}
