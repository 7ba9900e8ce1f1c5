//! The report's charts. They hold only our own words, dates and numbers, so they are written as markup.

use jiff::{ToSpan, civil::Date};
use leptos::prelude::*;
use tickmark_evidence::direct::Coverage;

use super::{Report, day};
use crate::number;

const WIDTH: u64 = 920;
const LEFT: u64 = 50;
const HEIGHT: u64 = 80;
const TOP: u64 = 8;

fn rect(class: &str, x: u64, y: u64, width: u64, height: u64) -> String {
    match height.min(width) {
        0 => String::new(),
        _ => format!(r#"<rect class="{class}" x="{x}" y="{y}" width="{width}" height="{height}"/>"#),
    }
}

fn label(class: &str, x: u64, y: u64, words: &str) -> String {
    format!(r#"<text class="{class}" x="{x}" y="{y}">{words}</text>"#)
}

fn chart(name: &str, width: u64, height: u64, marks: &str) -> impl IntoView + use<> {
    let svg = format!(r#"<svg role="img" aria-label="{name}" viewBox="0 0 {width} {height}">{marks}</svg>"#);
    view! { <div class="chart" inner_html=svg></div> }
}

/// `public/portal/report-facts.js` compares each mark.
#[component]
pub fn Visits<'a>(report: &'a Report) -> impl IntoView {
    let bars = &report.access.bars;
    let most = bars.iter().map(|it| it.auditors + it.company).max().unwrap_or(0).max(1);
    let (step, floor) = (WIDTH / bars.len().max(1) as u64, TOP + HEIGHT);
    let mut marks = label("end", LEFT - 6, TOP + 8, &number(most)) + &label("end", LEFT - 6, floor, "0");
    for (at, bar) in (0..).zip(bars) {
        let (x, [lower, upper]) = (LEFT + at * step, [bar.auditors, bar.company].map(|n| (n * HEIGHT).div_ceil(most)));
        if bar.from.to_string() > day(report.as_of) {
            marks += &rect("future", x, TOP, step, HEIGHT);
        }
        marks += &rect("auditors", x, floor - lower, step - 2, lower);
        marks += &rect("company", x, floor - lower - upper, step - 2, upper);
        if at % (bars.len() as u64).div_ceil(7) == 0 {
            marks += &(rect("axis", x, floor, 1, 5) + &label("start", x, floor + 18, &bar.from.to_string()));
        }
    }
    marks += &rect("axis", LEFT, floor, step * bars.len() as u64, 1);
    chart("Requests over the period; the table below has them by person", LEFT + WIDTH, floor + 22, &marks)
}

/// A bar for each row: its name, its class and its number.
#[component]
pub fn Bars(name: &'static str, rows: Vec<(&'static str, &'static str, u64)>) -> impl IntoView {
    let (most, mut marks) = (rows.iter().map(|(.., n)| *n).max().unwrap_or(0).max(1), String::new());
    for (at, (words, class, n)) in (0..).zip(&rows) {
        let (y, width) = (at * 18, (n * 240).div_ceil(most));
        marks += &(label("end", 180, y + 12, words) + &rect(class, 188, y + 2, width, 12));
        marks += &label("start", 193 + width, y + 12, &number(*n));
    }
    let spoken = rows.iter().fold(name.to_owned(), |all, (words, _, n)| format!("{all}; {words}: {n}"));
    chart(&spoken, 480, 18 * rows.len() as u64, &marks)
}

/// The period as a strip, filled on the days that an import covers.
#[component]
pub fn Strip<'a>(coverage: &'a Coverage, first: Date, last: Date) -> impl IntoView {
    let offset = |date: Date| (date - first).get_days().max(0) as u64;
    let place = |date: Date| offset(date) * 300 / (offset(last) + 1);
    let mut marks = rect("absent", 0, 0, 300, 12);
    for (class, height, spans) in [
        ("auditors", 12, &coverage.covered),
        ("company", 12, &coverage.stated),
        ("company", 5, &coverage.partly_covered),
    ] {
        for (from, to) in spans {
            let width = place(to.saturating_add(1.day())) - place(*from);
            marks += &rect(class, place(*from), 12 - height, width.max(1), height);
        }
    }
    chart("The days covered, which the next cell lists", 300, 12, &marks)
}
