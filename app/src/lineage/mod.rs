//! The pages of lineage. What the graph and the explanation state follows from sealed records alone:
//! `public/portal/lineage-*.js` builds the same from the bytes that it has verified, and fails the page if it differs.

mod drawing;
mod explanation;
mod records;
mod search;
mod tables;

use leptos::{either::Either, prelude::*};
pub use search::LineageSearchPage;
use serde_json::json;
use tickmark_evidence::lineage::{Activity, Graph, Kind, Node};

use crate::{
    Address,
    components::{Crumbs, Damage, Link, Notice, Page, Pending, Status, Tone},
    plain_text,
    text::utc,
};

const LIMITS: &str = "The server finds these records in its index, among those that your access covers. Your browser \
    proves each record and each link between two. It cannot prove that none is left out, so a source, a break and the \
    list of checks also rest on the server's search. Where several jobs fit, each is only a candidate. Of one job's \
    runs that fit, the latest is shown. Checks from other environments are left out; a hash leads to all of these.";

pub struct LineagePage {
    pub address: Address,
    pub graph: Graph,
    /// Whether it is the printable account, in place of the graph.
    pub explains: bool,
    /// Whether records in scope were left out to keep it small.
    pub is_cut: bool,
    /// The size that shows more, unless this is the largest.
    pub larger: Option<usize>,
    /// Records that may belong here and could not be opened, each with the reason.
    pub unreadable: Vec<(String, String)>,
    pub damage: Option<String>,
}

fn name_of(node: &Node) -> &str {
    node.name.as_deref().unwrap_or("An unnamed input")
}

fn kind_word(kind: Kind) -> &'static str {
    match kind {
        Kind::Job => "Job",
        Kind::Source => "Source",
        Kind::Break => "Break",
        Kind::Parent => "Parent invocation",
        Kind::Check => "Check",
    }
}

fn status_of(record: &Activity) -> Status {
    Status::of_check(record.result, record.warning)
}

fn cut(text: &str, most: usize) -> String {
    if text.chars().count() > most { text.chars().take(most - 1).chain(['…']).collect() } else { text.into() }
}

fn short(hash: &str) -> String {
    cut(hash.strip_prefix("sha256:").unwrap_or(hash), 13)
}

fn search_for(field: &str, value: &str) -> String {
    Address::of("/lineage").with(field, value).href()
}

fn hash_link(hash: &str) -> AnyView {
    view! { <a class="hash" href=search_for("hash", hash)>{plain_text(&short(hash))}</a> }.into_any()
}

/// A job leads to its own graph, a check to its record, and the rest to a search.
fn target(graph: &Graph, at: usize) -> String {
    match (graph.records.get(at), &graph.nodes[at]) {
        (Some(record), _) => format!("/records/{}{}", record.evidence_id, if record.is_job { "/lineage" } else { "" }),
        (None, Node { hash: Some(hash), .. }) => search_for("hash", hash),
        (None, node) => search_for("parent", name_of(node)),
    }
}

/// For a record's page; none for a check that does not say what content it read.
#[component]
pub fn LineageLinks<'a>(record: &'a Activity) -> impl IntoView {
    let button = |page: &str, words: &'static str| {
        view! { <a class="button quiet" href=format!("/records/{}/{page}", record.evidence_id)>{words}</a> }
    };
    let graph =
        (record.is_job || !record.contents().is_empty()).then(|| button("lineage", "Show the lineage graph"))?;
    let account = record.is_job.then(|| button("explanation", "How this output was produced"));
    Some(view! { <div class="actions">{graph}{account}</div> })
}

#[component]
fn Unreadable<'a>(records: &'a [(String, String)]) -> impl IntoView {
    let notices = records.iter().map(|(id, why)| {
        view! {
            <Notice tone=Tone::Warn title="A record that may belong here could not be opened.">
                <Link href=format!("/records/{id}") words=id/>": "{why.as_str()}
            </Notice>
        }
    });
    notices.collect_view()
}

impl Page for LineagePage {
    const SECTION: &'static str = "Lineage";
    const SCRIPT: Option<&'static str> = Some("lineage");

    fn title(&self) -> String {
        if self.explains { "How this output was produced" } else { "Lineage" }.into()
    }

    fn view(&self) -> AnyView {
        let Some(focus) = self.graph.records.first() else { return ().into_any() };
        let record = format!("/records/{}", focus.evidence_id);
        let shown = self.graph.records.iter().map(|it| json!({ "id": it.evidence_id, "traced": it.traced }));
        let records = serde_json::Value::from_iter(shown).to_string();
        let (other, words) =
            if self.explains { ("lineage", "Show the graph") } else { ("explanation", "How this output was produced") };
        let body = if self.explains { explanation::view(&self.graph) } else { tables::view(&self.graph) };
        let more = match self.larger {
            Some(size) => Either::Left(view! { <Link href=self.address.with("size", size).href() words="Show more"/> }),
            None => Either::Right("Open a job at the edge to go on from there."),
        };
        view! {
            <Crumbs links=vec![("/lineage".into(), "Lineage".into()), (record.clone(), "Record".into())]/>
            <div class="heading">
                <div id="subject">
                    <p class="kicker">{self.title()}</p>
                    <h1>{focus.dataset.as_deref().unwrap_or(&focus.name)}</h1>
                    <p class="muted">{format!("{} · {} · {}", focus.name, focus.control_id, utc(focus.time))}</p>
                </div>
                <div class="actions">
                    <a class="button quiet" href=format!("{record}/{other}")>{words}</a>
                    <button id="print" class="button quiet" type="button" hidden>"Print"</button>
                </div>
            </div>
            <Damage why=self.damage.as_deref()/>
            <Unreadable records=&self.unreadable/>
            <Pending title="Authenticity not checked yet" records/>
            {self.is_cut.then(|| view! { <Notice tone=Tone::Info title="Only the nearest records are shown.">{more}</Notice> })}
            <div id="lineage">{body}<p class="muted limits">{LIMITS}</p></div>
        }.into_any()
    }
}
