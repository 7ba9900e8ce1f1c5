//! A control's row changes: the forms. The changes themselves are shown only once the browser has proven them.

use leptos::prelude::*;
use tickmark_evidence::{entry::Sealed, run::Run};

use crate::{
    Address, ControlHeading, Page,
    heading::ROW_CHANGES,
    parts::{Status, link, table, text},
    tally,
    text::utc,
};

/// What narrows the changes, and so also the population of a sample.
const FILTERS: [&str; 8] = ["table", "operation", "user", "from", "to", "transaction", "key", "show"];

pub struct RowChangesPage {
    pub heading: ControlHeading,
    pub batches: Vec<Sealed<Run>>,
}

fn field(address: &Address, name: &'static str, label: &'static str, hint: &'static str) -> AnyView {
    view! { <label>{label}<input name=name value=address.get(name).to_owned() placeholder=hint/></label> }.into_any()
}

fn choice(address: &Address, name: &'static str, label: &'static str, all: &[(&'static str, &'static str)]) -> AnyView {
    let option = |(value, words): &(&'static str, &'static str)| {
        let is_chosen = address.get(name) == *value;
        view! { <option value=*value selected=is_chosen>{*words}</option> }
    };
    view! { <label>{label}<select name=name>{all.iter().map(option).collect_view()}</select></label> }.into_any()
}

fn kept(address: &Address, names: &[&'static str]) -> AnyView {
    let given = ["period", "freeze"].iter().chain(names).filter(|name| !address.get(name).is_empty());
    let hidden = |name: &&'static str| view! { <input type="hidden" name=*name value=address.get(name).to_owned()/> };
    given.map(hidden).collect_view().into_any()
}

impl Page for RowChangesPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("row-changes");

    fn title(&self) -> String {
        format!("Row changes of {}", self.heading.id)
    }

    fn view(self) -> AnyView {
        let (id, address) = (&self.heading.id, &self.heading.period.address);
        let operations =
            [("", "Any"), ("insert", "Insert"), ("update", "Update"), ("delete", "Delete"), ("truncate", "Truncate")];
        let filters = vec![
            kept(address, &[]),
            field(address, "table", "Table", ""),
            field(address, "key", "Row's key", ""),
            choice(address, "operation", "Operation", &operations),
            field(address, "user", "User", ""),
            field(address, "from", "From (UTC)", "2026-09-15 06:00"),
            field(address, "to", "To (UTC)", "2026-09-15 18:00"),
            field(address, "transaction", "Transaction", ""),
            choice(address, "show", "Show", &[("", "All changes"), ("findings", "Breaks and other findings")]),
        ];
        let (button, second) = match address.get("key") {
            "" => (
                "Draw a sample",
                vec![
                    field(address, "seed", "Seed, of your own choice", ""),
                    field(address, "size", "Sample size", "25"),
                ],
            ),
            _ => ("Show the row", vec![field(address, "as_of", "The row as of (UTC)", "2026-09-15 06:00:02")]),
        };
        let batch = |run: &Sealed<Run>| {
            let opened = link(format!("/controls/{id}/runs/{}", run.index), utc(run.body.time));
            vec![opened, Status::of_run(run.body.counts).view(), text(tally(run.body.counts))]
        };
        view! {
            {self.heading.view(ROW_CHANGES)}
            <section id="verification" class="verdict" data-state="pending">
                <h2>"Not checked yet"</h2>
                <p>"Your browser reads the sealed changes and checks them, and needs JavaScript for it. Without it, each batch's page offers its files."</p>
            </section>
            <form class="fields row-form" aria-label="Filters" action=address.path.clone()>
                {filters}
                <button class="button">"Filter"</button>
            </form>
            <form class="fields row-form short" aria-label=button action=address.path.clone()>
                {kept(address, &FILTERS)}
                {second}
                <button class="button quiet">{button}</button>
            </form>
            <div id="row-changes">
                <h2>"Batches, as the server lists them"</h2>
                {table("Batches", &["Time", "Result", "Checks"], self.batches.iter().map(batch))}
            </div>
        }
        .into_any()
    }
}
