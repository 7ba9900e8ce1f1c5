//! The graph's page: the drawing, its links as a table, and its records.

use leptos::prelude::*;
use tickmark_evidence::lineage::{Edge, Graph, Kind, Node, Relation};

use super::{drawing, hash_link, kind_word, name_of, records::Records, target};
use crate::parts::{empty, link, notice, table, text, two_lines};

fn link_row(graph: &Graph, edge: &Edge) -> Vec<AnyView> {
    let end =
        |at: usize| two_lines(link(target(graph, at), name_of(&graph.nodes[at])), kind_word(graph.nodes[at].kind));
    let how = match (edge.relation, graph.nodes[edge.from].kind, graph.is_late(edge)) {
        (Relation::Started, ..) => "started",
        (Relation::Candidate, ..) if edge.content.is_none() => "is a candidate for having started",
        (Relation::Candidate, _, true) => "only later made the same content as was used by",
        (Relation::Candidate, ..) => "is a candidate for having supplied",
        (Relation::Differs, ..) => "made another version of",
        (Relation::ReadBy, _, true) => "only later made what was read by",
        (Relation::ReadBy, Kind::Job, _) => "made what was read by",
        (Relation::ReadBy, ..) => "was read by",
        (Relation::CheckedBy, _, true) => "only later made what was checked by",
        (Relation::CheckedBy, Kind::Job, _) => "made what was checked by",
        (Relation::CheckedBy, ..) => "was checked by",
    };
    let content =
        edge.content.as_ref().map(|it| two_lines(hash_link(&it.hash), it.name.as_deref().unwrap_or_default()));
    vec![end(edge.from), text(how), end(edge.to), content.unwrap_or_else(|| text("–"))]
}

fn break_notice(node: &Node) -> AnyView {
    let why = "A job read content that no sealed run in your access made, although one had made a dataset of that name. \
        It was changed in between, or made by a run that was not sealed or that you cannot see.";
    notice("bad", &crate::plain_text(&format!("Break at {}.", name_of(node))), text(why))
}

pub fn view(graph: &Graph) -> AnyView {
    let breaks: Vec<_> = graph.nodes.iter().filter(|it| it.kind == Kind::Break).map(break_notice).collect();
    let candidates = graph.edges.iter().any(|it| it.relation == Relation::Candidate).then(|| {
        let why = "Several jobs fit, or one made the same content under another name or in another environment. None of them is credited.";
        notice("warn", "Some jobs are only candidates.", text(why))
    });
    let mut edges: Vec<_> = graph.edges.iter().collect();
    edges.sort_by_key(|edge| (graph.nodes[edge.to].row, graph.nodes[edge.to].column));
    let links = if edges.is_empty() {
        empty("None")
    } else {
        table("Links", &["From", "How", "To", "Content"], edges.into_iter().map(|edge| link_row(graph, edge)))
    };
    let drawing = drawing::view(graph);
    view! {
        {breaks}
        {candidates}
        <div class="beside">
            <section><h2>"Graph"</h2>{drawing}</section>
            <section class="wide"><h2>"Links"</h2>{links}</section>
        </div>
        <section class="wide"><h2>"Records"</h2><Records label="Records" records=&graph.records/></section>
    }
    .into_any()
}
