//! A control's incidents with their answers, and the form that answers one.

pub mod api;
mod form;
pub mod incident;
pub mod outage;
pub mod routes;

use leptos::{either::Either, prelude::*};
pub(crate) use tickmark_audit::incidents::IncidentRow;
use tickmark_evidence::{
    Time,
    definition::DEFAULT_FOLLOW_UP_DAYS,
    delegation::{Delegation, Standing},
    entry::Sealed,
    follow_up::FollowUp,
    incident::State,
};

use self::{
    form::{AnswerForm, Form},
    incident::{Answer, Answers, Deadline, IncidentState, MoreIncidents, WhatFailed, items, minute, state_counts},
};
use crate::{
    Address,
    components::{ControlHeading, Empty, Heading, Link, Notice, Page, Pair, Table, Tone},
    count,
    text::utc,
};

pub struct FollowUpsPage {
    pub heading: ControlHeading,
    pub now: Time,
    /// If a follow-up was just sealed: whether it starts after this period, so as to leave that as it was signed.
    pub sealed: Option<bool>,
    /// Of every incident in the period.
    pub states: Vec<State>,
    /// One page of them, newest first.
    pub rows: Vec<IncidentRow>,
    pub skipped: usize,
    pub chosen: Option<IncidentRow>,
    pub form: Option<AnswerForm>,
    /// The viewer's.
    pub standing: Option<Standing>,
    /// Follow-ups whose items have since passed, or gone wrong in another way.
    pub others: Vec<Sealed<FollowUp>>,
    pub delegations: Vec<Sealed<Delegation>>,
}

impl FollowUpsPage {
    fn list(&self) -> Address {
        Address::of(&self.heading.period.address.path).with("period", self.heading.period.period)
    }

    fn form_of(&self, row: &IncidentRow) -> Option<Address> {
        self.standing.as_ref().map(|_| self.list().with("incident", &row.incident.first.id))
    }
}

#[component]
fn Row<'a>(page: &'a FollowUpsPage, row: &'a IncidentRow) -> impl IntoView {
    let (incident, start, form) = (&row.incident, row.incident.began(), page.form_of(row));
    let button = form.as_ref().filter(|_| incident.state != State::Resolved).map(|form| {
        let words = if incident.follow_ups.is_empty() { "Answer" } else { "Update" };
        view! { <p><a class="button quiet" href=form.href() aria-label=format!("{words} the incident of {start}")>{words}</a></p> }
    });
    view! {
        <tr>
            <td>{start}<small>{items(incident)}</small></td>
            <td><WhatFailed row/></td>
            <td><IncidentState incident/></td>
            <td><Deadline incident now=page.now/></td>
            <td><Answers incident form/>{button}</td>
        </tr>
    }
}

#[component]
fn Chosen<'a>(page: &'a FollowUpsPage, row: &'a IncidentRow) -> impl IntoView {
    let IncidentRow { incident, control, .. } = row;
    let run = incident.first.runs.first().map(|entry| {
        view! { <small><Link href=format!("/controls/{control}/runs/{entry}") words="Open its first run"/></small> }
    });
    view! {
        <section class="panel incident">
            <h2>{format!("The incident of {}", incident.began())}</h2>
            <div class="strip"><dl class="pairs">
                <Pair label="Items">{items(incident)}" "{run}</Pair>
                <Pair label="What failed"><WhatFailed row/></Pair>
                <Pair label="State"><IncidentState incident/></Pair>
                <Pair label="Deadline"><Deadline incident now=page.now/></Pair>
            </dl></div>
            {(!incident.follow_ups.is_empty()).then(|| view! { <Answers incident form=page.form_of(row)/> })}
        </section>
    }
}

#[component]
fn Incidents<'a>(page: &'a FollowUpsPage) -> impl IntoView {
    let FollowUpsPage { heading, states, rows, others, .. } = page;
    let days = heading.definition.as_ref().and_then(|it| it.follow_up_days).unwrap_or(DEFAULT_FOLLOW_UP_DAYS);
    let rows = rows.iter().map(|row| view! { <Row page row/> });
    let listed = match states.is_empty() {
        true => Either::Left(view! { <Empty words="Nothing in this period needs a follow-up."/> }),
        false => Either::Right(view! {
            <p>{format!("{}: {}.", count(states.len() as u64, "incident"), state_counts(states))}</p>
            <div class="incidents"><Table label="Incidents" header=&["Began", "What failed", "State", "Deadline", "Follow-ups"] rows/></div>
        }),
    };
    view! {
        {page.sealed.map(|is_later| view! {
            <Notice tone=Tone::Info title="The follow-up is sealed.">
                {is_later.then_some("It changes nothing in this signed quarter, so it stands under the incident's later part. ")}
                <Link href="/" words="See what else needs you"/>
            </Notice>
        })}
        {listed}
        <MoreIncidents address=page.list() skipped=page.skipped total=states.len()/>
        <p class="muted">{format!(
            "Consecutive items that went wrong in the same way are one incident, which the owner answers within {}. \
             This list, as of {}, is not checked by your browser, which proves follow-ups with the population.",
            count(days.into(), "day"), minute(page.now),
        )}</p>
        {(!others.is_empty()).then(|| view! {
            <h2>"Follow-ups on occurrences that later runs or corrections have changed"</h2>
            <div class="panel">{others.iter().map(|sealed| view! { <Answer sealed/> }).collect_view()}</div>
        })}
        <Delegations all=&page.delegations/>
    }
}

#[component]
fn Delegations<'a>(all: &'a [Sealed<Delegation>]) -> impl IntoView {
    let rows = all.iter().filter(|it| it.body.ends.is_none()).map(|Sealed { index, sealed_at, body: it }| {
        let end = all.iter().find(|end| end.body.ends == Some(*index));
        view! {
            <tr>
                <td>{it.delegate.as_str()}</td>
                <td>{it.owner.as_str()}</td>
                <td>{format!("{} to {}", it.first_day, it.last_day)}</td>
                <td>{utc(*sealed_at)}</td>
                <td>{end.map_or("–".into(), |it| utc(it.sealed_at))}</td>
            </tr>
        }
    });
    let header = &["Delegate", "For the owner", "Days", "Sealed", "Ended early"];
    (!all.is_empty()).then(|| view! { <h2>"Delegations"</h2><Table label="Delegations" header rows/> })
}

impl Page for FollowUpsPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        format!("Follow-ups of {}", self.heading.id)
    }

    fn view(&self) -> AnyView {
        let page = self.list().with("incident", self.heading.period.address.get("incident"));
        view! {
            <Heading of=&self.heading tab="Follow-ups"/>
            {self.chosen.as_ref().map(|row| view! { <Chosen page=self row/> })}
            {self.form.as_ref().map(|form| view! { <Form form page back=self.list() standing=self.standing.as_ref() incidents=().into_any()/> })}
            {self.chosen.is_none().then(|| view! { <Incidents page=self/> })}
        }.into_any()
    }
}
