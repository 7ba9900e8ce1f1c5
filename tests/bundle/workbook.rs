//! The workbook that the browser writes of a sample.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{Bundle, company, workbook};
use crate::{
    routes::caller::Server,
    support::{Ran, text},
};

#[test]
fn libreoffice_reads_users_text_as_text_and_times_as_dates() {
    if Command::new("soffice").arg("--version").output().is_err() {
        assert!(std::env::var_os("CI").is_none(), "CI must install LibreOffice");
        return eprintln!("skipped: LibreOffice is not installed");
    }
    let home = company();
    workbook(&home, &Bundle::drawn(&home).zip(), &[]);
    let mut convert = Command::new("soffice");
    convert.args(["--headless", "--convert-to", "fods", "workbook.xlsx"]);
    Ran::of(convert.current_dir(home.path("")).env("HOME", home.path(""))).exits(0);
    let read = fs::read_to_string(home.path("workbook.fods")).unwrap();
    let kept = [">=1+1<", ">=2+2<", ">12345678901234567893<", "x [cut: it has 40,", "&lt;b&gt;A late load"];
    for words in kept.into_iter().chain(["ticket.pdf", "office:date-value=\"2026-01-03T06:00:00\""]) {
        assert!(read.contains(words), "{words}");
    }
    assert!(!read.contains("table:formula"));
}

#[test]
fn the_workbook_concludes_by_the_method_that_sized_the_sample() {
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
    let try_all = |steps: &[Value], size: usize, outcomes: &[(usize, Option<bool>)]| {
        let zip = bundle(steps);
        for (deviations, expected) in outcomes {
            let words = workbook(&home, &zip, &["--ticked", &deviations.to_string()]);
            let [yes, no] = ["supports", "does not support"].map(|it| words.contains(&format!("sample {it} relying")));
            assert_eq!([yes, no], [*expected == Some(true), *expected == Some(false)], "{steps:?} with {deviations}");
            assert!(words.contains(&format!(">{deviations} of {size} sampled items<")), "{steps:?} with {deviations}");
        }
    };
    let command = home.ok(&["sample", "evaluate", "--size", "59", "--tolerable", "5", "--deviations", "2"]).stdout;
    assert!(workbook(&home, &bundle(&[by("2026-Q1", "binomial")]), &["--ticked", "2"]).contains(command.trim()));
    cases.iter().for_each(|(steps, size, outcomes)| try_all(steps, *size, outcomes));
    let attached = home.objects("").into_iter().find(|it| fs::read(it).unwrap() == b"report 2").unwrap();
    fs::write(attached, "report X").unwrap();
    try_all(&[own(week, 7)], 7, &[(0, None)]);
}

#[test]
fn the_workbook_has_the_worksheets_warnings() {
    let home = company();
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]).with("content-type", "application/json");
    let post = |path: &str, body: Value| {
        format!("/api/v1/samples/{}", text(&admin.post(path, body.to_string()).is(201).json()["id"]))
    };
    let draw = |period| post("/api/v1/controls/CTL-1/samples", json!({ "period": period, "seed": "once", "size": 2 }));
    let warnings = |zip: &[u8]| {
        let words = workbook(&home, zip, &[]);
        ["is superseded", "is extended", "had used this seed before"].map(|it| words.contains(it))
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
