//! The workbook's formulas, as LibreOffice calculates them.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{Bundle, company, worksheet};
use crate::{
    routes::caller::Server,
    support::{Home, Ran, text},
};

/// The workbook with its first rows ticked and concluded, the first of those as deviations.
fn filled(zip: &[u8], deviations: usize, concluded: usize) -> Vec<u8> {
    let (summary, sample) = ("xl/worksheets/sheet1.xml", "xl/worksheets/sheet3.xml");
    let mut workbook = Bundle::unzip(&Bundle::unzip(zip).0["workpaper.xlsx"]);
    for row in 0..concluded {
        for (column, value) in [("I", "x"), ("J", if row < deviations { "deviation " } else { "No deviation" })] {
            let (xml, cell) = (workbook.text(sample), format!("<c r=\"{column}{}\"", row + 4));
            let (before, rest) = xml.split_once(&cell).unwrap();
            let after = rest.split_once("/>").unwrap().1;
            workbook.put(sample, format!("{before}{cell} t=\"inlineStr\"><is><t>{value}</t></is></c>{after}"));
        }
    }
    // Without their stored results, the formulas are calculated on opening.
    let xml = workbook.text(summary);
    let parts =
        xml.split("</f>").enumerate().map(|(n, part)| if n == 0 { part } else { part.split_once("</v>").unwrap().1 });
    workbook.put(summary, parts.collect::<Vec<_>>().join("</f>"));
    workbook.zip()
}

fn has_libreoffice() -> bool {
    let has = Command::new("soffice").arg("--version").output().is_ok();
    assert!(has || std::env::var_os("CI").is_none(), "CI must install LibreOffice");
    has
}

/// The Summary sheet of each workbook.
fn calculated<'a>(home: &Home, workbooks: impl Iterator<Item = &'a Vec<u8>>) -> Vec<String> {
    let files: Vec<_> = workbooks.enumerate().map(|(n, workbook)| home.write(&format!("{n}.xlsx"), workbook)).collect();
    let mut convert = Command::new("soffice");
    convert.args(["--headless", "--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76,,,false,,true"]).args(&files);
    Ran::of(convert.current_dir(home.path("")).env("HOME", home.path("")).env("LC_ALL", "C")).exits(0);
    (0..files.len()).map(|n| fs::read_to_string(home.path(&format!("{n}.csv"))).unwrap()).collect()
}

#[test]
fn the_formulas_give_the_limit_that_the_command_gives() {
    if !has_libreoffice() {
        return eprintln!("skipped: LibreOffice is not installed");
    }
    let home = company();
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]).with("content-type", "application/json");
    let post = |path: &str, period: &str, size: u64| {
        let draw = json!({ "period": period, "seed": period, "size": size });
        format!("/api/v1/samples/{}", text(&admin.post(path, draw.to_string()).is(201).json()["id"]))
    };
    let bundle = |sample: &str| admin.get(&format!("{sample}/bundle")).is(200).bytes;
    let draw = |size| post("/api/v1/controls/CTL-1/samples", "2026-Q1", size);
    let evaluate = |size: &str, deviations: &str| {
        home.ok(&["sample", "evaluate", "--size", size, "--tolerable", "5", "--deviations", deviations]).stdout
    };
    let (usual, rolled) = (bundle(&draw(59)), bundle(&post(&format!("{}/roll-forward", draw(30)), "2026-Q2", 29)));
    // The quarter has 90 days, for which the finite size is 40.
    let cases = [
        (filled(&usual, 0, 59), evaluate("59", "0")),
        (filled(&usual, 2, 59), evaluate("59", "2")),
        (filled(&usual, 59, 59), evaluate("59", "59")),
        (filled(&usual, 1, 58), "Upper limit, exact\",not concluded".into()),
        (filled(&bundle(&draw(39)), 0, 39), evaluate("39", "0")),
        (
            filled(&bundle(&draw(40)), 0, 40),
            "at most 4 of its 90 items deviate. That is within the tolerable 5%".into(),
        ),
        (filled(&bundle(&draw(90)), 4, 90), "whole population, the deviation rate is 4.5%. That is within".into()),
        (filled(&rolled, 1, 59), evaluate("59", "1")),
        // 1 − 0.05^(1/29)
        (filled(&rolled, 1, 59), "Its deviations,0\n\"Its upper limit, exact\",9.81%".into()),
    ];
    for (summary, (_, expected)) in calculated(&home, cases.iter().map(|it| &it.0)).iter().zip(&cases) {
        assert!(summary.contains(expected.trim()) && summary.contains("Title,=1+1"), "{expected} is not in {summary}");
    }
}

#[test]
fn the_worksheet_and_the_workbook_conclude_alike_by_the_method_that_sized_the_sample() {
    if !has_libreoffice() {
        return eprintln!("skipped: LibreOffice is not installed");
    }
    let home = company();
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]).with("content-type", "application/json");
    // Each step draws from its period, or extends.
    let bundle = |steps: &[Value]| {
        let mut sample: Option<String> = None;
        for mut step in steps.iter().cloned() {
            let how = if step["by"].is_null() { "roll-forward" } else { "extend" };
            step["seed"] = step["period"].clone();
            let path = sample.map_or("/api/v1/controls/CTL-1/samples".into(), |it| format!("{it}/{how}"));
            sample =
                Some(format!("/api/v1/samples/{}", text(&admin.post(&path, step.to_string()).is(201).json()["id"])));
        }
        admin.get(&format!("{}/bundle", sample.unwrap())).is(200).bytes
    };
    let (by, own) = (
        |period, basis| json!({ "period": period, "basis": basis }),
        |period, size| json!({ "period": period, "size": size }),
    );
    let by_month = json!({ "period": "2026-Q1", "basis": "finite", "method": "by_month" });
    let days: Vec<_> = (1..=59).map(|day| crate::support::hour(24 * day)).collect();
    let (week, next) = ("2026-01-01..2026-01-07", "2026-01-08..2026-01-20");
    let (yes, no) = (Some(true), Some(false));
    // The steps and the items that they give; then the deviations, with whether the sample supports relying.
    let cases = [
        (vec![by("2026-Q1", "table")], 25, vec![(0, yes), (1, no)]),
        (vec![by("2026-Q1", "table"), json!({ "by": 50 })], 75, vec![(0, yes), (1, yes), (4, no)]),
        (vec![by_month], 40, vec![(0, yes), (1, no)]),
        // With the population's size, one deviation would do.
        (vec![by("2026-Q1", "binomial")], 59, vec![(0, yes), (1, no)]),
        (vec![own("2026-Q1", 59)], 59, vec![(1, yes), (2, no)]),
        (vec![json!({ "period": "2026-Q1", "list": days })], 59, vec![(0, None)]),
        (vec![own("2026-01-01..2026-01-20", 20)], 20, vec![(1, yes), (2, no)]),
        (vec![own(week, 7), own(next, 13)], 20, vec![(0, yes), (1, yes), (2, no)]),
        (vec![own(week, 7), by("2026-Q2", "finite")], 48, vec![(0, yes), (1, no)]),
        (vec![by("2026-Q1", "finite"), by("2026-Q2", "table")], 65, vec![(0, yes), (1, no)]),
        (vec![own("2026-Q1", 30), own("2026-Q2", 29)], 59, vec![(0, yes), (1, no)]),
        // Two items say little of a quarter, however many the other has.
        (vec![own("2026-Q1", 80), own("2026-Q2", 2)], 82, vec![(0, no)]),
        (vec![own("2026-Q1", 59), json!({ "period": "2026-Q2", "list": ["2026-04-02"] })], 60, vec![(0, None)]),
    ];
    let mut tried = Vec::new();
    let mut try_all = |steps: &[Value], size, outcomes: &[(usize, Option<bool>)]| {
        let zip = bundle(steps);
        for (deviations, expected) in outcomes {
            let words = worksheet(&home, &zip, &["--ticked", &deviations.to_string()]);
            tried.push((filled(&zip, *deviations, size), words, *expected));
        }
    };
    cases.iter().for_each(|(steps, size, outcomes)| try_all(steps, *size, outcomes));
    let attached = home.objects("").into_iter().find(|it| fs::read(it).unwrap() == b"report 2").unwrap();
    fs::write(attached, "report X").unwrap();
    try_all(&[own(week, 7)], 7, &[(0, None)]);

    let verdict = |words: &str| {
        let [yes, no] = ["supports", "does not support"].map(|it| words.contains(&format!("sample {it} relying")));
        assert!(!(yes && no || ["Err:", "#NAME", "not concluded"].iter().any(|it| words.contains(it))), "{words}");
        (yes || no).then_some(yes)
    };
    for (summary, (_, words, expected)) in calculated(&home, tried.iter().map(|it| &it.0)).iter().zip(&tried) {
        assert_eq!([verdict(words), verdict(summary)], [*expected; 2], "{words}\n{summary}");
    }
}

#[test]
fn the_workpaper_has_the_worksheets_warnings() {
    let home = company();
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]).with("content-type", "application/json");
    let post = |path: &str, body: Value| {
        format!("/api/v1/samples/{}", text(&admin.post(path, body.to_string()).is(201).json()["id"]))
    };
    let draw = |period| post("/api/v1/controls/CTL-1/samples", json!({ "period": period, "seed": "once", "size": 2 }));
    let warnings = |zip: &[u8]| {
        let bundle = Bundle::unzip(zip);
        let texts =
            [Bundle::unzip(&bundle.0["workpaper.xlsx"]).text("xl/sharedStrings.xml"), bundle.text("summary.html")];
        let [workbook, summary] =
            texts.map(|text| ["is superseded", "is extended", "this seed before"].map(|it| text.contains(it)));
        assert_eq!(workbook, summary);
        workbook
    };
    let of = |sample: &str| warnings(&admin.get(&format!("{sample}/bundle")).is(200).bytes);
    let first = draw("2026-01");
    assert_eq!(of(&first), [false; 3]);
    assert_eq!(of(&post(&format!("{first}/extend"), json!({ "by": 1 }))), [false, true, false]);
    assert_eq!(of(&first), [true, false, false]);
    let flags =
        ["--period", "2026-02", "--seed", "once", "--size", "2", "--by", "admin@example.org", "--bundle", "b.zip"];
    home.ok(&[&["sample", "draw", "--control", "CTL-1"], &flags[..]].concat()).says("had used this seed before");
    assert_eq!(warnings(&fs::read(home.path("b.zip")).unwrap()), [false, false, true]);
    assert_eq!(of(&draw("2026-03")), [false, false, true]);
}
