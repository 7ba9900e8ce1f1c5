//! What the schedule and the log each count, and what lies between them.

use leptos::prelude::*;
use tickmark_evidence::{
    definition::DEFAULT_FOLLOW_UP_DAYS,
    population::{ItemStatus, Population},
    schedule::Term,
    time::describe_duration,
};

use super::{frozen, listing};
use crate::{
    count, number,
    parts::{link, notice, table, text},
    text::utc,
};

/// A line of a sum: its words, its figure, and the filter that lists it.
pub type Line<'a> = (&'a str, u64, &'a str);

/// `total` is the line that adds up those above it.
pub fn sum(population: &Population, lines: &[Line], total: usize) -> AnyView {
    let line = |(at, (words, n, show)): (usize, &Line)| {
        let figure = match *n {
            1.. if !show.is_empty() => link(listing::href(population, show, 0, "items"), number(*n)),
            _ => text(number(*n)),
        };
        view! { <div class=(at == total).then_some("total")><dt>{words.to_string()}</dt><dd>{figure}</dd></div> }
    };
    view! { <dl class="sum">{lines.iter().enumerate().map(line).collect_view()}</dl> }.into_any()
}

pub fn view(population: &Population) -> AnyView {
    let Population { items, runs, unscheduled, not_production, sealed_later, .. } = population;
    let (noun, missed) = (population.noun(), population.count(ItemStatus::Missed));
    let once = items.iter().filter(|item| item.runs.len() == 1).count() as u64;
    let (all, filling) = (items.len() as u64, items.iter().map(|item| item.runs.len() as u64).sum());
    let (total, within) = (format!("All {noun}s"), format!("Runs in those {noun}s"));
    let schedule = [
        ("With one run", once, ""),
        ("With several runs", all - once - missed, ""),
        ("Missed", missed, "missed"),
        (&total, all, ""),
        ("Not yet due, and not counted", population.not_yet_due, ""),
    ];
    let log = [
        (within.as_str(), filling, ""),
        ("Unscheduled", unscheduled.len() as u64, "unscheduled"),
        ("Outside production", not_production.len() as u64, "not_production"),
        ("Sealed after the freeze", sealed_later.len() as u64, "sealed_later"),
        ("All runs", runs.len() as u64, ""),
        ("Their records", runs.values().map(|run| run.body.counts.total()).sum(), ""),
    ];
    view! {
        <section class="panel"><h3>"The schedule"</h3>{sum(population, &schedule, 3)}</section>
        <section class="panel"><h3>"The log"</h3>{sum(population, &log, 4)}</section>
    }
    .into_any()
}

pub fn differences(population: &Population) -> AnyView {
    let listed = |show| link(listing::href(population, show, 0, "items"), "List them");
    let later = (!population.sealed_later.is_empty()).then(|| {
        let title = format!("Sealed after the freeze: {}.", count(population.sealed_later.len() as u64, "run"));
        let anew = link(frozen(population, "population").with("freeze", "").href(), "freeze anew");
        let body = view! { "Such runs are not in this population or its samples. "{listed("sealed_later")}", or "{anew}" to take them in." };
        notice("warn", &title, body.into_any())
    });
    let conflicts = (!population.conflicts.is_empty()).then(|| {
        let title = format!("Sealed with two results: {}.", count(population.conflicts.len() as u64, "run"));
        let body = view! { "A slot takes the worse. "{listed("conflicts")}", and ask the company why they differ." };
        notice("warn", &title, body.into_any())
    });
    view! { {later}{conflicts} }.into_any()
}

/// The definitions that govern the items.
pub fn terms(population: &Population) -> Option<AnyView> {
    let row = |term: &Term| {
        let (index, it) = (term.definition.index, &term.definition.body);
        let governed: Vec<_> = population.items.iter().filter(|item| item.definition == index).collect();
        let offset = describe_duration(i64::from(it.offset_minutes) * 60);
        let offset = if it.offset_minutes == 0 { String::new() } else { format!(", moved by {offset}") };
        let within = it.exempt_dates.iter().filter(|day| {
            term.zone.to_timestamp(day.at(0, 0, 0, 0)).is_ok_and(|start| population.window.holds(start.into()))
        });
        let exempt = within.map(ToString::to_string).collect::<Vec<_>>().join(", ");
        Some(vec![
            text(utc(governed.first()?.start)),
            text(number(governed.len() as u64)),
            text(format!("{} ({}){offset}", it.frequency, it.time_zone)),
            text(if exempt.is_empty() { "None" } else { &exempt }),
            text(it.grace_seconds.map_or("Default".into(), |seconds| describe_duration(seconds.into()))),
            text(count(it.follow_up_days.unwrap_or(DEFAULT_FOLLOW_UP_DAYS).into(), "day")),
            text(&it.owner),
            text(utc(term.definition.sealed_at)),
        ])
    };
    let rows: Vec<_> = population.schedule.terms().iter().filter_map(row).collect();
    let header =
        ["From", "#Items", "Frequency", "Exempt dates", "Grace", "Follow-up within", "Owner", "Definition sealed"];
    (!rows.is_empty())
        .then(|| view! { <h2>"The sealed schedule"</h2>{table("The sealed schedule", &header, rows)} }.into_any())
}
