//! The owner's home page: what needs them, across their controls and quarters.

pub mod routes;

use std::sync::Arc;

use jiff::civil::Date;
use leptos::prelude::*;
use tickmark_audit::{Control, changes::Unauthorized, needs::Needs};
use tickmark_evidence::{
    Time,
    definition::Definition,
    delegation::{Delegation, Standing},
    entry::Sealed,
    incident::State,
    period::Period,
};

use crate::{
    Address, IncidentRow,
    changes::authorization::UnauthorizedChanges,
    components::{Empty, Hidden, Input, Link, Muted, Notice, Page, Refusal, Table, Tick, Title, Tone},
    corrections::{Slips, SlipsPart},
    count,
    follow_ups::incident::{Deadline, IncidentState, MoreIncidents, WhatFailed, items, state_counts},
    follow_ups::outage::{Outage, Outages},
    pack::{Awaiting, AwaitingPacks},
    text::sentence,
};

/// A control that the viewer answers for.
pub struct OwnedControl<'a> {
    pub control: &'a Control<'a>,
    pub definition: &'a Definition,
    pub standing: Standing,
    /// `None` if nothing of it is in reach; or why its incidents cannot be listed.
    pub needs: Result<Option<Arc<Needs>>, String>,
}

impl OwnedControl<'_> {
    fn read(&self) -> Option<&Needs> {
        self.needs.as_ref().ok()?.as_deref()
    }
}

/// An incident that is not resolved.
pub struct Task {
    /// The control's.
    pub title: String,
    /// A period that holds all of it.
    pub period: Period,
    pub row: IncidentRow,
}

pub struct HomePage<'a> {
    pub now: Time,
    /// How far back incidents were looked for, within `granted`.
    pub since: Date,
    pub granted: Option<Period>,
    /// Of every incident that is not resolved.
    pub states: Vec<State>,
    /// One page of them, the most urgent first.
    pub tasks: Vec<Task>,
    pub skipped: usize,
    pub outages: Vec<Outage<'a>>,
    /// How many incidents one follow-up has just answered.
    pub answered: Option<u64>,
    pub unauthorized: Vec<Unauthorized>,
    pub awaiting: Vec<Awaiting>,
    pub slips: Slips,
    pub controls: &'a [OwnedControl<'a>],
    /// Why each log that cannot be read at all cannot.
    pub lost: Vec<String>,
    /// The delegation form as it was sent, and why it was refused.
    pub typed: Address,
    pub refusal: Option<String>,
}

#[component]
fn TaskRow<'a>(task: &'a Task, now: Time) -> impl IntoView {
    let Task { title, period, row } = task;
    let IncidentRow { control, incident, .. } = row;
    let list = Address::of(format!("/controls/{control}/follow-ups")).with("period", period);
    let (start, href) = (incident.began(), list.with("incident", &incident.first.id).href());
    let words = if incident.follow_ups.is_empty() { "Answer" } else { "Update" };
    let label = format!("{words} the incident of {start} in {control}");
    view! {
        <tr>
            <td><Link href=list.href() words=title/><small>{format!("{control} · {period}")}</small></td>
            <td><span class="when">{start}</span><small>{items(incident)}</small></td>
            <td><WhatFailed row/></td>
            <td><IncidentState incident/></td>
            <td><Deadline incident now/></td>
            <td><a class="button quiet" href=href aria-label=label>{words}</a></td>
        </tr>
    }
}

#[component]
fn ControlRow<'a>(control: &'a OwnedControl<'a>) -> impl IntoView {
    let OwnedControl { definition: Definition { control_id: id, title, .. }, standing, control, .. } = control;
    let delegations = Vec::from_iter(Delegation::unexpired(&control.delegations, &control.schedule, control.now));
    let delegates = delegations.iter().map(|Sealed { index, body: it, .. }| {
        let end = (*standing == Standing::Owner).then(|| view! {
            <Hidden name="control" value=id.as_str()/>
            <button class="button quiet" name="end" value=index.to_string() aria-label=format!("End the delegation of {id} to {}", it.delegate)>"End now"</button>
        });
        view! {
            <form class="delegate" method="post" action="/delegations">
                <div>{it.delegate.as_str()}<small>{format!("{} to {}", it.first_day, it.last_day)}</small></div>
                {end}
            </form>
        }
    });
    view! {
        <tr>
            <td><Link href=format!("/controls/{id}/follow-ups") words=title/><small>{id.as_str()}</small></td>
            <td>{standing.delegate_of().map_or("Owner".into(), |owner| format!("Delegate of {owner}"))}</td>
            <td>{delegates.collect_view()}{delegations.is_empty().then(|| view! { <Muted words="None"/> })}</td>
        </tr>
    }
}

#[component]
fn OpenIncidents<'a>(page: &'a HomePage<'a>) -> impl IntoView {
    let unread = |it: &OwnedControl| Some(format!("{}: {}", it.definition.control_id, it.needs.as_ref().err()?));
    let troubles: Vec<_> = (page.controls.iter().filter_map(unread).chain(page.lost.clone()))
        .map(|why| view! { <Notice tone=Tone::Bad title="A control's incidents cannot be listed.">{sentence(&why)}</Notice> })
        .collect();
    let is_calm = page.states.is_empty() && troubles.is_empty();
    let reach = page.granted.map(|it| format!(", within {it}, which your access covers")).unwrap_or_default();
    let header = &["Control", "Began", "What failed", "State", "Deadline", "Next"];
    let rows = page.tasks.iter().map(|task| view! { <TaskRow task now=page.now/> });
    view! {
        <h2>"Open incidents"</h2>
        {troubles}
        {(!page.states.is_empty()).then(|| view! { <Table label="Open incidents" header rows/> })}
        {is_calm.then(|| view! { <Empty words="No incident needs you."/> })}
        <MoreIncidents address=Address::of("/") skipped=page.skipped total=page.states.len()/>
        <p class="muted">{format!("Incidents since {}{reach}. Each stays here until you say that it is resolved.", page.since)}</p>
    }
}

#[component]
fn DelegationForm<'a>(page: &'a HomePage<'a>) -> impl IntoView {
    let typed = &page.typed;
    let owned = page.controls.iter().filter(|it| it.standing == Standing::Owner).map(|it| it.definition);
    let ticks: Vec<_> = owned
        .map(|it| view! { <Tick typed name="control" value=it.control_id.as_str() label=format!("{} {}", it.control_id, it.title)/> })
        .collect();
    (!ticks.is_empty() && page.granted.is_none()).then(|| view! {
        <form class="panel" method="post" action="/delegations">
            <h2>"Delegate"</h2>
            <div class="fields">
                <Input typed label="The delegate's e-mail address" name="delegate" kind="email"/>
                <Input typed label="First day (empty for today)" name="first_day" kind="date" optional=true/>
                <Input typed label="Last day" name="last_day" kind="date"/>
            </div>
            <fieldset class="ticks"><legend>"Controls"</legend>{ticks}</fieldset>
            <div class="actions">
                <button class="button">"Delegate"</button>
                <small>"They see these controls, and answer and sign in their own name. They need the owner role. You keep your own rights."</small>
            </div>
        </form>
    })
}

impl Page for HomePage<'_> {
    const SECTION: &'static str = "Home";

    fn title(&self) -> String {
        "What needs you".into()
    }

    fn view(&self) -> AnyView {
        let open = (!self.states.is_empty()).then(|| format!(" · incidents: {}", state_counts(&self.states)));
        let line = count(self.controls.len() as u64, "control") + &open.unwrap_or_default();
        let rows = self.controls.iter().map(|control| view! { <ControlRow control/> });
        view! {
            <Title title="What needs you" line/>
            <Refusal title="The delegation was not accepted." why=self.refusal.as_deref()/>
            <SlipsPart of=&self.slips/>
            <Outages all=&self.outages answered=self.answered now=self.now/>
            <OpenIncidents page=self/>
            <UnauthorizedChanges all=&self.unauthorized/>
            <AwaitingPacks all=&self.awaiting/>
            <h2 id="delegation">"Your controls"</h2>
            <Table label="Your controls" header=&["Control", "You are", "Delegates"] rows
                empty="No control names you as its owner or delegate. The registry of controls says who owns each."/>
            <DelegationForm page=self/>
        }
        .into_any()
    }
}
