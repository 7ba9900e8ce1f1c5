//! The pages of lineage. What the graph and the explanation state follows from sealed records alone:
//! `public/portal/lineage-*.js` builds the same from the bytes that it has verified, and fails the page if it differs.

mod drawing;
mod explanation;
mod search;
mod tables;

use leptos::prelude::*;
pub use search::LineageSearchPage;
use serde_json::json;
use tickmark_evidence::lineage::{Activity, Graph, Kind, Node};

use crate::{
    Address, Page,
    parts::{Status, crumbs, damage_notice, link, notice, text},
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
pub(crate) fn links(record: &Activity) -> Option<AnyView> {
    let button = |page: &str, words: &'static str| {
        view! { <a class="button quiet" href=format!("/records/{}/{page}", record.evidence_id)>{words}</a> }.into_any()
    };
    let graph =
        (record.is_job || !record.contents().is_empty()).then(|| button("lineage", "Show the lineage graph"))?;
    let account = record.is_job.then(|| button("explanation", "How this output was produced"));
    Some(view! { <div class="actions">{graph}{account}</div> }.into_any())
}

impl LineagePage {
    fn kicker(&self) -> &'static str {
        if self.explains { "How this output was produced" } else { "Lineage" }
    }

    fn more(&self) -> Option<AnyView> {
        let next = match self.larger {
            Some(size) => link(self.address.with("size", size).href(), "Show more"),
            None => text("Open a job at the edge to go on from there."),
        };
        self.is_cut.then(|| notice("info", "Only the nearest records are shown.", next))
    }
}

fn unreadable(records: &[(String, String)]) -> Vec<AnyView> {
    let one = |(id, why): &(String, String)| {
        let (record, why) = (link(format!("/records/{id}"), id), text(why));
        notice("warn", "A record that may belong here could not be opened.", view! { {record}": "{why} }.into_any())
    };
    records.iter().map(one).collect()
}

impl Page for LineagePage {
    const SECTION: &'static str = "Lineage";
    const SCRIPT: Option<&'static str> = Some("lineage");

    fn title(&self) -> String {
        self.kicker().into()
    }

    fn view(self) -> AnyView {
        let Some(focus) = self.graph.records.first() else { return ().into_any() };
        let record = format!("/records/{}", focus.evidence_id);
        let shown: Vec<_> =
            self.graph.records.iter().map(|it| json!({ "id": it.evidence_id, "traced": it.traced })).collect();
        let shown = serde_json::Value::from(shown).to_string();
        let title = plain_text(focus.dataset.as_deref().unwrap_or(&focus.name));
        let line = plain_text(&format!("{} · {} · {}", focus.name, focus.control_id, utc(focus.time)));
        let (other, words) =
            if self.explains { ("lineage", "Show the graph") } else { ("explanation", "How this output was produced") };
        let other = format!("{record}/{other}");
        let body = if self.explains { explanation::view(&self.graph) } else { tables::view(&self.graph) };
        let (kicker, more, unreadable) = (self.kicker(), self.more(), unreadable(&self.unreadable));
        let damage = self.damage.as_deref().map(damage_notice);
        view! {
            {crumbs(vec![("/lineage".into(), "Lineage".into()), (record, "Record".into())])}
            <div class="heading">
                <div id="subject"><p class="kicker">{kicker}</p><h1>{title}</h1><p class="muted">{line}</p></div>
                <div class="actions">
                    <a class="button quiet" href=other>{words}</a>
                    <button id="print" class="button quiet" type="button" hidden>"Print"</button>
                </div>
            </div>
            {damage}
            {unreadable}
            <section id="verification" class="verdict" data-state="pending" data-records=shown>
                <h2>"Authenticity not checked yet"</h2>
                <p>"Your browser makes this check, and needs JavaScript for it. Until it has, what follows is only the server's word."</p>
            </section>
            {more}
            <div id="lineage">{body}<p class="muted limits">{LIMITS}</p></div>
        }
        .into_any()
    }
}
