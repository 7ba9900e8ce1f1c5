//! An existing archive's records. No browser can check them, so nothing here is green or says "verified".

pub mod routes;

use leptos::{
    either::{Either, EitherOf3},
    prelude::*,
};
use tickmark_audit::existing::Seen;
use tickmark_evidence::{ControlId, verdict::Doubt};

use crate::{
    Address,
    components::{
        Badge, Choice, Crumbs, Field, Link, Notice, Outcome, Page, Pager, RESULTS, Select, Status, Table, Tag, Title,
        Tone, Unbroken,
    },
    evidence::{Sections, Subject, facts},
    text::{sentence, utc},
};

const SECTION: &str = "Existing archive";
const CHECKED: &str = "Checked by the server; completeness not proven";

pub struct ExistingListPage {
    pub address: Address,
    pub controls: Vec<ControlId>,
    pub records: Vec<Seen>,
    pub next_cursor: Option<String>,
}

pub struct ExistingPage {
    pub record: Seen,
    pub is_adopted: bool,
}

#[component]
fn Row<'a>(it: &'a Seen) -> impl IntoView {
    let record = it.contents.as_ref().map(|(record, ..)| record);
    let id: String = it.evidence_id.chars().filter(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).collect();
    let result = match record {
        Some(it) => Either::Left(view! { <Outcome status=Status::of_check(it.result, it.is_warning())/> }),
        None => Either::Right("–"),
    };
    let state = match it.signer {
        Ok(_) => EitherOf3::A("Checked by the server"),
        Err(Doubt::Failed(_)) => EitherOf3::B(view! { <Badge class="fail" word="Not authentic"/> }),
        Err(Doubt::Unchecked(_)) => EitherOf3::C(view! { <Badge class="warn" word="Could not be checked"/> }),
    };
    view! {
        <tr>
            <td><Unbroken text=utc(it.time)/></td>
            <td>{result}</td>
            <td><Link href=format!("/existing/{id}") words=record.map_or(&it.evidence_id, |it| &it.rule.name)/></td>
            <td><Unbroken text=it.control_id.as_str()/></td>
            <td>{record.and_then(|it| it.input_state.dataset_fqn.as_deref()).unwrap_or("–")}</td>
            <td>{state}" "{(!it.index_differs.is_empty()).then(|| view! { <Tag word="the index differs"/> })}</td>
        </tr>
    }
}

impl Page for ExistingListPage {
    const SECTION: &'static str = SECTION;

    fn view(&self) -> AnyView {
        let address = &self.address;
        let rows = self.records.iter().map(|it| view! { <Row it/> });
        let caveat = "Your browser cannot check these records, and nothing shows whether one was left out of this list. \
                      Those that the company has adopted are also under Controls, where your browser proves them.";
        view! {
            <Title title=SECTION line="Records that the company's earlier emitter wrote, as its index lists them."/>
            <Notice tone=Tone::Info title=format!("{CHECKED}.")>{caveat}</Notice>
            <form class="fields panel" action="/existing" role="search">
                <Select typed=address label="Control" name="control" values=self.controls.iter().map(ControlId::as_str).collect()/>
                <Field typed=address label="Critical data element" name="cde" hint="Its id"/>
                <Field typed=address label="Period" name="period" hint="Like 2026-Q3"/>
                <Choice typed=address label="Result" name="result" all=RESULTS/>
                <Field typed=address label="Evidence id" name="id" hint="The whole id"/>
                <button class="button">"Search"</button>
            </form>
            <Table label="Records" header=&["Time", "Result", "Check", "Control", "Dataset", "Authenticity"] rows
                empty="No record in your scope matches. Clear a field and search again."/>
            <Pager address next=self.next_cursor.clone()/>
        }.into_any()
    }
}

impl Page for ExistingPage {
    const SECTION: &'static str = SECTION;

    fn title(&self) -> String {
        "Existing record".into()
    }

    fn view(&self) -> AnyView {
        let it = &self.record;
        let (state, heading, meaning) = match &it.signer {
            Ok(_) => (
                "server",
                CHECKED,
                "Its SHA-256 is the one in the company's index, and its secret-key signature (HMAC) matches. Not checked \
                 by your browser, and nothing shows whether other records were left out."
                    .into(),
            ),
            Err(Doubt::Failed(why)) => (
                "failed",
                "Failed on the server",
                format!("Do not rely on this record. {} Print this page, and ask the company to explain.", sentence(why)),
            ),
            Err(Doubt::Unchecked(why)) => {
                ("unchecked", "Could not be checked", format!("{} This says nothing for or against the record.", sentence(why)))
            }
        };
        let (facts, control) = (facts::of_existing(it), &it.control_id);
        view! {
            <Crumbs links=vec![("/existing".into(), SECTION.into()), (format!("/existing?control={control}"), control.to_string())]/>
            <Subject facts=&facts/>
            <section id="verification" class="verdict" data-state=state><h2>{heading}</h2><p>{meaning}</p></section>
            {(!it.index_differs.is_empty()).then(|| view! {
                <Notice tone=Tone::Warn title="The index contradicts this record.">
                    {format!("It differs in {}. This page shows the record.", it.index_differs.join(", "))}
                </Notice>
            })}
            {self.is_adopted.then(|| view! {
                <Notice tone=Tone::Info title="This record has been adopted.">
                    <Link href=format!("/records/{}", it.evidence_id) words="Have your browser prove the adopted record"/>
                </Notice>
            })}
            <Sections facts=&facts/>
        }.into_any()
    }
}
