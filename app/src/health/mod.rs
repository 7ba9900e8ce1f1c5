//! Whether the archive itself was watched.

mod data;
mod deliveries;
pub mod routes;
pub mod witnesses;

use data::{Cell, MISSED, cells, figures, rhythm};
use deliveries::Deliveries;
use jiff::tz::TimeZone;
use leptos::{either::EitherOf3, prelude::*};
use tickmark_audit::health::{Health, HealthRow};
use tickmark_evidence::{Time, catalog::Settings, health::BuiltIn, period::Period, population::Population, time::DAY};
use witnesses::{Alarms, Witnesses};

use crate::{
    Address,
    components::{Badge, Damage, Empty, Link, Outcome, Page, Pair, Status, Table, Tag, Title},
    count, number,
    text::{sentence, utc},
};

pub struct HealthPage {
    pub health: Health,
    pub asked: Option<Period>,
    pub now: Time,
}

#[component]
fn History<'a>(page: &'a HealthPage, row: &'a HealthRow, population: &'a Population) -> impl IntoView {
    let now = page.now;
    let (cells, control) = (cells(row, population, now), format!("/controls/{}", row.control.id()));
    let proof = Address::of(format!("{control}/population")).with("period", row.period).href();
    let cell = |it: &Cell| {
        let href = it.run.map_or_else(|| proof.clone(), |entry| format!("{control}/runs/{entry}"));
        let label = format!("{}: {}", it.name, it.status.1);
        view! { <a class=format!("status {}", it.status.0) href=href title=label.clone() aria-label=label></a> }
    };
    let mut totals = Vec::<((&'static str, &str), u64)>::new();
    for it in &cells {
        match totals.iter_mut().find(|(status, _)| *status == it.status) {
            Some((_, n)) => *n += 1,
            None => totals.push((it.status, 1)),
        }
    }
    let totals =
        totals.iter().map(|((class, word), n)| view! { " "<Badge class word=format!("{word}: {}", number(*n))/> });
    let span = match (cells.first(), cells.last()) {
        (Some(first), Some(last)) => {
            format!("{}, {} to {}.", count(cells.len() as u64, rhythm(row).1), first.name, last.name)
        }
        _ if population.window.start > now => format!("{} has not begun.", row.period),
        _ if population.not_yet_due > 0 => {
            format!("No check is sealed for {} yet, and there is still time.", row.period)
        }
        _ => format!(
            "No check is sealed for a {} that starts in {}, so nothing here shows that it was watched.",
            rhythm(row).1,
            row.period
        ),
    };
    // Slots start with the first check, so the time before it has none to miss.
    let began = population.schedule.terms().first().map(|term| term.effective());
    let unwatched = began.filter(|began| population.window.start < *began && population.window.start < now).map(|began| {
        let class = if page.asked.is_some() || page.health.created.plus(DAY) < began { "bad" } else { "muted" };
        view! { <p class=class>{format!("Not watched before {}: this check had never run.", began.date_in(&TimeZone::UTC))}</p> }
    });
    let missed: Vec<_> = cells.iter().filter(|it| it.status == MISSED).map(|it| it.name.as_str()).collect();
    let last = population.runs.values().max_by_key(|it| (it.body.time, it.index)).map(|run| {
        let rows = row.checks.iter().map(|it| {
            let status = Status::of_check(it.result, it.is_warning());
            view! { <tr><td>{it.rule.name.as_str()}</td><td><Outcome status/></td><td>{figures(it)}</td></tr> }
        });
        view! {
            <h3>"Last run: "<Link href=format!("{control}/runs/{}", run.index) words=utc(run.body.time)/></h3>
            <Table label=format!("Last run: {}", row.control.title()) header=&["Check", "Result", "Figures"] rows/>
        }
    });
    view! {
        <p>{span}{totals.collect_view()}</p>
        <div class="slots">{cells.iter().map(cell).collect_view()}</div>
        {unwatched}
        {(!missed.is_empty()).then(|| view! { <p class="bad">{format!("Not checked: {}.", missed.join(", "))}</p> })}
        {last}
        <p><a class="button quiet" href=proof.clone()>"Prove this population"</a></p>
    }
}

#[component]
fn Check<'a>(page: &'a HealthPage, row: &'a HealthRow) -> impl IntoView {
    let empty = |words: String| EitherOf3::A(view! { <Empty words/> });
    let body = match (&row.problem, &row.population) {
        (Some((true, why)), _) => EitherOf3::B(view! { <Damage why=Some(why)/> }),
        (Some((false, why)), _) => empty(sentence(why)),
        (_, Some(population)) => EitherOf3::C(view! { <History page row population/> }),
        _ if row.control.is_of_locks() && !page.health.has_locks => {
            empty("Could not be checked: the archive is a folder, which has no locks.".into())
        }
        _ => empty("Never run. Nothing shows that this was watched; ask the company.".into()),
    };
    let coverage = page.health.coverage.filter(|_| row.control == BuiltIn::Integrity);
    let coverage = coverage.map(|it| view! { <p class:bad=it.is_overdue(page.now)>{it.words(page.now)}</p> });
    view! { <section class="panel health"><h2>"Check: "{row.control.title()}" "<Tag word=rhythm(row).0/></h2>{coverage}{body}</section> }
}

#[component]
fn Retention<'a>(settings: &'a Settings, has_locks: bool) -> impl IntoView {
    let policy = &settings.retention;
    let margin = policy.retention_margin_months.map(|it| format!(", plus {}", count(it.into(), "month")));
    let table: Vec<_> = policy.table().iter().map(|(name, years)| format!("{name} {years}")).collect();
    let locks =
        if has_locks { format!("S3 Object Lock, {} mode", policy.mode()) } else { "None: it is a folder".into() };
    view! {
        <div class="strip"><dl class="pairs">
            <Pair label="Locks">{locks}</Pair>
            <Pair label="Kept for at least">{count(settings.retention_years.into(), "year")}{margin}</Pair>
            <Pair label="Years by regulation; the longest wins">{table.join(", ")}</Pair>
        </dl></div>
    }
}

impl Page for HealthPage {
    const SECTION: &'static str = "Health";

    fn view(&self) -> AnyView {
        view! {
            <Title title="Health" line="Tickmark's own checks of the archive, sealed like any control's runs">
                <form class="period" action="/health">
                    <label>"Period"<input name="period" size="12" placeholder="Recent" value=self.asked.map(|it| it.to_string())
                        title="2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30"/></label>
                    <button class="button quiet">"Show"</button>
                </form>
            </Title>
            <Alarms refusals=&self.health.witnessing.refusals/>
            <Deliveries all=&self.health.undelivered/>
            <Retention settings=&self.health.settings has_locks=self.health.has_locks/>
            <Witnesses all=&self.health.witnessing/>
            {self.health.rows.iter().map(|row| view! { <Check page=self row/> }).collect_view()}
            <p class="muted">
                "This page is not checked by your browser: open a population or a run to have that proven. "
                "That proves what the company's server sealed and when, not that it checked honestly. "
                "Runs hold counts and kinds, and name no control. Times are in UTC."
            </p>
        }.into_any()
    }
}
