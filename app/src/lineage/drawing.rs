//! The graph as SVG, from top to bottom.

use leptos::prelude::*;
use tickmark_evidence::lineage::{Edge, Graph, Kind, Node, Relation};

use super::{cut, kind_word, name_of, short, status_of, target};
use crate::{count, plain_text, text::utc};

const WIDTH: usize = 188;
const HEIGHT: usize = 58;
const ACROSS: usize = WIDTH + 24;
const DOWN: usize = HEIGHT + 44;
const MARGIN: usize = 28;
/// What fits across a box.
const LETTERS: usize = 24;

fn corner(node: &Node) -> (usize, usize) {
    (MARGIN + node.column * ACROSS, MARGIN + node.row * DOWN)
}

fn line(graph: &Graph, edge: &Edge) -> AnyView {
    let (from, to) = (&graph.nodes[edge.from], &graph.nodes[edge.to]);
    let ((left, top), (end_left, end)) = (corner(from), corner(to));
    let (x, y, end_x) = (left + WIDTH / 2, top + HEIGHT, end_left + WIDTH / 2);
    // An edge that skips rows or leads back runs between the columns, so that it passes behind no box.
    let way = if to.row == from.row + 1 {
        format!("C{x},{} {end_x},{} {end_x},{}", y + 24, end - 32, end - 8)
    } else {
        format!("V{} H{} V{} H{end_x}", y + 10, left - 12, end - 16)
    };
    let class = match edge.relation {
        Relation::ReadBy => "edge",
        Relation::Differs => "edge differs",
        Relation::Candidate => "edge candidate",
        Relation::CheckedBy | Relation::Started => "edge aside",
    };
    let (path, head) = (format!("M{x},{y} {way} V{end}"), format!("M{end_x},{end} l-4,-7 h8 z"));
    view! { <g class=class><path d=path/><path class="head" d=head/></g> }.into_any()
}

fn captions(graph: &Graph, at: usize) -> [String; 2] {
    let node = &graph.nodes[at];
    let kind = kind_word(node.kind);
    let Some(record) = graph.records.get(at) else {
        return [kind.into(), node.hash.as_deref().map(short).unwrap_or_default()];
    };
    let about = match node.kind {
        Kind::Job if graph.is_only_candidate(at) => "a candidate".into(),
        Kind::Job if node.unshown > 0 => format!("{} not shown", count(node.unshown as u64, "input")),
        Kind::Job => utc(record.time),
        _ => status_of(record).word().into(),
    };
    [format!("{kind} · {about}"), record.dataset.clone().unwrap_or_default()]
}

fn shape(graph: &Graph, at: usize) -> AnyView {
    let node = &graph.nodes[at];
    let ((x, y), [above, below]) = (corner(node), captions(graph, at));
    let status = graph.records.get(at).map_or("loose", |it| status_of(it).class());
    let kind = if node.kind == Kind::Parent { "parent".into() } else { kind_word(node.kind).to_lowercase() };
    let class = format!("node {kind} {status}{}", if at == 0 { " focus" } else { "" });
    let words = |class: &'static str, down: usize, words: String| {
        view! { <text class=class x={x + 10} y={y + down}>{plain_text(&words)}</text> }.into_any()
    };
    let lines = vec![
        words("small", 16, above),
        words("name", 33, cut(name_of(node), LETTERS)),
        words("small", 49, cut(&below, LETTERS + 4)),
    ];
    view! { <a class=class href=target(graph, at)><rect x=x y=y width=WIDTH height=HEIGHT rx="6"/>{lines}</a> }
        .into_any()
}

pub fn view(graph: &Graph) -> AnyView {
    let width = graph.nodes.iter().map(|it| corner(it).0).max().unwrap_or(0) + WIDTH + MARGIN;
    let height = graph.nodes.iter().map(|it| corner(it).1).max().unwrap_or(0) + HEIGHT + MARGIN;
    let lines: Vec<_> = graph.edges.iter().map(|edge| line(graph, edge)).collect();
    let shapes: Vec<_> = (0..graph.nodes.len()).map(|at| shape(graph, at)).collect();
    view! {
        <div class="drawing" role="group" aria-label="The graph; the table of links says the same" tabindex="0">
            <svg width=width height=height viewBox=format!("0 0 {width} {height}")>{lines}{shapes}</svg>
        </div>
    }
    .into_any()
}
