//! Whether the archive itself was watched: each built-in control's slots, and its last run.

use jiff::tz::TimeZone;
use leptos::prelude::*;
use tickmark_evidence::{
    Time,
    catalog::Settings,
    entry::Sealed,
    health::BuiltIn,
    period::Period,
    population::{Item, Population},
    record::Record,
    run::Run,
    time::DAY,
};

use crate::{
    Address, Page, count,
    item::status_of,
    number,
    parts::{Status, badge, damage_notice, empty, link, pairs, table, text},
    text::{sentence, utc},
};

const MISSED: (&str, &str) = ("missed", "Missed");

pub struct HealthCheck {
    name: String,
    status: Status,
    figures: String,
}

impl HealthCheck {
    pub fn of(record: &Record) -> Self {
        let counts =
            record.observed_values.iter().filter_map(|(name, value)| Some((name, value.as_u64().filter(|n| *n > 0)?)));
        let figures: Vec<_> = counts.map(|(name, n)| format!("{}: {}", name.replace('_', " "), number(n))).collect();
        Self {
            name: record.rule.name.clone(),
            status: Status::of_check(record.result, record.is_warning()),
            figures: figures.join(", "),
        }
    }
}

pub struct HealthRow {
    pub control: BuiltIn,
    pub period: Period,
    /// `None` if it has never run, or cannot be read.
    pub population: Option<Population>,
    /// Of its last run.
    pub checks: Vec<HealthCheck>,
    /// Why it cannot be read, after whether that is damage.
    pub problem: Option<(bool, String)>,
}

/// One day, month or year.
struct Cell {
    name: String,
    status: (&'static str, &'static str),
    run: Option<u64>,
}

fn year_of(time: Time) -> i16 {
    time.date_in(&TimeZone::UTC).year()
}

impl HealthRow {
    /// How often it is due, what its slots are called, and how much of a time names one.
    fn rhythm(&self) -> (&'static str, &'static str, usize) {
        match self.control {
            BuiltIn::Integrity | BuiltIn::Posture => ("Daily", "day", "2026-07-01".len()),
            BuiltIn::SomeLocks => ("Monthly", "month", "2026-07".len()),
            BuiltIn::AllLocks => ("Yearly", "year", "2026".len()),
        }
    }

    fn cells(&self, population: &Population, now: Time) -> Vec<Cell> {
        let gravity =
            |it: &&Sealed<Run>| (it.body.result, it.body.counts.fail + it.body.counts.exception > 0, it.index);
        let cell = |item: &Item| Cell {
            name: item.start.to_string()[..self.rhythm().2].into(),
            status: status_of(item),
            run: population.runs_of(&item.runs).max_by_key(gravity).map(|it| it.index),
        };
        if self.control != BuiltIn::AllLocks {
            return population.items.iter().map(cell).collect();
        }
        // Its items are runs. A year takes its worst, and is missed if all of it is shown, has passed and has none.
        let Some(first) = population.schedule.terms().first() else { return Vec::new() };
        let shown = year_of(population.window.start.plus(-1)) + 1..year_of(population.window.end.min(now));
        let year = |year| {
            let worst = population
                .items
                .iter()
                .filter(|it| year_of(it.start) == year)
                .max_by_key(|it| (it.status, !it.warning));
            worst
                .map(cell)
                .or_else(|| shown.contains(&year).then(|| Cell { name: year.to_string(), status: MISSED, run: None }))
        };
        (year_of(first.effective())..=year_of(now)).filter_map(year).collect()
    }

    fn history(&self, population: &Population, page: &HealthPage) -> AnyView {
        let now = page.now;
        let (cells, control) = (self.cells(population, now), format!("/controls/{}", self.control.id()));
        let proof = Address::of(format!("{control}/population")).with("period", self.period).href();
        let cell = |it: &Cell| {
            let href = it.run.map_or_else(|| proof.clone(), |entry| format!("{control}/runs/{entry}"));
            let label = format!("{}: {}", it.name, it.status.1);
            view! { <a class=format!("status {}", it.status.0) href=href title=label.clone() aria-label=label></a> }
        };
        let mut totals = Vec::<((&str, &str), u64)>::new();
        for it in &cells {
            match totals.iter_mut().find(|(status, _)| *status == it.status) {
                Some((_, n)) => *n += 1,
                None => totals.push((it.status, 1)),
            }
        }
        let totals =
            totals.iter().map(|((class, word), n)| view! { " "{badge(class, &format!("{word}: {}", number(*n)))} });
        let span = match (cells.first(), cells.last()) {
            (Some(first), Some(last)) => {
                format!("{}, {} to {}.", count(cells.len() as u64, self.rhythm().1), first.name, last.name)
            }
            _ if population.window.start > now => format!("{} has not begun.", self.period),
            _ if population.not_yet_due > 0 => {
                format!("No check is sealed for {} yet, and there is still time.", self.period)
            }
            _ => format!(
                "No check is sealed for a {} that starts in {}, so nothing here shows that it was watched.",
                self.rhythm().1,
                self.period
            ),
        };
        // Slots start with the first check, so the time before it has none to miss.
        let began = population.schedule.terms().first().map(|term| term.effective());
        let unwatched = began.filter(|began| population.window.start < *began && population.window.start < now).map(|began| {
            let class = if page.asked.is_some() || page.created.plus(DAY) < began { "bad" } else { "muted" };
            view! { <p class=class>{format!("Not watched before {}: this check had never run.", began.date_in(&TimeZone::UTC))}</p> }
        });
        let missed: Vec<_> = cells.iter().filter(|it| it.status == MISSED).map(|it| it.name.as_str()).collect();
        let last = population.runs.values().max_by_key(|it| (it.body.time, it.index)).map(|run| {
            let rows = self.checks.iter().map(|it| vec![text(&it.name), it.status.view(), text(&it.figures)]);
            view! {
                <h3>"Last run: "{link(format!("{control}/runs/{}", run.index), utc(run.body.time))}</h3>
                {table(&format!("Last run: {}", self.control.title()), &["Check", "Result", "Figures"], rows)}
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
        .into_any()
    }

    fn view(&self, page: &HealthPage) -> AnyView {
        let body = match (&self.problem, &self.population) {
            (Some((true, why)), _) => damage_notice(why),
            (Some((false, why)), _) => empty(sentence(why)),
            (_, Some(population)) => self.history(population, page),
            _ if self.control.is_of_locks() && !page.has_locks => {
                empty("Could not be checked: the archive is a folder, which has no locks.")
            }
            _ => empty("Never run. Nothing shows that this was watched; ask the company."),
        };
        view! {
            <section class="panel health">
                <h2>"Check: "{self.control.title()}" "<span class="tag">{self.rhythm().0}</span></h2>
                {body}
            </section>
        }
        .into_any()
    }
}

pub struct HealthPage {
    pub rows: Vec<HealthRow>,
    pub asked: Option<Period>,
    pub now: Time,
    /// When the archive was made.
    pub created: Time,
    pub settings: Settings,
    pub has_locks: bool,
}

impl HealthPage {
    fn retention(&self) -> AnyView {
        let policy = &self.settings.retention;
        let margin = policy.retention_margin_months.map(|it| format!(", plus {}", count(it.into(), "month")));
        let table: Vec<_> = policy.table().iter().map(|(name, years)| format!("{name} {years}")).collect();
        let locks = if self.has_locks {
            format!("S3 Object Lock, {} mode", policy.mode())
        } else {
            "None: it is a folder".into()
        };
        let rows = [
            ("Locks", locks),
            ("Kept for at least", count(self.settings.retention_years.into(), "year") + &margin.unwrap_or_default()),
            ("Years by regulation; the longest wins", table.join(", ")),
        ];
        view! { <div class="strip">{pairs(rows.map(|(label, value)| (label.into(), text(value))))}</div> }.into_any()
    }
}

impl Page for HealthPage {
    const SECTION: &'static str = "Health";

    fn title(&self) -> String {
        "Health".into()
    }

    fn view(self) -> AnyView {
        view! {
            <div class="heading">
                <div><h1>"Health"</h1><p class="muted">"Tickmark's own checks of the whole archive, sealed like any control's runs"</p></div>
                <form class="period" action="/health">
                    <label>"Period"<input name="period" size="12" placeholder="Recent" value=self.asked.map(|it| it.to_string())
                        title="2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30"/></label>
                    <button class="button quiet">"Show"</button>
                </form>
            </div>
            {self.retention()}
            {self.rows.iter().map(|row| row.view(&self)).collect_view()}
            <p class="muted">
                "This page is the server's reading: open a population or a run to have your browser prove it. "
                "That proves what the company's server sealed and when, not that it checked honestly. "
                "Runs hold counts and kinds, and name no control. Times are in UTC."
            </p>
        }
        .into_any()
    }
}
