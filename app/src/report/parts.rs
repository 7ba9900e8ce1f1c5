//! The pieces of the report's page.

use leptos::{either::Either, prelude::*};

use crate::{
    components::{Content, Rows, Table},
    number,
};

#[component]
pub fn Part(#[prop(optional)] class: &'static str, #[prop(into)] title: String, children: Content) -> impl IntoView {
    view! { <div class=class><h3>{title}</h3>{children.0}</div> }
}

/// A table's first rows, and how many are left to the workbook.
#[component]
pub fn Excerpt<'a>(
    label: &'static str,
    header: &'a [&'static str],
    #[prop(into)] rows: Rows,
    /// So many fit on the page.
    most: usize,
    #[prop(default = "None.")] empty: &'static str,
) -> impl IntoView + use<> {
    if rows.0.is_empty() {
        return Either::Left(view! { <p class="none">{empty}</p> });
    }
    let more = rows.0.len().saturating_sub(most) as u64;
    let note = (more > 0).then(|| view! { <small>{format!("{} more in the workbook.", number(more))}</small> });
    Either::Right(view! { <Table label header rows=rows.0.into_iter().take(most)/>{note} })
}

/// A row of words, and then of figures.
#[component]
pub fn Row(#[prop(into)] words: Vec<String>, #[prop(optional, into)] figures: Vec<u64>) -> impl IntoView {
    let words = words.into_iter().map(|it| view! { <td>{it}</td> });
    let figures = figures.into_iter().map(|n| view! { <td class="figure">{number(n)}</td> });
    view! { <tr>{words.collect_view()}{figures.collect_view()}</tr> }
}
