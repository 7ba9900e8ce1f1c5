//! Each table that people bring, in each way in which they and Excel save it: the clean file's result, or the cause.

use serde_json::Value;

use crate::support::*;

/// How a file is saved. Its tables are written below with `|` between cells.
#[derive(Clone, Copy)]
struct Saved {
    separator: &'static str,
    line_end: &'static str,
    encode: fn(&str) -> Vec<u8>,
    /// Changes the lines, the header first.
    lines: fn(&mut Vec<String>),
    /// Changes each cell.
    cell: fn(&str) -> String,
}

const CLEAN: Saved =
    Saved { separator: ",", line_end: "\n", encode: |it| it.into(), lines: |_| {}, cell: |it| it.into() };
const EXCEL: Saved = Saved { separator: ";", line_end: "\r\n", encode: windows_1252, ..CLEAN };

impl Saved {
    fn bytes(self, table: &str) -> Vec<u8> {
        let mut lines = Vec::from_iter(table.lines().map(String::from));
        (self.lines)(&mut lines);
        let quoted = |cell: String| if cell.contains(self.separator) { format!("\"{cell}\"") } else { cell };
        let line = |line: &String| Vec::from_iter(line.split('|').map(self.cell).map(quoted)).join(self.separator);
        (self.encode)(&(Vec::from_iter(lines.iter().map(line)).join(self.line_end) + self.line_end))
    }
}

/// The tables keep to the letters that it shares with Latin-1.
fn windows_1252(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// As wide as the table, as Excel saves every row.
fn padded(lines: &[String], first: &str) -> String {
    format!("{first}{}", "|".repeat(lines[0].matches('|').count()))
}

fn titled(lines: &mut Vec<String>) {
    let above = ["", "Übersicht, Q3", "Exported 2026-10-02 by the audit team", ""].map(|it| padded(lines, it));
    lines.splice(..0, above);
}

fn decimal_comma(cell: &str) -> String {
    if cell.parse::<f64>().is_ok() { cell.replace('.', ",") } else { cell.into() }
}

/// Respells a date, and keeps its time.
fn dated(cell: &str, format: &str) -> String {
    let date = cell.get(..10).filter(|it| it.contains('-')).and_then(|it| it.parse::<jiff::civil::Date>().ok());
    date.map_or_else(|| cell.into(), |date| format!("{}{}", date.strftime(format), &cell[10..]))
}

fn german(cell: &str) -> String {
    dated(&decimal_comma(cell), "%d.%m.%Y").replace("true", "WAHR").replace("false", "FALSCH")
}

fn french(cell: &str) -> String {
    dated(&decimal_comma(cell), "%d/%m/%Y").replace("true", "VRAI").replace("false", "FAUX")
}

const REGISTRY: &str = "control_id|cde_id|title|owner|frequency|time_zone|effective_from|follow_up_days|keep_row_values
CTL-1|CDE-1|Gebühren, à jour|a@example.org|daily|UTC|2026-01-02|5.0|true
CTL-2|CDE-2|Prix; net|b@example.org|hourly|Europe/Paris|2026-03-31|10|false";
const LIST: &str = "number|start|note\n1|2026-02-03 00:00:00|Größe\n2|2026-03-22 00:00:00|a, b\n3|2026-03-02 00:00:00|";
const CHANGES: &str = "header__change_seq|header__change_oper|header__timestamp|id|net|city
20260203060000000000000000000000001|I|2026-02-03 06:00:00|1|46.40|Köln, Süd
20260203060100000000000000000000002|B|2026-02-03 06:01:00|1|46.40|Köln, Süd
20260203060100000000000000000000002|U|2026-02-03 06:01:00|1|7.25|Nîmes";
const TABLE: &str = "trip_id|city|net|day|paid\nT1|Köln, Süd|46.40|2026-02-03|true\nT2||7.25|2026-07-31|false";

#[derive(Clone, Copy)]
enum Outcome {
    /// The clean file's result.
    Same,
    /// The same changes, sealed under the file's own spelling of their columns.
    AsNamed,
    /// Another, with a warning that has these words.
    Warns(&'static str),
    Refused(&'static str),
}
use Outcome::*;

/// With the outcomes for a registry, a list, row changes and a table to hash.
fn matrix() -> Vec<(&'static str, Saved, [Outcome; 4])> {
    let (lines, cells) = (|lines| Saved { lines, ..CLEAN }, |cell| Saved { cell, ..CLEAN });
    let (comma, date) = (Warns("column \"net\" (and"), Warns("column \"day\" (and 1 more) has a date"));
    let ambiguous = Refused("the day or the month may come first");
    let above = Refused("row 1 stands above the header in row 2");
    vec![
        ("semicolons", Saved { separator: ";", ..CLEAN }, [Same; 4]),
        ("Unicode text", Saved { separator: "\t", encode: utf_16, ..EXCEL }, [Same; 4]),
        ("Windows-1252", EXCEL, [Same; 4]),
        ("CSV UTF-8", Saved { encode: |it| format!("\u{feff}{it}").into(), ..EXCEL }, [Same; 4]),
        ("an old Mac", Saved { line_end: "\r", ..CLEAN }, [Same; 4]),
        ("names in capitals", lines(|it| it[0] = it[0].to_uppercase()), [Same, Same, AsNamed, Same]),
        ("a bare title", lines(|it| it.insert(0, "Sorted by trip_id".into())), [Same; 4]),
        ("titles", Saved { lines: titled, ..EXCEL }, [Same; 4]),
        ("titles in UTF-16", Saved { separator: "\t", encode: utf_16, lines: titled, ..EXCEL }, [Same; 4]),
        ("empty lines", Saved { line_end: "\n\n", ..CLEAN }, [Same; 4]),
        ("an empty row", lines(|it| it.insert(2, padded(it, ""))), [Same, Same, Same, Warns("row 3 is empty")]),
        (
            "the header twice",
            lines(|it| it.insert(2, it[0].clone())),
            [Same, Refused("row 3"), Same, Warns("row 3 repeats")],
        ),
        (
            "a row above the header",
            lines(|it| it.swap(0, 1)),
            [Refused("above the header"), Refused("row 2"), above, above],
        ),
        (
            "a total",
            lines(|it| it.push(padded(it, "Total"))),
            [Same, Refused("row 5"), Refused("row 5"), Warns("row 4 looks like a total")],
        ),
        ("decimal commas", Saved { cell: decimal_comma, ..EXCEL }, [Same, Same, comma, comma]),
        ("dots in dates", cells(|it| dated(it, "%d.%m.%Y")), [Same, Same, Same, date]),
        ("the day first", cells(|it| dated(it, "%d/%m/%Y")), [ambiguous, Same, Same, date]),
        ("the month first", cells(|it| dated(it, "%-m/%-d/%Y")), [ambiguous, Same, Same, date]),
        ("short years", cells(|it| dated(it, "%d-%b-%y")), [Refused("four digits"), Same, Same, date]),
        ("long dates", cells(|it| dated(it, "%A, %B %-d, %Y")), [Same, Same, Same, date]),
        ("German months", cells(|it| dated(it, "%-d. %b %Y").replace("Mar", "Mrz")), [Same, Same, Same, date]),
        ("French months", cells(|it| dated(it, "%-d %b %Y").replace("Feb", "févr.")), [Same, Same, Same, date]),
        ("a German Excel", Saved { lines: titled, cell: german, ..EXCEL }, [Same, Same, comma, comma]),
        ("a French Excel", Saved { lines: titled, cell: french, ..EXCEL }, [ambiguous, Same, comma, comma]),
    ]
}

/// `read` runs a command on the file, and gives its result if it ends well.
fn holds(column: usize, table: &str, read: impl Fn(&[u8]) -> (Ran, Value)) {
    let (clean, expected) = read(&CLEAN.bytes(table));
    assert!(clean.exits(0).stderr.is_empty() && !expected.is_null());
    let mut faults = Vec::new();
    for (name, saved, outcomes) in matrix() {
        let (ran, result) = read(&saved.bytes(table));
        let is_right = match outcomes[column] {
            Same => ran.status == 0 && result == expected,
            AsNamed => ran.status == 0 && result != expected && ran.stderr.is_empty(),
            Warns(words) => ran.status == 0 && result != expected && ran.stderr.contains(words),
            Refused(words) => ran.status == 2 && ran.stderr.contains(words),
        };
        faults.extend((!is_right).then(|| format!("{name}: {} {result}\n{}", ran.status, ran.stderr)));
    }
    assert!(faults.is_empty(), "the clean file gives {expected}\n{}", faults.join("\n"));
}

fn report(home: &Home, args: &[&str], pointer: &str) -> (Ran, Value) {
    let ran = home.run(&[args, &["--json"]].concat());
    let result = ran.json().pointer(pointer).cloned().unwrap_or_default();
    (ran, result)
}

fn registered() -> Home {
    let home = Home::new();
    home.ok(&["controls", "import", &home.write("registry.csv", CLEAN.bytes(REGISTRY))]);
    home
}

#[test]
fn a_registry() {
    let home = registered();
    let import = |bytes: &[u8]| home.run(&["controls", "import", "--dry-run", &home.write("saved.csv", bytes)]);
    assert_eq!(import(&CLEAN.bytes(REGISTRY)).stdout.matches("unchanged").count(), 2);
    holds(0, REGISTRY, |bytes| {
        let ran = import(bytes);
        let result = ran.stdout.as_str().into();
        (ran, result)
    });
    for error in ["#BEZUG!", "#NV", "#NOM?", "#####"] {
        import(&EXCEL.bytes(&REGISTRY.replace("Prix; net", error)))
            .exits(2)
            .says("row 3, title")
            .says("formula's error");
    }
}

#[test]
fn a_selection_list() {
    let home = registered();
    home.ok(&["checkpoint"]);
    let draw = |bytes: &[u8]| {
        let list = home.write("saved.csv", bytes);
        report(&home, &["sample", "draw", "--control", "CTL-1", "--period", "2026-Q1", "--list", &list], "/items")
    };
    let items = ["02-03", "03-22", "03-02"].map(|day| format!("CTL-1/2026-{day}T00:00:00Z"));
    assert_eq!(each(&draw(&CLEAN.bytes(LIST)).1, "id"), items);
    holds(1, LIST, draw);
    // A first item that cannot be read is no title.
    for first in ["3. Mrt 2026 00:00", "Monday 32 January 2026 6:00 AM UTC", "#NV", "open", ""] {
        draw(&EXCEL.bytes(&LIST.replace("2026-02-03 00:00:00", first))).0.exits(2).says("row 2");
    }
    draw(b"3. Mrt 2026 00:00\n22. Mar 2026 00:00").0.exits(2).says("row 1");
    draw(b"02/03/2026\n03/01/2026").0.exits(2).says("day first");
}

#[test]
fn an_export_of_row_changes() {
    let home = Home::new();
    home.register("CTL-1", serde_json::json!({ "match": "dataset=T", "change_key": "id", "clear_columns": "*" }));
    // A run's id is a digest of all its changes, with their times.
    let emit = |bytes: &[u8]| report(&home, &["emit", "--dry-run", &home.write("T__ct.csv", bytes)], "/runs/0/run_id");
    holds(2, CHANGES, emit);

    let at = |time: &str| emit(&EXCEL.bytes(&CHANGES.replace("2026-02-03 06:00:00", time)));
    let expected = emit(&CLEAN.bytes(CHANGES)).1;
    for time in ["2026-02-03 07:00:00.000 +0100", "03.02.2026 06:00:00,000", "2/3/26 6:00:00 AM"] {
        assert_eq!(at(time).1, expected, "{time}");
    }
    at("03.02.2026 06:00").0.exits(0).says("row 2: the time has no seconds");
    at("26-02-03 06:00:00").0.exits(2).says("no year of four digits");
    at("04/05/2026 06:00:00").0.exits(2).says("the day or the month may come first");

    // Columns in capitals are still held against those that were sealed.
    home.ok(&["emit", &home.write("T__ct.csv", CLEAN.bytes(CHANGES))]);
    let header = CHANGES.lines().next().unwrap().to_uppercase();
    for (net, result) in [("7.25", "pass"), ("72.5", "fail")] {
        let later = format!("{header}\n20260203060200000000000000000000003|D|2026-02-03 06:02:00|1|{net}|Nîmes");
        assert_eq!(emit(&EXCEL.bytes(&later)).0.json()["runs"][0]["result"], result);
    }
}

#[test]
fn a_table_to_hash() {
    let home = Home::empty();
    let hash = |bytes: &[u8]| {
        report(&home, &["hash-input", &home.write("saved.csv", bytes), "--key", "trip_id"], "/input_hash")
    };
    holds(3, TABLE, hash);
    hash(&Saved { lines: titled, ..EXCEL }.bytes(TABLE)).0.says("the header is row 5; from row 2");
    hash(&CLEAN.bytes(&TABLE.replace("city", "CITÉ"))).0.says("only the case of A to Z");
    hash(b"Trips\ntrip_id\nT1\n").0.exits(2).says("could be a title or a row");
}
