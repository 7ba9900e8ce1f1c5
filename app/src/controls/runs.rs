//! One control's runs in a period.

use std::collections::BTreeSet;

use leptos::prelude::*;
use tickmark_audit::search;
use tickmark_evidence::{entry::Sealed, record::CheckResult, run::Run};

use crate::{
    components::{Badge, ControlHeading, Filters, Heading, Link, Outcome, Page, Pager, Status, Table, Tag},
    number, tally,
    text::utc,
};

pub struct ControlPage {
    pub heading: ControlHeading,
    /// Of every run of the period.
    pub results: Vec<CheckResult>,
    pub runs: search::Page<Sealed<Run>>,
    /// Entries whose execution is also sealed with other results.
    pub conflicts: BTreeSet<u64>,
}

#[component]
fn RunRow<'a>(sealed: &'a Sealed<Run>, has_conflict: bool) -> impl IntoView {
    let run = &sealed.body;
    view! {
        <tr>
            <td>
                <Link href=format!("/controls/{}/runs/{}", run.control_id, sealed.index) words=utc(run.time)/>
                {run.scheduled_for.map(|slot| view! { <small>{format!("for {}", utc(slot))}</small> })}
            </td>
            <td>
                <Outcome status=Status::of_run(run.counts)/>
                {has_conflict.then(|| view! { " "<Badge class="warn" word="Sealed with two results"/> })}
                {run.environment.as_ref().filter(|_| !run.is_production()).map(|word| view! { " "<Tag word/> })}
            </td>
            <td>{tally(run.counts)}</td>
            <td>{run.source.as_str()}</td>
            <td>{format!("{} {}", run.engine, run.engine_version.as_deref().unwrap_or_default())}</td>
            <td>{utc(sealed.sealed_at)}</td>
        </tr>
    }
}

impl Page for ControlPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        self.heading.id.to_string()
    }

    fn view(&self) -> AnyView {
        let (address, runs) = (&self.heading.period.address, &self.runs.items);
        let with = |result| self.results.iter().filter(|it| **it == result).count();
        let choices = [
            ("", "All runs", self.results.len()),
            ("pass", "Passed", with(CheckResult::Pass)),
            ("fail", "Failed", with(CheckResult::Fail)),
            ("exception", "No result", with(CheckResult::Exception)),
        ];
        let choices = choices.map(|(value, name, n)| (value, format!("{name} ({})", number(n as u64)))).into();
        let rows =
            runs.iter().map(|sealed| view! { <RunRow sealed has_conflict=self.conflicts.contains(&sealed.index)/> });
        view! {
            <Heading of=&self.heading tab="Runs"/>
            <Filters address name="result" choices/>
            <Table label="Runs" header=&["Started", "Result", "Checks", "Source", "Engine", "Sealed"] rows
                empty="No such run is sealed for this period. Try another period or result."/>
            <Pager address next=self.runs.next_cursor.clone()/>
        }
        .into_any()
    }
}
