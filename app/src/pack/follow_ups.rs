//! Every follow-up of a pack, for its page and for its workbook.

use leptos::prelude::*;
use tickmark_evidence::{
    entry::Sealed,
    follow_up::FollowUp,
    words::{local_time, wall_time},
};

use super::Review;
use crate::{
    components::Table,
    follow_ups::incident::Answer,
    sheets::{Cell, Column},
};

pub const COLUMNS: &[Column] = &[
    ("Entry", 8),
    ("From (local time)", 20),
    ("To (local time)", 20),
    ("By", 32),
    ("Sealed at (UTC)", 20),
    ("The company's word", 36),
    ("State", 24),
    ("Cause", 50),
    ("Action", 50),
    ("Compensating control", 40),
    ("Ticket", 36),
    ("File", 28),
    ("File's SHA-256", 66),
];

pub fn rows(review: &Review) -> Vec<Vec<Cell>> {
    let wall = |time| wall_time(time, &review.population.schedule.zone_at(time));
    let cells = |Sealed { index, sealed_at, body: it }: &Sealed<FollowUp>| {
        let state = [
            Some(if it.resolved { "Resolved" } else { "Not resolved" }.to_owned()),
            it.corrects.map(|entry| format!("corrects entry {entry}")),
            review.follow_up_correcting(*index).map(|entry| format!("corrected by entry {entry}")),
        ];
        vec![
            (*index).into(),
            wall(it.from).into(),
            wall(it.to).into(),
            it.author().into(),
            (*sealed_at).into(),
            it.handled.as_ref().map(ToString::to_string).into(),
            Vec::from_iter(state.into_iter().flatten()).join("; ").into(),
            it.cause.as_str().into(),
            it.action.as_str().into(),
            it.compensating_control.as_deref().into(),
            it.ticket.as_deref().into(),
            it.attachment.as_ref().map(|file| file.name.as_str()).into(),
            it.attachment.as_ref().map(|file| file.object.sha256.to_string()).into(),
        ]
    };
    review.follow_ups().map(cells).collect()
}

/// Each as the control's other pages show it.
pub fn markup(review: &Review) -> String {
    let minute = |time| local_time(time, &review.population.schedule.zone_at(time));
    let rows = review.follow_ups().map(|sealed| {
        let FollowUp { from, to, .. } = sealed.body;
        let times = if from == to { minute(from) } else { format!("{} to\n{}", minute(from), minute(to)) };
        view! { <tr><td>{times}</td><td><Answer sealed corrected=review.follow_up_correcting(sealed.index)/></td></tr> }
    });
    view! { <Table label="Follow-ups" header=&["For", "Follow-up"] rows empty="None."/> }.to_html()
}
