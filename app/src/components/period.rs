//! The period that a page shows, and the way to another.

use jiff::{ToSpan, civil::Date};
use leptos::prelude::*;
use tickmark_evidence::period::{FiscalCalendar, Period};

use super::{Hidden, Notice, Tone};
use crate::Address;

/// The parameters that mean the same in any period, and so stay when it changes.
const FILTERS: &[&str] = &[
    "process",
    "key",
    "assertion",
    "nature",
    "risk",
    "description",
    "group_by",
    "result",
    "show",
    "table",
    "operation",
    "user",
];

pub struct PeriodChoice {
    pub period: Period,
    pub fiscal: FiscalCalendar,
    /// The period that the viewer's grant is limited to.
    pub granted: Option<Period>,
    pub address: Address,
}

impl PeriodChoice {
    /// `1 Jul 2026 to 30 Sep 2026`.
    pub fn days(&self) -> String {
        let (first, last) = self.period.days(self.fiscal);
        format!("{} to {}", first.strftime("%-d %b %Y"), last.strftime("%-d %b %Y"))
    }
}

#[component]
pub fn PeriodForm<'a>(choice: &'a PeriodChoice) -> impl IntoView {
    let PeriodChoice { period, fiscal, granted, address } = choice;
    let (first, last) = period.days(*fiscal);
    let kept = || FILTERS.iter().map(|name| (*name, address.get(name))).filter(|(_, value)| !value.is_empty());
    let step = |day: Date, before: &str, after: &str| {
        let quarter = fiscal.quarter_of(day);
        let href = kept()
            .fold(Address::of(&address.path).with("period", quarter), |to, (name, value)| to.with(name, value))
            .href();
        let is_granted = granted.map(|it| it.days(*fiscal)).is_none_or(|(from, to)| from <= day && day <= to);
        is_granted.then(|| view! { <a class="button quiet" href=href>{format!("{before}{quarter}{after}")}</a> })
    };
    view! {
        <form class="period" action=address.path.as_str()>
            {step(first.saturating_sub(1.day()), "‹ ", "")}
            <label>"Period"<input name="period" size="12" required value=period.to_string()
                title="2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30"/></label>
            {kept().map(|(name, value)| view! { <Hidden name value/> }).collect_view()}
            <button class="button quiet">"Show"</button>
            {step(last.saturating_add(1.day()), "", " ›")}
        </form>
    }
}

/// Says so if the period reaches past the grant, lest a part be taken for the whole.
#[component]
pub fn PeriodLimit<'a>(choice: &'a PeriodChoice) -> impl IntoView {
    let (first, last) = choice.period.days(choice.fiscal);
    let granted = choice.granted.filter(|it| first < it.days(choice.fiscal).0 || it.days(choice.fiscal).1 < last)?;
    let title = format!("Your access covers {granted}.");
    Some(view! { <Notice tone=Tone::Info title>"What lies outside it is not shown or counted."</Notice> })
}
