//! Corrections: a control's proposals and the form for one, what Home says of them, and the approved ones in documents.

pub mod api;
pub mod applied;
mod form;
mod home;
pub mod routes;

pub use home::{Slips, SlipsPart};
use leptos::prelude::*;
use tickmark_audit::corrections::Listed;
use tickmark_evidence::correction::{Act, Outcome, Proposal, Proposed};

use self::form::{Form, ProposalForm};
use crate::{
    Address,
    components::{self, Badge, ControlHeading, Heading, Link, Notice, Page, Status, Table, Tone},
    count,
    text::{sentence, utc},
};

pub struct CorrectionsPage {
    pub heading: ControlHeading,
    /// Of any period, the newest first.
    pub proposals: Vec<Listed>,
    /// For those who may propose.
    pub form: Option<ProposalForm>,
}

#[component]
fn Who<'a>(act: &'a Act) -> impl IntoView {
    view! { {act.to_string()}<small>{utc(act.at)}</small> }
}

#[component]
fn Decision<'a>(listed: &'a Listed) -> impl IntoView {
    let id = listed.proposed.id;
    let button = |path: &'static str, words: &'static str, class: &'static str| {
        view! {
            <form method="post" action=format!("/corrections/{id}/{path}")>
                <button class=class aria-label=format!("{words} {id}")>{words}</button>
            </form>
        }
    };
    let (class, word, act) = match (&listed.proposed.outcome, listed.bar) {
        (Outcome::Approved(act), _) => ("pass", "Approved", act),
        (Outcome::Declined(act), _) => ("fail", "Declined", act),
        (Outcome::Pending, Some(bar)) => {
            let withdraw = listed.may_withdraw.then(|| button("decline", "Withdraw", "button quiet"));
            return view! { <Badge class="warn" word="Waiting"/><small>{sentence(bar)}</small>{withdraw} }.into_any();
        }
        (Outcome::Pending, None) => {
            let buttons = [button("approve", "Approve", "button"), button("decline", "Decline", "button quiet")];
            return view! { <div class="decision">{buttons}</div> }.into_any();
        }
    };
    view! { <Badge class word/><div><Who act/></div> }.into_any()
}

#[component]
fn Row<'a>(listed: &'a Listed) -> impl IntoView {
    let Proposed { id, proposal: Proposal { control_id: control, period, claim, runs, reason, proposed }, .. } =
        &listed.proposed;
    let shown = listed.runs.iter().map(|it| {
        let (href, words) = (format!("/controls/{control}/runs/{}", it.index), utc(it.body.slot_time()));
        view! { <small><components::Outcome status=Status::of_run(it.body.counts)/>" "<Link href words/></small> }
    });
    let all =
        (runs.len() > listed.runs.len()).then(|| view! { <small>{count(runs.len() as u64, "run")}" in all"</small> });
    view! {
        <tr>
            <td><span class="unbroken">{id.to_string()}</span></td>
            <td>{control.as_str()}<small>{period.to_string().replace("..", " to ")}</small></td>
            <td>{claim.to_string()}{shown.collect_view()}{all}</td>
            <td class="reason">{reason.as_str()}</td>
            <td><Who act=proposed/></td>
            <td><Decision listed/></td>
        </tr>
    }
}

#[component]
fn Proposals<'a>(label: &'static str, all: &'a [Listed]) -> impl IntoView {
    let header = &["Correction", "Control and days", "It says", "Reason", "Proposed by", "Decision"];
    let rows = all.iter().map(|listed| view! { <Row listed/> });
    view! { <Table label header rows empty="None has been proposed."/> }
}

impl Page for CorrectionsPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        format!("Corrections of {}", self.heading.id)
    }

    fn view(&self) -> AnyView {
        let ControlHeading { id, period, .. } = &self.heading;
        let population = Address::of(format!("/controls/{id}/population")).with("period", period.period).href();
        let done =
            self.proposals.iter().map(|it| &it.proposed).find(|it| it.id.to_string() == period.address.get("done"));
        let done = done.map(|Proposed { id, outcome, .. }| {
            let (state, next) = match outcome {
                Outcome::Pending => ("proposed", "It changes nothing until someone else approves it, on their Home."),
                Outcome::Approved(_) => ("approved", "If the registry or a pipeline is still wrong, put that right too."),
                Outcome::Declined(_) => ("declined", "It changes nothing."),
            };
            view! { <Notice tone=Tone::Info title=format!("{id} is {state}.")>{next}" "<Link href="/" words="Go to Home"/></Notice> }
        });
        let form = self.form.as_ref().map(|form| view! { <Form form/> });
        view! {
            <Heading of=&self.heading tab="Corrections"/>
            {done}
            {form}
            <h2>"Proposals"</h2>
            <Proposals label="Proposals" all=&self.proposals/>
            <p class="muted">
                "This list is not checked by your browser, and leaves out any proposal that reaches past your access. Your browser proves the approved ones in the "
                <Link href=population words="population"/>"."
            </p>
        }.into_any()
    }
}
