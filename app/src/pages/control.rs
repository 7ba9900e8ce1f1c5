//! One control's runs in a period.

use std::collections::BTreeSet;

use leptos::prelude::*;
use tickmark_evidence::{definition::Definition, entry::Sealed, run::Run};

use crate::{
    ControlRow, Page, PeriodChoice, number,
    parts::{
        Status, badge, crumbs, damage_notice, empty, filters, link, notice, pager, pairs, table, tag, text, two_lines,
    },
    plain_text, tally,
    text::utc,
};

pub struct ControlPage {
    pub control: ControlRow,
    pub period: PeriodChoice,
    /// One page of them.
    pub runs: Vec<Sealed<Run>>,
    /// Entries whose execution is also sealed with other results.
    pub conflicts: BTreeSet<u64>,
    pub next_cursor: Option<String>,
}

fn summary(definition: &Definition) -> AnyView {
    let regulations = (!definition.regulations.is_empty()).then(|| ("Regulations", definition.regulations.join(", ")));
    let rows = [
        ("Critical data element", definition.cde_id.to_string()),
        ("Owner", definition.owner.clone()),
        ("Frequency", format!("{} ({})", definition.frequency, definition.time_zone)),
    ];
    let rows = rows.into_iter().chain(regulations).map(|(label, value)| (label.into(), text(value)));
    view! { <div class="strip">{pairs(rows)}</div> }.into_any()
}

impl Page for ControlPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        self.control.id.to_string()
    }

    fn view(self) -> AnyView {
        let (ControlRow { id, definition, runs: counts, damage }, address) = (&self.control, &self.period.address);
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
        let unregistered =
            "Its runs are sealed, but it has no owner and no schedule, so nothing can show a missed run.";
        view! {
            {crumbs(vec![("/".into(), "Controls".into())])}
            <div class="heading">
                <div>
                    <h1>{plain_text(definition.as_ref().map_or(id.as_str(), |it| &it.title))}</h1>
                    <p class="muted">{format!("{id} · {}", self.period.days())}</p>
                </div>
                {self.period.form()}
            </div>
            {damage.as_deref().map(damage_notice)}
            {(definition.is_none() && damage.is_none()).then(|| notice("info", "This control is unregistered.", text(unregistered)))}
            {definition.as_ref().map(summary)}
            {self.period.limit()}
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
