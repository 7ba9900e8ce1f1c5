//! Colleagues who are added to a running engagement.

use leptos::prelude::*;
use tickmark_evidence::{
    Time,
    engagement::{Added, Standing},
};

use super::EngagementsPage;
use crate::{
    components::{Badge, Hidden, Input, Tick},
    text::utc,
};

/// `Added … by … on …, approved by …`.
pub fn added(it: &Added) -> String {
    let approval = match (&it.approved_by, it.joined_at) {
        (Some(by), _) => format!(", approved by {by}"),
        (None, None) => ", not approved".into(),
        (None, Some(_)) => String::new(),
    };
    format!("Added {} by {} on {}{approval}", it.person, it.added_by, utc(it.added_at))
}

#[component]
pub fn Additions<'a>(standing: &'a Standing, manager: &'a str, now: Time) -> impl IntoView {
    let waiting = standing.waiting().filter(|_| !standing.state(now).is_closed()).map(|it| {
        let may_approve = !it.added_by.eq_ignore_ascii_case(manager) && !standing.names(manager);
        let approve = may_approve.then(|| view! {
            <button class="button quiet" name="action" value="approve" aria-label=format!("Approve {}", it.person)>"Approve"</button>
        });
        view! {
            <form method="post" action="/engagements">
                <Hidden name="engagement" value=&standing.terms.name/>
                <Hidden name="person" value=&it.person/>
                {it.person.as_str()}" "<Badge class="warn" word="Awaiting approval"/>" "{approve}
            </form>
        }
    });
    let history = standing.additions.iter().map(|it| view! { <small>{added(it)}</small> });
    view! { {waiting.collect_view()}{history.collect_view()} }.into_any()
}

#[component]
pub fn AddForm<'a>(page: &'a EngagementsPage<'a>) -> impl IntoView {
    let typed = &page.typed;
    let running = page.grants.engagements.iter().rev().filter(|it| !it.state(page.now).is_closed());
    let options: Vec<_> = running
        .map(|it| it.terms.name.as_str())
        .map(|name| view! { <option value=name selected=typed.get("engagement").eq(name)>{name}</option> })
        .collect();
    let approval = match page.always_approve {
        true => "A second admin must approve.",
        false => "A second admin must approve if the engagement needed one.",
    };
    (!options.is_empty()).then(|| {
        view! {
            <form class="panel" method="post" action="/engagements">
                <h2>"Add a colleague"</h2>
                <div class="fields">
                    <label>"Add to"<select name="engagement">{options}</select></label>
                    <Input typed label="The colleague's address" name="person" kind="email"/>
                </div>
                {page.has_providers.then(|| view! {
                    <p><Tick typed name="by_link" value="yes" label="The operator will make this colleague a link"/></p>
                })}
                <div class="actions">
                    <button class="button" name="action" value="add">"Add"</button>
                    <small>"They get its controls, period and dates, and see the team's samples. "{approval}</small>
                </div>
            </form>
        }
        .into_any()
    })
}
