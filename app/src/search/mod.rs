//! Finding records in the index.

pub mod routes;

use leptos::{either::Either, prelude::*};
use tickmark_audit::{Row as Hit, search};
use tickmark_evidence::{ControlId, record::WARN};

use crate::{
    Address,
    components::{
        Choice, Field, Link, Notice, Outcome, Page, Pager, RESULTS, Refusal, Select, Status, Table, Title, Tone,
        Unbroken,
    },
    http::Result,
    text::utc,
};

pub struct SearchPage<'a> {
    pub address: Address,
    pub controls: Vec<ControlId>,
    pub found: &'a Result<(search::Page<Hit>, Option<&'static str>)>,
}

/// A row of the index may hold anything.
#[component]
fn Row<'a>(hit: &'a Hit) -> impl IntoView {
    let id: String = hit.evidence_id.chars().filter(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).collect();
    let result = match serde_json::from_value(hit.result.as_str().into()) {
        Ok(it) => Either::Left(view! { <Outcome status=Status::of_check(it, hit.severity.as_deref() == Some(WARN))/> }),
        Err(_) => Either::Right(hit.result.as_str()),
    };
    view! {
        <tr>
            <td><Unbroken text=hit.timestamp_utc.parse().map_or(hit.timestamp_utc.clone(), utc)/></td>
            <td>{result}</td>
            <td><Link href=format!("/records/{id}") words=hit.check_name.as_ref().unwrap_or(&hit.evidence_id)/></td>
            <td><Unbroken text=&hit.control_id/></td>
            <td>{hit.dataset_fqn.as_deref().unwrap_or("–")}</td>
            <td>{hit.column_name.as_deref().unwrap_or("–")}</td>
        </tr>
    }
}

impl Page for SearchPage<'_> {
    const SECTION: &'static str = "Search";

    fn view(&self) -> AnyView {
        let (address, found) = (&self.address, self.found.as_ref().ok().map(|(page, _)| page));
        let incomplete = self.found.as_ref().ok().and_then(|(_, why)| *why);
        let refusal = self.found.as_ref().err().map(ToString::to_string);
        view! {
            <Title title="Search records" line="The index finds records but proves nothing. Open one to have your browser prove it."/>
            <form class="fields panel" action="/search" role="search">
                <Select typed=address label="Control" name="control" values=self.controls.iter().map(ControlId::as_str).collect()/>
                <Field typed=address label="Check" name="check" hint="Part of its name"/>
                <Field typed=address label="Critical data element" name="cde" hint="Its id"/>
                <Field typed=address label="Dataset" name="dataset" hint="Part of its name"/>
                <Field typed=address label="Period" name="period" hint="Like 2026-Q3"/>
                <Choice typed=address label="Result" name="result" all=RESULTS/>
                <Field typed=address label="Evidence or run id" name="id" hint="The whole id"/>
                <button class="button">"Search"</button>
            </form>
            <Refusal title="No search was made." why=refusal.as_deref()/>
            {incomplete.map(|why| view! { <Notice tone=Tone::Warn title="These may not be all.">{why}</Notice> })}
            {found.map(|it| it.items.iter().map(|hit| view! { <Row hit/> })).map(|rows| view! {
                <Table label="Records" header=&["Started", "Result", "Check", "Control", "Dataset", "Column"] rows
                    empty="No record in your scope matches. Clear a field and search again."/>
            })}
            <Pager address next=found.and_then(|it| it.next_cursor.clone())/>
        }.into_any()
    }
}
