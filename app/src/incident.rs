//! An incident and its follow-ups, as people read them.

use leptos::prelude::*;
use tickmark_evidence::{
    ControlId, Time,
    entry::Sealed,
    follow_up::{FollowUp, is_web_link},
    incident::{Incident, State},
    population::ItemStatus,
    time::{DAY, HOUR},
};

use crate::{
    Address, count,
    item::item_status,
    number,
    parts::{badge, link, pager, tag, text, two_lines},
    plain_text,
    text::{sentence, utc},
};

pub const INCIDENTS_ON_A_PAGE: usize = 50;
/// A line names so many checks, and counts the rest.
const NAMED_CHECKS: usize = 3;

pub struct IncidentRow {
    pub control: ControlId,
    pub incident: Incident,
    /// The names of those that did not pass, or the damage that hides them.
    pub checks: Result<Vec<String>, String>,
}

/// `2026-09-15 06:00 UTC`.
pub(crate) fn minute(time: Time) -> String {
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
pub(crate) fn state_counts(states: &[State]) -> String {
    let counted = [State::Unanswered, State::Answered, State::Resolved]
        .map(|state| (states.iter().filter(|it| **it == state).count() as u64, state.as_str()));
    Vec::from_iter(counted.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!("{} {word}", number(*n)))).join(", ")
}

pub(crate) fn more_incidents(address: &Address, skipped: usize, total: usize) -> AnyView {
    let next = skipped.saturating_add(INCIDENTS_ON_A_PAGE);
    let address = if skipped > 0 { address.with("cursor", skipped) } else { address.clone() };
    pager(&address, (next < total).then(|| next.to_string()))
}

impl IncidentRow {
    pub(crate) fn items(&self) -> String {
        let Incident { first, last, count: n, .. } = &self.incident;
        let items = count(*n, if first.start == first.end { "event" } else { "slot" });
        if *n == 1 { items } else { format!("{items}, the last at\n{}", minute(last.start)) }
    }

    pub(crate) fn what(&self) -> AnyView {
        match &self.checks {
            Ok(_) => two_lines(item_status(&self.incident.first), self.details()),
            Err(why) => two_lines(badge("fail", "Damaged"), sentence(why)),
        }
    }

    /// The checks that failed, and what is lacking.
    pub(crate) fn details(&self) -> String {
        let first = &self.incident.first;
        let checks = match &self.checks {
            Ok(checks) => checks,
            Err(why) => return format!("its evidence is damaged, as {why}"),
        };
        let more = checks.len().checked_sub(NAMED_CHECKS).filter(|n| *n > 0).map(|n| format!("and {n} more"));
        let gaps = first.missing.iter().map(|it| format!("lacks {it}"));
        let missed = (first.status == ItemStatus::Missed).then(|| "No run was sealed".into());
        let words: Vec<_> = checks.iter().take(NAMED_CHECKS).cloned().chain(more).chain(gaps).chain(missed).collect();
        words.join("; ")
    }

    pub(crate) fn state(&self) -> AnyView {
        let Incident { state, unanswered, count, .. } = self.incident;
        match state {
            State::Unanswered if unanswered < count => {
                two_lines(badge("fail", "Unanswered"), format!("{} of {}", number(unanswered), number(count)))
            }
            State::Unanswered => badge("fail", "Unanswered"),
            State::Answered => two_lines(badge("warn", "Answered"), "not resolved"),
            State::Resolved => badge("pass", "Resolved"),
        }
    }

    /// Its age, against the control's deadline.
    pub(crate) fn deadline(&self, now: Time) -> AnyView {
        let it = &self.incident;
        let verdict = match it.overdue_by(now) {
            Some(by) => view! { <strong class="overdue">{format!("Overdue by {}", length(by))}</strong> }.into_any(),
            None if it.state == State::Unanswered => text(format!("Due in {}", length(it.due.second() - now.second()))),
            None if it.answered_late => view! { <strong>"Answered late"</strong> }.into_any(),
            None => text("Answered in time"),
        };
        let age = if it.state == State::Resolved { "Resolved after" } else { "Open for" };
        let lines = [format!("Due {}", minute(it.due)), format!("{age} {}", length(it.age(now)))];
        view! { {verdict}{lines.map(|line| view! { <small class="when">{line}</small> })} }.into_any()
    }

    /// With a way to correct each, if `page` is the address of a page with the form.
    pub(crate) fn answers(&self, page: Option<&Address>) -> AnyView {
        let one = |it: &Sealed<FollowUp>| {
            let corrected = self.incident.correction_of(it.index);
            let correct = page.filter(|_| corrected.is_none()).map(|page| page.with("correct", it.index).href());
            answer(it, corrected, correct)
        };
        match self.incident.follow_ups.is_empty() {
            true => view! { <span class="muted">"None yet"</span> }.into_any(),
            false => self.incident.follow_ups.iter().map(one).collect_view().into_any(),
        }
    }
}

/// `corrected` is the entry that corrects it, and `correct` the address at which one can be written.
pub(crate) fn answer(sealed: &Sealed<FollowUp>, corrected: Option<u64>, correct: Option<String>) -> AnyView {
    let Sealed { index, sealed_at, body: it } = sealed;
    let line = |label: &'static str, value: AnyView| view! { <p><span class="muted">{label}": "</span>{value}</p> };
    let ticket = |it: &String| match is_web_link(it) {
        true => view! { <a href=it.clone() rel="noopener noreferrer">{plain_text(it)}</a> }.into_any(),
        false => text(it),
    };
    let file = format!("/api/v1/controls/{}/follow-ups/{index}/attachment", it.control_id);
    let by = it.delegate_of.as_ref().map_or(it.by.clone(), |owner| format!("{}, delegate of {owner}", it.by));
    let state = match it.until {
        _ if it.resolved => "Resolved".into(),
        Some(until) => format!("Not resolved; stands for the same failure until {}", minute(until)),
        None => "Not resolved".into(),
    };
    view! {
        <div class="answer">
            {it.corrects.map(|entry| tag(format!("corrects entry {entry}")))}
            {corrected.map(|entry| tag(format!("corrected by entry {entry}")))}
            {line("Cause", text(&it.cause))}
            {line("Action", text(&it.action))}
            {it.compensating_control.as_ref().map(|it| line("Compensating control", text(it)))}
            {it.ticket.as_ref().map(|it| line("Ticket", ticket(it)))}
            {it.attachment.as_ref().map(|it| line("Attachment", link(file, &it.name)))}
            <small>
                {plain_text(&format!("{state}. {by}, {}, entry {index}. ", utc(*sealed_at)))}
                {correct.map(|href| view! { <a href=href aria-label=format!("Correct entry {index}")>"Correct"</a> })}
            </small>
        </div>
    }
    .into_any()
}
