//! One page of a population's items, or of the runs that are none of them.

use std::str::FromStr;

use leptos::prelude::*;
use tickmark_evidence::{
    Invalid,
    population::{FollowedUp, Item, ItemStatus, Population},
};

use super::{frozen, local_start, run_href, wall_clock};
use crate::{
    item::{item_follow_up, item_marks, item_status, result_since},
    number,
    parts::{Status, empty, link, table, text, two_lines},
    text::utc,
};

const ROWS: usize = 50;

#[derive(Clone, Copy)]
enum Rows {
    Items(fn(&Item) -> bool),
    Runs(fn(&Population) -> Vec<u64>),
}

/// A filter: its value in the address, its name, and its rows.
#[derive(Clone, Copy)]
pub struct Show(&'static str, &'static str, Rows);

const FILTERS: [Show; 13] = [
    Show("", "All", Rows::Items(|_| true)),
    Show("pass", "Passed", Rows::Items(|it| it.status == ItemStatus::Pass)),
    Show("fail", "Failed", Rows::Items(|it| it.status == ItemStatus::Fail)),
    Show("exception", "Exceptions", Rows::Items(|it| it.status == ItemStatus::Exception)),
    Show("incomplete", "Incomplete", Rows::Items(|it| it.status == ItemStatus::Incomplete)),
    Show("missed", "Missed", Rows::Items(|it| it.status == ItemStatus::Missed)),
    Show("late", "Late", Rows::Items(Item::is_late)),
    Show("repeated", "Repeated", Rows::Items(|it| it.repeated)),
    Show(
        "unanswered",
        "No timely follow-up",
        Rows::Items(|it| matches!(it.followed_up, FollowedUp::Late | FollowedUp::Overdue)),
    ),
    Show("unscheduled", "Unscheduled runs", Rows::Runs(|it| it.unscheduled.clone())),
    Show("not_production", "Runs outside production", Rows::Runs(|it| it.not_production.clone())),
    Show("conflicts", "Runs with two results", Rows::Runs(|it| it.conflicts.iter().copied().collect())),
    Show("sealed_later", "Runs sealed after the freeze", Rows::Runs(|it| it.sealed_later.clone())),
];

impl FromStr for Show {
    type Err = Invalid;

    fn from_str(value: &str) -> Result<Self, Invalid> {
        FILTERS.into_iter().find(|it| it.0 == value).ok_or_else(|| {
            let known: Vec<_> = FILTERS[1..].iter().map(|it| it.0).collect();
            Invalid(format!("{value:?} is not a filter; use one of {}", known.join(", ")))
        })
    }
}

impl Default for Show {
    fn default() -> Self {
        FILTERS[0]
    }
}

impl Show {
    /// Positions among the items, or entries of runs.
    fn rows(self, population: &Population) -> Vec<u64> {
        match self.2 {
            Rows::Items(keep) => (0..).zip(&population.items).filter(|(_, it)| keep(it)).map(|(at, _)| at).collect(),
            Rows::Runs(entries) => entries(population),
        }
    }
}

pub fn href(population: &Population, show: &str, cursor: usize, anchor: &str) -> String {
    let cursor = if cursor == 0 { String::new() } else { cursor.to_string() };
    format!("{}#{anchor}", frozen(population, "population").with("show", show).with("cursor", cursor).href())
}

pub fn row_href(population: &Population, at: usize) -> String {
    href(population, "", at / ROWS * ROWS, &format!("item-{}", at + 1))
}

fn item_row(population: &Population, at: u64) -> Vec<AnyView> {
    let item = &population.items[at as usize];
    let runs = population.runs_of(&item.runs).map(|run| {
        let status =
            (item.runs.len() > 1 && item.status != ItemStatus::Pass).then(|| Status::of_run(run.body.counts).view());
        view! { <span class="run">{link(run_href(population, run.index), &run.body.source)}" "{status}</span> }
    });
    let answer = population.follow_ups.iter().find(|it| item.follow_ups.last() == Some(&it.index));
    vec![
        view! { <span id=format!("item-{}", at + 1)>{number(at + 1)}</span> }.into_any(),
        text(wall_clock(local_start(population, item))),
        text(utc(item.start)),
        view! { {item_status(item)}" "{item_marks(item)}{result_since(population, item)} }.into_any(),
        runs.collect_view().into_any(),
        match answer {
            Some(answer) => two_lines(item_follow_up(item), &answer.body.cause),
            None => item_follow_up(item),
        },
    ]
}

fn run_row(population: &Population, entry: u64) -> Option<Vec<AnyView>> {
    let sealed = population.runs.get(&entry)?;
    let run = &sealed.body;
    Some(vec![
        text(number(entry)),
        link(run_href(population, entry), utc(run.slot_time())),
        Status::of_run(run.counts).view(),
        text(&run.source),
        text(run.environment.as_deref().unwrap_or("Not supplied")),
        text(utc(sealed.sealed_at)),
    ])
}

pub fn view(population: &Population, show: Show, cursor: usize) -> AnyView {
    let filter = |it: &Show| {
        let (n, is_current) = (it.rows(population).len() as u64, it.0 == show.0);
        (n > 0 || is_current || it.0.is_empty()).then(|| {
            view! { <a href=href(population, it.0, 0, "items") aria-current=is_current.then_some("true")>{format!("{} ({})", it.1, number(n))}</a> }
        })
    };
    let all = show.rows(population);
    let cursor = if cursor < all.len() { cursor } else { 0 };
    let end = all.len().min(cursor + ROWS);
    let rows = all[cursor..end].iter().copied();
    let listed = match show.2 {
        _ if all.is_empty() => empty("There is none in this period."),
        Rows::Items(_) => {
            let header = ["#No.", "Start, local time", "Start", "Status", "Runs", "Follow-up"];
            table("Items", &header, rows.map(|at| item_row(population, at)))
        }
        Rows::Runs(_) => {
            let header = ["#Entry", "Time", "Result", "Source", "Environment", "Sealed"];
            table("Runs", &header, rows.filter_map(|entry| run_row(population, entry)))
        }
    };
    let turn = |words: &'static str, cursor| {
        view! { <a class="button quiet" href=href(population, show.0, cursor, "items")>{words}</a> }
    };
    let [from, to, of] = [cursor + 1, end, all.len()].map(|n| number(n as u64));
    view! {
        <h2>"Items"</h2>
        <nav class="filters" aria-label="Filter the items">{FILTERS.iter().filter_map(filter).collect_view()}</nav>
        {listed}
        <div class="pager">
            {(!all.is_empty()).then(|| view! { <span class="muted">{format!("{from} to {to} of {of}")}</span> })}
            {(cursor > 0).then(|| turn("Previous page", cursor.saturating_sub(ROWS)))}
            {(end < all.len()).then(|| turn("Next page", end))}
        </div>
    }
    .into_any()
}
