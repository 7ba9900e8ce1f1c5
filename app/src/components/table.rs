//! Tables, labelled values, and the links that narrow or turn their pages.

use leptos::{either::Either, prelude::*};

use super::{Content, Empty};
use crate::{Address, number};

/// Any `<tr>`s, with their type erased.
pub struct Rows(pub Vec<AnyView>);

impl<I: Iterator<Item: IntoView>> From<I> for Rows {
    fn from(rows: I) -> Self {
        Self(rows.map(IntoAny::into_any).collect())
    }
}

#[component]
pub fn Table<'a>(
    #[prop(into)] label: String,
    /// A heading that starts with `#` is that of a column of figures.
    header: &'a [&'static str],
    #[prop(into)] rows: Rows,
    /// Said in place of a table without rows.
    #[prop(optional)]
    empty: Option<&'static str>,
) -> impl IntoView + use<> {
    if let Some(words) = empty.filter(|_| rows.0.is_empty()) {
        return Either::Left(view! { <Empty words/> });
    }
    let heading = |it: &'static str| {
        view! { <th scope="col" class=it.starts_with('#').then_some("figure")>{it.trim_start_matches('#')}</th> }
    };
    Either::Right(view! {
        <div class="table" role="group" aria-label=label tabindex="0">
            <table>
                <thead><tr>{header.iter().copied().map(heading).collect_view()}</tr></thead>
                <tbody>{rows.0}</tbody>
            </table>
        </div>
    })
}

/// A cell with a figure. A zero is quiet, so that the eye finds the rest.
#[component]
pub fn Figure(n: u64, #[prop(optional)] class: &'static str) -> impl IntoView {
    view! { <td class="figure"><span class=if n == 0 { "muted" } else { class }>{number(n)}</span></td> }
}

/// One labelled value of a `<dl class="pairs">`.
#[component]
pub fn Pair(#[prop(into)] label: String, children: Content) -> impl IntoView {
    view! { <div><dt>{label}</dt><dd>{children.0}</dd></div> }
}

#[component]
pub fn Pager<'a>(address: &'a Address, next: Option<String>) -> impl IntoView + use<> {
    let first = (!address.get("cursor").is_empty())
        .then(|| view! { <a class="button quiet" href=address.with("cursor", "").href()>"First page"</a> });
    let next = next
        .map(|it| view! { <a class="button quiet" rel="next" href=address.with("cursor", it).href()>"Next page"</a> });
    view! { <div class="pager">{first}{next}</div> }
}

/// Links that set one parameter, each as its value and its name.
#[component]
pub fn Filters<'a>(
    address: &'a Address,
    name: &'static str,
    choices: Vec<(&'static str, String)>,
) -> impl IntoView + use<> {
    let choice = |(value, label): (&str, String)| {
        let current = (address.get(name) == value).then_some("true");
        view! { <a href=address.with(name, value).href() aria-current=current>{label}</a> }
    };
    view! { <nav class="filters" aria-label=format!("Filter by {name}")>{choices.into_iter().map(choice).collect_view()}</nav> }
}
