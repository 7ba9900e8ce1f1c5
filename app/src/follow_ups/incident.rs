//! An incident and its follow-ups, as people read them.

use leptos::{
    either::{Either, EitherOf3},
    prelude::*,
};
use tickmark_evidence::{
    Time,
    entry::Sealed,
    follow_up::{FollowUp, is_web_link},
    incident::{Incident, State},
    time::{DAY, HOUR},
    words::{local_time, occurrence_name},
};

use super::IncidentRow;
use crate::{
    Address,
    components::{Badge, Content, Link, Muted, Pager, Tag},
    count,
    item::status_of,
    number,
    text::{sentence, utc},
};

pub const INCIDENTS_ON_A_PAGE: usize = 50;

/// `2026-09-15 06:00 UTC`.
pub fn minute(time: Time) -> String {
    time.timestamp().strftime("%Y-%m-%d %H:%M UTC").to_string()
}

fn length(seconds: i64) -> String {
    match seconds {
        ..HOUR => "under an hour".into(),
        _ if seconds < 2 * DAY => count((seconds / HOUR) as u64, "hour"),
        _ => count((seconds / DAY) as u64, "day"),
    }
}

/// `2 unanswered, 1 answered, 7 resolved`.
pub fn state_counts(states: &[State]) -> String {
    let counted = [State::Unanswered, State::Answered, State::Resolved]
        .map(|state| (states.iter().filter(|it| **it == state).count() as u64, state.as_str()));
    Vec::from_iter(counted.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!("{} {word}", number(*n)))).join(", ")
}

/// `3 occurrences, the last …`.
pub fn items(Incident { first, last, count: n, zone, .. }: &Incident) -> String {
    let items = count(*n, if first.start == first.end { "event" } else { "occurrence" });
    if *n == 1 { items } else { format!("{items}, the last\n{}", occurrence_name(last, zone)) }
}

#[component]
pub fn MoreIncidents(address: Address, skipped: usize, total: usize) -> impl IntoView {
    let next = skipped.saturating_add(INCIDENTS_ON_A_PAGE);
    let address = if skipped > 0 { address.with("cursor", skipped) } else { address };
    let next = (next < total).then(|| next.to_string());
    view! { <Pager address=&address next/> }
}

#[component]
pub fn WhatFailed<'a>(row: &'a IncidentRow) -> impl IntoView {
    let ((class, word), details) = match &row.checks {
        Ok(_) => (status_of(&row.incident.first), row.details()),
        Err(why) => (("fail", "Damaged"), sentence(why)),
    };
    view! { <Badge class word/><small>{details}</small> }
}

#[component]
pub fn IncidentState<'a>(incident: &'a Incident) -> impl IntoView {
    let Incident { state, unanswered, count, .. } = *incident;
    let (class, word, note) = match state {
        State::Unanswered => {
            ("fail", "Unanswered", (unanswered < count).then(|| format!("{} of {}", number(unanswered), number(count))))
        }
        State::Answered => ("warn", "Answered", Some("not resolved".into())),
        State::Resolved => ("pass", "Resolved", None),
    };
    view! { <Badge class word/>{note.map(|it| view! { <small>{it}</small> })} }
}

/// Its age, against the control's deadline.
#[component]
pub fn Deadline<'a>(incident: &'a Incident, now: Time) -> impl IntoView {
    let Incident { state, due, answered_late, .. } = *incident;
    let verdict = match incident.overdue_by(now) {
        Some(by) => EitherOf3::A(view! { <strong class="overdue">{format!("Overdue by {}", length(by))}</strong> }),
        None if state == State::Unanswered => EitherOf3::B(format!("Due in {}", length(due.second() - now.second()))),
        None if answered_late => EitherOf3::C(view! { <strong>"Answered late"</strong> }),
        None => EitherOf3::B("Answered in time".into()),
    };
    let age = if state == State::Resolved { "Resolved after" } else { "Open for" };
    view! {
        {verdict}
        <small class="when">{format!("Due {}", local_time(due, &incident.zone))}</small>
        <small class="when">{format!("{age} {}", length(incident.age(now)))}</small>
    }
}

/// With a way to correct each, if `form` is the address of a page with the form.
#[component]
pub fn Answers<'a>(incident: &'a Incident, form: Option<Address>) -> impl IntoView {
    let answers = incident.follow_ups.iter().map(|sealed| {
        let corrected = incident.correction_of(sealed.index);
        let correct = form.as_ref().filter(|_| corrected.is_none()).map(|it| it.with("correct", sealed.index).href());
        view! { <Answer sealed corrected correct/> }
    });
    view! { {answers.collect_view()}{incident.follow_ups.is_empty().then(|| view! { <Muted words="None yet"/> })} }
}

#[component]
fn Line(label: &'static str, children: Content) -> impl IntoView {
    view! { <p><span class="muted">{label}": "</span>{children.0}</p> }
}

#[component]
pub fn Answer<'a>(
    sealed: &'a Sealed<FollowUp>,
    /// The entry that corrects it.
    #[prop(optional_no_strip)]
    corrected: Option<u64>,
    /// The address at which a correction can be written.
    #[prop(optional_no_strip)]
    correct: Option<String>,
) -> impl IntoView {
    let Sealed { index, sealed_at, body: it } = sealed;
    let ticket = it.ticket.as_deref().map(|it| match is_web_link(it) {
        true => Either::Left(view! { <a href=it rel="noopener noreferrer">{it}</a> }),
        false => Either::Right(it),
    });
    let file = format!("/api/v1/controls/{}/follow-ups/{index}/attachment", it.control_id);
    let state = match it.until {
        _ if it.resolved => "Resolved".into(),
        Some(until) => format!("Not resolved; stands for the same failure until {}", minute(until)),
        None => "Not resolved".into(),
    };
    view! {
        <div class="answer">
            {it.corrects.map(|entry| view! { <Tag word=format!("corrects entry {entry}")/> })}
            {corrected.map(|entry| view! { <Tag word=format!("corrected by entry {entry}")/> })}
            <Line label="Cause">{it.cause.as_str()}</Line>
            <Line label="Action">{it.action.as_str()}</Line>
            {it.compensating_control.as_deref().map(|it| view! { <Line label="Compensating control">{it}</Line> })}
            {ticket.map(|it| view! { <Line label="Ticket">{it}</Line> })}
            {it.attachment.as_ref().map(|it| view! { <Line label="Attachment"><Link href=file words=&it.name/></Line> })}
            <small>
                {format!("{state}. {}, sealed {}, entry {index}. ", it.author(), utc(*sealed_at))}
                {it.handled.as_ref().map(|it| format!("{it}. "))}
                {correct.map(|href| view! { <a href=href aria-label=format!("Correct entry {index}")>"Correct"</a> })}
            </small>
        </div>
    }
}
