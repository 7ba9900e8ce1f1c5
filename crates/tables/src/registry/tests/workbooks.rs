use std::io::{Cursor, Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};

use super::*;

/// The sample from cell B3 on, with dates, times, numbers and booleans as Excel holds them.
fn sheet(name: &str) -> Worksheet {
    let mut sheet = Worksheet::new();
    sheet.set_name(name).unwrap().write(0, 0, "Controls").unwrap();
    for (row, cells) in (2..).zip(csv_rows()) {
        for (column, text) in (1..).zip(cells) {
            sheet.write(row, column, text).unwrap();
        }
    }
    for (column, text, format) in [(7, "2026-01-15", "mm/dd/yy"), (12, "02:00", "[h]:mm"), (14, "06:30", "h:mm AM/PM")]
    {
        let value = ExcelDateTime::parse_from_str(text).unwrap();
        sheet.write_with_format(3, column, &value, &Format::new().set_num_format(format)).unwrap();
    }
    sheet.write(3, 13, 10).unwrap().write(3, 16, true).unwrap();
    sheet
}

fn saved(sheets: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    sheets.into_iter().for_each(|sheet| workbook.push_worksheet(sheet));
    workbook.save_to_buffer().unwrap()
}

fn changed(change: impl Fn(&mut Worksheet) -> Result<&mut Worksheet, rust_xlsxwriter::XlsxError>) -> Vec<u8> {
    let mut sheet = sheet("Q3");
    change(&mut sheet).unwrap();
    saved([sheet])
}

#[test]
fn the_registry_is_found_among_the_sheets() {
    let mut notes = Worksheet::new();
    notes.write(0, 0, "Owner").unwrap().write(1_048_575, 16_383, "far away").unwrap();
    assert_clean("c.xlsx", saved([notes, sheet("Q3")]), &[]);
    assert_refused("c.xlsx", saved([sheet("Q2"), sheet("Q3")]), "\"Q2\" and \"Q3\" both look like the registry");
    let mut old = sheet("Q2");
    old.set_hidden(true);
    assert_clean("c.xlsx", saved([sheet("Q3"), old]), &["only sheet \"Q3\" is read"]);
}

#[test]
fn a_merged_cell_counts_in_each_of_its_rows() {
    let bytes = changed(|sheet| sheet.merge_range(3, 9, 4, 9, "SOX", &Format::new()));
    assert_eq!(read("c.xlsx", &bytes, 1).unwrap().definitions[1].regulations, ["SOX"]);
}

#[test]
fn what_excel_may_have_changed_is_refused() {
    let as_date = Format::new().set_num_format("d-mmm");
    assert_refused("c.xlsx", changed(|sheet| sheet.write(3, 1, 1.10)), "sheet \"Q3\", row 4, control_id: \"1.1\"");
    assert_refused(
        "c.xlsx",
        changed(|sheet| sheet.write_with_format(3, 2, 46_024, &as_date)),
        "format the cell as text",
    );
    assert_refused("c.xlsx", changed(|sheet| sheet.write(3, 7, 46_037)), "day number");
    let warnings = read("c.xlsx", &changed(|sheet| sheet.write(3, 1, 7)), 1).unwrap().remarks.warnings;
    assert!(warnings[0].contains("leading zeros"));
}

#[test]
fn formulas_count_by_their_saved_result() {
    let formula = |result| changed(|sheet| sheet.write(4, 3, rust_xlsxwriter::Formula::new("A1").set_result(result)));
    assert_clean("c.xlsx", formula("Trips are fresh"), &[]);
    assert_refused("c.xlsx", formula("#N/A"), "formula's error");
    let unsaved = changed(|sheet| sheet.write_formula(4, 9, "A1"));
    assert_refused("c.xlsx", unsaved, "regulations: \"0\" is a formula that was not computed");
}

#[test]
fn broken_and_swollen_workbooks() {
    let whole = saved([sheet("Q3")]);
    assert_refused("c.xlsx", &whole[..whole.len() / 2], "not a whole XLSX workbook");
    let long = "x".repeat(32_000);
    assert_refused("c.xlsx", changed(|sheet| sheet.merge_range(9, 0, 9999, 0, &long, &Format::new())), "128 MiB");

    let mut one = zip::ZipWriter::new(Cursor::new(Vec::new()));
    one.start_file("part", zip::write::SimpleFileOptions::default()).unwrap();
    one.write_all(&vec![b' '; 1 << 20]).unwrap();
    let mut one = one.finish_into_readable().unwrap();
    let mut many = zip::ZipWriter::new(Cursor::new(Vec::new()));
    (0..129).for_each(|n| many.raw_copy_file_rename(one.by_index(0).unwrap(), format!("part{n}")).unwrap());
    assert_refused("c.xlsx", many.finish().unwrap().into_inner(), "128 MiB");
}
