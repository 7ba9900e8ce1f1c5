//! The top of each of a control's pages.

use leptos::prelude::*;
use tickmark_evidence::{ControlId, definition::Definition};

use crate::{
    Address, PeriodChoice,
    parts::{crumbs, damage_notice, notice, pairs, text},
    plain_text,
};

/// The tab that only a control which takes row changes has.
pub(crate) const ROW_CHANGES: &str = "Row changes";
/// Each with its path beneath the control's.
const TABS: &[(&str, &str)] = &[
    ("Population", "/population"),
    ("Samples", "/samples"),
    ("Runs", ""),
    (ROW_CHANGES, "/row-changes"),
    ("Follow-ups", "/follow-ups"),
    ("Changes", "/changes"),
    ("Pack", "/pack"),
];

pub struct ControlHeading {
    pub id: ControlId,
    /// The period's; `None` if it is unregistered.
    pub definition: Option<Definition>,
    /// Whether another held in a part of the period, or holds today.
    pub has_others: bool,
    pub damage: Option<String>,
    pub period: PeriodChoice,
}

fn summary(definition: &Definition) -> AnyView {
    let regulations = (!definition.regulations.is_empty()).then(|| ("Regulations", definition.regulations.join(", ")));
    let rows = [
        ("Critical data element", definition.cde_id.to_string()),
        ("Owner", definition.owner.clone()),
        ("Frequency", format!("{} ({})", definition.frequency, definition.time_zone)),
    ];
    let rows = rows.into_iter().chain(regulations).map(|(label, value)| (label.into(), text(value)));
    view! { <div class="strip">{pairs(rows)}</div> }.into_any()
}

impl ControlHeading {
    pub(crate) fn view(&self, current: &'static str) -> AnyView {
        let Self { id, definition, has_others, damage, period } = self;
        let href = |path: String| Address::of(path).with("period", period.period).href();
        let tab = |(name, path): &(&'static str, &str)| {
            let address = Address::of(format!("/controls/{id}{path}")).with("period", period.period);
            view! { <a href=address.with("freeze", period.address.get("freeze")).href() aria-current=(*name == current).then_some("page")>{*name}</a> }
        };
        let has_rows = current == ROW_CHANGES || definition.as_ref().is_some_and(|it| it.row_changes.is_some());
        let tabs = TABS.iter().filter(|(name, _)| has_rows || *name != ROW_CHANGES).map(tab).collect_view();
        let unregistered =
            "Its runs are sealed, but it has no owner and no schedule, so nothing can show a missed run.";
        view! {
            {crumbs(vec![(href("/controls".into()), "Controls".into())])}
            <div class="heading">
                <div>
                    <h1>{plain_text(definition.as_ref().map_or(id.as_str(), |it| &it.title))}</h1>
                    <p class="muted">{format!("{id} · {}", period.days())}</p>
                </div>
                {period.form()}
            </div>
            {definition.as_ref().map(summary)}
            {has_others.then(|| view! { <p class="muted">"This is the last definition that held in the period. The control was defined otherwise earlier in it, or has been since."</p> })}
            <nav class="tabs" aria-label="This control">{tabs}</nav>
            {damage.as_deref().map(damage_notice)}
            {(definition.is_none() && damage.is_none()).then(|| notice("info", "This control is unregistered.", text(unregistered)))}
            {period.limit()}
        }
        .into_any()
    }
}
