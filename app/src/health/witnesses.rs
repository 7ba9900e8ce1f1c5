//! The outside witnesses, and the alarm when one has refused.

use leptos::prelude::*;
use tickmark_audit::witnesses::{Refused, State, Witnessing};

use crate::{
    components::{Badge, Notice, Table, Tag, Tone},
    text::{sentence, utc},
};

/// On the committee's report too.
#[component]
pub fn Alarms<'a>(refusals: &'a [Refused]) -> impl IntoView + use<> {
    let advice = "The archive may have been put back from a backup, copied or rewritten. Ask the company why.";
    let alarm = |it: &Refused| {
        let words = format!("{} {advice} ", sentence(&it.words()));
        view! { <Notice tone=Tone::Bad title="Alarm.">{words}<Tag word="Not checked by your browser"/></Notice> }
    };
    refusals.iter().filter(|it| it.stands).map(alarm).collect_view().into_any()
}

#[component]
pub fn Witnesses<'a>(all: &'a Witnessing) -> impl IntoView {
    let warnings = all.overdue().map(|it| {
        let words = sentence(&it.words());
        view! { <Notice tone=Tone::Warn title="A witness is over a day behind.">{words}</Notice> }
    });
    let rows = all.witnesses.iter().map(|it| {
        let (class, word) = match it.state {
            State::Cosigned => ("pass", "Up to date"),
            State::Waiting => ("muted", "Waiting"),
            State::Overdue => ("warn", "Waiting for over a day"),
            State::Refused => ("fail", "Refused"),
        };
        let last = it.cosigned_at.map_or("Never".into(), utc);
        view! { <tr><td>{it.name.clone()}</td><td><Badge class word/></td><td>{last}</td></tr> }
    });
    let past = all.refusals.iter().filter_map(|it| {
        let words = format!("{} It cosigned again at {}.", sentence(&it.words()), utc(it.lifted_at?));
        Some(view! { <p>{words}</p> })
    });
    let empty = "None. Only a checkpoint kept elsewhere would show a rewrite.";
    view! {
        <section id="witnesses" class="panel health">
            <h2>"Outside witnesses"</h2>
            {warnings.collect_view()}
            <Table label="Outside witnesses" header=&["Witness", "State", "Last cosigned"] rows empty/>
            {past.collect_view()}
        </section>
    }
}
