//! Components that several features share.
//!
//! Users' text needs no care here: Leptos escapes markup, and [`Frame`] shows unsafe characters.

mod form;
mod frame;
mod heading;
mod period;
mod problem;
mod stamp;
mod status;
mod table;

pub use form::{Choice, Field, Hidden, Input, RESULTS, Select, Tick};
pub use frame::{Frame, GOVERNANCE, Page};
pub use heading::{ControlHeading, Heading, ROW_CHANGES};
use leptos::{
    children::{ChildrenOptContainer, ToChildren},
    prelude::*,
};
pub use period::{PeriodChoice, PeriodForm, PeriodLimit};
pub use problem::ProblemPage;
pub use stamp::Stamp;
pub use status::{Badge, Outcome, Status};
pub use table::{Figure, Filters, Pager, Pair, Rows, Table};
pub use tickmark_audit::stamps::StampNote;

use crate::text::sentence;

/// A component's children. They may borrow from the page, which Leptos's `Children` may not, as they are made at once.
/// Their type is erased, which keeps the types of whole pages small enough to compile quickly.
pub struct Content(pub AnyView);

impl<F: FnOnce() -> V, V: IntoView> ToChildren<F> for Content {
    fn to_children(make: F) -> Self {
        Self(make().into_any())
    }
}

impl<V: IntoView> ToChildren<ChildrenOptContainer<V>> for Content {
    fn to_children(text: ChildrenOptContainer<V>) -> Self {
        Self(text.0.into_any())
    }
}

#[component]
pub fn Tag(#[prop(into)] word: String) -> impl IntoView {
    view! { <span class="tag">{word}</span> }
}

#[component]
pub fn Link(#[prop(into)] href: String, #[prop(into)] words: String) -> impl IntoView {
    view! { <a href=href>{words}</a> }
}

/// A time or an id, which is misread if it is broken across lines.
#[component]
pub fn Unbroken(#[prop(into)] text: String) -> impl IntoView {
    view! { <span class="unbroken">{text}</span> }
}

/// Quiet words in place of a value.
#[component]
pub fn Muted(words: &'static str) -> impl IntoView {
    view! { <span class="muted">{words}</span> }
}

#[component]
pub fn Empty(#[prop(into)] words: String) -> impl IntoView {
    view! { <p class="empty">{words}</p> }
}

#[derive(Clone, Copy)]
pub enum Tone {
    Bad,
    Warn,
    Info,
}

#[component]
pub fn Notice(tone: Tone, #[prop(into)] title: String, children: Content) -> impl IntoView {
    let class = match tone {
        Tone::Bad => "notice bad",
        Tone::Warn => "notice warn",
        Tone::Info => "notice info",
    };
    view! { <div class=class><strong>{title}</strong>" "{children.0}</div> }
}

/// Why a form was refused, if it was.
#[component]
pub fn Refusal<'a>(title: &'static str, why: Option<&'a str>) -> impl IntoView + use<> {
    why.map(sentence).map(|why| view! { <Notice tone=Tone::Warn title>{why}</Notice> })
}

#[component]
pub fn Damage<'a>(why: Option<&'a str>) -> impl IntoView + use<> {
    let advice = "Do not rely on this page. Tell your contact at the company; `tickmark verify` lists every finding.";
    why.map(|why| format!("{} {advice}", sentence(why)))
        .map(|words| view! { <Notice tone=Tone::Bad title="The server finds the archive damaged.">{words}</Notice> })
}

/// Each link as its address and its name.
#[component]
pub fn Crumbs(links: Vec<(String, String)>) -> impl IntoView {
    let links = links.into_iter().map(|(href, words)| view! { <li><Link href words/></li> });
    view! { <nav class="crumbs" aria-label="Where you are"><ol>{links.collect_view()}</ol></nav> }
}

/// A page's title and a line on it. Its children stand beside them.
#[component]
pub fn Title(
    #[prop(into)] title: String,
    #[prop(into)] line: String,
    #[prop(optional)] children: Option<Content>,
) -> impl IntoView {
    view! { <div class="heading"><div><h1>{title}</h1><p class="muted">{line}</p></div>{children.map(|it| it.0)}</div> }
}

/// Where the page's script gives its verdict. The server never does.
#[component]
pub fn Pending(
    title: &'static str,
    #[prop(default = "Not checked by your browser yet. It makes this check, and needs JavaScript for it.")]
    words: &'static str,
    /// What the script is to prove, as JSON, where the address does not say it all.
    #[prop(optional)]
    records: Option<String>,
) -> impl IntoView {
    view! {
        <section id="verification" class="verdict" data-state="pending" data-records=records><h2>{title}</h2><p>{words}</p></section>
    }
}
