//! Finding records in the index.

use leptos::prelude::*;
use tickmark_evidence::{ControlId, record::WARN};

use crate::{
    Address, Page,
    parts::{Status, empty, link, notice, pager, table, text, unbroken},
    text::{sentence, utc},
};

/// A row of the index, which may hold anything.
pub struct Hit {
    pub evidence_id: String,
    pub control_id: String,
    pub time: String,
    pub name: Option<String>,
    pub dataset: Option<String>,
    pub column: Option<String>,
    pub result: String,
    pub severity: Option<String>,
}

pub struct SearchPage {
    pub address: Address,
    pub controls: Vec<ControlId>,
    pub hits: Vec<Hit>,
    pub next_cursor: Option<String>,
    /// Why the search could not be made.
    pub refusal: Option<String>,
}

fn row(hit: Hit) -> Vec<AnyView> {
    let result = serde_json::from_value(hit.result.as_str().into());
    let id: String = hit.evidence_id.chars().filter(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).collect();
    vec![
        unbroken(hit.time.parse().map_or(hit.time, utc)),
        result.map_or_else(
            |_| text(&hit.result),
            |it| Status::of_check(it, hit.severity.as_deref() == Some(WARN)).view(),
        ),
        link(format!("/records/{id}"), hit.name.unwrap_or(hit.evidence_id)),
        unbroken(hit.control_id),
        text(hit.dataset.as_deref().unwrap_or("–")),
        text(hit.column.as_deref().unwrap_or("–")),
    ]
}

pub(super) fn input(address: &Address, label: &'static str, name: &'static str, hint: &'static str) -> AnyView {
    view! { <label>{label}<input name=name value=address.get(name).to_owned() placeholder=hint/></label> }.into_any()
}

pub(super) fn select(address: &Address, label: &'static str, name: &'static str, values: Vec<String>) -> AnyView {
    let option = |value: String| view! { <option selected=address.get(name).eq_ignore_ascii_case(&value)>{value.clone()}</option> };
    view! { <label>{label}<select name=name><option value="">"Any"</option>{values.into_iter().map(option).collect_view()}</select></label> }.into_any()
}

impl Page for SearchPage {
    const SECTION: &'static str = "Search";

    fn title(&self) -> String {
        "Search".into()
    }

    fn view(self) -> AnyView {
        let address = &self.address;
        view! {
            <div class="heading"><div>
                <h1>"Search records"</h1>
                <p class="muted">"The index finds records but proves nothing. Open one to have your browser prove it."</p>
            </div></div>
            <form class="fields panel" action="/search" role="search">
                {select(address, "Control", "control", self.controls.iter().map(ToString::to_string).collect())}
                {input(address, "Critical data element", "cde", "Its id")}
                {input(address, "Dataset", "dataset", "Part of its name")}
                {input(address, "Period", "period", "Like 2026-Q3")}
                {select(address, "Result", "result", ["pass", "fail", "exception"].map(String::from).into())}
                {input(address, "Evidence or run id", "id", "The whole id")}
                <button class="button">"Search"</button>
            </form>
            {match self.refusal {
                Some(why) => notice("warn", "No search was made.", text(sentence(&why))),
                None if self.hits.is_empty() => empty("No record in your scope matches. Clear a field and search again."),
                None => table("Records", &["Started", "Result", "Check", "Control", "Dataset", "Column"], self.hits.into_iter().map(row)),
            }}
            {pager(address, self.next_cursor)}
        }
        .into_any()
    }
}
