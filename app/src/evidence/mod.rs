//! A run or a record. Nothing here says that it is authentic: only the page's script can.

pub mod api;
pub mod facts;
mod reperform;
pub mod routes;

use leptos::{
    either::{EitherOf3, EitherOf5},
    prelude::*,
};
use tickmark_evidence::{ControlId, lineage::Activity};

use self::facts::{ABSENT, Body, Cell, Facts, RECORDS, REPERFORM};
use crate::{
    components::{
        Crumbs, Damage, Empty, Link, Muted, Notice, Outcome, Page, Pager, Pair, Pending, Status, Table, Tone,
    },
    lineage::LineageLinks,
};

pub struct EvidencePage {
    pub control: ControlId,
    /// The run's entry in the log, if it could be read.
    pub entry: Option<u64>,
    pub facts: Facts,
    pub is_registered: bool,
    /// Entries that hold this execution with other results.
    pub conflicts: Vec<u64>,
    pub damage: Option<String>,
    /// A record's, for the links to its graph.
    pub lineage: Option<Activity>,
}

impl Page for EvidencePage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("evidence");

    fn title(&self) -> String {
        self.facts.title.clone()
    }

    fn view(&self) -> AnyView {
        let control = format!("/controls/{}", self.control);
        let run = |entry| format!("{control}/runs/{entry}");
        let mut way = vec![("/controls".into(), "Controls".into()), (control.clone(), self.control.to_string())];
        way.extend(self.entry.filter(|_| self.facts.kind == "Record").map(|entry| (run(entry), "Run".into())));
        let others: Vec<_> = (self.conflicts.iter())
            .map(|entry| view! { " "<Link href=run(*entry) words=format!("Open entry {entry}")/>"." })
            .collect();
        view! {
            <Crumbs links=way/>
            <Subject facts=&self.facts/>
            {self.lineage.as_ref().map(|record| view! { <LineageLinks record/> })}
            <Damage why=self.damage.as_deref()/>
            {(!others.is_empty()).then(|| view! {
                <Notice tone=Tone::Warn title="This run was also sealed with other results.">"Both are kept. Ask the company why they differ."{others}</Notice>
            })}
            {(!self.is_registered).then(|| view! {
                <Notice tone=Tone::Info title="This control is unregistered.">"It has no owner and no schedule."</Notice>
            })}
            <Pending title="Authenticity not checked yet"/>
            {(self.facts.kind == "Record").then(|| view! {
                <section id="recomputed" class="panel">
                    <h2>"Does the verdict follow from the figures?"</h2>
                    <p>"Not recomputed. Your browser does that once it has read the sealed record."</p>
                </section>
            })}
            <Sections facts=&self.facts/>
        }.into_any()
    }
}

#[component]
pub fn Subject<'a>(facts: &'a Facts) -> impl IntoView + use<> {
    // It comes before the verdict, whose green would otherwise be read as a pass.
    let alert = facts.outcome.as_ref().and_then(|(status, checks)| {
        let (tone, title) = match status {
            Status::Pass => return None,
            Status::Fail => (Tone::Bad, "The data failed."),
            Status::Warn => (Tone::Warn, "The data failed."),
            Status::Exception => (Tone::Warn, "A check gave no result."),
        };
        let rest = format!("{checks} The verdict below says only whether this evidence is authentic.");
        Some(view! { <Notice tone title>{rest}</Notice> })
    });
    view! {
        <div id="subject">
            <p class="kicker">{facts.kind.clone()}</p>
            <h1>{facts.title.clone()}</h1>
            <p class="muted">{facts.line.clone()}</p>
            {alert}
        </div>
    }
}

#[component]
fn Value<'a>(cell: &'a Cell) -> impl IntoView + use<> {
    match cell {
        Cell::Text(text) => EitherOf5::A(text.clone()),
        Cell::Code(text) => EitherOf5::B(view! { <code>{text.clone()}</code> }),
        Cell::Link(href, words) => EitherOf5::C(view! { <Link href words/> }),
        Cell::Status(status) => EitherOf5::D(view! { <Outcome status=*status/> }),
        Cell::Absent(words) => EitherOf5::E(view! { <Muted words/> }),
    }
}

#[component]
pub fn Sections<'a>(facts: &'a Facts) -> impl IntoView + use<> {
    let section = |&(title, ref body): &(&'static str, Body)| {
        let (class, body) = match body {
            Body::Pairs(rows) if rows.is_empty() => ("panel", EitherOf3::A(view! { <Empty words=ABSENT/> })),
            Body::Pairs(rows) => {
                let pairs = rows.iter().map(|(label, cell)| view! { <Pair label><Value cell/></Pair> });
                let class = if title == REPERFORM { "panel full" } else { "panel" };
                (class, EitherOf3::B(view! { <dl class="pairs">{pairs.collect_view()}</dl> }))
            }
            Body::Table(header, rows) => {
                let cell = |(cell, name): (&Cell, &&str)| {
                    view! { <td class=name.starts_with('#').then_some("figure")><Value cell/></td> }
                };
                let rows = rows.iter().map(|row| view! { <tr>{row.iter().zip(*header).map(cell).collect_view()}</tr> });
                ("wide", EitherOf3::C(view! { <Table label=title header rows empty="None"/> }))
            }
        };
        let paging = facts.paging.as_ref().filter(|_| title == RECORDS);
        let words = paging.map(|it| view! { <p class="muted">{it.words.clone()}</p> });
        let pager = paging.map(|it| view! { <Pager address=&it.address next=it.next.clone()/> });
        view! { <section class=class><h2>{title}</h2>{words}{body}{pager}</section> }
    };
    view! { <div id="facts">{facts.sections.iter().map(section).collect_view()}</div> }
}
