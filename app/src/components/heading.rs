//! The top of each of a control's pages.

use leptos::prelude::*;
use tickmark_evidence::{
    ControlId,
    definition::{About, Definition},
    period::Period,
    selection::key_word,
};

use super::{Crumbs, Damage, Notice, Pair, PeriodChoice, PeriodForm, PeriodLimit, Title, Tone};
use crate::{Address, count};

/// The tab that only a control which takes row changes has.
pub const ROW_CHANGES: &str = "Row changes";
/// Each with its path beneath the control's.
const TABS: &[(&str, &str)] = &[
    ("Population", "/population"),
    ("Samples", "/samples"),
    ("Runs", ""),
    (ROW_CHANGES, "/row-changes"),
    ("Follow-ups", "/follow-ups"),
    ("Changes", "/changes"),
    ("Corrections", "/corrections"),
    ("Pack", "/pack"),
];

pub struct ControlHeading {
    pub id: ControlId,
    /// The period's; `None` if it is unregistered.
    pub definition: Option<Definition>,
    /// Whether another held in a part of the period, or holds today.
    pub has_others: bool,
    /// The later quarter that has the long slot which is open at the period's end.
    pub counts_in: Option<Period>,
    /// Whether the viewer can read a correction, or propose one.
    pub has_corrections: bool,
    pub damage: Option<String>,
    pub period: PeriodChoice,
}

#[component]
fn Summary<'a>(definition: &'a Definition) -> impl IntoView {
    let Definition { cde_id, owner, frequency, time_zone, regulations, due_business_days, about, .. } = definition;
    let About { description, risks, assertions, process, key, nature } = about;
    let pair = |(label, text): (&'static str, Option<String>)| {
        text.filter(|it| !it.is_empty()).map(|text| view! { <Pair label>{text}</Pair> }.into_any())
    };
    let short = [
        ("Due within", due_business_days.map(|days| count(days.into(), "business day"))),
        ("Regulations", Some(regulations.join(", "))),
        ("Process", process.clone()),
        ("Significance", key.map(|it| key_word(it).into())),
        ("Assertions", Some(assertions.join(", "))),
        ("Nature", nature.clone()),
    ];
    let description = description.clone().filter(|it| *it != definition.title);
    let prose = [("Description", description)].into_iter().chain(risks.iter().map(|it| ("Risk", Some(it.clone()))));
    let prose: Vec<_> = prose.filter_map(pair).collect();
    view! {
        <div class="strip"><dl class="pairs">
            <Pair label="Critical data element">{cde_id.to_string()}</Pair>
            <Pair label="Owner">{owner.clone()}</Pair>
            <Pair label="Frequency">{format!("{frequency} ({time_zone})")}</Pair>
            {short.into_iter().filter_map(pair).collect_view()}
        </dl></div>
        {(!prose.is_empty()).then(|| view! { <dl class="pairs about">{prose}</dl> })}
    }
}

/// `tab` is the name of the current one.
#[component]
pub fn Heading<'a>(of: &'a ControlHeading, tab: &'static str) -> impl IntoView + use<> {
    let ControlHeading { id, definition, has_others, counts_in, has_corrections, damage, period } = of;
    let at = |path: String| Address::of(path).with("period", period.period);
    let link = |&(name, path): &(&'static str, &str)| {
        let href = at(format!("/controls/{id}{path}")).with("freeze", period.address.get("freeze")).href();
        view! { <a href=href aria-current=(name == tab).then_some("page")>{name}</a> }
    };
    let has_content = |name| match name {
        ROW_CHANGES => definition.as_ref().is_some_and(|it| it.row_changes.is_some()),
        "Corrections" => *has_corrections,
        _ => true,
    };
    let tabs = TABS.iter().filter(|(name, _)| *name == tab || has_content(*name)).map(link).collect_view();
    let title = definition.as_ref().map_or(id.as_str(), |it| &it.title);
    view! {
        <Crumbs links=vec![(at("/controls".into()).href(), "Controls".into())]/>
        <Title title line=format!("{id} · {}", period.days())><PeriodForm choice=period/></Title>
        {definition.as_ref().map(|definition| view! { <Summary definition/> })}
        {has_others.then(|| view! { <p class="muted">"This is the last definition that held in the period. The control was defined otherwise earlier in it, or has been since."</p> })}
        {counts_in.map(|quarter| view! { <p class="muted">{format!("The occurrence that is open at this period's end counts in {quarter}, where it ends, with all its runs.")}</p> })}
        <nav class="tabs" aria-label="This control">{tabs}</nav>
        <Damage why=damage.as_deref()/>
        {(definition.is_none() && damage.is_none()).then(|| view! {
            <Notice tone=Tone::Info title="This control is unregistered.">
                "Its runs are sealed, but it has no owner and no schedule, so nothing can show a missed run."
            </Notice>
        })}
        <PeriodLimit choice=period/>
    }
    .into_any()
}
