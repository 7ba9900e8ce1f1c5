//! A run or a record. Nothing here says that it is authentic: only the page's script can.

use leptos::prelude::*;
use tickmark_evidence::{ControlId, lineage::Activity};

use crate::{
    Page,
    facts::Facts,
    parts::{crumbs, damage_notice, link, notice, text},
    plain_text,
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
        plain_text(&self.facts.title)
    }

    fn view(self) -> AnyView {
        let control = format!("/controls/{}", self.control);
        let run = |entry| format!("{control}/runs/{entry}");
        let mut way = vec![("/controls".into(), "Controls".into()), (control.clone(), self.control.to_string())];
        way.extend(self.entry.filter(|_| self.facts.kind == "Record").map(|entry| (run(entry), "Run".into())));
        let others =
            self.conflicts.iter().map(|entry| view! { " "{link(run(*entry), format!("Open entry {entry}"))}"." });
        let others = view! { "Both are kept. Ask the company why they differ."{others.collect_view()} }.into_any();
        view! {
            {crumbs(way)}
            {self.facts.subject()}
            {self.lineage.as_ref().and_then(crate::lineage::links)}
            {self.damage.as_deref().map(damage_notice)}
            {(!self.conflicts.is_empty()).then(|| notice("warn", "This run was also sealed with other results.", others))}
            {(!self.is_registered).then(|| notice("info", "This control is unregistered.", text("It has no owner and no schedule.")))}
            <section id="verification" class="verdict" data-state="pending">
                <h2>"Authenticity not checked yet"</h2>
                <p>"Your browser makes this check, and needs JavaScript for it. Until it has, what follows is only the server's word."</p>
            </section>
            {(self.facts.kind == "Record").then(|| view! {
                <section id="recomputed" class="panel">
                    <h2>"Does the verdict follow from the figures?"</h2>
                    <p>"Not recomputed. Your browser does that once it has read the sealed record."</p>
                </section>
            })}
            {self.facts.view()}
        }
        .into_any()
    }
}
