//! The report's first part: all that the browser recomputes. `public/portal/report-facts.js` compares it.

use leptos::prelude::*;
use tickmark_evidence::access::Role;

use super::{
    Repeated, Report,
    charts::Visits,
    day,
    parts::{Excerpt, Part, Row},
};
use crate::{count, number, text::utc};

/// So many rows fit on the page.
const PEOPLE: usize = 8;
const CONTROLS: usize = 6;
const REPEATS: usize = 4;

#[component]
fn Repeats<'a>(title: &'static str, column: &'static str, all: &'a [Repeated]) -> impl IntoView {
    let rows = all
        .iter()
        .map(|it| view! { <Row words=[it.subject.clone(), it.what.into(), day(it.last)] figures=[it.count]/> });
    let header = &["Who", column, "Last", "#Times"];
    view! {
        <Part class="repeats" title><Excerpt label=title header rows most=REPEATS/></Part>
    }
}

#[component]
pub fn Access<'a>(report: &'a Report) -> impl IntoView {
    let access = &report.access;
    let people = |is_auditor: bool| {
        let people = access.people.iter().filter(|it| (it.role == Role::Auditor) == is_auditor);
        people.map(|it| &it.subject).collect::<std::collections::BTreeSet<_>>().len() as u64
    };
    let tiles = [
        ("Auditors", people(true)),
        ("Company's people", people(false)),
        ("Controls covered", access.covered.len() as u64),
        ("Samples drawn", access.total.draws),
        ("Exports", access.total.exports),
        ("Refusals", access.total.refusals),
    ];
    let tiles = tiles.map(|(name, n)| view! { <div><dt>{name}</dt><dd>{number(n)}</dd></div> });
    let visitors = access.people.iter().map(|it| {
        let under = match (&it.engagement, it.role) {
            (Some(name), _) => name.clone(),
            (None, Role::Auditor) => "Auditor, no engagement".into(),
            (None, role) => format!("Company: {role}"),
        };
        view! { <Row words=[it.subject.clone(), under, day(it.first), day(it.last)] figures=[it.days, it.tally.requests]/> }
    });
    let covered = access.covered.iter().map(|it| {
        let populations = if it.populations.is_empty() { "None".into() } else { it.populations.join(", ") };
        let figures = [it.tally.draws, it.tally.opened, it.tally.exports, it.tally.requests];
        view! { <Row words=[it.control_id.to_string(), populations] figures/> }
    });
    let sent = access.emitters.iter().map(|it| it.tally.requests).sum();
    let refused = access.emitters.iter().map(|it| it.tally.refusals).sum();
    let emitters = match access.emitters.len() as u64 {
        0 => "No pipeline came with an emitter's token.".into(),
        n => format!(
            "Apart from these, {} with an emitter's token made {} ({} refused).",
            count(n, "pipeline"),
            count(sent, "request"),
            number(refused)
        ),
    };
    let scale = format!("Requests per {}:", count(access.days_per_bar as u64, "day").trim_start_matches("1 "));
    let who = &["Who", "Engagement or role", "First", "Last", "#Days", "#Requests"];
    let what = &["Control", "Populations, by quarter", "#Samples", "#Runs, records", "#Exports", "#Requests"];
    view! {
        <h2>{format!("Access through the portal, {} to {}, as sealed by {}", report.first_day, report.last_day, utc(report.as_of))}</h2>
        <dl class="tiles">{tiles.collect_view()}</dl>
        <Part class="when" title="When they came">
            <p class="legend">
                {scale}
                <span class="auditors">"auditors (below)"</span>
                <span class="company">"the company's people (above)"</span>
                <span class="future">"after the checkpoint"</span>
            </p>
            <Visits report/>
        </Part>
        <Part class="who" title="Who came"><Excerpt label="Who came" header=who rows=visitors most=PEOPLE empty="Nobody."/></Part>
        <Part class="what" title="What auditors covered">
            <Excerpt label="What auditors covered" header=what rows=covered most=CONTROLS empty="No control."/>
        </Part>
        <div class="halves">
            <Repeats title="Exports" column="What" all=&access.exports/>
            <Repeats title="Refusals" column="Why" all=&access.refusals/>
        </div>
        <p class="none">{emitters}</p>
    }
}
