//! Workbooks and CSV files in which users' text stays text and long ids stay whole.
//!
//! ```
//! use tickmark_app::sheets::{Cell, csv_line};
//! assert_eq!(csv_line(&["=1+1".into(), Cell::from(7), "a,b".into()]), "'=1+1,7,\"a,b\"\r\n");
//! ```

use std::fmt;

pub use rust_xlsxwriter::XlsxError;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, FormatAlign, FormatBorder, Workbook, Worksheet};
use tickmark_evidence::{Time, time::DAY};

use crate::text::{number, plain_text, utc};

/// A workbook is built in memory. This is over a quarter of a control that runs every minute.
const MAX_ROWS: usize = 150_000;
/// Excel holds 32,767 UTF-16 units in a cell; the rest is room to say that it was cut.
const MAX_CELL_UNITS: usize = 32_000;
/// Excel's highest row.
const MAX_ROW_POINTS: usize = 409;
/// Spreadsheets keep 15 digits of a number.
const MAX_EXACT: u64 = 999_999_999_999_999;
/// 1970-01-01 as spreadsheets count days.
const EPOCH_DAY: f64 = 25_569.0;

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Blank,
    /// Never a formula, whatever it starts with.
    Text(String),
    /// Text that needs a look. Its words must say so too.
    Alert(String),
    Count(u64),
    Time(Time),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl From<Time> for Cell {
    fn from(time: Time) -> Self {
        Self::Time(time)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Blank, Into::into)
    }
}

impl Cell {
    pub fn is_alert(&self) -> bool {
        matches!(self, Self::Alert(_))
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blank => Ok(()),
            Self::Text(text) | Self::Alert(text) => f.write_str(&plain_text(text)),
            Self::Count(count) => f.write_str(&number(*count)),
            Self::Time(time) => f.write_str(&utc(*time)),
        }
    }
}

/// One line of RFC 4180. Text that a spreadsheet would calculate, or round as a number, gets a leading `'`.
pub fn csv_line(cells: &[Cell]) -> String {
    let field = |cell: &Cell| {
        let text = match cell {
            Cell::Count(count) if *count <= MAX_EXACT => return count.to_string(),
            Cell::Count(count) => count.to_string(),
            Cell::Time(time) => time.to_string(),
            _ => cell.to_string(),
        };
        let is_lossy = text.parse::<f64>().is_ok_and(|n| n.to_string() != text || text.len() > 15)
            && text.contains(|c: char| c.is_ascii_digit());
        // A spreadsheet that takes another sign for the separator starts a cell after each.
        let guard = |part: &str| {
            let is_formula = part.trim_start().trim_start_matches('"').starts_with(['=', '+', '-', '@']);
            if is_lossy || is_formula { format!("'{part}") } else { part.into() }
        };
        let text: String = text.split_inclusive([';', '\t', '\n']).map(guard).collect();
        if text.contains([',', ';', '"', '\n', '\t']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
    };
    cells.iter().map(field).collect::<Vec<_>>().join(",") + "\r\n"
}

fn fitted(text: &str) -> String {
    let (text, mut units) = (plain_text(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"), 0);
    let end = text.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > MAX_CELL_UNITS
    });
    match end {
        Some((end, _)) => format!("{} [cut: it has {} characters]", &text[..end], number(text.chars().count() as u64)),
        None => text,
    }
}

/// Not every spreadsheet fits a row to its wrapped text, so each is given the height that its fullest cell needs.
fn fit_row<'a>(
    sheet: &mut Worksheet,
    row: u32,
    cells: impl Iterator<Item = (&'a Cell, usize)>,
) -> Result<(), XlsxError> {
    let lines = |(cell, width): (&Cell, usize)| match cell {
        Cell::Text(text) | Cell::Alert(text) => text.split('\n').map(|line| wrapped_lines(line, width)).sum(),
        _ => 1,
    };
    match cells.map(lines).max() {
        Some(lines @ 2..) => sheet.set_row_height(row, (15 * lines).min(MAX_ROW_POINTS) as f64).map(drop),
        _ => Ok(()),
    }
}

fn wrapped_lines(line: &str, width: usize) -> usize {
    let (width, mut lines, mut used) = (width.max(1), 1, 0);
    for length in line.split(' ').map(|word| word.chars().count()) {
        if used > 0 && used + length > width {
            (lines, used) = (lines + 1, 0);
        }
        let broken = length.saturating_sub(1) / width;
        (lines, used) = (lines + broken, used + length - broken * width + 1);
    }
    lines
}

/// A column's name, and its width in characters.
pub type Column = (&'static str, u8);

/// Labelled values under a heading.
pub struct Section {
    pub heading: String,
    pub facts: Vec<(&'static str, Cell)>,
}

struct Formats {
    title: Format,
    note: Format,
    header: Format,
    label: Format,
    plain: Format,
    text: Format,
    alert: Format,
    count: Format,
    time: Format,
}

impl Formats {
    fn new() -> Self {
        let plain = Format::new().set_align(FormatAlign::Top).set_align(FormatAlign::Left).set_text_wrap();
        let plain = plain.set_border_bottom(FormatBorder::Thin).set_border_bottom_color(0x00dd_e1e8);
        // The prefix keeps it text even after someone edits the cell.
        let text = plain.clone().set_quote_prefix();
        Self {
            title: Format::new().set_bold().set_font_size(14),
            note: Format::new().set_font_color(0x0056_6171).set_text_wrap().set_align(FormatAlign::Top),
            header: plain.clone().set_bold().set_font_color(0x00ff_ffff).set_background_color(0x001d_4f91),
            label: plain.clone().set_font_color(0x0056_6171),
            alert: text.clone().set_bold().set_font_color(0x00a8_1f1f),
            count: plain.clone().set_num_format("0"),
            time: plain.clone().set_num_format("yyyy-mm-dd hh:mm:ss"),
            text,
            plain,
        }
    }

    fn write(&self, sheet: &mut Worksheet, row: u32, column: u16, cell: &Cell) -> Result<(), XlsxError> {
        match cell {
            Cell::Blank => sheet.write_blank(row, column, &self.plain),
            Cell::Text(text) => sheet.write_string_with_format(row, column, fitted(text), &self.text),
            Cell::Alert(text) => sheet.write_string_with_format(row, column, fitted(text), &self.alert),
            Cell::Count(n) if *n > MAX_EXACT => sheet.write_string_with_format(row, column, n.to_string(), &self.text),
            Cell::Count(n) => sheet.write_number_with_format(row, column, *n as f64, &self.count),
            Cell::Time(time) => {
                sheet.write_number_with_format(row, column, time.second() as f64 / DAY as f64 + EPOCH_DAY, &self.time)
            }
        }
        .map(drop)
    }
}

/// A workbook whose sheets look and print alike.
pub struct Book {
    workbook: Workbook,
    formats: Formats,
}

impl Book {
    pub fn new(title: &str, made_at: Time) -> Result<Self, XlsxError> {
        let (mut workbook, made_at) = (Workbook::new(), ExcelDateTime::from_timestamp(made_at.second())?);
        workbook.set_properties(&DocProperties::new().set_title(fitted(title)).set_creation_datetime(&made_at));
        Ok(Self { workbook, formats: Formats::new() })
    }

    fn start(&self, name: &str, title: &str, note: &str, widths: &[u8]) -> Result<Worksheet, XlsxError> {
        let mut sheet = Worksheet::new();
        sheet.set_name(name)?.set_screen_gridlines(false).set_print_fit_to_pages(1, 0).set_paper_size(9);
        sheet.set_margins(0.5, 0.5, 0.6, 0.7, 0.3, 0.3).set_footer("&L&A&RPage &P of &N");
        for (column, width) in (0..).zip(widths) {
            sheet.set_column_width(column, *width)?;
        }
        sheet.write_string_with_format(0, 0, fitted(title), &self.formats.title)?;
        // The note spans what a screen shows. Spreadsheets fit no row's height to merged cells.
        let (mut width, mut last) = (0, 0);
        for next in widths {
            if last < 2 || width + usize::from(*next) <= 150 {
                (width, last) = (width + usize::from(*next), last + 1);
            }
        }
        sheet.merge_range(1, 0, 1, last.max(2) - 1, &fitted(note), &self.formats.note)?;
        sheet.set_row_height(1, (15 * note.chars().count().div_ceil(width.max(1)) + 6) as f64)?;
        Ok(sheet)
    }

    /// A sheet of labelled values.
    pub fn facts(&mut self, name: &str, [title, note]: [&str; 2], sections: &[Section]) -> Result<(), XlsxError> {
        let (mut sheet, mut row) = (self.start(name, title, note, &[30, 92])?, 2);
        for Section { heading, facts } in sections {
            sheet.write_string_with_format(row, 0, fitted(heading), &self.formats.header)?;
            sheet.write_blank(row, 1, &self.formats.header)?;
            for (label, cell) in facts {
                row += 1;
                sheet.write_string_with_format(row, 0, *label, &self.formats.label)?;
                self.formats.write(&mut sheet, row, 1, cell)?;
                fit_row(&mut sheet, row, [(cell, 92)].into_iter())?;
            }
            row += 2;
        }
        self.workbook.push_worksheet(sheet);
        Ok(())
    }

    /// A sheet with one table. Past `MAX_ROWS` its title and its last row say how many are left out.
    pub fn table(
        &mut self,
        name: &str,
        [title, note]: [&str; 2],
        columns: &[Column],
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Result<(), XlsxError> {
        let widths: Vec<_> = columns.iter().map(|(_, width)| *width).collect();
        let (mut sheet, mut rows) = (self.start(name, title, note, &widths)?, rows.into_iter());
        // Above it are the title and the note.
        let header = 2;
        for (column, (name, _)) in (0..).zip(columns) {
            sheet.write_string_with_format(header, column, *name, &self.formats.header)?;
        }
        let (mut last, room) = (header, || widths.iter().map(|width| usize::from(*width)));
        let names: Vec<_> = columns.iter().map(|(name, _)| Cell::from(*name)).collect();
        // Bold type and the filter's button take some of the width.
        fit_row(&mut sheet, header, names.iter().zip(room().map(|width| width.saturating_sub(2))))?;
        for cells in rows.by_ref().take(MAX_ROWS) {
            last += 1;
            (0..).zip(&cells).try_for_each(|(column, cell)| self.formats.write(&mut sheet, last, column, cell))?;
            fit_row(&mut sheet, last, cells.iter().zip(room()))?;
        }
        if let left @ 1.. = rows.count() as u64 {
            let cut = format!("NOT WHOLE: {} more rows do not fit in this sheet.", number(left));
            sheet.write_string_with_format(0, 0, fitted(&format!("{title}. {cut}")), &self.formats.title)?;
            sheet.write_string_with_format(last + 1, 0, cut, &self.formats.title)?;
        }
        sheet.set_landscape().set_repeat_rows(header, header)?.set_freeze_panes(header + 1, 0)?;
        sheet.autofilter(header, 0, last, columns.len().saturating_sub(1) as u16)?;
        self.workbook.push_worksheet(sheet);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<u8>, XlsxError> {
        self.workbook.save_to_buffer()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_keeps_text_and_ids() {
        let cells = [" =1+1", "@x", "12345678901234567890", "007", "12e3", "12", "nan", "a\"b\nc"].map(Cell::from);
        assert_eq!(csv_line(&cells), "' =1+1,'@x,'12345678901234567890,'007,'12e3,12,nan,\"a\"\"b\nc\"\r\n");
        assert_eq!(csv_line(&[u64::MAX.into(), Cell::Blank, 1000.into()]), "'18446744073709551615,,1000\r\n");
    }

    #[test]
    fn a_cell_that_is_cut_says_so() {
        let cut = fitted(&"😀".repeat(20_000));
        assert!(cut.ends_with("😀 [cut: it has 20,000 characters]") && cut.encode_utf16().count() <= 32_767);
    }
}
