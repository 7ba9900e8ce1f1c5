//! One control's runs in a period.

use std::collections::BTreeSet;

use leptos::prelude::*;
use tickmark_evidence::{entry::Sealed, record::CheckResult, run::Run};

use crate::{
    ControlHeading, Page, number,
    parts::{Status, badge, empty, filters, link, pager, table, tag, text, two_lines},
    tally,
    text::utc,
};

pub struct RunCounts {
    pass: u64,
    fail: u64,
    exception: u64,
}

impl RunCounts {
    pub fn of(runs: &[Sealed<Run>]) -> Self {
        let with = |result| runs.iter().filter(|run| run.body.result == result).count() as u64;
        Self { pass: with(CheckResult::Pass), fail: with(CheckResult::Fail), exception: with(CheckResult::Exception) }
    }

    fn total(&self) -> u64 {
        self.pass + self.fail + self.exception
    }
}

pub struct ControlPage {
    pub heading: ControlHeading,
    pub counts: RunCounts,
    /// One page of them.
    pub runs: Vec<Sealed<Run>>,
    /// Entries whose execution is also sealed with other results.
    pub conflicts: BTreeSet<u64>,
    pub next_cursor: Option<String>,
}

impl Page for ControlPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        self.heading.id.to_string()
    }

    fn view(self) -> AnyView {
        let (id, counts, address) = (&self.heading.id, &self.counts, &self.heading.period.address);
        let row = |sealed: &Sealed<Run>| {
            let run = &sealed.body;
            let started = link(format!("/controls/{id}/runs/{}", sealed.index), utc(run.time));
            let conflict =
                self.conflicts.contains(&sealed.index).then(|| view! { " "{badge("warn", "Sealed with two results")} });
            let environment =
                run.environment.as_ref().filter(|_| !run.is_production()).map(|name| view! { " "{tag(name)} });
            vec![
                match run.scheduled_for {
                    Some(slot) => two_lines(started, format!("for {}", utc(slot))),
                    None => started,
                },
                view! { {Status::of_run(run.counts).view()}{conflict}{environment} }.into_any(),
                text(tally(run.counts)),
                text(&run.source),
                text(format!("{} {}", run.engine, run.engine_version.as_deref().unwrap_or_default())),
                text(utc(sealed.sealed_at)),
            ]
        };
        let choices = [
            ("", "All runs", counts.total()),
            ("pass", "Passed", counts.pass),
            ("fail", "Failed", counts.fail),
            ("exception", "Exceptions", counts.exception),
        ];
        view! {
            {self.heading.view("Runs")}
            {filters(address, "result", choices.map(|(value, name, n)| (value, format!("{name} ({})", number(n)))).into())}
            {if self.runs.is_empty() {
                empty("No such run is sealed for this period. Try another period or result.")
            } else {
                table("Runs", &["Started", "Result", "Checks", "Source", "Engine", "Sealed"], self.runs.iter().map(row))
            }}
            {pager(address, self.next_cursor.clone())}
        }
        .into_any()
    }
}
