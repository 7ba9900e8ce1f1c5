//! XLSX workbooks. Cells are read one by one, as one stray cell far from the table would make a full grid huge.

use std::{
    collections::BTreeMap,
    io::{self, Cursor, Read},
};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use tickmark_evidence::Invalid;

use crate::{
    grid::{Cell, Kind, Row},
    shown,
};

/// Ten thousand controls unpack to about 10 MiB; the rest is room for other sheets.
const MAX_UNPACKED_BYTES: u64 = 128 << 20;
/// Bounds the memory for cells, which shared strings and merges can make far larger than the file.
const MAX_CELL_BYTES: usize = 128 << 20;
/// What a cell is counted as beside its text.
const CELL_OVERHEAD_BYTES: usize = 64;

pub struct Sheet {
    pub name: String,
    pub hidden: bool,
    pub rows: Vec<Row>,
}

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn sheets(bytes: &[u8]) -> Result<Vec<Sheet>, Invalid> {
    check_unpacked_size(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut room = MAX_CELL_BYTES;
    let listed = workbook.sheets_metadata().to_vec();
    let worksheets = listed.into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    worksheets
        .map(|sheet| {
            let rows = rows(&mut workbook, &sheet.name, &mut room)?;
            Ok(Sheet { name: sheet.name, hidden: sheet.visible != SheetVisible::Visible, rows })
        })
        .collect()
}

fn unreadable(cause: impl ToString) -> Invalid {
    Invalid(format!("this is not a whole XLSX workbook ({}); save it again as .xlsx or CSV", shown(&cause.to_string())))
}

fn too_large() -> Invalid {
    Invalid(format!(
        "the workbook unpacks to more than {} MiB; copy the table into a workbook of its own",
        MAX_UNPACKED_BYTES >> 20
    ))
}

/// Unpacks every part, since the sizes that a ZIP file states need not be true.
fn check_unpacked_size(bytes: &[u8]) -> Result<(), Invalid> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut room = MAX_UNPACKED_BYTES;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(unreadable)?.take(room + 1);
        let size = io::copy(&mut part, &mut io::sink()).map_err(unreadable)?;
        room = room.checked_sub(size).ok_or_else(too_large)?;
    }
    Ok(())
}

fn rows(workbook: &mut Workbook, name: &str, room: &mut usize) -> Result<Vec<Row>, Invalid> {
    let mut spend = |cell: &Cell| {
        room.checked_sub(cell.text.len() + CELL_OVERHEAD_BYTES).map(|left| *room = left).ok_or_else(too_large)
    };
    let merges = workbook.merge_cells_by_sheet_name(name).map_err(unreadable)?;
    let mut reader = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let mut cells = BTreeMap::new();
    while let Some(found) = reader.next_cell_with_formula_metadata().map_err(unreadable)? {
        let cell = cell(found.value, found.formula.is_some());
        if !cell.is_empty() {
            spend(&cell)?;
            cells.insert(found.pos, cell);
        }
    }
    // A cell merged down shows in every row that it spans, but is stored in the first alone.
    for merge in merges {
        let Some(cell) = cells.get(&merge.start).cloned() else { continue };
        for row in merge.start.0..=merge.end.0 {
            spend(&cell)?;
            cells.insert((row, merge.start.1), cell.clone());
        }
    }
    let mut rows: Vec<Row> = Vec::new();
    for ((row, column), cell) in cells {
        let (number, entry) = (row as usize + 1, (column as usize, cell));
        match rows.last_mut() {
            Some(last) if last.number == number => last.cells.push(entry),
            _ => rows.push(Row { number, cells: vec![entry], line: None }),
        }
    }
    Ok(rows)
}

fn cell(value: DataRef, is_formula: bool) -> Cell {
    let (text, kind) = match value {
        DataRef::Empty if is_formula => (String::new(), Kind::Uncomputed),
        DataRef::Float(0.0) if is_formula => ("0".into(), Kind::Uncomputed),
        DataRef::DateTime(time) if is_formula && time.as_f64() == 0.0 => ("0".into(), Kind::Uncomputed),
        DataRef::Empty => (String::new(), Kind::Text),
        DataRef::String(text) => (text, Kind::Text),
        DataRef::SharedString(text) => (text.into(), Kind::Text),
        DataRef::Bool(value) => (value.to_string(), Kind::Text),
        DataRef::Error(error) => (error.to_string(), Kind::Text),
        DataRef::Int(number) => (number.to_string(), Kind::Number),
        DataRef::Float(number) => (number.to_string(), Kind::Number),
        DataRef::DateTime(value) => (date_or_time(value), Kind::DateOrTime),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => (text, Kind::DateOrTime),
    };
    Cell { text, kind }
}

fn date_or_time(value: ExcelDateTime) -> String {
    let days = value.as_f64();
    if !days.is_finite() || days < 0.0 {
        return days.to_string();
    }
    if value.is_duration() || days < 1.0 {
        let seconds = (days * 86_400.0).round() as u64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match value.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
