//! The report's first page: all that the browser recomputes. `public/portal/report-parts.js` writes the same.

use leptos::prelude::*;
use tickmark_evidence::access::Role;

use super::{Report, charts, day, figures::Repeated};
use crate::{
    count, number,
    parts::{table, text},
    text::utc,
};

/// So many rows fit on the page.
const PEOPLE: usize = 8;
const CONTROLS: usize = 6;
const REPEATS: usize = 4;

/// A table's first rows, and how many are left to the workbook.
pub fn excerpt(name: &str, header: &[&str], rows: Vec<Vec<AnyView>>, most: usize, if_none: &'static str) -> AnyView {
    let more = rows.len().saturating_sub(most) as u64;
    let note = (more > 0).then(|| view! { <small>{format!("{} more in the workbook.", number(more))}</small> });
    match rows.is_empty() {
        true => view! { <p class="none">{if_none}</p> }.into_any(),
        false => view! { {table(name, header, rows.into_iter().take(most))}{note} }.into_any(),
    }
}

pub fn part(class: &'static str, title: &str, body: AnyView) -> AnyView {
    view! { <div class=class><h3>{title.to_owned()}</h3>{body}</div> }.into_any()
}

fn cells<const N: usize>(words: [String; N], figures: &[u64]) -> Vec<AnyView> {
    words.into_iter().chain(figures.iter().map(|n| number(*n))).map(text).collect()
}

fn repeats(title: &str, column: &str, rows: &[Repeated]) -> AnyView {
    let rows = rows.iter().map(|it| cells([it.subject.clone(), it.what.into(), day(it.last)], &[it.count])).collect();
    part("repeats", title, excerpt(title, &["Who", column, "Last", "#Times"], rows, REPEATS, "None."))
}

pub fn view(report: &Report) -> AnyView {
    let access = &report.access;
    let people = |is_auditor: bool| {
        let people = access.people.iter().filter(|it| (it.role == Role::Auditor) == is_auditor);
        people.map(|it| &it.subject).collect::<std::collections::BTreeSet<_>>().len() as u64
    };
    let tiles = [
        ("Auditors", people(true)),
        ("Company's people", people(false)),
        ("Controls covered", access.covered.len() as u64),
        ("Samples drawn", access.total.draws),
        ("Exports", access.total.exports),
        ("Refusals", access.total.refusals),
    ];
    let tiles = tiles.map(|(name, n)| view! { <div><dt>{name}</dt><dd>{number(n)}</dd></div> });
    let visitors = access.people.iter().map(|it| {
        let under = match (&it.engagement, it.role) {
            (Some(name), _) => name.clone(),
            (None, Role::Auditor) => "Auditor, no engagement".into(),
            (None, role) => format!("Company: {role}"),
        };
        cells([it.subject.clone(), under, day(it.first), day(it.last)], &[it.days, it.tally.requests])
    });
    let covered = access.covered.iter().map(|it| {
        let populations = if it.populations.is_empty() { "None".into() } else { it.populations.join(", ") };
        let figures = [it.tally.draws, it.tally.opened, it.tally.exports, it.tally.requests];
        cells([it.control_id.to_string(), populations], &figures)
    });
    let (sent, refused) = access
        .emitters
        .iter()
        .fold((0, 0), |(sent, refused), it| (sent + it.tally.requests, refused + it.tally.refusals));
    let emitters = match access.emitters.len() as u64 {
        0 => "No pipeline came with an emitter's token.".into(),
        n => format!(
            "Apart from these, {} with an emitter's token made {} ({} refused).",
            count(n, "pipeline"),
            count(sent, "request"),
            number(refused)
        ),
    };
    let scale = format!("Requests per {}:", count(access.days_per_bar as u64, "day").trim_start_matches("1 "));
    let chart = view! {
        <p class="legend">{scale}<span class="auditors">"auditors (below)"</span><span class="company">"the company's people (above)"</span><span class="future">"after the checkpoint"</span></p>
        {charts::visits(report)}
    };
    let who = ["Who", "Engagement or role", "First", "Last", "#Days", "#Requests"];
    let what = ["Control", "Populations, by quarter", "#Samples", "#Runs, records", "#Exports", "#Requests"];
    view! {
        <h2>{format!("Access through the portal, {} to {}, as sealed by {}", report.first_day, report.last_day, utc(report.as_of))}</h2>
        <dl class="tiles">{tiles.collect_view()}</dl>
        {part("when", "When they came", chart.into_any())}
        {part("who", "Who came", excerpt("Who came", &who, visitors.collect(), PEOPLE, "Nobody."))}
        {part("what", "What auditors covered", excerpt("What auditors covered", &what, covered.collect(), CONTROLS, "No control."))}
        <div class="halves">{repeats("Exports", "What", &access.exports)}{repeats("Refusals", "Why", &access.refusals)}</div>
        <p class="none">{emitters}</p>
    }
    .into_any()
}
