//! The heat map. A column is a day; a row is an hour for a control that runs several times a day, and else a month.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{ToSpan, civil::Date};
use leptos::prelude::*;
use tickmark_evidence::{
    definition::Frequency,
    population::{Item, ItemStatus, Population},
    time::{DAY, HOUR},
};

use super::{listing, local_start, run_href, wall_clock};
use crate::{item::status_of, number};

/// Beyond this many days, hours would be too many cells to load or to read.
const MAX_DAYS_OF_HOURS: i64 = 400;
const BAND_MONTHS: usize = 3;
const WIDTH: usize = 1256;
/// Room for the labels.
const LEFT: usize = 60;
const TOP: usize = 18;

/// The class, the sign and the legend of each kind of cell, from best to worst.
const KINDS: [(&str, &str, &str); 8] = [
    ("pass", "", "Pass"),
    ("repeated", "R", "Pass, repeated"),
    ("late", "L", "Pass, late"),
    ("warn", "▲", "Fail (warning)"),
    ("exception", "◆", "Exception"),
    ("fail", "✕", "Fail"),
    ("incomplete", "◐", "Incomplete"),
    ("missed", "○", "Missed"),
];

fn kind_of(item: &Item) -> usize {
    let class = match item.status {
        ItemStatus::Pass if item.is_late() => "late",
        ItemStatus::Pass if item.repeated => "repeated",
        _ => status_of(item).0,
    };
    KINDS.iter().position(|(name, ..)| *name == class).unwrap_or_default()
}

/// The positions of the items that start on one day, or in one hour of it.
type Cells = BTreeMap<(Date, i8), Vec<usize>>;

/// Its left edge, top, width and height.
type Area = [usize; 4];

fn rect(attributes: &str, [x, y, width, height]: Area) -> String {
    format!(r#"<rect{attributes} x="{x}" y="{y}" width="{}" height="{}"></rect>"#, width - 1, height - 1)
}

/// A cell shows the first of its worst items, and leads to its run if that is all there is, and else to its row.
fn cell(population: &Population, positions: &[usize], areas: &[Area]) -> String {
    let at = positions.iter().copied().rev().max_by_key(|at| kind_of(&population.items[*at])).unwrap_or_default();
    let item = &population.items[at];
    let (class, sign, legend) = KINDS[kind_of(item)];
    let (href, among) = match (positions.len(), &item.runs[..]) {
        (1, [entry]) => (run_href(population, *entry), String::new()),
        (1, _) => (listing::row_href(population, at), String::new()),
        (n, _) => (listing::row_href(population, at), format!(", the worst of {}", number(n as u64))),
    };
    let [x, y, width, height] = areas[0];
    let (middle, centre) = (y + height / 2, x + width / 2);
    let sign =
        if sign.is_empty() { String::new() } else { format!(r#"<text x="{centre}" y="{middle}">{sign}</text>"#) };
    format!(
        r#"<a class="{class}" href="{}" tabindex="-1"><title>{}: {legend}{among}</title>{}{sign}</a>"#,
        href.replace('&', "&amp;"),
        wall_clock(local_start(population, item)),
        areas.iter().map(|area| rect("", *area)).collect::<String>(),
    )
}

fn label(class: &str, x: usize, y: usize, words: impl std::fmt::Display) -> String {
    format!(r#"<text class="{class}" x="{x}" y="{y}">{words}</text>"#)
}

fn svg(class: &str, height: usize, content: &str) -> String {
    format!(r#"<svg class="{class}" viewBox="0 0 {WIDTH} {}">{content}</svg>"#, TOP + height)
}

fn by_hour(population: &Population, cells: &Cells, months: &[Date]) -> String {
    let hours = Vec::from_iter(cells.keys().map(|(_, hour)| *hour).collect::<BTreeSet<_>>());
    let (width, height) = (13, if hours.len() > 8 { 12 } else { 20 });
    let band = |months: &[Date]| {
        let mut content = String::new();
        for (row, hour) in hours.iter().enumerate().filter(|(row, _)| hours.len() <= 8 || row % 3 == 0) {
            content += &label("row", LEFT - 6, TOP + row * height + height / 2, format!("{hour:02}:00"));
        }
        let days = months.iter().flat_map(|first| first.series(1.day()).take(first.days_in_month() as usize));
        for (column, day) in days.enumerate() {
            let x = LEFT + column * width;
            match day.day() {
                1 => content += &label("column month", x, TOP / 2, day.strftime("%b %Y")),
                8 | 15 | 22 => content += &label("column", x, TOP / 2, day.day()),
                _ => {}
            }
            for (row, hour) in hours.iter().enumerate() {
                if let Some(positions) = cells.get(&(day, *hour)) {
                    content += &cell(population, positions, &[[x, TOP + row * height, width, height]]);
                }
            }
        }
        svg("hours", hours.len() * height, &content)
    };
    months.chunks(BAND_MONTHS).map(band).collect()
}

fn by_day(population: &Population, cells: &Cells, months: &[Date]) -> String {
    let (width, height) = (38, 26);
    let mut content: String =
        (0..31).map(|column| label("date", LEFT + column * width + width / 2, TOP / 2, column + 1)).collect();
    for (row, first) in months.iter().enumerate() {
        let (y, length) = (TOP + row * height, first.days_in_month() as usize);
        content += &label("row", LEFT - 6, y + height / 2, first.strftime("%b %Y"));
        content += &rect(r#" class="none""#, [LEFT, y, length * width, height]);
    }
    for ((day, _), positions) in cells {
        // A long slot covers its days, on as many rows as it takes.
        let item = &population.items[positions[0]];
        let mut days = ((item.end.second() - item.start.second() + 2 * HOUR) / DAY).max(1) as usize;
        let (mut column, mut areas) = (day.day() as usize - 1, Vec::new());
        for (row, first) in months.iter().enumerate().skip(months.partition_point(|first| first <= day) - 1) {
            let span = days.min(first.days_in_month() as usize - column);
            if span == 0 {
                break;
            }
            areas.push([LEFT + column * width, TOP + row * height, span * width, height]);
            (days, column) = (days - span, 0);
        }
        content += &cell(population, positions, &areas);
    }
    svg("days", months.len() * height, &content)
}

pub fn view(population: &Population) -> Option<AnyView> {
    let items = &population.items;
    let governs = |index| items.iter().any(|item| item.definition == index);
    let terms: Vec<_> = population.schedule.terms().iter().filter(|term| governs(term.definition.index)).collect();
    let is_hourly = items.last()?.start.second() - items[0].start.second() <= MAX_DAYS_OF_HOURS * DAY
        && terms.iter().any(|term| matches!(term.definition.body.frequency, Frequency::Minutes(_)));
    let mut cells = Cells::new();
    for (at, item) in items.iter().enumerate() {
        let start = local_start(population, item);
        cells.entry((start.date(), if is_hourly { start.hour() } else { 0 })).or_default().push(at);
    }
    let (first, last) = (cells.keys().next()?.0, cells.keys().next_back()?.0);
    let months: Vec<_> = first.first_of_month().series(1.month()).take_while(|month| *month <= last).collect();
    // Written as text, as thousands of typed nodes are slow. It holds only times, numbers, ids and our own words.
    let drawing = if is_hourly { by_hour(population, &cells, &months) } else { by_day(population, &cells, &months) };
    let mut zones: Vec<_> = terms.iter().map(|term| term.definition.body.time_zone.as_str()).collect();
    zones.dedup();
    let legend =
        KINDS.map(|(class, sign, words)| view! { <li><span class=class aria-hidden="true">{sign}</span>{words}</li> });
    let view = view! {
        <section class="panel calendar">
            <h2>"Calendar"<span class="muted">{format!("Times in {}", zones.join(", then "))}</span></h2>
            <div class="bands" inner_html=drawing></div>
            <ul class="legend">{legend.collect_view()}</ul>
        </section>
    };
    Some(view.into_any())
}
