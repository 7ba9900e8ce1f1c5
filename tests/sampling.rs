//! `sample plan`, `sample evaluate` and `sample draw`.

use std::fs;

use serde_json::{Value, json};
use tickmark_evidence::{Digest, draw::Objective, statistics::upper_limit};

use crate::{reference::reference, routes::caller::trail, support::*};

/// `CTL-1` is daily. From 20 January to 8 February it ran each day but the 25th, and failed on the 22nd. Its rules
/// changed on 4 February.
pub const PERIOD: &str = "2026-01-20..2026-02-08";

pub fn company() -> Home {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    for day in (19..39).filter(|day| *day != 24) {
        let results = if day >= 34 {
            &["pass", "pass"][..]
        } else if day == 21 {
            &["fail"]
        } else {
            &["pass"]
        };
        home.write(&format!("runs/{day}.json"), plain("CTL-1", &hour(day * 24 + 6), results).to_string());
    }
    home.ok(&["emit", "runs"]);
    home
}

pub fn id(day: &str) -> String {
    format!("CTL-1/2026-{day}T00:00:00Z")
}

fn draw(home: &Home, flags: &[&str]) -> Ran {
    home.run(&[&["sample", "draw", "--json", "--control", "CTL-1", "--period", PERIOD], flags].concat())
}

fn drawn(home: &Home, flags: &[&str]) -> Value {
    draw(home, flags).exits(0).json()["items"].clone()
}

fn cells(name: &str) -> Vec<Vec<f64>> {
    let Some(path) = reference(&format!("attribute-sampling/{name}")) else { return Vec::new() };
    let row = |line: &str| line.split(',').map_while(|cell| cell.parse().ok()).collect();
    let rows: Vec<_> = fs::read_to_string(path).unwrap().lines().skip(1).map(row).collect();
    assert!(rows.len() > 190);
    rows
}

#[test]
fn every_cell_of_the_published_tables() {
    for row in cells("sample-size-95.csv") {
        let objective = Objective { confidence: 100.0 - row[0], expected: row[1], tolerable: row[2] };
        let size = objective.size().unwrap();
        assert_eq!([size as f64, objective.expected_deviations(size) as f64], row[4..6], "{row:?}");
    }
    for row in cells("upper-limit-95.csv") {
        assert_eq!(upper_limit(100.0 - row[0], row[1] as u64, row[2] as u64), Ok(row[4]), "{row:?}");
    }
}

#[test]
fn planning_and_evaluating_need_no_home() {
    let home = Home::empty();
    let run = |line: &str| home.run(&format!("sample {line}").split(' ').collect::<Vec<_>>());
    let plan = run("plan --confidence 95 --tolerable 5% --expected 1 --population 365 --json").exits(0).json();
    assert_eq!([&plan["size"], &plan["finite_size"]], [93, 82]);
    assert_eq!(run("plan --confidence 90 --tolerable 5 --json").json()["size"], 45);
    assert_eq!(run("evaluate --confidence 95 --size 59 --deviations 1 --json").json()["upper_limit_pct"], 7.8);
    run("evaluate --size 59 --deviations 0 --tolerable 5").says("at most 5.0%. That is within the tolerable 5%");
    run("evaluate --size 58 --deviations 0 --tolerable 5").says("does not support");
    run("evaluate --size 82 --deviations 1 --tolerable 5 --population 365")
        .says("of its 365 items")
        .says("sample supports");
    run("evaluate --size 81 --deviations 1 --tolerable 5 --population 365").says("does not support");
    run("evaluate --size 25 --deviations 0 --basis table").says("is met, so the sample supports");
    run("evaluate --size 25 --deviations 1 --basis table").says("does not support");
    for (line, advice) in [
        ("evaluate --size 5 --deviations 0 --basis finite", "needs the population"),
        ("evaluate --size 5 --deviations 0 --population 4", "give its size"),
        ("plan --tolerable 5 --expected 5", "lower the expected rate or raise the tolerable rate"),
        ("plan --tolerable 5 --expected -1", "0 or more"),
        ("plan --tolerable 0.000001", "raise the tolerable rate"),
        ("plan --tolerable 5 --confidence 0.95", "such as 90 or 95"),
        ("plan --tolerable 5 --confidence 100", "such as 90 or 95"),
        ("plan --tolerable NaN", "not a percentage"),
        ("evaluate --size 5 --deviations 6", "correct the size"),
        ("evaluate --size 0 --deviations 0", "the number you tested"),
    ] {
        run(line).exits(2).says(advice);
    }
}

#[test]
fn a_draw_follows_from_its_seed_and_is_in_the_trail() {
    let home = company();
    let population = home.json(&["population", "--control", "CTL-1", "--period", PERIOD]);
    let mut ranked = each(&population["items"], "id");
    ranked.sort_by_key(|id| Digest::of(format!("dice 4 1 6\n{id}")).to_string());
    assert_eq!(each(&drawn(&home, &["--seed", "dice 4 1 6", "--size", "7"]), "id"), ranked[..7]);
    let all = drawn(&home, &["--seed", "dice 4 1 6", "--size", "20"]);
    assert!(each(&all, "status").contains(&"missed"));

    let by_month = drawn(&home, &["--seed", "s", "--size", "5", "--method", "by-month"]);
    assert_eq!(each(&by_month, "month").iter().filter(|month| **month == "2026-01").count(), 3);
    let by_version = drawn(&home, &["--seed", "s", "--size", "3", "--method", "by_rule_version"]);
    assert_eq!(each(&by_version, "rule_version").into_iter().collect::<std::collections::BTreeSet<_>>().len(), 3);
    assert_eq!(each(&drawn(&home, &["--method", "failures"]), "id"), [id("01-22"), id("01-25")]);

    draw(&home, &["--seed", "s", "--size", "21"]).exits(2).says("lower the size to 20");
    draw(&home, &["--size", "2"]).exits(2).says("give --seed");
    for method in [&["--seed", "s", "--size", "2"][..], &["--list", &home.write("list.txt", "2020-01-01")]] {
        let empty = [&["sample", "draw", "--control", "CTL-1", "--period", "2020"], method].concat();
        home.run(&empty).exits(2).says("choose a period in which it was in effect");
    }
    assert_eq!(each(&json!(trail(&home)), "action"), ["draw"; 5]);
    assert_eq!(home.findings(&[]), [""; 0]);
}

#[test]
fn a_list_is_read_as_spreadsheets_write_it() {
    let home = company();
    let listed = |bytes: &[u8]| draw(&home, &["--list", &home.write("list", bytes)]);
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let (sheet, format) = (workbook.add_worksheet(), rust_xlsxwriter::Format::new().set_num_format("m/d/yy h:mm"));
    sheet.write(0, 1, "Slot").unwrap().write_with_format(1, 1, 46055.0, &format).unwrap();
    sheet.write_with_format(2, 1, 46_043.999_999_9, &format).unwrap();
    let texts = [
        format!("{}\r\n\r\n{}", id("02-02"), id("01-22").to_lowercase()),
        format!("{}, {}", id("02-02"), id("01-22")),
        format!(
            "\u{feff}Our sample for Q1 2026\nNo;Item;Start\n1;{};2026-02-02\n2;{};2026-01-22\n",
            id("02-02"),
            id("01-22")
        ),
        "Start,End\n2/2/2026 0:00,2/3/2026 0:00\n1/22/2026 12:00:00 AM,1/23/2026 0:00\n".into(),
        "02/02/26 00:00\n22/01/26 00:00".into(),
        "02.02.2026\n22-Jan-26".into(),
        "2026-02-02 00:00:00 UTC\n2026-01-22T01:00:00+01:00".into(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([workbook.save_to_buffer().unwrap()]) {
        assert_eq!(each(&listed(&bytes).exits(0).json()["items"], "id"), [id("02-02"), id("01-22")]);
    }
    for (text, advice) in [
        ("", "holds no item"),
        ("2026-01-22\n2026-01-22 00:00", "the same item as in row 1"),
        ("2026-01-22\n2026-03-01", "row 2: \"2026-03-01\" is no item of CTL-1"),
        ("2026-01-22 06:00", "is no item"),
        ("CTL-1 2026-01-23\n2026-01-22", "row 1"),
        ("January 32 2026\n2026-01-22", "row 1"),
        ("46044", "day number"),
        ("2026-01-32\n2026-01-22", "row 1"),
        ("CTL-2/2026-01-22T00:00:00Z", "is no item"),
        ("2026-01-22\nsee note", "neither an item id nor a time"),
        ("2026-01-22,2026-01-23\n2026-01-24,2026-01-25", "could both be the items"),
    ] {
        listed(text.as_bytes()).exits(2).says(advice);
    }

    home.register("CTL-2", json!({ "frequency": "hourly", "time_zone": "Europe/Warsaw" }));
    home.ok(&["checkpoint"]);
    let hourly = |text: &str, flags: &[&str]| {
        let path = home.write("list", text);
        home.run(&[&["sample", "draw", "--control", "CTL-2", "--period", "2026-Q1", "--list", &path], flags].concat())
    };
    hourly("2026-01-22 06:00", &[]).exits(2).says("say which they are in");
    hourly("2026-01-22 06:00", &["--list-zone", "control"]).exits(0).says("CTL-2/2026-01-22T05:00:00Z");
    hourly("1/2/2026 6:00", &["--list-zone", "utc"]).exits(2).says("day first");
    hourly("2026-03-29 02:00", &["--list-zone", "control"]).exits(2).says("as the clocks change");
}

#[test]
fn a_headings_date_is_no_item() {
    let home = company();
    let listed = |text: &str| draw(&home, &["--list", &home.write("list", text)]);
    let (days, ids) = ("2026-01-22\n2026-01-23", format!("{}\n{}", id("01-22"), id("01-23")));
    for text in [
        format!("Prepared on,2026-02-03\nPeriod:,2026-01-20,2026-02-08\nItem\n{days}"),
        format!("Our sample\n2026-02-03\nItem id\n{ids}"),
        "As of;2026-02-03\n\nNo;Slot\n1;2026-01-22\n2;2026-01-23".into(),
        "3 February 2026\nDate\n2026-01-22\n2026-01-23".into(),
        "Note,Slot\nselected by hand,2026-01-22\nselected by the tool,2026-01-23".into(),
        "Note,Slot\nlarge,2026-01-22\n,2026-01-23".into(),
        "Thursday,2026-01-22\nFriday,2026-01-23".into(),
    ] {
        assert_eq!(each(&listed(&text).exits(0).json()["items"], "id"), [id("01-22"), id("01-23")], "{text}");
    }
    for (text, row) in [
        (format!("2026-02-03\n{ids}"), 1),
        (format!("Our sample\n3 February 2026\n{days}"), 2),
        (format!("2026-02-03\n\n{days}"), 1),
        ("2026-02-03\n2026-01-22 00:00".into(), 1),
        ("Prepared,2026-02-03\n1,2026-01-22\n2,2026-01-23".into(), 1),
        ("Ann Lee,2026-02-03\n,2026-01-22\n,2026-01-23".into(), 1),
        ("Date:,2026-02-03\nCTL-1,2026-01-22\nCTL-1,2026-01-23".into(), 1),
        ("No,Slot\n1,2026-01-22\n2,2026-01-23\nAnn Lee,2026-02-03".into(), 4),
        (format!("Item\n{days}\n\n2026-02-03"), 5),
        (format!("{ids}\n2026-02-03"), 3),
    ] {
        listed(&text).exits(2).says(&format!("row {row}: ")).says("a heading or a footer");
    }
}

#[test]
fn a_list_is_not_guessed_at() {
    let home = company();
    home.register("CTL-2", json!({ "frequency": "hourly", "time_zone": "Europe/Warsaw" }));
    home.ok(&["checkpoint"]);
    let listed = |control, bytes: &[u8], flags: &[&str]| {
        let path = home.write("list", bytes);
        home.run(&[&["sample", "draw", "--control", control, "--period", "2026-Q1", "--list", &path], flags].concat())
    };
    let workbook = |cells: &[Value]| {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        let (sheet, format) = (workbook.add_worksheet(), rust_xlsxwriter::Format::new().set_num_format("m/d/yy h:mm"));
        sheet.write(0, 0, "Slot").unwrap();
        for (row, cell) in (1..).zip(cells) {
            match cell.as_f64() {
                Some(day) => sheet.write_with_format(row, 0, day, &format).unwrap(),
                None => sheet.write(row, 0, text(cell)).unwrap(),
            };
        }
        workbook.save_to_buffer().unwrap()
    };
    let utc = ["--list-zone", "utc"];
    for bare in
        ["2026-01-22".into(), "2026-01-21 06:00\n2026-01-22\n2026-01-23 06:00".into(), workbook(&[json!(46044)])]
    {
        listed("CTL-2", &bare, &utc).exits(2).says("has no time of day");
    }
    listed("CTL-2", &workbook(&[json!(46044), json!(46044.25)]), &utc).exits(0).says("CTL-2/2026-01-22T00:00:00Z");

    // With the day first, the second lies outside the quarter: a slip, which must not turn the first round.
    listed("CTL-1", b"02/03/2026\n01/04/2026", &[]).exits(2).says("row 1").says("no other row tells which");
    listed("CTL-1", b"01/04/2026", &[]).exits(2).says("no other row tells which");
    listed("CTL-1", b"22/01/2026\n01/23/2026", &[]).exits(2).says("has the month first, and row 1 the day first");
    listed("CTL-1", b"02/03/2026\n22/01/2026", &[]).exits(0).says("CTL-1/2026-03-02T");
    listed("CTL-1", &workbook(&[json!(46056), json!("22/01/2026")]), &[]).exits(2).says("may be swapped");
    // The same for the zone: in UTC, the second is past the quarter's end.
    listed("CTL-2", b"2026-01-22 06:00\n2026-03-31 23:00", &[]).exits(2).says("say which they are in");
}
