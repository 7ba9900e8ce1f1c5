//! CSV and its kin, one record at a time.
//!
//! Lenient readers let one unclosed quote swallow the rows below it, and split `a, "b,c"` in three. This one refuses
//! the first and reads the second as it is meant.

use std::{cmp::Reverse, iter::Peekable};

use tickmark_evidence::Invalid;

pub(crate) const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// How far down a header may be; titles and export notes take a few rows.
pub const MAX_HEADER_ROW: usize = 100;
/// Excel's own limit.
pub const MAX_COLUMNS: usize = 16_384;

/// Takes off the first line `sep=;` by which a file tells Excel its separator.
pub fn declared_separator(text: &str) -> Option<(char, &str)> {
    let (line, rest) = text.split_once('\n')?;
    let (word, after) = line.trim_matches(['"', '\r']).split_once('=')?;
    let separator = after.chars().next()?;
    (word.eq_ignore_ascii_case("sep") && after.chars().all(|c| c == separator)).then_some((separator, rest))
}

/// The separator under which one of the first rows looks most like a header to `score`.
///
/// Counting separators would not do: a cell may hold more commas than its row has semicolons.
pub fn detect_separator(start: &str, score: impl Fn(&[String]) -> usize) -> char {
    let best = |separator: &char| {
        let records = Records::new(start.chars(), *separator).take(MAX_HEADER_ROW).flatten();
        Reverse(records.map(|record| score(&record.fields)).max())
    };
    SEPARATORS.into_iter().min_by_key(best).unwrap_or(',')
}

#[derive(Debug, PartialEq)]
pub struct Record {
    /// Counted from 1, as a spreadsheet shows it: empty rows count, and line breaks within quotes do not.
    pub row: usize,
    pub fields: Vec<String>,
    /// Whether each field was in quotes, which tells the empty string from nothing.
    pub quoted: Vec<bool>,
    /// Whether a line end follows; a file that is cut short lacks the last one.
    pub ended: bool,
}

/// Reads text whose lines end in `\n`.
pub struct Records<I: Iterator<Item = char>> {
    chars: Peekable<I>,
    separator: char,
    row: usize,
}

impl<I: Iterator<Item = char>> Records<I> {
    pub fn new(chars: I, separator: char) -> Self {
        Self { chars: chars.peekable(), separator, row: 0 }
    }

    fn record(&mut self) -> Result<Record, String> {
        let (mut fields, mut quoted) = (Vec::new(), Vec::new());
        while fields.len() < MAX_COLUMNS {
            let (field, is_quoted) = self.field()?;
            fields.push(field);
            quoted.push(is_quoted);
            let next = self.chars.next();
            if next != Some(self.separator) {
                return Ok(Record { row: self.row, fields, quoted, ended: next.is_some() });
            }
        }
        Err(format!("it has more than {MAX_COLUMNS} columns; remove those that are not needed"))
    }

    fn field(&mut self) -> Result<(String, bool), String> {
        let separator = self.separator;
        let ends_field = |c: char| c == separator || c == '\n';
        let mut padding = String::new();
        while let Some(c) = self.chars.next_if(|c| c.is_whitespace() && !ends_field(*c)) {
            padding.push(c);
        }
        let quoted = self.chars.next_if_eq(&'"').map(|_| self.rest_of_quote()).transpose()?;
        let rest: String = std::iter::from_fn(|| self.chars.next_if(|c| !ends_field(*c))).collect();
        match quoted {
            None => Ok((padding + &rest, false)),
            Some(inside) if rest.trim().is_empty() => Ok((inside, true)),
            // As in `"Gross" pay`: either reading of the quotes ends the field at the same place.
            Some(inside) if !inside.contains(ends_field) => Ok((format!("{padding}\"{inside}\"{rest}"), false)),
            Some(_) => Err("a quoted cell goes on after its closing quote; close each quote, and write a quote \
                            within a cell twice"
                .into()),
        }
    }

    fn rest_of_quote(&mut self) -> Result<String, String> {
        let mut inside = String::new();
        while let Some(c) = self.chars.next() {
            if c == '"' && self.chars.next_if_eq(&'"').is_none() {
                return Ok(inside);
            }
            inside.push(c);
        }
        Err("a quote is never closed; close it, or export the file again if it is cut short".into())
    }
}

impl<I: Iterator<Item = char>> Iterator for Records<I> {
    type Item = Result<Record, Invalid>;

    fn next(&mut self) -> Option<Self::Item> {
        self.chars.peek()?;
        self.row += 1;
        Some(self.record().map_err(|cause| Invalid(format!("row {}: {cause}", self.row))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(text: &str) -> Result<Vec<Vec<String>>, Invalid> {
        Records::new(text.chars(), ',').map(|record| Ok(record?.fields)).collect()
    }

    #[test]
    fn quotes_are_read_as_they_are_meant() {
        let rows = fields("a, \"b,\"\"c\"\"\nd\" ,\n\n\"Gross\" pay,5\" disk").unwrap();
        assert_eq!(rows, [vec!["a", "b,\"c\"\nd", ""], vec![""], vec!["\"Gross\" pay", "5\" disk"]]);
    }

    #[test]
    fn an_open_quote_swallows_no_rows() {
        assert!(fields("a\nb,\"c\nd,e\n").unwrap_err().0.starts_with("row 2: a quote is never closed"));
        assert!(fields("a\nb,\"c\nd,\"e\"\n").unwrap_err().0.starts_with("row 2: a quoted cell goes on"));
    }

    #[test]
    fn the_header_decides_the_separator() {
        let score = |fields: &[String]| fields.iter().filter(|field| *field == "id").count();
        assert_eq!(detect_separator("One, two, three\nid;text\n1;a,b,c,d\n", score), ';');
        assert_eq!(declared_separator("\"sep=;\"\nid"), Some((';', "id")));
        assert_eq!(declared_separator("sep=tember\nid"), None);
    }
}
