//! An outage: open incidents of several controls that overlap in time and went wrong alike, which take one answer.

pub mod routes;

use std::{cmp::Reverse, collections::BTreeSet};

use leptos::prelude::*;
use tickmark_evidence::{
    Time,
    incident::Incident,
    population::ItemStatus,
    time::{HOUR, Window},
};

use self::routes::Chosen;
use super::{
    form::{AnswerForm, Form},
    incident::{Answers, Deadline, WhatFailed, items},
};
use crate::{
    Address,
    components::{Link, Notice, Page, Table, Title, Tone},
    count,
    home::{Task, routes::Open},
};

pub struct Outage<'a> {
    /// By control, and then by time. Never empty.
    pub incidents: Vec<&'a Open<'a>>,
}

/// What incidents of one outage share. A job that is down misses, crashes or runs in part, but fails no check.
fn kind(incident: &Incident) -> (bool, Option<&str>) {
    (incident.first.status == ItemStatus::Fail, incident.follow_ups.last().map(|it| it.body.cause.as_str()))
}

/// From the start of one to the end of another. An event has no length of its own.
fn times(first: &Incident, Incident { last, .. }: &Incident) -> Window {
    Window { start: first.first.start, end: if last.start == last.end { last.end.plus(HOUR) } else { last.end } }
}

impl<'a> Outage<'a> {
    /// The largest first. All of an outage's controls were down at one moment, so that no long slot joins two of them.
    pub fn all(open: &'a [Open<'a>]) -> Vec<Self> {
        let mut open = Vec::from_iter(open);
        open.sort_by_key(|&(_, needs, it)| (kind(it), &needs.control_id, it.first.start));
        let mut all = Vec::new();
        for alike in open.chunk_by(|a, b| kind(&a.2) == kind(&b.2)) {
            // A control's incidents that touch, such as a crash and then a gap, stay together.
            let spells =
                alike.chunk_by(|a, b| a.1.control_id == b.1.control_id && b.2.first.start <= times(&a.2, &a.2).end);
            let mut spells = Vec::from_iter(spells.map(|it| (times(&it[0].2, &it[it.len() - 1].2), it)));
            let edges = |edge: fn(Window) -> Time| {
                let mut times = Vec::from_iter(spells.iter().map(|it| edge(it.0)));
                times.sort();
                times
            };
            let (starts, ends) = (edges(|it| it.start), edges(|it| it.end));
            let down = |at: Time| starts.partition_point(|it| *it <= at) - ends.partition_point(|it| *it <= at);
            let mut moments = Vec::from_iter(starts.iter().copied().filter(|at| down(*at) > 1));
            moments.sort_by_key(|at| Reverse(down(*at)));
            for at in moments {
                if spells.iter().filter(|it| it.0.holds(at)).count() > 1 {
                    let taken = spells.extract_if(.., |it| it.0.holds(at));
                    all.push(Self { incidents: taken.flat_map(|it| it.1).copied().collect() });
                }
            }
        }
        all.sort_by_key(|it| Reverse(it.controls().len()));
        all
    }

    fn controls(&self) -> BTreeSet<&'a str> {
        self.incidents.iter().map(|it| it.1.control_id.as_str()).collect()
    }
}

/// For the owner's home.
#[component]
pub fn Outages<'a>(all: &'a [Outage<'a>], answered: Option<u64>, now: Time) -> impl IntoView {
    let rows = all.iter().map(|outage| {
        let (first, controls) = (&outage.incidents[0].2, Vec::from_iter(outage.controls()));
        let incidents = || outage.incidents.iter().map(|it| &it.2);
        let began = incidents().min_by_key(|it| it.first.start).unwrap_or(first).began();
        let incident = incidents().min_by_key(|it| (it.state, it.due)).unwrap_or(first);
        let (has_failed, cause) = kind(first);
        let words = if cause.is_none() { "Answer all at once" } else { "Update all at once" };
        let href = Address::of("/outages").with("incident", &first.first.id).href();
        view! {
            <tr>
                <td>{count(controls.len() as u64, "control")}<small>{controls.join(", ")}</small></td>
                <td><span class="when">{began.clone()}</span></td>
                <td>{if has_failed { "Checks failed" } else { "Runs are missing, or gave no result" }}{cause.map(|it| view! { <small>{it}</small> })}</td>
                <td><Deadline incident now/></td>
                <td><a class="button when" href=href aria-label=format!("{words}: the outage of {began}")>{words}</a></td>
            </tr>
        }
    });
    let header = &["Controls", "Began", "What went wrong", "First deadline", "Next"];
    view! {
        {answered.map(|n| view! {
            <Notice tone=Tone::Info title="The follow-up is sealed.">{format!("It answers {}.", count(n, "incident"))}</Notice>
        })}
        {(!all.is_empty()).then(|| view! {
            <h2>"Outages"</h2>
            <Table label="Outages" header rows/>
            <p class="muted">"These incidents overlap in time and went wrong alike. Each can also be answered alone, below."</p>
        })}
    }
    .into_any()
}

struct OutagePage {
    /// Each with whether it is ticked.
    tasks: Vec<(Task, bool)>,
    form: AnswerForm,
    address: Address,
    now: Time,
}

#[component]
fn Row<'a>(task: &'a Task, is_ticked: bool, now: Time) -> impl IntoView {
    let (Task { title, period, row }, incident) = (task, &task.row.incident);
    let value = serde_json::json!(Chosen::of(&row.control, incident)).to_string();
    let href = Address::of(format!("/controls/{}/follow-ups", row.control)).with("period", period).href();
    view! {
        <tr>
            <td>
                <label><input type="checkbox" name="incidents" value=value checked=is_ticked/>{title.as_str()}</label>
                <small><Link href words=row.control.as_str()/></small>
            </td>
            <td><span class="when">{incident.began()}</span><small>{items(incident)}</small></td>
            <td><WhatFailed row/></td>
            <td><Deadline incident now/></td>
            <td><Answers incident form=None/></td>
        </tr>
    }
}

impl Page for OutagePage {
    const SECTION: &'static str = "Home";

    fn title(&self) -> String {
        "Answer an outage".into()
    }

    fn view(&self) -> AnyView {
        let rows = self.tasks.iter().map(|(task, is_ticked)| view! { <Row task is_ticked=*is_ticked now=self.now/> });
        let header = &["Control", "Began", "What failed", "Deadline", "Follow-ups"];
        let incidents =
            view! { <Table label="Incidents" header rows empty="None of its incidents is open any more."/> };
        view! {
            <Title title=self.title() line="Your answer and its file are sealed for each ticked incident, where that control's auditors read them. Untick any that had another cause."/>
            <Form form=&self.form page=self.address.clone() back=Address::of("/") standing=None incidents=incidents.into_any()/>
        }
        .into_any()
    }
}
