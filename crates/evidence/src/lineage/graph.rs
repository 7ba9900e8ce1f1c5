//! The graph of some records. Every edge follows from them, and from nothing else.

use serde::Serialize;

use super::{Activity, Input, Origin, Want};

/// In the order in which a row shows them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Job,
    /// An input that none of the jobs made.
    Source,
    /// The same, where one of them made a dataset of that name with other content.
    Break,
    /// An invocation that is none of the jobs.
    Parent,
    Check,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Node {
    pub kind: Kind,
    pub name: Option<String>,
    /// Of a source or a break.
    pub hash: Option<String>,
    /// How many of a job's inputs have no edge.
    pub unshown: usize,
    #[serde(skip)]
    pub row: usize,
    #[serde(skip)]
    pub column: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    ReadBy,
    CheckedBy,
    Started,
    /// From a job to the break that it reveals.
    Differs,
    /// From a job that may have made what a record read or checked, or have started it. It is not credited.
    Candidate,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub relation: Relation,
    /// The content that joins the two.
    pub content: Option<Input>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Graph {
    /// The first is the one that was asked about.
    pub records: Vec<Activity>,
    /// One for each record, in their order, and then those that are no record.
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

fn node(kind: Kind, name: Option<String>, hash: Option<String>) -> Node {
    Node { kind, name, hash, unshown: 0, row: 0, column: 0 }
}

impl Graph {
    pub fn of(records: Vec<Activity>) -> Self {
        let own = |it: &Activity| node(if it.is_job { Kind::Job } else { Kind::Check }, Some(it.name.clone()), None);
        let mut graph = Self { nodes: records.iter().map(own).collect(), records: records.clone(), edges: Vec::new() };
        records.iter().enumerate().for_each(|(at, job)| graph.join_job(at, job));
        records.iter().enumerate().filter(|(_, it)| !it.is_job).for_each(|(at, check)| graph.join_check(at, check));
        graph.arrange();
        graph
    }

    /// Of the other records that fit, the latest that ran no later than this one, or else the latest.
    fn nearest(&self, to: usize, fits: impl Fn(&Activity) -> bool) -> Option<usize> {
        let (time, others) = (self.records[to].time, self.records.iter().enumerate());
        let fitting = others.filter(|(at, it)| *at != to && fits(it));
        fitting.max_by_key(|&(_, it)| (it.time <= time, it.time, &it.evidence_id)).map(|(at, _)| at)
    }

    fn place_of(&mut self, wanted: Node) -> usize {
        self.nodes.iter().position(|it| *it == wanted).unwrap_or_else(|| {
            self.nodes.push(wanted);
            self.nodes.len() - 1
        })
    }

    fn join(&mut self, from: usize, to: usize, relation: Relation, content: Option<Input>) {
        let edge = Edge { from, to, relation, content };
        if !self.edges.contains(&edge) {
            self.edges.push(edge);
        }
    }

    fn join_origin(&mut self, origin: &Origin, to: usize, relation: Relation, content: Option<&Input>) {
        let relation = origin.sole().map_or(Relation::Candidate, |_| relation);
        origin.jobs.iter().for_each(|from| self.join(*from, to, relation, content.cloned()));
    }

    fn join_job(&mut self, at: usize, job: &Activity) {
        for (position, input) in job.inputs.iter().enumerate() {
            let origin = job.origin(Want::Input(input), &self.records);
            if !origin.fits && position < job.traced {
                let loose = self.loose_input(at, job, input);
                self.join(loose, at, Relation::ReadBy, Some(input.clone()));
            }
            self.nodes[at].unshown += usize::from(!origin.fits && position >= job.traced);
            self.join_origin(&origin, at, Relation::ReadBy, Some(input));
        }
        if job.parent_invocation.is_some() {
            let origin = job.origin(Want::Parent, &self.records);
            if origin.sole().is_none() {
                let parent = self.place_of(node(Kind::Parent, job.parent_invocation.clone(), None));
                self.join(parent, at, Relation::Started, None);
            }
            self.join_origin(&origin, at, Relation::Started, None);
        }
    }

    fn loose_input(&mut self, at: usize, job: &Activity, input: &Input) -> usize {
        let witness = self.nearest(at, |it| it.contradicts(job, input));
        let kind = if witness.is_some() { Kind::Break } else { Kind::Source };
        let loose = self.place_of(node(kind, input.name.clone(), Some(input.hash.clone())));
        if let Some(witness) = witness {
            let made = self.records[witness].output_hash.clone().map(|hash| Input { name: input.name.clone(), hash });
            self.join(witness, loose, Relation::Differs, made);
        }
        loose
    }

    fn join_check(&mut self, at: usize, check: &Activity) {
        let origin = check.origin(Want::Checked, &self.records);
        let relation = origin.sole().map_or(Relation::Candidate, |_| Relation::CheckedBy);
        for hash in check.contents() {
            let makers = origin.jobs.iter().filter(|from| self.records[**from].contents().contains(&hash));
            let loose = self.nodes.iter().position(|it| it.hash.as_ref() == Some(&hash));
            let all: Vec<_> =
                makers.map(|from| (*from, relation)).chain(loose.map(|it| (it, Relation::CheckedBy))).collect();
            for (from, relation) in all {
                if !self.edges_to(at).any(|edge| edge.from == from) {
                    self.join(from, at, relation, Some(Input { name: check.dataset.clone(), hash: hash.clone() }));
                }
            }
        }
    }

    fn edges_to(&self, to: usize) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(move |edge| edge.to == to)
    }

    /// Adds `at` to `order` after all that leads to it, as far as cycles allow.
    fn visit(&self, at: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[at], true) {
            self.edges_to(at).for_each(|edge| self.visit(edge.from, seen, order));
            order.push(at);
        }
    }

    /// Each node lies below all that leads to it, but for the edge that closes a cycle.
    fn arrange(&mut self) {
        let (mut seen, mut order) = (vec![false; self.nodes.len()], Vec::new());
        (0..self.nodes.len()).for_each(|at| self.visit(at, &mut seen, &mut order));
        let mut rows: Vec<Option<usize>> = vec![None; self.nodes.len()];
        for at in order {
            rows[at] = Some(self.edges_to(at).filter_map(|edge| rows[edge.from]).max().map_or(0, |row| row + 1));
        }
        for at in 0..self.nodes.len() {
            let below = self.edges.iter().filter(|edge| edge.from == at).filter_map(|edge| rows[edge.to]).min();
            // What nothing leads to sinks to just above its first use.
            let sunk = below.filter(|_| self.edges_to(at).next().is_none()).map(|row| row.saturating_sub(1));
            self.nodes[at].row = sunk.or(rows[at]).unwrap_or(0);
        }
        for at in 0..self.nodes.len() {
            let Node { row, kind, .. } = self.nodes[at];
            let before =
                self.nodes.iter().enumerate().filter(|(other, it)| it.row == row && (it.kind, *other) < (kind, at));
            self.nodes[at].column = before.count();
        }
    }
}
