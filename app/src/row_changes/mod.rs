//! A control's row changes: the forms. The changes themselves are shown only once the browser has proven them.

pub mod routes;

use leptos::{either::Either, prelude::*};
use tickmark_evidence::{entry::Sealed, run::Run};

use crate::{
    Address,
    components::{
        Choice, ControlHeading, Field, Heading, Hidden, Link, Outcome, Page, Pending, ROW_CHANGES, Status, Table,
    },
    tally,
    text::utc,
};

/// What narrows the changes, and so also the population of a sample.
const FILTERS: [&str; 8] = ["table", "operation", "user", "from", "to", "transaction", "key", "show"];

pub struct RowChangesPage {
    pub heading: ControlHeading,
    pub batches: Vec<Sealed<Run>>,
}

/// What a form keeps of the address, besides the period and the freeze.
#[component]
fn Kept<'a>(typed: &'a Address, #[prop(optional)] names: &'static [&'static str]) -> impl IntoView {
    let given = ["period", "freeze"].iter().chain(names).filter(|name| !typed.get(name).is_empty());
    given.map(|name| view! { <Hidden name value=typed.get(name)/> }).collect_view()
}

impl Page for RowChangesPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("row-changes");

    fn title(&self) -> String {
        format!("Row changes of {}", self.heading.id)
    }

    fn view(&self) -> AnyView {
        let (id, typed) = (&self.heading.id, &self.heading.period.address);
        let operations =
            &[("", "Any"), ("insert", "Insert"), ("update", "Update"), ("delete", "Delete"), ("truncate", "Truncate")];
        let (button, second) = match typed.get("key") {
            "" => (
                "Draw a sample",
                Either::Left(view! {
                    <Field typed label="Seed, of your own choice" name="seed"/>
                    <Field typed label="Sample size" name="size" hint="25"/>
                }),
            ),
            _ => (
                "Show the row",
                Either::Right(
                    view! { <Field typed label="The row as of (UTC)" name="as_of" hint="2026-09-15 06:00:02"/> },
                ),
            ),
        };
        let rows = self.batches.iter().map(|Sealed { index, body: run, .. }| {
            view! {
                <tr>
                    <td><Link href=format!("/controls/{id}/runs/{index}") words=utc(run.time)/></td>
                    <td><Outcome status=Status::of_run(run.counts)/></td>
                    <td>{tally(run.counts)}</td>
                </tr>
            }
        });
        view! {
            <Heading of=&self.heading tab=ROW_CHANGES/>
            <Pending title="Not checked yet"
                words="Your browser reads the sealed changes and checks them, and needs JavaScript for it. Without it, each batch's page offers its files."/>
            <form class="fields row-form" aria-label="Filters" action=typed.path.as_str()>
                <Kept typed/>
                <Field typed label="Table" name="table"/>
                <Field typed label="Row's key" name="key"/>
                <Choice typed label="Operation" name="operation" all=operations/>
                <Field typed label="User" name="user"/>
                <Field typed label="From (UTC)" name="from" hint="2026-09-15 06:00"/>
                <Field typed label="To (UTC)" name="to" hint="2026-09-15 18:00"/>
                <Field typed label="Transaction" name="transaction"/>
                <Choice typed label="Show" name="show" all=&[("", "All changes"), ("findings", "Breaks and other findings")]/>
                <button class="button">"Filter"</button>
            </form>
            <form class="fields row-form short" aria-label=button action=typed.path.as_str()>
                <Kept typed names=&FILTERS/>
                {second}
                <button class="button quiet">{button}</button>
            </form>
            <div id="row-changes">
                <h2>"Batches, as the server lists them"</h2>
                <Table label="Batches" header=&["Time", "Result", "Checks"] rows/>
            </div>
        }.into_any()
    }
}
