//! The workbook's formulas, as LibreOffice calculates them.

use std::{fs, process::Command};

use serde_json::json;

use super::{Bundle, company};
use crate::{
    routes::caller::Server,
    support::{Ran, text},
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

#[test]
fn the_formulas_give_the_limit_that_the_command_gives() {
    if Command::new("soffice").arg("--version").output().is_err() {
        assert!(std::env::var_os("CI").is_none(), "CI must install LibreOffice");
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
    let files = cases.iter().enumerate().map(|(n, (workbook, _))| home.write(&format!("{n}.xlsx"), workbook));
    let mut convert = Command::new("soffice");
    convert.args(["--headless", "--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76,,,false,,true"]).args(files);
    Ran::of(convert.current_dir(home.path("")).env("HOME", home.path("")).env("LC_ALL", "C")).exits(0);
    for (n, (_, expected)) in cases.iter().enumerate() {
        let summary = fs::read_to_string(home.path(&format!("{n}.csv"))).unwrap();
        assert!(summary.contains(expected.trim()) && summary.contains("Title,=1+1"), "{expected} is not in {summary}");
    }
}
