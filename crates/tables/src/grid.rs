//! The rows of a CSV file or a sheet, before any meaning is given to them.

#[derive(Debug, Clone, Default)]
pub struct Cell {
    pub text: String,
    pub kind: Kind,
}

/// How a spreadsheet holds a cell. Only `Text` is sure to be what was typed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Text,
    Number,
    DateOrTime,
    /// A formula with no result, or with the 0 that libraries save in its place and Excel gives for an empty cell.
    Uncomputed,
}

impl Cell {
    pub fn is_empty(&self) -> bool {
        self.kind == Kind::Text && self.text.trim().is_empty()
    }
}

/// What Excel shows, and saves into CSV, for a formula that failed or a column that is too narrow: `#REF!`,
/// `#BEZUG!`, `#NOM?`, `#####`.
pub fn is_formula_error(text: &str) -> bool {
    text.trim().strip_prefix('#').is_some_and(|rest| {
        let word = rest.strip_suffix(['!', '?']).filter(|word| !word.is_empty());
        ["N/A", "NV", "N/D", "N/B"].contains(&rest)
            || rest.len() > 1 && rest.chars().all(|c| c == '#')
            || word.is_some_and(|word| word.chars().all(|c| c.is_uppercase() || "/0¡¿".contains(c)))
    })
}

#[derive(Debug)]
pub struct Row {
    /// Counted from 1.
    pub number: usize,
    /// The cells that are not empty, from left to right, by their column counted from 0.
    pub cells: Vec<(usize, Cell)>,
    /// Present in CSV, where a separator too many or too few moves cells to another column.
    pub line: Option<Line>,
}

#[derive(Debug, Clone, Copy)]
pub struct Line {
    pub fields: usize,
    pub ended: bool,
}

impl From<crate::delimited::Record> for Row {
    fn from(record: crate::delimited::Record) -> Self {
        let line = Some(Line { fields: record.fields.len(), ended: record.ended });
        let cells = record.fields.into_iter().map(|text| Cell { text, kind: Kind::Text }).enumerate();
        Self { number: record.row, cells: cells.filter(|(_, cell)| !cell.is_empty()).collect(), line }
    }
}

/// A column's name in a spreadsheet: A, B, … AA.
pub fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.into() } else { format!("{}{last}", letters(column / 26 - 1)) }
}
