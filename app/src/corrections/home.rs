//! What Home says to owners and admins: the corrections that wait, and the runs that do not fit their schedules.

use jiff::{ToSpan, tz::TimeZone};
use leptos::prelude::*;
use tickmark_audit::{
    Control,
    corrections::{Listed, Misfit, Slip},
};
use tickmark_evidence::{access::Role, correction::Outcome};

use super::Proposals;
use crate::{
    Address,
    components::Table,
    count,
    home::routes::YEARS_BACK,
    http::{Result, Scope},
};

#[derive(Default)]
pub struct Slips {
    waiting: Vec<Listed>,
    misfits: Vec<Misfit>,
}

impl Slips {
    pub fn with(scope: &Scope, misfits: Vec<Misfit>) -> Result<Self> {
        let mut waiting = scope.proposals(|it| it.outcome == Outcome::Pending)?;
        waiting.sort_by_key(|it| (it.bar.is_some(), it.proposed.id));
        Ok(Self { waiting, misfits })
    }

    /// An admin's Home is the list of controls. Nobody else has them there.
    pub fn of_admin<'a>(scope: &Scope, controls: impl Iterator<Item = &'a Control<'a>>) -> Result<Self> {
        if scope.grant().role != Role::Admin {
            return Ok(Self::default());
        }
        let since = scope.now().date_in(&TimeZone::UTC).saturating_sub(YEARS_BACK.years());
        Self::with(scope, scope.misfits_since(&Vec::from_iter(controls), since)?)
    }
}

#[component]
fn MisfitRow<'a>(misfit: &'a Misfit) -> impl IntoView {
    let Misfit { control, title, slip, period, count: n } = misfit;
    let form = Address::of(format!("/controls/{control}/corrections")).with("period", period);
    let missed = count(*n, "missed occurrence");
    let (seen, advice, form) = match slip {
        Slip::Frequency { registered, kept } => (
            format!("It is registered as {registered}, but its runs come {kept}: {missed}."),
            "If the registry is wrong, change it too.",
            form.with("frequency", kept),
        ),
        Slip::Stopped { last_day } => (
            format!("Its runs stopped after {last_day}: {missed} since."),
            "If it was retired, end it in the registry too. If it broke, answer the incident.",
            form.with("effective_to", last_day),
        ),
        Slip::Mistyped { id } => (
            format!("The unregistered id {id} has {} of days on which this control lacks one.", count(*n, "run")),
            "If the id is mistyped, change it in the pipeline too.",
            form.with("kind", "here").with("sealed_under", id),
        ),
    };
    view! {
        <tr>
            <td>{title.as_str()}<small>{control.as_str()}</small></td>
            <td>{seen}<small>{advice}</small></td>
            <td>{period.to_string().replace("..", " to ")}</td>
            <td><a class="button quiet" href=form.href() aria-label=format!("Correct {control}")>"Correct"</a></td>
        </tr>
    }
}

#[component]
pub fn SlipsPart<'a>(of: &'a Slips) -> impl IntoView {
    let (queue, label) = ("Corrections that await approval", "Runs that do not fit the schedule");
    let rows = of.misfits.iter().map(|misfit| view! { <MisfitRow misfit/> });
    let header = &["Control", "What the server sees", "Days", "Next"];
    view! {
        {(!of.waiting.is_empty()).then(|| view! { <section class="slips"><h2>{queue}</h2><Proposals label=queue all=&of.waiting/></section> })}
        {(!of.misfits.is_empty()).then(|| view! { <section class="slips"><h2>{label}</h2><Table label header rows/></section> })}
    }
    .into_any()
}
