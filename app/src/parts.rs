//! Functions that the lineage graph and its explanation call in place of components.

use leptos::prelude::*;

use crate::{components::Status, plain_text};

impl Status {
    pub fn view(self) -> AnyView {
        badge(self.class(), self.word())
    }
}

pub fn badge(class: &str, word: &str) -> AnyView {
    view! { <span class=format!("status {class}")>{word.to_owned()}</span> }.into_any()
}

pub fn link(href: impl Into<String>, text: impl Into<String>) -> AnyView {
    view! { <a href=href.into()>{plain_text(&text.into())}</a> }.into_any()
}

pub fn text(text: impl AsRef<str>) -> AnyView {
    plain_text(text.as_ref()).into_any()
}

/// A cell with a quieter second line.
pub fn two_lines(first: AnyView, second: impl AsRef<str>) -> AnyView {
    view! { {first}<small>{plain_text(second.as_ref())}</small> }.into_any()
}

/// `tone` is `bad`, `warn` or `info`.
pub fn notice(tone: &'static str, title: &str, body: AnyView) -> AnyView {
    view! { <div class=format!("notice {tone}")><strong>{title.to_owned()}</strong>" "{body}</div> }.into_any()
}

/// A heading that starts with `#` is that of a column of figures.
pub fn table(label: &str, header: &[&str], rows: impl IntoIterator<Item = Vec<AnyView>>) -> AnyView {
    let class = |heading: &str| heading.starts_with('#').then_some("figure");
    let heading = |it: &&str| view! { <th scope="col" class=class(it)>{it.trim_start_matches('#').to_owned()}</th> };
    let row = |cells: Vec<AnyView>| {
        let cells = cells.into_iter().zip(header).map(|(cell, heading)| view! { <td class=class(heading)>{cell}</td> });
        view! { <tr>{cells.collect_view()}</tr> }
    };
    view! {
        <div class="table" role="group" aria-label=label.to_owned() tabindex="0">
            <table>
                <thead><tr>{header.iter().map(heading).collect_view()}</tr></thead>
                <tbody>{rows.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}

pub fn pairs(rows: impl IntoIterator<Item = (String, AnyView)>) -> AnyView {
    let rows =
        rows.into_iter().map(|(label, value)| view! { <div><dt>{plain_text(&label)}</dt><dd>{value}</dd></div> });
    view! { <dl class="pairs">{rows.collect_view()}</dl> }.into_any()
}

pub fn empty(sentence: impl Into<String>) -> AnyView {
    view! { <p class="empty">{sentence.into()}</p> }.into_any()
}
