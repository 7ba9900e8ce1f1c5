//! How an output was produced, for someone who asks for the review of an automated decision.

use leptos::prelude::*;
use tickmark_evidence::{
    lineage::{Activity, Edge, Graph, Kind, Relation},
    record::CheckResult,
    run::Counts,
};

use super::{name_of, status_of};
use crate::{
    count,
    parts::{link, pairs, text},
    plain_text, tally,
    text::utc,
};

const CAUTIONS: [&str; 3] = [
    "A fingerprint (SHA-256) is computed from a file's content, and changes if one character does. Two steps are \
     joined only where the fingerprint of what one made is that of what the other read, and no other job fits.",
    "Each job reported its own step. Sealing shows that the report has not changed since; it does not show that the \
     job worked correctly, or that its result was fair.",
    "This page holds neither the data, nor the rules or instructions that the jobs applied. To answer a request for \
     the review of an automated decision, as under Article 20 of Brazil's LGPD, the company adds the criteria that it used.",
];

struct Account<'a> {
    graph: &'a Graph,
    /// The jobs that led to the output, the earliest first.
    steps: Vec<usize>,
    /// The sources and breaks that they read.
    loose: Vec<usize>,
}

/// Whether the edge's start is known to have supplied its end.
fn is_step(graph: &Graph, edge: &Edge) -> bool {
    matches!(edge.relation, Relation::ReadBy | Relation::CheckedBy) && !graph.is_late(edge)
}

fn quoted(name: &str) -> String {
    format!("“{name}”")
}

fn list(sentences: Vec<String>) -> AnyView {
    let items: Vec<_> = sentences.iter().map(|it| view! { <li>{plain_text(it)}</li> }.into_any()).collect();
    view! { <ul>{items}</ul> }.into_any()
}

impl Account<'_> {
    fn number(&self, at: usize) -> usize {
        self.steps.iter().position(|it| *it == at).map_or(0, |position| position + 1)
    }

    fn names(&self, kind: Kind) -> Option<String> {
        let nodes = self.loose.iter().map(|at| &self.graph.nodes[*at]).filter(|it| it.kind == kind);
        Some(nodes.map(|it| quoted(name_of(it))).collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
    }

    fn checks_of(&self, hashes: &[String]) -> Vec<&Activity> {
        let records = &self.graph.records;
        records.iter().filter(|it| it.checked(hashes) && it.environment == records[0].environment).collect()
    }

    /// The edges of the jobs that may have made what this record read or checked, but are not credited with it.
    fn uncredited(&self, at: usize) -> impl Iterator<Item = &Edge> {
        self.graph.edges_to(at).filter(|edge| edge.content.is_some() && !is_step(self.graph, edge))
    }

    fn candidate(&self, edge: &Edge) -> String {
        let job = &self.graph.records[edge.from];
        let output = job.dataset.as_deref().map_or(String::new(), |it| format!(" as {}", quoted(it)));
        let when = if self.graph.is_late(edge) { "only later, at" } else { "at" };
        format!("{} made the same content{output} {when} {}", quoted(&job.name), utc(job.time))
    }

    fn summary(&self, focus: &Activity) -> Vec<String> {
        let Graph { records, nodes, .. } = self.graph;
        let (name, time) = (quoted(&focus.name), utc(focus.time));
        let subject = focus.dataset.as_deref().map_or("This output".into(), quoted);
        let mut said = vec![if focus.is_job {
            format!("{subject} was produced by the automated job {name}, at {time}.")
        } else {
            format!(
                "This record is the check {name}, of {time}. The steps are those that made the data which it checked."
            )
        }];
        said.push(format!("This page shows {}, the earliest first.", count(self.steps.len() as u64, "step")));
        for at in self.steps.iter().filter(|at| records[**at].result != CheckResult::Pass) {
            said.push(format!(
                "The job of step {} did not complete, so what it made may be partial.",
                self.number(*at)
            ));
        }
        said.extend(
            self.names(Kind::Source).map(|it| format!("The data came from {it}, for which no earlier step was found.")),
        );
        said.extend(self.names(Kind::Break).map(|it| {
            format!("The chain is broken at {it}: what was read is not what an earlier job had made under that name.")
        }));
        if self.steps.iter().chain([&0]).any(|at| self.uncredited(*at).next().is_some()) {
            said.push("This account is incomplete: the records do not show which job made some of the data.".into());
        }
        if !focus.is_job {
            said.extend(self.uncredited(0).map(|edge| format!("A candidate: {}.", self.candidate(edge))));
        }
        if self.steps.iter().any(|at| nodes[*at].unshown > 0) {
            said.push("This account is incomplete: some inputs were not followed further back.".into());
        }
        let prompted =
            self.steps.iter().filter_map(|at| Some((self.number(*at), records[*at].prompt_version.as_ref()?)));
        let prompted: Vec<_> = prompted
            .map(|(n, it)| {
                format!("Step {n} used a language model (AI), with version {} of its instructions.", quoted(it))
            })
            .collect();
        said.extend(prompted.is_empty().then(|| "No step shown reported the use of a language model (AI).".to_owned()));
        said.extend(prompted);
        let made = self.steps.iter().flat_map(|at| records[*at].contents());
        let read = self.steps.iter().flat_map(|at| self.graph.edges_to(*at)).filter_map(|it| it.content.as_ref());
        let loose = self.loose.iter().filter_map(|at| nodes[*at].hash.clone());
        let hashes: Vec<_> = made.chain(loose).chain(read.map(|it| it.hash.clone())).collect();
        said.push(match self.checks_of(&hashes) {
            checks if checks.is_empty() => "No quality check of these data was found.".into(),
            checks => {
                let counts = Counts::of(checks.iter().map(|it| (it.result, it.warning)));
                format!("Quality checks of these data that are shown below: {}.", tally(counts))
            }
        });
        said
    }

    fn input(&self, edge: &Edge) -> Option<Vec<(String, AnyView)>> {
        let input = edge.content.as_ref()?;
        let (from, name) =
            (&self.graph.nodes[edge.from], input.name.as_deref().map_or("An unnamed input".into(), quoted));
        let origin = match from.kind {
            Kind::Source => "for which no earlier step was found".into(),
            Kind::Break => "which is not what an earlier job had made under that name".into(),
            _ if is_step(self.graph, edge) => format!("exactly as step {} made it", self.number(edge.from)),
            _ => "whose origin is not known".into(),
        };
        // An input has one such row, however many jobs may have made it.
        let first = self.graph.edges_to(edge.to).find(|it| it.content == edge.content);
        let mut rows = Vec::new();
        if first == Some(edge) {
            rows.push(("It read".to_owned(), described(&format!("{name}, {origin}"), Some(&input.hash))));
            if from.hash.is_some() || !is_step(self.graph, edge) {
                rows.extend(self.check_rows("That input was checked", std::slice::from_ref(&input.hash)));
            }
        }
        if !is_step(self.graph, edge) {
            let href = format!("/records/{}/explanation", self.graph.records[edge.from].evidence_id);
            rows.push(("A candidate".into(), link(href, self.candidate(edge))));
        }
        Some(rows)
    }

    fn check_rows(&self, label: &str, hashes: &[String]) -> Vec<(String, AnyView)> {
        let row = |it: &Activity| {
            let (status, name) = (status_of(it).view(), link(format!("/records/{}", it.evidence_id), &it.name));
            (label.to_owned(), view! { {status}" "{name} }.into_any())
        };
        self.checks_of(hashes).into_iter().map(row).collect()
    }

    fn step(&self, at: usize) -> AnyView {
        let (job, unshown) = (&self.graph.records[at], self.graph.nodes[at].unshown);
        let row = |label: &str, value: AnyView| (label.to_owned(), value);
        let mut rows = vec![row("When", text(utc(job.time)))];
        rows.extend((!job.is_production).then(|| row("Where", text("Outside production"))));
        rows.extend(job.parent_invocation.as_ref().map(|it| row("Started by", text(it))));
        rows.extend(self.graph.edges_to(at).filter_map(|edge| self.input(edge)).flatten());
        rows.extend(
            (unshown > 0).then(|| row("It read", text(format!("{} not shown here", count(unshown as u64, "input"))))),
        );
        rows.extend(
            job.prompt_version
                .as_ref()
                .map(|it| row("Language model", text(format!("Instructions of version {}", quoted(it))))),
        );
        let output = job.dataset.as_deref().map_or("An unnamed output".into(), quoted);
        rows.push(row("It made", described(&output, job.output_hash.as_ref())));
        rows.extend(self.check_rows("That output was checked", &job.contents()));
        rows.push(row("Sealed record", link(format!("/records/{}", job.evidence_id), &job.evidence_id)));
        let title = plain_text(&format!("Step {}: {}", self.number(at), job.name));
        view! { <section class="panel"><h2>{title}</h2>{pairs(rows)}</section> }.into_any()
    }
}

fn described(words: &str, hash: Option<&String>) -> AnyView {
    let (words, hash) =
        (text(words), hash.map_or("No fingerprint was reported".into(), |it| format!("Fingerprint {it}")));
    view! { {words}<small>{plain_text(&hash)}</small> }.into_any()
}

pub fn view(graph: &Graph) -> AnyView {
    let Some(focus) = graph.records.first() else { return ().into_any() };
    let before = graph.leading_to([0], &|edge| is_step(graph, edge));
    let (steps, loose) = before.into_iter().partition::<Vec<_>, _>(|at| graph.nodes[*at].kind == Kind::Job);
    let account = Account { graph, steps, loose };
    let summary = list(account.summary(focus));
    let steps: Vec<_> = account.steps.iter().map(|at| account.step(*at)).collect();
    let cautions = list(CAUTIONS.map(String::from).into());
    view! {
        <div class="account">
            <section class="panel"><h2>"In short"</h2>{summary}</section>
            {steps}
            <section class="panel"><h2>"What this page does and does not show"</h2>{cautions}</section>
        </div>
    }
    .into_any()
}
