//! The form that proposes a correction.

use leptos::prelude::*;
use tickmark_evidence::{entry::Sealed, run::Run};

use crate::{
    Address,
    components::{Filters, Hidden, Input, Refusal, Tick},
    tally,
    text::utc,
};

/// Each kind of form, by its name in the address.
const KINDS: [(&str, &str); 4] = [
    ("", "The schedule was another"),
    ("test", "A run was a test"),
    ("away", "Runs belong to another control"),
    ("here", "Runs under another id belong here"),
];

pub struct ProposalForm {
    pub typed: Address,
    pub refusal: Option<String>,
    /// Some of the period's, to tick.
    pub runs: Vec<Sealed<Run>>,
}

#[component]
fn Runs<'a>(form: &'a ProposalForm, legend: &'static str) -> impl IntoView {
    let typed = &form.typed;
    let ticks = form.runs.iter().map(|Sealed { body: run, .. }| {
        let label = format!("{} · {} · {}", utc(run.slot_time()), run.source, tally(run.counts));
        view! { <Tick typed name="runs" value=run.run_id.as_str() label/> }
    });
    view! {
        <fieldset class="ticks"><legend>{legend}</legend>{ticks.collect_view()}</fieldset>
        <div class="fields"><Input typed label="Another run, by the run id on its page (optional)" name="run" optional=true/></div>
    }
}

#[component]
pub fn Form<'a>(form: &'a ProposalForm) -> impl IntoView {
    let typed = &form.typed;
    let (kind, period) = (typed.get("kind"), typed.get("period"));
    let page = Address::of(&typed.path).with("period", period).with("kind", kind);
    let (fields, legend) = match kind {
        "test" => (
            view! { <Input typed label="The environment that it really ran in" name="environment" hint="staging"/> }
                .into_any(),
            Some("The runs"),
        ),
        "away" => (
            view! { <Input typed label="The control that they belong to" name="belongs_to"/> }.into_any(),
            Some("The runs; with none ticked, all of those days"),
        ),
        "here" => {
            (view! { <Input typed label="The id that they were sealed under" name="sealed_under"/> }.into_any(), None)
        }
        _ => {
            let fields = view! {
                <Input typed label="Its true frequency" name="frequency" hint="weekly" optional=true/>
                <Input typed label="Or its true last day" name="effective_to" kind="date" optional=true/>
                <Input typed label="Or days on which it was not due" name="exempt_dates" hint="2026-07-03, 2026-09-07" optional=true/>
            };
            (fields.into_any(), None)
        }
    };
    let choices = KINDS.iter().map(|(value, words)| (*value, (*words).to_owned())).collect();
    view! {
        <form class="panel correction" method="post" action=typed.path.as_str()>
            <h2>"Propose a correction"</h2>
            <Filters address=&page name="kind" choices/>
            <Refusal title="This was not accepted." why=form.refusal.as_deref()/>
            <Hidden name="kind" value=kind/>
            <div class="fields"><Input typed label="The days that it is about" name="period" hint="2026-07-01..2026-09-30"/>{fields}</div>
            {legend.map(|legend| view! { <Runs form legend/> })}
            <div class="fields reason"><Input typed label="Reason: how did the slip happen, and what shows it?" name="reason"/></div>
            <div class="actions">
                <button class="button">"Propose"</button>
                <small>"Someone else approves it. Auditors see it beside what was sealed, and it can never be erased, so leave out personal data."</small>
            </div>
        </form>
    }
}
