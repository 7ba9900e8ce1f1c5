//! Jobs and checks, as a table.

use leptos::{either::Either, prelude::*};
use tickmark_evidence::lineage::Activity;

use super::search_for;
use crate::{
    components::{Link, Outcome, Status, Table, Unbroken},
    text::utc,
};

fn short(hash: &str) -> String {
    let digits = hash.strip_prefix("sha256:").unwrap_or(hash);
    if digits.chars().count() > 13 { digits.chars().take(12).chain(['…']).collect() } else { digits.into() }
}

fn or_dash(cell: Option<impl IntoView>) -> impl IntoView {
    cell.map_or(Either::Right("–"), Either::Left)
}

#[component]
pub fn Records<'a>(
    label: &'static str,
    records: &'a [Activity],
    /// The page beneath a record's own that its name leads to.
    #[prop(optional)]
    leads_to: &'static str,
    #[prop(default = "None")] empty: &'static str,
) -> impl IntoView {
    let rows = records.iter().map(|it| {
        // That an envelope is complete says nothing of how its job did.
        let status = Some(Status::of_check(it.result, it.warning)).filter(|status| !it.is_job || *status != Status::Pass);
        let hash = it.contents().into_iter().next();
        view! {
            <tr>
                <td>
                    <Link href=format!("/records/{}{leads_to}", it.evidence_id) words=&it.name/>
                    <small>{if it.is_job { "Job" } else { "Check" }}{(!it.is_production).then_some(", outside production")}</small>
                </td>
                <td><Unbroken text=utc(it.time)/></td>
                <td><Unbroken text=it.control_id.as_str()/></td>
                <td>{or_dash(status.map(|status| view! { <Outcome status/> }))}</td>
                <td>{it.dataset.as_deref().unwrap_or("–")}</td>
                <td>{or_dash(hash.map(|it| view! { <a class="hash" href=search_for("hash", &it)>{short(&it)}</a> }))}</td>
                <td>{or_dash(it.prompt_version.as_ref().map(|words| view! { <Link href=search_for("prompt_version", words) words/> }))}</td>
            </tr>
        }
    });
    let header = &["Job or check", "Started", "Control", "Result", "Dataset", "Hash", "Prompt version"];
    view! { <Table label header rows empty/> }
}
