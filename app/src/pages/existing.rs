//! An existing archive's records. No browser can check them, so nothing here is green or says "verified".

use leptos::prelude::*;
use tickmark_evidence::{ControlId, Digest, Time, record::Record, verdict::Doubt};

use super::search::{input, select};
use crate::{
    Address, Page, facts,
    parts::{Status, badge, crumbs, empty, link, notice, pager, table, tag, text, unbroken},
    text::{sentence, utc},
};

const SECTION: &str = "Existing archive";
const CHECKED: &str = "Checked by the server; completeness not proven";

/// A record as the server found it.
pub struct Seen {
    pub evidence_id: String,
    pub control_id: ControlId,
    pub time: Time,
    /// The key under which its MAC matches, if its digest does too.
    pub signer: Result<String, Doubt>,
    /// With its digest and its stored text; `None` if it failed or could not be read.
    pub contents: Option<(Record, Digest, String)>,
    /// The columns in which the index contradicts it.
    pub index_differs: Vec<&'static str>,
}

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

fn row(it: Seen) -> Vec<AnyView> {
    let record = it.contents.as_ref().map(|(record, ..)| record);
    let id: String = it.evidence_id.chars().filter(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).collect();
    let state = match it.signer {
        Ok(_) => text("Checked by the server"),
        Err(Doubt::Failed(_)) => badge("fail", "Not authentic"),
        Err(Doubt::Unchecked(_)) => badge("warn", "Could not be checked"),
    };
    vec![
        unbroken(utc(it.time)),
        record.map_or_else(|| text("–"), |it| Status::of_check(it.result, it.is_warning()).view()),
        link(format!("/existing/{id}"), record.map_or(&it.evidence_id, |it| &it.rule.name)),
        unbroken(it.control_id.as_str()),
        text(record.and_then(|it| it.input_state.dataset_fqn.as_deref()).unwrap_or("–")),
        view! { {state}" "{(!it.index_differs.is_empty()).then(|| tag("the index differs"))} }.into_any(),
    ]
}

impl Page for ExistingListPage {
    const SECTION: &'static str = SECTION;

    fn title(&self) -> String {
        SECTION.into()
    }

    fn view(self) -> AnyView {
        let address = &self.address;
        let caveat = "Your browser cannot check these records, and nothing shows whether one was left out of this list. \
                      Those that the company has adopted are also under Controls, where your browser proves them.";
        view! {
            <div class="heading"><div>
                <h1>{SECTION}</h1>
                <p class="muted">"Records that the company's earlier emitter wrote, as its index lists them."</p>
            </div></div>
            {notice("info", &format!("{CHECKED}."), text(caveat))}
            <form class="fields panel" action="/existing" role="search">
                {select(address, "Control", "control", self.controls.iter().map(ToString::to_string).collect())}
                {input(address, "Critical data element", "cde", "Its id")}
                {input(address, "Period", "period", "Like 2026-Q3")}
                {select(address, "Result", "result", ["pass", "fail", "exception"].map(String::from).into())}
                {input(address, "Evidence id", "id", "The whole id")}
                <button class="button">"Search"</button>
            </form>
            {match self.records.is_empty() {
                true => empty("No record in your scope matches. Clear a field and search again."),
                false => table("Records", &["Time", "Result", "Check", "Control", "Dataset", "Authenticity"], self.records.into_iter().map(row)),
            }}
            {pager(address, self.next_cursor)}
        }
        .into_any()
    }
}

impl Page for ExistingPage {
    const SECTION: &'static str = SECTION;

    fn title(&self) -> String {
        "Existing record".into()
    }

    fn view(self) -> AnyView {
        let it = self.record;
        let (state, heading, meaning) = match &it.signer {
            Ok(_) => (
                "server",
                CHECKED,
                "Its SHA-256 is the one in the company's index, and its secret-key signature (HMAC) matches. That is the \
                 server's word: your browser has checked nothing, and nothing shows whether other records were left out."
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
        let facts = facts::of_existing(&it);
        let differs = text(format!("It differs in {}. This page shows the record.", it.index_differs.join(", ")));
        let adopted = link(format!("/records/{}", it.evidence_id), "Have your browser prove the adopted record");
        view! {
            {crumbs(vec![("/existing".into(), SECTION.into()), (format!("/existing?control={}", it.control_id), it.control_id.to_string())])}
            {facts.subject()}
            <section id="verification" class="verdict" data-state=state><h2>{heading}</h2><p>{text(meaning)}</p></section>
            {(!it.index_differs.is_empty()).then(|| notice("warn", "The index contradicts this record.", differs))}
            {self.is_adopted.then(|| notice("info", "This record has been adopted.", adopted))}
            {facts.view()}
        }
        .into_any()
    }
}
